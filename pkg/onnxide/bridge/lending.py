"""Tensors as integers in Python's memory, where `js_glue/python/lending.ts` reads them.

A proxy for each array, or JSON, would cost more than all the rest of a small model's run.
"""

import json
from array import array
from collections.abc import Collection

from onnxide.bridge import wire
from onnxide.bridge.handles import HandleOwner, Value, take_dropped
from onnxide.errors import InvalidArgument
from onnxide.ir.dtypes import STRING, of_array

# In numpy's C ABI, an array's first field points to its data. Asking numpy for that address takes far longer.
DATA_FIELD = object.__basicsize__


def lend(values: Collection[Value]) -> tuple["array[int]", str | None]:
    """Gives two counted lists, of the values and of the handles to free, and then the JSON of any strings.

    A tensor on the GPU is its handle. An array, which must be C-contiguous, is 0 and then its description.
    """
    numbers = [len(values)]
    strings = []
    for value in values:
        if isinstance(value, HandleOwner):
            if not value.handle:
                raise InvalidArgument("the OrtValue was released")
            numbers.append(value.handle)
            continue
        dtype = of_array(value)
        numbers += (0, dtype.code, id(value) + DATA_FIELD, value.nbytes, value.ndim)
        numbers += value.shape
        if dtype is STRING:
            strings.append(wire.strings_of(value))
    dropped = take_dropped()
    return array("I", [*numbers, len(dropped), *dropped]), json.dumps(strings) if strings else None
