"""Loops for operators that iterate. A step gets its number and the state, and gives the next state."""

from collections.abc import Callable, Sequence

from onnxide.ir import control
from onnxide.ir.dtypes import BOOL
from onnxide.ir.graph import Tensor
from onnxide.ir.pointwise import constant
from onnxide.ir.poly import Dim
from onnxide.ir.values import dim_of

State = Sequence[Tensor]


def repeat(times: Dim, state: State, step: Callable[[Dim, State], State]) -> State:
    """Takes no read-back."""
    return repeat_while(times, state, lambda number, now: (constant(True, BOOL), step(number, now)))


def repeat_while(most: Dim, state: State, step: Callable[[Dim, State], tuple[Tensor, State]]) -> State:
    """A step first tells whether to go on, which is read back."""
    return control.loop(most, None, state, lambda number, now: (*step(dim_of(number), now), []))
