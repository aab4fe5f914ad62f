"""Kernels as plain structure. An emitter sees nothing else, so a description is also a complete cache key.

In their expressions a load names a buffer by its position in `reads`, and has a flat offset as its index.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from onnxide.ir import dims, scalar
from onnxide.ir.dtypes import FLOAT32, DType
from onnxide.ir.poly import Dim
from onnxide.ir.scalar import Expr


@dataclass(frozen=True)
class Limits:
    """What a device allows. The defaults are WebGPU's."""

    storage_buffers: int = 8
    workgroup_bytes: int = 16384
    workgroup_threads: int = 256
    binding_bytes: int = 2**27
    byte_dots: int = 0  # 1 if its shaders have `dot4I8Packed`


@dataclass(frozen=True)
class TextureLimits(Limits):
    """A device with only fragment shaders. Those share no memory, and each writes just its own place in the result."""

    texel_words: int = 4
    draw_buffers: int = 4
    batches_per_draw: int | None = None


class Store(NamedTuple):
    dtype: DType
    offset: Dim
    value: Expr


def vector_width(size: Dim) -> int:
    """How many neighbouring elements one thread takes at once along an axis of this size."""
    return next(width for width in (4, 2, 1) if dims.divides(width, size))


def accumulated(number: int, dtype: DType) -> Expr:
    """Stands for what a template or a row's reduction has computed."""
    return scalar.local(f"total{number}", dtype.wide)


def row_total(number: int) -> Expr:
    """Stands for a result of a product's prelude."""
    return scalar.local(f"row_total{number}", FLOAT32)


@dataclass(frozen=True)
class Kernel:
    reads: tuple[DType, ...]
    stores: tuple[Store, ...]  # one for each buffer written
    # It has one store, and raises a further buffer to the `reach` of what it stores.
    tallies: bool = field(default=False, kw_only=True)


@dataclass(frozen=True)
class Pointwise(Kernel):
    """Its stores are over the variable "element"."""

    count: Dim


@dataclass(frozen=True)
class Scatter(Kernel):
    """For each "element", combines its store's value by `op` into a buffer of `size` that is already filled."""

    count: Dim
    size: Dim
    op: str


@dataclass(frozen=True)
class Rows(Kernel):
    """Reductions over "column" for each "row". Each may use those before it, and the stores all of them."""

    rows: Dim
    columns: Dim
    reductions: tuple[tuple[str, Expr], ...]
    stores_columns: bool  # it stores a value for each column, not one for the row
    rows_adjacent: bool  # in memory, neighbouring rows lie closer than neighbouring columns


@dataclass(frozen=True)
class Template(Kernel):
    """Its stores are over "batch", "row" and "column", and use `accumulated(0)`."""

    batch: Dim
    rows: Dim
    columns: Dim


@dataclass(frozen=True)
class Scan(Template):
    op: str
    term: Expr


@dataclass(frozen=True)
class Product(Template):
    """The sum over "depth" of a(batch, row, depth) * b(batch, depth, column)."""

    depth: Dim
    a: Expr
    b: Expr
    paired: bool  # it stores one value for each two columns, which are `accumulated(0)` and `accumulated(1)`
    of_bytes: bool = field(default=False, kw_only=True)  # it is a `byte_product`
    # Reductions as those of `Rows`, with the depth as their "column". `a` has their results as `row_total`s.
    prelude: tuple[tuple[str, Expr], ...] = field(default=(), kw_only=True)


@dataclass(frozen=True)
class Attention(Template):
    """Rows are queries, and columns the features of a value."""

    keys: Dim
    depth: Dim
    query: Expr  # of batch, row, depth
    key: Expr  # of batch, key, depth
    value: Expr  # of batch, key, column
    score: Expr  # of batch, row, key and `raw_score()`
    visible: Expr  # of batch, row
    zero_if_nan: bool
    # It has some of the keys, and stores three totals: the sums before division, the top score, and the divisor.
    # It is run only for a row or two, or else for a literal number of rows that fill a card.
    partial: bool = False
