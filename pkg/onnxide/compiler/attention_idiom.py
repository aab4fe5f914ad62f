"""Recovers attention from a product, any pointwise steps, a softmax and another product.

It works on primitives, so scaling, masking and reshaping may be spelled in any way and order.
"""

from collections.abc import Container

from onnxide.compiler.rewriting import Absorbed, rewrite
from onnxide.ir import dims, scalar
from onnxide.ir.dtypes import DType
from onnxide.ir.graph import Graph, Tensor
from onnxide.ir.poly import Shape
from onnxide.ir.products import attention, has_attention_template, raw_score
from onnxide.ir.reductions import Softmax
from onnxide.ir.scalar import Expr
from onnxide.ir.views import move_axis, reshape, reshaped_index

LONGEST_CHAIN = 12
MOST_EXTRA_READS = 3


def recover_attention(graph: Graph, cpu_origins: Container[int]) -> None:
    """If the scores have other readers, as when they are an output, they are still computed for those."""

    def replacement(x: Tensor) -> Tensor | None:
        if x.kind != "matmul" or x.static:
            return None
        weights, value = (graph.tensors[k] for k in x.inputs)
        chain = [x]
        softmax = _source(graph, weights, "softmax", chain)
        first = softmax and _source(graph, graph.tensors[softmax.idiom.scores], "matmul", chain)
        if not softmax or not first or any(each.origin in cpu_origins or each.block != x.block for each in chain):
            return None
        return _attention(graph, first, softmax, weights, value, {each.id for each in chain})

    rewrite(graph, replacement)


def _source(graph: Graph, x: Tensor, wanted: str, chain: list[Tensor], steps: int = LONGEST_CHAIN) -> Tensor | None:
    """The softmax or product that pointwise steps make `x` from. The steps join `chain`."""
    found = x if (isinstance(x.idiom, Softmax) if wanted == "softmax" else x.kind == wanted) else None
    if found is None and x.kind == "generate" and steps and not isinstance(x.idiom, Softmax):
        for source in map(graph.tensors.__getitem__, x.inputs):
            if source.size == x.size and not source.static:
                found = found or _source(graph, source, wanted, chain, steps - 1)
    if found:
        chain.append(x)
    return found


def _trace(graph: Graph, x: Tensor, index: Shape, source: Tensor, position: Shape, chain: set[int]) -> Expr | None:
    """An element of `x` in terms of `raw_score()`, if it reads `source` only at the same flat position."""
    aligned = True

    def follow(k: int, dtype: DType, at: Shape) -> Expr:
        nonlocal aligned
        each = graph.tensors[k]
        if each is source:
            aligned = aligned and dims.ravel(at, source.shape) == dims.ravel(position, source.shape)
            return raw_score()
        if each.kind != "generate" or (k not in chain and chain.isdisjoint(each.inputs)):
            return scalar.load(k, dtype, at)
        return scalar.Rewriter(dims.binding(dims.axes(each.shape), at), follow)(each.expr)

    traced = follow(x.id, x.dtype.wide, index)
    return traced if aligned else None


def _attention(
    graph: Graph, first: Tensor, softmax: Tensor, weights: Tensor, value: Tensor, chain: set[int]
) -> Tensor | None:
    query, key = (graph.tensors[k] for k in first.inputs)
    shape, index = first.shape, dims.axes(first.shape)
    if softmax.idiom.axis != softmax.rank - 1 or not has_attention_template(query, value):
        return None
    if not softmax.shape[-1] == weights.shape[-1] == shape[-1] or weights.shape[-2] != shape[-2]:
        return None
    scores = graph.tensors[softmax.idiom.scores]
    at_softmax = reshaped_index(index, shape, softmax.shape)
    score = _trace(graph, scores, at_softmax, first, index, chain)
    weight = _trace(graph, weights, reshaped_index(index, shape, weights.shape), softmax, at_softmax, chain)
    p = raw_score()
    # A cast of the weights to float16 only loses precision, and a row of NaN is what a fully masked query gives.
    guarded = scalar.select(scalar.apply("isnan", p), 0, p)
    if score is None or weight not in (p, guarded, scalar.apply("round_half", p)):
        return None
    if len({load.data[0] for load in score.loads}) > MOST_EXTRA_READS:
        return None
    value = reshape(value, (*shape[:-2], *value.shape[-2:]))
    result = attention(query, move_axis(key, -1, -2), value, lambda *_: score, zero_if_nan=weight is guarded)
    result.idiom = Absorbed(tuple(graph.tensors[k].origin for k in sorted(chain)))
    return reshape(result, (*weights.shape[:-1], value.shape[-1]))
