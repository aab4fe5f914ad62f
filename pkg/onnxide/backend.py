"""The `onnx.backend` interface. Importing this needs the `onnx` package; nothing else in onnxide does."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend.base import Backend, BackendRep, namedtupledict

from onnxide.api.config import PROVIDERS
from onnxide.api.options import SessionOptions
from onnxide.api.session import InferenceSession
from onnxide.api.settings import unknown
from onnxide.bridge.runtime import IN_BROWSER
from onnxide.errors import InvalidArgument, Unsupported

_DEVICES = {"CPU": PROVIDERS["cpu"], "WEBGPU": PROVIDERS["webgpu"]}


class OnnxideRep(BackendRep):
    def __init__(self, session: InferenceSession) -> None:
        self.session = session

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes values by name or in the order of the model's inputs. The outputs can be indexed in both ways."""
        if not isinstance(inputs, Mapping):
            names = [info.name for info in self.session.get_inputs()]
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(values) != len(names):
                raise InvalidArgument(f"the model takes the inputs {names}, but got {len(values)} values")
            inputs = dict(zip(names, values, strict=True))
        feeds = {name: np.asarray(value) if isinstance(value, np.generic) else value for name, value in inputs.items()}
        outputs = namedtupledict("Outputs", [info.name for info in self.session.get_outputs()])
        return outputs(*self.session.run(None, feeds, **kwargs))


class OnnxideBackend(Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device == "CPU" or (device == "WEBGPU" and IN_BROWSER)

    @classmethod
    def prepare(
        cls, model: onnx.ModelProto, device: str = "CPU", sess_options: SessionOptions | None = None, **kwargs: Any
    ) -> OnnxideRep:
        """Other keywords are ignored, as onnx's test runner passes its tolerances here."""
        if device not in _DEVICES:
            raise unknown("device", device, _DEVICES)
        return OnnxideRep(InferenceSession(model, sess_options, [_DEVICES[device]]))

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        try:
            return cls.supports_device(device) and bool(cls.prepare(model, device, **kwargs))
        except Unsupported:
            return False

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """`opset_version` is that of the node's domain, and the newest by default."""
        names = [name for name in node.input if name]
        if not isinstance(inputs, Mapping) and len(inputs) != len(names):
            raise InvalidArgument(f"the node takes the inputs {names}, but got {len(inputs)} values")
        given = inputs if isinstance(inputs, Mapping) else dict(zip(names, inputs, strict=True))
        feeds = {name: np.asarray(value) for name, value in given.items()}
        declared = [
            onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in feeds.items()
        ]
        results = [onnx.ValueInfoProto(name=name) for name in node.output if name]
        newest = onnx.defs.C.schema_version_map().get(node.domain, (1, 1))[1]
        opset = onnx.helper.make_opsetid(node.domain, kwargs.pop("opset_version", newest))
        model = onnx.helper.make_model(onnx.helper.make_graph([node], "node", declared, results), opset_imports=[opset])
        return cls.prepare(model, device, **kwargs).run(feeds)


is_compatible = OnnxideBackend.is_compatible
prepare = OnnxideBackend.prepare
run_model = OnnxideBackend.run_model
run_node = OnnxideBackend.run_node
supports_device = OnnxideBackend.supports_device
