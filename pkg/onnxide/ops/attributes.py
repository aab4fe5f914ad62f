"""Checks on attributes that many operators make."""

from collections.abc import Collection

from onnxide.errors import InvalidModel


def one_of(name: str, value: str | int, allowed: Collection[str] | Collection[int]) -> None:
    if value not in allowed:
        raise InvalidModel(f"{name} must be one of {', '.join(map(str, allowed))}, not {value!r}")
