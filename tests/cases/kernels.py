"""Each kind of kernel at vector widths 4, 2 and 1, with sizes that leave tails, and the fusion that is promised."""

import numpy as np
from onnx import TensorProto

from tests.cases.build import case, f16, f32, i8, i32, i64, node, noise, one, ramp, u8

# Sizes whose vector widths are 4, 2 and 1.
WIDTHS = {4: 24, 2: 10, 1: 7}


def pointwise():
    chain = [
        node("Mul", "x row", "a"),
        node("Add", "a column", "b"),
        node("Tanh", "b", "c"),
        node("Transpose", "c", "y"),
    ]
    for width, size in WIDTHS.items():
        feed = {"x": noise(5, size), "row": noise(size), "column": noise(5, 1)}
        yield case(f"x{width}", chain, feed).expect(max_dispatches=1)
        for name, make in {"float16": f16, "int8": i8, "uint8": u8}.items():
            a, b = (make(abs(noise(*shape) * 40).clip(0, 127)) for shape in ((3, size), (size,)))
            yield one(f"{name}-x{width}", "Mul", {"a": a, "b": b})
        yield one(f"bool-x{width}", "Less", {"a": noise(3, size), "b": noise(size)})
    feeds = [
        {"x": noise(rows, size), "row": noise(size), "column": noise(rows, 1)}
        for rows, size in ((2, 8), (3, 5), (0, 4))
    ]
    yield case("symbolic", chain, *feeds).expect(max_compiles=1, max_dispatches=1)
    yield case("unfused", chain, feeds[0]).expect(optimise=False)
    yield case("deep-chain", [node("Sin", f"v{k}", f"v{k + 1}") for k in range(60)], {"v0": noise(8)})


def rows():
    norm = [
        node("Add", "x skip", "sum"),
        node("LayerNormalization", "sum scale bias", "normal"),
        node("Relu", "normal", "y"),
    ]
    for size in (*WIDTHS.values(), 384, 1030, 9001):
        const = {"scale": noise(size), "bias": noise(size, seed=1)}
        feed = {"x": noise(5, size), "skip": noise(5, size, seed=1)}
        yield case(f"norm-{size}", norm, feed, const=const).expect(max_dispatches=1)
    for width, size in WIDTHS.items():
        yield one(f"sum-of-lanes-x{width}", "ReduceSum", {"x": ramp(3, size)}, {"axes": i64([1])}, exact=True)
        for length in (3, 300):
            x = noise(2, length, size)
            yield one(f"across-{length}-x{width}", "Softmax", {"x": x}, axis=1).expect(max_dispatches=1)
            yield one(f"max-across-{length}-x{width}", "ReduceMax", {"x": x}, {"axes": i64([1])}, keepdims=0)
    feeds = [{"x": noise(*shape)} for shape in ((3, 8), (1, 1), (2, 333))]
    yield case("symbolic", [node("Softmax", "x", "y")], *feeds).expect(max_compiles=1, max_dispatches=1)
    turned = [node("Transpose", "x", "last", perm=[0, 2, 1]), node("LayerNormalization", "last scale", "normal")]
    turned += [node("Transpose", "normal", "first", perm=[0, 2, 1]), node("Relu", "first", "y")]
    for name, shapes in {"": [(2, 24, 7), (1, 24, 1), (3, 24, 0)], "-square": [(1, 24, 24)]}.items():
        found = case(f"turned{name}", turned, *({"x": noise(*each)} for each in shapes), const={"scale": noise(24)})
        yield found.expect(max_dispatches=1)
    turned = [
        node("MeanVarianceNormalization", "x", "h", axes=[0, 1, 3]),
        node("Transpose", "h", "y", perm=[3, 2, 1, 0]),
    ]
    yield case("turned-axes", turned, {"x": noise(3, 1, 4, 3)}, {"x": noise(3, 1, 2, 3)})
    yield one("split-axes", "ReduceMean", {"x": noise(3, 4, 5, 6)}, {"axes": i64([0, 2])})
    yield one("everything", "ReduceMin", {"x": noise(33, 65)}, keepdims=0)
    yield one("int64", "ReduceSum", {"x": i64(noise(4, 40) * 2**40)}, {"axes": i64([1])})
    yield one("int32-product", "ReduceProd", {"x": i32(ramp(4, 6) % 3 + 1)}, {"axes": i64([0])})
    picked = [node("ReduceSum", "x axes", "sums"), node("Gather", "sums which", "y")]
    yield case("gathered", picked, {"x": noise(5, 7), "which": i64([4, 0, 2])}, const={"axes": i64([1])})


