"""Reductions with maps between and after: softmax, norms, pooling and depthwise convolution.

A team of threads shares each row. Vectors run along whichever of rows and columns is adjacent in memory; with
channels last and a team of one, that is a thread to four channels of a pixel. Short rows are unrolled, so that
their values stay in registers from one pass to the next and a window's taps have constant offsets.
"""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from onnxide.ir import dims, scalar
from onnxide.ir.kernels import Product, Rows, accumulated, row_total, vector_width
from onnxide.ir.poly import Dim
from onnxide.ir.scalar import Expr
from onnxide.targets.variant import Variant
from onnxide.targets.wgsl.body import Body
from onnxide.targets.wgsl.buffers import type_name
from onnxide.targets.wgsl.shader import Shader

# How many partial results a thread gathers from its team at a time.
RADIX = 16
# The most vectors that are unrolled for a thread alone, and for a member of a team.
LONGEST_SOLO = 32
LONGEST_SHARE = 8


class Team(NamedTuple):
    size: int
    per_workgroup: int
    unrolled: bool


def _power_of_two(count: int) -> int:
    return 1 << max(count - 1, 0).bit_length()


def _team(rows: Dim, columns: Dim, rows_adjacent: bool) -> Team:
    """`rows` and `columns` count vectors."""
    length, known = dims.typical(columns), isinstance(columns, int)
    if rows_adjacent:
        busy = dims.typical(rows) >= 2**15  # rows alone fill a card
        size = (
            1
            if busy or (known and length <= LONGEST_SOLO)
            else min(_power_of_two(length // 4), 256 // min(_power_of_two(dims.typical(rows)), 8))
        )
    else:
        size = min(_power_of_two(-(-length // 4)) if known else 256 if rows == 1 else 32, 256)
    per_workgroup = min(max(128, 8 * size if rows_adjacent else size), 256) // size
    if isinstance(rows, int):
        per_workgroup = min(per_workgroup, _power_of_two(rows))
    return Team(size, per_workgroup, known and -(-length // size) <= (LONGEST_SOLO if size == 1 else LONGEST_SHARE))


def emit(kernel: Rows, shader: Shader) -> list[Variant]:
    across = kernel.rows_adjacent
    long = any(term.dtype.itemsize == 8 for _, term in kernel.reductions)
    width = 1 if long else vector_width(kernel.rows if across else kernel.columns)
    rows, columns = _in_vectors(kernel, width)
    size, per_workgroup, _ = team = _team(rows, columns, across)
    workgroups = dims.ceil_div(rows, per_workgroup)
    main = shader.main(workgroups, width)
    member, place = (
        (f"thread / {per_workgroup}u", f"thread % {per_workgroup}u")
        if across
        else (f"thread % {size}u", f"thread / {size}u")
    )
    main.line(f"let member = {member};")
    main.line(f"let wanted = group * {per_workgroup}u + {place};")
    main.line(f"let row = min(wanted, {main.dim(dims.maximum(rows - 1, 0))});")
    writer = _Writer(kernel, main, team)
    writer.reduce()
    main.line("if (wanted != row) { return; }")
    writer.store()
    name = f"rows team {size} x{width}" + " across" * across
    return [Variant(name, shader.source(name, main, size * per_workgroup, writer.shared), workgroups)]


def write_prelude(kernel: Product, shader: Shader, threads: int) -> None:
    """`prelude(row, thread)` gives each of a workgroup's threads the totals of one row."""
    body = shader.body(vector_width(kernel.depth))
    body.line("let member = thread;")
    team = Team(threads, 1, dims.typical(kernel.depth) <= LONGEST_SHARE * threads * body.width)
    writer = _Writer(Rows((), (), kernel.rows, kernel.depth, kernel.prelude, False, False), body, team)
    writer.reduce()
    for number in range(len(kernel.prelude)):
        shader.declare(f"var<private> {row_total(number).data}: f32;")
        body.line(f"{row_total(number).data} = total{number};")
    for each in writer.shared:
        shader.declare(f"var<workgroup> {each};")
    shader.function("prelude", ["row", "thread"], body)


def _in_vectors(kernel: Rows, width: int) -> tuple[Dim, Dim]:
    """The numbers of rows and of columns."""
    if kernel.rows_adjacent:
        return dims.div(kernel.rows, width), kernel.columns
    return kernel.rows, dims.div(kernel.columns, width)


class _Writer:
    """Writes into a function that has defined `thread`, its `row`, and which `member` of the row's team it is."""

    def __init__(self, kernel: Rows, main: Body, team: Team) -> None:
        self._kernel, self._main, self._team, self._across = kernel, main, team, kernel.rows_adjacent
        self._rows, self._columns = _in_vectors(kernel, main.width)
        self._totals: dict[Expr, Expr] = {}
        self.shared: list[str] = []

    def reduce(self) -> None:
        main, (size, _, unrolled) = self._main, self._team
        if unrolled and size > 1:
            for step in range(-(-dims.typical(self._columns) // size)):
                main.line(f"let column{step} = min(member + {step * size}u, {main.dim(self._columns - 1)});")
        for number, (op, term) in enumerate(self._kernel.reductions):
            self._reduce(number, op, term)

    def store(self) -> None:
        kernel, main = self._kernel, self._main
        if kernel.stores_columns:
            for at, exists in self._steps():
                with contextlib.nullcontext() if exists is None else main.block(f"if ({main.value(exists)})"):
                    main.store(0, kernel.stores[0], at)
        else:
            main.line("if (member != 0u) { return; }")
            with contextlib.nullcontext() if self._across else main.scalars():
                main.store(0, kernel.stores[0], self._at(0))

    def _at(self, column: Dim) -> scalar.Rewriter:
        kernel, main, row = self._kernel, self._main, dims.variable("row", self._rows)
        index = (row * main.width + main.lane, column) if self._across else (row, column * main.width + main.lane)
        variables = dims.variable("row", kernel.rows), dims.variable("column", kernel.columns)
        return scalar.Rewriter(dims.binding(variables, index), replaced=self._totals)

    def _steps(self) -> Iterator[tuple[scalar.Rewriter, Expr | None]]:
        """This thread's columns, each with the condition that it exists, if it may not."""
        main, size, columns = self._main, self._team.size, self._columns
        if not self._team.unrolled:
            with main.block(f"for (var column = member; column < {main.dim(columns)}; column += {size}u)"):
                yield self._at(dims.variable("column", columns)), None
            return
        for step, first in enumerate(range(0, dims.typical(columns), size)):
            exists = scalar.less(dims.variable("member", size) + first, columns)
            yield (
                self._at(dims.variable(f"column{step}", columns) if size > 1 else step),
                None if exists.op == "const" else exists,
            )

    def _reduce(self, number: int, op: str, term: Expr) -> None:
        main, dtype = self._main, term.dtype
        neutral = scalar.neutral(op, dtype)
        if self._team.unrolled:
            terms = [
                at(term) if exists is None else scalar.select(exists, at(term), neutral) for at, exists in self._steps()
            ]
            own = scalar.fold(op, terms or [neutral])
        else:
            own = main.register(f"own{number}", dtype)
            main.line(f"var own{number} = {main.vector(neutral)};")
            for at, _ in self._steps():
                main.line(f"own{number} = {main.vector(scalar.apply(op, own, at(term)))};")
        if not self._across:
            own = main.fold_lanes(op, own)
        with contextlib.nullcontext() if self._across else main.scalars():
            main.line(f"let total{number} = {main.vector(self._gather(number, op, own))};")
            self._totals[accumulated(number, dtype)] = main.register(f"total{number}", dtype)

    def _gather(self, number: int, op: str, own: Expr) -> Expr:
        """Combines the team's partial results, so that every member has the whole."""
        main, (size, per_workgroup, _) = self._main, self._team
        spacing, reach = per_workgroup if self._across else 1, 1
        kind = type_name(own.dtype, main.width)
        # One array serves all reductions of a type, however many a row has.
        array = f"partial_{own.dtype}"
        while reach < size:
            count, declaration = min(RADIX, size // reach), f"{array}: array<{kind}, {size * per_workgroup}>"
            value = main.vector(own)
            if declaration in self.shared:
                main.line("workgroupBarrier();")
            else:
                self.shared.append(declaration)
            main.line(f"{array}[thread] = {value};")
            main.line("workgroupBarrier();")
            first = f"first{number}_{reach}"
            main.line(f"let {first} = thread - member / {reach}u % {count}u * {reach * spacing}u;")
            for k in range(count):
                main.line(f"let {first}_{k} = {array}[{first} + {k * reach * spacing}u];")
            own = scalar.fold(op, [main.register(f"{first}_{k}", own.dtype) for k in range(count)])
            reach *= count
        return own
