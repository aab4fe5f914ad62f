"""Support vector machines. A classifier has one decision for each pair of classes, and the pairs vote."""

import itertools

import numpy as np

from onnxide.errors import InvalidModel
from onnxide.ir import scalar
from onnxide.ir.dtypes import BOOL, FLOAT32, INT32, Array
from onnxide.ir.graph import Tensor
from onnxide.ir.guards import same
from onnxide.ir.pointwise import combine, constant, elementwise, generate
from onnxide.ir.poly import Dim, Shape
from onnxide.ir.products import matmul
from onnxide.ir.reductions import reduce
from onnxide.ir.scalar import Expr
from onnxide.ops.attributes import one_of
from onnxide.ops.iteration import State, repeat, repeat_while
from onnxide.ops.maps import ML
from onnxide.ops.ml.linear import linear_scores
from onnxide.ops.ml.scores import TRANSFORMS, best_label, both_classes, transformed
from onnxide.ops.ml.tables import Floats, Ints, Strings, given, rows_of, table
from onnxide.ops.registry import operator

# libsvm's, whose answer is where its iteration stops rather than the limit.
MOST_SWEEPS, TOLERANCE, LEAST_PROBABILITY = 100, 0.005, 1e-7


def _kernels(x: Tensor, support_vectors: Floats, count: int, kind: str, parameters: Floats) -> Tensor:
    """[samples, support vectors]."""
    one_of("kernel_type", kind, ("LINEAR", "POLY", "RBF", "SIGMOID"))
    gamma, constant_term, degree = table("kernel_params", parameters or (0, 0, 0), 3).tolist()
    if kind == "RBF":  # as differences, since expanding the square into a product would cancel
        rows, vectors = rows_of(x), constant(table("support_vectors", support_vectors, count, -1))
        shape = (rows.shape[0], count, same(rows.shape[1], vectors.shape[1], "the numbers of features"))
        squares = generate(shape, lambda i: scalar.power(rows[i[0], i[2]] - vectors[i[1:]], 2), FLOAT32)
        return elementwise(lambda total: scalar.exp(total * -gamma), reduce("add", squares, [2], keepdims=False))
    products = linear_scores(x, support_vectors, (), count)
    if kind == "POLY":
        return elementwise(lambda dot: scalar.power(dot * gamma + constant_term, degree), products)
    if kind == "SIGMOID":
        return elementwise(lambda dot: scalar.apply("tanh", dot * gamma + constant_term), products)
    return products


@operator("SVMRegressor", domain=ML)
def svm_regressor(
    x: Tensor,
    *,
    coefficients: Floats,
    rho: Floats,
    kernel_params: Floats = (),
    kernel_type: str = "LINEAR",
    n_supports: int = 0,
    one_class: int = 0,
    post_transform: str = "NONE",
    support_vectors: Floats = (),
) -> Tensor:
    one_of("post_transform", post_transform, TRANSFORMS)  # onnxruntime applies none
    features = _kernels(x, support_vectors, n_supports, kernel_type, kernel_params) if n_supports else x
    scores = linear_scores(features, coefficients, rho[:1], 1)
    return elementwise(lambda score: scalar.select(score > 0, 1.0, -1.0), scores) if one_class else scores


def _pair_weights(coefficients: Floats, counts: Ints) -> Array:
    """[pairs, support vectors]. Each vector has a coefficient against every class but its own."""
    against, owner = (
        table("coefficients", coefficients, len(counts) - 1, sum(counts)),
        np.repeat(range(len(counts)), counts),
    )
    pairs = itertools.combinations(range(len(counts)), 2)
    return np.array([against[b - 1] * (owner == a) + against[a] * (owner == b) for a, b in pairs])


