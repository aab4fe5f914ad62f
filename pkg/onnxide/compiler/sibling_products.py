"""Merges products of one input with several weights, such as Q, K and V, into one wider product. Maps that follow
each of them alike, such as a scale and a bias, are merged too, and so become its store hook."""

import itertools
from collections.abc import Callable, Container, Sequence

from onnxide.compiler.boundaries import needs_host
from onnxide.compiler.rewriting import Absorbed, count_readers, rewrite
from onnxide.ir import dims, scalar
from onnxide.ir.dtypes import DType
from onnxide.ir.graph import Graph, Tensor
from onnxide.ir.kernels import Limits
from onnxide.ir.pointwise import generate
from onnxide.ir.poly import Shape, inputs_of
from onnxide.ir.products import OF_BYTES, byte_product, matmul
from onnxide.ir.views import concat, narrow, prepacked, reshape

LONGEST_GATE = 8
LONGEST_EPILOGUE = 8
# How many maps deep the operands of siblings are compared.
DEEPEST_OPERAND = 3

Siblings = tuple[Tensor, ...]
Join = Callable[[Sequence[Tensor]], Tensor]


def merge_sibling_products(graph: Graph, cpu_origins: Container[int], limits: Limits) -> None:
    families: dict[tuple[object, ...], list[Tensor]] = {}
    for x in graph.live():
        if x.kind == "matmul" and x.rank == 2 and not x.static and x.origin not in cpu_origins:
            weights = graph.tensors[x.inputs[1]]
            # Whole vectors keep the later siblings' loads aligned.
            if weights.static and dims.divides(4, x.shape[1]):
                recipe = (_recipe(graph, weights)[0] or weights.id) if weights.kind == "generate" else None
                families.setdefault((x.block, x.params, x.inputs[0], weights.dtype, recipe), []).append(x)
    by_first = {family[0].id: tuple(family) for family in families.values() if _worth_merging(graph, family, limits)}
    if not by_first:
        return
    merger, parts = _Merger(graph, cpu_origins), dict[int, Tensor]()

    def replacement(x: Tensor) -> Tensor | None:
        if x.id in by_first:
            parts.update(merger.merge(by_first[x.id]))
        return parts.get(x.id)

    rewrite(graph, replacement)


def _worth_merging(graph: Graph, family: list[Tensor], limits: Limits) -> bool:
    """Weights that are rearranged at load are a convolution's, whose results want their own epilogues."""
    weights = [graph.tensors[x.inputs[1]] for x in family]
    room = sum(dims.typical(each.size) * each.dtype.itemsize for each in weights)
    return len(family) > 1 and room <= limits.binding_bytes and all(each.kind != "packed" for each in weights)


def _recipe(graph: Graph, x: Tensor) -> tuple[object, list[Tensor]]:
    """For a map that treats all columns alike: how, in a form that siblings can compare, and the inputs that it reads
    column by column. Siblings must share the other inputs."""
    if x.kind != "generate":
        return None, []
    column = dims.axes(x.shape)[-1]
    others = {load.data[0] for load in x.expr.loads if load.data[1][-1:] != (column,)}
    own = [k for k in x.inputs if k not in others and graph.tensors[k].shape[-1] == x.shape[-1]]

    def unnamed(k: int, dtype: DType, at: Shape) -> scalar.Expr:
        return scalar.load(f"own{own.index(k)}", dtype, at[:-1]) if k in own else scalar.load(k, dtype, at)

    neutral, inputs = scalar.Rewriter({}, unnamed)(x.expr), [graph.tensors[k] for k in own]
    if not neutral.inputs.isdisjoint(inputs_of(column)):
        return None, []
    return (neutral, *((each.dtype, each.shape[:-1]) for each in (x, *inputs))), inputs


