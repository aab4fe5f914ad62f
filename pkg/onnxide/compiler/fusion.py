"""Decides which tensors are stored, in one backward pass. Each stored tensor is the root of a group, which
becomes one kernel; every other tensor is computed inside the kernels that read it.

A group holds maps and views, and besides either one template or any number of reductions over the same row.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from onnxide.compiler.boundaries import COMPUTED
from onnxide.ir import dims, scalar
from onnxide.ir.bounds import nonnegative
from onnxide.ir.graph import Graph, Tensor
from onnxide.ir.kernels import Limits
from onnxide.ir.poly import Atom, Dim, Shape, inputs_of, terms_of
from onnxide.ir.scalar import Expr

TEMPLATES = ("matmul", "attention", "scan")
# Arithmetic steps that cost less to repeat than to store.
CHEAP = 3
# Bounds the size of a shader, and the depth of recursion while one is built.
DEEPEST = 72
MOST_COPIES = 8
# A generator with more steps than this, as of random numbers, is stored: a template would unroll it for every sum.
BULKY = 100


class Row(NamedTuple):
    shape: Shape
    axes: tuple[int, ...]
    at: Shape  # the index of the element that is reduced, in the group's variables

    @property
    def start(self) -> Shape:
        return tuple(0 if axis in self.axes else i for axis, i in enumerate(self.at))


@dataclass(eq=False)
class Group:
    root: Tensor
    shape: Shape  # what it loops over
    members: set[int]
    reads: set[int] = field(default_factory=set)
    template: Tensor | None = None
    order: tuple[int, ...] = ()  # the root's axes, as the template produces them
    paired: bool = False
    row: Row | None = None
    reductions: list[Tensor] = field(default_factory=list)
    tally: Tensor | None = None  # of the root


class Use(NamedTuple):
    at: Shape
    repeated: bool  # the kernel evaluates each element several times
    depth: int


class Traits(NamedTuple):
    cost: int = 0  # arithmetic steps of its own
    chain_cost: int = 0  # with those of the maps before it
    follows: Tensor | None = None  # the template or reduction that it could be the last step of


def hook_indices(graph: Graph, x: Tensor) -> dict[str, Shape]:
    """The indices at which a template reads its operands, and which it produces."""
    leading = x.shape[:-2] if x.kind != "scan" else ()
    batch = dims.unravel(dims.variable("batch", dims.product(leading)), leading)
    column = dims.variable("column", x.shape[-1])
    if x.kind == "scan":
        index = (*dims.unravel(dims.variable("row", dims.product(x.shape[:-1])), x.shape[:-1]), column)
        return {"term": index, "result": index}
    row, depth = dims.variable("row", x.shape[-2]), dims.variable("depth", graph.tensors[x.inputs[0]].shape[-1])
    if x.kind == "matmul":
        return {"a": (*batch, row, depth), "b": (*batch, depth, column), "result": (*batch, row, column)}
    key = dims.variable("key", graph.tensors[x.inputs[1]].shape[-2])
    hooks = {
        "query": (row, depth),
        "key": (key, depth),
        "value": (key, column),
        "score": (row, key),
        "result": (row, column),
    }
    return {name: (*batch, *index) for name, index in hooks.items()}


def score_parts(graph: Graph, x: Tensor) -> tuple[dict[Atom, Dim], Expr, Expr]:
    """For attention: what its score's axes stand for in the kernel, the score, and the number of visible keys."""
    shape = (*x.shape[:-1], graph.tensors[x.inputs[1]].shape[-2])
    return (
        dims.binding(dims.axes(shape), hook_indices(graph, x)["score"]),
        x.params.score,
        scalar.from_dim(x.params.visible),
    )


def fuse(graph: Graph, exposed: set[int], on_host: set[int], limits: Limits, enabled: bool) -> dict[int, Group]:
    """The groups, by their roots."""
    fusion = _Fusion(graph, on_host, limits, enabled)
    tensors = graph.in_order(x.id for x in graph.live())
    for x in tensors:
        fusion.measure(x)
    tallies = {x.inputs[0]: x for x in tensors if x.kind == "tally"}
    for x in reversed(tensors):
        stored = x.id in exposed or x.id in tallies
        if x.kind in COMPUTED and x.id not in on_host and (stored or x.id in fusion.uses):
            fusion.place(x, stored, tallies.get(x.id))
    return fusion.groups


