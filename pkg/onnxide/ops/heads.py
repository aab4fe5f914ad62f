"""What the attention operators share: heads, caches, rotary positions, and the way from a product to a score."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from onnxide.errors import InvalidModel
from onnxide.ir import dims, scalar
from onnxide.ir.graph import Tensor
from onnxide.ir.guards import is_late, literal, require
from onnxide.ir.pointwise import elementwise, generate
from onnxide.ir.poly import Dim, Shape
from onnxide.ir.products import attention, matmul
from onnxide.ir.reductions import softmax
from onnxide.ir.scalar import Expr
from onnxide.ir.values import check_range
from onnxide.ir.views import concat, expand, move_axis, pad, refit, replaced, reshape, transpose, view


def require_rank(rank: int, what: str, *tensors: Tensor | None) -> None:
    for x in tensors:
        if x and x.rank != rank:
            raise InvalidModel(f"its {what} must have rank {rank}, but one is {x}")


def split_heads(x: Tensor, heads: Dim) -> Tensor:
    """[batch, length, hidden] as [batch, heads, length, head size]."""
    if x.rank != 3 or (isinstance(heads, int) and heads < 1):
        raise InvalidModel(f"cannot split {x} into {heads} heads")
    require(dims.equal(dims.mod(x.shape[2], heads), 0), f"cannot split {x} into {heads} heads")
    return transpose(reshape(x, (*x.shape[:2], heads, dims.div(x.shape[2], heads))), [0, 2, 1, 3])


def merge_heads(x: Tensor) -> Tensor:
    batch, heads, length, size = x.shape
    return reshape(transpose(x, [0, 2, 1, 3]), (batch, length, heads * size))


def repeat_heads(x: Tensor, heads: Dim) -> Tensor:
    """Neighbouring heads of the result share one of `x`."""
    require_rank(4, "heads", x)
    require(dims.equal(dims.mod(heads, x.shape[1]), 0), f"{heads} heads cannot share the {x.shape[1]} of {x}")
    return view(x, replaced(x.shape, 1, heads), lambda i: replaced(i, 1, dims.div(i[1], dims.div(heads, x.shape[1]))))


def fit_past(past: Tensor, new: Tensor) -> Tensor:
    length = past.shape[-2] if past.rank == new.rank else 0
    return refit(past, replaced(new.shape, new.rank - 2, length), "the sizes of its past and of its heads")


def appended(past: Tensor | None, new: Tensor) -> Tensor:
    return new if past is None else concat([fit_past(past, new), new], -2)


def spliced(past: Tensor, new: Tensor, start: Callable[[Dim], Dim], capacity: Dim, *, clear: bool) -> Tensor:
    """A cache with the new tokens from row `start(batch)` on. `clear` zeroes the rows after them."""
    past = fit_past(past, new)

    def element(i: Shape) -> Expr:
        token = i[2] - start(i[0])
        old = scalar.select(scalar.less(i[2], past.shape[2]), past[i], 0)
        later = scalar.select(scalar.less(token, new.shape[2]), new[replaced(i, 2, token)], 0 if clear else old)
        return scalar.select(scalar.less(token, 0), old, later)

    return generate(replaced(new.shape, 2, capacity), element, new.dtype)


def stretched(x: Tensor, shape: Shape, what: str) -> Tensor:
    """A mask or a bias, broadcast to exactly this shape."""
    return refit(expand(x, shape), shape, f"the shapes of its {what} and of what that applies to")


def hidden_unless(allowed: Expr, score: Expr) -> Expr:
    return scalar.select(allowed, score, -math.inf)


@dataclass
class Scoring:
    """The steps from products of queries and keys to the weights of values. Indices are [batch, head, query, key]."""

    query: Tensor
    key: Tensor
    scale: float | None  # None for the usual one
    softcap: float = 0
    mask: Callable[[Expr, Shape], Expr] = lambda score, _: score
    visible: Callable[[Shape], Dim] | None = None  # how many keys a query sees
    sinks: Tensor | None = None  # by head, the score of one more key, whose value is zero
    zero_if_hidden: bool = False  # a query that sees no key gives zeros, not NaN

    def __post_init__(self) -> None:
        require_rank(4, "heads", self.query, self.key)
        self.query = _with_literal_size(self.query)
        batch, heads, _, size = self.query.shape
        shape = (batch, heads, self.key.shape[2], size)
        self.key = refit(repeat_heads(self.key, heads), shape, "the sizes of its keys and queries")

    def scaled(self, raw: Expr, _: Shape) -> Expr:
        size = scalar.from_dim(self.query.shape[3], raw.dtype)
        return raw * (1 / scalar.sqrt(size) if self.scale is None else self.scale)

    def capped(self, raw: Expr, i: Shape) -> Expr:
        score = self.scaled(raw, i)
        return scalar.apply("tanh", score / self.softcap) * self.softcap if self.softcap > 0 else score

    def masked(self, raw: Expr, i: Shape) -> Expr:
        return self.mask(self.capped(raw, i), i)

    def scores(self, step: Callable[[Expr, Shape], Expr], hidden: float | None = None) -> Tensor:
        """The whole matrix after one of the steps above. If given, `hidden` stands for keys that are not visible."""
        raw = matmul(self.query, move_axis(self.key, -1, -2))

        def element(i: Shape) -> Expr:
            if hidden is None or self.visible is None:
                return step(raw[i], i)
            return scalar.select(scalar.less(i[3], self.visible(i[:3])), step(raw[i], i), hidden)

        return generate(raw.shape, element, raw.dtype)

    def weights(self) -> Tensor:
        scores = self.scores(self.masked, -math.inf)
        if self.sinks:
            sinks = view(self.sinks, replaced(scores.shape, 3, 1), lambda i: i[1:2])
            return view(softmax(concat([scores, sinks], 3), 3), scores.shape, lambda i: i)
        weights = softmax(scores, 3)
        if self.zero_if_hidden:
            return elementwise(lambda p: scalar.select(scalar.apply("isnan", p), 0, p), weights)
        return weights

    def attend(self, value: Tensor) -> Tensor:
        require_rank(4, "heads", value)
        value = repeat_heads(_with_literal_size(value), self.query.shape[1])
        value = refit(value, (*self.key.shape[:3], value.shape[3]), "the sizes of its values and keys")
        sinks, visible = self.sinks, self.visible
        if sinks is None:
            return attention(self.query, self.key, value, self.masked, visible, self.zero_if_hidden)

        def after_sink(raw: Expr, i: Shape) -> Expr:
            return scalar.select(scalar.less(i[3], 1), sinks[i[1]], self.masked(raw, (*i[:3], i[3] - 1)))

        key, value = (pad(x, (0, 0, 1, 0), (0, 0, 0, 0), scalar.const(0, x.dtype.wide)) for x in (self.key, value))
        return attention(self.query, key, value, after_sink, visible and (lambda i: visible(i) + 1))


def _with_literal_size(x: Tensor) -> Tensor:
    """Templates need to know the size of a head."""
    return x if is_late(x.shape[3]) else refit(x, (*x.shape[:3], literal(x.shape[3])))


def positions_from(ids: Tensor, x: Tensor, table: Tensor) -> Callable[[Dim, Dim], Dim]:
    """For `rotate`: the row of the table that `ids` names for each token of `x`."""
    given, rows = stretched(ids, (x.shape[0], x.shape[2]), "position_ids"), table.shape[0]
    check_range(ids, 0, rows - 1, "position_ids")
    return lambda row, token: scalar.as_index(given[row, token], rows)


def rotate(x: Tensor, cos: Tensor, sin: Tensor, position: Callable[[Dim, Dim], Dim], interleaved: bool) -> Tensor:
    """Turns pairs of each head's leading features by the angles in row `position(batch, token)` of the tables."""
    half, sin = cos.shape[-1], refit(sin, cos.shape, "the shapes of its cosines and sines")
    require(dims.at_least(x.shape[3], 2 * half), f"its rotary tables, {cos}, are too wide for heads of {x.shape[3]}")

    def element(i: Shape) -> Expr:
        feature = i[3]
        if interleaved:
            pair, second = dims.div(feature, 2), dims.mod(feature, 2)
            partner = 2 * pair + 1 - second
        else:
            pair, second = dims.mod(feature, half), dims.div(feature, half)
            partner = dims.mod(feature + half, 2 * half)
        angle = position(i[0], i[2]), pair
        turn = x[*i[:3], partner] * sin[angle]
        turned = x[i] * cos[angle] + scalar.select(scalar.less(second, 1), -turn, turn)
        return scalar.select(scalar.less(feature, 2 * half), turned, x[i])

    return generate(x.shape, element, x.dtype)
