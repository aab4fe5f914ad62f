"""Det, by Gaussian elimination with partial pivoting."""

from collections.abc import Sequence

from onnxide.errors import InvalidModel
from onnxide.ir import control, scalar
from onnxide.ir.graph import Tensor
from onnxide.ir.guards import same
from onnxide.ir.pointwise import cast, constant, full, generate
from onnxide.ir.poly import Dim, Shape
from onnxide.ir.scalar import Expr, select
from onnxide.ir.values import dim_of
from onnxide.ir.views import refit
from onnxide.ops.reducing import position_of_extreme
from onnxide.ops.registry import operator


def _eliminate(column: Dim, a: Tensor, product: Tensor) -> list[Tensor]:
    """Clears a column below the diagonal. Only the rows and columns after it mean anything in the result."""
    size = a.shape[-1]
    heights = generate(a.shape[:-1], lambda i: select(scalar.less(i[-1], column), -1, abs(a[*i, column])), a.dtype)
    pivots = position_of_extreme("max", heights, heights.rank - 1)

    def pivot(batch: Shape, at: Dim = column) -> Expr:
        return a[*batch, scalar.as_index(pivots[*batch, 0], size), at]

    def cleared(i: Shape) -> Expr:
        batch, lead = i[:-2], pivot(i[:-2])
        row = scalar.as_index(select(scalar.equal(pivots[*batch, 0], i[-2]), column, i[-2]), size)
        return a[*batch, row, i[-1]] - select(scalar.equal(lead, 0), 0, a[*batch, row, column] / lead) * pivot(
            batch, i[-1]
        )

    def multiplied(batch: Shape) -> Expr:
        return product[batch] * select(scalar.equal(pivots[*batch, 0], column), pivot(batch), -pivot(batch))

    return [generate(a.shape, cleared, a.dtype), generate(product.shape, multiplied, a.dtype)]


@operator("Det")
def determinant(x: Tensor) -> Tensor:
    if x.rank < 2:
        raise InvalidModel(f"it needs square matrices, not {x}")
    size = same(x.shape[-2], x.shape[-1], "the sides of its matrices")
    a = cast(refit(x, (*x.shape[:-2], size, size)), x.dtype.wide)

    def step(column: Tensor, state: Sequence[Tensor]) -> tuple[Tensor, list[Tensor], list[Tensor]]:
        return constant(True), _eliminate(dim_of(column), *state), []

    return cast(control.loop(size, None, [a, full(x.shape[:-2], 1, a.dtype)], step)[1], x.dtype)
