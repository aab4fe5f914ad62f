"""`SessionOptions`, which refuses a wrong name or value as it is set."""

import enum
import operator
import os
from collections.abc import Mapping
from typing import Any

from onnxide.api.settings import TABLE, parse, snake_case, unknown
from onnxide.errors import InvalidArgument

# A path, a URL or the content itself.
File = str | os.PathLike[str] | bytes | bytearray | memoryview


class GraphOptimizationLevel(enum.IntEnum):
    """Only the first makes a difference: it turns fusion off."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


_SESSION = TABLE["session"]
_LEVELS = dict(zip(_SESSION["graphOptimizationLevel"]["values"], GraphOptimizationLevel, strict=True))


def config_prefix(provider: str) -> str:
    return f"ep.{TABLE['providers'][provider]['python'].lower()}."


# Provider options are config entries too, so one path serves every way of giving them.
_ENTRIES = dict(TABLE["config"]) | {
    config_prefix(provider) + name: setting
    for provider, described in TABLE["providers"].items()
    for name, setting in described["options"].items()
}
_ENTRY_KEYS = {spelling: key for key in _ENTRIES for spelling in (key, snake_case(key))}


def parse_entry(key: str, value: object) -> tuple[str, Any]:
    if key not in _ENTRY_KEYS:
        raise unknown("config entry", key, _ENTRIES)
    return _ENTRY_KEYS[key], parse(key, _ENTRIES[_ENTRY_KEYS[key]], value)


def _level(name: str, value: Any) -> GraphOptimizationLevel:
    if isinstance(value, int) and value in _LEVELS.values():
        return GraphOptimizationLevel(value)
    return _LEVELS[parse(name, _SESSION["graphOptimizationLevel"], value)]


def _locations(name: str, value: Any) -> str | dict[str, str]:
    setting = _SESSION["preferredOutputLocation"]
    if isinstance(value, Mapping):
        return {output: parse(f"{name}[{output!r}]", setting, location) for output, location in value.items()}
    return str(parse(name, setting, value))


def _files(name: str, value: Any) -> dict[str, File]:
    return dict(parse(name, {"kind": "mapping"}, value))


_ATTRIBUTES = {"graph_optimization_level": _level, "preferred_output_location": _locations, "external_data": _files}


class SessionOptions:
    graph_optimization_level: GraphOptimizationLevel
    preferred_output_location: str | dict[str, str]
    """"cpu" or "gpu-buffer", for all outputs or by name. `run` returns an OrtValue for those on the GPU."""
    external_data: dict[str, File]
    """The model's external files, by the names that it gives them. Others are looked for beside the model."""
    config_entries: dict[str, Any]
    free_dimensions: dict[str, int]

    def __init__(self) -> None:
        vars(self).update(config_entries={}, free_dimensions={})
        self.graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
        self.preferred_output_location = "cpu"
        self.external_data = {}

    def __setattr__(self, name: str, value: object) -> None:
        if name not in _ATTRIBUTES:
            raise unknown("session option", name, _ATTRIBUTES)
        vars(self)[name] = _ATTRIBUTES[name](name, value)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self.config_entries.update([parse_entry(key, value)])

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        if isinstance(size, bool) or not hasattr(size, "__index__") or size < 0:
            raise InvalidArgument(f"the free dimension {name!r} must be a non-negative integer, not {size!r}")
        self.free_dimensions[name] = operator.index(size)