def _pairwise(values: Tensor, classes: int) -> Tensor:
    """From the first class's share of each pair to [samples, a, b], a's share against b, with 0 against itself."""
    numbers = np.zeros((classes, classes), np.int32)
    numbers[np.triu_indices(classes, 1)] = range(classes * (classes - 1) // 2)
    pair = constant(numbers + numbers.T)

    def element(i: Shape) -> Expr:
        share = values[i[0], scalar.as_index(pair[i[1:]], values.shape[1])]
        return scalar.select(scalar.less(i[1], i[2]), share, scalar.select(scalar.less(i[2], i[1]), 1 - share, 0))

    return generate((values.shape[0], classes, classes), element, values.dtype)


def _coupled(chances: Tensor) -> Tensor:
    """Each class's probability from those of the pairs: Wu, Lin and Weng's second method, which minimises p'Qp."""
    samples, classes, _ = chances.shape
    diagonal = reduce("add", elementwise(lambda r: r * r, chances), [1], keepdims=False)

    def q(sample: Dim, a: Dim, b: Dim) -> Expr:
        return scalar.select(scalar.equal(a, b), diagonal[sample, a], -chances[sample, a, b] * chances[sample, b, a])

    def weighted_mean(p: Tensor, slopes: Tensor) -> Tensor:
        return reduce("add", combine("mul", p, slopes), [1])

    def sweep(_: Dim, carried: State) -> tuple[Tensor, State]:
        [start] = carried
        slopes = reduce("add", generate(chances.shape, lambda i: q(*i) * start[i[0], i[2]], FLOAT32), [2], False)
        errors = reduce("max", elementwise(lambda s, mean: abs(s - mean), slopes, weighted_mean(start, slopes)), [1])

        def adjust(own: Dim, state: State) -> State:
            (p, qp), mean = state, weighted_mean(*state)

            def moved(old: Tensor, i: Shape, by: Expr) -> Expr:
                change = (mean[i[0], 0] - qp[i[0], own]) / diagonal[i[0], own]
                return scalar.select(unsettled(errors[i[0], 0]), (old[i] + change * by) / (1 + change), old[i])

            return [
                generate(p.shape, lambda i: moved(p, i, scalar.cast(scalar.equal(i[1], own), FLOAT32)), FLOAT32),
                generate(p.shape, lambda i: moved(qp, i, q(i[0], own, i[1])), FLOAT32),
            ]

        go_on = reduce("max", elementwise(unsettled, errors, dtype=BOOL), [0])
        return go_on, repeat(classes, [start, slopes], adjust)[:1]

    def unsettled(error: Expr) -> Expr:
        return error * classes >= TOLERANCE

    even = generate((samples, classes), lambda _: 1 / scalar.from_dim(classes, FLOAT32), FLOAT32)
    return repeat_while(MOST_SWEEPS, [even], sweep)[0]


@operator("SVMClassifier", domain=ML)
def svm_classifier(
    x: Tensor,
    *,
    coefficients: Floats,
    rho: Floats,
    classlabels_ints: Ints = (),
    classlabels_strings: Strings = (),
    kernel_params: Floats = (),
    kernel_type: str = "LINEAR",
    post_transform: str = "NONE",
    prob_a: Floats = (),
    prob_b: Floats = (),
    support_vectors: Floats = (),
    vectors_per_class: Ints = (),
) -> list[Tensor]:
    labels = given("class labels", classlabels_ints, classlabels_strings)
    classes, pairs = len(labels), len(labels) * (len(labels) - 1) // 2
    if not any(vectors_per_class):
        scores = linear_scores(x, coefficients, [*rho[:1]] * classes, classes)
        return [best_label(labels, scores), transformed(scores, post_transform)]
    if not 1 < classes == len(vectors_per_class) or min(vectors_per_class) < 0:
        raise InvalidModel(f"vectors_per_class of {list(vectors_per_class)} does not fit {classes} classes")
    kernels = _kernels(x, support_vectors, sum(vectors_per_class), kernel_type, kernel_params)
    decisions = matmul(kernels, constant(np.ascontiguousarray(_pair_weights(coefficients, vectors_per_class).T)))
    decisions = combine("add", decisions, constant(table("rho", rho, pairs)))
    wins = _pairwise(elementwise(lambda decision: scalar.cast(decision > 0, INT32), decisions, dtype=INT32), classes)
    label = best_label(labels, reduce("add", wins, [2], keepdims=False))
    if prob_a:

        def chance(decision: Expr, a: Expr, b: Expr) -> Expr:
            raw = scalar.sigmoid(-(decision * a + b))
            return scalar.minimum(scalar.maximum(raw, LEAST_PROBABILITY), 1 - LEAST_PROBABILITY)

        a, b = constant(table("prob_a", prob_a, pairs)), constant(table("prob_b", prob_b, pairs))
        return [label, transformed(_coupled(_pairwise(elementwise(chance, decisions, a, b), classes)), post_transform)]
    if classes == 2:
        return [label, both_classes(decisions, lambda score: -score if post_transform == "NONE" else 1 - score)]
    return [label, transformed(decisions, post_transform)]
