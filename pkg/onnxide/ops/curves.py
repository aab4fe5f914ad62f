"""The activation curves that are both operators and choices for a recurrent cell. Parameters come first."""

from onnxide.ir import scalar
from onnxide.ir.scalar import Expr, Operand, select


def relu(x: Expr) -> Expr:
    return scalar.maximum(x, 0)


def leaky_relu(alpha: Operand, x: Expr) -> Expr:
    return select(x < 0, x * alpha, x)


def thresholded_relu(alpha: float, x: Expr) -> Expr:
    return select(x > alpha, x, 0)


def elu(alpha: float, x: Expr) -> Expr:
    return select(x < 0, scalar.apply("expm1", x) * alpha, x)


def hard_sigmoid(alpha: float, beta: float, x: Expr) -> Expr:
    return scalar.minimum(scalar.maximum(x * alpha + beta, 0), 1)


def softplus(x: Expr) -> Expr:
    return scalar.apply("logaddexp", x, 0)


def softsign(x: Expr) -> Expr:
    return x / (1 + abs(x))
