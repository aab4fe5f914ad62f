"""Linear models."""

import numpy as np

from onnxide.errors import InvalidModel
from onnxide.ir.graph import Tensor
from onnxide.ir.pointwise import combine, constant
from onnxide.ir.products import matmul
from onnxide.ops.maps import ML
from onnxide.ops.ml.scores import best_label, both_classes, label_by_threshold, transformed
from onnxide.ops.ml.tables import Floats, Ints, Strings, given, rows_of, table
from onnxide.ops.registry import operator


def linear_scores(x: Tensor, coefficients: Floats, intercepts: Floats, count: int) -> Tensor:
    if count < 1:
        raise InvalidModel(f"it needs at least one score, not {count}")
    scores = matmul(rows_of(x), constant(np.ascontiguousarray(table("coefficients", coefficients, count, -1).T)))
    return combine("add", scores, constant(table("intercepts", intercepts, count))) if intercepts else scores


@operator("LinearRegressor", domain=ML)
def linear_regressor(
    x: Tensor, *, coefficients: Floats, intercepts: Floats = (), post_transform: str = "NONE", targets: int = 1
) -> Tensor:
    return transformed(linear_scores(x, coefficients, intercepts, targets), post_transform)


@operator("LinearClassifier", domain=ML)
def linear_classifier(
    x: Tensor,
    *,
    coefficients: Floats,
    classlabels_ints: Ints = (),
    classlabels_strings: Strings = (),
    intercepts: Floats = (),
    multi_class: int = 0,
    post_transform: str = "NONE",
) -> list[Tensor]:
    """`multi_class` tells how the model was trained, which changes nothing here."""
    labels = given("class labels", classlabels_ints, classlabels_strings)
    scores = linear_scores(x, coefficients, intercepts, len(intercepts) or len(labels))
    if scores.shape[1] == 1 and len(labels) == 2:
        return [label_by_threshold(labels, scores, 0), both_classes(scores, lambda score: 1 - score)]
    if scores.shape[1] != len(labels):
        raise InvalidModel(f"it has {scores.shape[1]} intercepts for {len(labels)} classes")
    return [best_label(labels, scores), transformed(scores, post_transform)]
