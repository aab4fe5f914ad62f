"""The discrete Fourier transform, as matrix products. A complex tensor has a last axis of 2, and a real one of 1.

A short transform is one product. A long one splits into short ones (Cooley and Tukey) or, if its length is symbolic or
has no small factor, becomes a convolution that is done at a power of two (Bluestein).
"""

import math
from collections.abc import Callable

from onnxide.ir import dims, scalar
from onnxide.ir.dtypes import INT32, INT64, DType
from onnxide.ir.graph import Tensor, current
from onnxide.ir.guards import decide, is_late
from onnxide.ir.pointwise import generate
from onnxide.ir.poly import Dim, Shape
from onnxide.ir.products import matmul
from onnxide.ir.scalar import Expr, select
from onnxide.ir.views import narrow, pad, reshape, transpose

LONGEST_DIRECT = 128
LARGEST_FACTOR = 64

Complex = tuple[Expr, Expr]


def unit_root(power: Expr, order: Dim, dtype: DType) -> Complex:
    """The cosine and sine of `power / order` turns, for 0 <= power <= order. Integers take out the quarter turns."""
    quarters = (power * 4 + dims.div(order, 2)) / order
    angle = scalar.cast(power * 4 - quarters * order, dtype) / scalar.from_dim(order, dtype) * (math.pi / 2)
    half = scalar.apply("sin", angle * 0.5)
    cos, sin = 1 - 2 * half * half, scalar.apply("sin", angle)
    odd, opposite = (scalar.equal(quarters & bit, bit) for bit in (1, 2))
    cos, sin = select(odd, -sin, cos), select(odd, cos, sin)
    return select(opposite, -cos, cos), select(opposite, -sin, sin)


def _complex(shape: Shape, element: Callable[[Shape], Complex], dtype: DType) -> Tensor:
    return generate((*shape, 2), lambda i: select(scalar.equal(i[-1], 0), *element(i[:-1])), dtype)


def _at(x: Tensor, index: Shape) -> Complex:
    return x[*index, 0], x[*index, 1] if x.shape[-1] == 2 else scalar.const(0, x.dtype.wide)


def _times(x: Tensor, table: Tensor) -> Tensor:
    """The complex product with a table that spans the last axes."""

    def product(i: Shape) -> Complex:
        (a, b), (c, d) = _at(x, i), _at(table, i[x.rank - table.rank :])
        return a * c - b * d, a * d + b * c

    return _complex(x.shape[:-1], product, x.dtype)


def _kept(table: Tensor) -> Tensor:
    """Worked out at load. Left alone, a table made from nothing is worked out wherever it is read."""
    if not table.static or table.elements is not None:
        return table
    return current().pure("packed", table.dtype, table.shape, (table.id,), table[dims.axes(table.shape)])


def _root(j: Dim, k: Dim, order: Dim, sign: int, dtype: DType) -> Complex:
    power = scalar.apply("rem", scalar.from_dim(j, INT64) * scalar.from_dim(k, INT64), order)
    cos, sin = unit_root(scalar.cast(power, INT32), order, dtype)
    return cos, sin * sign


def _direct(x: Tensor, bins: Dim, sign: int) -> Tensor:
    rows, length, parts = x.shape

    def entry(i: Shape) -> Complex:
        cos, sin = _root(i[0], i[2], length, sign, x.dtype)
        return select(scalar.equal(i[1], 0), cos, -sin), select(scalar.equal(i[1], 0), sin, cos)

    matrix = _kept(reshape(_complex((length, parts, bins), entry, x.dtype), (length * parts, bins * 2)))
    return reshape(matmul(reshape(x, (rows, length * parts)), matrix), (rows, bins, 2))


def _split(x: Tensor, first: int, second: int, sign: int) -> Tensor:
    def across(y: Tensor, outer: int, inner: int) -> Tensor:
        """Transforms [rows, outer, inner] along `outer`, which ends up last."""
        turned = transpose(reshape(y, (rows, outer, inner, y.shape[-1])), [0, 2, 1, 3])
        done = transform(reshape(turned, (rows * inner, outer, y.shape[-1])), outer, sign)
        return reshape(done, (rows, inner, outer, 2))

    rows, length = x.shape[:2]
    twiddles = _kept(_complex((second, first), lambda i: _root(i[0], i[1], length, sign, x.dtype), x.dtype))
    done = across(_times(across(x, first, second), twiddles), second, first)
    return reshape(transpose(done, [0, 2, 1, 3]), (rows, length, 2))


def _by_convolution(x: Tensor, sign: int) -> Tensor:
    length, size = x.shape[1], 4 * LONGEST_DIRECT
    while not decide(dims.at_least(size, 2 * length - 1)):
        size *= 2

    def spread(i: Shape) -> Complex:
        distance = dims.minimum(i[1], size - i[1])
        cos, sin = _root(distance, distance, 2 * length, -sign, x.dtype)
        return cos / size, sin / size

    chirp = _kept(_complex((length,), lambda i: _root(i[0], i[0], 2 * length, sign, x.dtype), x.dtype))
    response = _kept(reshape(transform(_complex((1, size), spread, x.dtype), size, -1), (size, 2)))
    spectrum = transform(resized(_times(x, chirp), size), size, -1)
    return _times(transform(_times(spectrum, response), length, 1), chirp)


def resized(x: Tensor, length: Dim) -> Tensor:
    """[rows, any length, parts], cut or padded with zeros."""
    return pad(x, (0, 0, 0), (0, length - x.shape[1], 0), scalar.const(0, x.dtype.wide))


def transform(x: Tensor, bins: Dim, sign: int) -> Tensor:
    """The first bins of the transform of [rows, length, parts], unscaled. `sign` is -1 forwards and 1 backwards."""
    length = x.shape[1]
    # No guard can pick a power of two for a length that only the run can tell.
    if is_late(length) or decide(dims.at_least(LONGEST_DIRECT, length), likely=False):
        return _direct(x, bins, sign)
    if isinstance(length, int):
        for factor in range(min(math.isqrt(length), LARGEST_FACTOR), 1, -1):
            if length % factor == 0:
                return narrow(_split(x, factor, length // factor, sign), 1, 0, bins)
    return narrow(_by_convolution(x, sign), 1, 0, bins)
