"""`onnxide.env`: the table's flags as nested attributes, in snake case."""

from typing import Any

from onnxide.api.settings import TABLE, parse, snake_case, unknown
from onnxide.bridge.flags import get_flag, set_flag
from onnxide.errors import InvalidArgument

_FLAGS = TABLE["env"]


class FlagGroup:
    _prefix: str
    _paths: dict[str, str]

    def __init__(self, prefix: str = "") -> None:
        names = (path.removeprefix(prefix).split(".")[0] for path in _FLAGS if path.startswith(prefix))
        vars(self).update(_prefix=prefix, _paths={snake_case(name): prefix + name for name in names})

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._paths:
            raise AttributeError(str(self._unknown(name)))
        path = self._paths[name]
        if path not in _FLAGS:
            return FlagGroup(path + ".")
        value = get_flag(path)
        return _FLAGS[path].get("default") if value is None else value

    def __setattr__(self, name: str, value: Any) -> None:
        """None restores a flag's default."""
        path = self._paths.get(name)
        if path is None:
            if self._prefix:
                raise self._unknown(name)
            vars(self)[name] = value  # As in onnxruntime-web, the top level takes any key.
        elif path not in _FLAGS:
            if not isinstance(value, dict):
                raise InvalidArgument(f"env.{snake_case(path)} must be a dict of settings, not {value!r}")
            for member, member_value in value.items():
                setattr(getattr(self, name), member, member_value)
        else:
            if value is not None or _FLAGS[path]["kind"] == "readonly":
                parse(f"env.{snake_case(path)}", _FLAGS[path], value)
            set_flag(path, value)

    def __dir__(self) -> list[str]:
        return list(self._paths)

    def __repr__(self) -> str:
        return repr({name: getattr(self, name) for name in self._paths})

    def _unknown(self, name: str) -> InvalidArgument:
        return unknown("setting", f"env.{snake_case(self._prefix)}{name}", self._paths)


env = FlagGroup()
