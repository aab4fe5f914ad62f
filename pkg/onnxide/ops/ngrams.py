"""TfIdfVectorizer. The pool is a trie, and each of its levels a sorted table that every position searches at once."""

from collections.abc import Sequence

import numpy as np

from onnxide.errors import InvalidModel, Unsupported
from onnxide.ir import dims, scalar
from onnxide.ir.dtypes import FLOAT32, INT32, INT64, STRING
from onnxide.ir.graph import Tensor
from onnxide.ir.pointwise import cast, constant, elementwise, full, generate
from onnxide.ir.poly import Shape
from onnxide.ir.scalar import Expr
from onnxide.ir.scattering import scatter
from onnxide.ir.views import reshape
from onnxide.ops.ml.tables import look_up
from onnxide.ops.registry import operator

Gram = tuple[int, ...]


def _columns(pool: Sequence[int], starts: Sequence[int], indexes: Sequence[int]) -> dict[Gram, int]:
    """Each n-gram's place in the output."""
    grams: list[Gram] = []
    for n, (start, end) in enumerate(zip(starts, [*starts[1:], len(pool)], strict=True), 1):
        if not 0 <= start <= end <= len(pool) or (end - start) % n:
            raise InvalidModel(f"its ngram_counts {list(starts)} do not divide a pool of {len(pool)}")
        grams += [tuple(pool[first : first + n]) for first in range(start, end, n)]
    if len(grams) > len(indexes) or min(indexes, default=-1) < 0:
        raise InvalidModel(f"it needs an index that is not negative for each of its {len(grams)} n-grams")
    return dict(zip(grams, indexes, strict=False))


def _extended(prefixes: Tensor, tokens: Tensor, length: int, unknown: int) -> Tensor:
    """For [row, skip, position]: the key of the n-gram that adds one token to the prefix."""

    def element(i: Shape) -> Expr:
        at = i[2] + length * (i[1] + 1)
        token = scalar.select(scalar.less(at, tokens.shape[1]), tokens[i[0], at], unknown)
        return scalar.cast(prefixes[i], INT64) * (unknown + 1) + scalar.cast(token, INT64)

    return generate(prefixes.shape, element, INT64)


def _counted(counts: Tensor, found: Tensor, columns: Sequence[int], skips: int) -> Tensor:
    """`columns` has one entry for each n-gram, -1 for a mere prefix."""
    table = constant([*columns, -1], INT32)

    def position(i: Shape) -> Expr:
        column = table[scalar.as_index(found[i], table.size)]
        return scalar.select(column < 0, -1, column + i[0] * counts.shape[1])

    shape = (found.shape[0], skips, found.shape[2])
    return scatter(counts, generate(shape, position, INT32), full(shape, 1, INT32), "add")


def _column_weights(indexes: Sequence[int], weights: Sequence[float]) -> Tensor:
    if len(weights) != len(indexes):
        raise InvalidModel(f"it has {len(weights)} weights for {len(indexes)} n-grams")
    by_column = dict(zip(indexes, weights, strict=True))
    if len(set(zip(indexes, weights, strict=True))) > len(by_column):
        raise Unsupported("n-grams that share an index must have the same weight")
    return constant([by_column.get(column, 0) for column in range(max(indexes) + 1)], FLOAT32)


@operator("TfIdfVectorizer", since=9)
def tf_idf(
    x: Tensor,
    *,
    max_gram_length: int,
    max_skip_count: int,
    min_gram_length: int,
    mode: str,
    ngram_counts: Sequence[int],
    ngram_indexes: Sequence[int],
    pool_int64s: Sequence[int] = (),
    pool_strings: Sequence[str] = (),
    weights: Sequence[float] = (),
) -> Tensor:
    pool: Sequence[int | str] = pool_strings if x.dtype is STRING else pool_int64s
    if mode not in ("TF", "IDF", "TFIDF") or not 0 < min_gram_length <= max_gram_length or max_skip_count < 0:
        raise InvalidModel(f"it cannot take the {mode} of {min_gram_length}- to {max_gram_length}-grams")
    if x.rank > 2 or x.dtype.is_float or not pool:
        raise InvalidModel(f"it has no pool for {x}")
    words = {word: number for number, word in enumerate(dict.fromkeys(pool))}
    columns, width = _columns([words[word] for word in pool], ngram_counts, ngram_indexes), max(ngram_indexes) + 1
    rows = reshape(x, (dims.product(x.shape[:-1]), dims.product(x.shape[-1:])))
    tokens = look_up(rows, np.array(list(words), object if x.dtype is STRING else np.int64))

    counts = full((rows.shape[0], width), 0, INT32)
    found, level = full((rows.shape[0], max_skip_count + 1, rows.shape[1]), 0, INT32), dict[Gram, int]({(): 0})
    for n in range(1, min(max_gram_length, max(map(len, columns), default=0)) + 1):
        grams = dict.fromkeys(gram[:n] for gram in columns if len(gram) >= n)
        keys = np.array([level[gram[:-1]] * (len(words) + 1) + gram[-1] for gram in grams], np.int64)
        found = look_up(_extended(found, tokens, n - 1, len(words)), keys)
        level = {gram: number for number, gram in enumerate(grams)}
        if n >= min_gram_length:  # a single token is the same for every skip
            counts = _counted(counts, found, [columns.get(g, -1) for g in grams], max_skip_count + 1 if n > 1 else 1)

    result = cast(elementwise(lambda count: scalar.minimum(count, 1), counts) if mode == "IDF" else counts, FLOAT32)
    if weights and mode != "TF":
        result = elementwise(Expr.__mul__, result, _column_weights(ngram_indexes, weights))
    return reshape(result, (*x.shape[:-1], width))
