"""Quantised operators, the standard's and com.microsoft's. Codes must equal onnxruntime's."""

import numpy as np
from ml_dtypes import float8_e4m3fn, int4, uint4

from tests.cases.build import INF, NAN, case, f16, f32, flags, graph, i8, i32, i64, node, noise, one, u8, value
from tests.cases.microsoft import codes, contrib, same_as


def _scales(*shape):
    return f32(0.01 + abs(noise(*shape, seed=7)) / 30)


def ties():
    """Inputs at and beside every half step, where a quotient that is one bit off picks the other code."""
    scales = _scales(40)
    halves = f32(np.arange(-128, 128) + 0.5)[:, None] * scales
    x = np.stack([np.nextafter(halves, f32(-INF)), halves, np.nextafter(halves, f32(INF))])
    yield one("per-axis", "QuantizeLinear", {"x": x, "scale": scales}, {"zero": i8([1] * 40)}, axis=-1)
    yield one("constant-scale", "QuantizeLinear", {"x": x[..., 0]}, {"scale": scales[0], "zero": u8(127)})
    wide = f32(np.arange(-32000, 32000, 37) + 0.5) * f32(0.0123)
    yield one("16-bits", "QuantizeLinear", {"x": wide}, {"scale": f32(0.0123), "zero": np.int16(3)})
    extremes = f32([INF, -INF, 3e38, -3e38, 0, -0.0, 1e-37, -1e-40])
    yield one("extremes", "QuantizeLinear", {"x": extremes}, {"scale": f32(1e-3), "zero": i8(-5)})


def linear():
    both = [node("QuantizeLinear", "x scale zero", "q"), node("DequantizeLinear", "q scale zero", "y")]
    feeds = [{"x": noise(n, 5, 3)} for n in (2, 0, 7)]
    yield case("opset-10", both, *feeds, const={"scale": f32(0.02), "zero": u8(99)}, outputs="q y", opset=10).expect(
        max_compiles=1
    )
    per_axis = {"scale": _scales(5), "zero": codes("int8", 5)}
    yield case("per-axis", both, *feeds, const=per_axis, outputs="q y", opset=13)
    yield case("float16", both, {"x": f16(noise(3, 5))}, const={"scale": f16(0.03), "zero": i8(1)}, outputs="q y")
    for dtype in ("uint8", "uint16", int4, uint4):
        blocked = [node(each.op_type, " ".join(each.input), each.output[0], axis=1, block_size=2) for each in both]
        const = {"scale": _scales(2, 3, 3) * 8, "zero": codes("uint8", 2, 3, 3, bits=3).astype(dtype)}
        yield case(f"blocked-{np.dtype(dtype).name}", blocked, feeds[0], const=const)
    yield case("float8", both, {"x": noise(9) * 9}, const={"scale": f32(0.02), "zero": np.zeros((), float8_e4m3fn)})
    yield one("no-zero-point", "QuantizeLinear", feeds[0], {"scale": f32(0.01)})
    yield one("wrong-axis", "QuantizeLinear", feeds[0], {"scale": _scales(4)}).expect(error="4 and 5")
    yield contrib("contrib-quantize", "QuantizeLinear", "x scale zero", *feeds, const=per_axis, outputs={"y": "int8"})
    yield contrib("contrib-dequantize", "DequantizeLinear", "x scale zero", {"x": codes("int8", 2, 5)}, const=per_axis)


def dynamic():
    nodes = [node("DynamicQuantizeLinear", "x", "y scale zero")]
    values = [noise(3, 37), abs(noise(1, 5)), -abs(noise(300, 9)), noise(2, 2) * 0, noise(5, 1200) * 1e6]
    yield case("any-range", nodes, *({"x": x} for x in values), exact=True).expect(max_compiles=1)
    yield case("scalar", nodes, {"x": f32(-2)}, exact=True)


