"""Pooling: a reduction over the taps of each window."""

from onnxide.errors import InvalidModel
from onnxide.ir import dims, scalar
from onnxide.ir.dtypes import INT32, INT64
from onnxide.ir.graph import Tensor
from onnxide.ir.guards import same
from onnxide.ir.pointwise import cast, elementwise, full, generate
from onnxide.ir.poly import Dim, Shape
from onnxide.ir.reductions import mean, reduce
from onnxide.ir.scalar import Expr
from onnxide.ir.scattering import scatter
from onnxide.ir.values import check_range, sizes_of
from onnxide.ir.views import move_axis, refit
from onnxide.ir.windows import Window, windows
from onnxide.ops.convolution import Ints, window_over, window_settings
from onnxide.ops.registry import operator


def _pool(op: str, x: Tensor, window: Window) -> Tensor:
    return _over_taps(op, windows(x, window, scalar.neutral(op, x.dtype)), window)


def _over_taps(op: str, patches: Tensor, window: Window) -> Tensor:
    return move_axis(reduce(op, patches, window.taps, keepdims=False), -1, 1)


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
) -> list[Tensor]:
    window = window_over(x, kernel_shape, auto_pad, pads, strides, dilations, ceil_mode)
    y = _pool("max", x, window)
    return [y] if outputs < 2 else [y, _where_found(x, y, window, column_major=bool(storage_order))]


def _where_found(x: Tensor, y: Tensor, window: Window, column_major: bool) -> Tensor:
    """The position in `x` of the first tap of each window that holds the pooled value."""
    space, count = x.shape[2:], x.rank - 2
    area = dims.product(space)

    def candidate(i: Shape) -> Expr:
        position, tap = i[1 : 1 + count], i[1 + count : -1]
        at = tuple(p - start for p, start in zip(window.source(position, tap), window.before, strict=True))
        value = x[i[0], i[-1], *at]
        found = scalar.equal(value, y[i[0], i[-1], *position]) | ~scalar.equal(value, value)
        return scalar.select(scalar.inside(at, space) & found, dims.ravel(at, space), area)

    shape = (x.shape[0], *window.positions, *window.kernel, x.shape[1])
    first = _over_taps("min", generate(shape, candidate, INT32), window)

    def element(i: Shape) -> Expr:
        at = scalar.as_index(first[i], area)
        at = dims.ravel(dims.unravel(at, space)[::-1], space[::-1]) if column_major else at
        return scalar.from_dim(dims.ravel(i[:2], x.shape[:2]) * area + at)

    return cast(generate(y.shape, element, INT32), INT64)


@operator("MaxUnpool", since=9)
def max_unpool(
    x: Tensor,
    indices: Tensor,
    output_shape: Tensor | None = None,
    *,
    kernel_shape: Ints,
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    pads, strides, _ = window_settings(x, kernel_shape, "NOTSET", pads, strides, ())
    if output_shape is None:
        per_axis = enumerate(zip(x.shape[2:], strides, kernel_shape, strict=True))
        space = (dims.maximum((n - 1) * s + k - sum(pads[a :: len(strides)]), 0) for a, (n, s, k) in per_axis)
        shape = (*x.shape[:2], *space)
    else:
        shape = sizes_of(output_shape)
        same(len(shape), x.rank, "the ranks of its input and output")
    check_range(indices, 0, dims.product(shape) - 1, "its indices")
    return scatter(full(shape, 0, x.dtype), refit(indices, x.shape), x)


@operator("AveragePool")
def average_pool(
    x: Tensor,
    *,
    kernel_shape: Ints,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    dilations: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    window = window_over(x, kernel_shape, auto_pad, pads, strides, dilations, ceil_mode)
    sums = _pool("add", x, window)

    def counted(axis: int, position: Dim) -> Dim:
        """With ceil_mode a window may overhang even the padding, and that part never counts."""
        low, high = window.before[axis], window.before[axis] + x.shape[2 + axis]
        if count_include_pad:
            low, high = 0, high + window.after[axis]
        start, step, taps = position * window.strides[axis], window.dilations[axis], window.kernel[axis]
        first, end = (dims.minimum(dims.ceil_div(dims.maximum(edge - start, 0), step), taps) for edge in (low, high))
        return dims.maximum(end - first, 1)

    return generate(sums.shape, lambda i: sums[i] / dims.product(counted(*each) for each in enumerate(i[2:])), x.dtype)


def _powers(x: Tensor, p: float) -> Tensor:
    if p <= 0:
        raise InvalidModel(f"p must be positive, not {p}")
    return elementwise(lambda value: scalar.power(abs(value), p), x)


def _roots(x: Tensor, p: float) -> Tensor:
    return elementwise(lambda total: scalar.sqrt(total) if p == 2 else scalar.power(total, 1 / p), x)


@operator("LpPool")
def lp_pool(
    x: Tensor,
    *,
    kernel_shape: Ints,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints = (),
    p: float = 2,
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    window = window_over(x, kernel_shape, auto_pad, pads, strides, dilations, ceil_mode)
    return _roots(_pool("add", _powers(x, p), window), p)


@operator("GlobalAveragePool")
def global_average_pool(x: Tensor) -> Tensor:
    return mean(x, range(2, x.rank))


@operator("GlobalMaxPool")
def global_max_pool(x: Tensor) -> Tensor:
    return reduce("max", x, range(2, x.rank))


@operator("GlobalLpPool")
def global_lp_pool(x: Tensor, *, p: float = 2) -> Tensor:
    return _roots(reduce("add", _powers(x, p), range(2, x.rank)), p)
