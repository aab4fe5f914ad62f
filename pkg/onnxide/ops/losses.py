"""Loss functions."""

from onnxide.errors import InvalidModel
from onnxide.ir import scalar
from onnxide.ir.dtypes import BOOL, INT64
from onnxide.ir.graph import Tensor
from onnxide.ir.pointwise import cast, combine, elementwise, full, generate
from onnxide.ir.poly import Shape
from onnxide.ir.reductions import reduce
from onnxide.ir.scalar import Expr
from onnxide.ir.values import check_range
from onnxide.ir.views import refit, replaced
from onnxide.ops.activations import log_softmax
from onnxide.ops.registry import operator


@operator("NegativeLogLikelihoodLoss")
def negative_log_likelihood(
    x: Tensor,
    labels: Tensor,
    weights: Tensor | None = None,
    *,
    ignore_index: int | None = None,
    reduction: str = "mean",
) -> Tensor:
    if reduction not in ("none", "sum", "mean"):
        raise InvalidModel(f"reduction must be 'none', 'sum' or 'mean', not {reduction!r}")
    if x.rank < 2:
        raise InvalidModel(f"its input needs a batch and a class axis, but is {x}")
    classes, shape = x.shape[1], replaced(x.shape, 1)
    labels = cast(refit(labels, shape, "the shapes of the samples and the labels"), INT64)
    weights = full([classes], 1, x.dtype) if weights is None else refit(weights, [classes], "the numbers of classes")
    if ignore_index is None:
        ignored = full(shape, False, BOOL)
    else:
        ignored = elementwise(lambda label: scalar.equal(label, ignore_index), labels, dtype=BOOL)
    labels = elementwise(lambda label, skip: scalar.select(skip, 0, label), labels, ignored)
    check_range(labels, 0, classes - 1, "its labels")

    def weight(i: Shape) -> Expr:
        return scalar.select(ignored[i], 0, weights[scalar.as_index(labels[i], classes)])

    def loss(i: Shape) -> Expr:
        return scalar.select(ignored[i], 0, -x[i[0], scalar.as_index(labels[i], classes), *i[1:]] * weight(i))

    losses = generate(shape, loss, x.dtype)
    if reduction == "none":
        return losses
    total, norm = (reduce("add", y, range(y.rank), keepdims=False) for y in (losses, generate(shape, weight, x.dtype)))
    return total if reduction == "sum" else combine("div", total, norm)


@operator("SoftmaxCrossEntropyLoss")
def softmax_cross_entropy(
    x: Tensor,
    labels: Tensor,
    weights: Tensor | None = None,
    *,
    ignore_index: int | None = None,
    reduction: str = "mean",
) -> list[Tensor]:
    logs = log_softmax(x, 1)
    return [negative_log_likelihood(logs, labels, weights, ignore_index=ignore_index, reduction=reduction), logs]