def long_rows():
    x = noise(3, 20001)
    yield one("sum", "ReduceSum", {"x": abs(x)}, keepdims=0).expect(max_dispatches=2)
    yield one("max-across", "ReduceMax", {"x": x.T.copy()}, {"axes": i64([0])})
    yield one("softmax", "Softmax", {"x": x})
    yield one("running-sum", "CumSum", {"x": i32(x * 9)}, {"axis": i64(1)})
    yield case("symbolic", [node("ReduceMin", "x", "y")], {"x": noise(3, 300)}, {"x": noise(70, 300)}).expect(
        max_compiles=1
    )


def matmul():
    layer = [node("MatMul", "x w", "h"), node("Add", "h bias", "b"), node("Gelu", "b", "g"), node("Add", "g skip", "y")]
    for depth, columns in ((24, 10), (10, 7), (7, 24), (200, 72)):
        const = {"w": noise(depth, columns), "bias": noise(columns)}
        feeds = [{"x": noise(count, depth), "skip": noise(count, columns)} for count in (1, 5, 70)]
        yield case(f"{depth}x{columns}", layer, *feeds, const=const).expect(max_dispatches=1, max_compiles=1)
    product = [node("MatMul", "a b", "y")]
    sizes = ((1, 9, 3), (33, 17, 65), (4, 1, 1))
    yield case("all-symbolic", product, *({"a": noise(m, k), "b": noise(k, n)} for m, k, n in sizes)).expect(
        max_compiles=1
    )
    yield case("broadcast", product, {"a": noise(2, 1, 5, 6), "b": noise(3, 6, 4)})
    yield case("vectors", product, {"a": noise(6), "b": noise(6, seed=1)})
    yield case("vector-batch", product, {"a": noise(6), "b": noise(2, 6, 3)})
    yield case("float16", product, {"a": f16(noise(5, 6)), "b": f16(noise(6, 7))})
    for name, make in {"int32": i32, "int64": i64}.items():
        yield case(name, product, {"a": make(noise(5, 6) * 9), "b": make(noise(6, 7) * 9)})
    infinite = noise(3, 5)
    infinite[0, 4] = np.inf
    yield case("infinity-beside-the-tail", product, {"a": infinite, "b": noise(5, 3)})
    for depth, columns in ((700, 12), (1500, 12), (1540, 5)):  # turns that load together, the last of them ragged
        infinite = abs(noise(7, depth)), abs(noise(depth, columns))
        infinite[0][0, -1] = infinite[1][-1, 0] = np.inf
        feeds = ({"a": infinite[0][:count]} for count in (1, 7))
        yield case(f"infinity-at-depth-{depth}", product, *feeds, const={"b": infinite[1]})
    permuted = [
        node("MatMul", "x w", "h"),
        node("Reshape", "h heads", "r"),
        node("Transpose", "r", "y", perm=[1, 2, 0]),
    ]
    const = {"w": noise(8, 12), "heads": i64([5, 3, 4])}
    yield case("permuted-store", permuted, {"x": noise(5, 8)}, const=const).expect(max_dispatches=1)
    gate = [node("MatMul", "x w0", "g"), node("MatMul", "x w1", "u"), node("Gelu", "g", "a"), node("Mul", "a u", "y")]
    const = {f"w{k}": noise(8, 12, seed=k) for k in range(2)}
    yield case("gated", gate, {"x": noise(2, 5, 8)}, {"x": noise(1, 1, 8)}, const=const).expect(max_dispatches=1)
    yield case("gate-is-an-output", gate, {"x": noise(5, 8)}, const=const, outputs="y a")
    siblings = [*(node("MatMul", f"x w{k}", f"h{k}") for k in range(3)), node("Sum", "h0 h1 h2", "y")]
    const = {f"w{k}": noise(8, 12, seed=k) for k in range(3)}
    yield case("siblings", siblings, {"x": noise(5, 8)}, const=const).expect(max_dispatches=2)
    yield one(
        "gemm", "Gemm", {"a": noise(6, 5)}, {"b": noise(7, 6), "c": noise(7)}, alpha=0.5, beta=2.0, transA=1, transB=1
    )


