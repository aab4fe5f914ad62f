"""The forms that GroupQueryAttention's cache takes: growing, padded row by row, a sliding window, and quantised."""

from onnxide.errors import InvalidModel
from onnxide.ir import dims, scalar
from onnxide.ir.dtypes import BOOL, FLOAT32, INT4, INT8, INT32, UINT8
from onnxide.ir.graph import Tensor
from onnxide.ir.guards import decide, is_late, require
from onnxide.ir.pointwise import elementwise, from_dims, full, generate
from onnxide.ir.poly import Dim, Shape
from onnxide.ir.scalar import Expr, exact_quotient
from onnxide.ir.values import check_range, speculate
from onnxide.ir.views import replaced, reshape
from onnxide.ops.attributes import one_of
from onnxide.ops.heads import appended, spliced
from onnxide.ops.packing import pack, unpack
from onnxide.ops.quantization import quantize, real


class Layout:
    """Where tokens lie in the cache. In this plainest form, every row's new tokens follow the whole past."""

    def __init__(self, stored: Dim, length: Dim) -> None:
        self._stored, self._length = stored, length

    def start(self, row: Dim) -> Dim:
        """Where a row of the batch has its new tokens, in what `joined` gives."""
        return self._stored

    def end(self, row: Dim) -> Dim:
        return self._stored + self._length

    def evicted(self, row: Dim) -> Dim:
        """How many of its tokens had left the cache before this step."""
        return 0

    def joined(self, past: Tensor | None, new: Tensor) -> Tensor:
        return appended(past, new)

    def present(self, joined: Tensor) -> Tensor:
        return joined


class _Padded(Layout):
    """Each row has its own marks: its start, its end, and the tokens evicted before this step and in it."""

    def __init__(self, marks: Tensor, capacity: Dim) -> None:
        self._marks, self._capacity = marks, capacity

    def start(self, row: Dim) -> Dim:
        return scalar.as_index(self._marks[row, 0], self._capacity + 1)

    def end(self, row: Dim) -> Dim:
        return scalar.as_index(self._marks[row, 1], self._capacity + 1)

    def joined(self, past: Tensor | None, new: Tensor) -> Tensor:
        past = past or full(replaced(new.shape, 2, 0), 0, new.dtype)
        return spliced(past, new, self.start, self._capacity, clear=True)


class _Sliding(_Padded):
    """The step works on the old tokens and all the new, and then drops the oldest."""

    def __init__(self, marks: Tensor, stored: Dim, length: Dim, total: Dim) -> None:
        super().__init__(marks, stored + length)
        self._stored, self._total = stored, total

    def evicted(self, row: Dim) -> Dim:
        return scalar.as_index(self._marks[row, 2], self._total + 1)

    def present(self, joined: Tensor) -> Tensor:
        def element(i: Shape) -> Expr:
            source = self._marks[i[0], 3] + i[2]
            kept = joined[replaced(i, 2, scalar.as_index(source, self._capacity))]
            return scalar.select(source < self._marks[i[0], 1], kept, 0)

        return generate(replaced(joined.shape, 2, self._stored), element, joined.dtype)


def cache_layout(last: Tensor, counts: Tensor | None, total: Dim, stored: Dim, length: Dim, window: int) -> Layout:
    """From each row's last position and number of new tokens. `window` is 0 unless the cache slides."""
    if (
        not (counts or window or is_late(total, stored, length))
        and decide(dims.equal(total, stored + length))
        and speculate(elementwise(lambda n: ~scalar.equal(n + 1, total), last, dtype=BOOL))
    ):
        return Layout(stored, length)
    capacity = dims.maximum(total, stored)
    check_range(last, 0, capacity - 1, "seqlens_k")
    if counts:
        check_range(counts, 0, length, "query_seqlens")
    require(dims.at_least(stored, window), f"its cache of {stored} tokens is shorter than its window of {window}")

    def evicted(tokens: Expr) -> Expr:
        """Room is made for several tokens at once."""
        step = stored - window + 1
        return (scalar.maximum(tokens - stored, 0) + (step - 1)) / step * step if window else scalar.const(0, INT32)

    def mark(i: Shape) -> Expr:
        end = last[i[0]] + 1
        start = scalar.maximum(end - (counts[i[0]] if counts else length), 0)
        before, after = evicted(start), evicted(end)
        within = scalar.select(scalar.less(i[1], 1), start, end) - before
        return scalar.select(scalar.less(i[1], 2), within, scalar.select(scalar.less(i[1], 3), before, after - before))

    marks = generate((*last.shape, 4), mark, INT32)
    return _Sliding(marks, stored, length, total) if window else _Padded(marks, capacity)


class Coding:
    """How the values in a cache are stored: as they are, or scaled to int8, to float8, or to pairs of 4 bits."""

    def __init__(self, kind: str, scale: Tensor | None, bits: int, past: Tensor | None, new: Tensor) -> None:
        one_of("a quant_type", kind, ("NONE", "PER_TENSOR", "PER_CHANNEL"))
        self._new, self._scale, self._packed = new, None, bits == 4
        if kind == "NONE":
            return
        if scale is None or bits not in (4, 8):
            raise InvalidModel(f"a quantised cache needs a scale, and a kv_cache_bit_width of 4 or 8, not {bits}")
        self._scale = reshape(scale, () if kind == "PER_TENSOR" else (new.shape[1], 1, new.shape[3]))
        self._dtype = INT4 if self._packed else past.dtype if past else INT8

    def encoded(self) -> Tensor:
        """The new tokens."""
        if self._scale is None:
            return self._new
        codes = quantize(
            elementwise(exact_quotient, self._new, self._scale), full((), 1, FLOAT32), full((), 0, self._dtype)
        )
        return pack(elementwise(lambda code: code + 8, codes, dtype=UINT8), bits=4) if self._packed else codes

    def decoded(self, cache: Tensor) -> Tensor:
        if self._scale is None:
            return cache
        codes, zero = (unpack(cache, from_dims(self._new.shape[3:]), bits=4), 8) if self._packed else (cache, 0)
        return elementwise(lambda code, scale: real(code - zero) * scale, codes, self._scale, dtype=self._new.dtype)
