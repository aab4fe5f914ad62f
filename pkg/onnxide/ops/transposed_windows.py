"""Operators that spread each input over a window of the output, turned around so that each output gathers.

With a stride of s, an output is reached by only every s-th tap. Taps fall into that many phases, each a plain
convolution with a short kernel, and the output interleaves them. No zeros are inserted, or multiplied.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from onnxide.errors import InvalidModel
from onnxide.ir import dims, scalar
from onnxide.ir.graph import Tensor
from onnxide.ir.guards import same
from onnxide.ir.pointwise import full, generate
from onnxide.ir.poly import Dim, Shape
from onnxide.ir.reductions import reduce
from onnxide.ir.scalar import Expr
from onnxide.ir.values import as_size, sizes_of
from onnxide.ir.views import refit, reshape
from onnxide.ir.windows import Window, convolve
from onnxide.ops.convolution import Ints, kernel_of, per_group, window_over, window_settings, with_bias
from onnxide.ops.registry import operator


class _Phases(NamedTuple):
    """One axis. Tap `phase + t * period` of input `position - t * step` lands on one output for every t."""

    kernel: Dim
    spacing: int  # between the outputs that any tap reaches
    period: int
    step: int

    @classmethod
    def of(cls, kernel: Dim, stride: int, dilation: int) -> "_Phases":
        spacing = math.gcd(stride, dilation)
        return cls(kernel, spacing, stride // spacing, dilation // spacing)

    @property
    def phases(self) -> Dim:
        return dims.minimum(self.period, self.kernel)

    @property
    def taps(self) -> Dim:
        return dims.ceil_div(self.kernel, self.period)

    def locate(self, output: Dim) -> tuple[Dim, Dim, Expr]:
        """The phase and the position of an output, counted with its padding, and whether any tap reaches it."""
        reduced = dims.div(output, self.spacing)
        phase = dims.mod(reduced * pow(self.step, -1, self.period), self.period)
        position = dims.div(reduced, self.period) - dims.div(phase * self.step, self.period)
        return phase, position, scalar.equal(dims.mod(output, self.spacing), 0) & scalar.less(phase, self.phases)


def _locate(axes: Sequence[_Phases], outputs: Shape, before: Sequence[Dim]) -> tuple[Shape, Shape, Expr]:
    located = (axis.locate(i + start) for axis, i, start in zip(axes, outputs, before, strict=True))
    phase, position, reached = zip(*located, strict=True)
    return phase, position, scalar.fold("and", reached)


def _convolve_phases(x: Tensor, weights: Tensor, axes: Sequence[_Phases], groups: int) -> Tensor:
    """[batch, groups, phases, filters of a group, *positions]."""
    depth, filters = per_group(x.shape[1], groups, "channels"), weights.shape[1]
    counts, taps = tuple(axis.phases for axis in axes), tuple(axis.taps for axis in axes)

    def weight(i: Shape) -> Expr:
        per_axis = zip(axes, dims.unravel(i[1], counts), i[4:], strict=True)
        tap = tuple(phase + (axis.taps - 1 - t) * axis.period for axis, phase, t in per_axis)
        return scalar.select(scalar.inside(tap, weights.shape[2:]), weights[i[0] * depth + i[3], i[2], *tap], 0)

    leading = (groups, dims.product(counts), filters)
    split = reshape(generate((*leading, depth, *taps), weight, weights.dtype), (dims.product(leading), depth, *taps))
    reach = tuple((axis.taps - 1) * axis.step for axis in axes)
    positions = tuple(size + extra for size, extra in zip(x.shape[2:], reach, strict=True))
    window = Window(taps, (1,) * len(axes), tuple(axis.step for axis in axes), reach, reach, positions)
    return reshape(convolve(x, split, window, groups), (x.shape[0], *leading, *positions))


@operator("ConvTranspose")
def conv_transpose(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    output_padding: Ints = (),
    output_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    kernel = kernel_of(weights, kernel_shape)
    pads, strides, dilations = window_settings(x, kernel, auto_pad, pads, strides, dilations)
    same(x.shape[1], weights.shape[0], "the channels of its input and of its weights")
    count = len(kernel)
    if len(output_padding) not in (0, count) or len(output_shape) not in (0, count, count + 2):
        raise InvalidModel(
            f"output_padding {list(output_padding)} or output_shape {list(output_shape)} does not fit {x}"
        )
    before, space = list[Dim](), list[Dim]()
    for a, size in enumerate(x.shape[2:]):
        whole = (size - 1) * strides[a] + (kernel[a] - 1) * dilations[a] + 1 + (output_padding or [0] * count)[a]
        if output_shape or auto_pad.startswith("SAME"):
            space.append(as_size(output_shape[a - count] if output_shape else dims.minimum(size * strides[a], whole)))
            before.append(dims.div(dims.maximum(whole - space[a], 0) + (auto_pad != "SAME_UPPER"), 2))
        else:
            space.append(as_size(whole - pads[a] - pads[a + count]))
            before.append(pads[a])
    axes = list(map(_Phases.of, kernel, strides, dilations))
    phases, filters = _convolve_phases(x, weights, axes, group), weights.shape[1]

    def element(i: Shape) -> Expr:
        phase, position, reached = _locate(axes, i[2:], before)
        own_group, own_filter = dims.unravel(i[1], (group, filters))
        value = phases[i[0], own_group, dims.ravel(phase, tuple(axis.phases for axis in axes)), own_filter, *position]
        return scalar.select(reached & scalar.inside(position, phases.shape[4:]), value, 0)

    return with_bias(generate((x.shape[0], group * filters, *space), element, x.dtype), bias)


@operator("Col2Im", since=18)
def col2im(
    columns: Tensor,
    image_shape: Tensor,
    block_shape: Tensor,
    *,
    dilations: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    same(columns.rank, 3, "the ranks of its input and of a batch of columns")
    space, block = sizes_of(image_shape), sizes_of(block_shape)
    channels = dims.div(columns.shape[1], dims.product(block))
    shape = (columns.shape[0], channels, *space)
    window = window_over(full(shape, 0, columns.dtype), block, "NOTSET", pads, strides, dilations)
    wanted = (shape[0], channels * dims.product(block), dims.product(window.positions))
    columns = refit(columns, wanted, "the shapes of its input and of the image's blocks")
    axes = list(map(_Phases.of, block, window.strides, window.dilations))

    def term(i: Shape) -> Expr:
        phase, position, reached = _locate(axes, i[2 : len(shape)], window.before)
        tap = tuple(p + t * axis.period for axis, p, t in zip(axes, phase, i[len(shape) :], strict=True))
        at = tuple(p - t * axis.step for axis, p, t in zip(axes, position, i[len(shape) :], strict=True))
        value = columns[i[0], dims.ravel((i[1], *tap), (channels, *block)), dims.ravel(at, window.positions)]
        return scalar.select(reached & scalar.inside((*tap, *at), (*block, *window.positions)), value, 0)

    terms = generate((*shape, *(axis.taps for axis in axes)), term, columns.dtype)
    return reduce("add", terms, range(len(shape), terms.rank), keepdims=False)
