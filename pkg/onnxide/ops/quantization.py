"""Linear quantisation: real = (code - zero point) * scale. Rounding follows onnxruntime step by step, since a
quotient that is one bit off moves a tie to the other code."""

from collections.abc import Callable

from onnxide.errors import InvalidModel
from onnxide.ir import dims, dtypes, scalar
from onnxide.ir.dtypes import FLOAT32, UINT8, DType
from onnxide.ir.graph import Tensor
from onnxide.ir.guards import decide, is_late
from onnxide.ir.pointwise import generate
from onnxide.ir.poly import Shape
from onnxide.ir.reductions import reach
from onnxide.ir.scalar import Expr, exact_quotient
from onnxide.ir.views import axis_of, refit, replaced, reshape
from onnxide.ops.registry import MICROSOFT, operator


def real(x: scalar.Operand) -> Expr:
    return scalar.cast(x, FLOAT32)


def nearest_code(steps: Expr, zero: scalar.Operand, dtype: DType) -> Expr:
    """The integer `steps` away from the zero point, with ties to even, saturated. NaN gives the lowest."""
    low, high = dtype.range
    code = scalar.apply("round", steps) + real(zero)
    code = scalar.select(scalar.apply("isnan", steps), low, scalar.apply("fmin", scalar.apply("fmax", code, low), high))
    return scalar.cast(code, dtype.wide)


def single(x: Tensor) -> Tensor:
    """A scale or zero point that is for a whole tensor."""
    if isinstance(x.size, int) and x.size != 1:
        raise InvalidModel(f"it needs one scale and one zero point for a tensor, not {x}")
    return reshape(x, ())


def _parameter(x: Tensor, values: Tensor | None, axis: int, block_size: int) -> Callable[[Shape], Expr]:
    """Looks up the scale or zero point of an element of `x`: one for all, one along the axis, or one a block."""
    if values is None:
        return lambda _: scalar.const(0, dtypes.INT32)
    if not is_late(values.size) and decide(dims.equal(values.size, 1), likely=x.rank < 2):
        return lambda _: values[(0,) * values.rank]
    axis = axis_of(axis, x.rank)
    if block_size < 0:
        raise InvalidModel(f"its block_size, {block_size}, is negative")
    if not block_size:
        along = refit(values, [x.shape[axis]], "the sizes of its scales or zero points and of its axis")
        return lambda i: along[i[axis]]
    shape = replaced(x.shape, axis, dims.ceil_div(x.shape[axis], block_size))
    blocks = refit(values, shape, "the shapes of its scales or zero points and of its blocks")
    return lambda i: blocks[replaced(i, axis, dims.div(i[axis], block_size))]


@operator("QuantizeLinear", domain=MICROSOFT)
@operator("QuantizeLinear", since=10)
def quantize(
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Tensor:
    dtype = dtypes.of_code(output_dtype) if output_dtype else zero_point.dtype if zero_point else UINT8
    if zero_point and zero_point.dtype is not dtype:
        raise InvalidModel(f"its zero point is {zero_point.dtype}, but its output_dtype is {dtype}")
    if dtype.bits > (16 if dtype.is_integer else 8) or dtype is dtypes.BOOL:
        raise InvalidModel(f"it cannot quantise to {dtype}")
    scale_at, zero_at = (_parameter(x, each, axis, block_size) for each in (scale, zero_point))

    def rounded(value: Expr) -> Expr:
        return real(scalar.cast(value, dtypes.of_code(precision)) if precision else value)

    def element(i: Shape) -> Expr:
        steps = rounded(exact_quotient(rounded(x[i]), rounded(scale_at(i))))
        if dtype.is_integer:
            return nearest_code(steps, zero_at(i), dtype)
        return scalar.to_minifloat(steps + real(zero_at(i)), dtype, bool(saturate))

    return generate(x.shape, element, dtype)


@operator("DequantizeLinear", domain=MICROSOFT)
@operator("DequantizeLinear", since=10)
def dequantize(
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Tensor:
    if zero_point and zero_point.dtype is not x.dtype:
        raise InvalidModel(f"its input is {x.dtype}, but its zero point is {zero_point.dtype}")
    dtype = dtypes.of_code(output_dtype) if output_dtype else scale.dtype
    if not dtype.is_float:
        raise InvalidModel(f"it cannot dequantise to {dtype}")
    scale_at, zero_at = (_parameter(x, each, axis, block_size) for each in (scale, zero_point))

    def element(i: Shape) -> Expr:
        return scalar.cast(real(x[i] - zero_at(i) if zero_point else x[i]) * real(scale_at(i)), dtype.wide)

    return generate(x.shape, element, dtype)


@operator("DynamicQuantizeLinear", since=11)
def dynamic_quantize(x: Tensor) -> list[Tensor]:
    """To uint8, over a range that holds zero and every element."""
    if x.dtype is not FLOAT32:
        raise InvalidModel(f"its input must be float32, not {x}")
    extremes = reach(x)
    above, below = extremes[0], extremes[1]
    step = scalar.select(scalar.equal(above + below, 0), 1, exact_quotient(above + below, 255))
    scale = generate((), lambda _: step, FLOAT32)
    zero = generate((), lambda _: nearest_code(exact_quotient(below, step), 0, UINT8), UINT8)
    return [quantize(x, scale, zero), scale, zero]
