"""Assembles a shader, and writes the hooks through which templates load and store.

Templates work on vectors of four. A hook builds those from whatever width its axis allows, and hides the tail.
"""

import contextlib
from collections.abc import Sequence

from onnxide.ir import dims
from onnxide.ir.dtypes import DType
from onnxide.ir.kernels import Kernel, Template, accumulated, vector_width
from onnxide.ir.poly import Dim
from onnxide.ir.scalar import Expr
from onnxide.targets.wgsl import buffers, library, tally
from onnxide.targets.wgsl.body import Body, Usage
from onnxide.targets.wgsl.buffers import type_name

GRID_WIDTH = 32768  # as in js_glue/plan.ts
_BUILTINS = "@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32"


class Shader:
    """Hooks are written once and shared by all of a kernel's variants."""

    def __init__(self, kernel: Kernel, uniforms: dict[Dim, int]) -> None:
        self._kernel, self._uniforms, self.usage = kernel, uniforms, Usage()
        self._functions: list[str] = []

    def body(self, width: int = 1) -> Body:
        return Body(self._uniforms, self.usage, width)

    def declare(self, text: str) -> None:
        """At module scope."""
        self._functions.append(text)

    def function(self, name: str, indices: Sequence[str], body: Body, returns: str = "", extra: str = "") -> None:
        parameters = ", ".join([*(f"{index}: u32" for index in indices), *filter(None, [extra])])
        self._functions.append(
            "\n".join([f"fn {name}({parameters}){returns and ' -> ' + returns} {{", *body.lines, "}"])
        )

    def main(self, workgroups: Dim, width: int = 1) -> Body:
        """Starts an entry point, which has its workgroup's number as `group` and its own as `thread`."""
        body = self.body(width)
        if isinstance(workgroups, int) and workgroups <= GRID_WIDTH:
            body.line("let group = id.x;")
        else:
            body.line(f"let group = id.y * {GRID_WIDTH}u + id.x;")
            body.line(f"if (group >= {body.dim(workgroups)}) {{ return; }}")
        return body

    def source(self, name: str, main: Body, threads: int, shared: Sequence[str] = ()) -> str:
        kernel, usage = self._kernel, self.usage
        head = [f"// {name}"]
        if usage.uniforms:
            head.append(f"@group(0) @binding(0) var<uniform> sizes: array<vec4u, {-(-usage.uniforms // 4)}>;")
        for number, dtype in enumerate(kernel.reads):
            head += buffers.declare_input(number, 1 + number, dtype, usage.reads.get(number, set()))
        for number, store in enumerate(kernel.stores):
            head += buffers.declare_output(
                number,
                1 + len(kernel.reads) + number,
                store.dtype,
                usage.writes.get(number),
                usage.atomic,
                kernel.tallies,
            )
        functions, lines = self._functions, main.lines
        if kernel.tallies:
            head += tally.declarations(2 + len(kernel.reads), usage.writes[0])
            functions = [*functions, "\n".join(["fn work(id: vec3u, thread: u32) {", *lines, "}"])]
            lines = tally.around("work(id, thread)", threads)
        entry = f"@compute @workgroup_size({threads})\nfn main({_BUILTINS}) {{"
        text = "\n\n".join(
            [
                "\n".join([*head, *(f"var<workgroup> {each};" for each in shared)]),
                *functions,
                "\n".join([entry, *lines, "}"]),
            ]
        )
        return "\n\n".join([text, *library.called_by(text)]) + "\n"

    def scalar_hook(self, name: str, indices: Sequence[str], expr: Expr, extra: str = "") -> None:
        body = self.body()
        body.line(f"return {body.value(expr)};")
        self.function(name, indices, body, type_name(expr.dtype), extra)

    def load_hook(self, name: str, indices: Sequence[str], exprs: Expr | Sequence[Expr], axis: str, size: Dim) -> None:
        """`name(*indices, quad)` gives elements 4 * quad and on along the axis. The first of them must exist, and
        the others are 0 past the end. For several expressions it gives an array."""
        body = self.body(vector_width(size))
        parts = [(body.spread(dims.variable(axis, size), part), exists) for part, exists in _parts(body, size)]
        vectors, single = [], isinstance(exprs, Expr)
        for expr in [exprs] if isinstance(exprs, Expr) else exprs:
            values = [body.vector(at(expr)) for at, _ in parts]
            zero = f"{type_name(expr.dtype, body.width)}()"
            masked = [
                f"select({zero}, {value}, {exists})" if exists else value
                for value, (_, exists) in zip(values, parts, strict=True)
            ]
            vectors.append(masked[0] if body.width == 4 else buffers.vector(expr.dtype, masked, 4))
        returns = type_name(expr.dtype, 4)
        body.line(f"return {vectors[0]};" if single else f"return array({', '.join(vectors)});")
        self.function(name, [*indices, "quad"], body, returns if single else f"array<{returns}, {len(vectors)}>")

    def store_hook(self, kernel: Template, dtype: DType, paired: bool = False) -> None:
        """`store(batch, row, quad, totals)` ignores rows and columns past the end."""
        body, quads = self.body(2 if paired else vector_width(kernel.columns)), dims.ceil_div(kernel.columns, 4)
        body.line(f"if (row >= {body.dim(kernel.rows)} || quad >= {body.dim(quads)}) {{ return; }}")

        def store(part: Dim, *lanes: str) -> None:
            totals = {
                accumulated(k, dtype): body.register(body.named(f"(totals.{each})", dtype), dtype)
                for k, each in enumerate(lanes)
            }
            body.store(
                0,
                kernel.stores[0],
                body.spread(dims.variable("column", dims.div(kernel.columns, len(lanes))), part, totals),
            )

        if paired:
            store(dims.variable("quad", quads), "xz", "yw")
        for number, (part, exists) in enumerate([] if paired else _parts(body, kernel.columns)):
            with body.block(f"if ({exists})") if exists else contextlib.nullcontext():
                store(part, "xyzw"[number * body.width :][: body.width])
        self.function("store", ["batch", "row", "quad"], body, extra=f"totals: {type_name(dtype, 4)}")


