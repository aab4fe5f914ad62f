"""The JS API's `runPython`: evaluates a page's Python, and makes its result fit to post to the page."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from onnxide.bridge import wire


def _plain(value: Any) -> Any:
    from pyodide.ffi import JsProxy, jsnull

    if value is None:
        return jsnull
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if value is jsnull or isinstance(value, bool | int | float | str | bytes | JsProxy):
        return value
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset | range):
        return [_plain(item) for item in value]
    return repr(value)


async def run_python(source: str) -> Any:
    """All calls share the globals of `__main__`."""
    from js import Object
    from pyodide.code import eval_code_async
    from pyodide.ffi import to_js

    try:
        outcome = {"value": _plain(await eval_code_async(source, vars(sys.modules["__main__"])))}
    except BaseException as error:  # Also SystemExit, which would end the worker's Python.
        outcome = {"failure": wire.failure(error)}
    return to_js(outcome, dict_converter=Object.fromEntries, create_pyproxies=False)
