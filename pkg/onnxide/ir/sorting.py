"""A stable merge sort. In each pass every element finds its own source by a binary search, so a pass is one map.
The first few of a sort are found by counting instead."""

import numpy as np

from onnxide.ir import control, dims, scalar
from onnxide.ir.dtypes import BOOL, INT32, Array
from onnxide.ir.graph import Tensor, current
from onnxide.ir.pointwise import generate
from onnxide.ir.poly import Dim, Shape
from onnxide.ir.reductions import reduce
from onnxide.ir.scalar import Expr
from onnxide.ir.views import axis_of, move_axis, narrow, reshape

# Every element is compared with its whole piece. Pieces are as long as this many comparisons in a round allow.
COMPARISONS = 2**22
# With more than this in pieces of the shortest length, arithmetic outweighs the dispatches that are saved.
MOST_COMPARISONS = 2**24
# A symbolic number of rows can be far more than its guess, so an element's comparisons have a bound of their own.
LONGEST_PIECE_OF_ANY_ROWS = 256


def argsort(x: Tensor, axis: int, descending: bool = False) -> Tensor:
    """The int32 positions that put `x` in order along an axis. Equal values keep theirs, and NaN is the largest."""
    axis = axis_of(axis, x.rank)
    keys = move_axis(x, axis, -1)
    if current().target.numpy or x.dtype.on_host:
        [order] = control.host_call(lambda rows: [_numpy_order(rows, descending)], [keys], [(INT32, keys.shape)])
        return move_axis(order, -1, axis)
    order = generate(keys.shape, lambda i: scalar.from_dim(i[-1]), INT32)
    order = control.doubling(keys.shape[-1], order, lambda runs, length: _merged(keys, runs, length, descending))
    return move_axis(order, -1, axis)


def first_of_argsort(x: Tensor, axis: int, count: Dim, descending: bool) -> Tensor:
    """The first `count` positions of `argsort`. A few of a known length are found in rounds, in each of which every
    piece of a row keeps its best, and that takes far fewer passes than a sort."""
    keys = move_axis(x, axis, -1)
    known = isinstance(count, int) and isinstance(keys.shape[-1], int) and count > 0
    cheap = _shortest_piece(dims.typical(count)) <= _affordable_piece(keys.size, MOST_COMPARISONS)
    if current().target.numpy or x.dtype.on_host or not (known and cheap):
        return narrow(argsort(x, axis, descending), axis, 0, count)
    kept = None
    while kept is None or kept.shape[-1] != count:
        best = _best_of_pieces(keys, dims.typical(count), descending)
        keys, kept = _picked(keys, best), best if kept is None else _picked(kept, best)
    return move_axis(kept, -1, axis)


def _shortest_piece(count: int) -> int:
    return max(4 * count, 32)


def _affordable_piece(elements: Dim, comparisons: int) -> int:
    piece = comparisons // dims.typical(elements) if dims.typical(elements) > 0 else 0
    return piece if isinstance(elements, int) else min(piece, LONGEST_PIECE_OF_ANY_ROWS)


def _picked(x: Tensor, positions: Tensor) -> Tensor:
    return generate(positions.shape, lambda i: x[*i[:-1], scalar.as_index(positions[i], x.shape[-1])], x.dtype)


def _best_of_pieces(keys: Tensor, count: int, descending: bool) -> Tensor:
    """The positions of each piece's first `count` in order. An element's rank is how many go before it."""
    *rows, length = keys.shape
    assert isinstance(length, int)
    longest = max(_affordable_piece(keys.size, COMPARISONS), _shortest_piece(count))
    size = length if length <= longest else longest // 4 * 4
    pieces = -(-length // size)

    def goes_before(i: Shape) -> Expr:
        own, other = (i[-3] * size + each for each in i[-2:])
        a, b = (keys[*i[:-3], dims.minimum(each, length - 1)] for each in (own, other))
        a, b = (b, a) if descending else (a, b)
        before = scalar.select(scalar.less(i[-1], i[-2]), ~_less(a, b), _less(b, a))
        return scalar.cast(before & scalar.less(other, length), INT32)

    ranks = reduce("add", generate((*rows, pieces, size, size), goes_before, INT32), [-1], keepdims=False)

    def position_if_ranked(i: Shape) -> Expr:
        own = i[-3] * size + i[-1]
        return scalar.select(scalar.equal(ranks[*i[:-2], i[-1]], i[-2]) & scalar.less(own, length), own, 0)

    best = reduce("max", generate((*rows, pieces, count, size), position_if_ranked, INT32), [-1], keepdims=False)
    filled = (pieces - 1) * count + min(count, length - (pieces - 1) * size)
    return narrow(reshape(best, (*rows, pieces * count)), -1, 0, filled)


def _numpy_order(rows: Array, descending: bool) -> Array:
    if not descending:
        return np.argsort(rows, kind="stable")
    return np.asarray(rows.shape[-1] - 1 - np.argsort(rows[..., ::-1], kind="stable")[..., ::-1])


def _less(a: Expr, b: Expr) -> Expr:
    if a.dtype is BOOL:
        return ~a & b
    return ~scalar.apply("isnan", a) & (scalar.apply("isnan", b) | (a < b)) if a.dtype.is_float else a < b


def _merged(keys: Tensor, order: Tensor, run: Dim, descending: bool) -> Tensor:
    """Merges each two neighbouring sorted runs of this length."""
    length = keys.shape[-1]

    def element(i: Shape) -> Expr:
        def source(position: Dim) -> Expr:
            return order[*i[:-1], position]

        def right_goes_first(left: Dim, right: Dim) -> Expr:
            a, b = (keys[*i[:-1], scalar.as_index(source(each), length)] for each in (left, right))
            return _less(a, b) if descending else _less(b, a)

        start = dims.div(i[-1], 2 * run) * 2 * run
        middle, end = dims.minimum(start + run, length), dims.minimum(start + 2 * run, length)
        # Of the elements before this one, some number came from the left run and the rest from the right.
        fewest, most = dims.maximum(i[-1] - start - (end - middle), 0), dims.minimum(i[-1], middle) - start

        def takes_more(extra: Dim) -> Expr:
            taken = fewest + extra
            return scalar.less(taken, most) & ~right_goes_first(start + taken, middle + i[-1] - start - taken - 1)

        left = start + fewest + scalar.bisect(length, takes_more)
        right = middle + i[-1] - left
        from_right = ~scalar.less(left, middle) | (scalar.less(right, end) & right_goes_first(left, right))
        return scalar.select(from_right, source(right), source(left))

    return generate(keys.shape, element, INT32)
