"""Questions about symbolic dims. Each is proved, guarded or left to the run; none is silently assumed.

A condition is a dim that is 1 or 0. A guard is one that a plan needs to hold; feeds that fail it get another plan.
"""

from onnxide.errors import InvalidArgument, InvalidModel, Unsupported
from onnxide.ir import dims
from onnxide.ir.dtypes import BOOL
from onnxide.ir.graph import Tensor, current
from onnxide.ir.poly import Dim, Shape, inputs_of


class NeedsFeeds(Exception):
    """The graph cannot be lowered until its feeds are known."""


def is_late(*sizes: Dim) -> bool:
    """Whether any of them is known only during a run."""
    late = current().late_symbols
    return any(leaf.args[0] in late for size in sizes for leaf in inputs_of(size))


def hint(dim: Dim) -> int | None:
    hints = current().hints
    if isinstance(dim, int):
        return dim
    if hints is None or is_late(dim):
        return None
    value: int = dims.evaluate(dim, lambda leaf: hints[leaf.args[0]])
    return value


def decide(condition: Dim, likely: bool = True) -> bool:
    """Answers as the feeds at hand do, or as is likely if there are none, and guards the answer."""
    if isinstance(condition, int):
        return bool(condition)
    if is_late(condition):
        raise Unsupported("it needs to know a size or value that is computed during the run")
    hinted = hint(condition)
    answer = likely if hinted is None else bool(hinted)
    current().guards[condition if answer else 1 - condition] = None
    return answer


def choose(condition: Dim, if_true: Dim, if_false: Dim, likely: bool = True) -> Dim:
    if if_true == if_false or is_late(condition):
        return if_false + condition * (if_true - if_false)
    return if_true if decide(condition, likely) else if_false


def literal(dim: Dim) -> int:
    """The dim as a plain number, under a guard."""
    value = hint(dim)
    if value is None and not is_late(dim):
        raise NeedsFeeds
    decide(dims.equal(dim, value or 0))
    return value or 0


def require(condition: Dim, message: str) -> None:
    """Makes it an error for the condition to be false."""
    graph = current()
    if condition == 1:
        return
    if condition == 0:
        raise InvalidModel(message)
    if is_late(condition) or len(graph.open_blocks) > 1:  # a branch that is not taken may not fit the feeds
        graph.once(("require", condition), lambda: fail_unless(condition, graph.blame(message)))
    elif not decide(condition):
        raise InvalidArgument(message)


def fail_unless(condition: Dim, message: str) -> Tensor:
    return current().add(Tensor("require", BOOL, (), params=(condition, message)))


def same(a: Dim, b: Dim, what: str) -> Dim:
    """Requires two sizes to be equal, and gives the plainer."""
    if a == b:
        return a
    require(dims.equal(a, b), f"{what} differ: {a} and {b}")
    return min(a, b, key=lambda size: (not isinstance(size, int), is_late(size), len(repr(size))))


def broadcast_size(a: Dim, b: Dim, what: str) -> Dim:
    if a == b or b == 1:
        return a
    if a == 1:
        return b
    if is_late(a, b):
        require(dims.maximum(dims.equal(a, b), dims.maximum(dims.equal(a, 1), dims.equal(b, 1))), what)
        return a if isinstance(a, int) else b if isinstance(b, int) else choose(dims.equal(a, 1), b, a)
    if hint(a) != hint(b):
        for one, other in ((a, b), (b, a)):
            if hint(one) == 1 and decide(dims.equal(one, 1)):
                return other
    require(dims.equal(a, b), what)
    return same(a, b, what)


def broadcast_shapes(*shapes: Shape) -> Shape:
    result = shapes[0]
    for shape in shapes[1:]:
        if shape and shape != result:
            what = f"shapes {list(result)} and {list(shape)} do not broadcast"
            missing = len(result) - len(shape)
            pairs = zip((1,) * -missing + result, (1,) * missing + shape, strict=True)
            result = tuple(broadcast_size(a, b, what) for a, b in pairs)
    return result


def broadcast_index(index: Shape, shape: Shape, source: Shape) -> Shape:
    """Where a tensor of shape `source` has the element that it broadcasts to `index` of `shape`."""
    skipped = len(shape) - len(source)
    result = []
    for i, size, own in zip(index[skipped:], shape[skipped:], source, strict=True):
        if own == 1 or own == size:
            result.append(0 if own == 1 else i)
        elif is_late(own, size):
            result.append(dims.minimum(i, dims.maximum(own - 1, 0)))
        else:
            stretched = hint(own) == 1 and hint(size) != 1 and decide(dims.equal(own, 1))
            if not stretched:
                same(own, size, "sizes")
            result.append(0 if stretched else i)
    return tuple(result)
