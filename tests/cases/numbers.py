"""Scalar operations, over the values on which shading languages promise nothing."""

import numpy as np
from onnx import TensorProto

from tests.cases.build import INF, NAN, case, f16, f32, flags, i8, i32, i64, node, noise, one, u8

_ORDINARY = f32([*np.linspace(-9, 9, 73), 0.01, -0.2, 1.1, 0.9])
_SPECIAL = f32([NAN, INF, -INF, 0, -0.0, 1, -1])


def floats():
    for op in ("Abs", "Ceil", "Cos", "Erf", "Exp", "Floor", "Log", "Neg", "Reciprocal", "Round", "Sin", "Sqrt", "Tanh"):
        yield case(op.lower(), [node(op, "x", "y")], {"x": _ORDINARY}, {"x": _SPECIAL})
    for op in ("Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cosh", "Sinh", "Tan"):
        yield case(op.lower(), [node(op, "x", "y")], {"x": _ORDINARY}, {"x": _ORDINARY / 9}, {"x": _SPECIAL})
    for op in ("Acosh", "Asinh", "Atan"):
        yield one(f"{op.lower()}-far-out", op, {"x": f32([1e5, 1e12, 1e25, 3e38])})
    for op in ("Acos", "Acosh"):
        yield one(f"{op.lower()}-near-one", op, {"x": f32([1 - 1e-6, 1 + 1e-6])})
    yield one("sinh-near-overflow", "Sinh", {"x": f32([89, -89.4, 90])})
    for op in ("Asin", "Asinh", "Atan", "Atanh", "Erf", "Sin", "Sinh", "Tan", "Tanh"):
        yield one(f"{op.lower()}-near-zero", op, {"x": f32([1e-5, -3e-6])})
    yield one("log-near-one", "Log", {"x": f32([1.0001, 0.9999])})
    far = f32([100, -1000.5, 8191, *(-1.7) ** np.arange(17, 167)])
    yield case("sines-far-out", [node(op, "x", op) for op in ("Sin", "Cos")], {"x": far})
    values = f32([-3, -1, -0.5, 0, 0.5, 1, 2, 3])
    yield one("pow", "Pow", {"x": values[:, None], "p": values})
    yield one("fmod", "Mod", {"a": f32([5.5, -5.5, 7, 0.25]), "b": f32([2, 2, -3.5, 9])}, fmod=1)


def rounded_quotients():
    whole = np.arange(1, 200, dtype=np.float32)
    nodes = [
        node("Div", "a b", "q"),
        node("Floor", "q", "floor"),
        node("Cast", "q", "cut", to=TensorProto.INT32),
        node("Ceil", "q", "ceil"),
    ]
    yield case("exact-multiples", nodes, {"a": whole[:, None] * whole, "b": whole}, exact=True)


def casts():
    halves = f32([1 + 2**-11, 1 + 3 * 2**-11, 65519, 65520, -1e9, 2**-24, 2**-25, 3 * 2**-25, NAN, -0.1])
    yield one("to-float16", "Cast", {"x": halves}, to=TensorProto.FLOAT16, exact=True)
    yield one(
        "from-float16", "Cast", {"x": f16([INF, -INF, NAN, 65504, 2**-24, -0.1])}, to=TensorProto.FLOAT, exact=True
    )
    yield one(
        "int64-to-float",
        "Cast",
        {"x": i64([2**40 + 2**16 + 1, -(2**62), -7, 2**32 - 1])},
        to=TensorProto.FLOAT,
        exact=True,
    )
    targets = ("INT8", "UINT8", "INT16", "UINT16", "INT32", "UINT32", "UINT64", "BOOL")
    yield case(
        "int64-to-narrow",
        [node("Cast", "x", to, to=getattr(TensorProto, to)) for to in targets],
        {"x": i64([-1, 300, 70000, 2**35 + 1, 0])},
    )
    for name, x in {"bool": flags([1, 0, 1]), "int8": i8([-128, 5, 127]), "uint8": u8([255, 0, 3])}.items():
        yield case(
            f"from-{name}",
            [node("Cast", "x", "long", to=TensorProto.INT64), node("Cast", "x", "real", to=TensorProto.FLOAT)],
            {"x": x},
        )


def integers():
    ops = ("Add", "Sub", "Mul", "Div", "Mod", "Min", "Max", "Less", "GreaterOrEqual", "Equal")
    nodes = [*(node(op, "a b", op) for op in ops), node("Abs", "a", "Abs"), node("Neg", "a", "Neg")]
    wide = i64([-(2**45) - 3, 2**33 + 7, -7, 2, 2**31, 3037000499])
    for name, values in {"int64": wide, "int32": i32([-70000, 65537, -7, 2, 9]), "int8": i8([-100, 77, -7, 2])}.items():
        yield case(name, nodes, {"a": values[:, None], "b": values})
    yield one("pow", "Pow", {"x": i64([[-3], [1], [-1], [7]]), "p": i64([0, 1, 2, 13])})
    yield one("pow-by-a-whole-float", "Pow", {"x": i64([-3, 0, 2**20 + 1])}, {"p": f32(2)})
    logic = [*(node(op, "a b", op) for op in ("And", "Or", "Xor")), node("Not", "a", "Not")]
    yield case("logic", logic, {"a": noise(3, 1) > 0, "b": noise(4) > 0})
