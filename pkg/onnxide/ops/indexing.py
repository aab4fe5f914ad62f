"""Operators that read a tensor at computed positions, or find positions."""

from onnxide.errors import InvalidModel
from onnxide.ir import dims, scalar
from onnxide.ir.dtypes import BOOL, INT32, INT64
from onnxide.ir.graph import Tensor, current
from onnxide.ir.guards import literal, require, same
from onnxide.ir.pointwise import cast, elementwise, from_dims, generate
from onnxide.ir.poly import Dim, Shape
from onnxide.ir.reductions import reduce, scan
from onnxide.ir.scalar import Expr
from onnxide.ir.values import Check, as_size, check, check_range, dim_of, dims_of, read_back
from onnxide.ir.views import axis_of, narrow, refit, replaced, reshape, view
from onnxide.ops.registry import operator


def _require_integers(indices: Tensor) -> None:
    if indices.dtype not in (INT32, INT64):
        raise InvalidModel(f"its indices are {indices.dtype}, not int32 or int64")


def check_indices(indices: Tensor, size: Dim) -> None:
    _require_integers(indices)
    check_range(indices, -size, size - 1, "its indices")


def position(index: Expr, size: Dim) -> Dim:
    """An index that `check_indices` has seen. A negative one counts from the end."""
    index = scalar.cast(index, INT32)
    return scalar.as_index(scalar.select(index < 0, index + size, index), size)


def take(x: Tensor, indices: Tensor, axis: int = 0) -> Tensor:
    """Gather, for indices that need no check."""
    size, end = x.shape[axis], axis + indices.rank
    shape = replaced(x.shape, axis, *indices.shape)
    return generate(shape, lambda i: x[*i[:axis], position(indices[i[axis:end]], size), *i[end:]], x.dtype)


@operator("Gather")
def gather(x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    axis = axis_of(axis, x.rank)
    check_indices(indices, x.shape[axis])
    return take(x, indices, axis)


def check_elementwise_indices(x: Tensor, indices: Tensor, axis: int) -> None:
    """For indices that each replace one coordinate of their own index."""
    same(indices.rank, x.rank, "the ranks of its indices and data")
    for other in set(range(x.rank)) - {axis}:
        require(dims.at_least(x.shape[other], indices.shape[other]), f"its indices {indices} are larger than {x}")
    check_indices(indices, x.shape[axis])


def take_along(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    return view(x, indices.shape, lambda i: replaced(i, axis, position(indices[i], x.shape[axis])))


@operator("GatherElements", since=11)
def gather_elements(x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    axis = axis_of(axis, x.rank)
    check_elementwise_indices(x, indices, axis)
    return take_along(x, indices, axis)


def check_tuples(indices: Tensor, shape: Shape) -> Shape:
    """For indices whose last axis holds coordinates in the first axes of a shape. Gives the sizes of those."""
    if not indices.rank or literal(indices.shape[-1]) > len(shape):
        raise InvalidModel(f"its indices {indices} do not address a shape of {list(shape)}")
    sizes = shape[: literal(indices.shape[-1])]
    if len(set(sizes)) == 1:
        check_indices(indices, sizes[0])
    elif sizes:
        _require_integers(indices)
        wrong = elementwise(
            lambda i, size: (i < -size) | (i >= size), indices, from_dims(sizes, dtype=indices.dtype), dtype=BOOL
        )
        check(wrong, Check(current().blame(f"its indices must lie inside {list(sizes)}")))
    return sizes


def tuple_at(indices: Tensor, index: Shape, sizes: Shape) -> Shape:
    return tuple(position(indices[*index, k], size) for k, size in enumerate(sizes))


@operator("GatherND", since=11)
def gather_nd(x: Tensor, indices: Tensor, *, batch_dims: int = 0) -> Tensor:
    if not 0 <= batch_dims < min(x.rank, indices.rank):
        raise InvalidModel(f"batch_dims of {batch_dims} does not fit {x} and {indices}")
    indices = refit(
        indices, (*x.shape[:batch_dims], *indices.shape[batch_dims:]), "the batches of its data and indices"
    )
    sizes, end = check_tuples(indices, x.shape[batch_dims:]), indices.rank - 1
    shape = (*indices.shape[:-1], *x.shape[batch_dims + len(sizes) :])
    return view(x, shape, lambda i: (*i[:batch_dims], *tuple_at(indices, i[:end], sizes), *i[end:]))


@operator("OneHot", since=9)
def one_hot(indices: Tensor, depth: Tensor, values: Tensor, *, axis: int = -1) -> Tensor:
    axis, count = axis_of(axis, indices.rank + 1), dim_of(cast(depth, INT64))
    require(dims.at_least(count, 1), f"its depth must be positive, not {count}")
    count, values = as_size(count), refit(values, [2], "the shapes of its values and of a pair")

    def element(i: Shape) -> Expr:
        index = scalar.cast(indices[replaced(i, axis)], INT64)
        return scalar.select(scalar.equal(index, i[axis]) | scalar.equal(index, i[axis] - count), values[1], values[0])

    return generate((*indices.shape[:axis], count, *indices.shape[axis:]), element, values.dtype)


def compacted(flags: Tensor) -> Tensor:
    """The positions of the true elements of a vector. Their number is read back."""
    ones, [length] = cast(flags, INT32), flags.shape
    counts = scan("add", ones, 0)
    total = reduce("add", ones, [0])
    [found] = dims_of(total) if total.static else read_back(total, signed=False)
    # The n-th position is the number of running counts that are at most n.
    return generate([found], lambda i: scalar.from_dim(scalar.bisect(length, lambda k: counts[k] <= i[0])), INT32)


@operator("Compress", since=9)
def compress(x: Tensor, condition: Tensor, *, axis: int | None = None) -> Tensor:
    if condition.rank != 1 or condition.dtype is not BOOL:
        raise InvalidModel(f"its condition must be a vector of bool, not {condition}")
    x, axis = (reshape(x, [x.size]), 0) if axis is None else (x, axis_of(axis, x.rank))
    return take(x, compacted(narrow(condition, 0, 0, dims.minimum(condition.size, x.shape[axis]))), axis)


@operator("NonZero")
def non_zero(x: Tensor) -> Tensor:
    shape = x.shape or (1,)
    positions = compacted(reshape(cast(x, BOOL), [x.size]))

    def element(i: Shape) -> Expr:
        first, *others = dims.unravel(scalar.as_index(positions[i[1]], x.size), shape)
        coordinate = scalar.from_dim(first)
        for axis, other in enumerate(others, 1):
            coordinate = scalar.select(scalar.equal(i[0], axis), other, coordinate)
        return scalar.cast(coordinate, INT64)

    return generate([len(shape), *positions.shape], element, INT64)
