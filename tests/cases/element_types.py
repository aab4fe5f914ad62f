"""The types that numpy and WGSL lack, as feeds, weights and outputs, and the casts between all types."""

import ml_dtypes
import numpy as np
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator

from tests.cases.build import INF, NAN, case, f16, f32, f64, flags, i8, i32, i64, node, noise, one, u8
from tests.cases.harness.format import Case
from tools.harness.wire import CODED

_TYPES = {name: np.dtype(getattr(ml_dtypes, ml_name)) for name, ml_name in CODED.items()}
_FLOATS = {name: dtype for name, dtype in _TYPES.items() if "float" in name and name != "float8e8m0"}


class _ByOnnxReference(Case):
    """onnxruntime's Python API has no arrays of these types."""

    def expected(self):
        evaluator = ReferenceEvaluator(self.model)
        with np.errstate(all="ignore"):
            return [dict(zip(evaluator.output_names, evaluator.run(None, feed), strict=True)) for feed in self.feeds]


def _case(name, nodes, *feeds, **details):
    made = case(name, nodes, *feeds, opset=28, ir=14, **details)
    return _ByOnnxReference(name, made.model, made.feeds, exact=True)


def _code(dtype):
    return helper.np_dtype_to_tensor_dtype(dtype)


def _every_value(dtype):
    bits = (ml_dtypes.finfo if "float" in dtype.name else ml_dtypes.iinfo)(dtype).bits
    return np.arange(2**bits).astype(f"u{dtype.itemsize}").view(dtype)


def decoding():
    for name, dtype in _TYPES.items():
        values = _every_value(dtype)
        odd = np.resize(values, (3, 5, len(values) // 15 + 101))  # its last byte is not full
        nodes = [node("Cast", source, f"{source}_wide", to=TensorProto.FLOAT) for source in ("x", "w", "tiny")]
        nodes += [node("Transpose", "x", "x_turned"), node("Identity", "w", "w_again")]
        feeds = [{"x": odd}, {"x": odd[:, :, :1]}]
        yield _case(name, nodes, *feeds, const={"w": odd, "tiny": values[-3:]}).expect(max_compiles=1)


def encoding():
    """Every value, every tie between two, and the neighbours of each tie."""
    for name, dtype in _FLOATS.items():
        values = np.unique(f32(_every_value(dtype)[:: 1 if dtype.itemsize == 1 else 97]))
        values = values[np.isfinite(values)]
        above = f32(np.nextafter(values.astype(dtype), np.array(INF).astype(dtype)))
        ties = f32((f64(values) + above) / 2)
        beyond = values.max() * f32([1.001, 1.002, -1.003]) if dtype.itemsize == 2 else values.max() * f32([1.05, -1.2])
        special = f32([NAN, INF, -INF, -0.0, 1e30, -1e-30])
        x = np.concatenate([values, ties, np.nextafter(ties, INF), np.nextafter(ties, -INF), beyond, special])
        nodes = [node("Cast", "x", f"y{saturate}", to=_code(dtype), saturate=saturate) for saturate in (0, 1)]
        yield _case(name, nodes, {"x": x})


def as_onnxruntime_rounds():
    def there_and_back(name, x, *ways):
        nodes = [node("Cast", "x", f"h{k}", **way) for k, way in enumerate(ways)]
        nodes += [node("Cast", f"h{k}", f"y{k}", to=TensorProto.FLOAT) for k in range(len(ways))]
        return case(name, nodes, {"x": x}, opset=25, exact=True)

    small = (TensorProto.INT4, TensorProto.UINT4, TensorProto.INT2, TensorProto.UINT2)
    yield there_and_back("small-integers", f32(np.arange(-70, 70) / 4), *({"to": to} for to in small))
    ways = [
        {"to": TensorProto.FLOAT8E8M0, "round_mode": mode, "saturate": saturate}
        for mode in ("up", "down", "nearest")
        for saturate in (0, 1)
    ]
    yield there_and_back("e8m0", f32([0, 1e-30, 0.74, 0.75, 1, 1.01, 1.5, 3, 1e38, INF, NAN]), *ways)


def arithmetic():
    nodes = [node("MatMul", "x w", "h"), node("Add", "h h", "y")]
    x, w = (np.round(noise(*shape) * 2).astype(ml_dtypes.bfloat16) for shape in ((3, 8), (8, 100)))
    yield _case("bfloat16", nodes, {"x": x}, const={"w": w})


def bit_casts():
    pairs = {
        "float-int": (f32([1.5, -0.0, INF]), "int32"),
        "int-half": (np.int16([0x3C00, 1, -0x8000, 0x7C00, 0x3FF]), "float16"),
        "half-uint": (f16([1, -2.5, 6e-8, INF]), "uint16"),
        "uint-bfloat": (np.uint16([0x3F80, 0xC049]), ml_dtypes.bfloat16),
        "signs": (i8([-1, 127, -128]), "uint8"),
        "byte-float8": (u8([0, 1, 0x38, 0xFE]), ml_dtypes.float8_e4m3fn),
        "bool": (flags([1, 0]), "uint8"),
        "long": (i64([-1, 2**40]), "uint64"),
        "nibbles": (i32([-8, -1, 7]).astype(ml_dtypes.int4), ml_dtypes.float4_e2m1fn),
    }
    for name, (x, dtype) in pairs.items():
        yield _case(name, [node("BitCast", "x", "y", to=_code(np.dtype(dtype)))], {"x": x})
    yield one("widths", "BitCast", {"x": f32([1])}, opset=26, to=TensorProto.INT8).expect(error="cannot be read as")


def strings():
    numbers = {"float": f32([0.1, 1e20, 3, NAN, -INF]), "long": i64([-(2**60), 0]), "bool": flags([[1], [0]])}
    for name, x in numbers.items():
        yield one(f"from-{name}", "Cast", {"x": x}, to=TensorProto.STRING).expect(cpu_ops=("Cast",))
    texts = {"FLOAT": ["1E8", "-inf", "NaN", "+INF"], "INT64": ["-9007199254740993", "2.7"], "UINT8": ["300"]}
    for name, x in texts.items():
        yield one(f"to-{name}", "Cast", {"x": np.array(x, object)}, to=getattr(TensorProto, name)).expect(
            cpu_ops=("Cast",)
        )
    yield one("no-number", "Cast", {"x": np.array(["one"], object)}, to=TensorProto.FLOAT).expect(
        cpu_ops=("Cast",), error="InvalidArgument.*'one'"
    )
