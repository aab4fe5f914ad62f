"""Branches and loops."""

from collections.abc import Sequence

from onnxide.ir import control
from onnxide.ir.dtypes import BOOL
from onnxide.ir.graph import Tensor
from onnxide.ir.pointwise import constant
from onnxide.ir.values import dim_of
from onnxide.ops.registry import Subgraph, operator


@operator("If")
def if_else(condition: Tensor, *, then_branch: Subgraph, else_branch: Subgraph) -> list[Tensor]:
    return control.branch(condition, then_branch, else_branch)


@operator("Loop")
def loop(
    trips: Tensor | None = None, condition: Tensor | None = None, *initial: Tensor, body: Subgraph
) -> list[Tensor]:
    def step(iteration: Tensor, carried: Sequence[Tensor]) -> tuple[Tensor, Sequence[Tensor], Sequence[Tensor]]:
        go_on, *results = body(iteration, constant(True, BOOL), *carried)  # a body runs only while its condition holds
        return go_on, results[: len(initial)], results[len(initial) :]

    return control.loop(None if trips is None else dim_of(trips), condition, initial, step)
