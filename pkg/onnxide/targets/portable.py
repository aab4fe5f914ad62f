"""Defines what shading languages leave open: NaN, infinity, large arguments, negative bases and rounding.

Each entry spells a float32 operation in plainer ones, so every GPU target gets the same answers.
"""

import itertools
import math
from collections.abc import Callable, Sequence

from onnxide.ir.dtypes import BOOL, FLOAT32, INT32, UINT32
from onnxide.ir.scalar import Expr, apply, bitcast, cast, const, equal, exp, select, sqrt
from onnxide.ir.scalar_numpy import ERF_FAR, ERF_LIMIT, ERF_NEAR

_ONE, _INFINITY = 0x3F800000, 0x7F800000
# The binary digits of 1 / 2π, after a word for its whole part.
_INVERSE_TURN = (0, 0x28BE60DB, 0x9391054A, 0x7F09D5F4, 0x7D4D3770, 0x36D8A566, 0x4F10E410)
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
    far = 1 - apply("fexp", _polynomial(ERF_FAR, apply("fmin", abs(x), ERF_LIMIT)))
    return select(_magnitude(x) - _ONE <= _INFINITY - _ONE, _signed_like(far, x), x * _polynomial(ERF_NEAR, x * x))


def _tanh(x: Expr) -> Expr:
    decay = exp(abs(x) * -2)
    series = x * _polynomial((62 / 2835, -17 / 315, 2 / 15, -1 / 3, 1), x * x)
    return select(abs(x) < 0.25, series, _signed_like((1 - decay) / (1 + decay), x))


def _is_odd(whole: Expr) -> Expr:
    return ~equal(apply("floor", whole * 0.5) * 2, whole)


def _turns(x: Expr) -> Expr:
    """The fraction of a turn in an angle of 2^13 or more, in 32 bits: its digits times a window on those of 1 / 2π."""
    digits, start = (_magnitude(x) & 0x7FFFFF) | 0x800000, (_magnitude(x) >> 23) - 118
    words = [const(word, UINT32) for word in _INVERSE_TURN[:3]]
    for k in range(1, len(_INVERSE_TURN) - 2):
        words = [select(start >= 32 * k, later, word) for word, later in zip(words, _INVERSE_TURN[k:], strict=False)]
    shift = start & 31
    high, low = ((a << shift) | ((b >> 1) >> (31 - shift)) for a, b in itertools.pairwise(words))
    return digits * high + ((digits * (low >> 24)) >> 8) + ((digits * ((low >> 16) & 0xFF)) >> 16)


def _sine(x: Expr, quarter_turns: int) -> Expr:
    """sin(x + quarter_turns π / 2), for an x that is not negative. GPUs promise only 11 bits, and only near zero."""
    half_turns, near = apply("round", x * (1 / math.pi) + quarter_turns / 2), x
    for part in _PI:
        near = apply("fma", half_turns - quarter_turns / 2, -part, near)
    turns = _turns(x) + (quarter_turns << 30)
    far = cast(bitcast(turns << 1, INT32), FLOAT32) * (math.pi / 2**32)
    is_far = x >= 2**13
    angle, odd = select(is_far, far, near), select(is_far, turns + 2**30 >= 2**31, _is_odd(half_turns))
    value = angle * _polynomial([(-1) ** k / math.factorial(2 * k + 1) for k in range(6, -1, -1)], angle * angle)
    return select(_magnitude(x) >= _INFINITY, math.nan, select(odd, -value, value))


def _sin(x: Expr) -> Expr:
    return bitcast(bitcast(_sine(abs(x), 0), UINT32) ^ (bitcast(x, UINT32) & 0x80000000), FLOAT32)


def _angle(y: Expr, x: Expr) -> Expr:
    """That of the point (x, y), where both are finite and neither is negative."""
    low, high = apply("fmin", x, y), apply("fmax", x, y)
    past_eighth = low > high * math.tan(math.pi / 8)
    t = select(past_eighth, low - high, low) / select(past_eighth, low + high, high)
    small = t * _polynomial([(-1) ** k / (2 * k + 1) for k in range(8, -1, -1)], t * t)
    small = select(past_eighth, small + math.pi / 4, small)
    return select(y > x, math.pi / 2 - small, small)


def _up_to_one(x: Expr, value: Expr) -> Expr:
    return select(_magnitude(x) > _ONE, math.nan, value)


def _other_leg(x: Expr) -> Expr:
    return sqrt((1 - x) * (1 + x))


def _acos(x: Expr) -> Expr:
    angle = _angle(_other_leg(x), abs(x))
    return _up_to_one(x, select(x < 0, math.pi - angle, angle))


def _atan(x: Expr) -> Expr:
    return select(_is_nan(x), x, _signed_like(_angle(apply("fmin", abs(x), 1e9), const(1, FLOAT32)), x))


