"""Pack and Unpack: small codes as a stream of bits along one axis, lowest first."""

from typing import NamedTuple

from onnxide.errors import InvalidModel
from onnxide.ir import dims, dtypes, scalar
from onnxide.ir.dtypes import INT32, INT64, UINT8, UINT32, DType
from onnxide.ir.graph import Tensor
from onnxide.ir.guards import same
from onnxide.ir.pointwise import constant, generate
from onnxide.ir.poly import Dim, Shape
from onnxide.ir.reductions import reduce
from onnxide.ir.scalar import Expr
from onnxide.ir.values import as_size, dim_of
from onnxide.ir.views import axis_of, move_axis
from onnxide.ops.registry import operator


class _Code(NamedTuple):
    """Each `digits` values are the digits of one number, which takes `width` bits."""

    radix: int
    digits: int

    @property
    def width(self) -> int:
        largest: int = self.radix**self.digits - 1
        return largest.bit_length()

    @property
    def dtype(self) -> DType:
        return INT32 if self.width < 32 else INT64

    @property
    def powers(self) -> Tensor:
        return constant([self.radix**k for k in range(self.digits)], self.dtype)

    def words(self, count: Dim, word: DType) -> Dim:
        if word not in (UINT8, UINT32):
            raise InvalidModel(f"its words must be uint8 or uint32, not {word}")
        return dims.ceil_div(dims.ceil_div(count, self.digits) * self.width, word.bits)


def _code(bits: int, radix: int, group_size: int) -> _Code:
    if 1 <= bits <= 8 and not radix and not group_size:
        return _Code(2**bits, 1)
    if not bits and 2 <= radix <= 256 and 1 <= group_size < 63 and radix**group_size < 2**63:
        return _Code(radix, group_size)
    raise InvalidModel(f"it needs 1 to 8 bits, or else a radix and a group_size, not {bits}, {radix} and {group_size}")


def _regrouped(x: Tensor, width: int, count: Dim, new_width: int, dtype: DType) -> Tensor:
    """The stream of bits along the last axis, which has `width` in each element, cut into pieces of another width."""
    working = INT64 if max(width, new_width) >= 32 else INT32
    mask: int = 2**new_width - 1

    def element(i: Shape) -> Expr:
        first, skipped = dims.div(i[-1] * new_width, width), dims.mod(i[-1] * new_width, width)
        total = scalar.cast(x[*i[:-1], first], working) >> skipped
        for k in range(1, dims.typical(dims.ceil_div(new_width - 1, width)) + 1):
            place = k * width - skipped
            wanted = scalar.less(first + k, x.shape[-1]) & scalar.less(place, new_width)
            part = scalar.cast(x[*i[:-1], first + k], working) << dims.minimum(place, new_width - 1)
            total = total | scalar.select(wanted, part, 0)
        return scalar.cast(total & mask, dtype)

    return generate((*x.shape[:-1], count), element, dtype)


@operator("Pack", since=29)
def pack(
    x: Tensor, *, axis: int = -1, bits: int = 0, group_size: int = 0, output_type: int = UINT8.code, radix: int = 0
) -> Tensor:
    code, word = _code(bits, radix, group_size), dtypes.of_code(output_type)
    rows, powers = move_axis(x, axis_of(axis, x.rank), -1), code.powers
    count = rows.shape[-1]

    def term(i: Shape) -> Expr:
        at = i[-2] * code.digits + i[-1]
        return scalar.select(scalar.less(at, count), scalar.cast(rows[*i[:-2], at], code.dtype) * powers[i[-1]], 0)

    terms = generate((*rows.shape[:-1], dims.ceil_div(count, code.digits), code.digits), term, code.dtype)
    numbers = reduce("add", terms, [-1], keepdims=False)
    return move_axis(_regrouped(numbers, code.width, code.words(count, word), word.bits, word), -1, axis)


@operator("Unpack", since=29)
def unpack(x: Tensor, count: Tensor, *, axis: int = -1, bits: int = 0, group_size: int = 0, radix: int = 0) -> Tensor:
    code, length = _code(bits, radix, group_size), as_size(dim_of(count))
    rows, powers = move_axis(x, axis_of(axis, x.rank), -1), code.powers
    same(rows.shape[-1], code.words(length, x.dtype), "the numbers of its words and of those that its count needs")
    numbers = _regrouped(rows, x.dtype.bits, dims.ceil_div(length, code.digits), code.width, code.dtype)

    def digit(i: Shape) -> Expr:
        number = numbers[*i[:-1], dims.div(i[-1], code.digits)]
        return scalar.cast(scalar.apply("rem", number / powers[dims.mod(i[-1], code.digits)], code.radix), UINT8)

    return move_axis(generate((*rows.shape[:-1], length), digit, UINT8), -1, axis)
