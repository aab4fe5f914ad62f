"""The three spellings of a tree ensemble, each turned into a `Forest`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from onnxide.errors import InvalidModel
from onnxide.ir.dtypes import FLOAT32, FLOAT64, Array
from onnxide.ir.graph import Tensor
from onnxide.ir.pointwise import cast, combine, constant, elementwise
from onnxide.ir.views import narrow
from onnxide.ops.attributes import one_of
from onnxide.ops.maps import ML
from onnxide.ops.ml.forest import EQUAL, GREATER, LESS, MISSING, Forest, predict
from onnxide.ops.ml.scores import TRANSFORMS, best_label, both_classes, label_by_threshold, transformed
from onnxide.ops.ml.tables import Floats, Ints, Strings, given, rows_of
from onnxide.ops.registry import operator

# The first seven are in the order of TreeEnsemble's numbers, as are the aggregates.
_TESTS = {
    "BRANCH_LEQ": LESS | EQUAL,
    "BRANCH_LT": LESS,
    "BRANCH_GTE": GREATER | EQUAL,
    "BRANCH_GT": GREATER,
    "BRANCH_EQ": EQUAL,
    "BRANCH_NEQ": LESS | GREATER | MISSING,
    "BRANCH_MEMBER": EQUAL,
    "LEAF": 0,
}
_MEMBER = list(_TESTS).index("BRANCH_MEMBER")
_AGGREGATES = {"AVERAGE": "add", "SUM": "add", "MIN": "min", "MAX": "max"}


def _columns(what: str, *columns: Sequence[Any] | Array) -> list[Array]:
    if len({len(column) for column in columns}) > 1 or not len(columns[0]):
        raise InvalidModel(f"its lists about {what} are empty, or differ in length: {list(map(len, columns))}")
    return list(map(np.asarray, columns))


def _within(what: str, numbers: Array, count: int) -> Array:
    for wrong in numbers[(numbers < 0) | (numbers >= count)]:
        raise InvalidModel(f"it has no {what} {wrong}")
    return numbers


def _key(tree: Array, node: Array) -> Array:
    return np.asarray((tree.astype(np.int64) << 32) + node)  # in wasm, numpy's default integer has 32 bits


def _numbered_forest(
    nodes: Sequence[Ints], modes: Strings, thresholds: Array, missing: Ints, weighted: Sequence[Ints], weights: Array
) -> Forest:
    """`nodes` is their trees, ids, features and two branches; `weighted` the weights' trees, nodes and targets."""
    for mode in set(modes):
        one_of("a node's mode", mode, _TESTS)
    columns = _columns("nodes", *nodes, [_TESTS[mode] for mode in modes], missing or [0] * len(modes), thresholds)
    trees, ids, features, if_true, if_false, tests, tracks, _ = columns
    keys = _key(trees, ids)
    order, own, leaf = np.argsort(keys), np.arange(len(keys)), tests == 0

    def find(tree: Array, node: Array) -> Array:
        found: Array = order[np.searchsorted(keys, _key(tree, node), sorter=order).clip(max=len(keys) - 1)]
        for k in np.flatnonzero((trees[found] != tree) | (ids[found] != node)):
            raise InvalidModel(f"its tree {tree[k]} has no node {node[k]}")
        return found

    branches = (np.where(leaf, own, find(trees, np.where(leaf, ids, each))) for each in (if_true, if_false))
    weight_trees, weight_nodes, targets, _ = _columns("weights", *weighted, weights)
    return Forest(
        np.unique(trees, return_index=True)[1],
        _within("feature", np.where(leaf, 0, features), 2**31),
        thresholds,
        tests | MISSING * (tracks != 0),
        next(branches),
        next(branches),
        find(weight_trees, weight_nodes),
        targets,
        weights,
    )


def _aggregate(forest: Forest, x: Tensor, targets: int, function: str) -> Tensor:
    one_of("aggregate_function", function, _AGGREGATES)
    totals = predict(forest, rows_of(x, FLOAT64 if x.dtype is FLOAT64 else FLOAT32), targets, _AGGREGATES[function])
    return elementwise(lambda total: total / len(forest.roots), totals) if function == "AVERAGE" else totals


