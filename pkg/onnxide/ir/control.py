"""Primitives that are steps of their own: branches, loops and calls into numpy.

Each is one tensor of no value followed by a "result" tensor for each output. A size that differs between branches
or iterations, or that only the call can tell, is a late symbol.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from onnxide.errors import InvalidArgument, InvalidModel
from onnxide.ir import dims
from onnxide.ir.dtypes import BOOL, Array, DType
from onnxide.ir.graph import Tensor, current
from onnxide.ir.guards import fail_unless, require
from onnxide.ir.pointwise import cast, from_dims, operand
from onnxide.ir.poly import Dim, Shape, inputs_of
from onnxide.ir.values import dim_of, read_back

Assignment = tuple[tuple[Dim, Dim], ...]  # (symbol, value), all at once


class Arm(NamedTuple):
    block: int
    outputs: tuple[int, ...]  # empty if the arm can only fail
    sizes: Assignment


@dataclass(eq=False)
class Branch:
    condition: Dim
    arms: tuple[Arm, ...]
    results: tuple[int, ...]


@dataclass(eq=False)
class Loop:
    """The first results hold the carried values, inside the body too; the others stack the scanned values."""

    start: Assignment
    condition: Dim
    iteration: Dim
    arms: tuple[Arm, ...]  # just the body
    results: tuple[int, ...]


@dataclass(eq=False)
class HostCall:
    function: Callable[..., Sequence[Array]]
    sizes: tuple[tuple[Dim, int, int], ...]  # (symbol, output, axis)
    results: tuple[int, ...]


def arms_of(x: Tensor) -> tuple[Arm, ...]:
    arms: tuple[Arm, ...] = x.params.arms if x.kind in ("branch", "loop") else ()
    return arms


def _result(dtype: DType, shape: Shape) -> Tensor:
    return current().add(Tensor("result", dtype, shape))


def _step(kind: str, inputs: Sequence[Tensor], params: Branch | Loop | HostCall) -> None:
    graph = current()
    step = graph.add(Tensor(kind, BOOL, (), tuple(map(operand, inputs)), params))
    for result in params.results:
        graph.tensors[result].params = step.id


def _born_after(size: Dim, earlier: set[str]) -> bool:
    return any(leaf.args[0] in current().late_symbols and leaf.args[0] not in earlier for leaf in inputs_of(size))


def _condition(flag: Tensor) -> Dim:
    """A branch stays a step even on a feed, so that both ways share one plan."""
    if flag.size != 1 or flag.elements is not None or flag.static:
        return dim_of(cast(flag, BOOL))
    return read_back(cast(flag, BOOL))[0]


def branch(
    flag: Tensor, if_true: Callable[[], Sequence[Tensor]], if_false: Callable[[], Sequence[Tensor]]
) -> list[Tensor]:
    graph, condition = current(), _condition(flag)
    if isinstance(condition, int):
        return list(if_true() if condition else if_false())
    earlier, origin = set(graph.late_symbols), graph.origin
    traced: list[tuple[int, Sequence[Tensor]]] = []
    failures = []
    for trace in (if_true, if_false):
        with graph.block() as block:
            try:
                traced.append((block, trace()))
            except (InvalidModel, InvalidArgument) as error:  # exporters leave arms that fit only other shapes
                failures.append(error)
                graph.blocks[block].clear()
                fail_unless(0, str(error))
                traced.append((block, ()))
        graph.origin = origin
    if len(failures) == 2:
        raise failures[0]
    results, sizes = [], list[list[tuple[Dim, Dim]]]([[], []])
    for options in zip(
        *((outputs or other) for (_, outputs), (_, other) in zip(traced, traced[::-1], strict=True)), strict=True
    ):
        if options[0].dtype is not options[1].dtype or options[0].rank != options[1].rank:
            raise InvalidModel(f"its branches give {options[0]} and {options[1]}")
        shape = []
        for a, b in zip(options[0].shape, options[1].shape, strict=True):
            shape.append(a if a == b and not _born_after(a, earlier) else graph.late_symbol())
            if shape[-1] != a:
                sizes[0].append((shape[-1], a))
                sizes[1].append((shape[-1], b))
        results.append(_result(options[0].dtype, tuple(shape)))
    arms = (
        Arm(block, tuple(map(operand, outputs)), tuple(own))
        for (block, outputs), own in zip(traced, sizes, strict=True)
    )
    _step("branch", (), Branch(condition, tuple(arms), tuple(result.id for result in results)))
    return results


Body = Callable[[Tensor, Sequence[Tensor]], tuple[Tensor, Sequence[Tensor], Sequence[Tensor]]]


def loop(trips: Dim | None, flag: Tensor | None, initial: Sequence[Tensor], body: Body) -> list[Tensor]:
    """`body(iteration, carried)` gives (whether to go on, carried, scanned). Returns the carried, then the stacks."""
    graph, origin = current(), current().origin
    iteration, running = graph.late_symbol(), graph.late_symbol()
    first = 1 if flag is None else _condition(flag)
    shapes = [list(x.shape) for x in initial]
    changing: list[tuple[int, int]] = []
    while True:  # a size that the body changes becomes a symbol, and the body is traced again
        earlier = set(graph.late_symbols)
        state = [_result(x.dtype, tuple(shape)) for x, shape in zip(initial, shapes, strict=True)]
        with graph.block() as block:
            go_on, carried, scanned = body(from_dims([iteration], ()), state)
            graph.origin = origin
            for old, new in zip(state, carried, strict=True):
                if old.dtype is not new.dtype or old.rank != new.rank:
                    raise InvalidModel(f"its body turns a carried {old} into {new}")
            moved = [(k, a) for k, x in enumerate(carried) for a in range(x.rank) if x.shape[a] != shapes[k][a]]
            if set(moved) <= set(changing):
                again = _condition(go_on)
                varying = {iteration, *(shapes[k][a] for k, a in changing)}
                kept = [[_scanned_size(size, earlier, varying, iteration) for size in x.shape] for x in scanned]
                break
        for k, a in set(moved) - set(changing):
            shapes[k][a] = graph.late_symbol()
            changing.append((k, a))

    def allowed(count: Dim) -> Dim:
        return 1 if trips is None else dims.at_least(dims.minimum(trips, 2**31), count + 1)

    remembered = [
        (own, size)
        for x, row in zip(scanned, kept, strict=True)
        for own, size in zip(row, x.shape, strict=True)
        if own != size
    ]
    start = [(iteration, 0), (running, first * allowed(0)), *((shapes[k][a], initial[k].shape[a]) for k, a in changing)]
    step = [(iteration, iteration + 1), (running, again * allowed(iteration + 1)), *remembered]
    step += [(shapes[k][a], carried[k].shape[a]) for k, a in changing]
    stacks = [_result(x.dtype, (iteration, *shape)) for x, shape in zip(scanned, kept, strict=True)]
    arm = Arm(block, tuple(map(operand, (*carried, *scanned))), tuple(step))
    results = tuple(result.id for result in (*state, *stacks))
    _step("loop", initial, Loop((*start, *((own, 0) for own, _ in remembered)), running, iteration, (arm,), results))
    return [*state, *stacks]


def _scanned_size(size: Dim, earlier: set[str], varying: set[Dim], iteration: Dim) -> Dim:
    """A size from inside the body outlives it in a symbol, and must be the same in every iteration."""
    if not _born_after(size, earlier) and not any(inputs_of(size) & inputs_of(each) for each in varying):
        return size
    kept = current().late_symbol()
    require(dims.maximum(dims.equal(iteration, 0), dims.equal(kept, size)), "a scan output changes its shape")
    return kept


def host_call(
    function: Callable[..., Sequence[Array]],
    inputs: Sequence[Tensor],
    outputs: Sequence[tuple[DType, Sequence[Dim | None]]],
) -> list[Tensor]:
    """Calls numpy code during the run. A size of None is whatever the function returns."""
    results, sizes = [], []
    for position, (dtype, shape) in enumerate(outputs):
        result = _result(dtype, tuple(current().late_symbol() if size is None else size for size in shape))
        sizes += [(result.shape[axis], position, axis) for axis, size in enumerate(shape) if size is None]
        results.append(result)
    _step("host", inputs, HostCall(function, tuple(sizes), tuple(result.id for result in results)))
    return results
