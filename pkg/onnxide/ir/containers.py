"""The values that are not tensors. Each is made of tensors, so none needs a step or a buffer of its own kind."""

from dataclasses import dataclass
from typing import TypeAlias

from onnxide.ir import dims, scalar
from onnxide.ir.dtypes import INT32, DType
from onnxide.ir.graph import Tensor
from onnxide.ir.pointwise import from_dims, full, generate
from onnxide.ir.poly import Dim, Shape
from onnxide.ir.views import concat, pad, reshape

# What some tensors' shapes have in common: None stands for a size in which they may differ.
Pattern: TypeAlias = tuple[Dim | None, ...]


@dataclass(frozen=True)
class Listed:
    """A sequence whose length is known while lowering."""

    dtype: DType | None  # an empty one may not know
    items: tuple[Tensor, ...]

    @property
    def length(self) -> Dim:
        return len(self.items)


@dataclass(frozen=True)
class Ragged:
    """A sequence of any length: its tensors' elements end to end, and a table with a row for each tensor.

    A row is the rank, then the sizes, then ones up to the table's width.
    """

    values: Tensor
    shapes: Tensor
    pattern: Pattern | None  # None if even the ranks may differ

    @property
    def dtype(self) -> DType:
        return self.values.dtype

    @property
    def length(self) -> Dim:
        return self.shapes.shape[0]


@dataclass(frozen=True)
class Maps:
    """A map, or a sequence of maps with the same keys and a row of values each."""

    keys: Tensor
    values: Tensor


@dataclass(frozen=True)
class Maybe:
    """An optional that may be empty. One that surely is not is just its value."""

    present: Dim
    value: "Value | None"  # a stand-in while it is empty


Sequence: TypeAlias = Listed | Ragged
Value: TypeAlias = Tensor | Listed | Ragged | Maps | Maybe
ABSENT = Maybe(0, None)


def tensors_of(value: Value | None) -> tuple[Tensor, ...]:
    match value:
        case Tensor():
            return (value,)
        case Listed():
            return value.items
        case Ragged():
            return value.values, value.shapes
        case Maps():
            return value.keys, value.values
    return () if value is None else tensors_of(value.value)


def kind_of(value: Value) -> str:
    """For messages."""
    if isinstance(value, Listed | Ragged):
        return f"a sequence of {value.dtype}"
    return "a map" if isinstance(value, Maps) else "an optional" if isinstance(value, Maybe) else repr(value)


def common_pattern(*patterns: Pattern | None) -> Pattern | None:
    known = [each for each in patterns if each is not None]
    if len(known) < len(patterns) or len({len(each) for each in known}) != 1:
        return None
    return tuple(sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*known, strict=True))


def highest_rank(sequence: Sequence) -> int:
    if isinstance(sequence, Listed):
        return max((x.rank for x in sequence.items), default=0)
    return dims.typical(sequence.shapes.shape[1]) - 1


def as_ragged(sequence: Sequence, dtype: DType, rank: int = 0) -> Ragged:
    """Its table has room for at least `rank` axes."""
    own = highest_rank(sequence)
    rank = max(rank, own)
    if isinstance(sequence, Ragged):
        wider = pad(sequence.shapes, (0, 0), (0, rank - own), scalar.const(1, INT32))
        return Ragged(sequence.values, wider if rank > own else sequence.shapes, sequence.pattern)
    if not sequence.items:
        return Ragged(placeholder(dtype, 1), full((0, 1 + rank), 0, INT32), None)
    rows = [size for x in sequence.items for size in (x.rank, *x.shape, *(1,) * (rank - x.rank))]
    values = concat([reshape(x, (x.size,)) for x in sequence.items], 0)
    shapes = from_dims(rows, (sequence.length, 1 + rank), INT32)
    return Ragged(values, shapes, common_pattern(*(x.shape for x in sequence.items)))


def stacked(x: Tensor) -> Ragged:
    """The sequence of the slices along the first axis."""
    row = from_dims((x.rank - 1, *x.shape[1:]), dtype=INT32)
    return Ragged(reshape(x, (x.size,)), generate((x.shape[0], x.rank), lambda i: row[i[1]], INT32), x.shape[1:])


def placeholder(dtype: DType, rank: int) -> Tensor:
    """A tensor that nothing reads."""
    shape: Shape = (0,) * rank
    return full(shape, "" if dtype.numpy.kind == "O" else 0, dtype)
