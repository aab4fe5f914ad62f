"""What the attention operators share: splitting into heads, and rotary positions."""

from collections.abc import Callable

from onnxide.ir import dims, scalar
from onnxide.ir.graph import Tensor
from onnxide.ir.guards import require
from onnxide.ir.pointwise import generate
from onnxide.ir.poly import Dim, Shape
from onnxide.ir.scalar import Expr
from onnxide.ir.views import refit, reshape, transpose


def split_heads(x: Tensor, heads: int) -> Tensor:
    """[batch, length, hidden] as [batch, heads, length, head size]."""
    return transpose(reshape(x, (*x.shape[:-1], heads, dims.div(x.shape[-1], heads))), [0, 2, 1, 3])


def merge_heads(x: Tensor) -> Tensor:
    batch, heads, length, size = x.shape
    return reshape(transpose(x, [0, 2, 1, 3]), (batch, length, heads * size))


def rotate(x: Tensor, cos: Tensor, sin: Tensor, position: Callable[[Dim, Dim], Dim], interleaved: bool) -> Tensor:
    """Turns pairs of each head's leading features by the angles in row `position(batch, token)` of the tables."""
    half, sin = cos.shape[-1], refit(sin, cos.shape, "the shapes of its cosines and sines")
    require(dims.at_least(x.shape[3], 2 * half), f"its rotary tables, {cos}, are too wide for heads of {x.shape[3]}")

    def element(i: Shape) -> Expr:
        feature = i[3]
        if interleaved:
            pair, second = dims.div(feature, 2), dims.mod(feature, 2)
            partner = 2 * pair + 1 - second
        else:
            pair, second = dims.mod(feature, half), dims.div(feature, half)
            partner = dims.mod(feature + half, 2 * half)
        angle = position(i[0], i[2]), pair
        turn = x[*i[:3], partner] * sin[angle]
        turned = x[i] * cos[angle] + scalar.select(scalar.less(second, 1), -turn, turn)
        return scalar.select(scalar.less(feature, 2 * half), turned, x[i])

    return generate(x.shape, element, x.dtype)
