"""Operators built on a sort."""

from onnxide.ir import dims, scalar
from onnxide.ir.dtypes import BOOL, INT32, INT64
from onnxide.ir.graph import Tensor
from onnxide.ir.guards import require
from onnxide.ir.pointwise import cast, constant, elementwise, full, generate
from onnxide.ir.poly import Dim, Shape
from onnxide.ir.reductions import reduce, scan
from onnxide.ir.scalar import Expr
from onnxide.ir.scattering import scatter
from onnxide.ir.sorting import argsort, first_of_argsort
from onnxide.ir.values import as_size, dim_of
from onnxide.ir.views import axis_of, flatten, move_axis, narrow, reshape
from onnxide.ops.indexing import compacted, take, take_along
from onnxide.ops.iteration import State, repeat
from onnxide.ops.reducing import position_of_extreme
from onnxide.ops.registry import operator


@operator("TopK", since=10)
def top_k(x: Tensor, k: Tensor, *, axis: int = -1, largest: int = 1, sorted: int = 1) -> list[Tensor]:
    """Sorted is one of the orders that `sorted=0` allows."""
    axis, count = axis_of(axis, x.rank), as_size(dim_of(k))
    require(dims.at_least(x.shape[axis], count), f"k of {count} is more than axis {axis} of {x} has")
    if count == 1 and largest:  # greedy decoding needs no sort
        best = position_of_extreme("max", x, axis)
    else:
        best = first_of_argsort(x, axis, count, descending=bool(largest))
    return [take_along(x, best, axis), cast(best, INT64)]


@operator("TopK")
def top_k_by_attribute(x: Tensor, *, k: int, axis: int = -1) -> list[Tensor]:
    return top_k(x, constant([k], INT64), axis=axis)


def _counting(length: Dim) -> Tensor:
    return generate([length], lambda i: scalar.from_dim(i[0]), INT32)


def _row_order(rows: Tensor) -> Tensor:
    """Lexicographic: a stable sort by each column, from the last to the first."""
    count, width = rows.shape
    if width == 1:
        return argsort(reshape(rows, [count]), 0)

    def by_column(step: Dim, carried: State) -> State:
        column = reshape(narrow(rows, 1, width - 1 - step, 1), [count])
        return [take(carried[0], argsort(take(column, carried[0]), 0))]

    return repeat(width, [_counting(count)], by_column)[0]


def _inverse(permutation: Tensor) -> Tensor:
    return scatter(full(permutation.shape, 0, INT32), permutation, _counting(permutation.size))


@operator("Unique", since=11)
def unique(x: Tensor, *, axis: int | None = None, sorted: int = 1) -> list[Tensor]:
    x, axis = (reshape(x, [x.size]), 0) if axis is None else (x, axis_of(axis, x.rank))
    rows = flatten(move_axis(x, axis, 0), 1)
    order, length = _row_order(rows), rows.shape[0]
    ordered = take(rows, order)

    def differs(i: Shape) -> Expr:
        return scalar.cast(~scalar.equal(ordered[i], ordered[dims.maximum(i[0] - 1, 0), i[1]]), INT32)

    changed = reduce("max", generate(rows.shape, differs, INT32), [1], keepdims=False)
    opens = generate([length], lambda i: scalar.equal(i[0], 0) | (changed[i] > 0), BOOL)
    starts = compacted(opens)

    def run_length(i: Shape) -> Expr:
        return scalar.select(scalar.less(i[0] + 1, starts.size), starts[i[0] + 1], length) - starts[i]

    firsts, counts = take(order, starts), generate(starts.shape, run_length, INT32)
    groups = take(elementwise(lambda seen: seen - 1, scan("add", cast(opens, INT32), 0)), _inverse(order))
    if not sorted:
        by_appearance = argsort(firsts, 0)
        firsts, counts = take(firsts, by_appearance), take(counts, by_appearance)
        groups = take(_inverse(by_appearance), groups)
    return [take(x, firsts, axis), *(cast(each, INT64) for each in (firsts, groups, counts))]
