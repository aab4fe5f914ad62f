"""Arithmetic whose last bit matters, because its result is rounded to a whole number."""

import math

from onnxide.ir import scalar
from onnxide.ir.dtypes import FLOAT32, UINT32
from onnxide.ir.scalar import Expr


def _halves(x: Expr) -> tuple[Expr, Expr]:
    """Two parts of 12 bits each, whose products are exact."""
    high = scalar.bitcast(scalar.bitcast(x, UINT32) & 0xFFFFF000, FLOAT32)
    return high, x - high


def quotient(a: Expr, b: Expr) -> Expr:
    """a / b for finite values, correctly rounded. A GPU's own division may be 2.5 ulps off."""
    if a.dtype is not FLOAT32 or (b.op == "const" and math.frexp(b.data)[0] == 0.5):
        return a / b
    rough = a / b
    (q_high, q_low), (b_high, b_low) = _halves(rough), _halves(b)
    rest = a
    for q, d in ((q_high, b_high), (q_high, b_low), (q_low, b_high), (q_low, b_low)):
        rest = scalar.apply("fma", -q, d, rest)
    return rough + rest / b
