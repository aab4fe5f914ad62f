"""Operators that make a tensor from nothing but attributes and sizes."""

from onnxide.errors import InvalidModel
from onnxide.ir import dims, dtypes, scalar
from onnxide.ir.dtypes import FLOAT32, INT64, STRING
from onnxide.ir.graph import Tensor
from onnxide.ir.guards import literal
from onnxide.ir.pointwise import cast, constant, elementwise, from_dims, full, generate
from onnxide.ir.poly import Dim
from onnxide.ir.values import dim_of, sizes_of
from onnxide.ir.views import reshape
from onnxide.ops.registry import operator


@operator("Constant")
def constant_of(
    *,
    value: Tensor | None = None,
    value_float: float | None = None,
    value_floats: tuple[float, ...] | None = None,
    value_int: int | None = None,
    value_ints: tuple[int, ...] | None = None,
    value_string: str | None = None,
    value_strings: tuple[str, ...] | None = None,
) -> Tensor:
    if value is not None:
        return value
    spellings = {
        FLOAT32: (value_float, value_floats),
        INT64: (value_int, value_ints),
        STRING: (value_string, value_strings),
    }
    for dtype, pair in spellings.items():
        for given in pair:
            if given is not None:
                return constant(given, dtype)
    raise InvalidModel("it has no value")


@operator("ConstantOfShape")
def constant_of_shape(shape: Tensor, *, value: Tensor | None = None) -> Tensor:
    if value is None:
        return full(sizes_of(shape), 0, FLOAT32)
    return generate(sizes_of(shape), lambda _: reshape(value, ())[()], value.dtype)


@operator("Shape")
def shape_of(x: Tensor, *, start: int = 0, end: int | None = None) -> Tensor:
    return from_dims(x.shape[start:end])


@operator("Size")
def size_of(x: Tensor) -> Tensor:
    return from_dims([x.size], ())


@operator("Range")
def range_of(start: Tensor, limit: Tensor, delta: Tensor, *, stash_type: int = 1) -> Tensor:
    start, limit, delta = (reshape(x, ()) for x in (start, limit, delta))
    count: Dim
    if start.dtype.is_float:
        count = dim_of(cast(elementwise(lambda a, b, d: scalar.apply("ceil", (b - a) / d), start, limit, delta), INT64))
    else:
        step = literal(dim_of(delta))
        if step == 0:
            raise InvalidModel("its delta is 0")
        count = dims.ceil_div((dim_of(limit) - dim_of(start)) * (1 if step > 0 else -1), abs(step))
    wide = start.dtype.wide
    return generate(
        [dims.maximum(count, 0)], lambda i: start[()] + scalar.from_dim(i[0], wide) * delta[()], start.dtype
    )


@operator("EyeLike")
def eye_like(x: Tensor, *, dtype: int = 0, k: int = 0) -> Tensor:
    if x.rank != 2:
        raise InvalidModel(f"it needs a matrix, not {x}")
    own = dtypes.of_code(dtype or x.dtype.code)
    return generate(x.shape, lambda i: scalar.cast(scalar.equal(scalar.from_dim(i[1] - i[0], INT64), k), own.wide), own)
