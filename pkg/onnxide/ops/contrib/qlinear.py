"""The QLinear family: float operators between 8-bit tensors, each of which comes with its scale and zero point."""

from collections.abc import Callable

from onnxide.errors import InvalidModel
from onnxide.ir import dims
from onnxide.ir.dtypes import FLOAT32
from onnxide.ir.graph import Tensor
from onnxide.ir.pointwise import elementwise, full
from onnxide.ir.reductions import reduce
from onnxide.ir.scalar import Expr, exact_quotient
from onnxide.ir.views import concat, move_axis
from onnxide.ops.activations import leaky_relu, sigmoid
from onnxide.ops.arithmetic import where
from onnxide.ops.convolution import Ints
from onnxide.ops.integer_products import centred, rescaled
from onnxide.ops.pooling import average_pool
from onnxide.ops.quantization import dequantize, nearest_code, quantize, real, single
from onnxide.ops.registry import MICROSOFT, find, operator


def _parameters(like: Tensor, scale: Tensor | None, zero: Tensor | None) -> tuple[Tensor, Tensor]:
    if scale is None:
        raise InvalidModel("one of its scales is missing")
    return single(scale), single(zero) if zero else full((), 0, like.dtype)


def _real(x: Tensor | None, scale: Tensor | None, zero: Tensor | None) -> Tensor:
    if x is None:
        raise InvalidModel("one of its tensors is missing")
    return dequantize(x, *_parameters(x, scale, zero))


def _binary(name: str, steps: Callable[[Expr, Expr, Expr, Expr, Expr], Expr]) -> None:
    """`steps` gets both centred codes and the three scales. The output's zero point is added before rounding."""

    @operator(name, domain=MICROSOFT)
    def binary(
        a: Tensor,
        a_scale: Tensor,
        a_zero: Tensor | None = None,
        b: Tensor | None = None,
        b_scale: Tensor | None = None,
        b_zero: Tensor | None = None,
        y_scale: Tensor | None = None,
        y_zero: Tensor | None = None,
    ) -> Tensor:
        if b is None:
            raise InvalidModel("its second tensor is missing")
        pairs = (a_scale, a_zero), (b_scale, b_zero), (y_scale, y_zero)
        scales, zeros = zip(*(_parameters(a, *pair) for pair in pairs), strict=True)
        y = elementwise(steps, centred(a, zeros[0]), centred(b, zeros[1]), *scales, dtype=FLOAT32)
        return elementwise(lambda v, zero: nearest_code(v + real(zero), 0, a.dtype), y, zeros[2], dtype=a.dtype)


_binary("QLinearAdd", lambda a, b, sa, sb, sy: real(a) * exact_quotient(sa, sy) + real(b) * exact_quotient(sb, sy))
_binary("QLinearMul", lambda a, b, sa, sb, sy: real(a * b) * exact_quotient(sa * sb, sy))


@operator("QLinearSigmoid", domain=MICROSOFT)
def q_linear_sigmoid(
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor | None = None,
    y_scale: Tensor | None = None,
    y_zero: Tensor | None = None,
) -> Tensor:
    return quantize(sigmoid(_real(x, x_scale, x_zero)), *_parameters(x, y_scale, y_zero))


@operator("QLinearLeakyRelu", domain=MICROSOFT)
def q_linear_leaky_relu(
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor | None = None,
    y_scale: Tensor | None = None,
    y_zero: Tensor | None = None,
    *,
    alpha: float = 0.01,
) -> Tensor:
    return quantize(leaky_relu(_real(x, x_scale, x_zero), alpha=alpha), *_parameters(x, y_scale, y_zero))


@operator("QLinearSoftmax", domain=MICROSOFT)
def q_linear_softmax(
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor | None = None,
    y_scale: Tensor | None = None,
    y_zero: Tensor | None = None,
    *,
    opset: int,
    axis: int = -1,
) -> Tensor:
    softmax = find("", "Softmax", max(opset, 1))
    assert softmax
    y = softmax.function(_real(x, x_scale, x_zero), axis=axis)
    return quantize(y, *_parameters(x, y_scale, y_zero))


@operator("QLinearConcat", domain=MICROSOFT)
def q_linear_concat(y_scale: Tensor, y_zero: Tensor, *triples: Tensor | None, axis: int) -> Tensor:
    if not triples or len(triples) % 3:
        raise InvalidModel(f"it needs a scale and a zero point with each tensor, but has {len(triples) + 2} inputs")
    parts = [_real(*triples[k : k + 3]) for k in range(0, len(triples), 3)]
    return quantize(concat(parts, axis), single(y_scale), single(y_zero))


@operator("QLinearWhere", domain=MICROSOFT)
def q_linear_where(
    condition: Tensor,
    a: Tensor,
    a_scale: Tensor,
    a_zero: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Tensor,
    y_scale: Tensor,
    y_zero: Tensor,
) -> Tensor:
    y = where(condition, _real(a, a_scale, a_zero), _real(b, b_scale, b_zero))
    return quantize(y, single(y_scale), single(y_zero))


@operator("QLinearAveragePool", domain=MICROSOFT)
def q_linear_average_pool(
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor | None = None,
    y_scale: Tensor | None = None,
    y_zero: Tensor | None = None,
    *,
    kernel_shape: Ints,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    channels_last: int = 0,
    count_include_pad: int = 0,
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    y = average_pool(
        _real(move_axis(x, -1, 1) if channels_last else x, x_scale, x_zero),
        kernel_shape=kernel_shape,
        auto_pad=auto_pad,
        ceil_mode=ceil_mode,
        count_include_pad=count_include_pad,
        pads=pads,
        strides=strides,
    )
    return quantize(move_axis(y, 1, -1) if channels_last else y, *_parameters(x, y_scale, y_zero))


@operator("QLinearGlobalAveragePool", domain=MICROSOFT)
def q_linear_global_average_pool(
    x: Tensor, x_scale: Tensor, x_zero: Tensor, y_scale: Tensor, y_zero: Tensor, *, channels_last: int = 0
) -> Tensor:
    axes = range(1, x.rank - 1) if channels_last else range(2, x.rank)
    count = dims.product(x.shape[axis] for axis in axes)
    step = elementwise(lambda scale: scale * count, y_scale)
    return rescaled(reduce("add", centred(x, single(x_zero)), axes), single(x_scale), step, y_zero)
