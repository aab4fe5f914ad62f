"""Wraps any kernel so that it also finds how far the values that it stores reach above and below zero.

Floats that are not negative have the order of their bits, with NaN last, so integer atomics find their maximum.
Each thread keeps its own, and each workgroup raises the result once.
"""

from onnxide.ir.dtypes import FLOAT32, INT32
from onnxide.targets.wgsl.buffers import type_name

# Neighbouring threads raise different words of workgroup memory, so that they need not take turns.
_SPREAD = 16
WORKGROUP_BYTES = 2 * _SPREAD * 4


def declarations(binding: int, width: int) -> list[str]:
    """`tally(value)` notes a stored vector."""
    lanes = ["bits"] if width == 1 else [f"bits[{lane}]" for lane in range(width)]
    notes = " ".join(f"reach = max(reach, vec2i({bits}, {bits} ^ i32(-0x80000000)));" for bits in lanes)
    bits = f"bitcast<{type_name(INT32, width)}>(value)"
    return [
        f"@group(0) @binding({binding}) var<storage, read_write> whole_reach: array<atomic<i32>>;",
        f"var<workgroup> group_reach: array<atomic<i32>, {2 * _SPREAD}>;",
        "var<private> reach: vec2i;",
        f"fn tally(value: {type_name(FLOAT32, width)}) {{ let bits = {bits}; {notes} }}",
    ]


def around(work: str, threads: int) -> list[str]:
    """The lines of an entry point that makes the call `work`."""
    return [
        f"  for (var i = thread; i < {2 * _SPREAD}u; i += {threads}u) {{ atomicStore(&group_reach[i], 0); }}",
        "  workgroupBarrier();",
        f"  {work};",
        f"  atomicMax(&group_reach[thread % {_SPREAD}u], reach.x);",
        f"  atomicMax(&group_reach[thread % {_SPREAD}u + {_SPREAD}u], reach.y);",
        "  workgroupBarrier();",
        f"  for (var side = thread; side < 2u; side += {threads}u) {{",
        "    var most = 0;",
        f"    for (var i = 0u; i < {_SPREAD}u; i++) {{",
        f"      most = max(most, atomicLoad(&group_reach[side * {_SPREAD}u + i]));",
        "    }",
        "    atomicMax(&whole_reach[side], most);",
        "  }",
    ]
