"""Operators that write into a copy of a tensor at computed positions."""

from onnxide.errors import InvalidModel
from onnxide.ir import dims, scalar
from onnxide.ir.dtypes import BOOL, INT32
from onnxide.ir.graph import Tensor
from onnxide.ir.guards import require
from onnxide.ir.pointwise import cast, elementwise, full, generate
from onnxide.ir.poly import Shape
from onnxide.ir.scalar import Expr
from onnxide.ir.scattering import scatter
from onnxide.ir.values import check_range
from onnxide.ir.views import axis_of, refit, replaced
from onnxide.ops.attributes import one_of
from onnxide.ops.indexing import check_elementwise_indices, check_tuples, position, tuple_at
from onnxide.ops.registry import operator


def _scatter(x: Tensor, positions: Tensor, updates: Tensor, reduction: str) -> Tensor:
    one_of("reduction", reduction, ("none", "add", "mul", "min", "max", "mean"))
    if updates.dtype is not x.dtype or (reduction == "mean" and x.dtype is BOOL):
        raise InvalidModel(f"cannot scatter {updates} into {x} with reduction {reduction!r}")
    updates = refit(updates, positions.shape, "the shapes of its updates and of what its indices address")
    if reduction != "mean":
        return scatter(x, positions, updates, "set" if reduction == "none" else reduction)

    def mean(total: Expr, count: Expr) -> Expr:
        count = scalar.cast(count, total.dtype)
        rounded = total / count
        return rounded if x.dtype.is_float else scalar.select(rounded * count > total, rounded - 1, rounded)

    counts = scatter(full(x.shape, 1, INT32), positions, full(updates.shape, 1, INT32), "add")
    sums = scatter(cast(x, x.dtype.wide), positions, cast(updates, x.dtype.wide), "add")
    return elementwise(mean, sums, counts, dtype=x.dtype)


@operator("Scatter", since=9)
@operator("ScatterElements", since=11)
def scatter_elements(x: Tensor, indices: Tensor, updates: Tensor, *, axis: int = 0, reduction: str = "none") -> Tensor:
    axis = axis_of(axis, x.rank)
    check_elementwise_indices(x, indices, axis)

    def target(i: Shape) -> Expr:
        return scalar.from_dim(dims.ravel(replaced(i, axis, position(indices[i], x.shape[axis])), x.shape))

    return _scatter(x, generate(indices.shape, target, INT32), updates, reduction)


@operator("ScatterND", since=11)
def scatter_nd(x: Tensor, indices: Tensor, updates: Tensor, *, reduction: str = "none") -> Tensor:
    sizes, end = check_tuples(indices, x.shape), indices.rank - 1

    def target(i: Shape) -> Expr:
        return scalar.from_dim(dims.ravel((*tuple_at(indices, i[:end], sizes), *i[end:]), x.shape))

    return _scatter(x, generate((*indices.shape[:-1], *x.shape[len(sizes) :]), target, INT32), updates, reduction)


@operator("TensorScatter", since=24)
def tensor_scatter(
    cache: Tensor, update: Tensor, starts: Tensor | None = None, *, axis: int = -2, mode: str = "linear"
) -> Tensor:
    """The rows are consecutive, so each element can tell which update is its own."""
    one_of("mode", mode, ("linear", "circular"))
    axis = axis_of(axis, cache.rank)
    if axis == 0 or update.rank != cache.rank:
        raise InvalidModel(f"cannot write {update} into {cache} along axis {axis}")
    capacity, length = cache.shape[axis], update.shape[axis]
    update = refit(update, replaced(cache.shape, axis, length), "the shapes of its update and cache")
    require(dims.at_least(capacity, length), f"{update} is longer than {cache}")
    firsts = full(cache.shape[:1], 0, INT32) if starts is None else refit(starts, cache.shape[:1], "batch sizes")
    check_range(firsts, 0, capacity - length if mode == "linear" else scalar.INT32_MAX, "its write indices")

    def element(i: Shape) -> Expr:
        first = scalar.cast(firsts[i[0]], INT32)
        row = scalar.from_dim(i[axis]) - (first if mode == "linear" else scalar.apply("rem", first, capacity))
        row = row if mode == "linear" else scalar.select(row < 0, row + capacity, row)
        new = update[replaced(i, axis, scalar.as_index(row, length))]
        return scalar.select((row >= 0) & (row < length), new, cache[i])

    return generate(cache.shape, element, cache.dtype)
