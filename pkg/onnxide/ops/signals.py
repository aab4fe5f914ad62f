"""Fourier transforms, windows and the mel scale."""

from collections.abc import Sequence

from onnxide.errors import InvalidModel
from onnxide.ir import dims, dtypes, fourier, scalar
from onnxide.ir.dtypes import FLOAT32, FLOAT64, INT32
from onnxide.ir.graph import Tensor
from onnxide.ir.guards import literal, require
from onnxide.ir.pointwise import cast, combine, elementwise, generate
from onnxide.ir.poly import Dim, Shape
from onnxide.ir.scalar import Expr, select
from onnxide.ir.values import as_size, dim_of
from onnxide.ir.views import axis_of, move_axis, narrow, refit, reshape, view
from onnxide.ops.registry import operator


def _positive(size: Dim, what: str) -> Dim:
    require(dims.at_least(size, 1), f"its {what} must be positive, not {size}")
    return as_size(size)


def _mirrored(half: Tensor, length: Dim) -> Tensor:
    """The whole spectrum of a real signal, from its first bins."""
    half = fourier.resized(half, dims.div(length, 2) + 1)

    def element(i: Shape) -> Expr:
        value = half[i[0], dims.minimum(i[1], length - i[1]), i[2]]
        return select(scalar.less(length, 2 * i[1]) & scalar.equal(i[2], 1), -value, value)

    return generate((half.shape[0], length, 2), element, half.dtype)


def _dft(x: Tensor, length: Dim | None, axis: int, inverse: bool, onesided: bool) -> Tensor:
    if axis_of(axis, x.rank) == x.rank - 1:
        raise InvalidModel(f"axis {axis} holds the parts of complex numbers, not a signal")
    parts, allowed = literal(x.shape[-1]), [2] if onesided and inverse else [1] if onesided else [1, 2]
    if parts not in allowed:
        raise InvalidModel(f"the last size of {x} must be {' or '.join(map(str, allowed))}")
    signals = move_axis(cast(x, x.dtype.wide), axis, -2)
    *batch, given, _ = signals.shape
    length = _positive((2 * given - 2 if onesided and inverse else given) if length is None else length, "length")
    rows = reshape(signals, (dims.product(batch), given, parts))
    if onesided and inverse:
        y = narrow(fourier.transform(_mirrored(rows, length), length, 1), 2, 0, 1)
    else:
        bins = dims.div(length, 2) + 1 if onesided else length
        y = fourier.transform(fourier.resized(rows, length), bins, 1 if inverse else -1)
    if inverse:
        y = elementwise(lambda v: v / length, y)
    return cast(move_axis(reshape(y, (*batch, *y.shape[1:])), -2, axis), x.dtype)


@operator("DFT")
def dft_by_attribute(
    x: Tensor, length: Tensor | None = None, *, axis: int = 1, inverse: int = 0, onesided: int = 0
) -> Tensor:
    return _dft(x, None if length is None else dim_of(length), axis, bool(inverse), bool(onesided))


@operator("DFT", since=20)
def dft(
    x: Tensor, length: Tensor | None = None, axis: Tensor | None = None, *, inverse: int = 0, onesided: int = 0
) -> Tensor:
    along = -2 if axis is None else literal(dim_of(axis))
    return dft_by_attribute(x, length, axis=along, inverse=inverse, onesided=onesided)


@operator("STFT")
def stft(
    x: Tensor, step: Tensor, window: Tensor | None = None, length: Tensor | None = None, *, onesided: int = 1
) -> Tensor:
    x = reshape(x, (*x.shape, 1)) if x.rank == 2 else x  # as PyTorch's exporter writes it
    if x.rank != 3:
        raise InvalidModel(f"its signal must be [batch, length, 1 or 2], not {x}")
    hop = _positive(dim_of(step), "step")
    size = _positive(dim_of(length) if length else window.size if window else x.shape[1], "frame length")
    require(dims.at_least(x.shape[1], size), f"its signal of {x.shape[1]} is shorter than a frame of {size}")
    count = as_size(dims.div(x.shape[1] - size, hop) + 1)
    frames = view(x, (x.shape[0], count, size, x.shape[2]), lambda i: (i[0], i[1] * hop + i[2], i[3]))
    if window:
        frames = combine("mul", frames, reshape(refit(window, [size], "the lengths of window and frame"), (size, 1)))
    return _dft(frames, None, 2, inverse=False, onesided=bool(onesided))


def _cosine_window(size: Tensor, coefficients: Sequence[float], periodic: int, output_datatype: int) -> Tensor:
    dtype, length = dtypes.of_code(output_datatype), as_size(dim_of(size))
    real, period = dtype.wide if dtype.is_float else FLOAT32, dims.maximum(length - (not periodic), 1)

    def element(i: Shape) -> Expr:
        total = scalar.const(coefficients[0], real)
        for k, weight in enumerate(coefficients[1:], 1):
            total = total + fourier.unit_root(scalar.from_dim(dims.mod(i[0] * k, period)), period, real)[0] * weight
        return scalar.cast(total, dtype)

    return generate([length], element, dtype)


@operator("HannWindow")
def hann_window(size: Tensor, *, periodic: int = 1, output_datatype: int = 1) -> Tensor:
    return _cosine_window(size, (0.5, -0.5), periodic, output_datatype)


@operator("BlackmanWindow")
def blackman_window(size: Tensor, *, periodic: int = 1, output_datatype: int = 1) -> Tensor:
    return _cosine_window(size, (0.42, -0.5, 0.08), periodic, output_datatype)


@operator("HammingWindow", since=29)
def hamming_window(
    size: Tensor, *, alpha: float = 0.54, beta: float = 0.46, periodic: int = 1, output_datatype: int = 1
) -> Tensor:
    return _cosine_window(size, (alpha, -beta), periodic, output_datatype)


@operator("HammingWindow")
def hamming_window_with_fixed_weights(size: Tensor, *, periodic: int = 1, output_datatype: int = 1) -> Tensor:
    return _cosine_window(size, (25 / 46, -21 / 46), periodic, output_datatype)


@operator("MelWeightMatrix")
def mel_weight_matrix(
    bands: Tensor, length: Tensor, rate: Tensor, low: Tensor, high: Tensor, *, output_datatype: int = 1
) -> Tensor:
    dtype, count, size = dtypes.of_code(output_datatype), as_size(dim_of(bands)), as_size(dim_of(length))
    # The corners are rounded down to whole bins, so they get the host's precision where that costs no step of a run.
    exact = FLOAT64 if all(x.static for x in (bands, length, rate, low, high)) else low.dtype.wide
    hertz = [cast(reshape(x, ()), exact)[()] for x in (low, high, rate)]
    start, end = (scalar.apply("log1p", each / 700) for each in hertz[:2])

    def corner(i: Shape) -> Expr:
        frequency = scalar.apply("expm1", start + (end - start) / (count + 2) * i[0]) * 700
        return scalar.cast(frequency * (size + 1) / hertz[2], INT32)

    def weight(i: Shape) -> Expr:
        real = dtype.wide if dtype.is_float else FLOAT32
        left, peak, right = (scalar.cast(corners[i[1] + k] - i[0], real) for k in range(3))
        slope = select(
            peak > 0, select(left < 0, left / (left - peak), 0), select(right > 0, right / (right - peak), 0)
        )
        return scalar.cast(select(scalar.equal(peak, 0), 1, slope), dtype)

    corners = generate([count + 2], corner, INT32)
    return generate([dims.div(size, 2) + 1, count], weight, dtype)
