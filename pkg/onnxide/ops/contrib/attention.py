"""The attention of onnxruntime's transformer optimiser, and its rotary embedding."""

from collections.abc import Callable, Sequence

from onnxide.errors import InvalidModel, Unsupported
from onnxide.ir import dims, scalar
from onnxide.ir.graph import Tensor
from onnxide.ir.guards import decide, require
from onnxide.ir.pointwise import combine, generate
from onnxide.ir.poly import Dim, Shape
from onnxide.ir.products import matmul
from onnxide.ir.scalar import Expr
from onnxide.ir.values import as_size, check_range, dim_of
from onnxide.ir.views import concat, move_axis, narrow, refit, replaced, reshape, view
from onnxide.ops.activations import FLOAT32_MAX
from onnxide.ops.contrib.integer_products import mat_mul_integer_to_float
from onnxide.ops.heads import (
    Scoring,
    appended,
    merge_heads,
    positions_from,
    require_rank,
    rotate,
    spliced,
    split_heads,
    stretched,
)
from onnxide.ops.registry import MICROSOFT, operator


def _padding(mask: Tensor, batch: Dim, length: Dim, total: Dim) -> Callable[[Shape], Expr]:
    """Whether a key is padding, from flags, from where each row ends, or from where each ends and starts."""
    if mask.rank == 1:
        if decide(dims.equal(mask.size, 2 * batch), likely=False):
            return lambda i: (mask[i[0]] <= i[3]) | (mask[batch + i[0]] > i[3])
        fits = dims.maximum(dims.equal(mask.size, batch), dims.equal(mask.size, 3 * batch + 2))
        require(fits, f"its mask, {mask}, does not fit a batch of {batch}")
        return lambda i: mask[i[0]] <= i[3]
    if mask.rank == 4:  # a square for the longest sequence
        require(dims.at_least(dims.minimum(*mask.shape[2:]), total), f"its mask, {mask}, is too small for {total} keys")
        flags = narrow(narrow(mask, 2, total - length, length), 3, 0, total)
    else:
        flags = reshape(mask, (*mask.shape[:1], *[1] * (4 - mask.rank), *mask.shape[1:]))
    flags = stretched(flags, (batch, 1, length, total), "mask")
    return lambda i: flags[i[0], 0, i[2], i[3]] <= 0


def _scoring(
    query: Tensor,
    keys: Tensor,
    past: Dim,
    mask: Tensor | None,
    bias: Tensor | None,
    scale: float,
    filter_value: float,
    causal: int,
) -> Scoring:
    """Padding is not hidden but given a low score, so a row of nothing else still has an answer."""
    batch, heads, length, _ = query.shape
    total = keys.shape[2]
    is_padding = mask and _padding(mask, batch, length, total)
    bias = bias and stretched(bias, (batch, heads, length, total), "attention_bias")

    def masked(score: Expr, i: Shape) -> Expr:
        score = score + bias[i] if bias else score
        return scalar.select(is_padding(i), score + filter_value, score) if is_padding else score

    def visible(i: Shape) -> Dim:  # a lone query sees every key, even another sequence's
        return dims.maximum(past + i[2] + 1, total * dims.equal(length, 1))

    return Scoring(query, keys, scale or None, mask=masked, visible=visible if causal else None)


def _part(x: Tensor, axis: int, which: int) -> Tensor:
    return view(x, replaced(x.shape, axis), lambda i: (*i[:axis], which, *i[axis:]))


def _from_projection(
    packed: Tensor,
    mask: Tensor | None,
    past: Tensor | None,
    bias: Tensor | None,
    heads: int,
    sizes: Sequence[Dim],
    scale: float,
    filter_value: float,
    causal: int,
    outputs: int,
) -> list[Tensor]:
    sizes = sizes or [dims.div(packed.shape[-1], 3)] * 3
    require(dims.equal(sum(sizes), packed.shape[-1]) * (len(sizes) == 3), f"cannot split {packed} into {list(sizes)}")
    query, key, value = (split_heads(narrow(packed, -1, sum(sizes[:k]), sizes[k]), heads) for k in range(3))
    present = []
    if past or outputs > 1:
        present = [appended(past, concat([reshape(x, (1, *x.shape)) for x in (key, value)], 0))]
        key, value = _part(present[0], 0, 0), _part(present[0], 0, 1)
    scoring = _scoring(query, key, key.shape[2] - query.shape[2], mask, bias, scale, filter_value, causal)
    return [merge_heads(scoring.attend(value)), *present]


