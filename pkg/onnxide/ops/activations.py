"""Activation functions."""

import math
from collections.abc import Callable
from functools import partial

from onnxide.errors import InvalidModel
from onnxide.ir import scalar
from onnxide.ir.dtypes import FLOAT32, INT32
from onnxide.ir.graph import Tensor
from onnxide.ir.pointwise import cast, combine, constant, elementwise, generate
from onnxide.ir.reductions import reduce, softmax
from onnxide.ir.scalar import Expr, select
from onnxide.ir.views import axis_of, flatten, refit, replaced, reshape
from onnxide.ops import curves
from onnxide.ops.reducing import position_of_extreme
from onnxide.ops.registry import operator

FLOAT32_MAX = 3.4028234663852886e38


@operator("Relu")
def relu(x: Tensor) -> Tensor:
    return elementwise(curves.relu, x)


@operator("LeakyRelu")
def leaky_relu(x: Tensor, *, alpha: float = 0.01) -> Tensor:
    return elementwise(partial(curves.leaky_relu, alpha), x)


@operator("PRelu", since=7)
def parametric_relu(x: Tensor, slope: Tensor) -> Tensor:
    return elementwise(lambda v, alpha: curves.leaky_relu(alpha, v), x, slope)


@operator("ThresholdedRelu")
def thresholded_relu(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return elementwise(partial(curves.thresholded_relu, alpha), x)


@operator("Elu")
def elu(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return elementwise(partial(curves.elu, alpha), x)


@operator("Selu", since=6)
def selu(x: Tensor, *, alpha: float = 1.6732631921768188, gamma: float = 1.0507010221481323) -> Tensor:
    return elementwise(lambda v: v * gamma, elu(x, alpha=alpha))


@operator("Celu")
def celu(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return elementwise(lambda v: select(v < 0, alpha * scalar.apply("expm1", v / alpha), v), x)


@operator("Shrink")
def shrink(x: Tensor, *, bias: float = 0.0, lambd: float = 0.5) -> Tensor:
    real = x if x.dtype.is_float else cast(x, FLOAT32)
    return cast(elementwise(lambda v: select(v < -lambd, v + bias, select(v > lambd, v - bias, 0)), real), x.dtype)


@operator("Sigmoid")
def sigmoid(x: Tensor) -> Tensor:
    return elementwise(scalar.sigmoid, x)


@operator("HardSigmoid")
def hard_sigmoid(x: Tensor, *, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    return elementwise(partial(curves.hard_sigmoid, alpha, beta), x)


@operator("Swish")
def swish(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return elementwise(lambda v: v * scalar.sigmoid(v * alpha), x)


@operator("HardSwish")
def hard_swish(x: Tensor) -> Tensor:
    return combine("mul", x, hard_sigmoid(x, alpha=1 / 6))


@operator("Softplus")
def softplus(x: Tensor) -> Tensor:
    return elementwise(curves.softplus, x)


@operator("Softsign")
def softsign(x: Tensor) -> Tensor:
    return elementwise(curves.softsign, x)


@operator("Mish")
def mish(x: Tensor) -> Tensor:
    return elementwise(lambda v, soft: v * scalar.apply("tanh", soft), x, softplus(x))


@operator("Clip", since=11)
def clip(x: Tensor, low: Tensor | None = None, high: Tensor | None = None) -> Tensor:
    x = x if low is None else combine("max", x, low)
    return x if high is None else combine("min", x, high)


@operator("Clip", since=6)
def clip_by_attributes(x: Tensor, *, min: float = -FLOAT32_MAX, max: float = FLOAT32_MAX) -> Tensor:
    return clip(x, constant(min, x.dtype.wide), constant(max, x.dtype.wide))


@operator("Gelu")
def gelu(x: Tensor, *, approximate: str = "none") -> Tensor:
    def exact(v: Expr) -> Expr:
        return v * 0.5 * (1 + scalar.apply("erf", v * math.sqrt(0.5)))

    def by_tanh(v: Expr) -> Expr:
        return v * scalar.sigmoid((v + 0.044715 * v * v * v) * math.sqrt(8 / math.pi))

    if approximate not in ("none", "tanh"):
        raise InvalidModel(f"approximate must be 'none' or 'tanh', not {approximate!r}")
    return elementwise(exact if approximate == "none" else by_tanh, x)


@operator("GeGLU")
def gated_gelu(gate: Tensor, value: Tensor, *, approximate: str = "none") -> Tensor:
    return combine("mul", gelu(gate, approximate=approximate), refit(value, gate.shape, "the shapes of its inputs"))


@operator("SwiGLU")
def gated_swish(gate: Tensor, value: Tensor, *, alpha: float = 1.0) -> Tensor:
    return combine("mul", swish(gate, alpha=alpha), refit(value, gate.shape, "the shapes of its inputs"))


def log_softmax(x: Tensor, axis: int) -> Tensor:
    """The greatest term, 1, stays out of the sum, where it would round away a log-probability near 0."""
    shifted = combine("sub", x, reduce("max", x, [axis]))
    others = reduce("add", elementwise(lambda v: select(scalar.equal(v, 0), 0, scalar.exp(v)), shifted), [axis])
    ties = reduce("add", elementwise(lambda v: scalar.cast(scalar.equal(v, 0), v.dtype), shifted), [axis])
    return combine("sub", shifted, elementwise(lambda rest, n: scalar.apply("log1p", rest + (n - 1)), others, ties))


def hardmax(x: Tensor, axis: int) -> Tensor:
    first = position_of_extreme("max", x, axis)
    return generate(
        x.shape,
        lambda i: scalar.cast(scalar.equal(first[replaced(i, axis, 0)], scalar.from_dim(i[axis], INT32)), x.dtype.wide),
        x.dtype,
    )


def _along_axis(name: str, function: Callable[[Tensor, int], Tensor]) -> None:
    @operator(name, since=13)
    def on_axis(x: Tensor, *, axis: int = -1) -> Tensor:
        return function(x, axis_of(axis, x.rank))

    @operator(name)
    def from_axis(x: Tensor, *, axis: int = 1) -> Tensor:
        return on_axis(x) if axis in (-1, x.rank - 1) else reshape(on_axis(flatten(x, axis)), x.shape)


_along_axis("Softmax", softmax)
_along_axis("LogSoftmax", log_softmax)
_along_axis("Hardmax", hardmax)
