"""`IOBinding`, after onnxruntime's: a run's feeds, and for each output a device or a value to fill."""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from onnxide.api.settings import unknown
from onnxide.api.values import OrtValue, check_device, element_type_of
from onnxide.errors import InvalidArgument, Unsupported

# Either name of a GPU stands for the session's own.
_DEVICES = ("cpu", "webgpu", "webgl")


class IOBinding:
    def __init__(self, session: Any) -> None:
        self._session = session
        self._input_names = [each.name for each in (*session.get_inputs(), *session.get_overridable_initializers())]
        self._output_names = [each.name for each in session.get_outputs()]
        self._feeds: dict[str, Any] = {}
        # The name of a device, or the value to fill.
        self._targets: dict[str, str | OrtValue] = {}
        self._results: list[Any] | None = None

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        """Each run reads the array as it is then."""
        self._feeds[_known("input", name, self._input_names)] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self.bind_cpu_input(name, _value(ortvalue))

    def bind_input(
        self, name: str, device_type: str, device_id: int, element_type: Any, shape: Sequence[int], buffer_ptr: int
    ) -> None:
        self.bind_cpu_input(name, _at_address(device_type, device_id, element_type, shape, buffer_ptr))

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Without an address, each run makes a new value of whatever type and shape the output has."""
        check_device(device_type, device_id, _DEVICES)
        target = _at_address(device_type, device_id, element_type, shape, buffer_ptr) if buffer_ptr else device_type
        self._targets[_known("output", name, self._output_names)] = target

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._targets[_known("output", name, self._output_names)] = _value(ortvalue)

    def clear_binding_inputs(self) -> None:
        self._feeds = {}

    def clear_binding_outputs(self) -> None:
        self._targets, self._results = {}, None

    def synchronize_inputs(self) -> None:
        """There is nothing to wait for, as the GPU does its work in the order of the calls."""

    synchronize_outputs = synchronize_inputs

    def get_outputs(self) -> list[Any]:
        """The last run's OrtValues, in the order in which the outputs were bound."""
        if self._results is None:
            raise InvalidArgument("the binding has no outputs yet: call run_with_iobinding first")
        return list(self._results)

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [np.array(each) if isinstance(each, OrtValue) else each for each in self.get_outputs()]


class BoundRun:
    """What one run takes from a binding, which may be changed while the run is under way."""

    def __init__(self, binding: IOBinding, session: object, has_gpu: bool) -> None:
        if not isinstance(binding, IOBinding) or binding._session is not session:
            raise InvalidArgument("the binding must come from this session's io_binding()")
        if not binding._targets:
            raise InvalidArgument("no output is bound: call bind_output first")
        self._binding, self._targets = binding, dict(binding._targets)
        self.names, self.feeds = list(self._targets), binding._feeds
        devices = {name: each if isinstance(each, str) else each.device_name() for name, each in self._targets.items()}
        self.on_gpu = frozenset(name for name, device in devices.items() if device != "cpu")
        if self.on_gpu and not has_gpu:
            raise InvalidArgument(f"output {min(self.on_gpu)!r} is bound to the GPU, but the session runs on the CPU")

    def finish(self, outputs: list[Any]) -> None:
        results = dict(zip(self.names, as_values(outputs), strict=True))
        filled = {name: target for name, target in self._targets.items() if isinstance(target, OrtValue)}
        for name, target in filled.items():
            target.check_same_form(results[name], f"output {name!r}")
        for name, target in filled.items():
            target.update_inplace(results[name])
        self._binding._results = list((results | filled).values())


def as_values(outputs: list[Any]) -> list[Any]:
    """Sequences, maps and empty optionals stay as `run` gives them."""
    return [OrtValue(each) if isinstance(each, np.ndarray) else each for each in outputs]


def _known(what: str, name: str, names: Collection[str]) -> str:
    if name not in names:
        raise unknown(what, name, names)
    return name


def _value(given: object) -> OrtValue:
    if not isinstance(given, OrtValue):
        raise InvalidArgument(f"expected an OrtValue, not {type(given).__name__}")
    return given


def _at_address(device: str, device_id: int, element_type: Any, shape: Sequence[int] | None, address: int) -> OrtValue:
    """The caller keeps the memory alive, as in onnxruntime."""
    import ctypes  # Slow to import, and seldom needed.

    check_device(device, device_id, _DEVICES)
    if device != "cpu":
        raise Unsupported("a GPU buffer has no address in the browser: bind its OrtValue")
    if element_type is None or shape is None or not isinstance(address, int) or address <= 0:
        raise InvalidArgument("binding memory needs its element type, its shape and its address")
    dtype = element_type_of(element_type).public
    if dtype.hasobject:
        raise InvalidArgument("strings cannot be bound by address")
    if not isinstance(shape, Iterable) or not all(isinstance(size, int | np.integer) and size >= 0 for size in shape):
        raise InvalidArgument(f"{shape!r} is no shape")
    memory = (ctypes.c_uint8 * (math.prod(shape) * dtype.itemsize)).from_address(address)
    return OrtValue(np.frombuffer(memoryview(memory), dtype).reshape(shape))
