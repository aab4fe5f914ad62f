"""Small models that catch the kinds of mistake that GPU runtimes for ONNX are known to make.

The limit cases assume a device with WebGPU's default limits. The float16 cases apply with shader-f16 and without.
"""

import numpy as np
import onnx
from onnx import TensorProto

from tests.cases.build import INF, NAN, case, f16, f32, flags, i8, i32, i64, node, one, ramp, u8


def normalisation():
    # An intermediate overflows or cancels, and a later division hides it.
    yield case(
        "spelled-out-f16",
        [
            node("ReduceMean", "x", "mean", axes=[-1]),
            node("Sub", "x mean", "d"),
            node("Pow", "d two", "square"),
            node("ReduceMean", "square", "var", axes=[-1]),
            node("Add", "var eps", "padded"),
            node("Sqrt", "padded", "std"),
            node("Div", "d std", "y"),
        ],
        {"x": f16([[800, -800, 0, 0]])},
        const={"two": f16(2), "eps": f16(1e-5)},
        opset=14,
    )
    yield one("large-mean", "LayerNormalization", {"x": 10000 + ramp(1, 4)}, {"scale": f32([1] * 4)})


def f16_sums():
    # A long sum is held in 16 bits.
    yield one("matmul", "MatMul", {"a": f16(np.ones((1, 4096))), "b": f16(np.ones((4096, 1)))})
    yield one("matmul-cancels", "MatMul", {"a": f16([[64] * 4096]), "b": f16([[1]] * 2048 + [[-1]] * 2047 + [[0]])})
    yield one("average", "GlobalAveragePool", {"x": f16(np.ones((1, 1, 512, 512)))})
    yield one(
        "instance-norm",
        "InstanceNormalization",
        {"x": f16(np.tile([10, 30], (1, 1, 256, 128)))},
        {"scale": f16([1]), "bias": f16([0])},
    )
    yield one("softmax", "Softmax", {"x": f16(np.zeros((1, 70000)))})


def saturation():
    # A built-in function overflows inside and gives NaN for a large input.
    yield one("tanh", "Tanh", {"x": f32([-1000, -89, 44, 45, 1000])})
    yield one("gelu", "Gelu", {"x": f32([-100, -14, 11, 100])}, approximate="tanh")
    for op in ("Softplus", "Sigmoid"):
        yield one(op.lower(), op, {"x": f32([-100, 100])})


def power():
    # A shader's pow is inexact, and undefined for a negative base and for 0 ** 0.
    bases = f32([-2000, -2, -2, 0, 0, -4, 7])
    yield one("mixed", "Pow", {"x": bases, "p": f32([2, 3, -1, 0, 2, 0.5, 2])})
    for exponent in (2, 3, -1, 0, 0.5):
        yield one(f"constant-{exponent}", "Pow", {"x": bases}, {"p": f32(exponent)}, exact=exponent == 2)


def not_finite():
    # Shader compilers may assume that there is no NaN and no infinity.
    x = f32([NAN, 1, -INF])
    yield one("max", "Max", {"a": x, "b": f32([0, NAN, 0])})
    yield one("is-nan", "IsNaN", {"x": x})
    yield one("clip", "Clip", {"x": x}, {"low": f32(0), "high": f32(INF)})
    yield one("masked-softmax", "Softmax", {"x": f32([[1000, 1000, -INF], [np.finfo("float32").min] * 3, [-INF] * 3])})
    yield case(
        "guarded-softmax",
        [node("Softmax", "x", "p"), node("IsNaN", "p", "bad"), node("Where", "bad zero p", "y")],
        {"x": f32([[0, 0], [-INF, -INF]])},
        const={"zero": f32(0)},
    )


