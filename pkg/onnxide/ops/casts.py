"""Conversions between element types."""

from onnxide.errors import InvalidArgument, InvalidModel
from onnxide.ir import coding, dtypes, minifloats, scalar
from onnxide.ir.dtypes import BOOL, FLOAT64, INT32, STRING, UINT64, Coded, DType
from onnxide.ir.graph import Tensor
from onnxide.ir.hosted import each_on_host
from onnxide.ir.pointwise import cast, elementwise
from onnxide.ir.scalar import Expr
from onnxide.ops.registry import operator


@operator("Cast", since=6)
def cast_to(x: Tensor, *, to: int, saturate: int = 1, round_mode: str = "up") -> Tensor:
    dtype = dtypes.of_code(to)
    if round_mode not in minifloats.ROUND_MODES:
        raise InvalidModel(f"its round_mode is {round_mode!r}, not up, down or nearest")
    if x.dtype is dtype:
        return x
    if dtype is STRING:
        return each_on_host(_spelling, x, STRING)
    if x.dtype is STRING:
        x = _parsed(x, dtype)
    if isinstance(dtype, Coded) and dtype.is_float:
        return elementwise(lambda v: scalar.to_minifloat(v, dtype, bool(saturate), round_mode), x, dtype=dtype)
    if isinstance(dtype, Coded) and x.dtype.is_float:  # only these integers are rounded, halves away from zero
        x = elementwise(lambda value: value + scalar.select(value < 0, scalar.const(-0.5, value.dtype), 0.5), x)
    return cast(x, dtype)


@operator("CastLike")
def cast_like(x: Tensor, like: Tensor, *, saturate: int = 1, round_mode: str = "up") -> Tensor:
    return cast_to(x, to=like.dtype.code, saturate=saturate, round_mode=round_mode)


def _spelling(value: float | int) -> str:
    if isinstance(value, int):
        return str(int(value))
    text = f"{value:.8g}"
    return "NaN" if text == "nan" else text.replace("inf", "INF")


def _parsed(x: Tensor, dtype: DType) -> Tensor:
    """As the widest number of the wanted kind. An integer may be written with a fraction, which is cut off."""

    def number(text: str) -> float | int:
        try:
            if dtype.is_float:
                return float(text)
            return (int(text) if text.strip().lstrip("+-").isdigit() else int(float(text))) % 2**64
        except (ValueError, OverflowError):
            raise InvalidArgument(f"the string {text!r} cannot be cast to {dtype}") from None

    return each_on_host(number, x, FLOAT64 if dtype.is_float else UINT64)


@operator("BitCast")
def bit_cast(x: Tensor, *, to: int) -> Tensor:
    dtype = dtypes.of_code(to)
    if dtype.bits != x.dtype.bits or STRING in (dtype, x.dtype):
        raise InvalidModel(f"the bits of {x.dtype} cannot be read as {dtype}")
    if dtype is x.dtype:
        return x
    if dtype.bits >= 32:
        return elementwise(lambda value: scalar.bitcast(value, dtype), x, dtype=dtype)
    return elementwise(lambda value: _from_bits(_to_bits(value, x.dtype), dtype), x, dtype=dtype)


def _to_bits(value: Expr, dtype: DType) -> Expr:
    return scalar.cast(value, INT32) if dtype is BOOL else coding.bits_of(value, dtype)


def _from_bits(bits: Expr, dtype: DType) -> Expr:
    return scalar.cast(bits, BOOL) if dtype is BOOL else coding.value_of(bits, dtype)
