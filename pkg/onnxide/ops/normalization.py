"""Normalisations. Each is spelled out, and fusion makes one kernel of it."""

from onnxide.ir.dtypes import FLOAT32
from onnxide.ir.graph import Tensor
from onnxide.ir.pointwise import cast, combine
from onnxide.ir.reductions import inverse_rms, mean
from onnxide.ir.views import axis_of
from onnxide.ops.registry import operator


@operator("LayerNormalization")
def layer_normalization(
    x: Tensor, scale: Tensor, bias: Tensor | None = None, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> list[Tensor]:
    axes = range(axis_of(axis, x.rank), x.rank)
    centre = mean(x, axes)
    y, inverse = rms_normalization(combine("sub", x, centre), scale, axis=axis, epsilon=epsilon)
    return [y if bias is None else combine("add", y, bias), cast(centre, FLOAT32), inverse]


@operator("RMSNormalization")
@operator("SimplifiedLayerNormalization")  # onnxruntime's older name for it, which it keeps in the default domain
def rms_normalization(
    x: Tensor, scale: Tensor, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> list[Tensor]:
    inverse = inverse_rms(x, range(axis_of(axis, x.rank), x.rank), epsilon)
    return [combine("mul", cast(combine("mul", x, inverse), scale.dtype), scale), cast(inverse, FLOAT32)]
