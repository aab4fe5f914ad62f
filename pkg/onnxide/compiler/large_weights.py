"""Splits a weight that is larger than one binding into parts, which kernels then choose between as they load."""

import functools

from onnxide.compiler.rewriting import rewrite
from onnxide.ir import dims
from onnxide.ir.dtypes import Array
from onnxide.ir.graph import Graph, Stored, Tensor
from onnxide.ir.views import concat, reshape

ALIGNMENT = 256  # elements, so that no vector straddles two parts


def split_large_weights(graph: Graph, binding_bytes: int) -> None:
    def replacement(x: Tensor) -> Tensor | None:
        count, most = dims.typical(x.size), binding_bytes // x.dtype.itemsize // ALIGNMENT * ALIGNMENT
        if x.kind not in ("weight", "packed") or count * x.dtype.itemsize <= binding_bytes or x.dtype.on_host:
            return None
        if x.kind == "packed":  # it stays a view of the parts
            return graph.tensors[x.inputs[0]]
        parts = []
        for first in range(0, count, most):
            last = min(first + most, count)
            read = functools.partial(_read_part, x.params, first, last)
            stored = Stored(x.params.file, x.params.offset + first * x.dtype.itemsize, read)
            parts.append(graph.add(Tensor("weight", x.dtype, (last - first,), params=stored, static=True)))
        return reshape(concat(parts, 0), x.shape)

    if any(x.static and dims.typical(x.size) * x.dtype.itemsize > binding_bytes for x in graph.tensors):
        rewrite(graph, replacement)


def _read_part(whole: Stored, first: int, last: int) -> Array:
    return whole.read().reshape(-1)[first:last]
