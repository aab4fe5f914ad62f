"""Sequences, maps and optionals as lists, dicts and None, from and to the tensors that `compiler.parts` names."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from onnxide.compiler.feeds import coerce
from onnxide.errors import InvalidArgument, Unsupported
from onnxide.ir.dtypes import Array, DType
from onnxide.model.graph import ValueInfo

# A longer sequence is fed as one tensor, so that all lengths share a plan. `web/containers.ts` does the same.
LONGEST_LISTED = 8


def take_apart(info: ValueInfo, value: Any, tensor: Callable[[str, DType | None, Any], Any]) -> dict[str, Any]:
    """`tensor(name, type, given)` makes one feed."""
    name = info.name
    if info.dtype is None:
        raise Unsupported(f"input {name!r} is a {info.type}, which is not supported")
    if value is None and info.optional:
        return {}
    if info.sequence and not isinstance(value, list | tuple):
        raise InvalidArgument(f"feed {name!r} must be a list, for a {info.type}, not {type(value).__name__}")
    if info.key:
        return _maps_apart(info, value if info.sequence else [value])
    if not info.sequence:
        return {name: tensor(name, info.dtype, value)}
    items = {f"{name}#{k}": tensor(f"{name}#{k}", info.dtype, item) for k, item in enumerate(value)}
    arrays = list(items.values())
    if len(arrays) > LONGEST_LISTED and _are_alike(arrays):
        shapes = np.array([(array.ndim, *array.shape) for array in arrays], np.int32)
        return {f"{name}#values": np.concatenate(arrays, axis=None), f"{name}#shapes": shapes}
    return {f"{name}#": np.empty(0, bool), **items}


def _are_alike(items: list[Any]) -> bool:
    return all(isinstance(x, np.ndarray) and (x.dtype, x.ndim) == (items[0].dtype, items[0].ndim) for x in items)


def _maps_apart(info: ValueInfo, maps: list[Any]) -> dict[str, Array]:
    if not all(isinstance(each, Mapping) for each in maps):
        raise InvalidArgument(f"feed {info.name!r} must be made of dicts, for a {info.type}")
    keys = list(maps[0]) if maps else []
    if any(each.keys() != maps[0].keys() for each in maps):
        raise Unsupported(f"the maps of feed {info.name!r} must all have the same keys")
    values = coerce(info.name, info.dtype, [each[key] for each in maps for key in keys])
    if values.shape != (len(maps) * len(keys),):
        raise InvalidArgument(f"the values in feed {info.name!r} must be single numbers or strings")
    return {
        f"{info.name}#keys": coerce(info.name, info.key, keys),
        f"{info.name}#values": values.reshape(len(maps), len(keys)) if info.sequence else values,
    }


def part_names(info: ValueInfo) -> list[str]:
    """Of an output, in the order in which `put_together` takes them."""
    parts = ["keys", "values"] if info.key else ["values", "shapes"] if info.sequence else ["values"]
    return [f"{info.name}#{part}" for part in ["present"] * info.optional + parts]


def put_together(info: ValueInfo, outputs: Iterator[Array]) -> Any:
    parts = [next(outputs) for _ in part_names(info)]
    if info.optional and not parts.pop(0):
        return None
    if info.key:
        keys, values = (part.tolist() for part in parts)
        maps = [dict(zip(keys, row, strict=True)) for row in (values if info.sequence else [values])]
        return maps if info.sequence else maps[0]
    if not info.sequence:
        return parts[0]
    items, start = [], 0
    for rank, *sizes in parts[1].tolist():
        items.append(parts[0][start : start + math.prod(sizes)].reshape(sizes[:rank]))
        start += items[-1].size
    return items
