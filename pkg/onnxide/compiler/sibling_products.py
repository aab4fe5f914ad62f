"""Merges products of one input with several weights, such as Q, K and V, into one wider product."""

import itertools
from collections.abc import Container

from onnxide.compiler.rewriting import Absorbed, rewrite
from onnxide.ir import dims, scalar
from onnxide.ir.graph import Graph, Tensor
from onnxide.ir.kernels import Limits
from onnxide.ir.pointwise import generate
from onnxide.ir.poly import Shape, inputs_of
from onnxide.ir.products import matmul
from onnxide.ir.views import concat, narrow, prepacked


def merge_sibling_products(graph: Graph, cpu_origins: Container[int], limits: Limits) -> None:
    families: dict[tuple[object, ...], list[Tensor]] = {}
    for x in (graph.tensors[k] for block in graph.blocks for k in block):
        if x.kind == "matmul" and x.rank == 2 and not x.static and x.origin not in cpu_origins:
            weights = graph.tensors[x.inputs[1]]
            # Whole vectors keep the later siblings' loads aligned.
            if weights.static and dims.divides(4, x.shape[1]):
                families.setdefault((x.block, x.inputs[0], weights.dtype, _recipe(graph, weights)), []).append(x)
    family_of = {x.id: family for family in families.values() if _worth_merging(graph, family, limits) for x in family}
    parts: dict[int, Tensor] = {}

    def replacement(x: Tensor) -> Tensor | None:
        family = family_of.get(x.id)
        if family and x is family[0]:
            weights = [graph.tensors[each.inputs[1]] for each in family]
            merged = matmul(graph.tensors[x.inputs[0]], _side_by_side(graph, weights))
            merged.idiom = Absorbed(tuple(each.origin for each in family))
            starts = itertools.accumulate([0, *(each.shape[1] for each in family)])
            parts.update(
                (each.id, narrow(merged, 1, start, each.shape[1])) for each, start in zip(family, starts, strict=False)
            )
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


def _side_by_side(graph: Graph, weights: list[Tensor]) -> Tensor:
    first = weights[0]
    if first.kind != "generate":
        return concat(weights, 1)
    columns = zip(*(each.inputs for each in weights), strict=True)
    joined = {ids[0]: prepacked(concat([graph.tensors[k] for k in ids], 1)) for ids in columns}
    shape = (first.shape[0], sum(each.shape[1] for each in weights))

    def element(index: Shape) -> scalar.Expr:
        return scalar.Rewriter(dims.binding(dims.axes(first.shape), index), lambda k, _, at: joined[k][at])(first.expr)

    return generate(shape, element, first.dtype)
