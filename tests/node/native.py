"""Which node cases native onnxruntime passes, as the yardstick for onnxide's share."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from tests.node.cases import NodeCase
from tools.harness.workload import reference_session


def _is_foreign(value) -> bool:
    """onnxruntime's Python API neither takes nor gives arrays of ml_dtypes."""
    return isinstance(value, np.ndarray) and value.dtype.type.__module__ == "ml_dtypes"


def passes_natively(case: NodeCase) -> bool:
    model, feed, answer = onnx.load_from_string(case.model.SerializeToString()), dict(case.feeds[0]), {}
    graph = model.graph
    for name in [name for name, value in feed.items() if _is_foreign(value)]:
        graph.initializer.append(numpy_helper.from_array(feed.pop(name), name))
    for output, value in zip(graph.output, case.answer.values(), strict=True):
        if _is_foreign(value):
            graph.node.append(helper.make_node("Cast", [output.name], [f"{output.name} wide"], to=TensorProto.FLOAT))
            output.name, output.type.tensor_type.elem_type = f"{output.name} wide", TensorProto.FLOAT
        answer[output.name] = value
    try:
        outputs = reference_session(model).run(None, {name: value for name, value in feed.items() if value is not None})
    except Exception:  # its errors share no narrower class
        return False
    narrowed = {
        name: actual.astype(expected.dtype) if _is_foreign(expected) else actual
        for (name, expected), actual in zip(answer.items(), outputs, strict=True)
    }
    return not any(case.disagreements(narrowed, answer, "output"))
