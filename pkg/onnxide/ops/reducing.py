"""The Reduce family."""

from collections.abc import Callable, Sequence

from onnxide.ir.graph import Tensor
from onnxide.ir.reductions import mean, reduce
from onnxide.ir.values import ints_of
from onnxide.ops.registry import operator

Reducer = Callable[[Tensor, Sequence[int], bool], Tensor]


def _define(name: str, reducer: Reducer, axes_input_since: int = 18) -> None:
    @operator(name)
    def by_attribute(x: Tensor, *, axes: Sequence[int] = (), keepdims: int = 1) -> Tensor:
        return reducer(x, axes or range(x.rank), bool(keepdims))

    @operator(name, since=axes_input_since)
    def by_input(x: Tensor, axes: Tensor | None = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0) -> Tensor:
        given = () if axes is None else ints_of(axes)
        return reducer(x, given if given or noop_with_empty_axes else range(x.rank), bool(keepdims))


def _by(op: str) -> Reducer:
    return lambda x, axes, keepdims: reduce(op, x, axes, keepdims)


_define("ReduceSum", _by("add"), axes_input_since=13)
_define("ReduceProd", _by("mul"))
_define("ReduceMax", _by("max"))
_define("ReduceMin", _by("min"))
_define("ReduceMean", mean)
