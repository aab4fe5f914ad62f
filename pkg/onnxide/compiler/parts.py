"""A plan has only tensors as feeds and outputs. Any other value crosses as its parts, which are named `name#part`.

    value              as a feed                               as an output
    sequence           `#` (empty), then `#0`, `#1` and so on  `#values` and `#shapes`, as in `Ragged`
    a long sequence    `#values` and `#shapes`, if of one rank  the same
    map, or several    `#keys` and `#values`                   the same
    optional           nothing, or its value                   `#present`, and its value, a tensor as `#values`

`api/containers.py` and `web/containers.ts` take users' values apart and put them together.
"""

import itertools
from collections.abc import Container, Mapping

from onnxide.errors import InvalidModel, Unsupported
from onnxide.ir.containers import ABSENT, Listed, Maps, Maybe, Ragged, Value, as_ragged, kind_of, placeholder
from onnxide.ir.dtypes import BOOL, INT32
from onnxide.ir.graph import Tensor
from onnxide.ir.guards import literal
from onnxide.ir.pointwise import from_dims
from onnxide.ir.views import refit
from onnxide.model.graph import ValueInfo


def fed_parts(info: ValueInfo, fed: Container[str]) -> list[ValueInfo]:
    """The tensors that an input is given as; none if it is not given."""
    name = info.name
    if info.key:
        keys = ValueInfo(f"{name}#keys", "", [f"{name}#size"], info.key)
        values = ValueInfo(f"{name}#values", "", [*[None] * info.sequence, f"{name}#size"], info.dtype)
        parts = [keys, values]
    elif info.sequence and f"{name}#shapes" in fed:
        parts = [
            ValueInfo(f"{name}#values", "", [None], info.dtype),
            ValueInfo(f"{name}#shapes", "", [None] * 2, INT32),
        ]
    elif info.sequence:
        names = itertools.takewhile(fed.__contains__, (f"{name}#{k}" for k in itertools.count()))
        parts = [ValueInfo(f"{name}#", "", [0], BOOL), *(ValueInfo(each, "", None, info.dtype) for each in names)]
    else:
        parts = [info]
    return parts if all(part.name in fed for part in parts) else []


def fed_value(info: ValueInfo, feeds: Mapping[str, Tensor]) -> Value:
    tensors = [feeds[part.name] for part in fed_parts(info, feeds)]
    if not tensors:
        return ABSENT
    if f"{info.name}#shapes" in feeds:
        values, shapes = tensors
        width = literal(shapes.shape[1])
        return Ragged(values, refit(shapes, (shapes.shape[0], width)), (None,) * (width - 1))
    return Maps(*tensors) if info.key else Listed(info.dtype, tuple(tensors[1:])) if info.sequence else tensors[0]


def output_parts(info: ValueInfo, value: Value) -> dict[str, Tensor]:
    name, dtype, parts = info.name, info.dtype, {}
    if not info.is_container and isinstance(value, Tensor):
        return {name: value}
    if info.is_container and dtype is None:
        raise Unsupported(f"output {name!r} is a {info.type}, which is not supported")
    content: Value | None = value
    if info.optional:
        present, content = (value.present, value.value) if isinstance(value, Maybe) else (1, value)
        parts["present"] = from_dims([present], (), INT32)
    if dtype and info.key and isinstance(content, Maps | None):
        maps = content or Maps(placeholder(info.key, 1), placeholder(dtype, 1 + info.sequence))
        parts |= {"keys": maps.keys, "values": maps.values}
    elif dtype and info.sequence and not info.key and isinstance(content, Listed | Ragged | None):
        ragged = as_ragged(content or Listed(dtype, ()), dtype)
        parts |= {"values": ragged.values, "shapes": ragged.shapes}
    elif dtype and info.optional and not (info.sequence or info.key) and isinstance(content, Tensor | None):
        parts["values"] = content or placeholder(dtype, 1)
    else:
        raise InvalidModel(f"output {name!r} is declared as {info.type}, but is {kind_of(value)}")
    return {f"{name}#{part}": x for part, x in parts.items()}