def int64():
    # Shaders have no 64-bit integers, so the high half gets lost.
    a = i64([2**31 - 1, 2**32, -(2**40)])
    yield one("add", "Add", {"a": a, "b": i64([1, 5, 1])})
    yield one("equal", "Equal", {"a": a, "b": i64([2**31 - 1, 0, 0])})
    yield one("to-bool", "Cast", {"a": a}, to=TensorProto.BOOL)
    yield one("from-float", "Cast", {"x": f32([3e9, -2.7])}, to=TensorProto.INT64)
    for op in ("Div", "Mod"):
        yield one(op.lower(), op, {"a": i64([-7])}, {"b": i64(2)})
    yield one(
        "slice-to-min",
        "Slice",
        {"x": ramp(5)},
        {"start": i64([-1]), "end": i64([-(2**63)]), "axis": i64([0]), "step": i64([-1])},
    )
    yield one("slice-to-max", "Slice", {"x": ramp(5)}, {"start": i64([1]), "end": i64([2**63 - 1])})
    yield one("gather-last", "Gather", {"x": ramp(5), "i": i64([-1])})


def empty():
    # Empty bindings and dispatches are invalid, yet every decoder starts with an empty cache.
    yield one("concat", "Concat", {"past": ramp(1, 2, 0, 2), "new": ramp(1, 2, 1, 2)}, axis=2)
    yield one("add", "Add", {"a": ramp(2, 0), "b": ramp(2, 1)})
    yield case("matmul-after-use", [node("MatMul", "a b", "y")], *({"a": ramp(2, k), "b": ramp(k, 3)} for k in (4, 0)))
    yield one("sum", "ReduceSum", {"x": ramp(2, 0)}, {"axes": i64([1])}, keepdims=0)
    yield case("split", [node("Split", "x sizes", "none all")], {"x": f32([1, 2, 3])}, const={"sizes": i64([0, 3])})


def broadcasting():
    # A vectorised path is taken where it does not apply.
    yield one("unequal-ranks", "Add", {"a": f32(np.ones((1, 1, 1, 4))), "b": f32([[1, 2, 3, 4]])})
    yield one("expand-bool", "Expand", {"x": flags([[1], [0], [1], [0]])}, {"shape": i64([1, 3])})
    yield one("where", "Where", {"c": flags([[1], [0]]), "a": f32([1, 2, 3]), "b": f32(9)})
    yield case(
        "last-dimension",
        [node("Add", "x row", "sum"), node("Mul", "sum column", "y")],
        *({"x": ramp(2, 4, n), "row": ramp(n), "column": ramp(4, 1)} for n in (1, 2, 3, 5, 6, 7)),
    )


def resize():
    # Rank 4 is assumed, or a coordinate comes out just too low and is floored.
    def resized(name, inputs, x, const, mode, coordinates, opset=21, **more):
        resizing = node("Resize", inputs, "y", mode=mode, coordinate_transformation_mode=coordinates, **more)
        return case(name, [resizing], {"x": x}, const=const, opset=opset)

    yield resized(
        "nearest",
        "x _ scales",
        ramp(1, 1, 72),
        {"scales": f32([1, 1, 300])},
        "nearest",
        "asymmetric",
        nearest_mode="floor",
    )
    for coordinates in ("half_pixel", "align_corners", "asymmetric"):
        yield resized(coordinates, "x _ _ sizes", f32([[[0, 3]]]), {"sizes": i64([1, 1, 4])}, "linear", coordinates)
    yield resized(
        "empty-scales",
        "x roi scales sizes",
        ramp(1, 1, 1, 4),
        {"roi": f32([]), "scales": f32([]), "sizes": i64([1, 1, 1, 1])},
        "linear",
        "pytorch_half_pixel",
        opset=11,
    )


def conv_transpose():
    # Rare attribute mixes, and channel counts that leave a remainder.
    yield one(
        "output-padding",
        "ConvTranspose",
        {"x": f32([[[1, 2, 3], [1, 1, 1]]])},
        {"w": f32([[[1, 2, 3]], [[1, 1, 1]]])},
        group=2,
        strides=[2],
        pads=[1, 1],
        output_padding=[1],
    )
    yield one("five-channels", "ConvTranspose", {"x": ramp(1, 5, 1, 1) + 1}, {"w": ramp(5, 1, 1, 1) * 10 + 10})
    yield one("3d", "ConvTranspose", {"x": ramp(1, 1, 2, 2, 2)}, {"w": ramp(1, 1, 2, 2, 2) + 1}, strides=[2, 2, 2])


