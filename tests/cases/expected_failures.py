"""The cases known to fail on each provider: a name or a glob pattern, and the reason.

The lists are strict. A listed case that passes fails the suite, as does an entry that names no case.
"""

_MISSING_OPERATORS = {
    "pitfalls/classical_ml/*": "ai.onnx.ml",
}
_EVERYWHERE = {name: f"{missing} is not supported" for name, missing in _MISSING_OPERATORS.items()}

EXPECTED_FAILURES: dict[str, dict[str, str]] = {
    "cpu": _EVERYWHERE,
    "webgpu": _EVERYWHERE,
}
