"""Reading an image between its pixels, at points that are data."""

from collections.abc import Callable, Sequence

from onnxide.errors import InvalidModel
from onnxide.ir import dims, scalar
from onnxide.ir.dtypes import INT32
from onnxide.ir.graph import Tensor
from onnxide.ir.pointwise import generate
from onnxide.ir.poly import Dim, Shape
from onnxide.ir.scalar import Expr
from onnxide.ir.values import sizes_of
from onnxide.ir.views import refit
from onnxide.ops.attributes import one_of
from onnxide.ops.registry import operator

Taps = list[tuple[Expr, Expr]]  # (pixel, weight) along one axis
Edge = Callable[[Expr, Dim], Expr]  # from a pixel and the axis's size to the pixel that stands in for it

CUBIC_COEFFICIENT = -0.75


def whole(x: Expr) -> Expr:
    """A whole number as an int32, kept far enough from overflow to add to."""
    return scalar.cast(scalar.maximum(scalar.minimum(x, 2**30), -(2**30)), INT32)


def cubic_inner(distance: Expr, a: float) -> Expr:
    """Keys' kernel for a distance up to 1."""
    return ((a + 2) * distance - (a + 3)) * distance * distance + 1


def cubic_outer(distance: Expr, a: float) -> Expr:
    """From 1 to 2."""
    return a * (distance - 1) * (distance - 2) * (distance - 2)


def taps_around(coordinate: Expr, mode: str) -> Taps:
    if mode == "nearest":
        return [(whole(scalar.apply("round", coordinate)), scalar.const(1, coordinate.dtype))]
    below = scalar.apply("floor", coordinate)
    pixel, t, a = whole(below), coordinate - below, CUBIC_COEFFICIENT
    if mode == "linear":
        return [(pixel, 1 - t), (pixel + 1, t)]
    weights = cubic_outer(1 + t, a), cubic_inner(t, a), cubic_inner(1 - t, a), cubic_outer(2 - t, a)
    return [(pixel + (k - 1), weight) for k, weight in enumerate(weights)]


def interpolate(
    x: Tensor, leading: Shape, point: Sequence[Expr], mode: str = "linear", edge: Edge | None = None, op: str = "add"
) -> Expr:
    """`x[*leading, *point]`. Beyond the image it is zero, unless there is an `edge`."""
    if not point:
        return x[leading]
    size, terms = x.shape[len(leading)], []
    for pixel, weight in taps_around(point[0], mode):
        index = scalar.as_index(edge(pixel, size) if edge else pixel, size)
        term = scalar.cast(interpolate(x, (*leading, index), point[1:], mode, edge, op), weight.dtype) * weight
        terms.append(term if edge else scalar.select((pixel >= 0) & (pixel < size), term, 0))
    return scalar.fold(op, terms)


def border(pixel: Expr, size: Dim) -> Expr:
    return pixel  # every index is clamped


def _mirror_at_centres(pixel: Expr, size: Dim) -> Expr:
    period = dims.maximum(2 * size - 2, 1)
    folded = scalar.apply("rem", abs(pixel), period)
    return scalar.minimum(folded, scalar.from_dim(period) - folded)


def _mirror_at_edges(pixel: Expr, size: Dim) -> Expr:
    folded = scalar.apply("rem", scalar.maximum(pixel, -1 - pixel), 2 * size)
    return scalar.minimum(folded, scalar.from_dim(2 * size - 1) - folded)


@operator("GridSample", since=16)
def grid_sample(
    x: Tensor, grid: Tensor, *, align_corners: int = 0, mode: str = "linear", padding_mode: str = "zeros"
) -> Tensor:
    edges = {"zeros": None, "border": border, "reflection": _mirror_at_centres if align_corners else _mirror_at_edges}
    one_of("padding_mode", padding_mode, edges)
    one_of("mode", mode, ("linear", "nearest", "cubic", "bilinear", "bicubic"))  # the last two until opset 20
    if not 2 < x.rank == grid.rank or not grid.dtype.is_float:
        raise InvalidModel(f"cannot sample {x} on a grid of {grid}")
    grid = refit(
        grid, (x.shape[0], *grid.shape[1:-1], x.rank - 2), "the shapes of its grid and of a grid for its input"
    )

    def element(i: Shape) -> Expr:
        point = []
        for axis, size in enumerate(x.shape[2:]):
            shifted = grid[i[0], *i[2:], x.rank - 3 - axis] + 1
            point.append(shifted * 0.5 * (size - 1) if align_corners else (shifted * size - 1) * 0.5)
        return scalar.cast(interpolate(x, i[:2], point, mode.removeprefix("bi"), edges[padding_mode]), x.dtype)

    return generate((*x.shape[:2], *grid.shape[1:-1]), element, x.dtype)


@operator("AffineGrid", since=20)
def affine_grid(theta: Tensor, size: Tensor, *, align_corners: int = 0) -> Tensor:
    shape = sizes_of(size)
    if len(shape) not in (4, 5):
        raise InvalidModel(f"its size must have 4 or 5 numbers, not {list(shape)}")
    space = shape[2:]
    theta = refit(theta, (shape[0], len(space), len(space) + 1), "the shapes of theta and of a transform for its size")

    def normalised(i: Dim, count: Dim) -> Expr:
        steps, span = (2 * i, dims.maximum(count - 1, 1)) if align_corners else (2 * i + 1, count)
        return scalar.from_dim(steps, theta.dtype.wide) / span - 1

    def element(i: Shape) -> Expr:
        point = list(map(normalised, i[1:-1], space))[::-1]
        return sum((theta[i[0], i[-1], k] * each for k, each in enumerate(point)), theta[i[0], i[-1], len(space)])

    return generate((shape[0], *space, len(space)), element, theta.dtype)
