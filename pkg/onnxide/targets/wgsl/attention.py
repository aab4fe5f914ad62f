"""Flash attention: a workgroup takes some queries through all their keys, a chunk at a time, with a running softmax.

Scores exist only in workgroup memory, so memory is linear in the length. A thread holds one query or a vector of
four. With many queries, keys and values are staged in workgroup memory; with few, threads split the keys instead.
"""

import math
from collections.abc import Iterator

from onnxide.ir import dims, scalar
from onnxide.ir.dtypes import BOOL, FLOAT32
from onnxide.ir.kernels import Attention, Limits
from onnxide.targets.variant import Variant
from onnxide.targets.wgsl.attention_tiles import Cover, tiles_for
from onnxide.targets.wgsl.body import Body
from onnxide.targets.wgsl.buffers import type_name, vector
from onnxide.targets.wgsl.shader import Shader, divisor, own_item, place_threads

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
    if kernel.partial:
        body = shader.body()
        body.line(f"if (row >= {body.dim(kernel.rows)}) {{ return; }}")
        for number in (1, 2):
            body.store(number, kernel.stores[number], scalar.Rewriter({}))
        shader.function("store_weight", ["batch", "row"], body, extra="total1: f32, total2: f32")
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
    def __init__(self, kernel: Attention, shader: Shader, cover: Cover) -> None:
        self._kernel, self._shader, self._cover, self._tile = kernel, shader, cover, cover.tile
        self._blocks = dims.ceil_div(kernel.rows, cover.tile.queries)
        self._main = shader.main(kernel.batch * self._blocks)
        self._queries = range(cover.tile.queries_each)
        self._quads = range(-(-cover.width // cover.lanes))
        staged_lines = cover.tile.keys * cover.tile.staged
        self._keys = _Staging(self._main, cover.tile.threads, "keys", staged_lines, cover.depth)
        self._values = _Staging(self._main, cover.tile.threads, "values", staged_lines, cover.width)
        self._each = type_name(FLOAT32, cover.tile.queries_each)  # holds one number for each of a thread's queries

    def _of(self, name: str, query: int) -> str:
        return name if len(self._queries) == 1 else f"{name}[{query}]"

    def write(self) -> Variant:
        main, tile, cover = self._main, self._tile, self._cover
        blocks, last_row = divisor(main, self._blocks), main.dim(self._kernel.rows - 1)
        main.line(f"let batch = group / {blocks};")
        main.line(f"let first_row = group % {blocks} * {tile.queries}u;")
        place_threads(main, tile.down, tile.across)
        main.line(f"let end = u32(visible(batch, min(first_row + {tile.queries - 1}u, {last_row})));")
        for i in self._queries:
            main.line(f"let row{i} = min(first_row + y * {tile.queries_each}u + {i}u, {last_row});")
            main.line(f"let end{i} = u32(visible(batch, row{i}));")
        self._stage_queries(last_row)
        main.line(f"var top = {self._each}({LOWEST});")
        main.line(f"var mass = {self._each}();")
        main.line(" ".join(f"var sum{i}_{j} = vec4f();" for i in self._queries for j in self._quads))
        with main.block(f"for (var first_key = 0u; first_key < end; first_key += {tile.keys}u)"):
            self._score()
            self._weigh()
            self._add_values()
        self._finish()
        shared = [
            f"queries: array<vec4f, {tile.down * cover.query_stride}>",
            f"stage: array<vec4f, {cover.stage}>",
            f"weights: array<{self._each}, {tile.down * (tile.keys + 1)}>",
            f"partial: array<{self._each}, {tile.down * tile.partial_stride}>",
        ]
        name = f"attention {tile}"
        return Variant(name, self._shader.source(name, main, tile.threads, shared), self._kernel.batch * self._blocks)

    def _stage_queries(self, last_row: str) -> None:
        """Four queries are turned, so that a vector holds one feature of each. The first keys load meanwhile."""
        main, tile, depth, each = self._main, self._tile, self._cover.depth, self._tile.queries_each
        stashes = []
        for first in range(0, tile.down * depth, tile.threads):
            item = own_item(first, tile.down * depth, tile.threads)
            rows = (f"min(first_row + {item} / {depth}u * {each}u + {i}u, {last_row})" for i in self._queries)
            loads = ", ".join(f"load_query(batch, {row}, {item} % {depth}u)" for row in rows)
            main.line(f"let next_queries{first} = {f'transpose(mat4x4f({loads}))' if each > 1 else f'array({loads})'};")
            place = f"{item} / {depth}u * {self._cover.query_stride}u + {item} % {depth}u * {each}u"
            stashes += [f"queries[{place} + {k}u] = next_queries{first}[{k}];" for k in self._queries]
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
        at = f"partial[y * {tile.partial_stride}u + {{}}]".format
        main.line(f"{at('x')} = {own};")
        main.line("workgroupBarrier();")
        places = range(tile.across)
        if tile.gatherers:
            gathered = _folded(combine, [at(f"x + {k}u") for k in places[:: tile.gatherers]])
            main.line(f"if (x < {tile.gatherers}u) {{ {at(f'x + {tile.across}u')} = {gathered}; }}")
            main.line("workgroupBarrier();")
            places = range(tile.across, tile.across + tile.gatherers)
        main.line(f"let {result} = {_folded(combine, [at(f'{k}u') for k in places])};")

    def _score(self) -> None:
        main, tile, depth = self._main, self._tile, self._cover.depth
        keys = range(tile.keys_each)
        if tile.staged:
            main.line("workgroupBarrier();")
            self._keys.stash("stage")
            self._values.fetch("load_value(batch, min(first_key + {}, end - 1u), {})")
        main.line("workgroupBarrier();")
        for j in keys:
            main.line(f"let key{j} = first_key + x + {j * tile.across}u; var score{j} = {self._each}();")
        for _ in self._loop("quad", depth):
            for j in keys:
                staged = f"stage[(x + {j * tile.across}u) * {depth + 1}u + quad]"
                main.line(f"let k{j} = {staged if tile.staged else f'load_key(batch, min(key{j}, end - 1u), quad)'};")
            place = f"y * {self._cover.query_stride}u + quad * {tile.queries_each}u"
            for k, lane in enumerate("xyzw"):
                feature = f"queries[{place} + {k}u]" if tile.queries_each > 1 else f"queries[{place}].{lane}"
                main.line(f"let q{k} = {feature}; " + " ".join(f"score{j} += q{k} * k{j}.{lane};" for j in keys))
        for j in keys:
            scored = (
                f"scored(batch, row{i}, min(key{j}, end - 1u), {self._of(f'score{j}', i)})" for i in self._queries
            )
            seen = vector(BOOL, [f"(key{j} < end{i})" for i in self._queries])
            main.line(f"let seen{j} = {seen};")
            main.line(f"score{j} = select({self._each}({LOWEST}), {self._each}({', '.join(scored)}), seen{j});")

    def _weigh(self) -> None:
        main, tile = self._main, self._tile
        self._over_team("new_top", _folded(MAX, ["top", *(f"score{j}" for j in range(tile.keys_each))]), MAX)
        main.line("let fade = exp(top - new_top);")
        main.line("top = new_top;")
        main.line("mass *= fade;")
        main.line(" ".join(f"sum{i}_{j} *= {self._of('fade', i)};" for i in self._queries for j in self._quads))
        for j in range(tile.keys_each):
            main.line(f"let weight{j} = select({self._each}(), exp(score{j} - top), seen{j});")
            main.line(f"mass += weight{j};")
            main.line(f"weights[y * {tile.keys + 1}u + x + {j * tile.across}u] = weight{j};")

    def _quad(self, j: int) -> str:
        return f"x % {self._cover.lanes}u + {j * self._cover.lanes}u"

    def _add_values(self) -> None:
        """A key past the end has a weight of 0, and stands in the last one's value."""
        main, tile, cover = self._main, self._tile, self._cover
        self._values.stash("stage")
        following = f"first_key + {tile.keys}u"
        # One query has few chunks and little other work, so a fetch past the end is worth a branch.
        with main.block(f"if ({following} < end)" if tile.queries == 1 else ""):
            self._fetch_keys(following)
        main.line("workgroupBarrier();")
        for _ in self._loop("turn", tile.keys // cover.splits):
            main.line(f"let line = turn * {cover.splits}u + {f'x / {cover.lanes}u' if cover.splits > 1 else '0u'};")
            main.line(f"let weight = weights[y * {tile.keys + 1}u + line];")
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
            row = f"first_row + y * {tile.queries_each}u + {i}u"
            for j in self._quads:
                result = f"sum{i}_{j}" if self._kernel.partial else f"select(vec4f(), sum{i}_{j} / {total}, {valid})"
                main.line(f"store(batch, {row}, {self._quad(j)}, {result});")
            if self._kernel.partial:
                main.line(f"if (x == 0u) {{ store_weight(batch, {row}, {self._of('top', i)}, {total}); }}")


def _folded(combine: str, parts: list[str]) -> str:
    """As a tree, so that no load waits for the one before."""
    half = len(parts) // 2
    return combine.format(_folded(combine, parts[:half]), _folded(combine, parts[half:])) if half else parts[0]
