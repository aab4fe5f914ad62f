"""Cuts reductions and running sums over a few long rows into two stages, as a row is one workgroup's work."""

from collections.abc import Container

from onnxide.compiler.rewriting import rewrite
from onnxide.ir import dims, scalar
from onnxide.ir.graph import Graph, Tensor
from onnxide.ir.pointwise import combine
from onnxide.ir.poly import Dim
from onnxide.ir.reductions import reduce, scan
from onnxide.ir.views import narrow, pad, reshape, transpose

# With this many rows, or rows this short, one stage keeps a card busy.
MANY_ROWS = 256
SHORT_ROW = 16384
PIECE = 1024


def split_long_rows(graph: Graph, cpu_origins: Container[int]) -> None:
    def replacement(x: Tensor) -> Tensor | None:
        if x.kind not in ("reduce", "scan") or x.static or x.dtype.on_host or x.origin in cpu_origins:
            return None
        source = graph.tensors[x.inputs[0]]
        op, axes = x.params if x.kind == "reduce" else (x.params, (x.rank - 1,))
        kept = [axis for axis in range(source.rank) if axis not in axes]
        rows, length = (dims.product(source.shape[axis] for axis in each) for each in (kept, axes))
        if dims.typical(rows) >= MANY_ROWS or dims.typical(length) <= SHORT_ROW:
            return None
        pieces = _in_pieces(reshape(transpose(source, [*kept, *axes]), (rows, length)), op)
        if x.kind == "reduce":
            return reshape(reduce(op, reduce(op, pieces, [2]), [1]), x.shape)
        return reshape(narrow(_scan_pieces(pieces, op), 1, 0, length), x.shape)

    rewrite(graph, replacement)


def _in_pieces(x: Tensor, op: str) -> Tensor:
    rows, length = x.shape
    count: Dim = dims.ceil_div(length, PIECE)
    return reshape(pad(x, (0, 0), (0, count * PIECE - length), scalar.neutral(op, x.dtype)), (rows, count, PIECE))


def _scan_pieces(pieces: Tensor, op: str) -> Tensor:
    rows, count, _ = pieces.shape
    within = scan(op, pieces, 2)
    totals = scan(op, narrow(within, 2, PIECE - 1, 1), 1)
    before = pad(totals, (0, 1, 0), (0, -1, 0), scalar.neutral(op, pieces.dtype))
    return reshape(combine(op, before, within), (rows, count * PIECE))
