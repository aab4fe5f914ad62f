"""onnx's node tests, which take ten seconds to build, kept as plain data that an older onnx can read too."""

import os
import pickle
import re
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from tools import paths

PINNED_ONNX = re.findall(r'"onnx==(.+?)"', (paths.ROOT / "pyproject.toml").read_text())[0]
STORE = paths.BUILT / f"build/node_tests_{PINNED_ONNX}.pickle"


def stored_tests() -> list[dict[str, Any]]:
    if not STORE.exists():
        _write_store()
    return [
        test | {"model": onnx.load_from_string(test["model"])} | {key: _decode(test[key]) for key in ("feed", "answer")}
        for test in pickle.loads(STORE.read_bytes())
    ]


def _write_store() -> None:
    if onnx.__version__ != PINNED_ONNX:
        raise RuntimeError(f"{STORE} is missing, and takes onnx {PINNED_ONNX} to build, not {onnx.__version__}")
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):
        tests = [_plain(test) for test in collect_testcases()]
    STORE.parent.mkdir(exist_ok=True)
    partial = STORE.with_suffix(f".{os.getpid()}")
    partial.write_bytes(pickle.dumps(sorted(tests, key=lambda test: test["name"])))
    partial.replace(STORE)


def _plain(test: Any) -> dict[str, Any]:
    [(inputs, outputs)], graph = test.data_sets, test.model.graph
    return {
        "name": test.name.removeprefix("test_"),
        "model": test.model.SerializeToString(),
        "feed": {info.name: _encode(value) for info, value in zip(graph.input, inputs, strict=True)},
        "answer": {info.name: _encode(value) for info, value in zip(graph.output, outputs, strict=True)},
        "rtol": test.rtol,
        "atol": test.atol,
        "gpu_types_only": all(map(_is_gpu_type, _types(onnx.shape_inference.infer_shapes(test.model).graph))),
    }


def _types(graph: onnx.GraphProto) -> Iterator[onnx.TypeProto]:
    yield from (info.type for info in (*graph.input, *graph.value_info, *graph.output))
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _types(attribute.g)


def _is_gpu_type(kind: onnx.TypeProto) -> bool:
    on_host = (TensorProto.DOUBLE, TensorProto.STRING)
    return kind.WhichOneof("value") in ("tensor_type", None) and kind.tensor_type.elem_type not in on_host


def _encode(value: Any) -> Any:
    if value is None or isinstance(value, list):
        return value and [_encode(item) for item in value]
    return (value if isinstance(value, TensorProto) else numpy_helper.from_array(np.asarray(value))).SerializeToString()


def _decode(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _decode(item) for name, item in value.items()}
    if value is None or isinstance(value, list):
        return value and [_decode(item) for item in value]
    return numpy_helper.to_array(TensorProto.FromString(value))
