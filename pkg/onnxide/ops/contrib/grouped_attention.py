"""GroupQueryAttention: causal attention with rotary positions and a key-value cache, as decoders use it."""

import math
from collections.abc import Callable

from onnxide.errors import InvalidModel, Unsupported
from onnxide.ir import dims, scalar
from onnxide.ir.dtypes import BOOL
from onnxide.ir.graph import Tensor
from onnxide.ir.guards import decide, is_late, literal, require
from onnxide.ir.pointwise import elementwise, full, generate
from onnxide.ir.poly import Dim, Shape
from onnxide.ir.products import attention
from onnxide.ir.scalar import Expr
from onnxide.ir.values import as_size, check_range, dim_of, speculate
from onnxide.ir.views import concat, expand, narrow, refit, replaced, reshape, view
from onnxide.ops.heads import merge_heads, rotate, split_heads
from onnxide.ops.registry import MICROSOFT, operator


@operator("GroupQueryAttention", domain=MICROSOFT)
def group_query_attention(
    query: Tensor,
    key: Tensor | None = None,
    value: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    seqlens_k: Tensor | None = None,
    total_sequence_length: Tensor | None = None,
    cos_cache: Tensor | None = None,
    sin_cache: Tensor | None = None,
    position_ids: Tensor | None = None,
    attention_bias: Tensor | None = None,
    *others: Tensor | None,
    num_heads: int,
    kv_num_heads: int,
    do_rotary: int = 0,
    local_window_size: int = -1,
    rotary_interleaved: int = 0,
    scale: float = 0,
    smooth_softmax: int = -1,
    softcap: float = 0,
    qk_output: int = 0,
) -> list[Tensor]:
    if others or smooth_softmax == 1 or qk_output:
        raise Unsupported("head sinks, smooth softmax, quantised caches and the scores output are not supported")
    if seqlens_k is None or total_sequence_length is None or query.rank != 3 or num_heads % max(kv_num_heads, 1):
        raise InvalidModel("it needs a query of rank 3, both length inputs, and kv_num_heads that divides num_heads")
    if key is None or value is None:
        packed = split_heads(query, num_heads + 2 * kv_num_heads)
        query, key = narrow(packed, 1, 0, num_heads), narrow(packed, 1, num_heads, kv_num_heads)
        value = narrow(packed, 1, num_heads + kv_num_heads, kv_num_heads)
    else:
        query, key, value = (
            split_heads(query, num_heads),
            split_heads(key, kv_num_heads),
            split_heads(value, kv_num_heads),
        )
    batch, _, length, head_size = query.shape
    key, value = (refit(x, (batch, kv_num_heads, length, head_size)) for x in (key, value))
    total = as_size(dim_of(total_sequence_length))
    stored = 0 if past_key is None else past_key.shape[-2]
    last = reshape(seqlens_k, (batch,))

    # Without padding, every row's new tokens follow the whole past, and the cache just grows.
    appends = not is_late(total, stored, length) and decide(dims.equal(total, stored + length))
    appends = appends and speculate(elementwise(lambda n: ~scalar.equal(n + 1, total), last, dtype=BOOL))
    capacity = stored + length if appends else dims.maximum(total, stored)
    if not appends:
        check_range(last, 0, capacity - 1, "seqlens_k")

    def start(row: Dim) -> Dim:
        if appends:
            return stored
        return scalar.as_index(scalar.select(scalar.equal(total, length), 0, last[row] + 1 - length), capacity + 1)

    def visible(i: Shape) -> Dim:
        causal = start(i[0]) + i[2] + 1
        return causal if appends else dims.minimum(causal, scalar.as_index(last[i[0]], capacity) + 1)

    if do_rotary:
        if cos_cache is None or sin_cache is None:
            raise InvalidModel("do_rotary needs cos_cache and sin_cache")
        position = _positions(position_ids, start, (batch, length), total, cos_cache.shape[0])
        query, key = (rotate(x, cos_cache, sin_cache, position, bool(rotary_interleaved)) for x in (query, key))

    def present(past: Tensor | None, new: Tensor) -> Tensor:
        shape = replaced(new.shape, 2, stored)
        past = (
            full(shape, 0, new.dtype) if past is None else refit(past, shape, "the sizes of its past and of its heads")
        )
        return concat([past, new], 2) if appends else _spliced(past, new, start, capacity)

    bias = None if attention_bias is None else expand(attention_bias, (batch, num_heads, length, 1))
    if bias is not None:
        require(dims.at_least(bias.shape[-1], total), f"its bias, {bias}, is shorter than {total} keys")

    def score(raw: Expr, i: Shape) -> Expr:
        raw = raw * (scale or 1 / math.sqrt(literal(head_size)))
        raw = scalar.apply("tanh", raw / softcap) * softcap if softcap else raw
        raw = raw if bias is None else raw + bias[i]
        return (
            raw
            if local_window_size < 0
            else scalar.select(scalar.less(i[3] + local_window_size, visible(i)), -math.inf, raw)
        )

    caches = [present(past_key, key), present(past_value, value)]
    shape, shared = (batch, num_heads, capacity, head_size), num_heads // kv_num_heads
    keys, values = (view(cache, shape, lambda i: replaced(i, 1, dims.div(i[1], shared))) for cache in caches)
    return [merge_heads(attention(query, keys, values, score, visible)), *caches]


def _positions(
    ids: Tensor | None, start: Callable[[Dim], Dim], shape: Shape, total: Dim, rows: Dim
) -> Callable[[Dim, Dim], Dim]:
    if ids is None:
        require(dims.at_least(rows, total), f"its rotary tables have {rows} positions, too few for {total} tokens")
        return lambda row, token: dims.minimum(start(row) + token, rows - 1)
    given = refit(ids, shape, "the sizes of its position_ids and query")
    check_range(given, 0, rows - 1, "position_ids")
    return lambda row, token: scalar.as_index(given[row, token], rows)


def _spliced(past: Tensor, new: Tensor, start: Callable[[Dim], Dim], capacity: Dim) -> Tensor:
    """Each row's own past, then its new tokens, then zeros."""

    def element(i: Shape) -> Expr:
        token = i[2] - start(i[0])
        old = scalar.select(scalar.less(i[2], past.shape[2]), past[i], 0)
        return scalar.select(
            scalar.less(token, 0), old, scalar.select(scalar.less(token, new.shape[2]), new[replaced(i, 2, token)], 0)
        )

    return generate(replaced(new.shape, 2, capacity), element, new.dtype)