def _with_bases(scores: Tensor, bases: Array) -> Tensor:
    if len(bases) not in (0, scores.shape[1]):
        raise InvalidModel(f"it has {len(bases)} base values for {scores.shape[1]} scores")
    return cast(combine("add", scores, constant(bases, scores.dtype)) if len(bases) else scores, FLOAT32)


def _bases(values: Floats, as_tensor: Tensor | None) -> Array:
    return given("base values", values, as_tensor) if values or as_tensor else np.zeros(0)


@operator("TreeEnsembleRegressor", domain=ML)
def tree_ensemble_regressor(
    x: Tensor,
    *,
    n_targets: int,
    nodes_falsenodeids: Ints,
    nodes_featureids: Ints,
    nodes_modes: Strings,
    nodes_nodeids: Ints,
    nodes_treeids: Ints,
    nodes_truenodeids: Ints,
    target_ids: Ints,
    target_nodeids: Ints,
    target_treeids: Ints,
    aggregate_function: str = "SUM",
    base_values: Floats = (),
    base_values_as_tensor: Tensor | None = None,
    nodes_hitrates: Floats = (),  # a hint about speed, as in the other two
    nodes_hitrates_as_tensor: Tensor | None = None,
    nodes_missing_value_tracks_true: Ints = (),
    nodes_values: Floats = (),
    nodes_values_as_tensor: Tensor | None = None,
    post_transform: str = "NONE",
    target_weights: Floats = (),
    target_weights_as_tensor: Tensor | None = None,
) -> Tensor:
    forest = _numbered_forest(
        (nodes_treeids, nodes_nodeids, nodes_featureids, nodes_truenodeids, nodes_falsenodeids),
        nodes_modes,
        given("thresholds", nodes_values, nodes_values_as_tensor),
        nodes_missing_value_tracks_true,
        (target_treeids, target_nodeids, target_ids),
        given("weights", target_weights, target_weights_as_tensor),
    )
    scores = _aggregate(forest, x, n_targets, aggregate_function)
    return transformed(_with_bases(scores, _bases(base_values, base_values_as_tensor)), post_transform)


@operator("TreeEnsembleClassifier", domain=ML)
def tree_ensemble_classifier(
    x: Tensor,
    *,
    class_ids: Ints,
    class_nodeids: Ints,
    class_treeids: Ints,
    nodes_falsenodeids: Ints,
    nodes_featureids: Ints,
    nodes_modes: Strings,
    nodes_nodeids: Ints,
    nodes_treeids: Ints,
    nodes_truenodeids: Ints,
    base_values: Floats = (),
    base_values_as_tensor: Tensor | None = None,
    class_weights: Floats = (),
    class_weights_as_tensor: Tensor | None = None,
    classlabels_int64s: Ints = (),
    classlabels_strings: Strings = (),
    nodes_hitrates: Floats = (),
    nodes_hitrates_as_tensor: Tensor | None = None,
    nodes_missing_value_tracks_true: Ints = (),
    nodes_values: Floats = (),
    nodes_values_as_tensor: Tensor | None = None,
    post_transform: str = "NONE",
) -> list[Tensor]:
    forest = _numbered_forest(
        (nodes_treeids, nodes_nodeids, nodes_featureids, nodes_truenodeids, nodes_falsenodeids),
        nodes_modes,
        given("thresholds", nodes_values, nodes_values_as_tensor),
        nodes_missing_value_tracks_true,
        (class_treeids, class_nodeids, class_ids),
        given("weights", class_weights, class_weights_as_tensor),
    )
    labels = given("class labels", classlabels_int64s, classlabels_strings)
    bases, one_sided = _bases(base_values, base_values_as_tensor), len(labels) == 2 and len(set(class_ids)) == 1
    # With two classes, exporters give one score, for the second: a probability, or a margin if any weight is negative.
    threshold = 0.5 if forest.weights.min() >= 0 else 0
    if one_sided and class_ids[0] == 0 and len(bases) < 2:
        score = _with_bases(_aggregate(forest, x, 1, "SUM"), bases)
        logistic = post_transform == "LOGISTIC"  # the only transform that a lone score takes
        scores = both_classes(score, lambda own: 1 - own if threshold and not logistic else -own)
        one_of("post_transform", post_transform, TRANSFORMS)
        return [label_by_threshold(labels, score, threshold), transformed(scores, "LOGISTIC") if logistic else scores]
    scores = _with_bases(_aggregate(forest, x, len(labels), "SUM"), bases)
    if one_sided:
        label = label_by_threshold(labels, narrow(scores, 1, class_ids[0], 1), threshold)
    else:
        label = best_label(labels, scores)
    return [label, transformed(scores, post_transform)]