def _expm1(x: Expr) -> Expr:
    return select(abs(x) < 0.35, x * _polynomial([1 / math.factorial(k) for k in range(7, 0, -1)], x), exp(x) - 1)


def _cosh(x: Expr) -> Expr:
    """exp(x) overflows a little before the result does, and a compiler may multiply in any order."""
    return select(abs(x) < 80, (exp(abs(x)) + exp(-abs(x))) * 0.5, exp(abs(x) - math.log(2)))


def _sinh(x: Expr) -> Expr:
    series = x * _polynomial([1 / math.factorial(k) for k in (9, 7, 5, 3, 1)], x * x)
    return select(abs(x) < 1, series, _signed_like(_cosh(x) - exp(-abs(x)), x))


def _atanh_near_zero(x: Expr) -> Expr:
    return x * _polynomial((1 / 9, 1 / 7, 1 / 5, 1 / 3, 1), x * x)


def _log1p(x: Expr) -> Expr:
    return select(abs(x) < 0.25, _atanh_near_zero(x / (2 + x)) * 2, _coarse_log(1 + x))


def _inverse_hyperbolic(x: Expr, excess: Expr) -> Expr:
    """log(1 + excess), which is log(2x) long before the squares in `excess` overflow."""
    return select(x > 1e9, _coarse_log(x) + math.log(2), _log1p(excess))


def _asinh(x: Expr) -> Expr:
    return _signed_like(_inverse_hyperbolic(abs(x), abs(x) + x * x / (1 + sqrt(1 + x * x))), x)


def _acosh(x: Expr) -> Expr:
    return select(x >= 1, _inverse_hyperbolic(x, (x - 1) + sqrt((x - 1) * (x + 1))), math.nan)


def _atanh(x: Expr) -> Expr:
    size = select(equal(abs(x), 1), math.inf, _log1p(abs(x) * 2 / (1 - abs(x))) * 0.5)
    return _up_to_one(x, _signed_like(size, x))


def _logaddexp(a: Expr, b: Expr) -> Expr:
    top = apply("max", a, b)
    return select(_magnitude(top) >= _INFINITY, top, top + _log1p(exp(-abs(a - b))))


def _coarse_log(x: Expr) -> Expr:
    """Near 1 a GPU's logarithm has only an absolute bound on its error."""
    finite = select(x > 0, apply("flog", x), select(equal(x, 0), -math.inf, math.nan))
    return select(equal(bitcast(x, UINT32), _INFINITY), x, finite)


def _log(x: Expr) -> Expr:
    return select(abs(x - 1) < 0.25, _atanh_near_zero((x - 1) / (x + 1)) * 2, _coarse_log(x))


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


def _exact_div(a: Expr, b: Expr) -> Expr:
    """Corrects the GPU's quotient of the significands by the remainder, which is small enough for wrapping integers."""
    bits = [bitcast(_magnitude(x), INT32) for x in (a, b)]
    top, bottom = ((each & 0x7FFFFF) | 0x800000 for each in bits)
    exponent = (bits[0] >> 23) - (bits[1] >> 23) + select(top < bottom, 125, 126)
    top = select(top < bottom, top + top, top)
    guess = cast(cast(top, FLOAT32) / cast(bottom, FLOAT32) * 2.0**23, INT32)
    rest = (top << 23) - guess * bottom
    steps = cast(apply("floor", cast(rest, FLOAT32) / cast(bottom, FLOAT32)), INT32)
    nearest = guess + steps + cast((rest - steps * bottom) * 2 > bottom, INT32)
    normal = (exponent >= 0) & (exponent < 254)
    for each in bits:
        normal = normal & (each >= 0x800000) & (each < _INFINITY)
    sign = (bitcast(a, INT32) ^ bitcast(b, INT32)) >> 31 << 31
    return select(normal, bitcast(((exponent << 23) + nearest) | sign, FLOAT32), a / b)


FLOAT_OPERATIONS: dict[str, Callable[..., Expr]] = {
    "isnan": _is_nan,
    "isinf": lambda x: equal(_magnitude(x), _INFINITY),
    "min": _extreme("fmin"),
    "max": _extreme("fmax"),
    "erf": _erf,
    "tanh": _tanh,
    "sin": _sin,
    "cos": lambda x: _sine(abs(x), 1),
    "tan": lambda x: apply("sin", x) / apply("cos", x),
    "asin": lambda x: _up_to_one(x, _signed_like(_angle(abs(x), _other_leg(x)), x)),
    "acos": _acos,
    "atan": _atan,
    "sinh": _sinh,
    "cosh": _cosh,
    "asinh": _asinh,
    "acosh": _acosh,
    "atanh": _atanh,
    "expm1": _expm1,
    "log1p": _log1p,
    "logaddexp": _logaddexp,
    "exp": lambda x: select(_is_nan(x), x, apply("fexp", x)),
    "log": _log,
    "pow": _pow,
    "exact_div": _exact_div,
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
