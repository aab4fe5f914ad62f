"""Lists what each block does, in order: kernel launches, stretches of host work, and steps of control."""

from collections import Counter
from collections.abc import Container
from typing import NamedTuple

from onnxide.compiler.describing import Describer, Launch
from onnxide.compiler.fusion import Group
from onnxide.compiler.pruning import EFFECTS
from onnxide.compiler.rewriting import count_readers
from onnxide.ir.control import arms_of
from onnxide.ir.graph import Graph, Tensor


class HostWork(NamedTuple):
    """Neighbouring host tensors are computed in one call into Python."""

    tensors: tuple[Tensor, ...]
    reads: tuple[int, ...]
    writes: tuple[int, ...]


Item = Launch | HostWork | Tensor


class Schedule(NamedTuple):
    at_load: dict[int, Launch]  # by the tensor that each writes
    blocks: dict[int, list[Item]]
    host_values: Container[int] = ()  # tensors that stay on the host, though their type need not


def schedule(
    graph: Graph, groups: dict[int, Group], on_host: set[int], describer: Describer, bindings: int
) -> Schedule:
    """Groups share a dispatch only if that takes at most `bindings` buffers."""
    readers, blocks = count_readers(graph), dict[int, list[Item]]()

    def visit(number: int) -> None:
        tallies = [graph.tensors[k] for k in graph.blocks[number] if graph.tensors[k].kind == "tally"]
        items = blocks[number] = [
            describer.clear(tallies[first : first + bindings]) for first in range(0, len(tallies), bindings or 1)
        ]
        launching: list[Group] = []
        hosted: list[Tensor] = []

        def flush() -> None:
            if launching:
                items.append(describer.launch(launching))
            if hosted:
                items.append(_host_work(graph, hosted, readers))
            launching.clear()
            hosted.clear()

        for x in (graph.tensors[k] for k in graph.blocks[number] if not graph.tensors[k].static):
            if x.id in groups and x.kind == "scatter":
                flush()
                items.extend(describer.scatter(groups[x.id]))
            elif x.id in groups:
                if not _can_share(launching, groups[x.id], bindings):
                    flush()
                launching.append(groups[x.id])
            elif x.id in on_host:
                if launching:
                    flush()
                hosted.append(x)
            elif x.kind in EFFECTS:
                flush()
                items.append(x)
                for arm in arms_of(x):
                    visit(arm.block)
        flush()

    visit(0)
    return Schedule({k: describer.launch([group]) for k, group in groups.items() if group.root.static}, blocks)


def _can_share(launching: list[Group], group: Group, bindings: int) -> bool:
    """Independent pointwise groups over one shape, such as the appends of keys and values, take one dispatch."""
    together = [*launching, group]
    if not launching or any(each.template or each.reductions or each.tally for each in together):
        return False
    if any(each.shape != group.shape for each in launching):
        return False
    reads = {k for each in together for k in each.reads}
    return not any(each.root.id in reads for each in launching) and len(reads) + len(together) <= bindings


def _host_work(graph: Graph, tensors: list[Tensor], readers: dict[int, int]) -> HostWork:
    own, inputs = {x.id for x in tensors}, [k for x in tensors for k in x.inputs]
    reads = dict.fromkeys(k for k in inputs if k not in own and not graph.tensors[k].static)
    inner = Counter(inputs)
    return HostWork(tuple(tensors), tuple(reads), tuple(x.id for x in tensors if readers[x.id] > inner[x.id]))


def touched(graph: Graph, item: Item) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """(read, written), leaving out what happens inside a step's arms."""
    if not isinstance(item, Tensor):
        return item.reads, item.writes
    reads = tuple(k for k in item.inputs if item.kind != "host" or not graph.tensors[k].static)
    return reads, item.params.results if item.kind in ("branch", "loop", "host") else ()
