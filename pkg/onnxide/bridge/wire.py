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


def pack(array: Array, buffers: list[Any]) -> Header:
    """Adds the array's bytes to `buffers`."""
    name = of_array(array).name
    if name != "string":
        buffers.append(_bytes_of(np.ascontiguousarray(array)))
        return [name, array.shape]
    strings = array.reshape(-1).tolist()
    if not all(isinstance(string, str) for string in strings):
        raise InvalidArgument("an array of objects must hold only strings")
    return [name, array.shape, strings]


def allocate(header: Header, unfilled: list[Array]) -> Array:
    """A new array. Unless the header has its content, its bytes are added to `unfilled`."""
    name, dims, *strings = header
    array = np.empty(dims, BY_NAME[name].public)
    if strings:
        array.reshape(-1)[:] = strings[0]
    else:
        unfilled.append(_bytes_of(array))
    return array


def unpack(header: Header, buffers: Iterator[Any]) -> Array:
    """Copies a JavaScript buffer into a new array."""
    unfilled: list[Array] = []
    array = allocate(header, unfilled)
    for target in unfilled:
        next(buffers).assign_to(target)
    return array


def places(buffers: list[Array]) -> list[tuple[int, int]]:
    """The address and length of each, for `js_glue/python/heap.ts`."""
    return [(buffer.__array_interface__["data"][0], buffer.size) for buffer in buffers]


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
