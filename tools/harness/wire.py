"""JSON with tensors in it, as host and page exchange it. This also runs in Pyodide; wire.ts is its twin."""

import base64
import json
from typing import Any

import numpy as np


def dumps(value: object) -> str:
    return json.dumps(value, default=_encode)


def loads(text: str) -> Any:
    return json.loads(text, object_hook=_decode)


def _encode(value: object) -> dict[str, object]:
    if not isinstance(value, np.ndarray):
        raise TypeError(f"expected an array, not {type(value).__name__}")
    if value.dtype.kind in "OUT":
        return {"tensor": "string", "dims": value.shape, "data": value.ravel().tolist()}
    return {"tensor": value.dtype.name, "dims": value.shape, "data": base64.b64encode(value.tobytes()).decode()}


def _decode(value: dict[str, Any]) -> object:
    if "tensor" not in value:
        return value
    if value["tensor"] == "string":
        return np.array(value["data"], dtype=object).reshape(value["dims"])
    return np.frombuffer(bytearray(base64.b64decode(value["data"])), value["tensor"]).reshape(value["dims"])
