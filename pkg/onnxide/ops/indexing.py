"""Operators that read a tensor at computed positions, or find positions."""

from onnxide.errors import InvalidModel
from onnxide.ir import dims, scalar
from onnxide.ir.dtypes import BOOL, INT32, INT64
from onnxide.ir.graph import Tensor
from onnxide.ir.pointwise import cast, generate
from onnxide.ir.poly import Dim, Shape
from onnxide.ir.reductions import reduce, scan
from onnxide.ir.scalar import Expr
from onnxide.ir.values import check_range, read_back
from onnxide.ir.views import axis_of, replaced, reshape
from onnxide.ops.registry import operator


def check_indices(indices: Tensor, size: Dim) -> None:
    if indices.dtype not in (INT32, INT64):
        raise InvalidModel(f"its indices are {indices.dtype}, not int32 or int64")
    check_range(indices, -size, size - 1, "its indices")


def position(index: Expr, size: Dim) -> Dim:
    """An index that `check_indices` has seen. A negative one counts from the end."""
    index = scalar.cast(index, INT32)
    return scalar.as_index(scalar.select(index < 0, index + size, index), size)


@operator("Gather")
def gather(x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    axis = axis_of(axis, x.rank)
    size, end = x.shape[axis], axis + indices.rank
    check_indices(indices, size)
    shape = replaced(x.shape, axis, *indices.shape)
    return generate(shape, lambda i: x[*i[:axis], position(indices[i[axis:end]], size), *i[end:]], x.dtype)


def compacted(flags: Tensor) -> Tensor:
    """The positions of the true elements of a vector. Their number is read back."""
    ones, [length] = cast(flags, INT32), flags.shape
    counts = scan("add", ones, 0)
    [found] = read_back(reduce("add", ones, [0]), signed=False)

    # The n-th position is the number of counts that are at most n: a binary search, one bit a step.
    def refine(known: Tensor, bit: int) -> Tensor:
        def element(i: Shape) -> Expr:
            probe = known[i] + 2**bit
            return scalar.select(
                (probe <= length) & (counts[scalar.as_index(probe - 1, length)] <= i[0]), probe, known[i]
            )

        return generate([found], element, INT32)

    known = generate([found], lambda _: scalar.const(0, INT32), INT32)
    for bit in reversed(range(length.bit_length() if isinstance(length, int) else 30)):
        known = refine(known, bit)
    return known


@operator("NonZero")
def non_zero(x: Tensor) -> Tensor:
    shape = x.shape or (1,)
    positions = compacted(reshape(cast(x, BOOL), [x.size]))

    def element(i: Shape) -> Expr:
        first, *others = dims.unravel(scalar.as_index(positions[i[1]], x.size), shape)
        coordinate = scalar.from_dim(first)
        for axis, other in enumerate(others, 1):
            coordinate = scalar.select(scalar.equal(i[0], axis), other, coordinate)
        return scalar.cast(coordinate, INT64)

    return generate([len(shape), *positions.shape], element, INT64)
