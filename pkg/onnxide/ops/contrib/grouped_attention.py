"""GroupQueryAttention: causal attention with rotary positions and a key-value cache, as decoders use it."""

from collections.abc import Callable

from onnxide.errors import InvalidModel
from onnxide.ir import dims, scalar
from onnxide.ir.graph import Tensor
from onnxide.ir.guards import require
from onnxide.ir.pointwise import full, generate
from onnxide.ir.poly import Dim, Shape
from onnxide.ir.scalar import Expr
from onnxide.ir.values import as_size, dim_of
from onnxide.ir.views import narrow, refit, replaced, reshape
from onnxide.ops.contrib.grouped_cache import Coding, Layout, cache_layout
from onnxide.ops.heads import (
    Scoring,
    hidden_unless,
    merge_heads,
    positions_from,
    require_rank,
    rotate,
    split_heads,
    stretched,
)
from onnxide.ops.normalization import rms_normalization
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
    head_sink: Tensor | None = None,
    k_scale: Tensor | None = None,
    v_scale: Tensor | None = None,
    q_norm_weight: Tensor | None = None,
    k_norm_weight: Tensor | None = None,
    query_seqlens: Tensor | None = None,
    *,
    num_heads: int,
    kv_num_heads: int,
    causal: int = 1,
    do_rotary: int = 0,
    k_norm_epsilon: float = 0,
    k_quant_type: str = "NONE",
    kv_cache_bit_width: int = 0,
    local_window_size: int = -1,
    q_norm_epsilon: float = 0,
    qk_norm_epsilon: float = 1e-6,
    qk_output: int = 0,
    rotary_interleaved: int = 0,
    scale: float = 0,
    sliding_window_cache: int = 0,
    smooth_softmax: int = -1,
    softcap: float = 0,
    v_quant_type: str = "NONE",
) -> list[Tensor]:
    if sliding_window_cache and (local_window_size < 1 or qk_output):
        raise InvalidModel(f"a sliding cache needs a window, not {local_window_size}, and has no output_qk")
    if seqlens_k is None or total_sequence_length is None or bool(past_key) != bool(past_value):
        raise InvalidModel("it needs seqlens_k, total_sequence_length, and both or neither of its pasts")
    require_rank(4, "pasts and bias", past_key, past_value, attention_bias)
    require_rank(2, "rotary tables", cos_cache, sin_cache)
    query, key, value = _in_heads(query, key, value, num_heads, kv_num_heads)
    if q_norm_weight:
        query = rms_normalization(query, q_norm_weight, epsilon=q_norm_epsilon or qk_norm_epsilon)[0]
    if k_norm_weight:
        key = rms_normalization(key, k_norm_weight, epsilon=k_norm_epsilon or qk_norm_epsilon)[0]
    batch, _, length, _ = query.shape
    total = as_size(dim_of(total_sequence_length))
    counts = query_seqlens and reshape(query_seqlens, (batch,))
    stored, window = past_key.shape[-2] if past_key else 0, local_window_size if sliding_window_cache else 0
    rows = cache_layout(reshape(seqlens_k, (batch,)), counts, total, stored, length, window)

    if do_rotary:
        if cos_cache is None or sin_cache is None:
            raise InvalidModel("do_rotary needs cos_cache and sin_cache")
        position = _given(position_ids, total, query, cos_cache) if position_ids else _counted(rows, total, cos_cache)
        query, key = (rotate(x, cos_cache, sin_cache, position, bool(rotary_interleaved)) for x in (query, key))
    key_coding = Coding(k_quant_type, k_scale, kv_cache_bit_width, past_key, key)
    value_coding = Coding(v_quant_type, v_scale, kv_cache_bit_width, past_value, value)
    keys, values = rows.joined(past_key, key_coding.encoded()), rows.joined(past_value, value_coding.encoded())

    bias = attention_bias and stretched(attention_bias, (*query.shape[:3], *attention_bias.shape[-1:]), "bias")
    if bias:
        require(dims.at_least(bias.shape[-1], total), f"its bias, {bias}, is shorter than {total} keys")

    def own(i: Shape) -> Dim:
        return rows.start(i[0]) + i[2]

    def visible(i: Shape) -> Dim:
        return dims.minimum(own(i) + 1, rows.end(i[0])) if causal else rows.end(i[0])

    def masked(score: Expr, i: Shape) -> Expr:
        score = score + bias[*i[:3], dims.minimum(rows.evicted(i[0]) + i[3], bias.shape[3] - 1)] if bias else score
        near = scalar.less(own(i), i[3] + local_window_size)
        return score if local_window_size < 0 else hidden_unless(near, score)

    sinks = head_sink or (full([num_heads], 0, query.dtype) if smooth_softmax == 1 else None)
    sinks = sinks and refit(sinks, [num_heads], "the numbers of its sinks and heads")
    scoring = Scoring(
        query, key_coding.decoded(keys), scale or None, softcap, masked, visible, sinks, local_window_size >= 0
    )
    results = [merge_heads(scoring.attend(value_coding.decoded(values))), rows.present(keys), rows.present(values)]
    if qk_output:
        matrix = scoring.weights() if qk_output == 2 else scoring.scores(scoring.masked, hidden=0)
        results.append(narrow(matrix, 3, 0, total))
    return results


def _in_heads(query: Tensor, key: Tensor | None, value: Tensor | None, heads: int, shared: int) -> list[Tensor]:
    if key and value:
        query = split_heads(query, heads)
        return [query, *(refit(split_heads(x, shared), replaced(query.shape, 1, shared)) for x in (key, value))]
    packed = split_heads(query, heads + 2 * shared)
    return [narrow(packed, 1, 0, heads), narrow(packed, 1, heads, shared), narrow(packed, 1, heads + shared, shared)]


def _given(ids: Tensor, total: Dim, query: Tensor, table: Tensor) -> Callable[[Dim, Dim], Dim]:
    """A first prompt counts on from the first id."""
    shape = query.shape[0], query.shape[2]
    ids, first_prompt = stretched(ids, shape, "position_ids"), scalar.equal(total, shape[1])
    used = generate(shape, lambda i: scalar.select(first_prompt, ids[0, 0] + i[1], ids[i]), ids.dtype)
    return positions_from(used, query, table)


def _counted(rows: Layout, total: Dim, table: Tensor) -> Callable[[Dim, Dim], Dim]:
    size = table.shape[0]
    require(dims.at_least(size, total), f"its rotary tables have {size} positions, too few for {total} tokens")
    return lambda row, token: dims.minimum(rows.evicted(row) + rows.start(row) + token, size - 1)
