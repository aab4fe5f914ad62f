"""Arithmetic, comparisons and logic, element by element."""

from collections.abc import Callable

from onnxide.errors import InvalidModel
from onnxide.ir import dtypes, scalar
from onnxide.ir.dtypes import BOOL, FLOAT64
from onnxide.ir.graph import Tensor
from onnxide.ir.pointwise import cast, combine, elementwise
from onnxide.ir.scalar import Expr
from onnxide.ops.registry import operator


def _unary(name: str, op: str) -> None:
    operator(name)(lambda x: elementwise(lambda value: scalar.wrap(scalar.apply(op, value), x.dtype), x))


def _binary(name: str, op: str) -> None:
    operator(name, since=7)(lambda a, b: combine(op, a, b))


def _variadic(name: str, op: str) -> None:
    operator(name)(lambda first, *others: combine(op, first, *others))


def _comparison(name: str, test: Callable[[Expr, Expr], Expr]) -> None:
    operator(name, since=7)(lambda a, b: elementwise(test, a, b, dtype=BOOL))


for _name in ("Abs", "Ceil", "Cos", "Erf", "Exp", "Floor", "Log", "Neg", "Not", "Round", "Sin", "Sqrt", "Tanh"):
    _unary(_name, _name.lower())
for _name in ("Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cosh", "Expm1", "Log1p", "Sinh", "Tan"):
    _unary(_name, _name.lower())
for _name in ("Add", "And", "Div", "Mul", "Or", "Sub", "Xor"):
    _binary(_name, _name.lower())
_variadic("Max", "max")
_variadic("Min", "min")
_variadic("Sum", "add")
_comparison("Equal", scalar.equal)
_comparison("Greater", Expr.__gt__)
_comparison("GreaterOrEqual", Expr.__ge__)
_comparison("Less", Expr.__lt__)
_comparison("LessOrEqual", Expr.__le__)


@operator("Reciprocal")
def reciprocal(x: Tensor) -> Tensor:
    return elementwise(lambda value: 1 / value, x)


@operator("Mean")
def average(first: Tensor, *others: Tensor) -> Tensor:
    return elementwise(lambda total: total / (1 + len(others)), combine("add", first, *others))


@operator("Sign")
def sign(x: Tensor) -> Tensor:
    def unit(value: Expr) -> Expr:
        return scalar.select(value > 0, 1, scalar.select(value < 0, -1, value) if x.dtype.is_signed else value)

    return elementwise(unit, x)


@operator("IsInf")
def is_inf(x: Tensor, *, detect_negative: int = 1, detect_positive: int = 1) -> Tensor:
    def detected(value: Expr) -> Expr:
        return scalar.apply("isinf", value) & (((value < 0) & detect_negative) | ((value > 0) & detect_positive))

    return elementwise(detected, x, dtype=BOOL)


@operator("IsNaN")
def is_nan(x: Tensor) -> Tensor:
    return elementwise(lambda value: scalar.apply("isnan", value), x, dtype=BOOL)


@operator("Mod")
def mod(a: Tensor, b: Tensor, *, fmod: int = 0) -> Tensor:
    def remainder(x: Expr, y: Expr) -> Expr:
        rest = scalar.apply("rem", x, y)
        if fmod:
            return rest
        zero = scalar.select(y < 0, scalar.const(-0.0, y.dtype), 0)
        return scalar.select(scalar.equal(rest, 0), zero, scalar.select((rest < 0) ^ (y < 0), rest + y, rest))

    if fmod not in (0, 1):
        raise InvalidModel(f"fmod must be 0 or 1, not {fmod}")
    return elementwise(remainder, a, b)


@operator("Pow", since=7)
def power(base: Tensor, exponent: Tensor) -> Tensor:
    if base.dtype.is_float:
        return elementwise(lambda x, y: scalar.power(x, scalar.cast(y, x.dtype)), base, exponent)
    if exponent.dtype.is_float:
        if not (exponent.elements and all(each.op == "const" and each.data % 1 == 0 for each in exponent.elements)):
            return cast(power(cast(base, FLOAT64), exponent), base.dtype)  # float32 would round down to other integers
        exponent = cast(exponent, dtypes.INT64)
    return elementwise(_integer_power, base, exponent)


def _integer_power(base: Expr, exponent: Expr) -> Expr:
    """By squaring. An exponent past 63 overflows unless the base is 0 or ±1, and then only its parity matters."""
    times = scalar.cast(scalar.select(abs(exponent) > 63, 62 + (exponent & 1), abs(exponent)), dtypes.INT32)
    result, square = scalar.const(1, base.dtype), base
    for bit in range(6):
        result = scalar.select(scalar.equal((times >> bit) & 1, 1), result * square, result)
        square = square * square
    return scalar.select((exponent < 0) & ~scalar.equal(abs(base), 1), 0, result)


@operator("Where")
def where(condition: Tensor, if_true: Tensor, if_false: Tensor) -> Tensor:
    return elementwise(scalar.select, condition, if_true, if_false, dtype=if_true.dtype)
