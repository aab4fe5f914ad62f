"""The frame of a pass that replaces some tensors: one walk over each block, in order."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from onnxide.ir import dims
from onnxide.ir.control import arms_of
from onnxide.ir.graph import Graph, Tensor


class Absorbed(NamedTuple):
    """Notes on a replacement which other ONNX nodes it does the work of."""

    origins: tuple[int, ...]


def rewrite(graph: Graph, replacement: Callable[[Tensor], Tensor | None]) -> None:
    """What `replacement` builds goes before the tensor, which becomes a view of the result and keeps its id."""
    for number, block in enumerate(graph.blocks):
        graph.blocks[number], graph.open_blocks, graph.known = [], [number], {}
        for k in block:
            x = graph.tensors[k]
            graph.origin = x.origin
            new = replacement(x)
            if new is not None:
                x.kind, x.inputs, x.params, x.idiom = "generate", (new.id,), new[dims.axes(x.shape)], None
                x.reshapes = True
            graph.blocks[number].append(k)
    graph.open_blocks, graph.origin = [0], -1


def count_readers(graph: Graph) -> Counter[int]:
    readers = Counter(x.id for x in graph.outputs.values())
    for x in graph.live():
        readers.update(x.inputs)
        for arm in arms_of(x):
            readers.update(arm.outputs)
    return readers
