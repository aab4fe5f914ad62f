"""Products and convolutions of 8-bit tensors, summed exactly in 32 bits. Subtracting the zero point becomes the
product's load hook, so weights stay in 8 bits."""

from collections.abc import Callable

from onnxide.errors import InvalidModel
from onnxide.ir import dims, scalar
from onnxide.ir.dtypes import INT8, INT32, UINT8
from onnxide.ir.graph import Tensor, current
from onnxide.ir.pointwise import cast, combine, elementwise, generate
from onnxide.ir.poly import Dim
from onnxide.ir.products import byte_product, matmul
from onnxide.ir.reductions import reduce
from onnxide.ir.scalar import Expr, exact_quotient
from onnxide.ir.values import array_of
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
    codes, weights = centred(a, a_zero and along(a_zero, 1)), centred(b, b_zero and along(b_zero, 0))
    if a_zero and current().target.byte_dots and _suits_bytes(a, b, a_zero, b_zero):
        return _in_words(a, b, single(a_zero))
    return matmul(codes, weights)


def _suits_bytes(a: Tensor, b: Tensor, a_zero: Tensor, b_zero: Tensor | None) -> bool:
    """Whether codes that are quantised at run time, and so take a dispatch anyway, meet symmetric weights."""
    dynamic = a.kind == "generate" and a.dtype is UINT8 and a_zero.kind == "generate" and not a_zero.static
    whole_words = b.rank == 2 and a.shape[-1:] == b.shape[:1] and dims.divides(4, b.shape[0]) and b.size != 0
    if not (dynamic and a_zero.size == 1 and whole_words and b.static and b.dtype is INT8):
        return False
    return b_zero is None or (b_zero.static and not array_of(b_zero).any())


def _in_words(a: Tensor, b: Tensor, a_zero: Tensor) -> Tensor:
    """Four codes to a word. Those of `a` are shifted to be signed, which the sums of b's columns make up for."""
    leading, (depth, columns) = a.shape[:-1], b.shape

    def word(byte: Callable[[int], Expr]) -> Expr:
        return scalar.fold("or", [(byte(k) & 255) << 8 * k for k in range(4)])

    def code(row: Dim, position: Dim) -> Expr:
        """Computed here, as fusion would store a tensor that is read in four places."""
        return scalar.Rewriter(dims.binding(dims.axes(a.shape), (*dims.unravel(row, leading), position)))(a.expr)

    rows, words = dims.product(leading), dims.div(depth, 4)
    a_words = generate((rows, words), lambda i: word(lambda k: code(i[0], 4 * i[1] + k) - 128), INT32)
    b_words = generate((words, columns), lambda i: word(lambda k: b[4 * i[0] + k, i[1]]), INT32)
    sums, totals = byte_product(a_words, b_words), reduce("add", cast(b, INT32), [0])
    shifted = elementwise(lambda own, total, zero: own + total * (128 - zero), sums, totals, a_zero)
    return reshape(shifted, (*leading, columns))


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