class _Fusion:
    def __init__(self, graph: Graph, on_host: set[int], limits: Limits, enabled: bool) -> None:
        self._graph, self._on_host, self._enabled = graph, on_host, enabled
        self._bindings, self._binding_bytes = limits.storage_buffers, limits.binding_bytes
        self._traits: dict[int, Traits] = {}
        self.uses: dict[int, dict[Group, dict[Shape, Use]]] = {}
        self.groups: dict[int, Group] = {}

    def measure(self, x: Tensor) -> None:
        if x.kind != "generate" or x.id in self._on_host:
            self._traits[x.id] = Traits(follows=x if x.kind in (*TEMPLATES, "reduce") and not x.static else None)
            return
        cost = _cost(x.expr)
        whole = [k for k in x.inputs if self._graph.tensors[k].size == x.size]
        varying = (self._graph.tensors[k] for k in x.inputs)
        before = sum(self._traits[y.id].chain_cost for y in varying if not y.static and (y.size != 1 or x.size == 1))
        follows = next((self._traits[k].follows for k in whole if self._traits[k].follows), None)
        self._traits[x.id] = Traits(cost, min(cost + before + CHEAP * (cost > 0 and len(whole) > 1), DEEPEST), follows)

    def place(self, x: Tensor, stored: bool, tally: Tensor | None) -> None:
        uses = self.uses.pop(x.id, {})
        if not stored and all(self._fits(group, x) for group in uses) and self._joins(x, uses):
            for group, each in uses.items():
                group.reads.discard(x.id)
                group.members.add(x.id)
                self._expand(group, x, list(each.values()))
            return
        shape = self._graph.tensors[x.inputs[0]].shape if x.kind == "append" else x.shape
        group = self.groups[x.id] = Group(x, shape, {x.id}, tally=tally)
        use = Use(dims.axes(shape), False, 0)
        if x.kind in TEMPLATES:
            group.template, group.order = x, tuple(range(x.rank))
        elif x.kind == "scatter":
            group.template = x  # so that it takes in no other
        elif x.kind == "reduce":
            self._reduces(group, x, use)
        self._expand(group, x, [use])

    def _fits(self, group: Group, x: Tensor) -> bool:
        """`x` leaves the reads, and the root needs a binding. A map that could as well end a product's kernel leaves
        one to spare, or else what computes its other operand might need a dispatch."""
        follows = self._traits[x.id].follows
        spare = bool(group.row and len(x.inputs) > 1 and follows and follows.kind in TEMPLATES)
        return len(group.reads.union(x.inputs)) + bool(group.tally) + spare <= self._bindings

    def _joins(self, x: Tensor, uses: dict[Group, dict[Shape, Use]]) -> bool:
        """Whether `x` is computed inside all the groups that read it. If so, they are made ready for it."""
        every = [use for each in uses.values() for use in each.values()]
        if any(use.depth > DEEPEST for use in every) or any(len(each) > MOST_COPIES for each in uses.values()):
            return False
        group, traits = next(iter(uses)), self._traits[x.id]
        near = self._enabled and group.root.block == x.block and group.root.static == x.static
        alone = near and len(every) == 1
        if x.kind == "reduce":
            return alone and self._reduces(group, x, every[0])
        if x.kind in TEMPLATES:
            return near and len(uses) == 1 and self._produces(group, x, [use.at for use in every])
        if x.kind != "generate":
            return False
        if x.static and _bytes(x) > self._binding_bytes:  # it cannot be stored
            return True
        if x.static and not all(each.root.static for each in uses):
            # Arithmetic on weights is done once, at load, unless the result is larger, as dequantised weights are.
            return traits.cost == 0 or _bytes(x) > sum(_bytes(self._graph.tensors[k], packed=True) for k in x.inputs)
        if traits.cost == 0 and len(x.inputs) <= 1:
            return not any(use.repeated and _divides_signed(x, use.at) for use in every)
        if (
            x.size == 1
            and self._enabled
            and traits.chain_cost < DEEPEST // 2
            and all(each.root.block == x.block for each in uses)
        ):
            return True  # a thread works out one number sooner than a dispatch starts
        if all(self._graph.tensors[k].size == 1 for k in x.inputs) and len(scalar.walk(x.expr)) > BULKY:
            return False
        if alone and not every[0].repeated:
            return True
        if (
            alone
            and traits.follows
            and traits.follows.kind == "reduce"
            and self._spans_row(group, traits.follows, every[0])
        ):
            return True
        return self._enabled and traits.chain_cost <= CHEAP and traits.follows is None and traits.cost > 0

    def _spans_row(self, group: Group, reduction: Tensor, use: Use) -> bool:
        """Whether the group loops over what the reduction reads, and wants the value of the row that it is in."""
        shape, axes = self._graph.tensors[reduction.inputs[0]].shape, reduction.params.axes
        row = group.row or _row_over(group.shape, shape, axes, use.at)
        if group.template or row is None or (shape, axes, use.at) != (*row[:2], row.start):
            return False
        group.row = row
        return True

    def _reduces(self, group: Group, x: Tensor, use: Use) -> bool:
        if not self._spans_row(group, x, use):
            gathered = any(leaf.kind == "value" for i in use.at for leaf in inputs_of(i))
            if group.template or group.row or use.repeated or gathered:
                return False
            shape, axes = self._graph.tensors[x.inputs[0]].shape, x.params.axes
            index = tuple(dims.variable(f"r{a}", shape[a]) if a in axes else i for a, i in enumerate(use.at))
            group.row = Row(shape, axes, index)
        group.reductions.insert(0, x)
        return True

    def _produces(self, group: Group, x: Tensor, indices: list[Shape]) -> bool:
        """A template joins if the root has its elements in some order of axes, which then is the order of storing.
        A product may also give two neighbouring columns to each element, as for a gated activation."""
        first, *others = sorted(
            (dims.ravel(index, x.shape) for index in indices), key=lambda at: not dims.divides(2, at)
        )
        paired = (
            others == [first + 1] and dims.divides(2, first) and x.kind == "matmul" and dims.divides(4, x.shape[-1])
        )
        if group.template or group.row or (others and not paired) or dims.product(group.shape) * len(indices) != x.size:
            return False
        linear = dims.linear_parts(dims.div(first, len(indices)), dims.axes(group.shape))
        if linear is None or linear[1] != 0:
            return False
        order, stride = [axis for axis, size in enumerate(group.shape) if size == 1], dims.product(())
        while len(order) < len(group.shape):
            axis = next((a for a, own in enumerate(linear[0]) if own == stride and a not in order), None)
            if axis is None:
                return False
            order.insert(0, axis)
            stride = stride * group.shape[axis]
        group.template, group.order, group.paired = x, tuple(order), paired
        return True

    def _expand(self, group: Group, x: Tensor, uses: list[Use]) -> None:
        """Notes what the group reads by way of `x`."""
        if x.kind == "scatter":
            for k in x.inputs:
                self._use(group, k, Use(dims.axes(self._graph.tensors[k].shape), False, 0))
            return
        if x.kind in TEMPLATES:
            for position, (k, index) in enumerate(
                zip(x.inputs[: 3 if x.kind == "attention" else 2], hook_indices(self._graph, x).values(), strict=False)
            ):
                self._use(group, k, Use(index, x.kind == "matmul" or position > 0, 0))
            if x.kind == "attention":
                mapping, *parts = score_parts(self._graph, x)
                for part in parts:
                    self._use_loads(
                        group, part, mapping, dims.product((*x.shape[:-1], dims.TYPICAL_SIZE)), Use((), True, 0)
                    )
            return
        for use in uses:
            if x.kind == "reduce":
                assert group.row
                self._use(group, x.inputs[0], Use(group.row.at, False, use.depth + 1))
            elif x.kind == "append":
                self._use(group, x.inputs[0], use)
            else:
                deeper = use._replace(depth=use.depth + 1 + min(self._traits[x.id].cost, 8))
                self._use_loads(group, x.expr, dims.binding(dims.axes(x.shape), use.at), x.size, deeper)

    def _use_loads(self, group: Group, expr: Expr, mapping: dict[Atom, Dim], count: Dim, use: Use) -> None:
        rewriter = scalar.Rewriter(mapping)
        for load in expr.loads:
            k, index = load.data
            repeated = (
                use.repeated or scalar.searches(expr) or dims.typical(count) > dims.typical(self._graph.tensors[k].size)
            )
            self._use(group, k, Use(tuple(map(rewriter.dim, index)), repeated, use.depth))

    def _use(self, group: Group, k: int, use: Use) -> None:
        group.reads.add(k)
        uses = self.uses.setdefault(k, {}).setdefault(group, {})
        old = uses.get(use.at, use)
        uses[use.at] = Use(use.at, use.repeated or old.repeated, max(use.depth, old.depth))


