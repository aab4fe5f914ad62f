"""What the classical models share on the way in: their inputs as rows, and their attributes as tables."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from onnxide.errors import InvalidModel
from onnxide.ir import control, scalar
from onnxide.ir.dtypes import FLOAT32, INT32, STRING, Array, DType
from onnxide.ir.graph import Tensor
from onnxide.ir.pointwise import cast, constant, elementwise
from onnxide.ir.scalar import Expr
from onnxide.ir.values import array_of
from onnxide.ir.views import reshape

Floats = Sequence[float]
Ints = Sequence[int]
Strings = Sequence[str]


def rows_of(x: Tensor, dtype: DType = FLOAT32) -> Tensor:
    """[samples, features]. A vector is one sample."""
    if x.rank not in (1, 2) or x.dtype is STRING:
        raise InvalidModel(f"it needs a vector or a matrix of numbers, not {x}")
    return cast(reshape(x, (1, *x.shape)[-2:]), dtype)


def table(name: str, values: Floats, *shape: int) -> Array:
    """An attribute in this shape, of which one size may be -1."""
    try:
        return np.array(values, np.float32).reshape(shape)
    except ValueError:
        raise InvalidModel(f"its {len(values)} {name} do not make a table of {list(shape)}") from None


def given(name: str, *spellings: Tensor | Sequence[Any] | None) -> Array:
    """The attribute that has a spelling for each type."""
    found = [each for each in spellings if each]
    if len(found) != 1:
        raise InvalidModel(f"it needs one list of {name}, not {len(found)}")
    if isinstance(found[0], Tensor):
        return array_of(found[0]).ravel().astype(found[0].dtype.numpy)
    return np.array(found[0], {str: object, float: np.float32}.get(type(found[0][0]), np.int64))


def look_up(x: Tensor, keys: Array) -> Tensor:
    """Where each element is among the keys, or their number if it is not. NaN finds NaN."""
    if (x.dtype is STRING) != (keys.dtype == object):
        raise InvalidModel(f"its keys of {keys.dtype} do not fit {x}")
    distinct, places = np.unique(keys, return_index=True)
    if x.dtype is STRING:
        known = dict(zip(distinct.tolist(), places.tolist(), strict=True))
        find = np.vectorize(lambda word: known.get(word, len(keys)), otypes=[np.int32])
        return control.host_call(lambda words: [find(words)], [x], [(INT32, x.shape)])[0]
    ordered, where = constant(distinct), constant(places, INT32)

    def place(value: Expr) -> Expr:
        nth = scalar.bisect(len(distinct) - 1, lambda k: ordered[k] < value)
        found = scalar.select(scalar.equal(ordered[nth], value), where[nth], len(keys))
        return (
            scalar.select(scalar.apply("isnan", value), int(places[-1]), found) if math.isnan(distinct[-1]) else found
        )

    return elementwise(place, cast(x, ordered.dtype), dtype=INT32)