def sibling_epilogues():
    """The maps after merged products are merged as far as they are alike."""

    def siblings(name, *maps, outputs=None):
        nodes = [node("MatMul", f"x w{k}", f"h{k}") for k in range(3)]
        nodes += [node("ReduceMax", "x", "late"), node("Exp", "b0", "e0"), node("Exp", "b1", "e1")]
        nodes += [node(op, f"h{k} {other}", f"g{k}") for k, (op, other) in enumerate(map(str.split, maps))]
        nodes += [*(node("Tanh", f"g{k}", f"t{k}") for k in range(3)), node("Concat", "t1 t0 t2", "y", axis=-1)]
        const = {f"{kind}{k}": noise(*shape, 68, seed=k) / 4 for kind, *shape in (("w", 8), ("b",)) for k in range(3)}
        feeds = [{"x": noise(2, n, 8), "column": noise(2, n, 1), "skip": noise(2, n, 68)} for n in (5, 1)]
        return case(name, nodes, *feeds, const=const, outputs=outputs or "y")

    yield siblings("biases", "Add b0", "Add b1", "Add b2").expect(max_dispatches=2)
    yield siblings("one-column", "Mul column", "Mul column", "Mul column").expect(max_dispatches=2)
    yield siblings("computed-biases", "Add e0", "Add e1", "Add b2")
    yield siblings("different-maps", "Add b0", "Mul b1", "Add b2")
    yield siblings("later-operand", "Mul late", "Mul late", "Mul late")
    yield siblings("whole-operand", "Add skip", "Add skip", "Add skip")
    yield siblings("outputs-between", "Add b0", "Add b1", "Add b2", outputs="y g1")
    counted = [node("MatMul", f"x w{k}", f"h{k}") for k in range(2)]
    counted += [node("NonZero", "m", "found"), node("Size", "found", "size"), node("Cast", "size", "count", to=1)]
    counted += [node("Div", f"h{k} count", f"g{k}") for k in range(2)]
    feeds = [{"x": noise(2, 8), "m": f32(m)} for m in ([1, 0, 1], [1, 1, 1])]
    weights = {f"w{k}": noise(8, 8, seed=k) for k in range(2)}
    yield case("size-from-data", counted, *feeds, const=weights, outputs="g0 g1")


def without_work():
    """A literal size of 0, among others that are not."""
    yield case("product", [node("MatMul", "a b", "y")], {"a": noise(2, 3, 0, 700), "b": noise(2, 3, 700, 8)})
    first = [node("TopK", "x k", "y at")]
    yield case("top-k", first, {"x": noise(0, 70000)}, const={"k": i64([3])})
    # The compiler's guess at a symbolic size is 64, which leaves no rows.
    rest = [node("Slice", "whole start end", "x"), *first]
    const = {"k": i64([5]), "start": i64([64]), "end": i64([2**62])}
    yield case("top-k-of-the-rest", rest, *({"whole": noise(n, 20000)} for n in (65, 66)), const=const)


