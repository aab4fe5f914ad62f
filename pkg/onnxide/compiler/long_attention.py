"""Cuts the keys of attention into pieces where its queries alone would leave most of a card idle.

Each piece is a batch of its own, and a second kernel combines them. If the sizes are symbolic, the plan holds both
forms, and each run takes one.
"""

import functools
from dataclasses import replace

from onnxide.compiler.describing import Launch
from onnxide.compiler.schedule import Item, Schedule
from onnxide.ir import dims, scalar
from onnxide.ir.dtypes import FLOAT32, UINT32
from onnxide.ir.graph import Graph, Tensor
from onnxide.ir.kernels import Attention, Pointwise, Store, accumulated
from onnxide.ir.poly import Dim
from onnxide.ir.scalar import Expr

# A piece's length is a multiple of this, as most tiles' chunks of keys are.
CHUNK = 32


def split_long_attention(graph: Graph, schedule: Schedule, bindings: int) -> Schedule:
    stages = functools.cache(_stages)

    def split(item: Item) -> list[Item]:
        if not (isinstance(item, Launch) and isinstance(item.kernel, Attention)):
            return [item]
        kernel, (pieces, when) = item.kernel, _pieces(item.kernel)
        stored = tuple(dict.fromkeys(load.data[0] for load in (*kernel.stores[0].value.loads, *kernel.visible.loads)))
        if when == 0 or max(len(item.reads), len(stored) + len(item.writes)) + 3 > bindings:
            return [item]
        queries = when * kernel.batch * pieces * kernel.rows
        # All layers share these three buffers, which are empty in a run that does not use them.
        between = tuple(
            graph.add(Tensor("scratch", FLOAT32, (size,), params=("attention", number))).id
            for number, size in enumerate((queries * kernel.columns, queries, queries))
        )
        first, second = stages(kernel, pieces, stored)
        both = (
            Launch(first, item.reads, between, item.members, when),
            Launch(second, (*between, *(item.reads[k] for k in stored)), item.writes, item.members, when),
        )
        return [*both] if when == 1 else [item._replace(when=1 - when), *both]

    blocks = {number: [each for item in items for each in split(item)] for number, items in schedule.blocks.items()}
    return schedule._replace(blocks=blocks)


def _pieces(kernel: Attention) -> tuple[int, Dim]:
    """How many, and the condition under which they pay."""
    queries = kernel.batch * kernel.rows
    if isinstance(kernel.rows, int) and kernel.rows > 2:  # pieces let a workgroup take more queries
        long = isinstance(kernel.keys, int) and kernel.keys >= 1024
        return 4, long * dims.at_least(queries, 4097) * dims.at_least(16384, queries)
    if kernel.keys == kernel.rows:
        return 1, 0
    return 8, dims.at_least(2, kernel.rows) * dims.at_least(64, queries) * dims.at_least(kernel.keys, 641)


def _stages(kernel: Attention, pieces: int, stored: tuple[int, ...]) -> tuple[Attention, Pointwise]:
    return _partial(kernel, pieces), _combined(kernel, pieces, stored)


def _partial(kernel: Attention, pieces: int) -> Attention:
    length = dims.ceil_div(kernel.keys, pieces * CHUNK) * CHUNK
    batch, row = dims.variable("batch", kernel.batch * pieces), dims.variable("row", kernel.rows)
    start, query = dims.mod(batch, pieces) * length, batch * kernel.rows + row
    whole = dims.variable("batch", kernel.batch), dims.variable("key", kernel.keys)
    within = scalar.Rewriter(dims.binding(whole, (dims.div(batch, pieces), start + dims.variable("key", length))))
    offsets = query * kernel.columns + dims.variable("column", kernel.columns), query, query
    return replace(
        kernel,
        stores=tuple(Store(FLOAT32, offset, accumulated(number, FLOAT32)) for number, offset in enumerate(offsets)),
        batch=kernel.batch * pieces,
        keys=length,
        query=within(kernel.query),
        key=within(kernel.key),
        value=within(kernel.value),
        score=within(kernel.score),
        visible=scalar.minimum(scalar.maximum(within(kernel.visible) - start, 0), length),
        partial=True,
        tallies=False,
    )


def _combined(kernel: Attention, pieces: int, stored: tuple[int, ...]) -> Pointwise:
    """It reads the pieces' three results, and then those of the kernel's buffers that are still needed."""
    shape = kernel.batch, kernel.rows, kernel.columns
    count = dims.product(shape)
    batch, row, column = index = dims.unravel(dims.variable("element", count), shape)
    queries = [(batch * pieces + piece) * kernel.rows + row for piece in range(pieces)]
    sums = [scalar.load(0, FLOAT32, (query * kernel.columns + column,)) for query in queries]
    tops, masses = ([scalar.load(number, FLOAT32, (query,)) for query in queries] for number in (1, 2))
    fades = [scalar.apply("fexp", top - scalar.fold("fmax", tops)) for top in tops]

    def faded(parts: list[Expr]) -> Expr:
        return scalar.fold("add", [part * fade for part, fade in zip(parts, fades, strict=True)])

    def rewriter(replaced: dict[Expr, Expr]) -> scalar.Rewriter:
        variables = [dims.variable(name, size) for name, size in zip(("batch", "row", "column"), shape, strict=True)]
        mapping = dims.binding(variables, index)
        return scalar.Rewriter(mapping, lambda k, dtype, at: scalar.load(3 + stored.index(k), dtype, at), replaced)

    mass = faded(masses)
    positive = scalar.bitcast(mass, UINT32) - 1 < 0x7F7FFFFF  # and finite
    valid = positive if kernel.zero_if_nan else rewriter({})(kernel.visible) > 0
    at = rewriter({accumulated(0, FLOAT32): scalar.select(valid, faded(sums) / mass, 0)})
    [(dtype, offset, value)] = kernel.stores
    reads = (FLOAT32,) * 3 + tuple(kernel.reads[k] for k in stored)
    return Pointwise(reads, (Store(dtype, at.dim(offset), at(value)),), count, tallies=kernel.tallies)
