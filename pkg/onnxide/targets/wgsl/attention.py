"""Flash attention: a workgroup takes some queries through all their keys, a chunk at a time, with a running softmax.

Scores exist only in workgroup memory, so memory is linear in the length. A thread holds one query, or vectors of
four. With many queries, keys and values are staged in workgroup memory; with few, threads split the keys instead.
"""

import itertools
import math
from collections.abc import Iterator

from onnxide.ir import dims
from onnxide.ir.dtypes import BOOL, FLOAT32
from onnxide.ir.kernels import Attention, Limits
from onnxide.targets.variant import Variant
from onnxide.targets.wgsl.attention_tiles import Cover, tiles_for
from onnxide.targets.wgsl.body import Body
from onnxide.targets.wgsl.buffers import type_name, vector
from onnxide.targets.wgsl.shader import Shader, own_item, place_threads

# Finite, so that a chunk of masked keys gives exp(-inf - LOWEST) = 0 and not NaN.
LOWEST = "-0x1.fffffep127f"
UNROLLED = 8
MAX, SUM = "max({}, {})", "({} + {})"


def emit(kernel: Attention, shader: Shader, limits: Limits) -> list[Variant]:
    shader.load_hook("load_query", ["batch", "row"], kernel.query, "depth", kernel.depth)
    shader.load_hook("load_key", ["batch", "key"], kernel.key, "depth", kernel.depth)
    shader.load_hook("load_value", ["batch", "key"], kernel.value, "column", kernel.columns)
    shader.scalar_hook("scored", ["batch", "row", "key"], kernel.score, "score: f32")
    shader.scalar_hook("visible", ["batch", "row"], kernel.visible)
    shader.store_hook(kernel, FLOAT32)
    depth, width = (dims.typical(dims.ceil_div(size, 4)) for size in (kernel.depth, kernel.columns))
    tiles = tiles_for(kernel, depth, width, limits)
    return [_Writer(kernel, shader, Cover(tile, depth, width)).write()._replace(when=when) for when, tile in tiles]


class _Staging:
    """Lines of quads on their way to workgroup memory. They wait in registers, so that other work hides the fetch."""

    def __init__(self, main: Body, threads: int, name: str, lines: int, quads: int) -> None:
        self._main, self._quads = main, quads
        self._items = []
        for first in range(0, lines * quads, threads):
            item = own_item(first, lines * quads, threads)
            self._items.append((f"next_{name}{first}", f"{item} / {quads}u", f"{item} % {quads}u"))
        if self._items:
            main.line(" ".join(f"var {held}: vec4f;" for held, _, _ in self._items))

    def fetch(self, call: str) -> None:
        """The call has a {} each for the line and the quad."""
        for held, line, quad in self._items:
            self._main.line(f"{held} = {call.format(line, quad)};")

    def stash(self, array: str) -> None:
        """One vector of padding a line keeps neighbouring lines in different banks."""
        for held, line, quad in self._items:
            self._main.line(f"{array}[{line} * {self._quads + 1}u + {quad}] = {held};")


