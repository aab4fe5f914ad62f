"""A pointwise kernel as a GLSL ES 3.00 fragment shader.

Every buffer is an R32UI texture that holds one element's bits in each texel, row after row. Input n is the
sampler `input{n}`, and the uniform `output_width` is the width of the texture that is drawn into.
"""

import struct

from onnxide.errors import Unsupported
from onnxide.ir import dims
from onnxide.ir.dtypes import BOOL, FLOAT32, INT32, UINT32, DType
from onnxide.ir.kernels import Pointwise
from onnxide.ir.poly import Dim
from onnxide.ir.scalar import Expr, bitcast
from onnxide.targets.printer import Printer, common_operation

_TYPES = {FLOAT32: "float", INT32: "int", UINT32: "uint", BOOL: "bool"}
_LOGIC = {"and": "&&", "or": "||"}

# GLSL leaves the division of negative integers, and a fetch out of range, undefined.
_PREAMBLE = """#version 300 es
precision highp float;
precision highp int;
precision highp usampler2D;

uint fetch(usampler2D source, uint position) {
  uvec2 size = uvec2(textureSize(source, 0));
  return texelFetch(source, ivec2(position % size.x, min(position / size.x, size.y - 1u)), 0).r;
}

int divide(int a, int b) { return b == 0 ? 0 : int(uint(abs(a)) / uint(abs(b))) * sign(a) * sign(b); }

int floor_div(int a, int b) { return divide(a, b) - int(divide(a, b) * b != a && (a < 0) != (b < 0)); }

uniform uint output_width;
out uint result;"""


class _Body(Printer):
    def type_name(self, dtype: DType) -> str:
        if dtype not in _TYPES:
            raise Unsupported(f"GLSL kernels have no {dtype}")
        return _TYPES[dtype]

    def declaration(self, name: str, dtype: DType, code: str) -> str:
        return f"{self.type_name(dtype)} {name} = {code};"

    def uniform(self, slot: int) -> str:
        return f"sizes[{slot}]"

    def floor_division(self, a: str, b: str) -> str:
        return f"floor_div({a}, {b})"

    def literal(self, x: Expr) -> str:
        if x.dtype is FLOAT32:
            return self._from_bits(f"{struct.unpack('I', struct.pack('f', x.data))[0]:#x}u", FLOAT32)
        return self._from_bits(f"{int(x.data) % 2**32}u", x.dtype)

    def _from_bits(self, bits: str, dtype: DType) -> str:
        return f"uintBitsToFloat({bits})" if dtype is FLOAT32 else f"{self.type_name(dtype)}({bits})"

    def load(self, x: Expr) -> str:
        return self._from_bits(f"fetch(input{x.data[0]}, {self.dim(x.data[1][0])})", x.dtype)

    def operation(self, x: Expr, args: list[str]) -> str:
        a, b = args[0], args[-1]
        match x.op:
            case "select":
                return f"{a} ? {args[1]} : {b}"
            case "cast":
                return f"{self.type_name(x.dtype)}({a})"
            case "bitcast":
                return self._from_bits(f"floatBitsToUint({a})" if x.args[0].dtype is FLOAT32 else f"uint({a})", x.dtype)
            case "shl" | "shr":
                return f"{a} {'<<' if x.op == 'shl' else '>>'} {b}"
            case "round":
                return f"roundEven({a})"
            case "fma":
                return f"{a} * {args[1]} + {b}"
            case "and" | "or" if x.dtype is BOOL:
                return f"{a} {_LOGIC[x.op]} {b}"
            case "div" | "rem" if x.dtype is INT32:
                return f"divide({a}, {b})" if x.op == "div" else f"{a} - {b} * divide({a}, {b})"
        spelling = common_operation(x, args)
        assert spelling, x.op
        return spelling


def emit(kernel: Pointwise, uniforms: dict[Dim, int]) -> str:
    """A fragment computes the element at its own position, which is where pointwise kernels store."""
    body = _Body(uniforms)
    (store, *others), position = kernel.stores, dims.variable("element", kernel.count)
    if others or store.offset != position or any(dtype.itemsize != 4 for dtype in (*kernel.reads, store.dtype)):
        raise Unsupported("a GLSL kernel reads and writes 32-bit types, and has one dense result")
    body.line("uint element = uint(gl_FragCoord.y) * output_width + uint(gl_FragCoord.x);")
    body.line(f"result = {body.value(bitcast(store.value, UINT32))};")
    inputs = [f"uniform usampler2D input{number};" for number in range(len(kernel.reads))]
    sizes = [f"uniform uint sizes[{len(uniforms)}];"] if uniforms else []
    return "\n".join([_PREAMBLE, *inputs, *sizes, "", "void main() {", *body.lines, "}", ""])
