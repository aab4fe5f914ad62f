"""Each primitive that computes a tensor, in numpy. Values are held in their wide types, as on a GPU."""

import math
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from onnxide.errors import Unsupported
from onnxide.ir import ceilings, scalar, scalar_numpy
from onnxide.ir.dtypes import Array
from onnxide.ir.graph import Graph, Tensor
from onnxide.ir.products import OF_BYTES
from onnxide.targets.cpu.elements import Elements, size_of


def compute(x: Tensor, symbols: Mapping[str, int], tensor: Callable[[int], Array]) -> Array:
    """The result may be a read-only view of an input."""
    shape = tuple(size_of(size, symbols) for size in x.shape)
    with _room_for(x, shape):
        return _compute(x, shape, symbols, tensor)


@contextmanager
def _room_for(x: Tensor, shape: tuple[int, ...]) -> Iterator[None]:
    ceilings.check_sizes(shape)
    try:
        yield
    except (MemoryError, ValueError) as error:
        # numpy raises ValueError for more bytes than an address can count, which in wasm is 2 GiB.
        if isinstance(error, ValueError) and 8 * math.prod(shape) <= sys.maxsize:
            raise
        raise Unsupported(f"there is not enough memory on the CPU for a tensor of {x.dtype}{list(shape)}") from None


def _compute(x: Tensor, shape: tuple[int, ...], symbols: Mapping[str, int], tensor: Callable[[int], Array]) -> Array:
    wide = x.dtype.wide.numpy
    if x.kind in ("constant", "weight"):
        return np.asarray(x.params if x.kind == "constant" else x.params.read())
    if 0 in shape:
        return np.empty(shape, wide)
    with np.errstate(all="ignore"):
        if x.kind == "symbolic":
            return np.array(list(map(Elements((), symbols, tensor), x.elements or ())), wide).reshape(shape)
        if x.kind in ("generate", "packed"):
            if x.reshapes:
                return tensor(x.inputs[0]).reshape(shape)
            values = np.broadcast_to(Elements(shape, symbols, tensor)(x.expr), shape)
            return np.ascontiguousarray(values) if x.kind == "packed" else values
        first = tensor(x.inputs[0]).astype(wide, copy=False)
        if x.kind == "scatter":
            return _scatter(x.params, first, tensor(x.inputs[1]), tensor(x.inputs[2]))
        if x.kind == "matmul" and x.params == OF_BYTES:
            a, b = (np.ascontiguousarray(each, wide).view(np.int8) for each in (first, tensor(x.inputs[1]).T))
            return np.asarray(a.astype(wide) @ b.T.astype(wide))
        if x.kind == "matmul":
            return np.asarray(first @ tensor(x.inputs[1]).astype(wide, copy=False))
        operation = scalar_numpy.OPERATIONS[x.params if x.kind == "scan" else x.params.op]
        assert isinstance(operation, np.ufunc)
        if x.kind == "scan":
            return np.asarray(operation.accumulate(first, axis=-1, dtype=wide))
        # numpy sums pairwise only along the fastest axis; elsewhere float32 would drift over a long row.
        exact = np.dtype(np.float64) if x.dtype.is_float and x.params.op == "add" else wide
        start = scalar.neutral(x.params.op, x.dtype).data
        return np.asarray(operation.reduce(first, x.params.axes, exact, keepdims=True, initial=start), wide)


def _scatter(op: str, base: Array, positions: Array, updates: Array) -> Array:
    result, inside = base.copy(), (positions >= 0) & (positions < base.size)
    if op == "set":
        result[positions[inside]] = updates[inside]
    else:
        operation = scalar_numpy.OPERATIONS[op]
        assert isinstance(operation, np.ufunc)
        operation.at(result, positions[inside], updates[inside])
    return result


def compute_static(graph: Graph, x: Tensor) -> Array:
    """A tensor that depends only on weights, with everything that it needs."""
    values: dict[int, Array] = {}
    for each in graph.in_order([x.id]):
        values[each.id] = compute(each, {}, values.__getitem__)
    return values[x.id]


def as_output(values: Array, x: Tensor) -> Array:
    """In its own type, and sharing memory with nothing."""
    with np.errstate(all="ignore"), _room_for(x, np.shape(values)):
        return np.array(values, x.dtype.numpy, order="C")
