"""The matrix product, which with the right hooks is also convolution and the product with 4-bit weights.

Each thread keeps a small block of results in registers. A workgroup's threads may also split the depth between
them and add up at the end, which keeps the card busy when the result is small; with one row, that is the
matrix-vector product. Operands come straight from their hooks, or are staged through workgroup memory.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator

from onnxide.ir import dims, scalar
from onnxide.ir.kernels import Limits, Product
from onnxide.ir.poly import Dim, terms_of
from onnxide.targets.variant import Variant
from onnxide.targets.wgsl import rows
from onnxide.targets.wgsl.body import Body
from onnxide.targets.wgsl.buffers import type_name
from onnxide.targets.wgsl.shader import Shader, divisor, own_item, place_threads
from onnxide.targets.wgsl.tiles import Tile, tiles_for, window_loads


def step_of(kernel: Product) -> int:
    """How deep one call of B's hook goes: eight, if that lets packed weights share a load."""
    offsets = (load.data[1][0] for load in kernel.b.loads)
    factors = {factor for offset in offsets for monomial in terms_of(offset) for factor in monomial}
    depth = dims.variable("depth", kernel.depth)
    packed = any(
        factor.kind == "div" and factor.args[0] == depth and dims.divides(8, factor.args[1]) for factor in factors
    )
    return 8 if packed and dims.divides(8, kernel.depth) else 4


def emit(kernel: Product, shader: Shader, limits: Limits) -> list[Variant]:
    step = step_of(kernel)
    shader.load_hook("load_a", ["batch", "row"], kernel.a, "depth", kernel.depth)
    depth = dims.variable("depth", kernel.depth)
    first = dims.variable("step", dims.ceil_div(kernel.depth, step)) * step
    # Past the depth B must be 0 as A is, since 0 * NaN is not.
    whole = dims.divides(step, kernel.depth)
    copies = [
        scalar.Rewriter(
            dims.binding([depth], [first + k if whole else dims.minimum(first + k, dims.maximum(kernel.depth - 1, 0))])
        )(kernel.b)
        for k in range(step)
    ]
    if not whole:
        copies = [scalar.select(scalar.less(first + k, kernel.depth), copy, 0) for k, copy in enumerate(copies)]
    shader.load_hook("load_b", ["batch", "step"], copies, "column", kernel.columns)
    shader.store_hook(kernel, kernel.a.dtype, kernel.paired)
    return [
        _Writer(kernel, shader, tile, step, limits).write()._replace(when=when)
        for when, tile in tiles_for(kernel, step, limits)
    ]


