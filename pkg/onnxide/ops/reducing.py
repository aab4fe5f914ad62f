"""The Reduce family, the positions of extremes, and running totals."""

import math
from collections.abc import Callable, Sequence

from onnxide.ir import dims, scalar
from onnxide.ir.dtypes import FLOAT32, INT32, INT64
from onnxide.ir.graph import Tensor
from onnxide.ir.guards import literal, require
from onnxide.ir.pointwise import cast, elementwise, generate
from onnxide.ir.poly import Shape
from onnxide.ir.reductions import mean, reduce, scan
from onnxide.ir.scalar import Expr
from onnxide.ir.values import dim_of, ints_of
from onnxide.ir.views import axes_of, axis_of, narrow, pad, replaced, reshape
from onnxide.ops.registry import operator

Reducer = Callable[[Tensor, Sequence[int]], Tensor]


def _without(x: Tensor, axes: Sequence[int]) -> Tensor:
    return reshape(x, [size for axis, size in enumerate(x.shape) if axis not in axes])


def _define(name: str, reducer: Reducer, axes_input_since: int = 18) -> None:
    def reduced(x: Tensor, axes: Sequence[int], keepdims: int) -> Tensor:
        axes = axes_of(axes, x.rank)
        return reducer(x, axes) if keepdims else _without(reducer(x, axes), axes)

    @operator(name)
    def by_attribute(x: Tensor, *, axes: Sequence[int] = (), keepdims: int = 1) -> Tensor:
        return reduced(x, axes or range(x.rank), keepdims)

    @operator(name, since=axes_input_since)
    def by_input(x: Tensor, axes: Tensor | None = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0) -> Tensor:
        given = () if axes is None else ints_of(axes)
        return reduced(x, given if given or noop_with_empty_axes else range(x.rank), keepdims)


def _by(op: str) -> Reducer:
    return lambda x, axes: reduce(op, x, axes)


def _in_floats(reducer: Reducer) -> Reducer:
    return lambda x, axes: cast(reducer(x if x.dtype.is_float else cast(x, FLOAT32), axes), x.dtype)


def l1_norm(x: Tensor, axes: Sequence[int]) -> Tensor:
    return reduce("add", elementwise(abs, x), axes)


def sum_of_squares(x: Tensor, axes: Sequence[int]) -> Tensor:
    return reduce("add", elementwise(lambda v: v * v, x), axes)


def l2_norm(x: Tensor, axes: Sequence[int]) -> Tensor:
    if x.dtype.is_float:
        return elementwise(scalar.sqrt, sum_of_squares(x, axes))
    return cast(elementwise(_whole_root, sum_of_squares(cast(x, INT64), axes)), x.dtype)


def _whole_root(square: Expr) -> Expr:
    """Rounded down. One step of Newton's method takes float32's guess to the answer, or to one above it."""
    guess = scalar.cast(scalar.sqrt(scalar.cast(square, FLOAT32)) + 0.5, INT64)
    root = (guess + square / guess) >> 1
    return scalar.select(root * root > square, root - 1, root)


def _log_sum(x: Tensor, axes: Sequence[int]) -> Tensor:
    return elementwise(lambda total: scalar.apply("log", total), reduce("add", x, axes))


def _log_sum_exp(x: Tensor, axes: Sequence[int]) -> Tensor:
    def finite(top: Expr) -> Expr:
        return scalar.select(abs(top) < math.inf, top, 0)

    top = reduce("max", x, axes)
    total = reduce("add", elementwise(lambda v, t: scalar.exp(v - finite(t)), x, top), axes)
    return elementwise(lambda s, t: scalar.apply("log", s) + finite(t), total, top)


_define("ReduceSum", _by("add"), axes_input_since=13)
_define("ReduceProd", _by("mul"))
_define("ReduceMax", _by("max"))
_define("ReduceMin", _by("min"))
_define("ReduceMean", mean)
_define("ReduceL1", l1_norm)
_define("ReduceL2", l2_norm)
_define("ReduceSumSquare", sum_of_squares)
_define("ReduceLogSum", _in_floats(_log_sum))
_define("ReduceLogSumExp", _in_floats(_log_sum_exp))


def position_of_extreme(op: str, x: Tensor, axis: int, last: bool = False) -> Tensor:
    """Where the "max" or "min" lies, as int32, with the axis kept. As in onnxruntime, NaN wins only if it is first."""

    def contender(i: Shape) -> Expr:
        winning = scalar.neutral("min" if op == "max" else "max", x.dtype)
        stand_in = scalar.select(scalar.equal(i[axis], 0), winning, scalar.neutral(op, x.dtype))
        return scalar.select(scalar.apply("isnan", x[i]), stand_in, x[i]) if x.dtype.is_float else x[i]

    best, size = reduce(op, generate(x.shape, contender, x.dtype), [axis]), x.shape[axis]

    def candidate(i: Shape) -> Expr:
        found = scalar.equal(contender(i), best[replaced(i, axis, 0)])
        return scalar.select(found, scalar.from_dim(i[axis]), 0 if last else size - 1)

    return reduce("max" if last else "min", generate(x.shape, candidate, INT32), [axis])


def _arg(name: str, op: str) -> None:
    @operator(name)
    def position(x: Tensor, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Tensor:
        axis = axis_of(axis, x.rank)
        no_rows = dims.equal(dims.product(replaced(x.shape, axis)), 0)
        require(dims.at_least(x.shape[axis] + no_rows, 1), f"axis {axis} of {x} is empty")
        found = cast(position_of_extreme(op, x, axis, bool(select_last_index)), INT64)
        return found if keepdims else _without(found, [axis])


_arg("ArgMax", "max")
_arg("ArgMin", "min")


def _running(name: str, op: str) -> None:
    @operator(name)
    def totals(x: Tensor, axis: Tensor, *, exclusive: int = 0, reverse: int = 0) -> Tensor:
        along = axis_of(literal(dim_of(axis)), x.rank)
        size, zeros = x.shape[along], (0,) * x.rank

        def directed(y: Tensor) -> Tensor:
            return narrow(y, along, size - 1, size, -1) if reverse else y

        terms = directed(x)
        if exclusive:
            terms = pad(terms, replaced(zeros, along, 1), replaced(zeros, along, -1), scalar.neutral(op, x.dtype))
        return directed(scan(op, terms, along))


_running("CumSum", "add")
_running("CumProd", "mul")


@operator("LogCumSumExp")
def log_cum_sum_exp(x: Tensor, *, axis: int = 0) -> Tensor:
    return scan("logaddexp", x, axis)
