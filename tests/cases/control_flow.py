"""The steps of a plan that are not dispatches: shapes that depend on data, branches, loops, and work on the host."""

from onnx import TensorProto

from tests.cases.build import case, f32, f64, flags, graph, i64, if_else, node, noise, ramp, value

_ITERATION = [value("i", "int64", []), value("going", "bool", [])]


def data_dependent_shapes():
    pick = [
        node("Greater", "x zero", "positive"),
        node("NonZero", "positive", "places"),
        node("Reshape", "places flat", "rows"),
        node("Gather", "table rows", "picked"),
        node("MatMul", "picked w", "y"),
        node("Shape", "y", "shape"),
    ]
    const = {"zero": f32(0), "flat": i64([-1]), "table": noise(6, 8), "w": noise(8, 4)}
    feeds = ([1, -1, 2, 0, 3, -2], [1] * 6, [-1] * 6, [0, 0, 0, 0, 0, 5])
    picking = case("nonzero-feeds-matmul", pick, *({"x": f32(x)} for x in feeds), const=const, outputs="y shape")
    yield picking.expect(compiles_end_after=1)
    # More elements than one workgroup counts, and a coordinate for each of three axes.
    yield case(
        "nonzero-coordinates",
        [node("Relu", "x", "some"), node("NonZero", "some", "places"), node("Add", "places one", "y")],
        *({"x": noise(3, rows, 11)} for rows in (37, 2)),
        const={"one": i64(1)},
    )


def branches():
    both_ways = [{"c": flags(c), "x": noise(2, 3, seed=seed)} for seed, c in enumerate((True, False, True))]
    yield case(
        "captured-values",
        [
            node("Exp", "x", "outer"),
            if_else("c", "chosen", [node("Add", "outer x", "sum")], [node("MatMul", "outer w", "product")]),
            node("Sub", "chosen outer", "y"),
        ],
        *both_ways,
        const={"w": noise(3, 3)},
    )
    yield case(
        "differing-shapes",
        [
            if_else("c", "chosen", [node("Concat", "x x", "twice", axis=0)], [node("Transpose", "x", "turned")]),
            node("Softmax", "chosen", "y"),
        ],
        *both_ways,
    )
    yield case(
        "computed-condition",
        [
            node("ReduceSum", "x", "total", keepdims=0),
            node("Greater", "total zero", "c"),
            if_else("c", "y", [node("Sqrt", "x", "root")], [node("Neg", "x", "negated")]),
        ],
        *({"x": sign * ramp(size)} for sign, size in ((1, 5), (-1, 5), (-1, 3), (1, 9))),
        const={"zero": f32(0)},
    ).expect(compiles_end_after=2)


def loops():
    keep_going = node("Identity", "going", "again")
    state = [*_ITERATION, value("h", "float32", [2, 4])]
    recur = [keep_going, node("MatMul", "h w", "mixed"), node("Tanh", "mixed", "next")]

    def counted(*counts):
        return ({"n": i64(n), "x": noise(2, 4, seed=n)} for n in counts)

    const = {"w": noise(4, 4), "yes": flags(True)}
    repeat = [node("Loop", "n yes x", "y", body=graph(recur, "again next", state))]
    yield case("trip-count", repeat, *counted(3, 1, 6), const=const).expect(compiles_end_after=1)
    yield case("zero-iterations", repeat, *counted(0, 2, 0), const=const)

    double = [
        node("Add", "h h", "next"),
        node("ReduceMax", "next", "largest", keepdims=0),
        node("Less", "largest limit", "again"),
    ]
    yield case(
        "condition",
        [node("Loop", "_ start x", "y", body=graph(double, "again next", state))],
        *({"start": flags(start), "x": ramp(2, 4) * scale} for start, scale in ((1, 1), (1, 30), (0, 1), (1, 0.01))),
        const={"limit": f32(100)},
    )

    append = [
        keep_going,
        node("ReduceSum", "rows first", "total"),
        node("Cast", "i", "count", to=TensorProto.FLOAT),
        node("Add", "total count", "row"),
        node("Concat", "rows row", "longer", axis=0),
    ]
    growing = graph(append, "again longer", [*_ITERATION, value("rows", "float32", ["length", 4])])
    yield case(
        "growing-value",
        [node("Loop", "n yes x", "grown", body=growing), node("Abs", "grown", "y")],
        *counted(3, 0, 5),
        const={"first": i64([0]), "yes": flags(True)},
    ).expect(compiles_end_after=1)

    record = [*recur, node("Neg", "next", "seen"), node("Mul", "i i", "square")]
    yield case(
        "scan-outputs",
        [
            node("Loop", "n yes x", "last history squares", body=graph(record, "again next seen square", state)),
            node("Exp", "history", "y"),
        ],
        *counted(4, 1, 0, 9),
        const=const,
    )


def host_steps():
    feeds = [{"x": noise(rows, 4)} for rows in (3, 5, 3)]
    # Adding and removing 2**30 keeps the value in float64, and would wipe it out in float32.
    yield case(
        "float64",
        [
            node("MatMul", "x w", "h"),
            node("Cast", "h", "wide", to=TensorProto.DOUBLE),
            node("Add", "wide large", "shifted"),
            node("Sub", "shifted large", "restored"),
            node("Cast", "restored", "narrow", to=TensorProto.FLOAT),
            node("Add", "narrow h", "sum"),
            node("Softmax", "sum", "y"),
        ],
        *feeds,
        const={"w": noise(4, 6), "large": f64(2**30)},
    ).expect(cpu_ops=("Cast", "Add", "Sub"), compiles_end_after=1)
    yield case(
        "forced-node",
        [node("MatMul", "x w", "h"), node("Tanh", "h", "t", name="middle"), node("Mul", "t h", "y")],
        *feeds,
        const={"w": noise(4, 6)},
    ).expect(provider_options={"forceCpuNodeNames": ["middle"]}, cpu_ops=("Tanh",), compiles_end_after=1)
