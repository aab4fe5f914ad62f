"""Products with weights that each token chooses, as in a mixture of experts."""

from onnxide.errors import InvalidModel
from onnxide.ir.graph import Tensor
from onnxide.ir.pointwise import combine
from onnxide.ir.products import matmul
from onnxide.ir.values import check_range
from onnxide.ir.views import move_axis, refit, reshape
from onnxide.ops.indexing import take
from onnxide.ops.registry import operator


@operator("GroupedMatMul", since=29)
def grouped_mat_mul(
    x: Tensor, weights: Tensor, groups: Tensor, bias: Tensor | None = None, *, transB: int = 0
) -> Tensor:
    if (x.rank, weights.rank, groups.rank) != (2, 3, 2) or not groups.dtype.is_integer:
        raise InvalidModel(f"it needs a matrix, a stack of them and a matrix of indices, not {x}, {weights}, {groups}")
    weights = move_axis(weights, 1, 2) if transB else weights
    (tokens, depth), (count, _, columns) = x.shape, weights.shape
    groups = refit(groups, (tokens, groups.shape[1]), "the numbers of its tokens and of their choices")
    check_range(groups, 0, count - 1, "its group_indices")
    y = reshape(matmul(reshape(x, (tokens, 1, 1, depth)), take(weights, groups)), (*groups.shape, columns))
    return combine("add", y, take(refit(bias, (count, columns), "the shapes of its biases"), groups)) if bias else y
