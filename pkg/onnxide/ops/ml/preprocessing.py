"""Scalers, imputers and encoders."""

import math

import numpy as np

from onnxide.errors import InvalidModel
from onnxide.ir import scalar
from onnxide.ir.dtypes import BOOL, FLOAT32, STRING, Array, DType
from onnxide.ir.graph import Tensor, current
from onnxide.ir.guards import same
from onnxide.ir.pointwise import cast, constant, elementwise, generate
from onnxide.ir.reductions import reduce
from onnxide.ir.scalar import Expr
from onnxide.ir.values import Check, check, check_range
from onnxide.ir.views import concat, flatten, pad, reshape
from onnxide.ops.attributes import one_of
from onnxide.ops.indexing import take
from onnxide.ops.maps import ML
from onnxide.ops.ml.tables import Floats, Ints, Strings, given, look_up, rows_of
from onnxide.ops.registry import operator


def _per_feature(x: Tensor, name: str, values: Floats | Array, dtype: DType) -> Tensor:
    """One value for each feature, or one for all."""
    if len(values) == 1:
        return constant(values[0], dtype)
    same(len(values), x.shape[-1] if x.rank else 1, f"the numbers of its {name} and features")
    return constant(values, dtype)


@operator("Scaler", domain=ML)
def scaler(x: Tensor, *, offset: Floats = (0,), scale: Floats = (1,)) -> Tensor:
    x = x if x.dtype.is_float else cast(x, FLOAT32)
    offsets, scales = _per_feature(x, "offsets", offset, x.dtype), _per_feature(x, "scales", scale, x.dtype)
    return cast(elementwise(lambda value, centre, factor: (value - centre) * factor, x, offsets, scales), FLOAT32)


@operator("Normalizer", domain=ML)
def normalizer(x: Tensor, *, norm: str = "MAX") -> Tensor:
    one_of("norm", norm, ("MAX", "L1", "L2"))
    rows = rows_of(x)
    if norm == "MAX":
        norms = reduce("max", rows, [1])
    else:
        norms = reduce("add", elementwise(lambda value: abs(value) if norm == "L1" else value * value, rows), [1])

    def normalised(value: Expr, size: Expr) -> Expr:
        return scalar.select(scalar.equal(size, 0), value, value / (scalar.sqrt(size) if norm == "L2" else size))

    return reshape(elementwise(normalised, rows, norms), x.shape)


@operator("Binarizer", domain=ML)
def binarizer(x: Tensor, *, threshold: float = 0) -> Tensor:
    limit = threshold if x.dtype.is_float else math.floor(threshold)
    return elementwise(lambda value: scalar.cast(value > limit, x.dtype), x)


@operator("Imputer", domain=ML)
def imputer(
    x: Tensor,
    *,
    imputed_value_floats: Floats = (),
    imputed_value_int64s: Ints = (),
    replaced_value_float: float = 0,
    replaced_value_int64: int = 0,
) -> Tensor:
    fills = _per_feature(
        x, "imputed values", given("imputed values", imputed_value_floats, imputed_value_int64s), x.dtype
    )
    replaced = replaced_value_float if x.dtype.is_float else replaced_value_int64

    def element(value: Expr, fill: Expr) -> Expr:
        missing = scalar.apply("isnan", value) if math.isnan(replaced) else scalar.equal(value, replaced)
        return scalar.select(missing, fill, value)

    return elementwise(element, x, fills)


@operator("ArrayFeatureExtractor", domain=ML)
def array_feature_extractor(x: Tensor, indices: Tensor) -> Tensor:
    if not x.rank:
        raise InvalidModel(f"{x} has no features")
    check_range(indices, 0, x.shape[-1] - 1, "its indices")
    x = reshape(x, (1, *x.shape)) if x.rank == 1 else x
    return take(x, reshape(indices, [indices.size]), x.rank - 1)


@operator("FeatureVectorizer", domain=ML)
def feature_vectorizer(first: Tensor, *others: Tensor, inputdimensions: Ints) -> Tensor:
    """Each input is cut, or padded with zeros, to its stated width."""
    if len(inputdimensions) != 1 + len(others) or min(inputdimensions) < 0:
        raise InvalidModel(f"inputdimensions of {list(inputdimensions)} do not fit its {1 + len(others)} inputs")
    parts = (rows_of(flatten(x, 1) if x.rank > 2 else x) for x in (first, *others))
    zero = scalar.const(0, FLOAT32)
    return concat([pad(x, (0, 0), (0, n - x.shape[1]), zero) for x, n in zip(parts, inputdimensions, strict=True)], 1)


@operator("OneHotEncoder", domain=ML)
def one_hot_encoder(x: Tensor, *, cats_int64s: Ints = (), cats_strings: Strings = (), zeros: int = 1) -> Tensor:
    categories = given("categories", cats_int64s, cats_strings)
    places = look_up(x, categories)
    if not zeros:
        unknown = elementwise(lambda place: scalar.equal(place, len(categories)), places, dtype=BOOL)
        check(unknown, Check(current().blame("its input has an unknown category, and zeros is 0")))
    shape = (*x.shape, len(categories))
    return generate(shape, lambda i: scalar.cast(scalar.equal(places[i[:-1]], i[-1]), FLOAT32), FLOAT32)


def _mapped(x: Tensor, keys: Array, values: Array, default: object) -> Tensor:
    if len(keys) != len(values):
        raise InvalidModel(f"it has {len(keys)} keys for {len(values)} values")
    return take(constant(np.append(values, np.array([default], values.dtype))), look_up(x, keys))


@operator("CategoryMapper", domain=ML)
def category_mapper(
    x: Tensor, *, cats_int64s: Ints, cats_strings: Strings, default_int64: int = -1, default_string: str = "_Unused"
) -> Tensor:
    # Reversed, since the last of a repeated category counts.
    numbers, words = given("numbers", cats_int64s)[::-1], given("strings", cats_strings)[::-1]
    return (
        _mapped(x, words, numbers, default_int64) if x.dtype is STRING else _mapped(x, numbers, words, default_string)
    )


@operator("LabelEncoder", domain=ML)
def label_encoder_by_position(
    x: Tensor, *, classes_strings: Strings, default_int64: int = -1, default_string: str = "_Unused"
) -> Tensor:
    return category_mapper(
        x,
        cats_int64s=range(len(classes_strings)),
        cats_strings=classes_strings,
        default_int64=default_int64,
        default_string=default_string,
    )


@operator("LabelEncoder", since=2, domain=ML)
def label_encoder(
    x: Tensor,
    *,
    default_float: float = -0.0,
    default_int64: int = -1,
    default_string: str = "_Unused",
    default_tensor: Tensor | None = None,
    keys_floats: Floats = (),
    keys_int64s: Ints = (),
    keys_strings: Strings = (),
    keys_tensor: Tensor | None = None,
    values_floats: Floats = (),
    values_int64s: Ints = (),
    values_strings: Strings = (),
    values_tensor: Tensor | None = None,
) -> Tensor:
    keys = given("keys", keys_floats, keys_int64s, keys_strings, keys_tensor)
    values = given("values", values_floats, values_int64s, values_strings, values_tensor)
    default = {"f": default_float, "O": default_string}.get(values.dtype.kind, default_int64)
    return _mapped(x, keys, values, given("defaults", default_tensor)[0] if default_tensor else default)