@operator("Attention", domain=MICROSOFT)
def projected_attention(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    mask_index: Tensor | None = None,
    past: Tensor | None = None,
    attention_bias: Tensor | None = None,
    past_sequence_length: Tensor | None = None,
    *,
    num_heads: int,
    do_rotary: int = 0,
    mask_filter_value: float = -10000,
    past_present_share_buffer: int = 0,
    qkv_hidden_sizes: Sequence[int] = (),
    rotary_embedding_dim: int = 0,
    scale: float = 0,
    unidirectional: int = 0,
    outputs: int,
) -> list[Tensor]:
    _refuse_cuda_forms(do_rotary, past_present_share_buffer)
    packed = combine("add", matmul(x, weights), bias) if bias else matmul(x, weights)
    settings = num_heads, qkv_hidden_sizes, scale, mask_filter_value, unidirectional, outputs
    return _from_projection(packed, mask_index, past, attention_bias, *settings)


@operator("QAttention", domain=MICROSOFT)
def quantized_attention(
    x: Tensor,
    weights: Tensor,
    bias: Tensor,
    x_scale: Tensor,
    weight_scale: Tensor,
    mask_index: Tensor | None = None,
    x_zero: Tensor | None = None,
    weight_zero: Tensor | None = None,
    past: Tensor | None = None,
    *,
    num_heads: int,
    do_rotary: int = 0,
    mask_filter_value: float = -10000,
    past_present_share_buffer: int = 0,
    scale: float = 0,
    unidirectional: int = 0,
    outputs: int,
) -> list[Tensor]:
    _refuse_cuda_forms(do_rotary, past_present_share_buffer)
    packed = mat_mul_integer_to_float(x, weights, x_scale, weight_scale, x_zero, weight_zero, bias)
    settings = num_heads, (), scale, mask_filter_value, unidirectional, outputs
    return _from_projection(packed, mask_index, past, None, *settings)


def _refuse_cuda_forms(do_rotary: int, past_present_share_buffer: int) -> None:
    if do_rotary or past_present_share_buffer:
        raise Unsupported("do_rotary and past_present_share_buffer, which only CUDA has, are not supported")


def _in_heads(query: Tensor, key: Tensor | None, value: Tensor | None, bias: Tensor | None, heads: int) -> list[Tensor]:
    """From any of the packings. A key and a value that are in heads already have had their bias."""
    if query.rank == 5 and not key and not value:
        parts = [_part(move_axis(refit(query, replaced(query.shape, 3, 3)), 1, 2), 3, k) for k in range(3)]
    elif key and key.rank == 5 and not value:
        pair = move_axis(refit(key, replaced(key.shape, 3, 2)), 1, 2)
        parts = [split_heads(query, heads), _part(pair, 3, 0), _part(pair, 3, 1)]
    elif key and value and key.rank == value.rank:
        parts = [split_heads(query, heads), *(x if x.rank == 4 else split_heads(x, heads) for x in (key, value))]
    else:
        raise InvalidModel(f"it has no form that takes a query of {query}, a key of {key} and a value of {value}")
    if bias:
        widths = [heads * x.shape[3] for x in parts]
        bias = refit(bias, [sum(widths)], "the sizes of its bias and of its query, key and value")
        for k in range(1 if key and key.rank == 4 else 3):
            own = narrow(bias, 0, sum(widths[:k]), widths[k])
            parts[k] = combine("add", parts[k], reshape(own, (heads, 1, parts[k].shape[3])))
    return parts


