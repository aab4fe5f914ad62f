"""Resize and Upsample, one axis after another. Coordinates are float32, step for step as onnxruntime has them,
since the last bit decides which pixel is nearest."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from onnxide.errors import InvalidModel
from onnxide.ir import dims, scalar
from onnxide.ir.dtypes import FLOAT32, INT32
from onnxide.ir.graph import Tensor
from onnxide.ir.guards import choose, decide, is_late, literal, require
from onnxide.ir.pointwise import cast, constant, elementwise, from_dims, generate
from onnxide.ir.poly import Dim, Shape
from onnxide.ir.reductions import reduce
from onnxide.ir.scalar import Expr, exact_quotient
from onnxide.ir.values import array_of, sizes_of
from onnxide.ir.views import axis_of, refit, replaced, view
from onnxide.ops.attributes import one_of
from onnxide.ops.registry import operator
from onnxide.ops.sampling import cubic_inner, cubic_outer, whole

_CROP = "tf_crop_and_resize"
_TRANSFORMS = (
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "tf_half_pixel_for_nn",
    "align_corners",
    "asymmetric",
    _CROP,
)
_TIE = 1e-6  # onnxruntime takes what is this near to a half for one
_ROUNDINGS = {
    "round_prefer_floor": lambda at: _up_beyond(0.5 + _TIE, at),
    "round_prefer_ceil": lambda at: _up_beyond(0.5 - _TIE, at),
    "floor": lambda at: scalar.apply("floor", at),
    "ceil": lambda at: scalar.apply("ceil", at),
}
_RADII = {"nearest": 0, "linear": 1, "cubic": 2}


def _up_beyond(fraction: float, at: Expr) -> Expr:
    below = scalar.apply("floor", at)
    return scalar.select(at - below > fraction, below + 1, below)


def _real(x: Dim) -> Expr:
    return scalar.from_dim(x, FLOAT32)


class _Axis(NamedTuple):
    axis: int
    old: Dim
    new: Dim
    scale: Expr
    transform: str = "asymmetric"
    crop: tuple[Expr, Expr] | None = None

    def source(self, position: Dim) -> Expr:
        """Where an output lies in the input."""
        at, last, steps = _real(position), _real(self.old - 1), _real(dims.maximum(self.new - 1, 1))
        several = scalar.less(1, self.new)
        if self.transform == _CROP:
            start, end = self.crop or (_real(0), _real(1))
            spread = start * last + exact_quotient(at * (end - start) * last, steps)
            return scalar.select(several, spread, (start + end) * 0.5 * last)
        if self.transform == "align_corners":
            return exact_quotient(at * last, steps)
        if self.transform == "asymmetric":
            return exact_quotient(at, self.scale)
        centre = exact_quotient(at + 0.5, self.scale)
        if self.transform == "tf_half_pixel_for_nn":
            return scalar.select(scalar.equal(self.scale, 1), at, centre)
        if self.transform == "half_pixel_symmetric":
            centre = _real(self.old) * 0.5 * (1 - exact_quotient(_real(self.new), self.scale * self.old)) + centre
        return scalar.select(several, centre - 0.5, 0) if self.transform == "pytorch_half_pixel" else centre - 0.5

    @property
    def changes(self) -> bool:
        uncropped = self.crop in (None, (_real(0), _real(1)))
        return not (self.old == self.new and self.scale is _real(1) and uncropped)


def _scaled_size(size: Dim, scale: float) -> Dim:
    """floor(size * scale), with the product rounded to float32 as in onnxruntime, so that 300 * (1 / 300) is 1."""
    if not 0 < scale < np.inf:
        raise InvalidModel(f"a scale must be positive, not {scale}")
    if not isinstance(size, int):
        exact = Fraction(scale)
        meant = exact.limit_denominator(1000)
        if -1 <= (exact / meant - 1 if meant else 1) * 2**25 <= 2:  # the product's rounding undoes the scale's
            return dims.div(size * meant.numerator, meant.denominator)
        if is_late(size):
            return _sizes_by([size], constant([scale], FLOAT32))[0]
        scaled = size * exact.numerator
        if decide(dims.at_least(exact.denominator - dims.mod(scaled, exact.denominator), dims.div(scaled, 2**24) + 1)):
            return dims.div(scaled, exact.denominator)  # too far below a whole number to be rounded up to it
    return int(np.float32(scale) * np.float32(literal(size)))


def _sizes_by(old: Sequence[Dim], scales: Tensor) -> Shape:
    def size(count: Expr, scale: Expr) -> Expr:
        return scalar.select(scale > 0, whole(scalar.cast(count, FLOAT32) * scale), -1)

    return sizes_of(elementwise(size, from_dims(old, dtype=INT32), scales))


def _by_scales(x: Tensor, axes: Sequence[int], scales: Tensor) -> list[_Axis]:
    scales = cast(refit(scales, [len(axes)], "the numbers of its scales and axes"), FLOAT32)
    old = [x.shape[axis] for axis in axes]
    if not scales.static:
        return list(map(_Axis, axes, old, _sizes_by(old, scales), (scales[k] for k in range(len(axes)))))
    known = array_of(scales).tolist()
    return list(map(_Axis, axes, old, map(_scaled_size, old, known), (scalar.const(s, FLOAT32) for s in known)))


def _by_sizes(x: Tensor, axes: Sequence[int], sizes: Tensor, policy: str) -> list[_Axis]:
    one_of("keep_aspect_ratio_policy", policy, ("stretch", "not_larger", "not_smaller"))
    old, new = (
        [x.shape[axis] for axis in axes],
        sizes_of(refit(sizes, [len(axes)], "the numbers of its sizes and axes")),
    )
    ratios = list(zip(new, old, strict=True))
    if policy != "stretch":
        top, bottom = ratios[0]
        for a, b in ratios[1:]:
            better = dims.at_least(*(top * b, a * bottom)[:: 1 if policy == "not_larger" else -1])
            top, bottom = choose(better, a, top), choose(better, b, bottom)
        ratios = [(top, bottom)] * len(axes)
        new = tuple(dims.div(2 * size * top + bottom, 2 * bottom) for size in old)
    for a, b in zip(old, new, strict=True):
        require(dims.maximum(dims.at_least(a, 1), dims.equal(b, 0)), f"cannot resize an empty axis to {b}")
    scales = (_real(1) if a == b else exact_quotient(_real(a), _real(b)) for a, b in ratios)
    return list(map(_Axis, axes, old, new, scales))


def _nearest(x: Tensor, along: _Axis, rounding: str) -> Tensor:
    axis, scale = along.axis, along.scale
    shape = replaced(x.shape, axis, along.new)
    repeats = (along.transform, rounding) in (("asymmetric", "floor"), ("asymmetric", "simple")) or (
        along.transform in ("half_pixel", "pytorch_half_pixel") and rounding.startswith("round")
    )
    if repeats and scale.op == "const" and scale.data.is_integer() and along.new == along.old * int(scale.data):
        return view(x, shape, lambda i: replaced(i, axis, dims.div(i[axis], int(scale.data))))

    def pixel(i: Shape) -> Expr:
        at = along.source(i[0])
        if rounding == "simple":  # all that there was before opset 11
            return whole(scalar.select(scale < 1, _ROUNDINGS["ceil"](at), _ROUNDINGS["floor"](at)))
        return whole(_ROUNDINGS[rounding](at))

    pixels = generate([along.new], pixel, INT32)
    return view(x, shape, lambda i: replaced(i, axis, scalar.as_index(pixels[i[axis]], along.old)))


def _filtered(x: Tensor, along: _Axis, radius: int, a: float, antialias: bool, exclude_outside: bool) -> Tensor:
    """A weighted sum of neighbours. Antialiasing widens the filter by as much as the axis shrinks."""
    axis, squeeze = along.axis, _real(1)
    taps: Dim = 2 * radius
    if antialias:
        squeeze = scalar.minimum(along.scale, 1)
        taps = dims.maximum(dims.ceil_div(4 * radius * along.old, dims.maximum(2 * along.new - 1, 1)), taps)
    sources = generate([along.new], lambda i: along.source(i[0]), FLOAT32)

    def pixel(i: Shape) -> Expr:
        return whole(scalar.apply("floor", sources[i[0]] - radius / squeeze)) + (i[1] + 1)

    def weight(i: Shape) -> Expr:
        distance = abs(scalar.cast(pixel(i), FLOAT32) - sources[i[0]]) * squeeze
        value = 1 - distance
        if radius == 2:
            value = scalar.select(distance <= 1, cubic_inner(distance, a), cubic_outer(distance, a))
        counts = distance < radius
        return scalar.select(counts & (pixel(i) >= 0) & (pixel(i) < along.old) if exclude_outside else counts, value, 0)

    pixels, weights = generate((along.new, taps), pixel, INT32), generate((along.new, taps), weight, FLOAT32)
    if antialias or exclude_outside:
        totals = reduce("add", weights, [1])
        weights = elementwise(lambda w, total: scalar.select(scalar.equal(total, 0), 0, w / total), weights, totals)

    def term(i: Shape) -> Expr:
        tap, share = (i[axis], i[-1]), scalar.cast(weights[i[axis], i[-1]], x.dtype.wide)
        value = x[replaced(i[:-1], axis, scalar.as_index(pixels[tap], along.old))]
        return scalar.select(scalar.equal(share, 0), 0, value * share)  # a NaN stays out of what it has no share in

    shape = replaced(x.shape, axis, along.new)
    if antialias:
        return reduce("add", generate((*shape, taps), term, x.dtype), [-1], keepdims=False)
    return generate(shape, lambda i: scalar.fold("add", [term((*i, k)) for k in range(2 * radius)]), x.dtype)


def _resample(
    x: Tensor,
    axes: Sequence[_Axis],
    mode: str,
    rounding: str,
    a: float = 0,
    antialias: bool = False,
    exclude_outside: bool = False,
) -> Tensor:
    one_of("mode", mode, _RADII)
    dtype, changing = x.dtype, [along for along in reversed(axes) if along.changes]
    if mode == "nearest" or not changing:
        for along in changing:
            x = _nearest(x, along, rounding)
        return x
    x = x if dtype.is_float else cast(x, FLOAT32)
    for along in changing:
        x = _filtered(x, along, _RADII[mode], a, antialias, exclude_outside)
    if dtype.is_float:
        return x

    def to_integer(value: Expr) -> Expr:
        value = scalar.apply("floor", value + 0.5) if antialias else value
        low, high = (scalar.cast(limit(dtype), FLOAT32) for limit in (scalar.lowest, scalar.highest))
        return scalar.cast(scalar.minimum(scalar.maximum(value, low), high), dtype)

    return elementwise(to_integer, x, dtype=dtype)


def _extrapolated(x: Tensor, along: _Axis, fill: float) -> Tensor:
    def element(i: Shape) -> Expr:
        at = along.source(i[along.axis])
        return scalar.select((at < 0) | (at > along.old - 1), scalar.cast(fill, x.dtype), x[i])

    return generate(x.shape, element, x.dtype)


def _unless_empty(x: Tensor | None) -> Tensor | None:
    """Opset 11 has no other way to leave an input out."""
    return None if x is None or (not is_late(x.size) and decide(dims.equal(x.size, 0), likely=False)) else x


@operator("Resize", since=11)
def resize(
    x: Tensor,
    roi: Tensor | None = None,
    scales: Tensor | None = None,
    sizes: Tensor | None = None,
    *,
    antialias: int = 0,
    axes: Sequence[int] = (),
    coordinate_transformation_mode: str = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: str = "stretch",
    mode: str = "nearest",
    nearest_mode: str = "round_prefer_floor",
) -> Tensor:
    one_of("coordinate_transformation_mode", coordinate_transformation_mode, _TRANSFORMS)
    one_of("nearest_mode", nearest_mode, _ROUNDINGS)
    axes = [axis_of(axis, x.rank) for axis in axes or range(x.rank)]
    if len(set(axes)) < len(axes):
        raise InvalidModel(f"the axes {axes} repeat")
    roi, scales, sizes = map(_unless_empty, (roi, scales, sizes))
    if sizes and not scales:
        plan = _by_sizes(x, axes, sizes, keep_aspect_ratio_policy)
    elif scales and not sizes:
        plan = _by_scales(x, axes, scales)
    else:
        raise InvalidModel("it needs either scales or sizes")
    plan = [along._replace(transform=coordinate_transformation_mode) for along in plan]
    cropped = roi if coordinate_transformation_mode == _CROP else None
    if cropped:
        box = cast(refit(cropped, [2 * len(axes)], "the sizes of its roi and of two corners"), FLOAT32)
        plan = [along._replace(crop=(box[k], box[k + len(axes)])) for k, along in enumerate(plan)]
    y = _resample(x, plan, mode, nearest_mode, cubic_coeff_a, bool(antialias), bool(exclude_outside))
    for along in plan if cropped else ():
        y = _extrapolated(y, along, extrapolation_value) if along.changes else y
    return y


@operator("Resize", since=10)
@operator("Upsample", since=9)
def upsample(x: Tensor, scales: Tensor, *, mode: str = "nearest") -> Tensor:
    one_of("mode", mode, ("nearest", "linear"))
    return _resample(x, _by_scales(x, range(x.rank), scales), mode, "simple")


@operator("Upsample", since=7)
def upsample_by_attribute(x: Tensor, *, scales: Sequence[float], mode: str = "nearest") -> Tensor:
    return upsample(x, constant(scales, FLOAT32), mode=mode)
