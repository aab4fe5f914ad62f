"""Sliding windows, and convolution as a product over them.

A window tensor is never stored: it becomes the load hook of the product or reduction that reads it, which makes
convolution an implicit GEMM. Channels go last, so that neighbouring threads and vector lanes read neighbours.
"""

from dataclasses import dataclass

from onnxide.ir import dims, scalar
from onnxide.ir.graph import Tensor
from onnxide.ir.pointwise import generate
from onnxide.ir.poly import Dim, Shape
from onnxide.ir.products import matmul
from onnxide.ir.reductions import reduce
from onnxide.ir.scalar import Expr
from onnxide.ir.views import move_axis, pad, prepacked, reshape, transpose, view


@dataclass(frozen=True)
class Window:
    """Each field has one entry per spatial axis."""

    kernel: Shape
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    before: Shape  # padding
    after: Shape
    positions: Shape

    @property
    def taps(self) -> range:
        """The axes of `windows()` that run over the kernel."""
        return range(1 + len(self.kernel), 1 + 2 * len(self.kernel))

    def source(self, position: Shape, tap: Shape) -> Shape:
        """Where a tap of the window at a position lies in the padded input."""
        return tuple(p * s + t * d for p, t, s, d in zip(position, tap, self.strides, self.dilations, strict=True))


def windows(x: Tensor, window: Window, padding: Expr) -> Tensor:
    """[batch, channels, *space] as [batch, *positions, *kernel, channels]."""
    count = len(window.kernel)
    last = window.source(tuple(n - 1 for n in window.positions), tuple(k - 1 for k in window.kernel))
    after = [end + 1 - size - start for end, size, start in zip(last, x.shape[2:], window.before, strict=True)]
    padded = pad(move_axis(x, 1, -1), (0, *window.before, 0), (0, *after, 0), padding)
    shape = (x.shape[0], *window.positions, *window.kernel, x.shape[1])
    return view(padded, shape, lambda i: (i[0], *window.source(i[1 : 1 + count], i[1 + count : -1]), i[-1]))


def convolve(x: Tensor, weights: Tensor, window: Window, groups: int) -> Tensor:
    """`x` is [batch, channels, *space] and `weights` [filters, channels / groups, *kernel]."""
    patches = windows(x, window, scalar.const(0, x.dtype.wide))
    filters, depth = weights.shape[:2]
    per_group = dims.div(filters, groups)
    points = (x.shape[0], *window.positions)
    taps_first = transpose(weights, [*range(2, weights.rank), 1, 0])
    if depth == 1 and groups > 1:
        return move_axis(_depthwise(patches, prepacked(taps_first), window, per_group), -1, 1)
    rows, taps = dims.product(points), dims.product(window.kernel)
    if groups == 1:
        result = matmul(reshape(patches, (rows, taps * depth)), reshape(taps_first, (taps * depth, filters)))
    else:
        a = reshape(move_axis(reshape(patches, (rows, taps, groups, depth)), 2, 0), (groups, rows, taps * depth))
        b = move_axis(reshape(taps_first, (taps * depth, groups, per_group)), 1, 0)
        result = move_axis(matmul(a, b), 0, 1)
    return move_axis(reshape(result, (*points, filters)), -1, 1)


def _depthwise(patches: Tensor, weights: Tensor, window: Window, multiplier: Dim) -> Tensor:
    """No filter shares an input with its neighbours, so each output is a short sum of its own."""

    def term(i: Shape) -> Expr:
        return patches[*i[:-1], dims.div(i[-1], multiplier)] * weights[*i[window.taps.start : -1], 0, i[-1]]

    dtype = patches.dtype if patches.dtype.is_float else patches.dtype.wide
    return reduce("add", generate((*patches.shape[:-1], weights.shape[-1]), term, dtype), window.taps, keepdims=False)
