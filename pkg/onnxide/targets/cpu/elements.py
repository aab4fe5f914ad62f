"""Evaluates a scalar expression for all the elements of a tensor at once, with an array axis for each variable."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from onnxide.ir import dims, scalar_numpy
from onnxide.ir.dtypes import Array
from onnxide.ir.poly import Atom, Dim, Poly, terms_of
from onnxide.ir.scalar import Expr

_COMBINE: dict[str, Callable[[Any, Any], Any]] = {
    "div": np.floor_divide,
    "mod": np.mod,
    "min": np.minimum,
    "max": np.maximum,
}


def size_of(dim: Dim, symbols: Mapping[str, int]) -> int:
    size: int = dims.evaluate(dim, lambda leaf: symbols.get(leaf.args[0], 0))
    return size


def _axis(variable: Atom) -> int:
    return int(variable.args[0].removeprefix("i"))


class Elements:
    def __init__(self, shape: tuple[int, ...], symbols: Mapping[str, int], tensor: Callable[[int], Array]) -> None:
        self._shape, self._symbols, self._tensor = shape, symbols, tensor
        self._done: dict[Expr, Any] = {}
        self._probes: dict[Atom, Any] = {}

    def __call__(self, x: Expr) -> Any:
        if x not in self._done:
            if x.op == "const":
                self._done[x] = np.asarray(x.data, x.dtype.numpy)
            elif x.op == "dim":
                self._done[x] = np.asarray(self._index(x.data), x.dtype.numpy)
            elif x.op == "bisect":
                self._done[x] = self._bisect(*x.args)
            elif x.op == "load":
                self._done[x] = np.asarray(self._load(self._tensor(x.data[0]), x.data[1]), x.dtype.numpy)
            else:
                self._done[x] = scalar_numpy.apply(x.op, x.dtype, *map(self, x.args))
        return self._done[x]

    def _bisect(self, holds: Expr, probe: Expr, count: Expr) -> Any:
        variable, low, high = probe.data.atom, np.zeros((), np.int32), self(count)
        for _ in range(int(high).bit_length()):
            middle = self._probes[variable] = (low + high) // 2
            self._done = {x: value for x, value in self._done.items() if variable not in x.inputs}
            passed = self(holds) & (low < high)
            low, high = np.where(passed, middle + 1, low), np.where(passed, high, middle)
        return low

    def _leaf(self, leaf: Atom) -> Any:
        if leaf in self._probes:
            return self._probes[leaf].astype(np.int64)
        if leaf.kind == "symbol":
            return np.int64(self._symbols.get(leaf.args[0], 0))
        if leaf.kind == "value":
            return self(leaf.args[0]).astype(np.int64)
        shape = [size if axis == _axis(leaf) else 1 for axis, size in enumerate(self._shape)]
        return np.arange(self._shape[_axis(leaf)], dtype=np.int64).reshape(shape)

    def _index(self, dim: Dim) -> Any:
        return dims.evaluate(dim, self._leaf, _COMBINE)

    def _load(self, source: Array, index: tuple[Dim, ...]) -> Any:
        if source.size == 0:  # reached only on the side of a select that is not taken
            return np.zeros((), source.dtype)
        strided = self._strided(source, index)
        if strided is not None:
            return strided
        return source[tuple(np.clip(self._index(i), 0, size - 1) for i, size in zip(index, source.shape, strict=True))]

    def _strided(self, source: Array, index: tuple[Dim, ...]) -> Array | None:
        """The load as a view with no copy, if its index is linear in the variables and stays in range."""
        strides, corner = [0] * len(self._shape), []
        for i, size, stride in zip(index, source.shape, source.strides, strict=True):
            first = below = above = 0
            for monomial, coefficient in terms_of(i).items():
                moving = [factor for factor in monomial if not factor.fixed]
                for factor in monomial:
                    coefficient *= size_of(Poly({(factor,): 1}), self._symbols) if factor.fixed else 1
                if not moving:
                    first += coefficient
                    continue
                if len(moving) > 1 or moving[0].kind != "variable" or moving[0] in self._probes:
                    return None
                reach = coefficient * (self._shape[_axis(moving[0])] - 1)
                below, above = below + min(reach, 0), above + max(reach, 0)
                strides[_axis(moving[0])] += coefficient * stride if reach else 0
            if first + below < 0 or first + above >= size:
                return None
            corner.append(slice(first, first + 1))
        if source.dtype == object:
            return None
        shape = [size if stride else 1 for size, stride in zip(self._shape, strides, strict=True)]
        return np.lib.stride_tricks.as_strided(
            source[tuple(corner)] if corner else source, shape, strides, writeable=False
        )
