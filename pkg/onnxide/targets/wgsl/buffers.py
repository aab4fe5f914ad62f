"""Declares a shader's buffers, with a function for each width at which it reads or writes them.

A buffer's element is the widest access; narrow types are packed into words.
"""

from onnxide.ir.dtypes import BOOL, FLOAT16, FLOAT32, INT32, INT64, UINT32, UINT64, DType

SCALARS = {FLOAT32: "f32", INT32: "i32", UINT32: "u32", BOOL: "bool", INT64: "vec2u", UINT64: "vec2u"}


def type_name(dtype: DType, width: int = 1) -> str:
    name = SCALARS[dtype]
    return name if width == 1 else f"vec{width}<bool>" if dtype is BOOL else f"vec{width}{name[0]}"


def vector(dtype: DType, parts: list[str], width: int | None = None) -> str:
    width = width or len(parts)
    return parts[0] if width == 1 else f"{type_name(dtype, width)}({', '.join(parts)})"


def _units(dtype: DType, width: int) -> tuple[DType, int]:
    """What holds `width` elements: (the type of a unit, how many)."""
    return (dtype, width) if dtype.itemsize >= 4 else (UINT32, max(width * dtype.itemsize // 4, 1))


def reader_name(number: int, width: int, clamped: bool) -> str:
    return f"read{number}" + f"x{width}" * (width > 1) + "_clamped" * clamped


def declare_input(number: int, binding: int, dtype: DType, accesses: set[tuple[int, bool]]) -> list[str]:
    """`accesses` are (width, whether the position may be out of range). A position counts whole vectors."""
    unit, held = _units(dtype, max((width for width, _ in accesses), default=1))
    name = f"input{number}"
    parts = [f"@group(0) @binding({binding}) var<storage> {name}: array<{type_name(unit, held)}>;"]
    for width, clamped in sorted(accesses):
        count = _units(dtype, width)[1]
        per_unit = max(4 // (width * dtype.itemsize), 1)
        share = held // count
        position = "i" if per_unit * share == 1 else f"i / {per_unit * share}u"
        whole = f"{name}[min({position}, arrayLength(&{name}) - 1u)]" if clamped else f"{name}[{position}]"
        part = f"i / {per_unit}u % {share}u" if per_unit > 1 else f"i % {share}u"
        if share > 1:
            whole = f"{whole}[{part}]" if count == 1 else f"select({whole}.xy, {whole}.zw, {part} == 1u)"
        if dtype.itemsize >= 4:
            body = f"return {whole};"
        else:
            shift = f" >> (i % {per_unit}u * {32 // per_unit}u)" if per_unit > 1 else ""
            body = f"let bits = {whole}{shift}; return {_unpacked(dtype, width)};"
        parts.append(f"fn {reader_name(number, width, clamped)}(i: u32) -> {type_name(dtype.wide, width)} {{ {body} }}")
    return parts


def _unpacked(dtype: DType, width: int) -> str:
    bits = 8 * dtype.itemsize
    if dtype is FLOAT16:
        return {1: "from_halves(bits).x", 2: "from_halves(bits)", 4: "vec4f(from_halves(bits.x), from_halves(bits.y))"}[
            width
        ]
    words = [f"bits[{lane * bits // 32}]" if width * bits > 32 else "bits" for lane in range(width)]
    cast = "i32" if dtype.is_signed else ""
    fields = [f"extractBits({cast}({word}), {lane * bits % 32}u, {bits}u)" for lane, word in enumerate(words)]
    return vector(dtype.wide, [f"{field} != 0u" if dtype is BOOL else f"i32({field})" for field in fields])


def declare_output(
    number: int, binding: int, dtype: DType, width: int | None, atomic: bool, tallies: bool
) -> list[str]:
    """A narrow type is written as its bits. Threads that share a word change only their own part of it.
    With no width, the kernel addresses the buffer itself."""
    declaration = f"@group(0) @binding({binding}) var<storage, read_write> output{number}"
    if width is None:
        return [f"{declaration}: array<{'atomic<u32>' if atomic else type_name(_units(dtype, 1)[0])}>;"]
    unit, count = _units(dtype, width)
    name, bits, shared = f"output{number}", 8 * dtype.itemsize, width * dtype.itemsize < 4
    if dtype.itemsize >= 4:
        body = f"{name}[i] = value;" + " tally(value);" * tallies
    else:
        fields = [
            f"(({'value' if width == 1 else f'value[{n}]'} & {2**bits - 1}u) << {n * bits % 32}u)" for n in range(width)
        ]
        words = [" | ".join(fields[first : first + 32 // bits]) for first in range(0, width, 32 // bits)]
        body = f"{name}[i] = {vector(UINT32, words)};"
        if shared:
            each = 32 // (bits * width)
            body = (
                f"let shift = i % {each}u * {bits * width}u; "
                f"atomicAnd(&{name}[i / {each}u], ~({2 ** (bits * width) - 1}u << shift)); "
                f"atomicOr(&{name}[i / {each}u], ({words[0]}) << shift);"
            )
    element = "atomic<u32>" if shared else type_name(unit, count)
    return [
        f"{declaration}: array<{element}>;",
        f"fn write{number}(i: u32, value: {type_name(unit, width)}) {{ {body} }}",
    ]