def _with_sets_as_searches(forest: Forest, members: Array, values: Array) -> Forest:
    """Turns each test for membership of a set, which NaN ends, into a balanced tree of comparisons."""
    ends = np.flatnonzero(np.isnan(values))
    if len(ends) != len(members):
        raise InvalidModel(f"it has {len(ends)} sets of membership_values for {len(members)} nodes")
    nodes = list(zip(*(column.tolist() for column in forest[1:6]), strict=True))

    def search(node: tuple[Any, ...], among: Array) -> tuple[Any, ...]:
        feature, _, test, if_true, if_false = node
        if len(among) < 2:
            return (
                (feature, among[0], test, if_true, if_false) if len(among) else (feature, 0, test & MISSING, *node[3:])
            )
        half = len(among) // 2
        nodes.extend([search(node, among[:half]), search(node, among[half:])])
        return feature, among[half], LESS, len(nodes) - 2, len(nodes) - 1

    for member, start, end in zip(members, [0, *(ends + 1)], ends, strict=False):
        nodes[member] = search(nodes[member], np.unique(values[start:end]))
    features, thresholds, tests, if_true, if_false = map(np.array, zip(*nodes, strict=True))
    return forest._replace(features=features, thresholds=thresholds, tests=tests, if_true=if_true, if_false=if_false)


@operator("TreeEnsemble", since=5, domain=ML)
def tree_ensemble(
    x: Tensor,
    *,
    leaf_targetids: Ints,
    leaf_weights: Tensor,
    n_targets: int,
    nodes_falseleafs: Ints,
    nodes_falsenodeids: Ints,
    nodes_featureids: Ints,
    nodes_modes: Tensor,
    nodes_splits: Tensor,
    nodes_trueleafs: Ints,
    nodes_truenodeids: Ints,
    tree_roots: Ints,
    aggregate_function: int = 1,
    membership_values: Tensor | None = None,
    nodes_hitrates: Tensor | None = None,
    nodes_missing_value_tracks_true: Ints = (),
    post_transform: int = 0,
) -> Tensor:
    one_of("aggregate_function", aggregate_function, range(len(_AGGREGATES)))
    one_of("post_transform", post_transform, range(len(TRANSFORMS)))
    count = len(nodes_featureids)
    features, splits, modes, tracks, true_leaf, true_id, false_leaf, false_id = _columns(
        "nodes",
        nodes_featureids,
        given("splits", nodes_splits),
        _within("mode", given("modes", nodes_modes), _MEMBER + 1),
        nodes_missing_value_tracks_true or [0] * count,
        nodes_trueleafs,
        nodes_truenodeids,
        nodes_falseleafs,
        nodes_falsenodeids,
    )
    targets, weights = _columns("leaves", leaf_targetids, given("weights", leaf_weights))
    leaves = count + np.arange(len(weights))  # they follow the branching nodes

    def branches(is_leaf: Array, ids: Array) -> Array:
        _within("leaf", ids[is_leaf != 0], len(leaves))
        _within("node", ids[is_leaf == 0], count)
        return np.concatenate([ids + count * (is_leaf != 0), leaves])

    tests = np.array(list(_TESTS.values()))[modes] | MISSING * (tracks != 0)
    features, splits, tests = (
        np.pad(each, (0, len(leaves))) for each in (_within("feature", features, 2**31), splits, tests)
    )
    roots = _within("node", given("roots", tree_roots), count)
    forest = Forest(
        roots,
        features,
        splits,
        tests,
        branches(true_leaf, true_id),
        branches(false_leaf, false_id),
        leaves,
        targets,
        weights,
    )
    if _MEMBER in modes:
        sets = given("membership_values", membership_values)
        forest = _with_sets_as_searches(forest, np.flatnonzero(modes == _MEMBER), sets)
    scores = _aggregate(forest, x, n_targets, list(_AGGREGATES)[aggregate_function])
    return cast(transformed(scores, TRANSFORMS[post_transform]), x.dtype)