def tallied():
    """The kernel that stores a tensor finds its range. Whole numbers keep sums, and so the codes, exact."""
    quantise = node("DynamicQuantizeLinear", "h", "y scale zero")

    def after(name, nodes, shapes, **const):
        feeds = ({"x": np.round(noise(*shape) * 9)} for shape in shapes)
        return case(name, [*nodes, quantise], *feeds, const=const, exact=True).expect(max_compiles=1)

    for size in (24, 10, 7):
        shapes, w = [(1, size), (0, size), (301, size), (5, size)], np.round(noise(size, size) * 3)
        # They clear the range, store the tensor, and write the codes, and the scale with the zero point.
        yield after(f"map-{size}", [node("Neg", "x", "h")], shapes).expect(max_dispatches=4)
        yield after(f"product-{size}", [node("MatMul", "x w", "h")], shapes, w=w).expect(max_dispatches=4)
        rows = [node("ReduceMax", "x axis", "top"), node("Sub", "x top", "h")]
        yield after(f"rows-{size}", rows, shapes, axis=i64([1])).expect(max_dispatches=4)
    yield after("one-thread", [node("ReduceSum", "x axis", "h")], [(1, 3, 2)], axis=i64([1]))
    yield after("running-sum", [node("CumSum", "x axis", "h")], [(3, 300), (2, 1)], axis=i64(1))
    shared = [node("Abs", "x", "a"), node("Flatten", "a", "h", axis=0), node("DynamicQuantizeLinear", "a", "b c d")]
    yield after("two-views", shared, [(3, 5), (9, 40)])
    many = [node("Mul", f"x k{n}", f"h{n}") for n in range(9)]
    many += [node("DynamicQuantizeLinear", f"h{n}", f"y{n} scale{n} zero{n}") for n in range(9)]
    yield case("many", many, {"x": noise(9, 9)}, const={f"k{n}": f32(n - 4) for n in range(9)}, exact=True)

    # The range shrinks, so one that is left from the last turn would show.
    turn = [node("Identity", "go", "again"), node("Mul", "state half", "h"), quantise]
    turn.append(node("DequantizeLinear", "y scale zero", "next"))
    body = graph(turn, "again next", [value("i", "int64", []), value("go", "bool", []), value("state", "float32")])
    const = {"turns": i64(3), "yes": flags(True), "half": f32(0.5)}
    yield case("in-a-loop", [node("Loop", "turns yes x", "last", body=body)], {"x": noise(9, 9)}, const=const)

    # onnxruntime's answer for a NaN depends on where it lies.
    extreme = [{"x": f32([[1, special, -3]] * 30)} for special in (NAN, -NAN, INF, -INF, 2)]
    negated = node("Neg", "x", "h")
    spread = [negated, node("Abs", "h", "size"), node("ReduceSum", "size", "scale", keepdims=0)]
    is_finite = [node("IsNaN", "scale", "nan"), node("IsInf", "scale", "infinite")]
    found = case("not-finite", [negated, quantise, *is_finite], *extreme, outputs="nan infinite")
    yield found.expect(reference=case("", [*spread, *is_finite], *extreme).model)


def dynamic_layer():
    """Q, K and V as onnxruntime's quantiser writes them, with a scale for each column."""
    yield _dynamic_layer("siblings", 37, 3)
    yield _dynamic_layer("whole-words", 36, 3)
    yield _dynamic_layer("symmetric", 36, 0)


def _dynamic_layer(name, depth, asymmetry):
    nodes = [node("Neg", "x", "h"), node("DynamicQuantizeLinear", "h", "codes scale zero")]
    const = {}
    for k, columns in enumerate((72, 72, 8)):
        const[f"w{k}"] = codes("int8", depth, columns, seed=k, bits=7)
        const[f"zero{k}"] = i8(noise(columns, seed=k) * asymmetry)
        const |= {f"scales{k}": _scales(columns) * (k + 1), f"bias{k}": noise(columns, seed=k)}
        nodes += [
            node("MatMulInteger", f"codes w{k} zero zero{k}", f"sums{k}"),
            node("Cast", f"sums{k}", f"real{k}", to=1),
            node("Mul", f"scale scales{k}", f"step{k}"),
            node("Mul", f"real{k} step{k}", f"scaled{k}"),
            node("Add", f"scaled{k} bias{k}", f"y{k}"),
        ]
    nodes.append(node("Concat", "y2 y0 y1", "y", axis=-1))
    feeds = [{"x": noise(2, n, depth)} for n in (1, 0, 19)]
    return case(name, nodes, *feeds, const=const).expect(max_dispatches=5, max_compiles=1)


def byte_products():
    """Symmetric weights take four codes a word, on a device that has the instruction."""
    nodes = [node("DynamicQuantizeLinear", "x", "codes scale zero"), node("MatMulInteger", "codes w zero", "y")]
    for depth, columns in ((4, 1), (24, 7), (300, 10), (1028, 24)):
        feeds = [{"x": noise(count, depth) + shift} for count, shift in ((1, 9), (5, -9), (70, 1))]
        const = {"w": codes("int8", depth, columns, bits=7)}
        yield case(f"{depth}x{columns}", nodes, *feeds, const=const, outputs="y").expect(max_compiles=1)
    const = {"w": codes("int8", 8, 5, bits=7)}
    yield case("vector", nodes, {"x": noise(8)}, const=const, outputs="y codes")
    nodes[1].name = "product"
    found = case("on-the-cpu", nodes, {"x": noise(3, 8)}, const=const, outputs="y")
    yield found.expect(cpu_ops=("MatMulInteger",), provider_options={"forceCpuNodeNames": ["product"]})


