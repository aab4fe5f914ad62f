"""Einsum, as a chain of matrix products."""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from onnxide.errors import InvalidModel
from onnxide.ir import dims
from onnxide.ir.graph import Tensor
from onnxide.ir.guards import broadcast_size
from onnxide.ir.pointwise import cast, combine
from onnxide.ir.poly import Dim
from onnxide.ir.products import matmul
from onnxide.ir.reductions import reduce
from onnxide.ir.views import expand, refit, reshape, transpose, view
from onnxide.ops.registry import operator

Labels = tuple[str, ...]  # a letter, or the place of an axis of the ellipsis counted from its end

_TERM = re.compile(r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)")


class Term(NamedTuple):
    x: Tensor
    labels: Labels

    def arranged(self, *groups: Sequence[str]) -> Tensor:
        """With one axis for each group of labels."""
        order = [[self.labels.index(label) for label in group] for group in groups]
        sizes = [dims.product(self.x.shape[axis] for axis in group) for group in order]
        return reshape(transpose(self.x, [axis for group in order for axis in group]), sizes)

    def summed_to(self, needed: set[str]) -> "Term":
        axes = [axis for axis, label in enumerate(self.labels) if label not in needed]
        return Term(reduce("add", self.x, axes, keepdims=False), tuple(a for a in self.labels if a in needed))


def _labels(term: str, dotted: int) -> Labels:
    match = _TERM.fullmatch(term)
    if not match:
        raise InvalidModel(f"its equation has the malformed term {term!r}")
    return (*match[1], *(str(place) for place in range(-dotted if match[2] else 0, 0)), *match[3])


def _parse(equation: str, inputs: Sequence[Tensor]) -> tuple[list[Labels], Labels]:
    left, arrow, right = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) != len(inputs):
        raise InvalidModel(f"its equation {equation!r} does not have {len(inputs)} operands")
    dotted = [x.rank - len(_labels(term, 0)) for term, x in zip(terms, inputs, strict=True)]
    labels = list(map(_labels, terms, dotted))
    for term, own, x in zip(terms, labels, inputs, strict=True):
        if len(own) != x.rank:
            raise InvalidModel(f"the term {term!r} does not fit {x}")
    single = "".join(sorted(letter for letter in left if letter.isalpha() and left.count(letter) == 1))
    output = _labels(right if arrow else f"...{single}", max(dotted))
    if len(set(output)) < len(output) or not set(output) <= set().union(*labels):
        raise InvalidModel(f"the output of {equation!r} repeats a letter, or has one that no operand has")
    return labels, output


def _diagonal(x: Tensor, labels: Labels, sizes: dict[str, Dim]) -> Term:
    """Broadcast to its labels' sizes, with each label once."""
    shape, distinct = [sizes[label] for label in labels], tuple(dict.fromkeys(labels))
    x = refit(expand(x, shape), shape)
    return Term(view(x, [sizes[a] for a in distinct], lambda i: [i[distinct.index(a)] for a in labels]), distinct)


def _contract(a: Term, b: Term, needed: set[str], sizes: dict[str, Dim]) -> Term:
    a, b = a.summed_to(needed.union(b.labels)), b.summed_to(needed.union(a.labels))
    batch, inner = ([s for s in a.labels if s in b.labels and (s in needed) == kept] for kept in (True, False))
    rows, columns = ([s for s in own.labels if s not in other.labels] for own, other in ((a, b), (b, a)))
    leading = [batch] if batch else []
    left, right = a.arranged(*leading, rows, inner), b.arranged(*leading, inner, columns)
    product = cast(matmul(left, right), a.x.dtype) if inner else combine("mul", left, right)
    labels = (*batch, *rows, *columns)
    return Term(reshape(product, [sizes[label] for label in labels]), labels)


@operator("Einsum")
def einsum(first: Tensor, *others: Tensor, equation: str) -> Tensor:
    inputs, sizes = (first, *others), dict[str, Dim]()
    labels, output = _parse(equation, inputs)
    for x, own in zip(inputs, labels, strict=True):
        for label, size in zip(own, x.shape, strict=True):
            known = sizes.get(label, size)
            sizes[label] = broadcast_size(known, size, f"the sizes of label {label} differ: {known} and {size}")
    terms = [_diagonal(x, own, sizes) for x, own in zip(inputs, labels, strict=True)]

    def needed_after(pair: Sequence[int]) -> set[str]:
        return set(output).union(*(term.labels for k, term in enumerate(terms) if k not in pair))

    def result_size(pair: Sequence[int]) -> int:
        kept = needed_after(pair).intersection(terms[pair[0]].labels + terms[pair[1]].labels)
        return dims.typical(dims.product(sizes[label] for label in kept))

    while len(terms) > 1:
        a, b = min(itertools.combinations(range(len(terms)), 2), key=result_size)
        terms[a] = _contract(terms[a], terms[b], needed_after((a, b)), sizes)
        del terms[b]
    return terms[0].summed_to(set(output)).arranged(*([label] for label in output))
