"""Reductions and running sums, and the compounds that several operators share."""

from collections.abc import Iterable
from typing import NamedTuple

from onnxide.errors import InvalidModel
from onnxide.ir import dims, scalar
from onnxide.ir.dtypes import STRING
from onnxide.ir.graph import Tensor, current
from onnxide.ir.pointwise import combine, elementwise, from_elements, generate, indices, operand
from onnxide.ir.poly import Shape
from onnxide.ir.scalar import Expr
from onnxide.ir.views import axes_of, axis_of, move_axis, reshape


class Reduction(NamedTuple):
    op: str
    axes: tuple[int, ...]


class Softmax(NamedTuple):
    scores: int
    axis: int


class Reach(NamedTuple):
    source: int


def reduce(op: str, x: Tensor, axes: Iterable[int], keepdims: bool = True) -> Tensor:
    """`op` is add, mul, min or max."""
    if x.dtype is STRING:
        raise InvalidModel(f"it needs numbers, not {x}")
    axes = axes_of(axes, x.rank)
    shape = tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))
    if shape == x.shape:
        result = x
    elif x.elements is not None:
        result = from_elements([_fold(op, x, axes, index) for index in indices(shape)], shape, x.dtype)
    else:
        result = current().pure("reduce", x.dtype, shape, (operand(x),), Reduction(op, axes), _varies(x))
    if op in ("add", "mul"):
        result = elementwise(lambda total: scalar.wrap(total, x.dtype), result)
    return result if keepdims else reshape(result, [size for axis, size in enumerate(shape) if axis not in axes])


def _varies(x: Tensor) -> bool:
    return not isinstance(x.size, int)


def _fold(op: str, x: Tensor, axes: tuple[int, ...], at: Shape) -> Expr:
    row = [x[i] for i in indices(x.shape) if all(axis in axes or i[axis] == at[axis] for axis in range(x.rank))]
    return scalar.fold(op, row or [scalar.neutral(op, x.dtype)])


def scan(op: str, x: Tensor, axis: int) -> Tensor:
    """The inclusive running reduction along an axis."""
    axis = axis_of(axis, x.rank)
    rows = move_axis(x, axis, -1)
    result = current().pure("scan", x.dtype, rows.shape, (operand(rows),), op)
    return move_axis(elementwise(lambda total: scalar.wrap(total, x.dtype), result), -1, axis)


def mean(x: Tensor, axes: Iterable[int], keepdims: bool = True) -> Tensor:
    axes = axes_of(axes, x.rank)
    count = dims.maximum(dims.product(x.shape[axis] for axis in axes), 1)  # onnxruntime's mean of nothing is 0
    return elementwise(lambda total: total / count, reduce("add", x, axes, keepdims))


def softmax(x: Tensor, axis: int) -> Tensor:
    axis = axis_of(axis, x.rank)
    weights = elementwise(lambda value, top: scalar.exp(value - top), x, reduce("max", x, [axis]))
    result = combine("div", weights, reduce("add", weights, [axis]))
    result.idiom = Softmax(x.id, axis)
    return result


def reach(x: Tensor) -> Tensor:
    """How far a float32 tensor reaches above zero and below it. If it holds a NaN, at least one of the two is NaN."""
    signed = generate((2, *x.shape), lambda i: scalar.select(scalar.less(i[0], 1), x[i[1:]], -x[i[1:]]), x.dtype)
    extremes = reduce("max", signed, range(1, signed.rank), keepdims=False)  # both in one kernel
    result = elementwise(lambda extreme: scalar.maximum(extreme, 0), extremes)
    result.idiom = Reach(x.id)
    return result


def inverse_rms(x: Tensor, axes: Iterable[int], epsilon: float) -> Tensor:
    """1 / sqrt(mean(x^2) + epsilon), the scale of every normalisation."""
    return elementwise(lambda m: 1 / scalar.sqrt(m + epsilon), mean(elementwise(lambda v: v * v, x), axes))
