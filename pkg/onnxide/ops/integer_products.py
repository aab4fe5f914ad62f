"""Products and convolutions of 8-bit tensors, summed exactly in 32 bits. Subtracting the zero point becomes the
product's load hook, so weights stay in 8 bits."""

from onnxide.errors import InvalidModel
from onnxide.ir.dtypes import INT8, INT32, UINT8
from onnxide.ir.graph import Tensor
from onnxide.ir.pointwise import cast, combine, elementwise
from onnxide.ir.products import matmul
from onnxide.ir.scalar import exact_quotient
from onnxide.ir.views import axis_of, expand, move_axis, refit, reshape
from onnxide.ops.convolution import Ints, conv, with_bias
from onnxide.ops.quantization import nearest_code, real, single
from onnxide.ops.registry import MICROSOFT, operator


def centred(x: Tensor, zero_point: Tensor | None) -> Tensor:
    if x.dtype not in (INT8, UINT8) or (zero_point and zero_point.dtype is not x.dtype):
        raise InvalidModel(f"it needs 8-bit integers with a zero point of the same type, not {x} and {zero_point}")
    if zero_point is None:
        return cast(x, INT32)
    zero_point = refit(expand(zero_point, x.shape), x.shape, "the shapes of a tensor and of its zero points")
    return elementwise(lambda code, zero: code - zero, x, zero_point, dtype=INT32)


def along(values: Tensor, trailing: int) -> Tensor:
    """A vector of scales or zero points, for the axis that has so many others after it."""
    if values.size == 1:
        return single(values)
    return reshape(values, (*values.shape, *[1] * trailing)) if values.rank == 1 else values


def rescaled(sums: Tensor, scale: Tensor, y_scale: Tensor, y_zero_point: Tensor) -> Tensor:
    """Quantises integers that count in steps of `scale`."""
    factor, dtype = elementwise(exact_quotient, scale, single(y_scale)), y_zero_point.dtype
    return elementwise(
        lambda total, f, zero: nearest_code(real(total) * f, zero, dtype),
        sums,
        factor,
        single(y_zero_point),
        dtype=dtype,
    )


@operator("MatMulInteger", since=10)
def mat_mul_integer(a: Tensor, b: Tensor, a_zero: Tensor | None = None, b_zero: Tensor | None = None) -> Tensor:
    return matmul(centred(a, a_zero and along(a_zero, 1)), centred(b, b_zero and along(b_zero, 0)))


@operator("QLinearMatMul", since=10)
def q_linear_mat_mul(
    a: Tensor,
    a_scale: Tensor,
    a_zero: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Tensor,
    y_scale: Tensor,
    y_zero: Tensor,
) -> Tensor:
    scale = combine("mul", along(a_scale, 1), along(b_scale, 0))
    return rescaled(mat_mul_integer(a, b, a_zero, b_zero), scale, y_scale, y_zero)


@operator("ConvInteger", since=10)
def conv_integer(
    x: Tensor,
    w: Tensor,
    x_zero: Tensor | None = None,
    w_zero: Tensor | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    x, w = centred(x, x_zero and single(x_zero)), centred(w, w_zero and along(w_zero, w.rank - 1))
    return conv(
        x, w, auto_pad=auto_pad, dilations=dilations, group=group, kernel_shape=kernel_shape, pads=pads, strides=strides
    )


@operator("QLinearConv", domain=MICROSOFT)
@operator("QLinearConv", since=10)
def q_linear_conv(
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor,
    w: Tensor,
    w_scale: Tensor,
    w_zero: Tensor,
    y_scale: Tensor,
    y_zero: Tensor,
    bias: Tensor | None = None,
    *,
    channels_last: int = 0,
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    x = move_axis(x, -1, axis_of(1, x.rank)) if channels_last else x
    sums = conv_integer(
        x,
        w,
        x_zero,
        w_zero,
        auto_pad=auto_pad,
        dilations=dilations,
        group=group,
        kernel_shape=kernel_shape,
        pads=pads,
        strides=strides,
    )
    sums = with_bias(sums, bias)
    y = rescaled(sums, combine("mul", single(x_scale), along(w_scale, x.rank - 2)), y_scale, y_zero)
    return move_axis(y, 1, -1) if channels_last else y
