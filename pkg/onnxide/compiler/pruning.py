"""Drops what no output, check or size depends on."""

from onnxide.ir.control import arms_of
from onnxide.ir.graph import Graph

EFFECTS = ("read", "require", "check", "branch", "loop", "host", "draw")


def prune(graph: Graph) -> None:
    live = {x.id for x in graph.outputs.values()}
    reached: set[int] = set()

    def sweep(block: int) -> None:
        reached.add(block)
        for k in reversed(graph.blocks[block]):
            x = graph.tensors[k]
            if x.kind in EFFECTS or k in live:
                live.update((k, *x.inputs))
                for arm in arms_of(x):
                    live.update(arm.outputs)
                    sweep(arm.block)

    sweep(0)
    graph.blocks = [[k for k in block if k in live] if n in reached else [] for n, block in enumerate(graph.blocks)]