class _Writer:
    def __init__(self, kernel: Product, shader: Shader, tile: Tile, step: int, limits: Limits) -> None:
        self._kernel, self._shader, self._tile, self._step, self._limits = kernel, shader, tile, step, limits
        self._quads = dims.ceil_div(kernel.columns, 4)
        self._steps = dims.ceil_div(kernel.depth, step)
        self._grid = dims.ceil_div(kernel.rows, tile.height), dims.ceil_div(self._quads, tile.quads)
        self._workgroups = kernel.batch * self._grid[0] * self._grid[1]
        self._main: Body = shader.main(self._workgroups)
        self._vector = type_name(kernel.a.dtype, 4)
        self._cells = [(i, j) for i in range(tile.rows_each) for j in range(tile.quads_each)]
        self._shared = 0  # vectors of workgroup memory

    def write(self) -> Variant:
        main, tile = self._main, self._tile
        down, across = (divisor(main, count) for count in self._grid)
        main.line(f"let batch = {'0u' if self._kernel.batch == 1 else f'group / {across} / {down}'};")
        main.line(f"let first_row = group / {across} % {down} * {tile.height}u;")
        main.line(f"let first_quad = group % {across} * {tile.quads}u;")
        place_threads(main, tile.down, tile.across)
        main.line(f"let slice = thread / {tile.across * tile.down}u;")
        if self._kernel.prelude:
            rows.write_prelude(self._kernel, self._shader, tile.threads)
            main.line("prelude(first_row, thread);")
        main.line(" ".join(f"var sum{i}_{j} = {self._vector}();" for i, j in self._cells))
        if self._kernel.depth != 0:
            self._staged() if tile.staged else self._direct()
        if tile.slices > 1:
            self._add_slices()
        else:
            for i, j in self._cells:
                main.line(
                    f"store(batch, first_row + y + {i * tile.down}u, first_quad + x + {j * tile.across}u, sum{i}_{j});"
                )
        shared = [f"tile: array<{self._vector}, {self._shared}>"] if self._shared else []
        name = f"matmul {tile}"
        return Variant(name, self._shader.source(name, main, tile.threads, shared), self._workgroups)

    def _row(self, offset: str) -> str:
        if dims.divides(self._tile.height, self._kernel.rows):
            return f"first_row + {offset}"
        return f"min(first_row + {offset}, {self._main.dim(self._kernel.rows - 1)})"

    def _quad(self, offset: str) -> str:
        if dims.divides(self._tile.quads, self._quads):
            return f"first_quad + {offset}"
        return f"min(first_quad + {offset}, {self._main.dim(self._quads - 1)})"

    def _multiply(self, quads: int, a: Callable[[int, int], str], b: Callable[[int, int], str]) -> None:
        """Goes `4 * quads` deep. `a(quad, i)` runs along the depth of row i, and `b(depth, j)` along quad j."""
        main, tile = self._main, self._tile
        for q in range(quads):
            with main.block(""):
                for i in range(tile.rows_each):
                    main.line(f"let a{i} = {a(q, i)};")
                for k in range(4):
                    self._add_products([f"a{i}.{'xyzw'[k]}" for i in range(tile.rows_each)], b, 4 * q + k)

    def _multiply_turned(self, quads: int, b: Callable[[int, int], str]) -> None:
        main, tile = self._main, self._tile
        for q, k in itertools.product(range(quads), range(4)):
            with main.block(""):
                for line in range(tile.rows_each // 4):
                    main.line(
                        f"let a{line} = tile[a_at + {line * tile.down * tile.a_stride + k * tile.depth // 4 + q}u];"
                    )
                self._add_products([f"a{i // 4}.{'xyzw'[i % 4]}" for i in range(tile.rows_each)], b, 4 * q + k)

    def _add_products(self, a: list[str], b: Callable[[int, int], str], depth: int) -> None:
        """Those of one depth, at which `a` has a number for each row."""
        term = "dot_bytes({}, {})" if self._kernel.of_bytes else "{} * {}"
        self._main.line(" ".join(f"let b{depth}_{j} = {b(depth, j)};" for j in range(self._tile.quads_each)))
        self._main.line(" ".join(f"sum{i}_{j} += {term.format(a[i], f'b{depth}_{j}')};" for i, j in self._cells))

    def _direct(self) -> None:
        main, tile = self._main, self._tile
        for i in range(tile.rows_each):
            main.line(f"let row{i} = {self._row(f'y + {i * tile.down}u')};")
        for j in range(tile.quads_each):
            main.line(f"let quad{j} = {self._quad(f'x + {j * tile.across}u')};")
        together, steps = self._turns_together(), main.dim(self._steps)
        ragged = not dims.divides(tile.slices, self._steps)
        rounds = main.dim(dims.ceil_div(self._steps, together * tile.slices))
        with main.block(f"for (var turn = 0u; turn < {rounds}; turn++)"):
            for n in range(together):
                step = f"(turn * {together}u + {n}u) * {tile.slices}u + slice"
                if ragged and n and n == together - 1:  # a branch would keep these loads from starting early
                    main.line(f"let exists = {step} < {steps};")
                    step = f"min({step}, {steps} - 1u)"
                main.line(f"let step{n} = {step};")
                if ragged and together == 1:
                    main.line(f"if (step0 >= {steps}) {{ break; }}")
                for j in range(tile.quads_each):
                    main.line(f"let block{n}_{j} = load_b(batch, step{n}, quad{j});")
            for n in range(together):
                self._direct_turn(n, masked=ragged and 0 < n == together - 1)

    def _direct_turn(self, n: int, masked: bool) -> None:
        """Both operands are masked, since 0 * NaN is not 0."""
        each, form = self._step // 4, f"select({self._vector}(), {{}}, exists)" if masked else "{}"
        self._multiply(
            each,
            lambda q, i: form.format(f"load_a(batch, row{i}, step{n} * {each}u + {q}u)"),
            lambda k, j: form.format(f"block{n}_{j}[{k}]"),
        )

    def _turns_together(self) -> int:
        """A thread with few cells mostly waits for B, so it asks for that of several turns at once."""
        tile, turns = self._tile, dims.ceil_div(self._steps, self._tile.slices)
        most = 16 // self._step if tile.quads_each == 1 else 1
        return max(count for count in range(1, most + 1) if turns % count == 0) if isinstance(turns, int) else 1

    def _staged(self) -> None:
        """The next stage is fetched into registers while this one is multiplied, to hide memory's latency. A branch
        around the fetch would make its arithmetic wait for the loads, so the last stage is fetched twice instead."""
        main, tile = self._main, self._tile
        self._shared = tile.staged_vectors
        fetches, stashes = zip(*self._moves_of_a(), *self._moves_of_b(), strict=True)

        def fetch(stage: str, header: str = "") -> None:
            with main.block(header):
                for text in (f"let stage = {stage};", *fetches):
                    main.line(text)

        def b(depth: int, j: int) -> str:
            return f"tile[b_at + {depth * tile.quads + j * tile.across}u]"

        stages = main.dim(dims.ceil_div(self._kernel.depth, tile.depth))
        each = tile.depth // 4 // tile.slices
        main.line(f"let a_at = y * {tile.a_stride}u + slice * {each}u;")
        main.line(f"let b_at = {tile.a_vectors}u + slice * {4 * each * tile.quads}u + x;")
        fetch("0u")
        with main.block(f"for (var turn = 0u; turn < {stages}; turn++)"):
            for text in (*stashes, "workgroupBarrier();"):
                main.line(text)
            if window_loads(self._kernel):  # these cost too much to repeat
                fetch("turn + 1u", f"if (turn + 1u < {stages})")
            else:
                fetch(f"min(turn + 1u, {stages} - 1u)")
            if tile.turned:
                self._multiply_turned(each, b)
            else:
                self._multiply(each, lambda q, i: f"tile[a_at + {i * tile.down * tile.a_stride + q}u]", b)
            main.line("workgroupBarrier();")

    def _moves_of_a(self) -> Iterator[tuple[str, str]]:
        """For each of a thread's items: what fetches it into registers, and what stashes it in workgroup memory.
        A turned line has four rows that lie `down` apart, as a thread's rows do."""
        main, tile, deep = self._main, self._tile, self._tile.depth // 4
        for n, line, place in self._items(tile.height // tile.rows_a_line, deep):
            first = f"{line} % {tile.down}u + {line} / {tile.down}u * {4 * tile.down}u" if tile.turned else line
            held, at, fetches = [f"next_a{n}_{i}" for i in range(tile.rows_a_line)], f"stage * {deep}u + {place}", []
            for i, name in enumerate(held):
                main.line(f"let row{n}_{i} = {self._row(f'{first} + {i * tile.down}u')};")
                call, end = f"load_a(batch, row{n}_{i}, {at})", dims.ceil_div(self._kernel.depth, 4)
                fetches.append(self._fetch(name, self._vector, call, at, end))
            turned = (f"{self._vector}({', '.join(f'{name}.{lane}' for name in held)})" for lane in "xyzw")
            yield (
                " ".join(fetches),
                _stash(f"{line} * {tile.a_stride}u + {place}", deep, turned if tile.turned else held),
            )

    def _moves_of_b(self) -> Iterator[tuple[str, str]]:
        tile, step = self._tile, self._step
        for n, line, place in self._items(tile.depth // step, tile.quads):
            self._main.line(f"let quad{n} = {self._quad(place)};")
            held, at = f"next_b{n}", f"stage * {tile.depth // step}u + {line}"
            fetch = self._fetch(
                held, f"array<{self._vector}, {step}>", f"load_b(batch, {at}, quad{n})", at, self._steps
            )
            start = f"{tile.a_vectors}u + {line} * {step * tile.quads}u + {place}"
            yield fetch, _stash(start, tile.quads, (f"{held}[{k}]" for k in range(step)))

    def _items(self, lines: int, per_line: int) -> Iterator[tuple[int, str, str]]:
        """This thread's share of a grid: each item's number, its line, and its place in that."""
        for n, first in enumerate(range(0, lines * per_line, self._tile.threads)):
            item = own_item(first, lines * per_line, self._tile.threads)
            yield n, f"{item} / {per_line}u", f"{item} % {per_line}u"

    def _fetch(self, held: str, kind: str, call: str, at: str, end: Dim) -> str:
        """Declares a register, and gives what fills it: with zeros, if `at` is past the depth."""
        self._main.line(f"var {held}: {kind};")
        if dims.divides(self._tile.depth, self._kernel.depth):
            return f"{held} = {call};"
        return f"if ({at} >= {self._main.dim(end)}) {{ {held} = {kind}(); }} else {{ {held} = {call}; }}"

    def _add_slices(self) -> None:
        """In rounds of as many cells as fit workgroup memory. All threads share the adding and storing."""
        main, tile = self._main, self._tile
        plane = tile.across * tile.down
        per_round = min(
            max(self._shared, min(self._limits.workgroup_bytes // 16, 2048)) // tile.threads, len(self._cells)
        )
        self._shared = max(self._shared, per_round * tile.threads)
        for first in range(0, len(self._cells), per_round):
            cells = self._cells[first : first + per_round]
            if first:
                main.line("workgroupBarrier();")
            main.line(" ".join(f"tile[thread + {n * tile.threads}u] = sum{i}_{j};" for n, (i, j) in enumerate(cells)))
            main.line("workgroupBarrier();")
            parts = tile.partial_sums
            if parts < tile.slices:
                with main.block(f"if (slice < {len(cells) * parts}u)"):
                    main.line(f"let at = slice / {parts}u * {tile.threads}u + thread % {parts * plane}u;")
                    self._add_up(tile.slices // parts, parts * plane)
                    main.line("tile[at] = total;")
                main.line("workgroupBarrier();")
            with main.block(f"for (var n = slice; n < {len(cells)}u; n += {tile.slices}u)"):
                main.line(f"let at = n * {tile.threads}u + thread % {plane}u;")
                self._add_up(parts, plane)
                main.line(f"let cell = n + {first}u;")
                row, quad = f"cell / {tile.quads_each}u * {tile.down}u", f"cell % {tile.quads_each}u * {tile.across}u"
                main.line(f"store(batch, first_row + y + {row}, first_quad + x + {quad}, total);")

    def _add_up(self, count: int, stride: int) -> None:
        """Makes `total` the sum of vectors in workgroup memory, from `at` on."""
        self._main.line(f"var total = {self._vector}();")
        self._main.line(f"for (var other = 0u; other < {count}u; other++) {{ total += tile[at + other * {stride}u]; }}")


def _stash(start: str, stride: int, vectors: Iterable[str]) -> str:
    return " ".join(f"tile[{start} + {k * stride}u] = {each};" for k, each in enumerate(vectors))
