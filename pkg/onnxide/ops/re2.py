"""Regular expressions in RE2's syntax, which ONNX prescribes, rewritten for Python's `re`."""

import functools
import re
import sys
import unicodedata
from collections.abc import Callable

from onnxide.errors import InvalidModel, Unsupported

_POSIX = {
    **{"alnum": "0-9A-Za-z", "alpha": "A-Za-z", "ascii": r"\x00-\x7f", "blank": r"\t ", "cntrl": r"\x00-\x1f\x7f"},
    **{"digit": "0-9", "graph": "!-~", "lower": "a-z", "print": " -~", "punct": r"!-/:-@\[-`{-~"},
    **{"space": r"\t-\r ", "upper": "A-Z", "word": "0-9A-Za-z_", "xdigit": "0-9A-Fa-f"},
}
_PERL = {"d": _POSIX["digit"], "w": _POSIX["word"], "s": r"\t\n\f\r "}  # RE2's are ASCII only
_OUTSIDE_CLASSES = {r"\z": r"\Z", r"\b": r"(?a:\b)", r"\B": r"(?a:\B)", "(?<": "(?P<", "{,": r"\{,"}
_TOKEN = re.compile(
    r"\\Q.*?(?:\\E|\Z)|\\[pPx]\{[^}]*\}|\\[pP].|\\[0-7]{3}|\\.|\[:\^?\w+:\]|\(\?(?:<?[=!]|P=|<|[imsU-]+\))|\{,|.", re.S
)


def compile_re2(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(_translated(pattern))
    except (re.error, ValueError, OverflowError) as error:
        raise InvalidModel(f"its pattern {pattern!r} is invalid: {error}") from None


def _translated(pattern: str) -> str:
    pieces: list[str] = []
    opened: int | None = None  # where the members of the present class start
    flags: list[list[str]] = [[]]  # for each open group: RE2 sets flags anywhere, and Python only around a group
    for token in _TOKEN.findall(pattern):
        members = _members(token, in_class=opened is not None)
        if members is not None:
            token = f"[{members}]" if opened is None else members
        elif token.startswith(r"\Q"):
            token = re.escape(token[2:].removesuffix(r"\E"))
        elif token.startswith(r"\x{"):
            token = re.escape(chr(int(token[3:-1], 16)))
        elif opened is not None:
            if token == "]" and pieces[opened:] not in ([], ["^"]):
                opened = None
            elif token in "[]&~|":
                token = re.escape(token)
        elif token == "[":
            opened = len(pieces) + 1
        elif re.fullmatch(r"\\[1-9]|\(\?(<?[=!]|P=)", token):
            raise ValueError(f"RE2 has no {token}")
        elif token.startswith("(?") and token.endswith(")"):
            token = token[:-1].replace("U", "").removesuffix("-") + ":"  # greed cannot change a full match
            flags[-1].append(token)
        elif token.startswith("("):
            flags.append([])
        elif token == "|":
            token = ")" * len(flags[-1]) + "|" + "".join(flags[-1])
        elif token == ")" and len(flags) > 1:
            token += ")" * len(flags.pop())
        pieces.append(_OUTSIDE_CLASSES.get(token, token) if opened is None else token)
    return "".join(pieces) + ")" * len(flags[0])


def _members(token: str, in_class: bool) -> str | None:
    """The characters of a named class, as they are written between brackets."""
    if token[0] == "\\" and token[1:].lower() in _PERL:
        members, negated = _PERL[token[1].lower()], token[1].isupper()
    elif token.startswith("[:") and in_class:
        if token.strip("[:^]") not in _POSIX:
            raise ValueError(f"there is no class {token}")
        members, negated = _POSIX[token.strip("[:^]")], "^" in token
    elif token[:2] in (r"\p", r"\P"):
        members, negated = _category(token[2:].strip("{^}")), (token[1] == "P") != ("^" in token)
    else:
        return None
    return members if not negated else _complement(members) if in_class else f"^{members}"


@functools.cache
def _category(name: str) -> str:
    if name == "Any":
        return r"\x00-\U0010ffff"
    members = _ranges(lambda letter: unicodedata.category(letter).startswith(name)) if name else ""
    if not members:
        raise Unsupported(f"of Unicode's classes only the general categories are supported, not {name!r}")
    return members


@functools.cache
def _complement(members: str) -> str:
    return _ranges(re.compile(f"[^{members}]").match)


def _ranges(holds: Callable[[str], object]) -> str:
    marks = bytes(map(bool, map(holds, map(chr, range(sys.maxunicode + 1)))))
    return "".join(rf"\U{run.start():08x}-\U{run.end() - 1:08x}" for run in re.finditer(b"\x01+", marks))
