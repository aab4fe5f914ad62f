"""Matrix products and attention: the primitives that targets have tuned templates for."""

from collections.abc import Callable
from typing import NamedTuple

from onnxide.errors import InvalidModel
from onnxide.ir import dims, scalar
from onnxide.ir.dtypes import FLOAT32, INT32, INT64, UINT64
from onnxide.ir.graph import Tensor, current
from onnxide.ir.guards import broadcast_shapes, same
from onnxide.ir.pointwise import elementwise, generate, operand, operands_of
from onnxide.ir.poly import Dim, Shape
from onnxide.ir.reductions import reduce, softmax
from onnxide.ir.scalar import Expr
from onnxide.ir.views import expand, move_axis, prepacked, refit, reshape

LARGEST_HEAD = 256
OF_BYTES = "of bytes"


class Attention(NamedTuple):
    """Both parts are written over the axes of the scores, [..., queries, keys]."""

    score: Expr  # of `raw_score()`
    visible: Dim  # how many keys a query sees; a later query never sees fewer
    zero_if_nan: bool  # a row whose softmax is NaN counts as all zeros


def raw_score() -> Expr:
    return scalar.local("score", FLOAT32)


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """As numpy's. Narrow integers are summed in 32 bits, and the result has that type."""
    if a.dtype.wide is not b.dtype.wide or 0 in (a.rank, b.rank):
        raise InvalidModel(f"cannot multiply {a} by {b}")
    if b.rank == 1:
        return reshape(matmul(a, reshape(b, (*b.shape, 1))), a.shape[:-1])
    depth = same(a.shape[-1], b.shape[-2], f"the inner sizes of {list(a.shape)} and {list(b.shape)}")
    columns = b.shape[-1]
    if b.rank == 2:  # one tall product fills the card better than a batch of short ones
        rows = reshape(a, (dims.product(a.shape[:-1]), depth))
        return reshape(_product(rows, prepacked(refit(b, (depth, columns)))), (*a.shape[:-1], columns))
    if a.rank == 1:
        return reshape(matmul(reshape(a, (1, depth)), b), (*b.shape[:-2], columns))
    batch = broadcast_shapes(a.shape[:-2], b.shape[:-2])
    a, b = expand(a, (*batch, 1, 1)), expand(prepacked(b), (*batch, 1, 1))
    return _product(refit(a, (*batch, a.shape[-2], depth)), refit(b, (*batch, depth, columns)))


def _product(a: Tensor, b: Tensor) -> Tensor:
    shape = (*a.shape[:-1], b.shape[-1])
    dtype = a.dtype if a.dtype.is_float else a.dtype.wide
    if dtype in (INT64, UINT64):
        terms = generate((*shape, a.shape[-1]), lambda i: a[*i[:-2], i[-1]] * b[*i[:-3], i[-1], i[-2]], dtype)
        return reduce("add", terms, [-1], keepdims=False)
    return current().pure("matmul", dtype, shape, (operand(a), operand(b)), None)


def byte_product(a: Tensor, b: Tensor) -> Tensor:
    """Of int32 matrices, each of whose elements holds four int8 that follow each other along the depth."""
    return current().pure("matmul", INT32, (a.shape[0], b.shape[1]), (operand(a), operand(b)), OF_BYTES)


def has_attention_template(query: Tensor, value: Tensor) -> bool:
    fits = all(isinstance(size, int) and 0 < size <= LARGEST_HEAD for size in (query.shape[-1], value.shape[-1]))
    return fits and current().target.attention and query.dtype.wide is FLOAT32


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    score: Callable[[Expr, Shape], Expr],
    visible: Callable[[Shape], Dim] | None = None,
    zero_if_nan: bool = False,
) -> Tensor:
    """softmax(score(query @ key.T)) @ value, over [..., length, head size] tensors with equal leading sizes.

    `score` gets a raw score and its index, and may read up to three tensors. `visible` gets a query's index.
    """
    keys = key.shape[-2]
    shape = (*query.shape[:-1], keys)

    def seen(index: Shape) -> Dim:
        return visible(index[:-1]) if visible else keys

    if has_attention_template(query, value):
        index = dims.axes(shape)
        params = Attention(score(raw_score(), index), dims.minimum(seen(index), keys), zero_if_nan)
        extras = operands_of(params.score, scalar.from_dim(params.visible))
        inputs = (operand(query), operand(key), operand(value), *extras)
        return current().pure("attention", query.dtype, (*shape[:-1], value.shape[-1]), inputs, params, varies=True)

    raw = matmul(query, move_axis(key, -1, -2))
    hidden = scalar.lowest(query.dtype)
    scores = generate(shape, lambda i: scalar.select(scalar.less(i[-1], seen(i)), score(raw[i], i), hidden), raw.dtype)
    weights = softmax(scores, -1)
    if zero_if_nan:
        weights = elementwise(lambda p: scalar.select(scalar.apply("isnan", p), 0, p), weights)
    return matmul(weights, value)
