"""What it means for an answer to agree with native onnxruntime's.

Type and shape are the same, NaN and the infinities are in the same places, integers and strings are equal, and floats
have an error, max|actual - expected| / max|expected|, under their type's tolerance.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

TOLERANCES = {"bfloat16": 1e-2, "float16": 1e-2, "float32": 1e-4, "float64": 1e-4}


def error(actual: NDArray[Any], expected: NDArray[Any]) -> float:
    """The error of a float tensor. It is infinite if the shapes, or the values that are not finite, differ."""
    finite = np.isfinite(expected)
    if actual.shape != expected.shape or not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
        return np.inf
    ours, theirs = actual[finite].astype(np.float64), expected[finite].astype(np.float64)
    gap, scale = np.abs(ours - theirs).max(initial=0), np.abs(theirs).max(initial=0)
    if gap == 0:
        return 0.0
    return float(gap / scale) if scale and np.isfinite(gap) else np.inf


def disagreements(actual: Any, expected: Any, place: str, *, exact: bool = False) -> Iterator[str]:
    """Says how two values differ: tensors, or sequences and maps of them. `exact` allows floats no error."""
    if expected is None:
        if actual is not None:
            yield f"{place}: expected no value, got {actual!r}"
    elif isinstance(expected, list):
        if not isinstance(actual, list) or len(actual) != len(expected):
            yield f"{place}: expected a sequence of {len(expected)}, got {actual!r}"
            return
        for index, item in enumerate(expected):
            yield from disagreements(actual[index], item, f"{place}[{index}]", exact=exact)
    elif isinstance(expected, dict):
        named = {str(key): item for key, item in actual.items()} if isinstance(actual, dict) else {}  # as in JSON
        if named.keys() != set(map(str, expected)):
            yield f"{place}: expected the keys {list(expected)}, got {list(named)}"
            return
        for key, item in expected.items():
            yield from disagreements(named[str(key)], item, f"{place} {key}", exact=exact)
    elif isinstance(expected, float):
        yield from disagreements(np.array(actual, np.float64), np.array(expected), place, exact=exact)
    elif fault := _tensor_fault(actual, expected, exact):
        yield f"{place}: {fault}"


def _tensor_fault(actual: object, expected: NDArray[Any], exact: bool) -> str | None:
    if not isinstance(actual, np.ndarray):
        return f"expected a tensor, got {actual!r}"
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"expected {expected.dtype}{list(expected.shape)}, got {actual.dtype}{list(actual.shape)}"
    tolerance = 0 if exact else TOLERANCES.get(expected.dtype.name, 0)
    if expected.dtype.name.startswith(("bfloat", "float4", "float6", "float8")):  # numpy does not know them as floats
        actual, expected = actual.astype(np.float32), expected.astype(np.float32)
    if expected.dtype.kind != "f":
        wrong, summary = actual != expected, "not equal"
    else:
        found = error(actual, expected)
        if found == 0 or found < tolerance:
            return None
        allowed = tolerance * np.abs(expected[np.isfinite(expected)].astype(np.float64)).max(initial=0)
        wrong = ~np.isclose(actual, expected, rtol=0, atol=allowed * 0.99, equal_nan=True)
        summary = f"error {found:.3g}, allowed {tolerance:g}"
    if expected.dtype.kind != "f" and not wrong.any():
        return None
    first = [int(index) for index in np.unravel_index(wrong.argmax(), wrong.shape)]
    return (
        f"{summary}; {wrong.sum()} of {list(expected.shape)} wrong, the first at {first}: "
        f"expected {expected[wrong][:4]}, got {actual[wrong][:4]}"
    )


def picks_other_token(actual: NDArray[Any], expected: NDArray[Any]) -> bool:
    """Whether logits have another argmax anywhere that the expected one leads by more than the tolerance."""
    wide = expected.astype(np.float64)
    lead = wide.max(axis=-1, keepdims=True) - np.take_along_axis(wide, actual.argmax(axis=-1, keepdims=True), axis=-1)
    return bool((lead > TOLERANCES[expected.dtype.name] * np.abs(wide).max()).any())
