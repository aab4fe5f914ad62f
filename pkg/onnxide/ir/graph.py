"""The lowered graph: a flat list of tensors that name each other by position, and the blocks that order them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from onnxide.errors import InvalidModel
from onnxide.ir import ceilings, dims, scalar
from onnxide.ir.dtypes import Array, DType
from onnxide.ir.poly import Dim, Shape, is_static
from onnxide.ir.scalar import Expr


@dataclass(eq=False, slots=True)
class Tensor:
    """A value or an effect. `kind` names the primitive that makes it, and that primitive defines `params`."""

    kind: str
    dtype: DType
    shape: Shape
    inputs: tuple[int, ...] = ()
    params: Any = None
    id: int = -1
    origin: int = -1  # the ONNX node, by position in `Graph.origins`
    block: int = 0
    static: bool = False  # it depends on weights alone, so it can be computed at load
    elements: tuple[Expr, ...] | None = None  # of a tiny tensor that needs no computing: a shape, an axis, a scalar
    reshapes: bool = False  # it has its one input's elements, in the same order
    idiom: Any = None  # what a compound primitive notes on its result, for the passes that look for it

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Dim:
        return dims.product(self.shape)

    @property
    def expr(self) -> Expr:
        """The general element of a "generate", over `dims.axes(shape)`."""
        expr: Expr = self.params
        return expr

    def __getitem__(self, index: Dim | Shape) -> Expr:
        index = index if isinstance(index, tuple) else (index,)
        if len(index) != len(self.shape):
            raise InvalidModel(f"it needs a tensor of rank {len(index)}, not {self}")
        if self.elements:
            position = dims.ravel(index, self.shape)
            if isinstance(position, int) or len(set(self.elements)) == 1:
                return self.elements[position % len(self.elements) if isinstance(position, int) else 0]
        return scalar.load(self.id, self.dtype.wide, index)

    def __repr__(self) -> str:
        return f"{self.dtype}{list(self.shape)}"


@dataclass(frozen=True)
class Stored:
    """Where a weight's bytes lie. They are read only if a shape, the CPU provider or a host step needs them."""

    file: str
    offset: int
    read: Callable[[], Array] = field(compare=False)


@dataclass(frozen=True)
class Target:
    """What lowering may rely on."""

    numpy: bool = False  # all of it runs on the host, so a host call costs nothing
    attention: bool = False  # it has a template; otherwise attention is spelled out
    byte_dots: bool = False  # it has `byte_product`
    speculation: bool = False  # it can run on an assumption and check that afterwards
    speculate: bool = False  # and should


@dataclass
class Graph:
    target: Target
    # Computes a static tensor.
    evaluate: Callable[[Graph, Tensor], Array]
    # The symbols' values for the feeds at hand, if there are feeds yet.
    hints: dict[str, int] | None = None
    # The elements of those feeds that are small integers.
    feed_values: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    tensors: list[Tensor] = field(default_factory=list)
    # Tensor ids in the order of execution. Block 0 is the model's; each other is a branch or a loop body.
    blocks: list[list[int]] = field(default_factory=lambda: [[]])
    origins: list[tuple[str, str]] = field(default_factory=list)  # (name, operator)
    guards: dict[Dim, None] = field(default_factory=dict)
    value_symbols: dict[str, Shape] = field(default_factory=dict)  # by feed
    late_symbols: set[str] = field(default_factory=set)  # bound during a run, so no guard can speak of them
    outputs: dict[str, Tensor] = field(default_factory=dict)
    origin: int = -1
    open_blocks: list[int] = field(default_factory=lambda: [0])
    known: dict[Any, Any] = field(default_factory=dict)  # by (block, what was asked), so that nothing is made twice

    def add(self, tensor: Tensor) -> Tensor:
        tensor.id, tensor.origin, tensor.block = len(self.tensors), self.origin, self.open_blocks[-1]
        self.tensors.append(tensor)
        self.blocks[tensor.block].append(tensor.id)
        return tensor

    def once(self, key: Any, make: Callable[[], Any]) -> Any:
        """What `make` gave for this key in a block that is still open, or else a new result."""
        for block in self.open_blocks:
            if (block, key) in self.known:
                return self.known[block, key]
        made = self.known[self.open_blocks[-1], key] = make()
        return made

    def pure(
        self, kind: str, dtype: DType, shape: Shape, inputs: tuple[int, ...], params: Any, varies: bool = False
    ) -> Tensor:
        """A tensor that depends only on these arguments, and on symbols if `varies`."""

        def make() -> Tensor:
            fixed = not varies and is_static(shape)
            static = fixed and all(self.tensors[each].static for each in inputs)
            return self.add(Tensor(kind, dtype, shape, inputs, params, static=static))

        tensor: Tensor = self.once((kind, dtype, shape, inputs, params), make)
        return tensor

    def live(self) -> list[Tensor]:
        """The tensors that the blocks hold now, block by block."""
        return [self.tensors[k] for block in self.blocks for k in block]

    def in_order(self, wanted: Iterable[int]) -> list[Tensor]:
        """These tensors and all that they read, each after its inputs."""
        ordered: dict[int, Tensor] = {}
        stack = list(wanted)
        while stack:
            x = self.tensors[stack[-1]]
            waiting = [k for k in x.inputs if k not in ordered]
            if waiting:
                stack.extend(waiting)
            else:
                ordered[stack.pop()] = x
        return list(ordered.values())

    def fold(self, x: Tensor) -> Array:
        """Computes a static tensor while compiling."""
        count = sum(
            dims.typical(each.size) for each in self.in_order([x.id]) if each.kind not in _GIVEN and not each.reshapes
        )
        ceilings.check(count, ceilings.MOST_FOLDED, f"computing {count:,} elements of constants while compiling")
        return self.evaluate(self, x)

    def late_symbol(self, signed: bool = False) -> Dim:
        name = f"late{len(self.late_symbols)}'"
        self.late_symbols.add(name)
        return dims.symbol(name, signed)

    @contextmanager
    def block(self) -> Iterator[int]:
        self.blocks.append([])
        self.open_blocks.append(len(self.blocks) - 1)
        try:
            yield self.open_blocks[-1]
        finally:
            self.open_blocks.pop()

    @contextmanager
    def building(self) -> Iterator[None]:
        """Makes this the graph that primitives add to."""
        _building.append(self)
        try:
            yield
        finally:
            _building.pop()

    def blame(self, message: str, origin: int | None = None) -> str:
        origin = self.origin if origin is None else origin
        return message if origin < 0 else "{1} node {0!r}: ".format(*self.origins[origin]) + message


_GIVEN = ("constant", "weight")
_building: list[Graph] = []


def current() -> Graph:
    return _building[-1]