def preludes():
    """For a row or two, the norm before a product runs inside it."""
    product, rms = node("MatMul", "n w", "y"), node("RMSNormalization", "x scale", "n")
    layer = [node("Add", "x x", "sum"), node("LayerNormalization", "sum scale scale", "n")]

    def before(name, nodes, depth, counts=(5, 0, 2, 3, 1), outputs=None, dtype=f32):
        const = {"scale": dtype(noise(depth)), "w": dtype(noise(depth, 10))}
        feeds = ({"x": dtype(noise(count, depth) + 1)} for count in counts)
        return case(name, nodes, *feeds, const=const, outputs=outputs, opset=23).expect(max_compiles=1)

    for depth in (*WIDTHS.values(), 576, 2051):
        yield before(f"rms-{depth}", [rms, product], depth).expect(max_dispatches=1)
    yield before("layer", [*layer, product], 260).expect(max_dispatches=1)
    yield before("float16", [rms, product], 24, dtype=f16).expect(max_dispatches=1)
    yield before("softmax", [node("Softmax", "x", "n"), product], 24, counts=[2]).expect(max_dispatches=1)
    yield before("also-an-output", [rms, product], 24, outputs="n y")
    yield before("also-a-residual", [rms, product, node("Add", "n y", "z")], 10)
    yield before("both-operands", [rms, node("Gemm", "n n", "y", transB=1)], 24, counts=[2])
    yield before("transposed", [rms, node("Gemm", "n x", "y", transA=1)], 2, counts=[2])
    special = before("not-finite", [rms, product], 24, counts=[2] * 3)
    for feed, odd in zip(special.feeds, (np.nan, np.inf, 0), strict=True):
        feed["x"][0, 3:] = odd
    yield special


def every_tile():
    """tests/test_compiler.py checks that these reach all tiles, some of them only at a real GPU's limits."""
    at_default_limits = """1x20x12 7x20x12 1x4100x12 7x132x12 7x520x12 1100x20x12 3x20x396 63x1030x70
        13x20x8200 39x20x8200 260x520x260 130x1030x260 3100x20x396 39x132x8200 1500x60x1030
        8300x20x260 4100x20x1030"""
    at_higher_limits = """1100x132x12 130x260x260 1500x260x70 260x260x520 1100x520x70 390x260x520
        520x132x1030 520x20x4100 1100x260x260 47x520x3080"""
    for slow, shapes in enumerate((at_default_limits, at_higher_limits)):
        for shape in shapes.split():
            count, depth, columns = map(int, shape.split("x"))
            yield one(shape, "MatMul", {"a": noise(count, depth), "b": noise(depth, columns)}).expect(slow=bool(slow))
    const = {"b": u8(ramp(576, 48, 16) * 7 % 251), "scales": noise(576, 48)}
    packed = node("MatMulNBits", "a b scales", "y", domain="com.microsoft", K=1536, N=576, block_size=32)
    yield case("four-bits", [packed], {"a": noise(125, 1536)}, const=const).expect(slow=True)


