"""Operators that draw random numbers. With a `seed`, every session gives the same series of results."""

import math
from collections.abc import Sequence

from onnxide.errors import InvalidModel
from onnxide.ir import dims, dtypes, scalar
from onnxide.ir.dtypes import BOOL, INT32, INT64, DType
from onnxide.ir.graph import Tensor, current
from onnxide.ir.guards import require
from onnxide.ir.pointwise import cast, constant, elementwise, full, generate
from onnxide.ir.poly import Dim, Shape
from onnxide.ir.randomness import uniform_pairs
from onnxide.ir.reductions import scan, softmax
from onnxide.ir.scalar import Expr
from onnxide.ir.values import Check, as_size, check
from onnxide.ir.views import reshape
from onnxide.ops.registry import operator


def _float_type(code: int) -> DType:
    dtype = dtypes.of_code(code)
    if not dtype.is_float:
        raise InvalidModel(f"it makes floats, not {dtype}")
    return dtype


@operator("RandomUniform")
def random_uniform(
    *, shape: Sequence[Dim], dtype: int = 1, low: float = 0.0, high: float = 1.0, seed: float | None = None
) -> Tensor:
    sizes, real = tuple(map(as_size, shape)), _float_type(dtype)
    draw = uniform_pairs(sizes, seed)
    return generate(sizes, lambda i: scalar.cast(draw(i)[0], real.wide) * (high - low) + low, real)


@operator("RandomUniformLike")
def random_uniform_like(
    x: Tensor, *, dtype: int = 0, low: float = 0.0, high: float = 1.0, seed: float | None = None
) -> Tensor:
    return random_uniform(shape=x.shape, dtype=dtype or x.dtype.code, low=low, high=high, seed=seed)


@operator("RandomNormal")
def random_normal(
    *, shape: Sequence[Dim], dtype: int = 1, mean: float = 0.0, scale: float = 1.0, seed: float | None = None
) -> Tensor:
    sizes, real = tuple(map(as_size, shape)), _float_type(dtype)
    draw = uniform_pairs(sizes, seed)

    def box_muller(i: Shape) -> Expr:
        u, v = draw(i)
        normal = scalar.sqrt(scalar.apply("log", u) * -2) * scalar.apply("sin", (v - 0.5) * math.pi)
        return scalar.cast(normal, real.wide) * scale + mean

    return generate(sizes, box_muller, real)


@operator("RandomNormalLike")
def random_normal_like(
    x: Tensor, *, dtype: int = 0, mean: float = 0.0, scale: float = 1.0, seed: float | None = None
) -> Tensor:
    return random_normal(shape=x.shape, dtype=dtype or x.dtype.code, mean=mean, scale=scale, seed=seed)


@operator("Bernoulli")
def bernoulli(chance: Tensor, *, dtype: int = 0, seed: float | None = None) -> Tensor:
    hits = elementwise(Expr.__lt__, random_uniform_like(chance, seed=seed), chance, dtype=BOOL)
    return cast(hits, dtypes.of_code(dtype or chance.dtype.code))


@operator("Multinomial")
def multinomial(logits: Tensor, *, dtype: int = 6, sample_size: int = 1, seed: float | None = None) -> Tensor:
    if logits.rank != 2 or dtypes.of_code(dtype) not in (INT32, INT64):
        raise InvalidModel(f"it takes a matrix to int32 or int64, not {logits} to {dtypes.of_code(dtype)}")
    batch, classes = logits.shape
    require(dims.at_least(classes, 1), f"{logits} has no classes")
    totals = scan("add", softmax(logits, 1), 1)
    picks = random_uniform(shape=(batch, sample_size), dtype=logits.dtype.code, seed=seed)

    def sample(i: Shape) -> Expr:
        point = picks[i] * totals[i[0], classes - 1]
        return scalar.from_dim(scalar.bisect(classes - 1, lambda k: totals[i[0], k] < point))

    return cast(generate(picks.shape, sample, INT32), dtypes.of_code(dtype))


@operator("Dropout", since=12)
def dropout(
    x: Tensor, ratio: Tensor | None = None, training: Tensor | None = None, *, seed: int | None = None
) -> list[Tensor]:
    if training is None or reshape(training, ())[()] is scalar.const(False, BOOL):
        return [x, full(x.shape, True, BOOL)]
    given = cast(reshape(ratio or constant(0.5), ()), x.dtype.wide)
    rate = elementwise(lambda r, on: scalar.select(on, r, 0), given, reshape(training, ()))
    invalid = elementwise(lambda r: (r < 0) | (r >= 1), rate, dtype=BOOL)
    check(invalid, Check(current().blame("its ratio must lie in [0, 1)")))
    kept = elementwise(Expr.__ge__, random_uniform_like(x, seed=seed), rate, dtype=BOOL)
    return [elementwise(lambda v, keep, r: scalar.select(keep, v / (1 - r), 0), x, kept, rate), kept]


@operator("Dropout", since=10)
def dropout_in_inference(x: Tensor, *, ratio: float = 0.5) -> list[Tensor]:
    return dropout(x)


@operator("Dropout", since=7)
def dropout_with_a_mask_of_floats(x: Tensor, *, ratio: float = 0.5) -> list[Tensor]:
    return [x, full(x.shape, 1, x.dtype)]