def place_threads(main: Body, down: int, across: int) -> None:
    """Gives each thread its `x` and `y` in a plane. Neighbours form 2 x 2 squares: workgroup memory serves two
    threads of a square in one go when they want the same vector, whether it goes by `x` or by `y`."""
    if down % 2:
        main.line(f"let x = thread % {across}u;")
        main.line(f"let y = thread / {across}u % {down}u;")
    else:
        main.line(f"let x = thread / 2u % {across}u;")
        main.line(f"let y = thread / {2 * across}u % {down // 2}u * 2u + thread % 2u;")


def divisor(main: Body, count: Dim) -> str:
    """WGSL refuses to divide by a literal 0, even in a kernel that has no workgroups."""
    return main.dim(1 if count == 0 else count)


def own_item(first: int, count: int, threads: int) -> str:
    """Which of `count` items a thread moves in one round. Those past the end repeat the last, to spare a branch."""
    return f"min(thread + {first}u, {count - 1}u)" if first + threads > count else f"(thread + {first}u)"


def _parts(body: Body, size: Dim) -> list[tuple[Dim, str]]:
    """The vectors that make up `quad`: each one's position, and the condition that it exists, if it may not."""
    count, each = dims.div(size, body.width), 4 // body.width
    if each == 1:
        return [(dims.variable("quad", count), "")]
    parts: list[tuple[Dim, str]] = []
    for number in range(each):
        body.line(f"let part{number} = min(quad * {each}u + {number}u, {body.dim(dims.maximum(count - 1, 0))});")
        parts.append(
            (dims.variable(f"part{number}", count), f"quad * {each}u + {number}u < {body.dim(count)}" if number else "")
        )
    return parts
