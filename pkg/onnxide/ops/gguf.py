"""DequantizePacked: the block formats of GGUF files. Each is a formula for one value, so weights stay packed."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from onnxide.errors import InvalidModel, Unsupported
from onnxide.ir import dims, dtypes, scalar
from onnxide.ir.dtypes import FLOAT32, INT8, UINT8
from onnxide.ir.graph import Tensor
from onnxide.ir.pointwise import constant, generate
from onnxide.ir.poly import Dim, Shape
from onnxide.ir.scalar import Expr, select
from onnxide.ir.views import refit
from onnxide.ops.quantization import real
from onnxide.ops.registry import operator

_NONLINEAR = (-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113)
_TWICE_FLOAT4 = (0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12)


class _Block(NamedTuple):
    """Reads the fields of one block, by their offsets in bytes."""

    data: Tensor
    start: Dim

    def byte(self, offset: Dim) -> Expr:
        return self.data[self.start + offset]

    def signed(self, offset: Dim) -> Expr:
        return real(scalar.wrap(self.byte(offset), INT8))

    def integer(self, offset: Dim, size: int) -> Expr:
        return scalar.fold("or", [self.byte(offset + k) << 8 * k for k in range(size)])

    def half(self, offset: Dim) -> Expr:
        bits = self.integer(offset, 2)
        exponent = (bits >> 10) & 31
        size = select(scalar.equal(exponent, 31), select((bits & 1023) > 0, math.nan, math.inf), _float(bits, 5, 10))
        return select(bits > 0x7FFF, -size, size)

    def field(self, offset: Dim, bits: int, run: int, position: Dim) -> Expr:
        """In each run of bytes, the lowest field of every byte comes first, then the next of every byte."""
        each, mask = 8 // bits, (1 << bits) - 1
        byte = self.byte(offset + dims.div(position, run * each) * run + dims.mod(position, run))
        return (byte >> dims.mod(dims.div(position, run), each) * bits) & mask


def _float(code: Expr, exponent_bits: int, fraction_bits: int) -> Expr:
    """The size of a small float with the usual bias."""
    exponent, fraction = (code >> fraction_bits) & ((1 << exponent_bits) - 1), code & ((1 << fraction_bits) - 1)
    bias = (1 << exponent_bits - 1) - 1 + fraction_bits
    unit = scalar.bitcast((scalar.maximum(exponent, 1) + (127 - bias)) << 23, FLOAT32)
    return real(select(exponent > 0, fraction + (1 << fraction_bits), fraction)) * unit


def _entry(table: Sequence[int], code: Expr) -> Expr:
    return constant(table, FLOAT32)[scalar.as_index(code, len(table))]


def _five_bits(b: _Block, offset: int, j: Dim) -> Expr:
    return real(b.field(offset + 4, 4, 16, j) | b.field(offset, 1, 1, j) << 4)


def _q2_k(b: _Block, j: Dim) -> Expr:
    pair = b.byte(dims.div(j, 16))
    return b.half(80) * real(pair & 15) * real(b.field(16, 2, 32, j)) - b.half(82) * real(pair >> 4)


def _q3_k(b: _Block, j: Dim) -> Expr:
    group = dims.div(j, 16)
    scale = b.field(96, 4, 8, group) | b.field(104, 2, 4, group) << 4
    return b.half(108) * real(scale - 32) * real((b.field(32, 2, 32, j) | b.field(0, 1, 32, j) << 2) - 4)


def _scaled_and_lowered(b: _Block, j: Dim, code: Expr) -> Expr:
    """Eight scales and eight minima of 6 bits. The later four of each are spread over three bytes."""
    k, early = dims.mod(dims.div(j, 32), 4), scalar.less(j, 128)
    scale, least = (
        real(select(early, own & 63, (b.byte(12 + k) >> shift) & 15 | (own >> 6) << 4))
        for own, shift in ((b.byte(4 + k), 0), (b.byte(8 + k), 4))
    )
    return b.half(0) * scale * real(code) - b.half(2) * least


def _q6_k(b: _Block, j: Dim) -> Expr:
    code = b.field(0, 4, 64, j) | b.field(128, 2, 32, j) << 4
    return b.half(208) * b.signed(192 + dims.div(j, 16)) * real(code - 32)


def _iq4_xs(b: _Block, j: Dim) -> Expr:
    group = dims.div(j, 32)
    scale = b.field(4, 4, 1, group) | b.field(2, 2, 1, group) << 4
    return b.half(0) * real(scale - 32) * _entry(_NONLINEAR, b.field(8, 4, 16, j))


def _tq1_0(b: _Block, j: Dim) -> Expr:
    """A byte is a fraction in base 3, and multiplying brings a later digit to its front."""

    def front(offset: int, run: int) -> Expr:
        digit = scalar.from_dim(dims.div(j - 5 * offset, run))
        fraction = b.byte(offset + dims.mod(j - 5 * offset, run))
        return fraction * scalar.cast(_entry((1, 3, 9, 27, 81), digit), fraction.dtype)

    fraction = select(scalar.less(j, 160), front(0, 32), select(scalar.less(j, 240), front(32, 16), front(48, 4)))
    return b.half(52) * real(((fraction & 255) * 3 >> 8) - 1)


def _mxfp4(b: _Block, j: Dim) -> Expr:
    exponent = b.byte(0)
    half_scale = select(exponent < 2, (exponent + 1) << 21, (exponent - 1) << 23)
    return scalar.bitcast(half_scale, FLOAT32) * _entry(_TWICE_FLOAT4, b.field(1, 4, 16, j))


def _nvfp4(b: _Block, j: Dim) -> Expr:
    code = b.byte(dims.div(j, 16))
    return select(scalar.equal(code, 127), 0, _float(code, 4, 3) * 0.5) * _entry(_TWICE_FLOAT4, b.field(4, 4, 8, j))


# For each format: the values and the bytes in a block, and value j of block b.
_FORMATS: dict[str, tuple[int, int, Callable[[_Block, Dim], Expr]]] = {
    "q1_0": (128, 18, lambda b, j: b.half(0) * real(b.field(2, 1, 1, j) * 2 - 1)),
    "q2_0": (64, 18, lambda b, j: b.half(0) * real(b.field(2, 2, 1, j) - 1)),
    "q4_0": (32, 18, lambda b, j: b.half(0) * real(b.field(2, 4, 16, j) - 8)),
    "q4_1": (32, 20, lambda b, j: b.half(0) * real(b.field(4, 4, 16, j)) + b.half(2)),
    "q5_0": (32, 22, lambda b, j: b.half(0) * (_five_bits(b, 2, j) - 16)),
    "q5_1": (32, 24, lambda b, j: b.half(0) * _five_bits(b, 4, j) + b.half(2)),
    "q8_0": (32, 34, lambda b, j: b.half(0) * b.signed(2 + j)),
    "q8_1": (32, 36, lambda b, j: b.half(0) * b.signed(4 + j)),
    "q2_k": (256, 84, _q2_k),
    "q3_k": (256, 110, _q3_k),
    "q4_k": (256, 144, lambda b, j: _scaled_and_lowered(b, j, b.field(16, 4, 32, j))),
    "q5_k": (256, 176, lambda b, j: _scaled_and_lowered(b, j, b.field(48, 4, 32, j) | b.field(16, 1, 32, j) << 4)),
    "q6_k": (256, 210, _q6_k),
    "q8_k": (256, 292, lambda b, j: scalar.bitcast(b.integer(0, 4), FLOAT32) * b.signed(4 + j)),
    "iq4_nl": (32, 18, lambda b, j: b.half(0) * _entry(_NONLINEAR, b.field(2, 4, 16, j))),
    "iq4_xs": (256, 136, _iq4_xs),
    "tq1_0": (256, 54, _tq1_0),
    "tq2_0": (256, 66, lambda b, j: b.half(64) * real(b.field(0, 2, 32, j) - 1)),
    "mxfp4": (32, 17, _mxfp4),
    "nvfp4": (64, 36, _nvfp4),
}
_NEED_CODEBOOKS = ("iq1_m", "iq1_s", "iq2_s", "iq2_xs", "iq2_xxs", "iq3_s", "iq3_xxs")


@operator("DequantizePacked", since=29)
def dequantize_packed(x: Tensor, *, format: str, shape: Sequence[int], output_dtype: int = FLOAT32.code) -> Tensor:
    family, _, name = format.partition(":")
    if family == "gguf" and name in _NEED_CODEBOOKS:
        raise Unsupported(f"the codebook of {format} is not included")
    if family != "gguf" or name not in _FORMATS:
        raise InvalidModel(f"there is no format {format!r}")
    (values, size, value), dtype = _FORMATS[name], dtypes.of_code(output_dtype)
    if x.dtype is not UINT8 or not shape or min(shape) < 0 or shape[-1] % values:
        raise InvalidModel(f"it cannot make {list(shape)} from {x} in blocks of {values}")
    x = refit(x, [math.prod(shape) // values * size], "the numbers of its bytes and of those that its shape needs")

    def element(i: Shape) -> Expr:
        block = dims.div(dims.ravel(i, tuple(shape)), values)
        return scalar.cast(value(_Block(x, block * size), dims.mod(i[-1], values)), dtype)

    return generate(shape, element, dtype)
