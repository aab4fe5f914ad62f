"""Normalisations fused with a residual sum."""

from onnxide.ir.dtypes import FLOAT32
from onnxide.ir.graph import Tensor
from onnxide.ir.pointwise import combine, full
from onnxide.ops.normalization import rms_normalization
from onnxide.ops.registry import MICROSOFT, operator


@operator("SkipSimplifiedLayerNormalization", domain=MICROSOFT)
def skip_rms_normalization(
    x: Tensor, skip: Tensor, gamma: Tensor, bias: Tensor | None = None, *, epsilon: float = 1e-12
) -> list[Tensor]:
    total = combine("add", x, skip) if bias is None else combine("add", x, skip, bias)
    y, inverse = rms_normalization(total, gamma, epsilon=epsilon)
    return [y, full(inverse.shape, 0, FLOAT32), inverse, total]