class _Writer:
    """A thread's queries are in groups: `top0` holds a number for each query of the first."""

    def __init__(self, kernel: Attention, shader: Shader, cover: Cover) -> None:
        self._kernel, self._shader, self._cover, self._tile = kernel, shader, cover, cover.tile
        tile = cover.tile
        self._blocks = dims.ceil_div(kernel.rows, tile.queries)
        self._main = shader.main(kernel.batch * self._blocks)
        self._queries, self._groups = range(tile.queries_each), range(tile.groups_each)
        self._quads = range(-(-cover.width // cover.lanes))
        self._keys = _Staging(self._main, tile.threads, "keys", tile.keys * tile.staged, cover.depth)
        self._values = _Staging(self._main, tile.threads, "values", tile.keys * tile.staged, cover.width)
        self._each = type_name(FLOAT32, tile.group_size)

    def _of(self, name: str, query: int) -> str:
        return f"{name}{query // 4}" + f"[{query % 4}]" * (self._tile.group_size > 1)

    def _members(self, group: int) -> range:
        return self._queries[4 * group : 4 * group + 4]

    def _line(self, group: int) -> str:
        """A group's line in workgroup memory. Those of neighbouring threads are neighbours."""
        return f"(y + {group * self._tile.down}u)"

    def _row(self, query: int) -> str:
        return f"first_row + {self._line(query // 4)} * {self._tile.group_size}u + {query % 4}u"

    def write(self) -> Variant:
        main, tile, cover = self._main, self._tile, self._cover
        blocks, last_row = main.dim(self._blocks), main.dim(self._kernel.rows - 1)
        main.line(f"let batch = group / {blocks};")
        main.line(f"let first_row = group % {blocks} * {tile.queries}u;")
        place_threads(main, tile.down, tile.across)
        main.line(f"let end = u32(visible(batch, min(first_row + {tile.queries - 1}u, {last_row})));")
        for i in self._queries:
            main.line(f"let row{i} = min({self._row(i)}, {last_row});")
            main.line(f"let end{i} = u32(visible(batch, row{i}));")
        self._stage_queries(last_row)
        for g in self._groups:
            main.line(f"var top{g} = {self._each}({LOWEST}); var mass{g} = {self._each}();")
        main.line(" ".join(f"var sum{i}_{j} = vec4f();" for i in self._queries for j in self._quads))
        with main.block(f"for (var first_key = 0u; first_key < end; first_key += {tile.keys}u)"):
            self._score()
            self._weigh()
            self._add_values()
        self._finish()
        shared = [
            f"queries: array<vec4f, {tile.lines * cover.query_stride}>",
            f"stage: array<vec4f, {cover.stage}>",
            f"weights: array<{self._each}, {tile.lines * (tile.keys + 1)}>",
            f"partial: array<{self._each}, {tile.lines * tile.partial_stride}>",
        ]
        name = f"attention {tile}"
        return Variant(name, self._shader.source(name, main, tile.threads, shared), self._kernel.batch * self._blocks)

    def _stage_queries(self, last_row: str) -> None:
        """Four queries are turned, so that a vector holds one feature of each. The first keys load meanwhile."""
        main, tile, depth, size = self._main, self._tile, self._cover.depth, self._tile.group_size
        stashes = []
        for first in range(0, tile.lines * depth, tile.threads):
            item = own_item(first, tile.lines * depth, tile.threads)
            rows = (f"min(first_row + {item} / {depth}u * {size}u + {i}u, {last_row})" for i in range(size))
            loads = ", ".join(f"load_query(batch, {row}, {item} % {depth}u)" for row in rows)
            main.line(f"let next_queries{first} = {f'transpose(mat4x4f({loads}))' if size > 1 else f'array({loads})'};")
            place = f"{item} / {depth}u * {self._cover.query_stride}u + {item} % {depth}u * {size}u"
            stashes += [f"queries[{place} + {k}u] = next_queries{first}[{k}];" for k in range(size)]
        with main.block("if (end > 0u)"):
            self._fetch_keys("0u")
        for stash in stashes:
            main.line(stash)

    def _fetch_keys(self, first: str) -> None:
        self._keys.fetch(f"load_key(batch, min({first} + {{}}, end - 1u), {{}})")

    def _loop(self, name: str, count: int) -> Iterator[None]:
        main, copies = self._main, math.gcd(count, UNROLLED)
        with main.block(f"for (var outer = 0u; outer < {count // copies}u; outer++)"):
            for copy in range(copies):
                with main.block(""):
                    main.line(f"let {name} = outer * {copies}u + {copy}u;")
                    yield

    def _over_team(self, result: str, own: str, combine: str) -> None:
        """Combines a value over the threads of the same queries. A wide team takes two steps."""
        main, tile = self._main, self._tile

        def at(g: int, offset: str) -> str:
            return f"partial[{self._line(g)} * {tile.partial_stride}u + {offset}]"

        for g in self._groups:
            main.line(f"{at(g, 'x')} = {own}{g};")
        main.line("workgroupBarrier();")
        last_step = range(tile.across)
        if tile.gatherers:
            last_step = range(tile.across, tile.across + tile.gatherers)
            with main.block(f"if (x < {tile.gatherers}u)"):
                for g in self._groups:
                    parts = [at(g, f"x + {k}u") for k in range(0, tile.across, tile.gatherers)]
                    main.line(f"{at(g, f'x + {tile.across}u')} = {_folded(combine, parts)};")
            main.line("workgroupBarrier();")
        for g in self._groups:
            main.line(f"let {result}{g} = {_folded(combine, [at(g, f'{k}u') for k in last_step])};")

    def _score(self) -> None:
        main, tile, depth = self._main, self._tile, self._cover.depth
        keys = range(tile.keys_each)
        if tile.staged:
            main.line("workgroupBarrier();")
            self._keys.stash("stage")
            self._values.fetch("load_value(batch, min(first_key + {}, end - 1u), {})")
        main.line("workgroupBarrier();")
        for j in keys:
            main.line(f"let key{j} = first_key + x + {j * tile.across}u;")
            main.line(" ".join(f"var score{j}_{g} = {self._each}();" for g in self._groups))
        for _ in self._loop("quad", depth):
            for j in keys:
                staged = f"stage[(x + {j * tile.across}u) * {depth + 1}u + quad]"
                main.line(f"let k{j} = {staged if tile.staged else f'load_key(batch, min(key{j}, end - 1u), quad)'};")
            for (k, lane), g in itertools.product(enumerate("xyzw"), self._groups):
                place = f"{self._line(g)} * {self._cover.query_stride}u + quad * {tile.group_size}u"
                feature = f"queries[{place} + {k}u]" if tile.group_size > 1 else f"queries[{place}].{lane}"
                products = " ".join(f"score{j}_{g} += q{k}_{g} * k{j}.{lane};" for j in keys)
                main.line(f"let q{k}_{g} = {feature}; {products}")
        for j, g in itertools.product(keys, self._groups):
            scored = ", ".join(
                f"scored(batch, row{i}, min(key{j}, end - 1u), {self._of(f'score{j}_', i)})" for i in self._members(g)
            )
            main.line(f"let seen{j}_{g} = {vector(BOOL, [f'(key{j} < end{i})' for i in self._members(g)])};")
            main.line(f"score{j}_{g} = select({self._each}({LOWEST}), {self._each}({scored}), seen{j}_{g});")

    def _weigh(self) -> None:
        main, tile = self._main, self._tile
        keys = range(tile.keys_each)
        for g in self._groups:
            main.line(f"let own_top{g} = {_folded(MAX, [f'top{g}', *(f'score{j}_{g}' for j in keys)])};")
        self._over_team("new_top", "own_top", MAX)
        for g in self._groups:
            main.line(f"let fade{g} = exp(top{g} - new_top{g}); top{g} = new_top{g}; mass{g} *= fade{g};")
            for j in keys:
                main.line(f"let weight{j}_{g} = select({self._each}(), exp(score{j}_{g} - top{g}), seen{j}_{g});")
                main.line(f"mass{g} += weight{j}_{g};")
                main.line(f"weights[{self._line(g)} * {tile.keys + 1}u + x + {j * tile.across}u] = weight{j}_{g};")
        main.line(" ".join(f"sum{i}_{j} *= {self._of('fade', i)};" for i in self._queries for j in self._quads))

    def _quad(self, j: int) -> str:
        return f"x % {self._cover.lanes}u + {j * self._cover.lanes}u"

    def _add_values(self) -> None:
        """A key past the end has a weight of 0, and stands in the last one's value."""
        main, tile, cover = self._main, self._tile, self._cover
        self._values.stash("stage")
        self._fetch_keys(f"first_key + {tile.keys}u")
        main.line("workgroupBarrier();")
        for _ in self._loop("turn", tile.keys // cover.splits):
            main.line(f"let line = turn * {cover.splits}u + {f'x / {cover.lanes}u' if cover.splits > 1 else '0u'};")
            for g in self._groups:
                main.line(f"let weight{g} = weights[{self._line(g)} * {tile.keys + 1}u + line];")
            for j in self._quads:
                quad = f"min({self._quad(j)}, {cover.width - 1}u)"
                direct = f"load_value(batch, min(first_key + line, end - 1u), {quad})"
                main.line(f"let value{j} = {f'stage[line * {cover.width + 1}u + {quad}]' if tile.staged else direct};")
                main.line(" ".join(f"sum{i}_{j} += {self._of('weight', i)} * value{j};" for i in self._queries))

    def _finish(self) -> None:
        main, tile, cover = self._main, self._tile, self._cover
        self._over_team("total", "mass", SUM)
        if cover.splits > 1:
            main.line(f"let own = y * {tile.across}u + x;")
            main.line(" ".join(f"stage[own + {i * tile.threads}u] = sum{i}_0;" for i in self._queries))
            main.line("workgroupBarrier();")
            main.line(f"if (x >= {cover.lanes}u) {{ return; }}")
            for i in self._queries:
                others = [f"stage[own + {k * cover.lanes + i * tile.threads}u]" for k in range(1, cover.splits)]
                main.line(f"sum{i}_0 += {_folded(SUM, others)};")
        for i in self._queries:
            total = self._of("total", i)
            # With no keys the product is empty. By the bits, a total that is positive and no NaN lies in this range.
            valid = f"bitcast<u32>({total}) - 1u < 0x7f7fffffu" if self._kernel.zero_if_nan else f"end{i} > 0u"
            for j in self._quads:
                main.line(
                    f"store(batch, {self._row(i)}, {self._quad(j)}, select(vec4f(), sum{i}_{j} / {total}, {valid}));"
                )


def _folded(combine: str, parts: list[str]) -> str:
    """As a tree, so that no load waits for the one before."""
    half = len(parts) // 2
    return combine.format(_folded(combine, parts[:half]), _folded(combine, parts[half:])) if half else parts[0]
