"""JSON with tensors in it, as host and page exchange it. This also runs in Pyodide; wire.ts is its twin."""

import base64
import importlib.util
import json
from typing import Any

import numpy as np

# The types that numpy lacks, by their names in JavaScript, with those in ml_dtypes. Each element takes whole bytes.
CODED = {name.replace("_", ""): name for name in ("float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz")}
CODED |= {name: name for name in ("bfloat16", "int4", "uint4", "int2", "uint2")}
CODED |= {"float8e8m0": "float8_e8m0fnu", "float4e2m1": "float4_e2m1fn"}
CODED |= {"float6e2m3": "float6_e2m3fn", "float6e3m2": "float6_e3m2fn"}
_BY_ML_NAME = {ml_name: name for name, ml_name in CODED.items()}


def dumps(value: object) -> str:
    return json.dumps(_with_maps(value), default=_encode)


def _with_maps(value: object) -> object:
    """JSON would turn integer keys into strings."""
    if isinstance(value, dict):
        items = {key: _with_maps(item) for key, item in value.items()}
        return items if all(isinstance(key, str) for key in items) else {"entries of a map": list(items.items())}
    return list(map(_with_maps, value)) if isinstance(value, list) else value


def _numpy_type(name: str) -> Any:
    if name not in CODED:
        return name
    if importlib.util.find_spec("ml_dtypes"):
        return getattr(importlib.import_module("ml_dtypes"), CODED[name])
    return [(name, "uint16" if name == "bfloat16" else "uint8")]


def loads(text: str) -> Any:
    return json.loads(text, object_hook=_decode)


def _encode(value: object) -> dict[str, object]:
    if not isinstance(value, np.ndarray):
        raise TypeError(f"expected an array, not {type(value).__name__}")
    if value.dtype.kind in "OUT":
        return {"tensor": "string", "dims": value.shape, "data": value.ravel().tolist()}
    name = value.dtype.names[0] if value.dtype.names else _BY_ML_NAME.get(value.dtype.name, value.dtype.name)
    return {"tensor": name, "dims": value.shape, "data": base64.b64encode(value.tobytes()).decode()}


def _decode(value: dict[str, Any]) -> object:
    if "entries of a map" in value:
        return dict(value["entries of a map"])
    if not isinstance(value.get("tensor"), str):  # a feed may have that name too
        return value
    if value["tensor"] == "string":
        return np.array(value["data"], dtype=object).reshape(value["dims"])
    return np.frombuffer(bytearray(base64.b64decode(value["data"])), _numpy_type(value["tensor"])).reshape(
        value["dims"]
    )


def tail(array: Any) -> Any:
    """Of a result too large to send as text, its last elements. wire.ts cuts in the same way."""
    return array.reshape(-1)[-(2**23) :] if array.size > 2**23 else array
