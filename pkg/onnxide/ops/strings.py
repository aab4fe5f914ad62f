"""Operators on text. No shader has strings, so these are host steps."""

from collections.abc import Callable, Sequence

import numpy as np

from onnxide.errors import InvalidModel, Unsupported
from onnxide.ir import dims
from onnxide.ir.control import host_call
from onnxide.ir.dtypes import BOOL, INT64, STRING, Array
from onnxide.ir.graph import Tensor
from onnxide.ir.guards import require
from onnxide.ir.hosted import each_on_host
from onnxide.ir.pointwise import combine
from onnxide.ops.re2 import compile_re2
from onnxide.ops.registry import operator

_CASES: dict[str, Callable[[str], str]] = {"NONE": str, "LOWER": str.lower, "UPPER": str.upper}


def _text(x: Tensor) -> Tensor:
    if x.dtype is not STRING:
        raise InvalidModel(f"it needs strings, not {x}")
    return x


@operator("StringConcat", since=20)
def string_concat(a: Tensor, b: Tensor) -> Tensor:
    return combine("add", _text(a), _text(b))


@operator("RegexFullMatch", since=20)
def regex_full_match(x: Tensor, *, pattern: str = "") -> Tensor:
    compiled = compile_re2(pattern)
    return each_on_host(lambda text: compiled.fullmatch(text) is not None, _text(x), BOOL)


@operator("StringSplit", since=20)
def string_split(x: Tensor, *, delimiter: str = "", maxsplit: int = -1) -> list[Tensor]:
    def pieces(text: str) -> list[str]:
        if delimiter:
            return text.split(delimiter, maxsplit) if text else []
        found, rest = list[str](), text.strip(" ")  # onnxruntime takes only the space for whitespace
        while rest:
            piece, _, rest = (rest, "", "") if len(found) == maxsplit else rest.partition(" ")
            found.append(piece)
            rest = rest.lstrip(" ")
        return found

    def split(texts: Array) -> list[Array]:
        rows = list(map(pieces, texts.ravel()))
        width = max(map(len, rows), default=0)
        padded = np.array([row + [""] * (width - len(row)) for row in rows], object)
        return [padded.reshape(*texts.shape, width), np.reshape(list(map(len, rows)), texts.shape)]

    return host_call(split, [_text(x)], [(STRING, (*x.shape, None)), (INT64, x.shape)])


def _recased(text: str, action: str) -> str:
    """Letter by letter, as the C library does: ß has no capital there."""
    return "".join(new if len(new := _CASES[action](letter)) == 1 else letter for letter in text)


@operator("StringNormalizer", since=10)
def string_normalizer(
    x: Tensor,
    *,
    case_change_action: str = "NONE",
    is_case_sensitive: int = 0,
    locale: str = "en_US",
    stopwords: Sequence[str] = (),
) -> list[Tensor]:
    if case_change_action not in _CASES:
        raise InvalidModel(f"its case_change_action is {case_change_action!r}, not LOWER, UPPER or NONE")
    if locale.lower().startswith(("tr", "az")):
        raise Unsupported(f"the locale {locale!r} has its own rules for case")
    message = f"it needs the shape [C] or [1, C], not {list(x.shape)}"
    require(dims.equal(x.shape[0], 1) if x.rank == 2 else int(x.rank == 1), message)
    folding = "NONE" if is_case_sensitive else "LOWER"
    dropped = {_recased(word, folding) for word in stopwords}

    def normalize(words: Array) -> list[Array]:
        kept = [_recased(word, case_change_action) for word in words.ravel() if _recased(word, folding) not in dropped]
        return [np.array(kept or [""], object, ndmin=words.ndim)]

    return host_call(normalize, [_text(x)], [(STRING, (1, None)[-x.rank :])])
