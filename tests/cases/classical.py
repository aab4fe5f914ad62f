"""The operators of ai.onnx.ml, each on two batch sizes, with seeded models."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tests.cases.build import NAN, f32, f64, graph, i32, i64, node, noise, u8, value
from tests.cases.harness.format import Case

ML = "ai.onnx.ml"
FEATURES = 4
TRANSFORMS = ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT")
COMPARISONS = ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ")


def _ml(name, op, x=None, *more, version=3, **attributes):
    """Runs the first two rows of `x`, and then all. Any more inputs are constants."""
    x = noise(23, FEATURES) if x is None else x
    const = {f"c{k}": each for k, each in enumerate(more)}
    outputs = "label scores" if op.endswith("Classifier") else "y"
    nodes = [node(op, " ".join(["x", *const]), outputs, domain=ML, **attributes)]
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid(ML, version)]
    inputs = [value("x", x.dtype, ["rows", *x.shape[1:]])]
    model = helper.make_model(graph(nodes, outputs, inputs, const), opset_imports=opsets, ir_version=10)
    model = onnx.shape_inference.infer_shapes(model)
    for output in model.graph.output:  # onnx infers no type for some
        usual = inputs[0].type.tensor_type.elem_type if op == "Imputer" else onnx.TensorProto.FLOAT
        output.type.tensor_type.elem_type = output.type.tensor_type.elem_type or usual
        output.type.tensor_type.ClearField("shape")
    on_host = x.dtype in (object, np.float64) or any("string" in key for key in attributes)
    return Case(name, model, [{"x": x[:2]}, {"x": x}], cpu_ops=(op,) * on_host, max_compiles=1)


def _numbers(*shape, seed=0):
    return noise(*shape, seed=seed).ravel().tolist()


def _words(text):
    return np.array(text.split(), object)


def linear():
    for transform in TRANSFORMS:
        model = {"coefficients": (noise(3 * FEATURES) / 30).tolist(), "intercepts": [0.5, 0.4, 0.45]}
        yield _ml(transform, "LinearClassifier", classlabels_ints=[7, -2, 2**40], post_transform=transform, **model)
    binary = {"coefficients": _numbers(FEATURES), "intercepts": [0.1]}
    yield _ml("one-score", "LinearClassifier", classlabels_strings=["no", "yes"], **binary)
    yield _ml("regressor", "LinearRegressor", **binary)
    yield _ml("targets", "LinearRegressor", targets=3, post_transform="SOFTMAX", coefficients=_numbers(3, FEATURES))
    yield _ml("too-few-features", "LinearRegressor", noise(3, 2), **binary).expect(error="2 and 4")


def preprocessing():
    x = f32([[1, -2, 0, NAN], [0, 0, 0, 0], [-3, -1, -2, -7], [2, 7, 0.5, 1]])
    finite, whole = np.nan_to_num(x), i64([[3, -1, 2**40], [0, 3, 9], [7, 7, -1]])
    yield _ml("scaler", "Scaler", offset=_numbers(FEATURES), scale=_numbers(FEATURES, seed=1))
    yield _ml("scaler-of-integers", "Scaler", i32(whole), offset=[1.5], scale=[0.25])
    for norm in ("MAX", "L1", "L2"):
        yield _ml(f"normalizer-{norm}", "Normalizer", finite, norm=norm)
    yield _ml("binarizer", "Binarizer", finite, threshold=0.5)
    yield _ml("imputer", "Imputer", x, imputed_value_floats=[1.0, 2.0, 3.0, 4.0], replaced_value_float=NAN)
    yield _ml("imputer-of-integers", "Imputer", whole, imputed_value_int64s=[5], replaced_value_int64=-1)
    yield _ml("extractor", "ArrayFeatureExtractor", noise(3, 2, 4), i64([[3], [0], [3]]))
    yield _ml("extractor-out-of-range", "ArrayFeatureExtractor", x, i64([4])).expect(error="must lie in")
    vectorizer = _ml("vectorizer", "FeatureVectorizer", finite, noise(4, 2), inputdimensions=[3, 5])
    yield vectorizer.expect(feeds=vectorizer.feeds[1:])


def encoders():
    whole, words = i64([[3, -1, 2**40], [0, 3, 9], [7, 7, -1]]), _words("b a zebra é b")
    yield _ml("one-hot", "OneHotEncoder", whole, cats_int64s=[9, -1, 2**40, 3])
    yield _ml("one-hot-of-floats", "OneHotEncoder", f32([1, 2.5, 4]), cats_int64s=[2, 1])
    yield _ml("one-hot-of-strings", "OneHotEncoder", words, cats_strings=["é", "b", "a"])
    yield _ml("one-hot-unknown", "OneHotEncoder", whole, cats_int64s=[3], zeros=0).expect(error="unknown category")
    categories = {"cats_strings": ["a", "b", "c", "a"], "cats_int64s": [3, 9, 3, 7]}
    yield _ml("to-numbers", "CategoryMapper", words, default_int64=5, **categories)
    yield _ml("to-strings", "CategoryMapper", whole, **categories)
    yield _ml("labels-1", "LabelEncoder", words, version=1, classes_strings=["b", "a"])
    yield _ml("labels-2", "LabelEncoder", whole, version=2, keys_int64s=[9, 3, -1], values_floats=[0.5, 1.5, 2.5])
    many = {"keys_floats": [NAN, *map(float, range(200, 0, -2))], "values_int64s": list(range(101))}
    yield _ml("labels-4", "LabelEncoder", f32([2, NAN, 3, 200, -1, 999, 64]), version=4, default_int64=-7, **many)


def support_vectors():
    for kernel in ("LINEAR", "POLY", "RBF", "SIGMOID"):
        machine = {"kernel_type": kernel, "kernel_params": [0.3, 0.5, 3.0], "support_vectors": _numbers(7, FEATURES)}
        yield _ml(kernel, "SVMRegressor", n_supports=7, coefficients=_numbers(7), rho=[0.2], **machine)
    plain = {"kernel_params": [0.0, 0.0, 0.0], "rho": [0.2]}
    yield _ml("one-class", "SVMRegressor", one_class=1, coefficients=_numbers(FEATURES), **plain)
    for counts in ([3, 4], [2, 1, 3, 1]):
        pairs = len(counts) * (len(counts) - 1) // 2
        model = machine | {"vectors_per_class": counts, "classlabels_ints": [5, 3, 8, 1][: len(counts)]}
        model |= {"coefficients": _numbers(len(counts) - 1, 7), "rho": _numbers(pairs)}
        yield _ml(f"votes-of-{len(counts)}", "SVMClassifier", **model)
        chances = {"prob_a": _numbers(pairs, seed=1), "prob_b": _numbers(pairs, seed=2)}
        yield _ml(f"chances-of-{len(counts)}", "SVMClassifier", **model, **chances)
    yield _ml("no-vectors", "SVMClassifier", classlabels_ints=[4, 5, 6], coefficients=_numbers(3, FEATURES), **plain)


def _grown(trees=5, deepest=7):
    """Lopsided trees as (tree, id, children). Thresholds and samples are halves, so they tie."""
    random, nodes = np.random.default_rng(0), []
    for tree in range(trees):
        depths = [0]
        for own, depth in enumerate(depths):
            splits = depth < deepest and (depths.index(depth) == own or random.random() < 0.4)
            nodes.append((tree, own, (len(depths), len(depths) + 1) if splits else ()))
            depths += [depth + 1] * 2 * splits
    return nodes


def _samples():
    x = np.round(2 * noise(60, FEATURES)) / 2
    return np.where(noise(60, FEATURES, seed=1) > 1.3, np.float32(NAN), x)


def _numbered(prefix, targets_of, weigh=lambda weights: weights):
    """The attributes of the two older operators. `targets_of` says what the leaves of a tree have weights for."""
    nodes, random = _grown(), np.random.default_rng(1)
    weights = [(tree, own, target) for tree, own, children in nodes if not children for target in targets_of(tree)]
    trees, ids, targets = map(list, zip(*weights, strict=True))
    return {
        "nodes_treeids": [tree for tree, _, _ in nodes],
        "nodes_nodeids": [own for _, own, _ in nodes],
        "nodes_truenodeids": [children[0] if children else 0 for _, _, children in nodes],
        "nodes_falsenodeids": [children[1] if children else 0 for _, _, children in nodes],
        "nodes_modes": [f"BRANCH_{random.choice(COMPARISONS)}" if children else "LEAF" for _, _, children in nodes],
        "nodes_featureids": random.integers(0, FEATURES, len(nodes)).tolist(),
        "nodes_values": (random.integers(-2, 3, len(nodes)) / 2).tolist(),
        "nodes_missing_value_tracks_true": random.integers(0, 2, len(nodes)).tolist(),
        f"{prefix}_treeids": trees,
        f"{prefix}_nodeids": ids,
        f"{prefix}_ids": targets,
        f"{prefix}_weights": weigh(noise(len(weights))).tolist(),
    }


def tree_regressors():
    op, x = "TreeEnsembleRegressor", _samples()
    model = _numbered("target", lambda tree: [[0, 2], [2], [1]][tree % 3]) | {"n_targets": 3}
    for function in ("SUM", "AVERAGE", "MIN", "MAX"):
        yield _ml(function, op, x, aggregate_function=function, base_values=[1.0, 2.0, 3.0], **model)
    yield _ml("softmax-zero", op, x, post_transform="SOFTMAX_ZERO", **model)
    single = _numbered("target", lambda _: [0]) | {"n_targets": 1}
    yield _ml("one-target", op, x, version=1, post_transform="LOGISTIC", **single).expect(max_dispatches=4)
    yield _ml("float64", op, f64(x), **single)
    yield _ml("too-few-features", op, x[:, :3], **single).expect(error="read 4 features")
    broken = {"nodes_truenodeids": [999, *single["nodes_truenodeids"][1:]]}
    yield _ml("missing-node", op, x, **single | broken).expect(error="tree 0 has no node 999")
    broken = {"nodes_truenodeids": [1, 0, *single["nodes_truenodeids"][2:]]}
    yield _ml("cycle", op, x, **single | broken).expect(error="cycle")


def tree_classifiers():
    def classifier(name, labels, targets_of, weigh=lambda weights: weights, **attributes):
        model = _numbered("class", targets_of, weigh)
        return _ml(name, "TreeEnsembleClassifier", _samples(), classlabels_int64s=labels, **model, **attributes)

    def chances(weights):
        return abs(weights) / 8

    yield classifier("forest", [4, 9, 2], lambda _: range(3), chances)
    yield classifier(
        "boosted", [4, 9, 2], lambda tree: [tree % 3], post_transform="SOFTMAX", base_values=[0.1, 0.0, 0.3]
    )
    yield classifier("binary-forest", [4, 9], lambda _: [0], chances)
    yield classifier("binary-boosted", [4, 9], lambda _: [0], post_transform="LOGISTIC", base_values=[0.3])
    yield classifier("binary-margin", [4, 9], lambda _: [0])
    yield classifier("binary-softmax", [4, 9], lambda _: [0], post_transform="SOFTMAX")
    yield classifier("binary-second", [4, 9], lambda _: [1])
    yield classifier("binary-positive-logistic", [4, 9], lambda _: [0], chances, post_transform="LOGISTIC")


def tree_ensembles():
    nodes, random = _grown(), np.random.default_rng(2)
    inner, leaves = ([(tree, own) for tree, own, children in nodes if bool(children) == kind] for kind in (True, False))
    modes = random.integers(0, 7, len(inner))
    sets = [[*random.permutation(7)[: random.integers(1, 6)] - 3, NAN] for mode in modes if mode == 6]
    model = {
        "n_targets": 2,
        "tree_roots": [k for k, (_, own) in enumerate(inner) if own == 0],
        "nodes_modes": numpy_helper.from_array(u8(modes)),
        "nodes_featureids": random.integers(0, FEATURES, len(inner)).tolist(),
        "nodes_splits": numpy_helper.from_array(f32(random.integers(-2, 3, len(inner)) / 2)),
        "nodes_missing_value_tracks_true": random.integers(0, 2, len(inner)).tolist(),
        "membership_values": numpy_helper.from_array(f32(np.concatenate(sets))),
        "leaf_targetids": random.integers(0, 2, len(leaves)).tolist(),
        "leaf_weights": numpy_helper.from_array(noise(len(leaves))),
    }
    for side, branch in enumerate(("true", "false")):
        children = [(tree, pair[side]) for tree, _, pair in nodes if pair]
        model[f"nodes_{branch}leafs"] = [int(child in leaves) for child in children]
        model[f"nodes_{branch}nodeids"] = [(leaves if child in leaves else inner).index(child) for child in children]
    x = np.round(_samples())  # onnxruntime tests only whole numbers for membership
    yield _ml("sum", "TreeEnsemble", x, version=5, **model)
    yield _ml("max", "TreeEnsemble", x, version=5, aggregate_function=3, post_transform=3, **model)
