"""Matrix products."""

from onnxide.errors import InvalidModel
from onnxide.ir import scalar
from onnxide.ir.dtypes import FLOAT32
from onnxide.ir.graph import Tensor
from onnxide.ir.pointwise import combine, elementwise
from onnxide.ir.products import matmul
from onnxide.ir.views import expand, move_axis, refit
from onnxide.ops.registry import operator


@operator("MatMul")
def mat_mul(a: Tensor, b: Tensor) -> Tensor:
    return matmul(a, b)


def scaled(x: Tensor, factor: float) -> Tensor:
    if x.dtype.is_float or factor == int(factor):
        return elementwise(lambda value: value * factor, x)
    return elementwise(lambda value: scalar.cast(scalar.cast(value, FLOAT32) * factor, x.dtype), x)


def _transposed(x: Tensor, wanted: int) -> Tensor:
    return move_axis(x, -1, -2) if wanted else x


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
    if b.rank != 2:
        raise InvalidModel(f"its second input must be a matrix, not {b}")
    y = scaled(matmul(_transposed(a, transA and a.rank > 1), _transposed(b, transB)), alpha)
    return y if c is None or beta == 0 else combine("add", y, refit(expand(scaled(c, beta), y.shape), y.shape))