def products():
    feeds = [{"a": codes("uint8", 2, n, 37)} for n in (1, 19)]
    b, columns = codes("int8", 37, 10, bits=7), codes("int8", 10, bits=4)
    nodes = [node("MatMulInteger", "a b a_zero b_zero", "y")]
    yield case("per-column", nodes, *feeds, const={"b": b, "a_zero": u8(131), "b_zero": columns}).expect(
        max_dispatches=2, max_compiles=1
    )
    yield one("batched", "MatMulInteger", feeds[1] | {"b": codes("uint8", 2, 37, 3)})
    const = {"a_scale": f32(0.02), "a_zero": u8(120), "b": b, "b_scale": _scales(10), "b_zero": columns}
    output = {"y_scale": f32(0.3), "y_zero": u8(101)}
    yield one("qlinear", "QLinearMatMul", feeds[1], const | output, opset=10)

    const["bias"] = noise(10)
    yield contrib("to-float", "MatMulIntegerToFloat", "a b a_scale b_scale a_zero b_zero bias", *feeds, const=const)
    floats = [{"a": noise(2, n, 37)} for n in (1, 19)]
    yield contrib("dynamic", "DynamicQuantizeMatMul", "a b b_scale b_zero bias", *floats, const=const)
    yield contrib("dynamic-symmetric", "DynamicQuantizeMatMul", "a b a_scale", *floats, const=const)

    const |= output | {"b": b.T, "c": i32(noise(10) * 999)}
    inputs, a = "a a_scale a_zero b b_scale b_zero c", {"a": codes("uint8", 37, 5)}
    turned = {"const": const, "transA": 1, "transB": 1, "alpha": 0.7}
    yield contrib("gemm-to-float", "QGemm", inputs, a, **turned)
    yield contrib("gemm", "QGemm", f"{inputs} y_scale y_zero", a, outputs={"y": "uint8"}, **turned)


