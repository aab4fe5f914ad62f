"""Matrix products."""

from onnxide.errors import InvalidModel
from onnxide.ir import scalar
from onnxide.ir.dtypes import FLOAT32
from onnxide.ir.graph import Tensor
from onnxide.ir.pointwise import combine, elementwise
from onnxide.ir.products import matmul
from onnxide.ir.views import expand, refit, transpose
from onnxide.ops.registry import operator


@operator("MatMul")
def mat_mul(a: Tensor, b: Tensor) -> Tensor:
    return matmul(a, b)


def scaled(x: Tensor, factor: float) -> Tensor:
    if x.dtype.is_float or factor == int(factor):
        return elementwise(lambda value: value * factor, x)
    return elementwise(lambda value: scalar.cast(scalar.cast(value, FLOAT32) * factor, x.dtype), x)


@operator("Gemm", since=7)
def gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: float = 1,
    beta: float = 1,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    if (a.rank, b.rank) != (2, 2):
        raise InvalidModel(f"it needs two matrices, not {a} and {b}")
    y = scaled(matmul(transpose(a, [1, 0]) if transA else a, transpose(b, [1, 0]) if transB else b), alpha)
    return y if c is None or beta == 0 else combine("add", y, refit(expand(scaled(c, beta), y.shape), y.shape))
