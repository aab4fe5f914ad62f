"""`OrtValue`: a tensor that may live on the GPU, and go from one run to the next without visiting the host."""

import copy
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from onnxide.api.settings import unknown
from onnxide.bridge import gpu, handles
from onnxide.bridge.runtime import IN_BROWSER, can_block, cannot_block, glue
from onnxide.errors import DeviceError, InvalidArgument, Unsupported
from onnxide.ir.dtypes import Array, DType, of_array, of_code

_ONNX_NAMES = {"float32": "float", "float64": "double"}


def check_device(device_type: str, device_id: int, devices: Sequence[str]) -> None:
    if device_type not in devices:
        raise unknown("device", device_type, devices)
    if device_id != 0:
        raise InvalidArgument(f"device_id must be 0, not {device_id!r}; an output lies on its session's device")


def element_type_of(given: Any) -> DType:
    """Takes a numpy type, or ONNX's number for one."""
    if given is None:  # numpy would take it for float64
        raise InvalidArgument("None is no element type")
    try:
        return of_code(given) if isinstance(given, int) else of_array(np.empty(0, given))
    except TypeError:
        raise InvalidArgument(f"{given!r} is no element type") from None


class OrtValue(handles.HandleOwner):
    """Made by `ortvalue_from_numpy`, or by a run. GPU memory is freed by `release`, or when the value is collected."""

    __slots__ = ("_array",)

    def __init__(self, array: Array | None, handle: int = 0) -> None:
        """A value on the CPU has an array, one on the GPU a handle, and a released one neither."""
        self._array = array
        self.handle = handle

    @classmethod
    def ortvalue_from_numpy(cls, array: Array, device_type: str = "cpu", device_id: int = 0) -> Self:
        """On the CPU the value shares the array's memory, as in onnxruntime."""
        if not isinstance(array, np.ndarray):
            raise InvalidArgument(f"expected a numpy array, not {type(array).__name__}")
        check_device(device_type, device_id, ("cpu", "webgpu"))
        dtype = of_array(array)
        if device_type == "cpu":
            return cls(array)
        if dtype.on_host:
            raise InvalidArgument(f"a tensor of {dtype.name} cannot live on the GPU")
        if not IN_BROWSER:
            raise DeviceError("WebGPU is not available outside a browser")
        return cls._upload(array)

    @classmethod
    def ortvalue_from_shape_and_type(
        cls, shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0
    ) -> Self:
        """Zeros, to be filled by `update_inplace` or as a bound output."""
        dtype = element_type_of(element_type).public
        try:
            zeros = np.full(shape, "", dtype) if dtype.hasobject else np.zeros(shape, dtype)
        except (TypeError, ValueError) as error:
            raise InvalidArgument(f"{shape!r} is no shape: {error}") from None
        return cls.ortvalue_from_numpy(zeros, device_type, device_id)

    @classmethod
    def _upload(cls, array: Array, beside: "OrtValue | None" = None) -> Self:
        if not can_block():
            raise cannot_block("feed the array itself")
        delivery = gpu.upload(np.asarray(array, order="C"), lambda made: [cls(None, int(made[0]))], beside)
        uploaded: Self = delivery.wait()[0]
        return uploaded

    def numpy(self) -> Array:
        """A copy, if the value is on the GPU; it stays there."""
        if not self.handle:
            return self._on_cpu()
        if not can_block():
            raise cannot_block("use `await value.anumpy()`")
        array: Array = gpu.download(self).wait()[0]
        return array

    async def anumpy(self) -> Array:
        if not self.handle:
            return self._on_cpu()
        array: Array = (await gpu.download(self))[0]
        return array

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.numpy(), dtype, copy=copy)

    def update_inplace(self, data: "Array | OrtValue") -> None:
        """Runs that have started keep the old content."""
        source = data if isinstance(data, OrtValue) else OrtValue.ortvalue_from_numpy(data)
        self.check_same_form(source, "the new content")
        if self.handle:
            # What is on the GPU never changes. The old tensor is freed with `other`.
            other = copy.copy(source) if source.handle else self._upload(source.numpy(), beside=self)
            self.handle, other.handle = other.handle, self.handle
            return
        array = self._on_cpu()
        if not array.flags.writeable:
            raise InvalidArgument("the OrtValue shares the memory of a read-only array")
        new = source.numpy()
        if array.dtype.kind == "U" and (new.astype(array.dtype) != new).any():
            raise InvalidArgument(f"the OrtValue's array of {array.dtype} would cut the strings: use dtype=object")
        array[...] = new

    def check_same_form(self, other: object, what: str) -> None:
        if not isinstance(other, OrtValue):
            raise InvalidArgument(f"{what} is no tensor, and cannot fill an OrtValue")
        if other._describe() != self._describe():
            theirs, ours = (f"{each.data_type()} of shape {each.shape()}" for each in (other, self))
            raise InvalidArgument(f"{what} is a {theirs}, but the OrtValue to fill is a {ours}")

    def shape(self) -> list[int]:
        return self._describe()[1]

    def data_type(self) -> str:
        name = self._describe()[0].name
        return f"tensor({_ONNX_NAMES.get(name, name)})"

    def element_type(self) -> int:
        """ONNX's number for it."""
        return self._describe()[0].code

    def tensor_size_in_bytes(self) -> int:
        dtype, shape = self._describe()
        return math.prod(shape) * dtype.public.itemsize

    def data_ptr(self) -> int:
        if self.handle:
            raise Unsupported("a GPU buffer has no address in the browser: bind the OrtValue itself")
        array = self._on_cpu()
        if not array.flags.c_contiguous:
            raise InvalidArgument("the OrtValue's array is not contiguous, so no address describes it")
        return int(array.__array_interface__["data"][0])

    def has_value(self) -> bool:
        return self.handle != 0 or self._array is not None

    def is_tensor(self) -> bool:
        return True

    def is_tensor_sequence(self) -> bool:
        return False

    is_sparse_tensor = is_tensor_sequence

    def device_name(self) -> str:
        if self.handle:
            return str(glue().providerOf(self.handle))
        self._on_cpu()
        return "cpu"

    def release(self) -> None:
        super().release()
        self._array = None

    def __copy__(self) -> Self:
        """Two values with one handle would free it twice."""
        return type(self)(self._array, self.handle and handles.share(self.handle))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = copy.copy(self)
        twin._array = copy.deepcopy(self._array, memo)
        return twin

    def __reduce__(self) -> tuple[type[Self], tuple[Array | None]]:
        if self.handle:
            raise Unsupported("an OrtValue on the GPU cannot be pickled: pickle its numpy()")
        return type(self), (self._array,)

    def __repr__(self) -> str:
        if not self.has_value():
            return "OrtValue(released)"
        return f"OrtValue({self.data_type()}, shape={self.shape()}, device={self.device_name()!r})"

    def _on_cpu(self) -> Array:
        if self._array is None:
            raise InvalidArgument("the OrtValue was released")
        return self._array

    def _describe(self) -> tuple[DType, list[int]]:
        if self.handle:
            return handles.describe(self.handle)
        array = self._on_cpu()
        return of_array(array), list(array.shape)


# What a run is fed, once checked: a C-contiguous array, or a value on the GPU.
Feed = Array | OrtValue
