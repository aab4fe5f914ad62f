"""Weights of 2, 4 or 8 bits with a scale per block. They stay packed: unpacking becomes a kernel's load hook."""

from onnxide.errors import InvalidModel, Unsupported
from onnxide.ir import dims, scalar
from onnxide.ir.dtypes import FLOAT32, INT32, UINT8
from onnxide.ir.graph import Tensor
from onnxide.ir.pointwise import combine, generate
from onnxide.ir.poly import Dim, Shape
from onnxide.ir.products import matmul
from onnxide.ir.scalar import Expr
from onnxide.ir.views import axis_of, prepacked, refit, replaced, reshape, transpose
from onnxide.ops.indexing import gather
from onnxide.ops.registry import MICROSOFT, operator


def _field(x: Tensor, index: Shape, axis: int, bits: int) -> Expr:
    """Element `index` of a tensor that packs several into each of its own along `axis`, lowest bits first."""
    each = 8 * x.dtype.itemsize // bits
    mask: int = 2**bits - 1
    packed = x[replaced(index, axis, dims.div(index[axis], each))]
    return (packed >> (dims.mod(index[axis], each) * bits)) & mask


def _dequantized(
    codes: Tensor, scales: Tensor, zeros: Tensor | None, shape: Shape, axis: int, bits: int, block: int
) -> Tensor:
    def element(index: Shape) -> Expr:
        at = replaced(index, axis, dims.div(index[axis], block))
        code = _field(codes, index, axis, bits)
        if zeros is not None and zeros.dtype.is_float:
            return (scalar.cast(code, FLOAT32) - zeros[at]) * scales[at]
        return (
            scalar.cast(code - (2 ** (bits - 1) if zeros is None else _field(zeros, at, axis, bits)), FLOAT32)
            * scales[at]
        )

    return generate(shape, element, scales.dtype)


def _check(codes: Tensor, bits: int, block_size: int) -> None:
    if bits not in (2, 4, 8) or block_size < 16 or block_size & (block_size - 1):
        raise InvalidModel(f"it needs 2, 4 or 8 bits and blocks of a power of two from 16, not {bits} and {block_size}")
    if codes.dtype is not UINT8:
        raise InvalidModel(f"its weights are {codes.dtype}, not uint8")


@operator("MatMulNBits", domain=MICROSOFT)
def mat_mul_n_bits(
    a: Tensor,
    b: Tensor,
    scales: Tensor,
    zero_points: Tensor | None = None,
    g_idx: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    K: int,
    N: int,
    block_size: int,
    bits: int = 4,
    accuracy_level: int = 0,  # permits less precision, which is not taken up
) -> Tensor:
    _check(b, bits, block_size)
    if g_idx is not None:
        raise Unsupported("its g_idx input is not supported")
    blocks = dims.ceil_div(K, block_size)

    def by_column(x: Tensor, length: Dim) -> Tensor:
        """Neighbouring threads take neighbouring columns, so those go side by side."""
        return prepacked(transpose(reshape(x, (N, length)), [1, 0]))

    count = dims.div(blocks * block_size * bits, 32)
    octets = reshape(b, (N, count, 4))
    words = generate((N, count), lambda i: sum((octets[*i, k] << 8 * k for k in range(1, 4)), octets[*i, 0]), INT32)
    if zero_points is not None:
        zero_points = by_column(zero_points, blocks if zero_points.dtype.is_float else dims.ceil_div(blocks * bits, 8))
    y = matmul(
        a, _dequantized(by_column(words, count), by_column(scales, blocks), zero_points, (K, N), 0, bits, block_size)
    )
    return y if bias is None else combine("add", y, bias)


@operator("GatherBlockQuantized", domain=MICROSOFT)
def gather_block_quantized(
    data: Tensor,
    indices: Tensor,
    scales: Tensor,
    zero_points: Tensor | None = None,
    *,
    bits: int = 4,
    block_size: int = 128,
    gather_axis: int = 0,
    quantize_axis: int = 1,
) -> Tensor:
    _check(data, bits, block_size)
    axis = axis_of(quantize_axis, data.rank)
    shape = replaced(data.shape, axis, data.shape[axis] * (8 // bits))
    blocks = dims.ceil_div(shape[axis], block_size)
    scales = refit(scales, replaced(shape, axis, blocks), "the shapes of its blocks and scales")
    if zero_points is not None:
        zero_points = refit(zero_points, replaced(shape, axis, dims.ceil_div(blocks * bits, 8)))
    return gather(_dequantized(data, scales, zero_points, shape, axis, bits, block_size), indices, axis=gather_axis)
