"""Branches and loops pass only tensors. A form says which tensors stand for a value there.

Two arms, or a loop's start and its body, must agree on one form: `join` finds the most specific that fits both.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

from onnxide.errors import InvalidModel, Unsupported
from onnxide.ir import dims
from onnxide.ir.containers import (
    ABSENT,
    Listed,
    Maps,
    Maybe,
    Pattern,
    Ragged,
    Value,
    as_ragged,
    common_pattern,
    highest_rank,
    placeholder,
    tensors_of,
)
from onnxide.ir.dtypes import BOOL, DType
from onnxide.ir.graph import Tensor
from onnxide.ir.pointwise import full
from onnxide.ir.poly import Dim


@dataclass(frozen=True)
class _One:
    dtype: DType
    rank: int

    def __repr__(self) -> str:
        return f"{self.dtype} of rank {self.rank}"


@dataclass(frozen=True)
class _Many:
    dtype: DType | None
    ranks: tuple[int, ...] | None  # of each tensor; None for a ragged sequence
    highest_rank: int
    pattern: Pattern | None

    def __repr__(self) -> str:
        return f"a sequence of {self.dtype}"


@dataclass(frozen=True)
class _Keyed:
    keys: _One
    values: _One

    def __repr__(self) -> str:
        return f"a map from {self.keys.dtype} to {self.values.dtype}"


@dataclass(frozen=True)
class _Optional:
    """Its first tensor is as long as it has values, so that the host knows without reading it."""

    inner: "Form | None"


Form: TypeAlias = _One | _Many | _Keyed | _Optional


def form_of(value: Value, lasting: Callable[[Dim], bool]) -> Form:
    """`lasting` tells the sizes that still mean the same after the step."""
    match value:
        case Tensor():
            return _One(value.dtype, value.rank)
        case Maps():
            return _Keyed(_One(value.keys.dtype, 1), _One(value.values.dtype, value.values.rank))
        case Maybe():
            return _Optional(form_of(value.value, lasting) if value.value else None)
    ranks = tuple(x.rank for x in value.items) if isinstance(value, Listed) else None
    pattern = common_pattern(*(x.shape for x in value.items)) if isinstance(value, Listed) else value.pattern
    pattern = pattern and tuple(size if size is not None and lasting(size) else None for size in pattern)
    return _Many(value.dtype, ranks, highest_rank(value), pattern)


def join(a: Form, b: Form) -> Form:
    if a == b:
        return a
    if isinstance(a, _Optional) or isinstance(b, _Optional):
        first, second = (each.inner if isinstance(each, _Optional) else each for each in (a, b))
        return _Optional(join(first, second) if first and second else first or second)
    if isinstance(a, _Many) and isinstance(b, _Many) and len({a.dtype, b.dtype} - {None}) == 1:
        pattern = common_pattern(*(each.pattern for each in (a, b) if each.ranks != ()))
        ranks = a.ranks if a.ranks == b.ranks else None
        return _Many(a.dtype or b.dtype, ranks, max(a.highest_rank, b.highest_rank), pattern)
    if isinstance(a, _One) and isinstance(b, _One) and a.dtype is b.dtype:
        raise Unsupported(f"a value's rank, {a.rank} or {b.rank}, depends on what the run computes")
    raise InvalidModel(f"one value is both {a} and {b}")


def flattened(value: Value | None, form: Form | None) -> list[Tensor]:
    """For None, stand-ins."""
    match form:
        case _One():
            return list(tensors_of(value)) or [placeholder(form.dtype, form.rank)]
        case _Keyed():
            return list(tensors_of(value)) or [*flattened(None, form.keys), *flattened(None, form.values)]
        case _Optional():
            maybe = value if isinstance(value, Maybe) else ABSENT if value is None else Maybe(1, value)
            return [full((maybe.present,), True, BOOL), *flattened(maybe.value, form.inner)]
        case _Many(dtype=DType() as dtype, ranks=None):
            sequence = value if isinstance(value, Listed | Ragged) else Listed(dtype, ())
            return list(tensors_of(as_ragged(sequence, dtype, form.highest_rank)))
        case _Many(dtype=DType() as dtype, ranks=tuple() as ranks):
            return list(tensors_of(value)) or [placeholder(dtype, rank) for rank in ranks]
    return []


def rebuilt(form: Form, tensors: Iterator[Tensor]) -> Value:
    match form:
        case _One():
            return next(tensors)
        case _Keyed():
            return Maps(next(tensors), next(tensors))
        case _Optional():
            return Maybe(dims.minimum(next(tensors).shape[0], 1), rebuilt(form.inner, tensors) if form.inner else None)
    if form.ranks is None:
        return Ragged(next(tensors), next(tensors), form.pattern)
    return Listed(form.dtype, tuple(next(tensors) for _ in form.ranks))
