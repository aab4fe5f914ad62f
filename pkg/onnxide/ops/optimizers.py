"""One step of gradient descent, from ai.onnx.preview.training."""

from collections.abc import Callable, Sequence

from onnxide.errors import InvalidModel
from onnxide.ir import scalar
from onnxide.ir.graph import Tensor
from onnxide.ir.pointwise import cast, elementwise
from onnxide.ir.scalar import Expr
from onnxide.ops.registry import operator

TRAINING = "ai.onnx.preview.training"


def _updated(
    rule: Callable[..., Sequence[Expr]], rate: Tensor, step: Tensor, tensors: Sequence[Tensor], states: int
) -> list[Tensor]:
    """`tensors` has all the values, then all the gradients, then each kind of state in turn; so has the result."""
    count, extra = divmod(len(tensors), 2 + states)
    if extra or not count:
        raise InvalidModel(f"it needs {2 + states} tensors for each that it optimises, but has {len(tensors)}")

    def output(kind: int, own: Sequence[Tensor]) -> Tensor:
        dtype = own[0].dtype
        return elementwise(lambda *values: rule(*values)[kind], cast(rate, dtype), cast(step, dtype), *own)

    return [output(kind, tensors[k::count]) for kind in range(1 + states) for k in range(count)]


@operator("Adagrad", domain=TRAINING)
def adagrad(
    rate: Tensor,
    step: Tensor,
    *tensors: Tensor,
    decay_factor: float = 0.0,
    epsilon: float = 1e-6,
    norm_coefficient: float = 0.0,
) -> list[Tensor]:
    def rule(r: Expr, t: Expr, x: Expr, g: Expr, h: Expr) -> Sequence[Expr]:
        g = g + x * norm_coefficient
        h = h + g * g
        return x - r / (1 + t * decay_factor) * g / (scalar.sqrt(h) + epsilon), h

    return _updated(rule, rate, step, tensors, states=1)


@operator("Adam", domain=TRAINING)
def adam(
    rate: Tensor,
    step: Tensor,
    *tensors: Tensor,
    alpha: float = 0.9,
    beta: float = 0.999,
    epsilon: float = 1e-6,
    norm_coefficient: float = 0.0,
    norm_coefficient_post: float = 0.0,
) -> list[Tensor]:
    def rule(r: Expr, t: Expr, x: Expr, g: Expr, v: Expr, h: Expr) -> Sequence[Expr]:
        g = g + x * norm_coefficient
        v, h = v * alpha + g * (1 - alpha), h * beta + g * g * (1 - beta)
        unbiased = r * scalar.sqrt(1 - scalar.apply("pow", beta, t)) / (1 - scalar.apply("pow", alpha, t))
        moved = x - scalar.select(t > 0, unbiased, r) * v / (scalar.sqrt(h) + epsilon)
        return moved * (1 - norm_coefficient_post), v, h

    return _updated(rule, rate, step, tensors, states=2)


@operator("Momentum", domain=TRAINING)
def momentum(
    rate: Tensor, step: Tensor, *tensors: Tensor, alpha: float, beta: float, mode: str, norm_coefficient: float
) -> list[Tensor]:
    def rule(r: Expr, t: Expr, x: Expr, g: Expr, v: Expr) -> Sequence[Expr]:
        g = g + x * norm_coefficient
        v = v * alpha + scalar.select(t > 0, g * beta, g)
        return x - r * (v if mode == "standard" else g + v * alpha), v

    if mode not in ("standard", "nesterov"):
        raise InvalidModel(f"mode must be 'standard' or 'nesterov', not {mode!r}")
    return _updated(rule, rate, step, tensors, states=1)
