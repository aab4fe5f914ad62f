"""A forest as tables, and the walk through it: every sample goes down every tree at once, a level at a time.

A leaf is a node whose branches both lead back to it, so all walks can take as many steps as the deepest.
"""

from typing import NamedTuple

import numpy as np

from onnxide.errors import InvalidModel
from onnxide.ir import dims, scalar
from onnxide.ir.dtypes import INT32, Array
from onnxide.ir.graph import Tensor
from onnxide.ir.guards import require
from onnxide.ir.pointwise import constant, elementwise, generate
from onnxide.ir.poly import Dim, Shape
from onnxide.ir.reductions import reduce
from onnxide.ir.scalar import Expr
from onnxide.ops.iteration import State, repeat

# How a feature compares with a threshold. A node's test is the set of outcomes that take its true branch.
LESS, EQUAL, GREATER, MISSING = 1, 2, 4, 8
# As many levels as fuse into one kernel.
LEVELS_A_STEP = 4


class Forest(NamedTuple):
    roots: Array
    # For each node:
    features: Array
    thresholds: Array
    tests: Array
    if_true: Array
    if_false: Array
    # For each weight:
    leaves: Array
    targets: Array
    weights: Array


def _depth(forest: Forest) -> int:
    level = forest.roots
    for depth in range(len(forest.tests) + 1):
        level = level[(forest.if_true[level] != level) | (forest.if_false[level] != level)]
        if not len(level):
            return depth
        level = np.unique(np.concatenate([forest.if_true[level], forest.if_false[level]]))
    raise InvalidModel("one of its trees has a cycle")


def _leaves_reached(forest: Forest, rows: Tensor) -> Tensor:
    """[samples, trees]."""
    needed = int(forest.features.max()) + 1
    require(dims.at_least(rows.shape[1], needed), f"its trees read {needed} features, and its input is {rows}")
    nodes = constant(np.stack([forest.features, forest.tests, forest.if_true, forest.if_false], axis=1), INT32)
    thresholds, roots, depth = constant(forest.thresholds, rows.dtype), constant(forest.roots, INT32), _depth(forest)

    def descend(at: Tensor) -> Tensor:
        def element(i: Shape) -> Expr:
            node = scalar.as_index(at[i], len(forest.tests))
            value, threshold = rows[i[0], scalar.as_index(nodes[node, 0], rows.shape[1])], thresholds[node]
            order = scalar.select(value < threshold, LESS, scalar.select(value > threshold, GREATER, EQUAL))
            outcome = scalar.select(scalar.apply("isnan", value), MISSING, order)
            return scalar.select((nodes[node, 1] & outcome) > 0, nodes[node, 2], nodes[node, 3])

        return generate(at.shape, element, INT32)

    def step(_: Dim, carried: State) -> State:
        [at] = carried
        for _level in range(min(depth, LEVELS_A_STEP)):
            at = descend(at)
        return [at]

    start = generate((rows.shape[0], len(forest.roots)), lambda i: roots[i[1]], INT32)
    return repeat(dims.ceil_div(depth, LEVELS_A_STEP), [start], step)[0]


def predict(forest: Forest, rows: Tensor, targets: int, op: str) -> Tensor:
    """[samples, targets]: the weights of the leaves reached, combined by add, min or max. With none it is 0."""
    if not len(forest.weights) or not 0 <= forest.targets.min() <= forest.targets.max() < targets:
        raise InvalidModel(f"it needs weights, each for one of its {targets} targets")
    # A leaf keeps only the run of targets that it has weights for: one in a boosted model, and all in a random forest.
    count, nothing = len(forest.tests), scalar.neutral(op, rows.dtype)
    first = np.full(count, targets)
    np.minimum.at(first, forest.leaves, forest.targets)
    columns = forest.targets - first[forest.leaves]
    runs = np.full((count, columns.max() + 1), nothing.data)
    {"add": np.add, "min": np.minimum, "max": np.maximum}[op].at(runs, (forest.leaves, columns), forest.weights)
    firsts, weights, reached = constant(first, INT32), constant(runs, rows.dtype), _leaves_reached(forest, rows)

    def weight(i: Shape) -> Expr:
        leaf = scalar.as_index(reached[i[0], i[2]], count)
        column, width = scalar.from_dim(i[1]) - firsts[leaf], runs.shape[1]
        return scalar.select((column >= 0) & (column < width), weights[leaf, scalar.as_index(column, width)], nothing)

    totals = reduce(op, generate((rows.shape[0], targets, len(forest.roots)), weight, rows.dtype), [2], keepdims=False)
    return totals if op == "add" else elementwise(lambda v: scalar.select(scalar.equal(v, nothing), 0, v), totals)
