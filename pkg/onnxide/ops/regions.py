"""Pooling over regions of interest. Bins differ in size, so all run over the largest, which is read back."""

from onnxide.errors import InvalidModel
from onnxide.ir import scalar
from onnxide.ir.dtypes import INT32
from onnxide.ir.graph import Tensor
from onnxide.ir.pointwise import cast, generate
from onnxide.ir.poly import Shape
from onnxide.ir.reductions import reduce
from onnxide.ir.scalar import Expr, exact_quotient
from onnxide.ir.values import check_range, sizes_of
from onnxide.ir.views import narrow, refit
from onnxide.ops.attributes import one_of
from onnxide.ops.convolution import Ints
from onnxide.ops.registry import operator
from onnxide.ops.sampling import border, interpolate, whole


def _checked(x: Tensor, rois: Tensor, width: int, bins: Ints) -> Tensor:
    if (x.rank, rois.rank) != (4, 2) or len(bins) != 2 or min(bins) < 1:
        raise InvalidModel(f"cannot pool the regions {rois} of {x} to {list(bins)}")
    return refit(rois, (rois.shape[0], width), "the shapes of its regions and of a list of boxes")


def _largest(counts: Tensor) -> Shape:
    """For each of the two axes, which come last."""
    most = reduce("max", counts, range(counts.rank - 1), keepdims=False)
    return sizes_of(generate([2], lambda i: scalar.maximum(most[i], 1), INT32))


@operator("RoiAlign", since=16)
def roi_align(
    x: Tensor,
    rois: Tensor,
    batch_indices: Tensor,
    *,
    coordinate_transformation_mode: str = "half_pixel",
    mode: str = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1,
) -> Tensor:
    one_of("mode", mode, ("avg", "max"))
    one_of("coordinate_transformation_mode", coordinate_transformation_mode, ("half_pixel", "output_half_pixel"))
    bins, shifted = (output_height, output_width), coordinate_transformation_mode == "half_pixel"
    rois = _checked(x, rois, 4, bins)
    batch_indices = refit(batch_indices, rois.shape[:1], "the numbers of its batch indices and regions")
    check_range(batch_indices, 0, x.shape[0] - 1, "its batch indices")
    op = "add" if mode == "avg" else "max"

    # Boxes are (x1, y1, x2, y2); all else here is [region, axis], with y first.
    def corner(i: Shape, which: int) -> Expr:
        return rois[i[0], 2 * which + 1 - i[1]] * spatial_scale - 0.5 * shifted

    def bin_size(i: Shape) -> Expr:
        length = corner(i, 1) - corner(i, 0)
        count = scalar.from_dim(bins[0] + i[1] * (bins[1] - bins[0]), length.dtype)
        return exact_quotient(length if shifted else scalar.maximum(length, 1), count)

    def sample_count(i: Shape) -> Expr:
        return scalar.const(sampling_ratio, INT32) if sampling_ratio > 0 else whole(scalar.apply("ceil", sizes[i]))

    sizes = generate((rois.shape[0], 2), bin_size, rois.dtype)
    counts = generate(sizes.shape, sample_count, INT32)

    def sample(i: Shape) -> Expr:
        point, wanted, inside = [], [], []
        for axis, size in enumerate(x.shape[2:]):
            own, nth = (i[0], axis), scalar.from_dim(i[4 + axis], rois.dtype.wide)
            step = sizes[own] / scalar.cast(counts[own], nth.dtype)
            at = corner(own, 0) + sizes[own] * i[2 + axis] + (nth + 0.5) * step
            wanted.append(counts[own] > i[4 + axis])
            inside.append((at >= -1) & (at <= size))
            point.append(scalar.minimum(scalar.maximum(at, 0), size - 1))
        image = scalar.as_index(batch_indices[i[0]], x.shape[0])
        value = scalar.select(inside[0] & inside[1], interpolate(x, (image, i[1]), point, edge=border, op=op), 0)
        return scalar.select(wanted[0] & wanted[1], value, scalar.neutral(op, x.dtype))

    most = (sampling_ratio,) * 2 if sampling_ratio > 0 else _largest(counts)
    pooled = reduce(op, generate((rois.shape[0], x.shape[1], *bins, *most), sample, x.dtype), [4, 5], keepdims=False)

    def element(i: Shape) -> Expr:
        rows, columns = counts[i[0], 0], counts[i[0], 1]
        value = pooled[i] / scalar.cast(rows * columns, x.dtype.wide) if mode == "avg" else pooled[i]
        return scalar.select((rows > 0) & (columns > 0), value, 0)

    return generate(pooled.shape, element, x.dtype)


@operator("RoiAlign", since=10)
def roi_align_unshifted(
    x: Tensor,
    rois: Tensor,
    batch_indices: Tensor,
    *,
    mode: str = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1,
) -> Tensor:
    return roi_align(
        x,
        rois,
        batch_indices,
        coordinate_transformation_mode="output_half_pixel",
        mode=mode,
        output_height=output_height,
        output_width=output_width,
        sampling_ratio=sampling_ratio,
        spatial_scale=spatial_scale,
    )


@operator("MaxRoiPool")
def max_roi_pool(x: Tensor, rois: Tensor, *, pooled_shape: Ints, spatial_scale: float = 1) -> Tensor:
    rois = _checked(x, rois, 5, pooled_shape)
    images = cast(narrow(rois, 1, 0, 1), INT32)
    check_range(images, 0, x.shape[0] - 1, "its batch indices")

    def corner(region: Shape, column: int) -> Expr:
        at = rois[*region, column] * spatial_scale
        size = whole(scalar.apply("floor", abs(at) + 0.5))  # halves go away from zero
        return scalar.select(at < 0, -size, size)

    def edges(axis: int, rounding: str) -> Tensor:
        """[region, bin]: the floor of where each bin starts, or the ceiling of where it ends."""

        def element(i: Shape) -> Expr:
            start = corner(i[:1], 2 - axis)
            length = scalar.cast(scalar.maximum(corner(i[:1], 4 - axis) - start + 1, 1), rois.dtype.wide)
            edge = exact_quotient(length, scalar.const(pooled_shape[axis], length.dtype)) * (
                i[1] + (rounding == "ceil")
            )
            return scalar.minimum(scalar.maximum(whole(scalar.apply(rounding, edge)) + start, 0), x.shape[2 + axis])

        return generate((rois.shape[0], pooled_shape[axis]), element, INT32)

    (top, bottom), (left, right) = ((edges(axis, "floor"), edges(axis, "ceil")) for axis in (0, 1))
    shape = (rois.shape[0], x.shape[1], *pooled_shape)

    def extent(i: Shape) -> Expr:
        return scalar.select(scalar.equal(i[3], 0), bottom[i[:2]] - top[i[:2]], right[i[0], i[2]] - left[i[0], i[2]])

    def pixel(i: Shape) -> Expr:
        rows, columns = (i[0], i[2]), (i[0], i[3])
        at = images[i[0], 0], top[rows] + i[4], left[columns] + i[5]
        n, row, column = map(scalar.as_index, at, (x.shape[0], *x.shape[2:]))
        empty = (bottom[rows] <= top[rows]) | (right[columns] <= left[columns])
        beyond = scalar.select(empty, 0, scalar.lowest(x.dtype))
        return scalar.select((at[1] < bottom[rows]) & (at[2] < right[columns]), x[n, i[1], row, column], beyond)

    most = _largest(generate((shape[0], *pooled_shape, 2), extent, INT32))
    return reduce("max", generate((*shape, *most), pixel, x.dtype), [4, 5], keepdims=False)
