"""The floats of fewer than 32 bits that no shader has, converted from and to float32 in integer arithmetic."""

from __future__ import annotations

import math
from typing import NamedTuple

from onnxide.ir import dtypes, scalar
from onnxide.ir.dtypes import BFLOAT16, FLOAT8E8M0, FLOAT32, UINT32, DType

_INFINITY, _NAN = 0x7F800000, 0x7FC00000
ROUND_MODES = {"up": 0x7FFFFF, "nearest": 0x400000, "down": 0}  # what is added before the mantissa is cut off


class Format(NamedTuple):
    """Its codes are magnitudes. A NaN whose code is the sign bit takes the place of -0."""

    mantissa: int
    bias: int
    largest: int
    nan: int | None = None
    infinity: int | None = None


FORMATS: dict[DType, Format] = {
    dtypes.FLOAT16: Format(10, 15, 0x7BFF, 0x7E00, 0x7C00),  # for BitCast
    BFLOAT16: Format(7, 127, 0x7F7F, 0x7FC0, 0x7F80),
    dtypes.FLOAT8E4M3FN: Format(3, 7, 0x7E, 0x7F),
    dtypes.FLOAT8E4M3FNUZ: Format(3, 8, 0x7F, 0x80),
    dtypes.FLOAT8E5M2: Format(2, 15, 0x7B, 0x7E, 0x7C),
    dtypes.FLOAT8E5M2FNUZ: Format(2, 16, 0x7F, 0x80),
    dtypes.FLOAT6E2M3: Format(3, 1, 0x1F),
    dtypes.FLOAT6E3M2: Format(2, 3, 0x1F),
    dtypes.FLOAT4E2M1: Format(1, 1, 0x7),
}


def largest(dtype: DType) -> float:
    """The greatest finite value."""
    if dtype is FLOAT8E8M0:
        return 2.0**127
    form = FORMATS[dtype]
    exponent, fraction = divmod(form.largest, 2**form.mantissa)
    return math.ldexp(1 + fraction / 2**form.mantissa, exponent - form.bias)


def decode(code: scalar.Expr, dtype: DType) -> scalar.Expr:
    """The float32 that a uint32 code stands for."""
    if dtype is BFLOAT16:
        return scalar.bitcast(code << 16, FLOAT32)
    if dtype is FLOAT8E8M0:
        return scalar.bitcast(scalar.select(code < 255, scalar.maximum(code << 23, 0x400000), _NAN), FLOAT32)
    form, sign = FORMATS[dtype], 2 ** (dtype.bits - 1)
    size = code & (sign - 1)
    small = scalar.bitcast(scalar.cast(size, FLOAT32) * 2.0 ** (1 - form.bias - form.mantissa), UINT32)
    bits = scalar.select(size < 2**form.mantissa, small, (size << (23 - form.mantissa)) + ((127 - form.bias) << 23))
    if form.nan is not None:
        bits = scalar.select(scalar.equal(code, sign) if form.nan == sign else size > form.largest, _NAN, bits)
    if form.infinity is not None:
        bits = scalar.select(scalar.equal(size, form.infinity), _INFINITY, bits)
    return scalar.bitcast(bits | ((code & sign) << (32 - dtype.bits)), FLOAT32)


def encode(x: scalar.Expr, dtype: DType, saturate: bool = False, round_mode: str = "up") -> scalar.Expr:
    """The code of the nearest value, ties to even. Only 8-bit floats heed `saturate`, and only E8M0 `round_mode`."""
    bits = scalar.bitcast(x, UINT32)
    size = bits & 0x7FFFFFFF
    if dtype is FLOAT8E8M0:
        return _exponent(size, saturate, round_mode)
    form, sign = FORMATS[dtype], 2 ** (dtype.bits - 1)
    cut, negative = 23 - form.mantissa, (bits >> 31) << (dtype.bits - 1)
    code = ((size + ((size >> cut) & 1) + (2 ** (cut - 1) - 1)) >> cut) - ((127 - form.bias) << form.mantissa)
    if dtype is not BFLOAT16:  # whose subnormals and overflow are those of float32
        small = scalar.cast(scalar.apply("round", abs(x) * 2.0 ** (form.bias + form.mantissa - 1)), UINT32)
        beyond = form.largest if saturate or form.nan is None else form.infinity or form.nan
        code = scalar.select(size < (128 - form.bias) << 23, small, scalar.select(code > form.largest, beyond, code))
    if form.nan is None:
        return scalar.select(size > _INFINITY, negative ^ sign, code | negative)  # a zero, as in ml_dtypes
    code = scalar.select(size > _INFINITY, form.nan, code)
    return scalar.select(scalar.equal(code, 0), 0, code | negative) if form.nan == sign else code | negative


def _exponent(size: scalar.Expr, saturate: bool, round_mode: str) -> scalar.Expr:
    """E8M0's least value, 2^-127, is subnormal in float32, so the first step up has a threshold of its own."""
    second = {"up": 0x400001, "nearest": 0x600000, "down": 0x800000}[round_mode]
    code = scalar.select(size < second, 0, (size + ROUND_MODES[round_mode]) >> 23)
    if saturate:
        return scalar.select(size > _INFINITY, 255, scalar.minimum(code, 254))
    return scalar.select(size < 0x400000, 255, scalar.minimum(code, 255))