@operator("MultiHeadAttention", domain=MICROSOFT)
def multi_head_attention(
    query: Tensor,
    key: Tensor | None = None,
    value: Tensor | None = None,
    bias: Tensor | None = None,
    key_padding_mask: Tensor | None = None,
    attention_bias: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    past_sequence_length: Tensor | None = None,
    cache_indirection: Tensor | None = None,
    *,
    num_heads: int,
    mask_filter_value: float = -10000,
    scale: float = 0,
    unidirectional: int = 0,
    outputs: int,
) -> list[Tensor]:
    if bool(past_key) != bool(past_value):
        raise InvalidModel("past_key and past_value go together")
    require_rank(4, "pasts", past_key, past_value)
    query, key, value = _in_heads(query, key, value, bias, num_heads)
    if past_key and past_value and past_sequence_length:  # the caches are buffers of a fixed size
        past = as_size(dim_of(past_sequence_length))
        total = past + key.shape[2]
        require(dims.at_least(past_key.shape[-2], total), f"its cache, {past_key}, has no room for {total} tokens")
        pairs = (past_key, key), (past_value, value)
        caches = [spliced(old, new, lambda _: past, old.shape[-2], clear=False) for old, new in pairs]
        keys, values = (narrow(_by_beam(x, cache_indirection, past), 2, 0, total) for x in caches)
    else:
        keys, values = caches = [appended(past_key, key), appended(past_value, value)]
        past = keys.shape[2] - key.shape[2]
    scoring = _scoring(query, keys, past, key_padding_mask, attention_bias, scale, mask_filter_value, unidirectional)
    y = merge_heads(scoring.attend(values))
    return [y, *caches, scoring.scores(scoring.masked, -FLOAT32_MAX)] if outputs > 3 else [y, *caches]


def _by_beam(cache: Tensor, sources: Tensor | None, past: Dim) -> Tensor:
    """In beam search, each past token lies in the cache of the beam that `sources` names."""
    if sources is None:
        return cache
    beams = sources.shape[1] if sources.rank == 3 else 1
    sources = refit(
        sources, (dims.div(cache.shape[0], beams), beams, cache.shape[2]), "the sizes of its beams and cache"
    )
    check_range(narrow(sources, 2, 0, past), 0, beams - 1, "cache_indirection")

    def element(i: Shape) -> Expr:
        group, own = dims.div(i[0], beams), dims.mod(i[0], beams)
        beam = scalar.select(scalar.less(i[2], past), sources[group, own, i[2]], own)
        return cache[group * beams + scalar.as_index(beam, beams), *i[1:]]

    return generate(cache.shape, element, cache.dtype)


@operator("RotaryEmbedding", domain=MICROSOFT)
def rotary_embedding(
    x: Tensor,
    position_ids: Tensor,
    cos: Tensor,
    sin: Tensor,
    *,
    interleaved: int = 0,
    is_packed_batching: int = 0,  # only lifts a check of the length against the tables, whose rows are checked anyway
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    scale: float = 1,  # onnxruntime never applies it
) -> Tensor:
    if x.rank not in (3, 4) or cos.rank != 2 or (rotary_embedding_dim and not num_heads):
        raise InvalidModel(f"it cannot rotate {rotary_embedding_dim or 'all'} features of {x} in {num_heads} heads")
    heads = x if x.rank == 4 else split_heads(x, num_heads or dims.div(x.shape[2], 2 * cos.shape[1]))
    half = dims.div(rotary_embedding_dim or heads.shape[3], 2)
    require(dims.at_least(cos.shape[1], half), f"its tables, {cos}, are too narrow for {half} pairs")
    if position_ids.rank < 2:  # where the sequence starts
        first = reshape(position_ids, ())
        position_ids = generate([heads.shape[2]], lambda i: first[()] + scalar.from_dim(i[0], first.dtype), first.dtype)
    position = positions_from(position_ids, heads, cos)
    y = rotate(heads, narrow(cos, 1, 0, half), narrow(refit(sin, cos.shape), 1, 0, half), position, bool(interleaved))
    return y if x.rank == 4 else merge_heads(y)
