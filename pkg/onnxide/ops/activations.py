"""Activation functions."""

import math

from onnxide.errors import InvalidModel
from onnxide.ir import scalar
from onnxide.ir.graph import Tensor
from onnxide.ir.pointwise import combine, constant, elementwise
from onnxide.ir.reductions import softmax
from onnxide.ir.scalar import Expr
from onnxide.ir.views import flatten, reshape
from onnxide.ops.registry import operator

FLOAT32_MAX = 3.4028234663852886e38


@operator("Relu")
def relu(x: Tensor) -> Tensor:
    return elementwise(lambda value: scalar.maximum(value, 0), x)


@operator("Sigmoid")
def sigmoid(x: Tensor) -> Tensor:
    return elementwise(scalar.sigmoid, x)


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


@operator("Softmax", since=13)
def softmax_on_axis(x: Tensor, *, axis: int = -1) -> Tensor:
    return softmax(x, axis)


@operator("Softmax")
def softmax_from_axis(x: Tensor, *, axis: int = 1) -> Tensor:
    return softmax(x, -1) if axis in (-1, x.rank - 1) else reshape(softmax(flatten(x, axis), 1), x.shape)
