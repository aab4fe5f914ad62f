"""GroupedMatMul. Rows are sorted by expert and dealt into tiles, so that a tile reads its expert's weights once."""

from onnxide.errors import InvalidModel
from onnxide.ir import dims
from onnxide.ir.dtypes import INT32
from onnxide.ir.graph import Tensor
from onnxide.ir.pointwise import cast, full, generate
from onnxide.ir.poly import Dim, Shape
from onnxide.ir.products import matmul
from onnxide.ir.reductions import scan
from onnxide.ir.scalar import Expr, as_index, bisect, from_dim
from onnxide.ir.scattering import scatter
from onnxide.ir.sorting import argsort
from onnxide.ir.values import check_range
from onnxide.ir.views import move_axis, refit, reshape, view
from onnxide.ops.registry import operator

TILE = 16


@operator("GroupedMatMul", since=29)
def grouped_mat_mul(
    x: Tensor, weights: Tensor, chosen: Tensor, bias: Tensor | None = None, *, transB: int = 0
) -> Tensor:
    if (x.rank, weights.rank, chosen.rank) != (2, 3, 2):
        raise InvalidModel(f"its inputs must have the ranks 2, 3 and 2, but are {x}, {weights} and {chosen}")
    weights = move_axis(weights, 1, 2) if transB else weights
    (groups, depth, width), (tokens, each), count = weights.shape, chosen.shape, chosen.size
    x = refit(x, (tokens, depth), "the shapes of its input and of what the weights and indices take")
    bias = refit(bias or full((groups, width), 0, x.dtype), (groups, width), "the shapes of its bias and weights")
    check_range(chosen, 0, groups - 1, "its indices")
    experts = reshape(cast(chosen, INT32), [count])
    order = argsort(experts, 0)
    ranks = scatter(full([count], 0, INT32), order, generate([count], lambda i: from_dim(i[0]), INT32))
    starts = generate(
        [groups + 1], lambda g: from_dim(bisect(count, lambda k: experts[as_index(order[k], count)] < g[0])), INT32
    )
    sizes = generate([groups], lambda g: (starts[g[0] + 1] - starts[g] + (TILE - 1)) / TILE, INT32)
    ends, tiles = scan("add", sizes, 0), dims.minimum(count, dims.div(count, TILE) + groups)
    owners = generate([tiles], lambda t: from_dim(bisect(groups, lambda g: ends[g] <= t[0])), INT32)
    # From a place in the sorted order to one in the tiles.
    shifts = generate([groups], lambda g: (ends[g] - sizes[g]) * TILE - starts[g], INT32)

    def token(i: Shape) -> tuple[Dim, Dim]:
        rank = i[0] * TILE + i[1] - shifts[as_index(owners[i[0]], groups)]
        return dims.div(as_index(order[as_index(rank, count)], count), each), i[2]

    def element(i: Shape) -> Expr:
        expert = as_index(experts[i[0] * each + i[1]], groups)
        place = as_index(ranks[i[0] * each + i[1]] + shifts[expert], tiles * TILE)
        return products[place, i[2]] + bias[expert, i[2]]

    own_weights = view(weights, (tiles, depth, width), lambda i: (as_index(owners[i[0]], groups), *i[1:]))
    products = reshape(matmul(view(x, (tiles, TILE, depth), token), own_weights), (tiles * TILE, width))
    return generate((tokens, each, width), element, x.dtype)
