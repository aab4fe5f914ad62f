"""Folds a kernel of rows into the product that alone reads its result, where repeating its work for each tile costs
less than a dispatch.

A norm becomes the prelude of a product with a row or two. If the number of rows is symbolic, the plan holds both
forms, and each run takes one. A small window, as of a depthwise convolution, becomes a narrow product's load hook.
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
from onnxide.ir.poly import Dim, Shape, terms_of
from onnxide.ir.scalar import Expr

MOST_ROWS = 2
# A product with more weights has so many workgroups that their repeated work costs more than a dispatch.
MOST_WEIGHTS = 2**23
# A window is summed again for each tile of columns.
MOST_TAPS = 9
MOST_COLUMNS = 96
MOST_STEPS = 256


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
        when = dims.at_least(MOST_ROWS, kernel.rows) if kernel.prelude else 1
        return Launch(kernel, reads, second.writes, tuple(sorted({*first.members, *second.members})), when)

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
    between = product_places.index(None)
    wanted = {load.data[1][0] for load in product.a.loads if load.data[0] == between}
    elsewhere = (load for x in (product.b, product.stores[0].value) for load in x.loads)
    if rows.tallies or len(wanted) != 1 or any(load.data[0] == between for load in elsewhere):
        return None
    inlined = (_after_prelude if rows.stores_columns else _unrolled)(rows, product, *wanted)
    if inlined is None:
        return None

    def mover(places: Places) -> scalar.Rewriter:
        def load(k: int, dtype: DType, at: Shape) -> Expr:
            place = places[k]
            return from_rows(inlined) if place is None else scalar.load(place, dtype, at)

        return scalar.Rewriter({}, load)

    from_rows, from_product = mover(row_places), mover(product_places)
    types = dict(zip((*row_places, *product_places), (*rows.reads, *product.reads), strict=True))
    return replace(
        product,
        reads=tuple(types[place] for place in range(len(types) - 1)),
        stores=tuple(each._replace(value=from_product(each.value)) for each in product.stores),
        a=from_product(product.a),
        b=from_product(product.b),
        prelude=tuple((op, from_rows(term)) for op, term in rows.reductions if rows.stores_columns),
    )


def _after_prelude(rows: Rows, product: Product, offset: Dim) -> Expr | None:
    """What `rows` stores at the offset, in terms of the totals of the product's row."""
    suits = (
        (rows.rows, rows.columns, 1) == (product.rows, product.depth, product.batch)
        and all(term.dtype is FLOAT32 for _, term in rows.reductions)
        and 0 < math.gcd(*terms_of(product.rows).values()) <= MOST_ROWS  # the rows are a multiple of this
        and dims.at_least(MOST_ROWS, product.rows) != 0
        and isinstance(weights := product.depth * product.columns, int)
        and 0 < weights <= MOST_WEIGHTS
    )
    if not suits:
        return None
    totals = {accumulated(number, FLOAT32): row_total(number) for number in range(len(rows.reductions))}
    column, depth = (dims.variable(name, rows.columns) for name in ("column", "depth"))
    along, [store] = scalar.Rewriter(dims.binding([column], [depth]), replaced=totals), rows.stores
    return along(store.value) if along.dim(store.offset) == offset else None


def _unrolled(rows: Rows, product: Product, offset: Dim) -> Expr | None:
    """What `rows` stores at the offset, with its short reduction written out."""
    row, column = dims.variable("row", rows.rows), dims.variable("column", rows.columns)
    [store], (op, term) = rows.stores, rows.reductions[0]
    suits = (
        len(rows.reductions) == 1
        and isinstance(rows.columns, int)
        and 0 < rows.columns <= MOST_TAPS
        and isinstance(product.columns, int)
        and product.columns <= MOST_COLUMNS
        # Each result is one element of A, and both kernels have their vectors along the depth.
        and (store.offset, offset) == (row, _in_order(product))
        and product.a.op == "load"
        and rows.rows_adjacent
        and dims.divides(4, product.depth)
        # A product unrolls its hook, and divisions by symbols or long formulas then take a shader compiler too long.
        and all(leaf.kind == "variable" for leaf in term.inputs)
        and rows.columns * len(scalar.walk(term)) + len(scalar.walk(store.value)) <= MOST_STEPS
    )
    if not suits:
        return None
    taps = (scalar.Rewriter(dims.binding([row, column], [offset, k])) for k in range(dims.typical(rows.columns)))
    total = scalar.fold(op, [at(term) for at in taps])
    return scalar.Rewriter(dims.binding([row], [offset]), replaced={accumulated(0, term.dtype): total})(store.value)


def _in_order(product: Product) -> Dim:
    shape = product.batch, product.rows, product.depth
    return dims.ravel(tuple(map(dims.variable, ("batch", "row", "depth"), shape)), shape)
