"""Checks names and values against `settings.json`, the table that the glue reads too."""

import importlib.resources
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from onnxide.errors import InvalidArgument

Setting = Mapping[str, Any]

TABLE: Mapping[str, Mapping[str, Setting]] = json.loads(
    importlib.resources.files("onnxide").joinpath("settings.json").read_text(encoding="utf-8")
)


def snake_case(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), name)


def unknown(what: str, name: object, known: Iterable[str]) -> InvalidArgument:
    return InvalidArgument(f"unknown {what} {name!r}; there are {', '.join(known) or 'none'}")


def _is_text(value: object) -> bool:
    return isinstance(value, str) and value != ""


def parse(name: str, setting: Setting, value: Any) -> Any:
    """The value in the form that the code uses, if it is of the setting's kind."""
    names = setting.get("values", [])
    match setting["kind"]:
        case "choice":
            valid, expected = isinstance(value, str) and value in names, f"one of {', '.join(names)}"
        case "boolean":
            valid, expected = isinstance(value, bool), "True or False"
        case "switch":
            if value in ("1", "0", True, False):
                return value in ("1", True)
            valid, expected = False, '"1" or "0"'
        case "names":
            listed = value.splitlines() if isinstance(value, str) else value
            if isinstance(listed, list | tuple | set) and all(isinstance(item, str) for item in listed):
                return frozenset(filter(None, listed))
            valid, expected = False, "a list of names, or names separated by newlines"
        case "callback":
            valid, expected = callable(value), "a function"
        case "object":
            valid, expected = str(value) == f"[object {setting['class']}]", f"a {setting['class']}"
        case "location":
            has_files = isinstance(value, dict) and set(value) == set(names) and all(map(_is_text, value.values()))
            valid, expected = _is_text(value) or has_files, f"a URL prefix, or a dict of the URLs {', '.join(names)}"
        case "list":
            valid, expected = isinstance(value, list | tuple), "a list"
        case "mapping":
            valid, expected = isinstance(value, Mapping), "a mapping from names to values"
        case _:
            raise InvalidArgument(f"{name} is read-only")
    if not valid:
        raise InvalidArgument(f"{name} must be {expected}, not {value!r}")
    return value
