"""Between tensors of coded types and their bits. Decoding is a `generate`, so weights stay packed on the GPU."""

import math

from onnxide.ir import dims, minifloats, scalar
from onnxide.ir.dtypes import INT32, UINT32, Coded, DType
from onnxide.ir.graph import Tensor
from onnxide.ir.pointwise import elementwise, generate
from onnxide.ir.poly import Shape
from onnxide.ir.scalar import Expr


def value_of(bits: Expr, dtype: DType) -> Expr:
    """The element whose code is the low bits of an int32."""
    if dtype.is_integer:
        return scalar.wrap(bits, dtype)
    return minifloats.decode(scalar.cast(bits & (2**dtype.bits - 1), UINT32), dtype)


def bits_of(value: Expr, dtype: DType) -> Expr:
    """An element's code, as an int32."""
    return value & (2**dtype.bits - 1) if dtype.is_integer else scalar.cast(minifloats.encode(value, dtype), INT32)


def decoded(raw: Tensor, dtype: DType) -> Tensor:
    """A feed as operators see it."""
    return elementwise(lambda bits: value_of(bits, dtype), raw, dtype=dtype) if isinstance(dtype, Coded) else raw


def encoded(x: Tensor) -> Tensor:
    """An output as its buffer holds it."""
    return elementwise(lambda v: bits_of(v, x.dtype), x, dtype=x.dtype.raw) if isinstance(x.dtype, Coded) else x


def unpacked(units: Tensor, dtype: DType, shape: Shape) -> Tensor:
    """A weight from the vector of bytes, or of 16-bit units, that it is in a file: codes end to end, low bits first."""
    unit = units.dtype.bits
    group = math.lcm(unit, dtype.bits)  # the bits after which codes and units line up again

    def element(index: Shape) -> Expr:
        position, each = dims.ravel(index, shape), group // dtype.bits
        first = dims.div(position, each) * (group // unit)
        last = units.size - 1
        parts = [units[dims.minimum(first + k, last) if k else first] << k * unit for k in range(group // unit)]
        return value_of(scalar.fold("or", parts) >> dims.mod(position, each) * dtype.bits, dtype)

    return generate(shape, element, dtype)
