"""Normalisations. Each is spelled out, and fusion makes one kernel of it."""

from collections.abc import Iterable, Sequence

from onnxide.errors import InvalidModel
from onnxide.ir import dims, scalar
from onnxide.ir.dtypes import FLOAT32
from onnxide.ir.graph import Tensor
from onnxide.ir.guards import require
from onnxide.ir.pointwise import cast, combine, elementwise
from onnxide.ir.poly import Dim
from onnxide.ir.reductions import inverse_rms, mean
from onnxide.ir.views import axis_of, pad, refit, replaced, reshape, view
from onnxide.ops.reducing import l1_norm, l2_norm, sum_of_squares
from onnxide.ops.registry import operator


@operator("LayerNormalization")
def layer_normalization(
    x: Tensor, scale: Tensor, bias: Tensor | None = None, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> list[Tensor]:
    axes = range(axis_of(axis, x.rank), x.rank)
    centre = mean(x, axes)
    y, inverse = rms_normalization(combine("sub", x, centre), scale, axis=axis, epsilon=epsilon)
    return [y if bias is None else combine("add", y, bias), cast(centre, FLOAT32), inverse]


@operator("RMSNormalization")
@operator("SimplifiedLayerNormalization")  # onnxruntime's older name for it, which it keeps in the default domain
def rms_normalization(
    x: Tensor, scale: Tensor, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> list[Tensor]:
    inverse = inverse_rms(x, range(axis_of(axis, x.rank), x.rank), epsilon)
    return [combine("mul", cast(combine("mul", x, inverse), scale.dtype), scale), cast(inverse, FLOAT32)]


def _channels(x: Tensor) -> Dim:
    if x.rank < 2:
        raise InvalidModel(f"its input needs a batch and a channel axis, but is {x}")
    return x.shape[1]


def _per_channel(parameter: Tensor, x: Tensor, axes: int = 1) -> Tensor:
    """Lines a parameter up with the axes of `x` that follow the batch."""
    return reshape(cast(parameter, x.dtype.wide), (*x.shape[1 : 1 + axes], *[1] * (x.rank - 1 - axes)))


def _standardised(x: Tensor, axes: Iterable[int], scale: Tensor, bias: Tensor, epsilon: float) -> Tensor:
    centred = combine("sub", x, mean(x, axes))
    return elementwise(lambda v, r, s, b: v * r * s + b, centred, inverse_rms(centred, axes, epsilon), scale, bias)


@operator("InstanceNormalization", since=6)
def instance_normalization(x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float = 1e-5) -> Tensor:
    scale, bias = (_per_channel(refit(each, [_channels(x)], "the numbers of channels"), x) for each in (scale, bias))
    return _standardised(x, range(2, x.rank), scale, bias, epsilon)


def _by_groups(x: Tensor, scale: Tensor, bias: Tensor, groups: int, epsilon: float, parameter_axes: int) -> Tensor:
    channels = _channels(x)
    require(groups > 0 and dims.equal(dims.mod(channels, groups), 0), f"{channels} channels make no {groups} groups")
    grouped = reshape(x, replaced(x.shape, 1, groups, dims.div(channels, groups)))
    scale, bias = (_per_channel(each, grouped, parameter_axes) for each in (scale, bias))
    return reshape(_standardised(grouped, range(2, grouped.rank), scale, bias, epsilon), x.shape)


@operator("GroupNormalization", since=21)
def group_normalization(
    x: Tensor, scale: Tensor, bias: Tensor, *, num_groups: int, epsilon: float = 1e-5, stash_type: int = 1
) -> Tensor:
    return _by_groups(x, scale, bias, num_groups, epsilon, parameter_axes=2)


@operator("GroupNormalization")
def group_normalization_with_a_scale_for_each_group(
    x: Tensor, scale: Tensor, bias: Tensor, *, num_groups: int, epsilon: float = 1e-5
) -> Tensor:
    return _by_groups(x, scale, bias, num_groups, epsilon, parameter_axes=1)


def _batch(
    x: Tensor, parameters: Sequence[Tensor], epsilon: float, momentum: float, training: bool, spatial: bool = True
) -> list[Tensor]:
    """The result and, in training, the running mean and variance, and this batch's mean and 1 / deviation."""
    batch = x if x.rank != 1 else reshape(x, (*x.shape, 1))
    _channels(batch)
    own = 1 if spatial else batch.rank - 1
    scale, bias, centre, variance = (_per_channel(each, batch, own) for each in parameters)
    if not training:
        factor = elementwise(lambda s, v: s / scalar.sqrt(v + epsilon), scale, variance)
        shift = elementwise(lambda b, m, f: b - m * f, bias, centre, factor)
        return [reshape(elementwise(lambda v, f, s: v * f + s, batch, factor, shift), x.shape)]
    axes = [0, *range(1 + own, batch.rank)]
    own_centre = mean(batch, axes)
    centred = combine("sub", batch, own_centre)
    running = [
        elementwise(lambda old, new: old * momentum + new * (1 - momentum), *pair)
        for pair in ((centre, own_centre), (variance, mean(combine("mul", centred, centred), axes)))
    ]
    statistics = (*running, own_centre, inverse_rms(centred, axes, epsilon))
    y = reshape(_standardised(batch, axes, scale, bias, epsilon), x.shape)
    return [y, *(cast(reshape(each, parameters[2].shape), parameters[2].dtype) for each in statistics)]


@operator("BatchNormalization", since=14)
def batch_normalization(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    centre: Tensor,
    variance: Tensor,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    training_mode: int = 0,
) -> list[Tensor]:
    return _batch(x, (scale, bias, centre, variance), epsilon, momentum, bool(training_mode))[:3]


@operator("BatchNormalization", since=7)
def batch_normalization_that_trains_if_asked_for_statistics(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    centre: Tensor,
    variance: Tensor,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    spatial: int = 1,
    outputs: int,
) -> list[Tensor]:
    return _batch(x, (scale, bias, centre, variance), epsilon, momentum, outputs > 1, bool(spatial))


@operator("MeanVarianceNormalization", since=9)
def mean_variance_normalization(x: Tensor, *, axes: Sequence[int] = (0, 2, 3), epsilon: float = 1e-9) -> Tensor:
    axes = axes or range(x.rank)
    centred = combine("sub", x, mean(x, axes))
    variance = mean(combine("mul", centred, centred), axes)
    return combine("div", centred, elementwise(lambda v: scalar.sqrt(v) + epsilon, variance))


@operator("LpNormalization")
def lp_normalization(x: Tensor, *, axis: int = -1, p: int = 2) -> Tensor:
    if p not in (1, 2):
        raise InvalidModel(f"p must be 1 or 2, not {p}")
    norm = (l1_norm if p == 1 else l2_norm)(x, [axis])
    return elementwise(lambda v, n: scalar.select(scalar.equal(n, 0), 0, v / n), x, norm)


@operator("LRN")
def local_response_normalization(
    x: Tensor, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> Tensor:
    _channels(x)
    if size < 1:
        raise InvalidModel(f"its size must be positive, not {size}")
    zeros = (0,) * x.rank
    padded = pad(x, replaced(zeros, 1, (size - 1) // 2), replaced(zeros, 1, size // 2), scalar.const(0, x.dtype.wide))
    neighbours = view(padded, (size, *x.shape), lambda i: replaced(i[1:], 1, i[2] + i[0]))
    energy = reshape(sum_of_squares(neighbours, [0]), x.shape)
    return elementwise(lambda v, e: v * scalar.power(bias + e * (alpha / size), -beta), x, energy)