def _row_over(loops: Shape, shape: Shape, axes: tuple[int, ...], start: Shape) -> Row | None:
    """The row that begins at `start`, if loops of these sizes run over `shape` in some order of its axes."""
    if not len(loops) == len(shape) == len(start):
        return None
    sizes = {i: size for i, size in zip(dims.axes(loops), loops, strict=True) if size != 1}
    unused = (i for i in sizes if i not in start)
    at = tuple(next(unused, 0) if axis in axes and shape[axis] != 1 else i for axis, i in enumerate(start))
    covers = [(i, size) for i, size in zip(at, shape, strict=True) if size != 1]
    return Row(shape, axes, at) if len(covers) == len(sizes) and dict(covers) == sizes else None


def _cost(expr: Expr) -> int:
    """Choosing between loads by position, as padding and joining do, is not arithmetic."""
    if scalar.searches(expr):
        return DEEPEST
    if not expr.args:
        return len(expr.loads) - 1 if expr.op == "load" else 0
    steps = [x for x in scalar.walk(expr) if x.args and (x.loads or x.dtype.is_float)]
    return sum(
        CHEAP + 1 if x.args[-1].dtype.itemsize == 8 else 1 if x.op in _PLAIN else 2
        for x in steps
        if x.op != "select" or x.args[0].loads
    )


def _divides_signed(x: Tensor, at: Shape) -> bool:
    """Whether a reshape takes signed divisions by a symbol to read here, as it does under padding. Unrolled in a
    product, those can take a shader compiler minutes and gigabytes."""
    if not x.reshapes or all(map(nonnegative, at)):
        return False
    factors = (factor for i in x.expr.data[1] for monomial in terms_of(i) for factor in monomial)
    return any(factor.kind in ("div", "mod") and not isinstance(factor.args[1], int) for factor in factors)


_PLAIN = ("add", "sub", "mul", "neg", "cast", "select")


def _bytes(x: Tensor, packed: bool = False) -> int:
    """A coded type is packed in a weight, and wide once a kernel stores it."""
    return dims.typical(x.size) * (x.dtype if packed else x.dtype.held).bits // 8