def convolutions():
    x = {"x": codes("uint8", 2, 6, 7, 9)}
    for group in (1, 2, 6):
        window = {"group": group, "pads": [1, 0, 2, 1], "strides": [2, 1], "dilations": [1, 2]}
        w = codes("uint8", 6, 6 // group, 3, 2)
        yield one(f"integer-{group}", "ConvInteger", x, {"w": w, "x_zero": u8(77), "w_zero": u8(130)}, **window)
        const = {"x_scale": f32(0.02), "x_zero": u8(120), "w": i8(w) // 2, "w_scale": _scales(6), "w_zero": i8([0] * 6)}
        const |= {"y_scale": f32(0.2), "y_zero": u8(101), "bias": i32(noise(6) * 999)}
        yield one(f"qlinear-{group}", "QLinearConv", x, const, **window)
    last = {"x": codes("uint8", 2, 7, 9, 6)}
    inputs = " ".join(["x", *const])
    yield contrib("channels-last", "QLinearConv", inputs, last, const=const, outputs=_BYTES, channels_last=1, **window)


_BYTES = {"y": "uint8"}


def qlinear():
    for dtype in ("uint8", "int8"):
        const = {"sa": f32(0.0313), "sb": f32(0.0471), "sy": f32(0.0597), "fine": f32(1 / 256)}
        const |= {name: codes(dtype, seed=ord(name[1])) for name in ("za", "zb", "zy")}
        const["lowest"] = np.array(np.iinfo(dtype).min, dtype)
        const["b"], const["pick"] = codes(dtype, 2, 3, 1, 7), flags(noise(7) > 0)
        feeds = [{"a": codes(dtype, 2, 3, n, 7)} for n in (5, 8)]
        pool = {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1], "strides": [2, 2]}
        for name, op, inputs, attributes in (
            ("add", "Add", "a sa za b sb zb sy zy", {}),
            ("mul", "Mul", "a sa za b sb zb sy zy", {}),
            ("sigmoid", "Sigmoid", "a sa za fine lowest", {}),
            ("leaky-relu", "LeakyRelu", "a sa za sy zy", {"alpha": 0.2}),
            ("softmax", "Softmax", "a sa za fine lowest", {"opset": 13, "axis": 1}),
            ("softmax-flattened", "Softmax", "a sa za fine lowest", {"opset": 11, "axis": 2}),
            ("concat", "Concat", "sy zy a sa za b sb zb a sy zy", {"axis": 2}),
            ("where", "Where", "pick a sa za b sb zb sy zy", {}),
            ("average-pool", "AveragePool", "a sa za sy zy", pool),
            ("average-pool-last", "AveragePool", "a sa za sy zy", pool | {"channels_last": 1, "count_include_pad": 1}),
            ("global-pool", "GlobalAveragePool", "a sa za fine zy", {}),
            ("global-pool-last", "GlobalAveragePool", "a sa za sy zy", {"channels_last": 1}),
        ):
            used = {key: const[key] for key in inputs.split() if key in const}
            yield contrib(
                f"{name}-{dtype}", f"QLinear{op}", inputs, *feeds, const=used, outputs={"y": dtype}, **attributes
            )


def blocks():
    feeds = [{"a": noise(n, 40)} for n in (1, 9)]
    for bits in (2, 4, 8):
        const = {"b": codes("uint8", 6, 3, 2 * bits), "scales": _scales(6, 3), "bias": noise(6)}
        const |= {"zeros": codes("uint8", 6, -(-3 * bits // 8))}
        shape = {"K": 40, "N": 6, "bits": bits, "block_size": 16}
        yield contrib(f"{bits}-bits", "MatMulNBits", "a b scales zeros _ bias", *feeds, const=const, **shape)
        table = {
            "data": codes("uint8", 9, 4 * bits),
            "scales": _scales(9, 2),
            "zeros": codes("uint8", 9, -(-bits // 4)),
        }
        yield _gather(f"gather-{bits}-bits", table, bits=bits)
    const = {"b": codes("uint8", 6, 2, 8), "scales": _scales(6, 2)}
    const["groups"] = i32(np.random.default_rng(0).permutation(32) // 16)
    zeros, shape = codes("uint8", 6, 2, bits=4), {"K": 32, "N": 6, "block_size": 16}
    plain, packed = (
        contrib(
            name, "MatMulNBits", "a b scales zeros groups", {"a": noise(3, 32)}, const=const | {"zeros": z}, **shape
        )
        for name, z in (("reordered", f32(zeros)), ("reordered-packed-zeros", zeros[:, :1] | zeros[:, 1:] << 4))
    )
    yield plain
    yield same_as(packed, plain)  # with g_idx, onnxruntime ignores packed zero points
    for dtype, source in ((int4, "int8"), (uint4, "uint8")):
        table = {"data": codes(source, 9, 21, bits=4).astype(dtype), "scales": _scales(9, 2)}
        yield _gather(f"gather-{source[:-1]}4", table)
        table["zeros"] = codes(source, 9, 2, bits=4).astype(dtype)
        yield _gather(
            f"gather-{source[:-1]}4-columns", {key: x.T for key, x in table.items()}, gather_axis=1, quantize_axis=0
        )
    yield _gather("gather-float8", {"data": noise(9, 21).astype(float8_e4m3fn), "scales": _scales(1, 1)}, block_size=0)


def _gather(name, table, block_size=16, **attributes):
    inputs = "data indices scales" + " zeros" * ("zeros" in table)
    feed = {"indices": i64([[0, 8, -1], [3, 9, -10]])}
    return contrib(name, "GatherBlockQuantized", inputs, feed, const=table, block_size=block_size, **attributes)


def recurrent():
    """One sequence, as onnxruntime splits a batch among its threads, and quantises each part's state apart."""
    feeds = [{"x": noise(steps, 1, 5), "h": noise(2, 1, 4), "c": noise(2, 1, 4, seed=1)} for steps in (1, 4)]
    outputs = dict.fromkeys(("y", "last_h", "last_c"), "float32")
    for direction, count, shape in (("forward", 1, (1,)), ("bidirectional", 2, (2, 16))):
        const = {"w": codes("int8", count, 5, 16, bits=7), "r": codes("int8", count, 4, 16, bits=7)}
        const |= {"b": noise(count, 32), "scale": _scales(*shape) / 2, "zero": np.zeros(shape, "int8")}
        own = [feed | {key: feed[key][:count] for key in "hc"} for feed in feeds]
        inputs, settings = "x w r b _ h c _ scale zero scale zero", {"direction": direction, "hidden_size": 4}
        built = contrib(direction, "DynamicQuantizeLSTM", inputs, *own, const=const, outputs=outputs, **settings)
        yield built.expect(max_compiles=1)
