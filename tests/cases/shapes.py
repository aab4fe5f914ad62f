"""Symbolic sizes: what must cost no new compile, what needs one, and what is an error."""

from onnx import TensorProto

from tests.cases.build import case, f32, i32, i64, node, noise, one, ramp


def _lengths(*sizes):
    return [{"x": noise(2, size, 6)} for size in sizes]


def stay_symbolic():
    chains = {
        "reshape": [
            node("Shape", "x", "s"),
            node("Gather", "s one", "n"),
            node("Concat", "n rest", "to", axis=0),
            node("Reshape", "x to", "y"),
        ],
        "slice-to-the-end": [node("Slice", "x one end one", "y")],
        "slice-backwards": [node("Slice", "x rest start one rest", "y")],
        "expand-as-torch-does": [
            node("Shape", "x", "s"),
            node("Equal", "s rest", "keep"),
            node("Where", "keep one s", "to"),
            node("Expand", "half to", "y"),
        ],
        "size-as-a-float": [
            node("Size", "x", "n"),
            node("Cast", "n", "f", to=TensorProto.FLOAT),
            node("Sqrt", "f", "r"),
            node("Div", "x r", "y"),
        ],
        "range": [node("Size", "x", "n"), node("Range", "zero n two", "y")],
        "shape-as-an-output": [node("Shape", "x", "y")],
        "concat": [node("Concat", "x x", "y", axis=1)],
    }
    const = {
        "one": i64([1]),
        "rest": i64([-1]),
        "end": i64([2**63 - 1]),
        "start": i64([-(2**63)]),
        "half": f32(0.5),
        "zero": i64(0),
        "two": i64(2),
    }
    for name, nodes in chains.items():
        used = {key: array for key, array in const.items() if any(key in each.input for each in nodes)}
        yield case(name, nodes, *_lengths(5, 1, 8), const=used).expect(max_compiles=1, max_readbacks=1)
    feeds = [{"x": ramp(24), "to": i64(shape)} for shape in ([2, 12], [4, 6], [3, 8])]
    yield case("fed-shape", [node("Reshape", "x to", "y")], *feeds).expect(max_compiles=1, max_readbacks=1)


def failed_guards():
    pairs = ((3, 3), (1, 4), (5, 1), (2, 2), (1, 6))
    yield case("broadcast", [node("Add", "a b", "y")], *({"a": ramp(m), "b": ramp(n)} for m, n in pairs)).expect(
        max_compiles=3
    )
    feeds = [{"x": ramp(2, 3, 4), "to": i64(shape)} for shape in ([6, 4], [-1, 2], [0, 12], [8, 3])]
    yield case("special-sizes", [node("Reshape", "x to", "y")], *feeds)
    feeds = [{"x": ramp(2, 3), "axes": i64([axis])} for axis in (0, 1, -1)]
    yield case("fed-axes", [node("ReduceSum", "x axes", "y")], *feeds)
    yield case(
        "fed-bounds",
        [node("Slice", "x a b", "y")],
        *({"x": ramp(9), "a": i64([a]), "b": i64([b])} for a, b in ((1, 4), (-3, 2**63 - 1), (7, 2))),
    )


def computed_sizes():
    nodes = [node("ReduceMax", "n", "most"), node("Slice", "x zero most", "cut"), node("Neg", "cut", "y")]
    feeds = [{"x": ramp(9), "n": i64([top] * 70)} for top in (3, 0, -2, 50)]
    yield case("slice", nodes, *feeds, const={"zero": i64([0])}).expect(max_compiles=1, max_readbacks=2)


def errors():
    table = {"table": ramp(5, 2)}
    lookup = node("Gather", "table i", "y")
    yield case("fed-index", [lookup], {"i": i64([1, 5])}, const=table).expect(error=r"Gather.*\[-5, 4\]")
    yield case("index-past-32-bits", [lookup], {"i": i64([2**32])}, const=table).expect(error=r"Gather.*\[-5, 4\]")
    computed = [node("Mul", "j j", "i"), lookup]
    yield case("computed-index", computed, {"j": i32([1, 3])}, const=table).expect(error=r"Gather.*\[-5, 4\]")
    feeds = [{"a": ramp(m), "b": ramp(n)} for m, n in ((2, 2), (3, 4))]
    yield case("broadcast", [node("Add", "a b", "y")], *feeds).expect(error="Add.*do not broadcast.*= 3.*= 4")
    for op in ("Sigmoid", "Sqrt", "Softmax"):
        yield one(f"{op.lower()}-of-integers", op, {"x": i32([1, 2])}).expect(error=f"InvalidModel: {op}.*int32")
    unknown = [node("Frobnicate", "x", "a", domain="com.example"), node("Twiddle", "a", "y", domain="com.example")]
    yield case("unsupported", unknown, {"x": ramp(2)}).expect(error="Frobnicate.*Twiddle")


def passing_through():
    nodes = [
        node("Identity", "x", "same"),
        node("Identity", "w", "weight"),
        node("Relu", "x", "a"),
        node("Identity", "a", "b"),
    ]
    yield case("outputs-that-alias", nodes, {"x": noise(3)}, const={"w": noise(300)}, outputs="same weight a b")
    yield case("split", [node("Split", "x", "a b c", axis=1, num_outputs=3)], {"x": ramp(2, 7)})
    yield case(
        "squeeze-flatten", [node("Squeeze", "x", "s"), node("Flatten", "s", "y", axis=-1)], {"x": ramp(2, 1, 3, 4)}
    )