def f16_positions():
    # A position is held in the data type, and float16 cannot count past 2048.
    yield one("conv-transpose", "ConvTranspose", {"x": f16(ramp(1, 1, 3000) % 7)}, {"w": f16([[[1, 2]]])}, strides=[2])


def ceil_mode():
    # The last window hangs over the edge, or would start beyond it. Negative data shows zero padding.
    x, window = -1 - ramp(1, 1, 3, 3), {"kernel_shape": [2, 2], "strides": [2, 2], "ceil_mode": 1}
    yield one("max", "MaxPool", {"x": x}, opset=22, **window)
    yield one("average", "AveragePool", {"x": x}, opset=22, count_include_pad=1, **window)
    yield one("dropped-window", "MaxPool", {"x": ramp(1, 1, 2, 2) + 1}, opset=22, **window | {"kernel_shape": [1, 1]})


def eight_bit():
    # Packed bytes are misindexed, unsigned values wrap, halves round the wrong way, or sums go through float32.
    yield one(
        "dequantize",
        "DequantizeLinear",
        {"x": u8([0, 1, 127, 128, 129, 255, 10, 20, 30])},
        {"scale": f32(0.5), "zero": u8(128)},
        exact=True,
    )
    yield one(
        "dequantize-int32",
        "DequantizeLinear",
        {"x": i32([-100, 100000])},
        {"scale": f32(0.5), "zero": i32(0)},
        exact=True,
    )
    yield one("quantize", "QuantizeLinear", {"x": f32([0.5, 1.5, 2.5, -1, 300])}, {"scale": f32(1), "zero": u8(0)})
    yield case(
        "dynamic",
        [node("DynamicQuantizeLinear", "x", "q scale zero"), node("MatMulInteger", "q w zero", "y")],
        {"x": f32([[-1, 0, 1.55]])},
        const={"w": i8([[-128], [5], [127]])},
        outputs="q scale zero y",
    )
    yield one("long-sum", "MatMulInteger", {"a": u8([[255] * 1025])}, {"b": u8([[255]] * 1025)})


def four_bit():
    # The two halves of a byte are swapped, or the default zero point of 8 is forgotten.
    yield one(
        "nibble-order",
        "MatMulNBits",
        {"a": f32([[1, 2] * 16])},
        {"b": u8([[[0xF0] * 16]]), "scales": f32([0.5])},
        domain="com.microsoft",
        K=32,
        N=1,
        bits=4,
        block_size=32,
    )


def scatter_gather():
    # Writes to one place race, and shapes packed in fours break at rank 5.
    yield one(
        "repeated-index",
        "ScatterND",
        {"x": f32([0, 0, 0]), "i": i64([[1], [1], [-1]]), "new": f32([5, 7, 9])},
        reduction="add",
    )
    yield one("rank-5", "GatherND", {"x": ramp(2, 2, 2, 2, 2), "i": i64([[1, 0, 1, 0, -1]])})


def shader_cache():
    # The cache key leaves out an activation, some digits or a value, so one node gets another's shader.
    yield case(
        "activation",
        [node("Conv", "x w", "a"), node("Relu", "a", "y"), node("Conv", "x v", "b"), node("Tanh", "b", "z")],
        {"x": f32([[[[-1, 2]]]])},
        const={"w": f32([[[[1]]]]), "v": f32([[[[1]]]])},
    )
    yield case(
        "digits",
        [node("Clip", "x _ a", "y"), node("Clip", "x _ b", "z")],
        {"x": f32([2e6])},
        const={"a": f32(1000015), "b": f32(1000025)},
        exact=True,
    )
    yield case("shape-value", [node("Expand", "x shape", "y")], *({"x": ramp(3), "shape": i64([n, 3])} for n in (2, 4)))


def buffer_reuse():
    # A buffer is handed out again while a view or a cast of it is still needed.
    yield case(
        "two-branches",
        [
            node("Sub", "ids one", "a"),
            node("Unsqueeze", "a last", "b"),
            node("Cast", "b", "c", to=TensorProto.FLOAT),
            node("Div", "c steps", "y"),
            node("Pow", "x two", "p"),
            node("ReduceMean", "p last", "m"),
            node("Add", "m bias", "z"),
        ],
        {"ids": i64([[1, 2, 3]]), "x": f32(np.full((1, 3, 4), 10))},
        const={"one": i64(1), "last": i64([-1]), "steps": f32([[[1, 2]]]), "two": f32(2), "bias": f32(1)},
    )


