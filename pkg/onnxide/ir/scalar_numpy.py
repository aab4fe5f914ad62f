"""What each scalar operation means, said in numpy. Constant folding and the CPU provider both use this table."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from onnxide.ir.dtypes import FLOAT16, DType

# erf(x) = x * P(x^2) / Q(x^2) on [0, ERF_LIMIT], highest power first; beyond it the result rounds to 1 in float32.
ERF_LIMIT = 4.0
ERF_NUMERATOR = (1.98674475e-06, 0.000284567068, 0.00388345214, 0.0531020729, 0.193547754, 1.12837914)
ERF_DENOMINATOR = (3.74198471e-05, 0.00118559506, 0.0152074679, 0.115351087, 0.504859786, 1.0)


def _erf(x: Any) -> Any:
    if x.dtype == np.float64:
        return np.vectorize(math.erf, otypes=[np.float64])(x)
    x = np.clip(x, -ERF_LIMIT, ERF_LIMIT)
    numerator, denominator = (np.polyval(np.array(c, x.dtype), x * x) for c in (ERF_NUMERATOR, ERF_DENOMINATOR))
    return np.clip(x * numerator / denominator, -1, 1)


def _divide(a: Any, b: Any) -> Any:
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": _divide,  # integers round towards zero, and give 0 for a divisor of 0
    "exact_div": np.divide,  # floats only: correctly rounded, which "div" need not be
    "rem": np.fmod,
    "neg": np.negative,
    "abs": np.abs,
    "min": np.minimum,  # NaN wins
    "max": np.maximum,
    "fmin": np.fmin,  # for operands that are not NaN
    "fmax": np.fmax,
    "fexp": np.exp,
    "flog": np.log,  # for positive, finite operands
    "fma": lambda a, b, c: a.astype(np.float64) * b + c,
    "lt": np.less,
    "le": np.less_equal,
    "eq": np.equal,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "not": np.invert,
    "shl": np.left_shift,  # by less than the type's width
    "shr": np.right_shift,
    "select": np.where,
    "isnan": np.isnan,
    "isinf": np.isinf,
    "floor": np.floor,
    "ceil": np.ceil,
    "round": np.rint,
    "round_half": lambda x: x.astype(FLOAT16.numpy).astype(x.dtype),
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "expm1": np.expm1,
    "log1p": np.log1p,
    "logaddexp": np.logaddexp,
    "pow": np.power,  # floats only
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "tanh": np.tanh,
    "asinh": np.arcsinh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
    "erf": _erf,
}


def apply(op: str, dtype: DType, *args: Any) -> Any:
    """Callers silence numpy's warnings, as overflow and NaN are results like any other."""
    if op == "cast":
        return args[0].astype(dtype.numpy)
    if op == "bitcast":
        return args[0].view(dtype.numpy)
    return np.asarray(OPERATIONS[op](*args), dtype.numpy)
