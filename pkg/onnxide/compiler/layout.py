"""How a stored tensor lies in its buffer.

A kernel stores its result in the order in which it has the data, so a convolution's output stays channels-last
and no transposition is ever run on the way to the next.
"""

from typing import NamedTuple, TypeVar

from onnxide.ir import dims
from onnxide.ir.dtypes import DType
from onnxide.ir.graph import Tensor
from onnxide.ir.poly import Atom, Dim, Shape, inputs_of

Item = TypeVar("Item")


class Layout(NamedTuple):
    dtype: DType  # intermediates are wide, which spares threads from sharing a word and float16 from overflowing
    shape: Shape  # with any spare capacity
    order: tuple[int, ...]  # the axes, slowest first

    def offset(self, index: Shape) -> Dim:
        return dims.ravel(permuted(index, self.order), permuted(self.shape, self.order))

    @property
    def size(self) -> Dim:
        return dims.product(self.shape)

    @property
    def bytes(self) -> Dim:
        return self.size * self.dtype.itemsize


def row_major(x: Tensor) -> Layout:
    return Layout(x.dtype.held, x.shape, tuple(range(x.rank)))


def permuted(items: tuple[Item, ...], order: tuple[int, ...]) -> tuple[Item, ...]:
    return tuple([items[axis] for axis in order])


def stride(offset: Dim, variable: Dim) -> int:
    """About how far an offset moves with one step of a variable."""
    moving = inputs_of(variable)

    def at(step: int) -> int:
        def leaf(each: Atom) -> int:
            return dims.TYPICAL_SIZE if each.kind == "symbol" else step * (each in moving)

        position: int = dims.evaluate(offset, leaf)
        return position

    return abs(at(1) - at(0))


def order_like(offset: Dim, variables: Shape) -> tuple[int, ...]:
    """The order of looping over the variables that walks through this offset most nearly in sequence."""
    strides = [stride(offset, variable) for variable in variables]
    if any(step == 0 and variable != 0 for step, variable in zip(strides, variables, strict=True)):
        return tuple(range(len(variables)))
    return tuple(sorted(range(len(variables)), key=lambda axis: -strides[axis]))
