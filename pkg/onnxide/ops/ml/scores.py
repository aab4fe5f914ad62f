"""What the classical models share on the way out: the transforms of their scores, and their labels."""

import math
from collections.abc import Callable

from onnxide.ir import scalar
from onnxide.ir.dtypes import INT32, Array
from onnxide.ir.graph import Tensor
from onnxide.ir.pointwise import combine, constant, elementwise, generate
from onnxide.ir.poly import Shape
from onnxide.ir.reductions import reduce, softmax
from onnxide.ir.scalar import Expr
from onnxide.ir.views import reshape
from onnxide.ops.attributes import one_of
from onnxide.ops.indexing import take
from onnxide.ops.reducing import position_of_extreme

TRANSFORMS = ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT")  # in the order of TreeEnsemble's numbers


def _probit(p: Expr) -> Expr:
    """By Winitzki's approximation of the inverse of erf. It is good to 3 digits, and what onnxruntime answers."""
    a, x = 0.147, 2 * p - 1
    logarithm = scalar.apply("log", (1 - x) * (1 + x))
    centre = 2 / (math.pi * a) + logarithm * 0.5
    size = scalar.sqrt(2 * scalar.maximum(scalar.sqrt(centre * centre - logarithm / a) - centre, 0))
    return scalar.select(x < 0, -size, size)


def _softmax_of_nonzero(scores: Tensor) -> Tensor:
    def weight(score: Expr, top: Expr) -> Expr:
        return scalar.select(abs(score) > 1e-7, scalar.exp(score - top), 0)

    weights = elementwise(weight, scores, reduce("max", scores, [1]))
    return combine("div", weights, reduce("add", weights, [1]))


def transformed(scores: Tensor, transform: str) -> Tensor:
    """Of [samples, scores]. A lone score takes no transform but PROBIT."""
    one_of("post_transform", transform, TRANSFORMS)
    if transform == "PROBIT":
        return elementwise(_probit, scores)
    if transform == "NONE" or scores.shape[1] == 1:
        return scores
    if transform == "LOGISTIC":
        return elementwise(scalar.sigmoid, scores)
    return softmax(scores, 1) if transform == "SOFTMAX" else _softmax_of_nonzero(scores)


def both_classes(score: Tensor, other: Callable[[Expr], Expr]) -> Tensor:
    """From the second class's score, [samples, 1], those of both."""

    def element(i: Shape) -> Expr:
        return scalar.select(scalar.equal(i[1], 0), other(score[i[0], 0]), score[i[0], 0])

    return generate((score.shape[0], 2), element, score.dtype)


def best_label(labels: Array, scores: Tensor) -> Tensor:
    return take(constant(labels), reshape(position_of_extreme("max", scores, 1), scores.shape[:1]))


def label_by_threshold(labels: Array, score: Tensor, threshold: float) -> Tensor:
    above = generate(score.shape[:1], lambda i: scalar.cast(score[i[0], 0] > threshold, INT32), INT32)
    return take(constant(labels), above)
