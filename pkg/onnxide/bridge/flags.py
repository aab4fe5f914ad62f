"""In the browser the glue holds the `env` flags, so that both languages see the same values."""

from typing import Any

from onnxide.bridge.runtime import IN_BROWSER, glue, our_errors

# The flags on CPython; in the browser, the callbacks as their owners gave them.
_local: dict[str, Any] = {}


def get_flag(path: str) -> Any:
    if path in _local or not IN_BROWSER:
        return _local.get(path)
    value = glue().getFlag(path)
    return value.to_py() if hasattr(value, "to_py") else value


def set_flag(path: str, value: Any) -> None:
    if not IN_BROWSER:
        _local[path] = value
        return
    with our_errors():
        glue().setFlag(path, _to_js(value))
    _local.pop(path, None)
    if callable(value):
        _local[path] = value


def _to_js(value: Any) -> Any:
    from js import Object
    from pyodide.ffi import JsProxy, create_proxy, to_js

    if callable(value) and not isinstance(value, JsProxy):
        # Pyodide destroys the proxy once JavaScript has dropped it.
        return create_proxy(lambda record: value(record.to_py()))
    return to_js(value, dict_converter=Object.fromEntries)
