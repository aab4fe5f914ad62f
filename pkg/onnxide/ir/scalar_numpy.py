"""What each scalar operation means, said in numpy. Constant folding and the CPU provider both use this table."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from onnxide.ir.dtypes import FLOAT16, DType

# erf(x) is x * NEAR(x^2) up to 1, then 1 - exp(FAR(x)), which keeps the tail that GELU subtracts from 1 accurate.
# Highest power first. Beyond the limit the result rounds to 1 in float32.
ERF_LIMIT = 4.0
ERF_NEAR = (-0.000566003871, 0.00492476397, -0.0267176882, 0.11280411, -0.376123556, 1.12837913)
ERF_FAR = (0.00012509307, -0.00230399488, 0.019110948, -0.097131371, -0.645299006, -1.12264281, -0.00146445484)


def _erf(x: Any) -> Any:
    if x.dtype == np.float64:
        return np.vectorize(math.erf, otypes=[np.float64])(x)
    size = np.minimum(np.abs(x), ERF_LIMIT)
    near = size * np.polyval(np.array(ERF_NEAR, x.dtype), size * size)
    return np.copysign(np.where(size < 1, near, 1 - np.exp(np.polyval(np.array(ERF_FAR, x.dtype), size))), x)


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