class _Merger:
    def __init__(self, graph: Graph, cpu_origins: Container[int]) -> None:
        self._graph, self._cpu_origins = graph, cpu_origins
        self._reader_counts, self._readers = count_readers(graph), dict[int, list[Tensor]]()
        for x in graph.live():
            for k in x.inputs:
                self._readers.setdefault(k, []).append(x)

    def merge(self, family: Siblings) -> dict[int, Tensor]:
        """The views of the merged result, by the tensors that they replace."""
        first, tensors = family[0], self._graph.tensors
        gated = len(family) == 2 and first.shape == family[1].shape and self._meet(*family)
        weights = self._joined(
            tuple(tensors[x.inputs[1]] for x in family), _interleaved if gated else _side_by_side, {}
        )
        merged = (byte_product if first.params == OF_BYTES else matmul)(tensors[first.inputs[0]], weights)
        merged.idiom = Absorbed(tuple(x.origin for x in family))
        for _ in range(0 if gated else LONGEST_EPILOGUE):
            following = tuple(self._readers[x.id][0] for x in family if self._has_one_map(x))
            if len(following) < len(family) or not self._joinable(following, family, first.id):
                break
            family, merged = following, self._joined(following, _side_by_side, {family: merged})
        starts = range(2) if gated else itertools.accumulate([0, *(x.shape[-1] for x in family)])
        return {
            x.id: narrow(merged, -1, start, x.shape[-1], 2 if gated else 1)
            for x, start in zip(family, starts, strict=False)
        }

    def _operands(self, siblings: Siblings) -> list[Siblings] | None:
        """If they are one map of different columns: the tensors that hold those."""
        graph = self._graph
        if any(not x.static and (x.origin in self._cpu_origins or needs_host(graph, x)) for x in siblings):
            return None
        recipes, inputs = zip(*(_recipe(graph, x) for x in siblings), strict=True)
        return list(zip(*inputs, strict=True)) if recipes[0] and len(set(recipes)) == 1 else None

    def _has_one_map(self, x: Tensor) -> bool:
        readers = self._readers.get(x.id, [])
        if len(readers) != 1 or self._reader_counts[x.id] != 1:
            return False
        return (readers[0].block, readers[0].size, readers[0].shape[-1:]) == (x.block, x.size, x.shape[-1:])

    def _joinable(self, siblings: Siblings, merged: Siblings, first: int, depth: int = DEEPEST_OPERAND) -> bool:
        """Whether they can be made from `merged`, weights, and what comes before the tensor `first`."""
        if siblings == merged or all(x.static for x in siblings):
            return True
        operands = self._operands(siblings) if depth else None
        if operands is None or self._waits_for_sizes(siblings[0]):
            return False
        shared = set(siblings[0].inputs) - {each[0].id for each in operands}
        return all(k < first or self._graph.tensors[k].static for k in shared) and all(
            self._joinable(each, merged, first, depth - 1) for each in operands
        )

    def _waits_for_sizes(self, x: Tensor) -> bool:
        """A size that is computed from data may not be known yet where the first product runs."""
        leaves = x.expr.inputs.union(*map(inputs_of, x.shape))
        return any(leaf.args[0] in self._graph.late_symbols for leaf in leaves)

    def _joined(
        self, siblings: Siblings, join: Join, known: dict[Siblings, Tensor], depth: int = DEEPEST_OPERAND
    ) -> Tensor:
        """Weights are joined before the maps that unpack them, so that they stay small."""
        if siblings in known:
            return known[siblings]
        operands, first = self._operands(siblings) if depth else None, siblings[0]
        if operands is None:
            return prepacked(join(siblings))
        sources = {each[0].id: self._joined(each, join, known, depth - 1) for each in operands}

        def load(k: int, dtype: DType, at: Shape) -> scalar.Expr:
            return sources[k][at] if k in sources else scalar.load(k, dtype, at)

        def element(index: Shape) -> scalar.Expr:
            return scalar.Rewriter(dims.binding(dims.axes(first.shape), index), load)(first.expr)

        result = generate((*first.shape[:-1], sum(x.shape[-1] for x in siblings)), element, first.dtype)
        if not result.static:
            result.idiom = Absorbed(tuple(x.origin for x in siblings))
        return result

    def _meet(self, first: Tensor, second: Tensor) -> bool:
        """Whether a few maps combine the two element by element. With columns interleaved, one thread has both."""

        def maps_of(x: Tensor, steps: int = LONGEST_GATE) -> set[int]:
            readers = self._readers.get(x.id, ()) if steps else ()
            maps = (each for each in readers if each.kind == "generate" and each.size == x.size)
            return {x.id}.union(*(maps_of(each, steps - 1) for each in maps))

        return not maps_of(first).isdisjoint(maps_of(second))


def _side_by_side(parts: Sequence[Tensor]) -> Tensor:
    return concat(parts, -1)


def _interleaved(parts: Sequence[Tensor]) -> Tensor:
    shape = parts[0].shape
    return reshape(concat([reshape(part, (*shape, 1)) for part in parts], -1), (*shape[:-1], 2 * shape[-1]))
