"""Operators that extend, repeat or blank parts of a tensor."""

from collections.abc import Callable, Sequence

from onnxide.errors import InvalidModel
from onnxide.ir import dims, scalar, views
from onnxide.ir.dtypes import STRING
from onnxide.ir.graph import Tensor
from onnxide.ir.guards import require
from onnxide.ir.pointwise import constant, generate
from onnxide.ir.poly import Dim, Shape
from onnxide.ir.scalar import Expr
from onnxide.ir.values import as_size, dims_of, ints_of, sizes_of
from onnxide.ir.views import axis_of, narrow, refit, reshape, view
from onnxide.ops.registry import operator


def _reflected(i: Dim, size: Dim) -> Dim:
    period = dims.maximum(2 * size - 2, 1)
    return dims.minimum(dims.mod(i, period), period - dims.mod(i, period))


# Where each mode finds the element for an index outside [0, size).
_SOURCES: dict[str, Callable[[Dim, Dim], Dim]] = {
    "edge": lambda i, size: dims.clamp(i, 0, size - 1),
    "reflect": _reflected,
    "wrap": dims.mod,
}


def _blank(x: Tensor) -> Expr:
    return scalar.const("" if x.dtype is STRING else 0, x.dtype.wide)


def _distinct_axes(axes: Sequence[int], rank: int) -> list[int]:
    found = [axis_of(axis, rank) for axis in axes]
    if len(set(found)) < len(found):
        raise InvalidModel(f"the axes {list(axes)} repeat")
    return found


def _pad(x: Tensor, pads: Sequence[Dim], axes: Sequence[int], mode: str, value: Expr) -> Tensor:
    if mode != "constant" and mode not in _SOURCES:
        raise InvalidModel(f"mode must be 'constant', 'reflect', 'edge' or 'wrap', not {mode!r}")
    if len(pads) != 2 * len(axes):
        raise InvalidModel(f"it needs {2 * len(axes)} pads, not {list(pads)}")
    before, after = list[Dim]([0] * x.rank), list[Dim]([0] * x.rank)
    for axis, start, end in zip(_distinct_axes(axes, x.rank), pads, pads[len(axes) :], strict=False):
        before[axis], after[axis] = start, end
        as_size(x.shape[axis] + start + end)
        if mode != "constant" and (start, end) != (0, 0):
            x = _extended(x, axis, start, end, _SOURCES[mode])
    return views.pad(x, before, after, value) if mode == "constant" else x


def _extended(x: Tensor, axis: int, before: Dim, after: Dim, source: Callable[[Dim, Dim], Dim]) -> Tensor:
    """Negative amounts cut first."""
    total = as_size(x.shape[axis] + before + after)
    kept = as_size(x.shape[axis] + dims.minimum(before, 0) + dims.minimum(after, 0))
    shape = views.replaced(x.shape, axis, total)
    require(dims.at_least(kept + dims.equal(dims.product(shape), 0), 1), f"axis {axis} of {x} has nothing to repeat")
    x = narrow(x, axis, dims.maximum(-before, 0), kept)
    return view(x, shape, lambda i: views.replaced(i, axis, source(i[axis] - dims.maximum(before, 0), kept)))


@operator("Pad", since=2)
def pad_by_attributes(x: Tensor, *, pads: Sequence[int], mode: str = "constant", value: float = 0.0) -> Tensor:
    return _pad(x, pads, range(x.rank), mode, constant(value, x.dtype.wide)[()])


@operator("Pad", since=11)
def pad(
    x: Tensor, pads: Tensor, value: Tensor | None = None, axes: Tensor | None = None, *, mode: str = "constant"
) -> Tensor:
    filling = _blank(x) if value is None or value.size == 0 else reshape(value, ())[()]
    return _pad(x, dims_of(pads), range(x.rank) if axes is None else ints_of(axes), mode, filling)


@operator("CenterCropPad")
def center_crop_pad(x: Tensor, shape: Tensor, *, axes: Sequence[int] | None = None) -> Tensor:
    axes = _distinct_axes(range(x.rank) if axes is None else axes, x.rank)
    sizes = sizes_of(refit(shape, [len(axes)], "the numbers of sizes and axes"))
    growth = [size - x.shape[axis] for axis, size in zip(axes, sizes, strict=True)]
    before = [dims.div(dims.maximum(each, 0), 2) - dims.div(dims.maximum(-each, 0), 2) for each in growth]
    return _pad(x, [*before, *(each - b for each, b in zip(growth, before, strict=True))], axes, "constant", _blank(x))


@operator("Tile", since=6)
def tile(x: Tensor, repeats: Tensor) -> Tensor:
    counts = sizes_of(refit(repeats, [x.rank], "the numbers of repeats and axes"))
    shape = [size * count for size, count in zip(x.shape, counts, strict=True)]
    return view(x, shape, lambda index: list(map(dims.mod, index, x.shape)))


@operator("Trilu")
def triangle(x: Tensor, k: Tensor | None = None, *, upper: int = 1) -> Tensor:
    if x.rank < 2:
        raise InvalidModel(f"it needs matrices, not {x}")
    first = scalar.from_dim(0) if k is None else reshape(k, ())[()]

    def element(i: Shape) -> Expr:
        diagonal = scalar.from_dim(i[-1] - i[-2], first.dtype)
        return scalar.select(diagonal >= first if upper else diagonal <= first, x[i], _blank(x))

    return generate(x.shape, element, x.dtype)
