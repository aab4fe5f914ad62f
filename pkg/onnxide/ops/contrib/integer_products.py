"""Products of 8-bit tensors, fused with the quantising before them or the scaling after."""

from onnxide.errors import InvalidModel
from onnxide.ir.graph import Tensor
from onnxide.ir.pointwise import combine, elementwise
from onnxide.ir.views import transpose
from onnxide.ops.integer_products import along, mat_mul_integer, rescaled
from onnxide.ops.linear import scaled
from onnxide.ops.quantization import dynamic_quantize, real, single
from onnxide.ops.registry import MICROSOFT, operator


def _real(sums: Tensor, scale: Tensor) -> Tensor:
    return elementwise(lambda total, step: real(total) * step, sums, scale, dtype=scale.dtype)


@operator("MatMulIntegerToFloat", domain=MICROSOFT)
def mat_mul_integer_to_float(
    a: Tensor,
    b: Tensor,
    a_scale: Tensor,
    b_scale: Tensor,
    a_zero: Tensor | None = None,
    b_zero: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    y = _real(mat_mul_integer(a, b, a_zero, b_zero), combine("mul", along(a_scale, 0), along(b_scale, 0)))
    return combine("add", y, bias) if bias else y


@operator("DynamicQuantizeMatMul", domain=MICROSOFT)
def dynamic_quantize_mat_mul(
    a: Tensor, b: Tensor, b_scale: Tensor, b_zero: Tensor | None = None, bias: Tensor | None = None
) -> Tensor:
    codes, scale, zero = dynamic_quantize(a)
    return mat_mul_integer_to_float(codes, b, scale, b_scale, zero, b_zero, bias)


@operator("QGemm", domain=MICROSOFT)
def q_gemm(
    a: Tensor,
    a_scale: Tensor,
    a_zero: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Tensor,
    c: Tensor | None = None,
    y_scale: Tensor | None = None,
    y_zero: Tensor | None = None,
    *,
    alpha: float = 1,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    if (a.rank, b.rank) != (2, 2) or bool(y_scale) != bool(y_zero):
        raise InvalidModel(f"it needs two matrices, not {a} and {b}, and both or neither of y_scale and y_zero_point")
    a, b = (transpose(x, [1, 0]) if turned else x for x, turned in ((a, transA), (b, transB)))
    sums = mat_mul_integer(a, b, single(a_zero), b_zero)
    sums = combine("add", sums, c) if c else sums
    scale = combine("mul", scaled(single(a_scale), alpha), along(b_scale, 0))
    return rescaled(sums, scale, y_scale, y_zero) if y_scale and y_zero else _real(sums, scale)