def stale_state():
    # Only the first run, or the first row of a batch, is right.
    layer, const = [node("MatMul", "x w", "h"), node("Softmax", "h", "y")], {"w": np.sin(ramp(4, 3))}
    yield case("a-b-a", layer, *({"x": np.cos(ramp(2, 4) + shift)} for shift in (0, 1, 0)), const=const)
    yield case("batch-1-3-1", layer, *({"x": np.cos(ramp(rows, 4) + rows)} for rows in (1, 3, 1)), const=const)


def many_operands():
    # One binding for each operand passes the limit of 8 storage buffers.
    parts = [f"x{i}" for i in range(40)]
    yield case(
        "split-concat",
        [
            node("Split", "x", " ".join(parts), axis=1, num_outputs=40),
            node("Concat", " ".join(reversed(parts)), "y", axis=1),
        ],
        {"x": ramp(1, 40)},
    )
    yield one("sum", "Sum", {part: ramp(5) + i for i, part in enumerate(parts[:20])})
    chain = [node("Add" if i % 2 else "Mul", f"y{i} x{i}", f"y{i + 1}") for i in range(12)]
    yield case("fusable-chain", chain, {key: np.cos(ramp(5) + i) for i, key in enumerate(["y0", *parts[:12]])})


def many_workgroups():
    # A dispatch needs more than 65535 workgroups in one dimension.
    yield one("add", "Add", {"x": f32(np.arange(2**24 + 1) % 1000)}, {"one": f32(1)}, exact=True)
    yield one("softmax", "Softmax", {"x": ramp(70000, 4) % 7})
    yield one("matmul", "MatMul", {"a": ramp(70000, 2, 2) % 7, "b": ramp(70000, 2, 2) % 11})


def large_tensor():
    # A 154 MB table does not fit in one 128 MiB binding.
    yield case(
        "embedding",
        [node("Gather", "table rows", "y")],
        {"rows": i64([0, 49999, 43690, 43691])},
        const={"table": ramp(50000, 1).repeat(768, axis=1)},
        exact=True,
    )


def rewrites():
    # An optimisation looks harmless and changes the answer.
    yield case(
        "cast-round-trip",
        [node("Cast", "x", "whole", to=TensorProto.INT32), node("Cast", "whole", "y", to=TensorProto.FLOAT)],
        {"x": f32([1.5, -2.7])},
    )
    yield case(
        "shift-before-padding",
        [node("Add", "x shift", "a"), node("Conv", "a w", "y", pads=[1, 1])],
        {"x": ramp(1, 1, 3)},
        const={"shift": f32(10), "w": f32([[[1, 1, 1]]])},
    )


def leniency():
    # The browser refuses a harmless file: scalar axes from an exporter, or a newer IR number with known operators.
    yield one("scalar-axes", "Unsqueeze", {"x": f32([1, 2])}, {"axes": i64(1)})
    yield case("newer-ir", [node("Relu", "x", "y")], {"x": f32([-1, 2])}, ir=onnx.IR_VERSION + 1)


def classical_ml():
    # Classifiers use ai.onnx.ml and return strings and maps. In JavaScript the maps are an array of objects or Maps.
    labels = {"domain": "ai.onnx.ml", "classlabels_strings": ["a", "b"]}
    classifier = node(
        "LinearClassifier",
        "x",
        "label scores",
        coefficients=[1.0, 0.0, 0.0, 1.0],
        intercepts=[0.0, 0.0],
        post_transform="SOFTMAX",
        **labels,
    )
    feed, on_host = {"x": f32([[0, np.log(3)]])}, ("LinearClassifier", "ZipMap")
    yield case("labels", [classifier], feed).expect(cpu_ops=on_host)
    yield case("zip-map", [classifier, node("ZipMap", "scores", "y", **labels)], feed).expect(cpu_ops=on_host)
