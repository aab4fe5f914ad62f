"""Lets the kernel that stores a tensor also find how far its elements reach, which dynamic quantisation asks for."""

from collections.abc import Container

from onnxide.compiler.boundaries import needs_host
from onnxide.compiler.rewriting import rewrite
from onnxide.ir.dtypes import FLOAT32
from onnxide.ir.graph import Graph, Tensor
from onnxide.ir.reductions import Reach
from onnxide.ir.views import Joined

# One kernel writes each of these whole.
_TALLIED = ("generate", "reduce", "scan", "matmul", "attention")


def tally_reaches(graph: Graph, cpu_origins: Container[int]) -> None:
    """A "tally" has no kernel of its own. It is cleared at the start of its block, and raised by its input's."""

    def replacement(x: Tensor) -> Tensor | None:
        if not isinstance(x.idiom, Reach) or x.static or x.origin in cpu_origins:
            return None
        source = graph.tensors[x.idiom.source]
        while source.reshapes and graph.tensors[source.inputs[0]].dtype is FLOAT32:
            source = graph.tensors[source.inputs[0]]
        if source.kind not in _TALLIED or source.static or source.elements or source.block != x.block:
            return None
        if source.origin in cpu_origins or needs_host(graph, source) or isinstance(source.idiom, Joined):
            return None  # of a cache, only the new rows are written
        return graph.pure("tally", x.dtype, x.shape, (source.id,), None)

    if any(isinstance(x.idiom, Reach) for x in graph.tensors):
        rewrite(graph, replacement)
