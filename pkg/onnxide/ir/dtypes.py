"""Element types. Narrow ones exist only in storage: arithmetic happens in the `wide` type."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onnxide.errors import InvalidArgument, Unsupported

Array = NDArray[Any]


@dataclass(frozen=True, eq=False)
class DType:
    name: str
    code: int
    numpy: np.dtype[Any]

    @property
    def itemsize(self) -> int:
        return self.numpy.itemsize

    @property
    def is_float(self) -> bool:
        return self.numpy.kind == "f"

    @property
    def is_integer(self) -> bool:
        return self.numpy.kind in "iu"

    @property
    def is_signed(self) -> bool:
        return self.numpy.kind in "if"

    @property
    def on_host(self) -> bool:
        return self is FLOAT64 or self is STRING

    @property
    def wide(self) -> "DType":
        return _WIDE.get(self, self)

    def __repr__(self) -> str:
        return self.name


FLOAT32 = DType("float32", 1, np.dtype("float32"))
UINT8 = DType("uint8", 2, np.dtype("uint8"))
INT8 = DType("int8", 3, np.dtype("int8"))
UINT16 = DType("uint16", 4, np.dtype("uint16"))
INT16 = DType("int16", 5, np.dtype("int16"))
INT32 = DType("int32", 6, np.dtype("int32"))
INT64 = DType("int64", 7, np.dtype("int64"))
STRING = DType("string", 8, np.dtype("object"))
BOOL = DType("bool", 9, np.dtype("bool"))
FLOAT16 = DType("float16", 10, np.dtype("float16"))
FLOAT64 = DType("float64", 11, np.dtype("float64"))
UINT32 = DType("uint32", 12, np.dtype("uint32"))
UINT64 = DType("uint64", 13, np.dtype("uint64"))

_ALL = (FLOAT32, UINT8, INT8, UINT16, INT16, INT32, INT64, STRING, BOOL, FLOAT16, FLOAT64, UINT32, UINT64)
_WIDE = {FLOAT16: FLOAT32, UINT8: INT32, INT8: INT32, UINT16: INT32, INT16: INT32}
BY_NAME = {dtype.name: dtype for dtype in _ALL}
_BY_CODE = {dtype.code: dtype for dtype in _ALL}
_BY_NUMPY = {dtype.numpy: dtype for dtype in _ALL}


def of_code(code: int) -> DType:
    """The type that ONNX's TensorProto.DataType numbers `code`."""
    if code not in _BY_CODE:
        raise Unsupported(f"element type {code} of TensorProto.DataType is not supported")
    return _BY_CODE[code]


def of_array(array: Array) -> DType:
    if array.dtype.kind in "UT":
        return STRING
    if array.dtype not in _BY_NUMPY:
        raise InvalidArgument(f"arrays of {array.dtype} are not supported")
    return _BY_NUMPY[array.dtype]
