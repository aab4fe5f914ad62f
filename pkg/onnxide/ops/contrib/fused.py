"""Standard operators that onnxruntime's optimiser joins into one. They are taken apart, and fusion joins them anew."""

from collections.abc import Sequence

from onnxide.errors import InvalidModel
from onnxide.ir import dims, scalar
from onnxide.ir.graph import Tensor
from onnxide.ir.guards import require
from onnxide.ir.pointwise import combine, elementwise
from onnxide.ir.products import matmul
from onnxide.ir.views import move_axis, narrow
from onnxide.ops.activations import gelu
from onnxide.ops.convolution import Ints, conv
from onnxide.ops.linear import gemm, scaled
from onnxide.ops.registry import MICROSOFT, find, operator

# The activations that can be fused, each with its attributes in the order in which they are given.
_ACTIVATIONS = {
    "Clip": ("min", "max"),
    "Elu": ("alpha",),
    "HardSigmoid": ("alpha", "beta"),
    "HardSwish": (),
    "LeakyRelu": ("alpha",),
    "Relu": (),
    "Selu": ("alpha", "gamma"),
    "Sigmoid": (),
    "Softplus": (),
    "Softsign": (),
    "Tanh": (),
    "ThresholdedRelu": ("alpha",),
}


def _activated(x: Tensor, name: str, attributes: dict[str, float]) -> Tensor:
    if not name:
        return x
    # Opset 10 is the last in which Clip's bounds are attributes.
    activation = name in _ACTIVATIONS and (find("", name, 10) or find("", name, 14))
    if not activation:
        raise InvalidModel(f"its activation must be one of {', '.join(_ACTIVATIONS)}, not {name!r}")
    y: Tensor = activation.function(x, **attributes)
    return y


@operator("Gelu", domain=MICROSOFT)
def exact_gelu(x: Tensor) -> Tensor:
    return gelu(x)


@operator("BiasGelu", domain=MICROSOFT)
def bias_gelu(x: Tensor, bias: Tensor) -> Tensor:
    return gelu(combine("add", x, bias))


@operator("FastGelu", domain=MICROSOFT)
def fast_gelu(x: Tensor, bias: Tensor | None = None) -> Tensor:
    return gelu(combine("add", x, bias) if bias else x, approximate="tanh")


@operator("QuickGelu", domain=MICROSOFT)
def quick_gelu(x: Tensor, *, alpha: float = 1.702) -> Tensor:
    return elementwise(lambda value: value * scalar.sigmoid(value * alpha), x)


@operator("BiasSplitGelu", domain=MICROSOFT)
def bias_split_gelu(x: Tensor, bias: Tensor) -> Tensor:
    total = combine("add", x, bias)
    half = dims.div(total.shape[-1], 2)
    require(dims.equal(2 * half, total.shape[-1]), f"cannot halve the last axis of {total}")
    return combine("mul", narrow(total, -1, 0, half), gelu(narrow(total, -1, half, half)))


@operator("BiasAdd", domain=MICROSOFT)
def bias_add(x: Tensor, bias: Tensor, skip: Tensor) -> Tensor:
    return combine("add", x, bias, skip)


@operator("FusedConv", domain=MICROSOFT)
def fused_conv(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    *,
    activation: str = "",
    activation_params: Sequence[float] = (),
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    y = conv(
        x,
        weights,
        bias,
        auto_pad=auto_pad,
        dilations=dilations,
        group=group,
        kernel_shape=kernel_shape,
        pads=pads,
        strides=strides,
    )
    attributes = dict(zip(_ACTIVATIONS.get(activation, ()), activation_params, strict=False))
    return _activated(combine("add", y, residual) if residual else y, activation, attributes)


@operator("FusedGemm", domain=MICROSOFT)
def fused_gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    activation: str = "",
    activation_alpha: float | None = None,
    activation_beta: float | None = None,
    activation_gamma: float | None = None,
    alpha: float = 1,
    beta: float = 1,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    given = {"alpha": activation_alpha, "beta": activation_beta, "gamma": activation_gamma}
    used = {key: value for key, value in given.items() if value is not None and key in _ACTIVATIONS.get(activation, ())}
    return _activated(gemm(a, b, c, alpha=alpha, beta=beta, transA=transA, transB=transB), activation, used)


@operator("FusedMatMul", domain=MICROSOFT)
def fused_mat_mul(
    a: Tensor,
    b: Tensor,
    *,
    alpha: float = 1,
    transA: int = 0,
    transB: int = 0,
    transBatchA: int = 0,
    transBatchB: int = 0,
) -> Tensor:
    def arranged(x: Tensor, rows_first: int, transposed: int) -> Tensor:
        if x.rank < 2:
            return x
        x = move_axis(x, 0, -2) if rows_first else x
        return move_axis(x, -1, -2) if transposed else x

    return scaled(matmul(arranged(a, transBatchA, transA), arranged(b, transBatchB, transB)), alpha)
