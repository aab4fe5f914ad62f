"""Merges products of one input with several weights, such as Q, K and V, into one wider product."""

import itertools
from collections.abc import Callable, Container

from onnxide.compiler.rewriting import Absorbed, rewrite
from onnxide.ir import dims, scalar
from onnxide.ir.graph import Graph, Tensor
from onnxide.ir.kernels import Limits
from onnxide.ir.pointwise import generate
from onnxide.ir.poly import Shape, inputs_of
from onnxide.ir.products import matmul
from onnxide.ir.views import concat, narrow, prepacked, reshape

LONGEST_GATE = 8


def merge_sibling_products(graph: Graph, cpu_origins: Container[int], limits: Limits) -> None:
    families: dict[tuple[object, ...], list[Tensor]] = {}
    for x in graph.live():
        if x.kind == "matmul" and x.rank == 2 and not x.static and x.origin not in cpu_origins:
            weights = graph.tensors[x.inputs[1]]
            # Whole vectors keep the later siblings' loads aligned.
            if weights.static and dims.divides(4, x.shape[1]):
                families.setdefault((x.block, x.inputs[0], weights.dtype, _recipe(graph, weights)), []).append(x)
    family_of = {x.id: family for family in families.values() if _worth_merging(graph, family, limits) for x in family}
    parts: dict[int, Tensor] = {}
    readers: dict[int, list[Tensor]] = {}
    for x in graph.tensors if family_of else ():
        for k in x.inputs:
            readers.setdefault(k, []).append(x)

    def replacement(x: Tensor) -> Tensor | None:
        family = family_of.get(x.id)
        if family and x is family[0]:
            weights = [graph.tensors[each.inputs[1]] for each in family]
            gated = len(family) == 2 and family[0].shape == family[1].shape and _meet(readers, *family)
            merged = matmul(
                graph.tensors[x.inputs[0]], _joined(graph, weights, _interleaved if gated else _side_by_side)
            )
            merged.idiom = Absorbed(tuple(each.origin for each in family))
            starts = range(2) if gated else itertools.accumulate([0, *(each.shape[1] for each in family)])
            for each, start in zip(family, starts, strict=False):
                parts[each.id] = narrow(merged, 1, start, each.shape[1], 2 if gated else 1)
        return parts.get(x.id)

    rewrite(graph, replacement)


def _worth_merging(graph: Graph, family: list[Tensor], limits: Limits) -> bool:
    """Weights that are rearranged at load are a convolution's, whose results want their own epilogues."""
    weights = [graph.tensors[x.inputs[1]] for x in family]
    room = sum(dims.typical(each.size) * each.dtype.itemsize for each in weights)
    return len(family) > 1 and room <= limits.binding_bytes and all(each.kind != "packed" for each in weights)


def _recipe(graph: Graph, weights: Tensor) -> object:
    """For weights that are unpacked on the fly, column by column: how, in a form that siblings can compare."""
    if weights.kind != "generate":
        return None
    column = dims.axes(weights.shape)[1]
    sources = [graph.tensors[k] for k in weights.inputs]
    if any(x.rank != 2 or x.shape[1] != weights.shape[1] for x in sources):
        return weights.id
    if any(load.data[1][1] != column for load in weights.expr.loads):
        return weights.id
    neutral = scalar.Rewriter({}, lambda k, dtype, at: scalar.load(weights.inputs.index(k), dtype, at[:1]))(
        weights.expr
    )
    if not neutral.inputs.isdisjoint(inputs_of(column)):
        return weights.id
    return neutral, tuple((x.dtype, x.shape[0]) for x in sources)


def _meet(readers: dict[int, list[Tensor]], first: Tensor, second: Tensor) -> bool:
    """Whether a few maps combine the two element by element. With their columns interleaved, one thread has both."""

    def maps_of(x: Tensor, steps: int = LONGEST_GATE) -> set[int]:
        maps = (each for each in readers.get(x.id, ()) if steps and each.kind == "generate" and each.size == x.size)
        return {x.id}.union(*(maps_of(each, steps - 1) for each in maps))

    return not maps_of(first).isdisjoint(maps_of(second))


def _side_by_side(parts: list[Tensor]) -> Tensor:
    return concat(parts, 1)


def _interleaved(parts: list[Tensor]) -> Tensor:
    rows, columns = parts[0].shape
    return reshape(concat([reshape(part, (rows, columns, 1)) for part in parts], 2), (rows, 2 * columns))


def _joined(graph: Graph, weights: list[Tensor], join: Callable[[list[Tensor]], Tensor]) -> Tensor:
    first = weights[0]
    if first.kind != "generate":
        return join(weights)
    columns = zip(*(each.inputs for each in weights), strict=True)
    joined = {ids[0]: prepacked(join([graph.tensors[k] for k in ids])) for ids in columns}
    shape = (first.shape[0], sum(each.shape[1] for each in weights))

    def element(index: Shape) -> scalar.Expr:
        return scalar.Rewriter(dims.binding(dims.axes(first.shape), index), lambda k, _, at: joined[k][at])(first.expr)

    return generate(shape, element, first.dtype)
