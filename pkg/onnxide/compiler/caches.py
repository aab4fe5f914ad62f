"""Finds outputs that are a feed with rows appended, such as a decoder's keys, so that a run writes just those."""

from typing import NamedTuple

from onnxide.compiler.pruning import EFFECTS
from onnxide.compiler.rewriting import count_readers
from onnxide.ir import dims
from onnxide.ir.graph import Graph, Tensor
from onnxide.ir.guards import is_late
from onnxide.ir.poly import Dim
from onnxide.ir.views import Joined, viewed


class Cache(NamedTuple):
    """Its buffer has room for `capacity` rows along the second to last axis."""

    feed: Tensor
    past: Dim
    capacity: Dim


def find_caches(graph: Graph, on_host: set[int]) -> dict[int, Cache]:
    """Turns each such output into an "append" of its new rows."""
    readers, caches = count_readers(graph), {}
    capacities: dict[tuple[Dim, Dim], Dim] = {}
    outputs = list(graph.outputs.values())
    # Only kernels can read a buffer with spare capacity.
    steps = (x for x in graph.live() if x.id in on_host or x.kind in EFFECTS)
    exposed_to_steps = on_host.union(*(step.inputs for step in steps))
    for x in outputs:
        if not isinstance(x.idiom, Joined) or len(x.idiom.parts) != 2 or x.idiom.axis != x.rank - 2 or x.rank < 3:
            continue
        past, new = (graph.tensors[k] for k in x.idiom.parts)
        feed = past
        while viewed(feed) and readers[feed.id] == 1 and feed.expr.data[1] == dims.axes(feed.shape):
            feed = graph.tensors[feed.inputs[0]]
        if feed.kind != "feed" or readers[feed.id] != 1 or isinstance(past.shape[-2], int) or outputs.count(x) > 1:
            continue
        if (
            x.id in exposed_to_steps
            or not dims.divides(4, x.shape[-1] * x.dtype.itemsize)
            or is_late(*x.shape)
            or x.inputs != (past.id, new.id)
        ):
            continue
        # Caches of one length share a capacity, and so their layers share shaders.
        capacity = capacities.setdefault((past.shape[-2], x.shape[-2]), dims.symbol(f"capacity{len(capacities)}'"))
        x.kind, x.inputs, x.params = "append", (new.id,), None
        caches[x.id] = Cache(feed, past.shape[-2], capacity)
    return caches
