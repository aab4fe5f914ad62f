"""Defines what shading languages leave open: NaN, infinity, large arguments, negative bases and rounding.

Each entry spells a float32 operation in plainer ones, so every GPU target gets the same answers.
"""

import math
from collections.abc import Callable, Sequence

from onnxide.ir.dtypes import BOOL, FLOAT32, UINT32
from onnxide.ir.scalar import Expr, apply, bitcast, cast, const, equal, exp, select
from onnxide.ir.scalar_numpy import ERF_DENOMINATOR, ERF_LIMIT, ERF_NUMERATOR

_INFINITY = 0x7F800000
# Three parts of π, the first two short enough for their products with a whole number to be exact.
_PI = (3.140625, 9.67502593994140625e-4, math.pi - 3.140625 - 9.67502593994140625e-4)


def _magnitude(x: Expr) -> Expr:
    return bitcast(x, UINT32) & 0x7FFFFFFF


def _signed_like(magnitude: Expr, x: Expr) -> Expr:
    return bitcast(bitcast(magnitude, UINT32) | (bitcast(x, UINT32) & 0x80000000), FLOAT32)


def _is_nan(x: Expr) -> Expr:
    """By its bits, as compilers may assume that x == x."""
    return _magnitude(x) > _INFINITY


def _polynomial(coefficients: Sequence[float], x: Expr) -> Expr:
    total = const(coefficients[0], FLOAT32)
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total


def _extreme(op: str) -> Callable[[Expr, Expr], Expr]:
    return lambda a, b: select(_is_nan(a), a, select(_is_nan(b), b, apply(op, a, b)))


def _erf(x: Expr) -> Expr:
    ratio = x * _polynomial(ERF_NUMERATOR, x * x) / _polynomial(ERF_DENOMINATOR, x * x)
    return select(abs(x) >= ERF_LIMIT, _signed_like(const(1, FLOAT32), x), ratio)


def _tanh(x: Expr) -> Expr:
    decay = exp(abs(x) * -2)
    series = x * _polynomial((62 / 2835, -17 / 315, 2 / 15, -1 / 3, 1), x * x)
    return select(abs(x) < 0.25, series, _signed_like((1 - decay) / (1 + decay), x))


def _is_odd(whole: Expr) -> Expr:
    return ~equal(apply("floor", whole * 0.5) * 2, whole)


def _sine(x: Expr, turns: Expr, half_turns: Expr) -> Expr:
    """±sin(x - half_turns π). GPUs promise only 11 bits, and only near zero."""
    for part in _PI:
        x = apply("fma", half_turns, -part, x)
    value = x * _polynomial([(-1) ** k / math.factorial(2 * k + 1) for k in range(6, -1, -1)], x * x)
    return select(_is_odd(turns), -value, value)


def _sin(x: Expr) -> Expr:
    turns = apply("round", x * (1 / math.pi))
    return _sine(x, turns, turns)


def _cos(x: Expr) -> Expr:
    turns = apply("round", x * (1 / math.pi) + 0.5)
    return _sine(x, turns, turns - 0.5)


def _log(x: Expr) -> Expr:
    """Near 1 a GPU's logarithm has only an absolute bound on its error."""
    z = (x - 1) / (x + 1)
    near = z * _polynomial((2 / 9, 2 / 7, 2 / 5, 2 / 3, 2), z * z)
    finite = select(x > 0, apply("flog", x), select(equal(x, 0), -math.inf, math.nan))
    return select(abs(x - 1) < 0.25, near, select(equal(bitcast(x, UINT32), _INFINITY), x, finite))


def _pow(x: Expr, y: Expr) -> Expr:
    size = select(equal(abs(x), 1), 1, exp(y * apply("log", abs(x))))
    whole = equal(apply("floor", y), y)
    signed = select(
        whole, select(_is_odd(y), _signed_like(size, x), size), select((x < 0) & (x > -math.inf), math.nan, size)
    )
    return select(equal(y, 0), 1, signed)


def half_bits(x: Expr) -> Expr:
    """The nearest float16, ties to even. `pack2x16float` may round either way, and need not keep an infinity."""
    bits = _magnitude(x)
    normal = (bits + ((bits >> 13) & 1) + (2**32 - 0x38000000 + 0xFFF)) >> 13
    small = cast(apply("round", abs(x) * 2.0**24), UINT32)
    finite = select(bits < 0x38800000, small, select(bits < 0x477FF000, normal, 0x7C00))
    return select(bits > _INFINITY, 0x7E00, finite) | ((bitcast(x, UINT32) >> 16) & 0x8000)


def _round_half(x: Expr) -> Expr:
    bits = _magnitude(x)
    normal = bitcast(select(bits < 0x477FF000, (bits + ((bits >> 13) & 1) + 0xFFF) & 0xFFFFE000, _INFINITY), FLOAT32)
    small = apply("round", abs(x) * 2.0**24) * 2.0**-24
    return select(_is_nan(x), x, _signed_like(select(bits < 0x38800000, small, normal), x))


def _rem(a: Expr, b: Expr) -> Expr:
    """The quotient may be one off, which the exact remainder of a fused multiply-add shows."""
    x, y = abs(a), abs(b)
    rest = apply("fma", -apply("floor", x / y), y, x)
    return select(x < y, a, _signed_like(select(rest < 0, rest + y, select(rest >= y, rest - y, rest)), a))


FLOAT_OPERATIONS: dict[str, Callable[..., Expr]] = {
    "isnan": _is_nan,
    "min": _extreme("fmin"),
    "max": _extreme("fmax"),
    "erf": _erf,
    "tanh": _tanh,
    "sin": _sin,
    "cos": _cos,
    "exp": lambda x: select(_is_nan(x), x, apply("fexp", x)),
    "log": _log,
    "pow": _pow,
    "rem": _rem,
    "round_half": _round_half,
}


def spelled_out(x: Expr) -> Expr | None:
    if x.op in FLOAT_OPERATIONS and x.args[0].dtype is FLOAT32:
        return FLOAT_OPERATIONS[x.op](*x.args)
    if x.dtype is BOOL and x.op in ("min", "max"):
        return apply("and" if x.op == "min" else "or", *x.args)
    if x.op == "neg" and not x.dtype.is_signed:
        return 0 - x.args[0]
    return None
