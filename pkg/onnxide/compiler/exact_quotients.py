"""Makes a division exact where its result is rounded to a whole number. A GPU's 6 / 3 may be just under 2."""

from onnxide.ir import scalar
from onnxide.ir.dtypes import FLOAT32
from onnxide.ir.graph import Graph
from onnxide.ir.scalar import Expr

ROUNDINGS = ("floor", "ceil", "round")


def make_rounded_quotients_exact(graph: Graph) -> None:
    """Walks backwards from each rounding, through views and through what shifts or clamps a value."""
    rounded: set[int] = set()
    for x in reversed(graph.in_order(x.id for x in graph.live())):
        if x.kind != "generate" or (x.id not in rounded and not x.expr.args):
            continue
        waiting = [each.args[0] for each in scalar.walk(x.expr) if _rounds(each)] + [x.expr] * (x.id in rounded)
        exact: dict[Expr, Expr] = {}
        for each in waiting:
            if each.dtype is not FLOAT32:
                continue
            if each.op == "load":
                rounded.add(each.data[0])
            elif each.op == "div":
                exact[each] = scalar.exact_quotient(*each.args)
            elif each.op in ("add", "sub", "neg", "abs", "min", "max", "select"):
                waiting += [arg for arg in each.args if arg not in waiting]
        if exact:
            x.params = scalar.Rewriter({}, replaced=exact)(x.expr)


def _rounds(x: Expr) -> bool:
    return x.op in ROUNDINGS or (x.op == "cast" and x.dtype.is_integer)