def _quantised(name, depth, columns, bits, block, zeros=None, dtype=f32):
    rng, blocks = np.random.default_rng(depth), -(-depth // block)
    const = {
        "b": u8(rng.integers(0, 256, (columns, blocks, block * bits // 8))),
        "scales": dtype(noise(columns, blocks)),
    }
    if zeros:
        packed = u8(rng.integers(0, 256, (columns, -(-blocks * bits // 8))))
        const["zeros"] = packed if zeros == "packed" else dtype(noise(columns, blocks) + 8)
    attributes = {"domain": "com.microsoft", "K": depth, "N": columns, "bits": bits, "block_size": block}
    product = node("MatMulNBits", " ".join(["a", *const]), "y", **attributes)
    feeds = [{"a": dtype(noise(count, depth))} for count in (1, 37)]
    return case(name, [product], *feeds, const=const).expect(max_dispatches=1, max_compiles=1)


def four_bit():
    for width, columns in WIDTHS.items():
        yield _quantised(f"x{width}", 96, columns, 4, 32)
    yield _quantised("deep", 1536, 8, 4, 32)
    yield _quantised("ragged", 45, 8, 4, 16, "packed")
    yield _quantised("float-zeros", 64, 8, 4, 32, "float")
    yield _quantised("float16", 64, 12, 4, 32, dtype=f16)
    yield _quantised("two-bits", 64, 8, 2, 32)
    yield _quantised("eight-bits", 64, 8, 8, 32, "packed")
    const = {"table": u8(ramp(6, 32) * 7 % 256), "scales": noise(6, 2)}
    lookup = node("GatherBlockQuantized", "table ids scales", "y", domain="com.microsoft", bits=4, block_size=32)
    found = case("gather", [lookup], {"ids": i64([[5, 0, -1]])}, const=const)
    found.model.graph.output[0].type.tensor_type.elem_type = TensorProto.FLOAT
    yield found


def tied_embeddings():
    const = {"w": u8(ramp(40, 2, 16) * 7 % 256), "flat": i64([40, 32]), "scales": noise(40, 2)}
    blocks = {"domain": "com.microsoft", "bits": 4, "block_size": 32}
    nodes = [
        node("Reshape", "w flat", "table"),
        node("GatherBlockQuantized", "table ids scales", "h", **blocks),
        node("MatMulNBits", "h w scales", "y", K=64, N=40, **blocks),
    ]
    found = case("four-bits", nodes, {"ids": i64([[39, 0, -2, 7]])}, const=const, outputs="h y")
    for output in found.model.graph.output:
        output.type.tensor_type.elem_type = TensorProto.FLOAT
    yield found


def convolution():
    def layer(name, x, w, **attributes):
        nodes = [node("Conv", "x w b", "c", **attributes), node("Relu", "c", "y")]
        return case(name, nodes, {"x": noise(*x)}, const={"w": noise(*w), "b": noise(w[0])}).expect(max_dispatches=1)

    for width, channels in WIDTHS.items():
        yield layer(f"x{width}", (2, channels, 7, 6), (channels, channels, 3, 3), pads=[1, 1, 1, 1])
        yield layer(f"depthwise-x{width}", (2, channels, 7, 6), (channels, 1, 3, 3), group=channels, pads=[1, 0, 1, 2])
    yield layer("strided-dilated", (1, 3, 17, 12), (8, 3, 3, 2), strides=[2, 3], dilations=[2, 1], pads=[2, 0, 1, 1])
    yield layer("same-lower", (1, 4, 9, 8), (4, 4, 2, 4), strides=[2, 1], auto_pad="SAME_LOWER")
    yield layer("grouped", (2, 8, 5, 5), (12, 4, 3, 3), group=2).expect(max_dispatches=2)
    yield layer("multiplier", (1, 4, 9, 9), (8, 1, 7, 7), group=4, pads=[3, 3, 3, 3])
    yield layer("1d", (2, 5, 33), (6, 5, 4))
    yield layer("3d", (1, 2, 4, 5, 6), (3, 2, 2, 2, 3), pads=[1, 0, 1, 0, 1, 0])
    for name, window in (
        ("depthwise", node("Conv", "a taps", "b", group=136, pads=[1, 1, 1, 1])),
        ("strided", node("Conv", "a taps", "b", group=136, pads=[0, 0, 1, 1], strides=[2, 2])),
        ("pool", node("MaxPool", "a", "b", kernel_shape=[2, 3])),
    ):
        nodes = [node("Conv", "x wide", "a"), window, node("HardSwish", "b", "c"), node("Conv", "c narrow", "y")]
        const = {"wide": noise(136, 3, 1, 1), "taps": noise(136, 1, 3, 3), "narrow": noise(10, 136, 1, 1)}
        feeds = ({"x": noise(count, 3, 6, 7)} for count in (1, 0, 9))
        yield case(f"{name}-in-a-hook", nodes, *feeds, const=const).expect(max_dispatches=2, max_compiles=1)
    block = [
        node("Conv", "x w", "a", pads=[1, 1, 1, 1]),
        node("Conv", "a depthwise", "b", group=8, pads=[1, 1, 1, 1]),
        node("Conv", "b v", "c"),
        node("Add", "c a", "d"),
        node("MaxPool", "d", "e", kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1]),
        node("GlobalAveragePool", "e", "y"),
    ]
    const = {"w": noise(8, 3, 3, 3), "depthwise": noise(8, 1, 3, 3), "v": noise(8, 8, 1, 1)}
    feeds = [{"x": noise(*shape)} for shape in ((1, 3, 9, 9), (2, 3, 6, 11))]
    yield case("symbolic-block", block, *feeds, const=const).expect(max_dispatches=5, max_compiles=1)
