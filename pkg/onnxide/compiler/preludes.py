"""Folds a kernel of rows, such as a norm, into the matrix-vector product that alone reads its result.

Every workgroup of the product then repeats the reductions, which pays only for a row or two. If the number of rows
is symbolic, the plan holds both forms, and each run takes one.
"""

import functools
import math
from collections import Counter
from collections.abc import Container
from dataclasses import replace

from onnxide.compiler.describing import Launch
from onnxide.compiler.fusion import Group
from onnxide.compiler.schedule import Item, Schedule
from onnxide.ir import dims, scalar
from onnxide.ir.dtypes import FLOAT32, DType
from onnxide.ir.kernels import Product, Rows, accumulated, row_total
from onnxide.ir.poly import Shape, terms_of
from onnxide.ir.scalar import Expr

MOST_ROWS = 2
# A product with more weights has so many workgroups that their repeated work costs more than a dispatch.
MOST_WEIGHTS = 2**23


def fold_preludes(schedule: Schedule, groups: dict[int, Group], exposed: Container[int], bindings: int) -> Schedule:
    readers, folded = Counter(k for group in groups.values() for k in group.reads), functools.cache(_folded)

    def together(first: Item, second: Item) -> Launch | None:
        if not (isinstance(first, Launch) and isinstance(second, Launch)):
            return None
        if not (isinstance(first.kernel, Rows) and isinstance(second.kernel, Product)):
            return None
        between = first.writes[0]
        if between not in second.reads or readers[between] > 1 or between in exposed:
            return None
        reads = tuple(dict.fromkeys(k for k in (*first.reads, *second.reads) if k != between))
        places = (tuple(None if k == between else reads.index(k) for k in each.reads) for each in (first, second))
        kernel = folded(first.kernel, second.kernel, *places)
        if kernel is None or len(reads) + len(second.writes) > bindings:
            return None
        few = dims.at_least(MOST_ROWS, kernel.rows)
        return Launch(kernel, reads, second.writes, tuple(sorted({*first.members, *second.members})), few)

    def fold(items: list[Item]) -> list[Item]:
        result: list[Item] = []
        for item in items:
            result.append(item)
            if len(result) > 1 and (both := together(*result[-2:])):
                apart = [each._replace(when=1 - both.when) for each in result[-2:] if isinstance(each, Launch)]
                result[-2:] = [both] if both.when == 1 else [*apart, both]
        return result

    return schedule._replace(blocks={number: fold(items) for number, items in schedule.blocks.items()})


Places = tuple[int | None, ...]


def _folded(rows: Rows, product: Product, row_places: Places, product_places: Places) -> Product | None:
    """The places say where each kernel's reads come among those of the result. That of the rows' result is None."""
    if not _suits(rows, product):
        return None
    along = scalar.Rewriter(
        dims.binding([dims.variable("column", rows.columns)], [dims.variable("depth", rows.columns)])
    )
    between, [store] = product_places.index(None), rows.stores
    wanted = {load.data[1][0] for load in product.a.loads if load.data[0] == between}
    elsewhere = (product.b, product.stores[0].value)
    if wanted != {along.dim(store.offset)} or any(load.data[0] == between for x in elsewhere for load in x.loads):
        return None

    def mover(places: Places, inlined: Expr | None = None) -> scalar.Rewriter:
        def load(k: int, dtype: DType, at: Shape) -> Expr:
            place = places[k]
            if place is None:
                assert inlined is not None
                return inlined
            return scalar.load(place, dtype, at)

        return scalar.Rewriter({}, load)

    totals = {accumulated(number, FLOAT32): row_total(number) for number in range(len(rows.reductions))}
    from_rows = mover(row_places)
    from_product = mover(product_places, along(scalar.Rewriter({}, replaced=totals)(from_rows(store.value))))
    types = dict(zip((*row_places, *product_places), (*rows.reads, *product.reads), strict=True))
    return replace(
        product,
        reads=tuple(types[place] for place in range(len(types) - 1)),
        stores=tuple(each._replace(value=from_product(each.value)) for each in product.stores),
        a=from_product(product.a),
        b=from_product(product.b),
        prelude=tuple((op, from_rows(term)) for op, term in rows.reductions),
    )


def _suits(rows: Rows, product: Product) -> bool:
    return (
        (rows.rows, rows.columns, 1) == (product.rows, product.depth, product.batch)
        and rows.stores_columns
        and not rows.tallies
        and all(term.dtype is FLOAT32 for _, term in rows.reductions)
        and 0 < math.gcd(*terms_of(product.rows).values()) <= MOST_ROWS  # the rows are a multiple of this
        and dims.at_least(MOST_ROWS, product.rows) != 0
        and isinstance(weights := product.depth * product.columns, int)
        and 0 < weights <= MOST_WEIGHTS
    )
