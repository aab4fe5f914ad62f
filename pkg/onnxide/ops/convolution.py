"""Convolution, plain and deformable, and the windows that its attributes describe."""

from collections.abc import Sequence

from onnxide.errors import InvalidModel
from onnxide.ir import dims
from onnxide.ir.graph import Tensor
from onnxide.ir.guards import require, same
from onnxide.ir.pointwise import combine, generate
from onnxide.ir.poly import Dim, Shape
from onnxide.ir.scalar import Expr
from onnxide.ir.views import move_axis, refit, reshape
from onnxide.ir.windows import Window, convolve
from onnxide.ops.registry import operator
from onnxide.ops.sampling import interpolate

Ints = Sequence[int]


def window_settings(
    x: Tensor, kernel: Sequence[Dim], auto_pad: str, pads: Ints, strides: Ints, dilations: Ints
) -> tuple[Ints, Ints, Ints]:
    """The pads, strides and dilations, checked, and with their defaults."""
    count = len(kernel)
    pads, strides, dilations = pads or (0, 0) * count, strides or (1,) * count, dilations or (1,) * count
    if not 0 < count == x.rank - 2 == len(strides) == len(dilations) == len(pads) / 2 or min(*strides, *dilations) < 1:
        raise InvalidModel(f"a kernel of {list(kernel)} with these pads, strides and dilations does not fit {x}")
    for size in kernel:
        require(dims.at_least(size, 1), f"a kernel of {list(kernel)} is empty")
    if auto_pad not in ("NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER"):
        raise InvalidModel(f"auto_pad must be NOTSET, VALID, SAME_UPPER or SAME_LOWER, not {auto_pad!r}")
    return (0, 0) * count if auto_pad == "VALID" else pads, strides, dilations


def window_over(
    x: Tensor, kernel: Sequence[Dim], auto_pad: str, pads: Ints, strides: Ints, dilations: Ints, ceil_mode: int = 0
) -> Window:
    pads, strides, dilations = window_settings(x, kernel, auto_pad, pads, strides, dilations)
    per_axis = []
    for axis, (size, stride) in enumerate(zip(x.shape[2:], strides, strict=True)):
        span = (kernel[axis] - 1) * dilations[axis] + 1
        before: Dim
        after: Dim
        if auto_pad.startswith("SAME"):
            positions = dims.ceil_div(size, stride)
            total = dims.maximum((positions - 1) * stride + span - size, 0)
            before = dims.div(total if auto_pad == "SAME_UPPER" else total + 1, 2)
            after = total - before
        else:
            before, after = pads[axis], pads[axis + len(kernel)]
            positions = dims.div(size + before + after - span + (stride - 1 if ceil_mode else 0), stride) + 1
            if ceil_mode:  # no window starts beyond the input
                positions = dims.minimum(positions, dims.ceil_div(size + before, stride))
            require(dims.at_least(positions, 1), f"a kernel of {list(kernel)} is larger than {x} with its padding")
        per_axis.append((before, after, dims.maximum(positions, 0)))
    return Window(tuple(kernel), tuple(strides), tuple(dilations), *zip(*per_axis, strict=True))


def per_channel(vector: Tensor, like: Tensor) -> Tensor:
    return reshape(vector, (like.shape[1], *[1] * (like.rank - 2)))


def kernel_of(weights: Tensor, kernel_shape: Ints) -> Shape:
    return (
        refit(weights, (*weights.shape[:2], *kernel_shape), "kernels").shape[2:] if kernel_shape else weights.shape[2:]
    )


def per_group(count: Dim, groups: int, what: str) -> Dim:
    require(dims.equal(dims.mod(count, groups), 0) * (groups > 0), f"{groups} groups do not divide {count} {what}")
    return dims.div(count, groups)


def with_bias(y: Tensor, bias: Tensor | None) -> Tensor:
    return y if bias is None else combine("add", y, per_channel(bias, y))


@operator("Conv")
def conv(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    window = window_over(x, kernel_of(weights, kernel_shape), auto_pad, pads, strides, dilations)
    same(x.shape[1], weights.shape[1] * group, "the channels of its input and of its weights")
    per_group(weights.shape[0], group, "filters")
    return with_bias(convolve(x, weights, window, group), bias)


@operator("DeformConv", since=19)
def deform_conv(
    x: Tensor,
    weights: Tensor,
    offsets: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    *,
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    offset_group: int = 1,
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    """Samples each tap where its offset says, and convolves the samples with a kernel of one point."""
    window = window_over(x, kernel_of(weights, kernel_shape), "NOTSET", pads, strides, dilations)
    (batch, channels, *space), taps = x.shape, dims.product(window.kernel)
    sharing = per_group(channels, offset_group, "channels")
    offsets = refit(offsets, (batch, offset_group * taps * len(space), *window.positions), "the shapes of its offsets")
    mask = mask and refit(mask, (batch, offset_group * taps, *window.positions), "the shapes of its mask")

    def sample(i: Shape) -> Expr:
        n, position, channel, tap = i[0], i[1:-2], i[-2], i[-1]
        row = dims.div(channel, sharing) * taps + tap
        regular = zip(window.source(position, dims.unravel(tap, window.kernel)), window.before, strict=True)
        point = [offsets[n, row * len(space) + a, *position] + (at - start) for a, (at, start) in enumerate(regular)]
        value = interpolate(x, (n, channel), point)
        return value * mask[n, row, *position] if mask else value

    samples = generate((batch, *window.positions, channels, taps), sample, x.dtype)
    columns = move_axis(reshape(samples, (batch, *window.positions, channels * taps)), -1, 1)
    return conv(
        columns, reshape(weights, (weights.shape[0], weights.shape[1] * taps, *[1] * len(space))), bias, group=group
    )
