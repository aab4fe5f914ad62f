"""Normalisations fused with the sums or look-ups before them."""

from onnxide.errors import InvalidModel
from onnxide.ir import dims, scalar
from onnxide.ir.dtypes import FLOAT32, INT32
from onnxide.ir.graph import Tensor
from onnxide.ir.guards import require
from onnxide.ir.pointwise import combine, elementwise, full
from onnxide.ir.reductions import inverse_rms, mean, reduce
from onnxide.ir.values import check_range
from onnxide.ir.views import move_axis, narrow, refit, reshape
from onnxide.ops.heads import require_rank
from onnxide.ops.indexing import take
from onnxide.ops.normalization import layer_normalization, rms_normalization
from onnxide.ops.quantization import dequantize
from onnxide.ops.registry import MICROSOFT, operator


def _sum(*terms: Tensor | None) -> Tensor:
    return combine("add", *(term for term in terms if term))


@operator("SkipLayerNormalization", domain=MICROSOFT)
def skip_layer_normalization(
    x: Tensor,
    skip: Tensor,
    gamma: Tensor,
    beta: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    epsilon: float = 1e-12,
) -> list[Tensor]:
    total = _sum(x, skip, bias)
    return [*layer_normalization(total, gamma, beta, epsilon=epsilon), total]


@operator("SkipSimplifiedLayerNormalization", domain=MICROSOFT)
def skip_rms_normalization(
    x: Tensor, skip: Tensor, gamma: Tensor, bias: Tensor | None = None, *, epsilon: float = 1e-12
) -> list[Tensor]:
    total = _sum(x, skip, bias)
    y, inverse = rms_normalization(total, gamma, epsilon=epsilon)
    return [y, full(inverse.shape, 0, FLOAT32), inverse, total]


@operator("EmbedLayerNormalization", domain=MICROSOFT)
def embed_layer_normalization(
    input_ids: Tensor,
    segment_ids: Tensor | None = None,
    words: Tensor | None = None,
    positions: Tensor | None = None,
    segments: Tensor | None = None,
    gamma: Tensor | None = None,
    beta: Tensor | None = None,
    mask: Tensor | None = None,
    position_ids: Tensor | None = None,
    *,
    epsilon: float = 1e-12,
    mask_index_type: int = 1,  # only tells shape inference whether the second output is used
) -> list[Tensor]:
    if not (words and positions and gamma and beta) or bool(segment_ids) != bool(segments):
        raise InvalidModel("it needs word and position tables, gamma, beta, and a table for any segments")
    require_rank(2, "ids and tables", input_ids, words, positions, segments)
    batch, length = input_ids.shape

    def embedded(table: Tensor, ids: Tensor) -> Tensor:
        check_range(ids, 0, table.shape[0] - 1, "its ids")
        return take(table, ids)

    if not position_ids:
        require(dims.at_least(positions.shape[0], length), f"its position table, {positions}, is shorter than {length}")
    total = _sum(
        embedded(words, input_ids),
        embedded(positions, position_ids) if position_ids else narrow(positions, 0, 0, length),
        segments and segment_ids and embedded(segments, segment_ids),
    )
    mask = refit(mask, input_ids.shape, "the shapes of its mask and ids") if mask else full((batch, 1), 0, INT32)
    tokens = reduce(
        "add", elementwise(lambda m: scalar.cast(scalar.equal(m, 1), INT32), mask, dtype=INT32), [1], keepdims=False
    )
    return [layer_normalization(total, gamma, beta, epsilon=epsilon)[0], tokens, total]


@operator("QEmbedLayerNormalization", domain=MICROSOFT)
def quantized_embed_layer_normalization(
    input_ids: Tensor, *others: Tensor | None, epsilon: float = 1e-12
) -> list[Tensor]:
    """After the segment ids come five tables, the mask, the tables' scales and their zero points."""
    if len(others) != 17:
        raise InvalidModel(f"it needs 18 inputs, not {len(others) + 1}")
    triples = zip(others[1:6], others[7:12], others[12:], strict=True)
    tables = [table and scale and dequantize(table, scale, zero) for table, scale, zero in triples]
    words, positions, segments, gamma, beta = tables
    return embed_layer_normalization(
        input_ids, others[0], words, positions, segments, gamma, beta, others[6], epsilon=epsilon
    )[:2]


@operator("GroupNorm", domain=MICROSOFT)
def group_norm(
    x: Tensor,
    gamma: Tensor,
    beta: Tensor,
    *,
    activation: int,
    groups: int,
    channels_last: int = 1,
    epsilon: float = 1e-5,
) -> Tensor:
    if x.rank != 4 or groups < 1 or activation not in (0, 1):
        raise InvalidModel(f"it cannot normalise {x} in {groups} groups with activation {activation}")
    x = x if channels_last else move_axis(x, 1, -1)
    grouped = reshape(x, (*x.shape[:3], groups, dims.div(x.shape[3], groups)))
    centred = combine("sub", grouped, mean(grouped, [1, 2, 4]))
    normal = reshape(combine("mul", centred, inverse_rms(centred, [1, 2, 4], epsilon)), x.shape)
    y = elementwise(lambda value, scale, shift: value * scale + shift, normal, gamma, beta)
    y = elementwise(lambda value: value * scalar.sigmoid(value), y) if activation else y
    return y if channels_last else move_axis(y, -1, 1)


@operator("SkipGroupNorm", domain=MICROSOFT)
def skip_group_norm(
    x: Tensor,
    gamma: Tensor,
    beta: Tensor,
    skip: Tensor,
    bias: Tensor | None = None,
    *,
    activation: int,
    groups: int,
    channels_last: int = 1,
    epsilon: float = 1e-5,
) -> list[Tensor]:
    if not channels_last:
        raise InvalidModel("its skip is defined only for channels_last")
    total = _sum(x, reshape(skip, (skip.shape[0], 1, 1, skip.shape[1])) if skip.rank == 2 else skip, bias)
    return [group_norm(total, gamma, beta, activation=activation, groups=groups, epsilon=epsilon), total]
