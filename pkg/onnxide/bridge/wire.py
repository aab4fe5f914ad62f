"""How values cross between Python and JavaScript; `js_glue/python/wire.ts` is the other half.

Converting objects one by one is slow, so a call carries one JSON text, and one buffer for each host tensor.
"""

import functools
import json
import traceback
from collections.abc import Callable, Iterator
from typing import Any, ParamSpec

import numpy as np

from onnxide.errors import InvalidArgument
from onnxide.ir.dtypes import BY_NAME, Array, of_array

P = ParamSpec("P")

# [type, dims], which takes the next buffer, or ["string", dims, strings].
Header = list[Any]
# The JSON of a value or a failure, and then the buffers.
Reply = tuple[Any, ...]


def _bytes_of(array: Array) -> Array:
    return array.reshape(-1).view(np.uint8)


def strings_of(array: Array) -> list[str]:
    strings: list[str] = array.reshape(-1).tolist()
    if not all(isinstance(string, str) for string in strings):
        raise InvalidArgument("an array of objects must hold only strings")
    return strings


def pack(array: Array, buffers: list[Any]) -> Header:
    """Adds the array's bytes to `buffers`."""
    name = of_array(array).name
    if name == "string":
        return [name, array.shape, strings_of(array)]
    buffers.append(_bytes_of(np.ascontiguousarray(array)))
    return [name, array.shape]


def allocate(header: Header) -> Array:
    array = np.empty(header[1], BY_NAME[header[0]].public)
    if len(header) > 2:
        array.reshape(-1)[:] = header[2]
    return array


def unpack(header: Header, buffers: Iterator[Any]) -> Array:
    """Copies a JavaScript buffer into a new array."""
    array = allocate(header)
    if len(header) == 2:
        next(buffers).assign_to(_bytes_of(array))
    return array


def failure(error: BaseException) -> dict[str, str]:
    name = type(error).__name__
    stack = f"{name}: {error}\n{''.join(traceback.format_exception(error))}"
    return {"name": name, "message": str(error), "stack": stack}


def reply(value: object, *buffers: Any) -> Reply:
    return (json.dumps({"value": value}), *buffers)


def refusal(error: Exception) -> Reply:
    return (json.dumps({"failure": failure(error)}),)


def replying(method: Callable[P, Reply]) -> Callable[P, Reply]:
    """Sends errors as data: Pyodide would hand JavaScript only their formatted traceback."""

    @functools.wraps(method)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> Reply:
        try:
            return method(*args, **kwargs)
        except Exception as error:
            return refusal(error)

    return guarded
