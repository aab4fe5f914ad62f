"""Convolution and pooling."""

from collections.abc import Sequence

from onnxide.errors import InvalidModel, Unsupported
from onnxide.ir import dims, scalar
from onnxide.ir.graph import Tensor
from onnxide.ir.guards import require, same
from onnxide.ir.pointwise import combine
from onnxide.ir.poly import Dim
from onnxide.ir.reductions import mean, reduce
from onnxide.ir.views import move_axis, reshape
from onnxide.ir.windows import Window, convolve, windows
from onnxide.ops.registry import operator

Ints = Sequence[int]


def window_over(
    x: Tensor, kernel: Sequence[Dim], auto_pad: str, pads: Ints, strides: Ints, dilations: Ints, ceil_mode: int = 0
) -> Window:
    count = len(kernel)
    pads, strides, dilations = pads or (0, 0) * count, strides or (1,) * count, dilations or (1,) * count
    if not 0 < count == x.rank - 2 == len(strides) == len(dilations) == len(pads) / 2 or min(*strides, *dilations) < 1:
        raise InvalidModel(f"a kernel of {list(kernel)} with these pads, strides and dilations does not fit {x}")
    if auto_pad not in ("NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER"):
        raise InvalidModel(f"auto_pad must be NOTSET, VALID, SAME_UPPER or SAME_LOWER, not {auto_pad!r}")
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
            before, after = (0, 0) if auto_pad == "VALID" else (pads[axis], pads[axis + count])
            positions = dims.div(size + before + after - span + (stride - 1 if ceil_mode else 0), stride) + 1
            if ceil_mode:  # no window starts beyond the input
                positions = dims.minimum(positions, dims.ceil_div(size + before, stride))
            require(dims.at_least(positions, 1), f"a kernel of {list(kernel)} is larger than {x} with its padding")
        per_axis.append((before, after, dims.maximum(positions, 0)))
    return Window(tuple(kernel), tuple(strides), tuple(dilations), *zip(*per_axis, strict=True))


def per_channel(vector: Tensor, like: Tensor) -> Tensor:
    return reshape(vector, (like.shape[1], *[1] * (like.rank - 2)))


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
    window = window_over(x, weights.shape[2:], auto_pad, pads, strides, dilations)
    same(x.shape[1], weights.shape[1] * group, "the channels of its input and of its weights")
    require(
        dims.equal(dims.mod(weights.shape[0], group), 0), f"{group} groups do not divide {weights.shape[0]} filters"
    )
    y = convolve(x, weights, window, group)
    return y if bias is None else combine("add", y, per_channel(bias, y))


@operator("MaxPool")
def max_pool(
    x: Tensor,
    *,
    kernel_shape: Ints,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints = (),
    pads: Ints = (),
    storage_order: int = 0,
    strides: Ints = (),
    outputs: int,
) -> Tensor:
    if outputs > 1:
        raise Unsupported("its Indices output is not supported")
    window = window_over(x, kernel_shape, auto_pad, pads, strides, dilations, ceil_mode)
    return move_axis(reduce("max", windows(x, window, scalar.lowest(x.dtype)), window.taps, keepdims=False), -1, 1)


@operator("GlobalAveragePool")
def global_average_pool(x: Tensor) -> Tensor:
    return mean(x, range(2, x.rank))
