"""The standard's attention operators and rotary embedding."""

import math

from onnxide.errors import InvalidModel
from onnxide.ir import dims, dtypes, scalar
from onnxide.ir.dtypes import BOOL, INT32
from onnxide.ir.graph import Tensor
from onnxide.ir.guards import decide, is_late, require, same
from onnxide.ir.pointwise import cast
from onnxide.ir.poly import Dim, Shape
from onnxide.ir.products import matmul
from onnxide.ir.reductions import softmax
from onnxide.ir.scalar import Expr
from onnxide.ir.values import check_range
from onnxide.ir.views import refit, reshape
from onnxide.ops.heads import (
    Scoring,
    appended,
    hidden_unless,
    merge_heads,
    positions_from,
    repeat_heads,
    require_rank,
    rotate,
    split_heads,
    stretched,
)
from onnxide.ops.registry import Subgraph, operator


@operator("Attention", since=23)
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    nonpad_kv_seqlen: Tensor | None = None,
    *,
    is_causal: int = 0,
    kv_num_heads: int = 0,
    left_window_size: int = -1,
    q_num_heads: int = 0,
    qk_matmul_output_mode: int = 0,
    right_window_size: int = -1,
    scale: float | None = None,
    softcap: float = 0,
    softmax_precision: int = 0,  # never below float32 here, and float64 would change only the last bit
    outputs: int,
) -> list[Tensor]:
    if (past_key is None) != (past_value is None) or (past_key and nonpad_kv_seqlen):
        raise InvalidModel("past_key and past_value go together, and not with nonpad_kv_seqlen")
    if min(left_window_size, right_window_size) < -1 or qk_matmul_output_mode not in range(4):
        raise InvalidModel(
            f"it needs window sizes from -1 and a qk_matmul_output_mode up to 3, "
            f"not {left_window_size}, {right_window_size} and {qk_matmul_output_mode}"
        )
    merged = query.rank == 3
    if merged:
        query = split_heads(query, q_num_heads)
        key, value = split_heads(key, kv_num_heads), split_heads(value, kv_num_heads)
    require_rank(4, "heads", query, key, value)
    keys, values = appended(past_key, key), appended(past_value, value)
    batch, _, length, _ = query.shape
    total = keys.shape[2]
    ahead = 0 if is_causal else right_window_size
    lengths = nonpad_kv_seqlen and refit(nonpad_kv_seqlen, [batch], "the sizes of nonpad_kv_seqlen and of its batch")
    if lengths:
        check_range(lengths, 0, total, "nonpad_kv_seqlen")
    mask = attn_mask and stretched(attn_mask, (*query.shape[:3], *(attn_mask.shape[-1:] or [total])), "attn_mask")
    covered = total if mask is None else _covered(mask.shape[3], total)

    def valid(row: Dim) -> Dim:
        return scalar.as_index(scalar.cast(lengths[row], INT32), total + 1) if lengths else total

    def position(i: Shape) -> Dim:
        return i[2] + (valid(i[0]) - length if lengths else total - key.shape[2])

    def visible(i: Shape) -> Dim:
        end = dims.minimum(valid(i[0]), covered)
        return end if ahead < 0 else dims.clamp(position(i) + ahead + 1, 0, end)

    def masked(score: Expr, i: Shape) -> Expr:
        if mask:
            given = mask[*i[:3], dims.minimum(i[3], covered - 1)]
            score = hidden_unless(given, score) if mask.dtype is BOOL else score + scalar.cast(given, score.dtype)
        return (
            score if left_window_size < 0 else hidden_unless(~scalar.less(i[3] + left_window_size, position(i)), score)
        )

    can_hide_all = bool(mask or lengths) or left_window_size >= 0
    scoring = Scoring(query, keys, scale, softcap, masked, visible, zero_if_hidden=can_hide_all)
    y = cast(scoring.attend(cast(values, query.dtype)), query.dtype)
    results = [merge_heads(y) if merged else y, keys, values]
    if outputs < 4:
        return results
    if qk_matmul_output_mode < 2:
        return [*results, scoring.scores(scoring.capped if qk_matmul_output_mode else scoring.scaled)]
    return [*results, scoring.scores(scoring.masked, -math.inf) if qk_matmul_output_mode == 2 else scoring.weights()]


def _covered(width: Dim, total: Dim) -> Dim:
    """How many keys a mask reaches. It hides the others."""
    if not is_late(width, total) and decide(dims.equal(width, total)):
        return total
    require(dims.at_least(total, width), f"its attn_mask is for {width} keys, but there are {total}")
    return width


@operator("FlexAttention", domain="ai.onnx.preview")
def flex_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    *,
    prob_mod: Subgraph | None = None,
    scale: float | None = None,
    score_mod: Subgraph | None = None,
    softmax_precision: int = 0,
) -> Tensor:
    """Spelled out, as the subgraphs may do anything. Where they are pointwise, the compiler finds the idiom."""
    precise = dtypes.of_code(softmax_precision) if softmax_precision else query.dtype.wide

    def modified(x: Tensor, modifier: Subgraph | None) -> Tensor:
        return refit(modifier(x)[0], x.shape, "the shapes into and out of its subgraph") if modifier else x

    scoring = Scoring(query, key, scale)
    weights = modified(softmax(modified(cast(scoring.scores(scoring.scaled), precise), score_mod), 3), prob_mod)
    working = query.dtype.wide
    return cast(matmul(cast(weights, working), repeat_heads(cast(value, working), query.shape[1])), query.dtype)


@operator("RotaryEmbedding", since=23)
def rotary_embedding(
    x: Tensor,
    cos: Tensor,
    sin: Tensor,
    position_ids: Tensor | None = None,
    *,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
) -> Tensor:
    heads = x if x.rank == 4 else split_heads(x, num_heads)
    batch, _, length, size = heads.shape
    require_rank(2 if position_ids else 3, "tables", cos)
    half = same(cos.shape[-1], dims.div(rotary_embedding_dim or size, 2), "its tables' width and the rotated pairs")
    if position_ids:
        y = rotate(heads, cos, sin, positions_from(position_ids, heads, cos), bool(interleaved))
    else:
        cos, sin = (reshape(stretched(t, (batch, length, half), "tables"), (batch * length, half)) for t in (cos, sin))
        y = rotate(heads, cos, sin, lambda row, token: row * length + token, bool(interleaved))
    return y if x.rank == 4 else merge_heads(y)
