"""Operations on the bits of integers."""

from onnxide.errors import InvalidModel
from onnxide.ir import scalar
from onnxide.ir.graph import Tensor
from onnxide.ir.pointwise import combine, elementwise
from onnxide.ir.scalar import Expr
from onnxide.ops.registry import operator


def _integers(x: Tensor) -> Tensor:
    if not x.dtype.is_integer:
        raise InvalidModel(f"it needs integers, not {x}")
    return x


def _binary(name: str, op: str) -> None:
    operator(name)(lambda a, b: combine(op, _integers(a), b))


_binary("BitwiseAnd", "and")
_binary("BitwiseOr", "or")
_binary("BitwiseXor", "xor")


@operator("BitwiseNot")
def bitwise_not(x: Tensor) -> Tensor:
    return elementwise(lambda value: scalar.wrap(~value, x.dtype), _integers(x))


@operator("BitShift")
def bit_shift(x: Tensor, amounts: Tensor, *, direction: str) -> Tensor:
    if direction not in ("LEFT", "RIGHT"):
        raise InvalidModel(f"direction must be 'LEFT' or 'RIGHT', not {direction!r}")
    last = 8 * x.dtype.itemsize - 1

    def shifted(value: Expr, amount: Expr) -> Expr:
        within = amount & last
        moved = scalar.wrap(value << within, x.dtype) if direction == "LEFT" else value >> within
        beyond = value >> last if direction == "RIGHT" and x.dtype.is_signed else 0
        return scalar.select(scalar.equal(within, amount), moved, beyond)

    return elementwise(shifted, _integers(x), amounts)
