"""The operators of ai.onnx.ml that make or take maps."""

from collections.abc import Sequence

import numpy as np

from onnxide.errors import InvalidArgument, InvalidModel
from onnxide.ir.containers import Maps, Value, kind_of
from onnxide.ir.control import host_call
from onnxide.ir.dtypes import FLOAT32, INT64, STRING, Array
from onnxide.ir.graph import Tensor
from onnxide.ir.pointwise import constant
from onnxide.ir.views import refit, reshape
from onnxide.ops.casts import cast_to as cast
from onnxide.ops.registry import operator

ML = "ai.onnx.ml"
_CAST_TARGETS = {"TO_FLOAT": FLOAT32, "TO_INT64": INT64, "TO_STRING": STRING}


def _one_map(value: Value) -> Maps:
    if not isinstance(value, Maps) or value.values.rank != 1:
        raise InvalidModel(f"it needs one map, not {kind_of(value)}")
    return value


@operator("ZipMap", domain=ML)
def zip_map(x: Tensor, *, classlabels_int64s: Sequence[int] = (), classlabels_strings: Sequence[str] = ()) -> Maps:
    if bool(classlabels_int64s) == bool(classlabels_strings):
        raise InvalidModel("it needs either integer or string labels")
    if x.rank not in (1, 2):
        raise InvalidModel(f"it needs a vector or a matrix, not {x}")
    keys = constant(classlabels_int64s, INT64) if classlabels_int64s else constant(classlabels_strings, STRING)
    rows = x if x.rank == 2 else reshape(x, (1, *x.shape))
    return Maps(keys, refit(rows, (rows.shape[0], keys.size), "the numbers of scores and labels"))


@operator("DictVectorizer", domain=ML, containers=True)
def dict_vectorizer(
    value: Value, *, int64_vocabulary: Sequence[int] = (), string_vocabulary: Sequence[str] = ()
) -> list[Tensor]:
    x = _one_map(value)
    vocabulary = string_vocabulary if x.keys.dtype is STRING else int64_vocabulary
    if not vocabulary:
        raise InvalidModel(f"it has no vocabulary for keys of {x.keys.dtype}")
    missing = "" if x.values.dtype is STRING else 0

    def vectorize(keys: Array, values: Array) -> list[Array]:
        given = dict(zip(keys.tolist(), values.tolist(), strict=True))
        return [np.array([[given.get(word, missing) for word in vocabulary]], values.dtype)]

    return host_call(vectorize, [x.keys, x.values], [(x.values.dtype, (1, len(vocabulary)))])


@operator("CastMap", domain=ML, containers=True)
def cast_map(value: Value, *, cast_to: str = "TO_FLOAT", map_form: str = "DENSE", max_map: int = 1) -> list[Tensor]:
    x, dtype = _one_map(value), _CAST_TARGETS.get(cast_to)
    if dtype is None or map_form not in ("DENSE", "SPARSE") or max_map < 0 or x.keys.dtype is not INT64:
        raise InvalidModel(f"it cannot cast {cast_to} as {map_form} of {max_map}, from keys of {x.keys.dtype}")

    def arrange(keys: Array, values: Array) -> list[Array]:
        if dtype is STRING and values.dtype != object:
            values = np.array([f"{each:f}" for each in values], object)  # as onnxruntime spells them, and the gaps
        if map_form == "DENSE":
            return [values[np.argsort(keys)][None]]
        if (keys < 0).any():
            raise InvalidArgument(f"a sparse map cannot have the key {keys.min()}")
        row = np.full(max_map, "0.f" if dtype is STRING else 0, dtype.numpy)
        row[keys[keys < max_map]] = values[keys < max_map]
        return [row[None]]

    values = x.values if dtype is STRING else cast(x.values, to=dtype.code)
    return host_call(arrange, [x.keys, values], [(dtype, (1, x.keys.size if map_form == "DENSE" else max_map))])
