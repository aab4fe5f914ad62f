"""Functions, Scan, the odd corners of If and Loop, and the rarer ways in which a file gives its weights."""

from dataclasses import replace

import numpy as np
from onnx import AttributeProto, TensorProto, helper, numpy_helper

from tests.cases.build import case, f16, f32, f64, flags, graph, i8, i64, if_else, node, noise, one, ramp, value

_ITERATION = [value("i", "int64", []), value("going", "bool", [])]
_OPSETS = [helper.make_opsetid("", 21), helper.make_opsetid("local", 1)]


def _call(op, inputs, outputs, **attributes):
    return node(op, inputs, outputs, domain="local", **attributes)


def _function(name, inputs, outputs, nodes, **details):
    return helper.make_function("local", name, inputs.split(), outputs.split(), nodes, _OPSETS, **details)


def _referring(made, **references):
    """Each keyword is an attribute of the node, with (the function's attribute, its type)."""
    made.attribute.extend(
        AttributeProto(name=name, ref_attr_name=outer, type=kind) for name, (outer, kind) in references.items()
    )
    return made


def _with_functions(made, *definitions):
    made.model.functions.extend(definitions)
    return made


def functions():
    feeds = [{"x": noise(rows, 4)} for rows in (3, 5)]
    factor = _referring(node("Constant", "", "k"), value_float=("factor", AttributeProto.FLOAT))
    default = [helper.make_attribute("factor", 2.0)]
    scale = _function("Scale", "x", "y", [factor, node("Mul", "x k", "y")], attribute_protos=default)
    inner = _referring(_call("Scale", "x", "h"), factor=("by", AttributeProto.FLOAT))
    outer = _function("Outer", "x", "y", [inner, node("Tanh", "h", "y")], attributes=["by"])
    nodes = [_call("Outer", "x", "h", by=0.5), _call("Scale", "h", "k"), _call("Scale", "k", "y", factor=-3.0)]
    yield _with_functions(case("nested", nodes, *feeds), scale, outer).expect(max_dispatches=1)

    softmax = _referring(node("Softmax", "x", "y"), axis=("along", AttributeProto.INT))
    soft = _function("Soft", "x", "y", [softmax], attributes=["along"])
    nodes = [_call("Soft", "x", "y"), _call("Soft", "x", "z", along=0)]
    yield _with_functions(case("attribute-left-out", nodes, *feeds), soft)
    nodes = [_call("Soft", "x", "y", along=7, name="caller")]
    yield _with_functions(case("blame", nodes, *feeds), soft).expect(error="'caller'.*Softmax.*axis 7")

    product = _function("Product", "a b c", "y", [node("Gemm", "a b c", "y", transB=1)])
    nodes = [_call("Product", "x x", "y"), _call("Product", "x x y", "z")]
    yield _with_functions(case("input-left-out", nodes, *feeds), product)

    overloads = [_function("F", "x", "y", [node(op, "x", "y")], overload=op) for op in ("Exp", "Neg")]
    nodes = [_call("F", "x", "h", overload="Neg"), _call("F", "h", "y", overload="Exp")]
    yield _with_functions(case("overloads", nodes, *feeds), *overloads)

    positive = [node("ReduceSum", "x", "total", keepdims=0), node("Cast", "total", "c", to=TensorProto.BOOL)]
    choice = if_else("c", "y", [factor, node("Mul", "x k", "scaled")], [node("Exp", "x", "ones")])
    chooser = _function("Choose", "x", "y", [*positive, choice], attributes=["factor"])
    both_ways = ({"x": ramp(3) * k} for k in (1, 0))
    yield _with_functions(case("subgraph", [_call("Choose", "x", "y", factor=4.0)], *both_ways), chooser)

    calling = case("recursive", [_call("Again", "x", "y")], *feeds)
    again = _function("Again", "x", "y", [_call("Again", "x", "y")])
    yield _with_functions(calling, again).expect(error="InvalidModel.*calls itself")
    yield case("undefined", [_call("Nothing", "x", "y")], *feeds).expect(error="Unsupported.*local.Nothing")


def branches():
    squeezing = [
        node("Shape", "x", "rows", end=1),
        node("Equal", "rows one", "c"),
        if_else("c", "h", [node("Squeeze", "x zero", "vector")], [node("Identity", "x", "matrix")]),
        node("Softmax", "h", "y"),
    ]
    const = {"one": i64([1]), "zero": i64([0])}
    feeds = ({"x": noise(rows, 4)} for rows in (1, 3, 1, 6))
    yield case("rank-from-size", squeezing, *feeds, const=const).expect(max_compiles=2, max_dispatches=1)

    computed = [node("ReduceSum", "k", "total", keepdims=0), node("Cast", "total", "c", to=TensorProto.BOOL)]
    unfit = [*computed, if_else("c", "y", [node("Reshape", "x five", "odd")], [node("Reshape", "x flat", "even")])]
    const = {"five": i64([5]), "flat": i64([-1])}
    feeds = [{"k": f32([k]), "x": noise(n, 1)} for k, n in ((0, 4), (1, 5), (0, 6))]
    yield case("unfit-arm-not-taken", unfit, *feeds, const=const)
    wrong = [*feeds, feeds[0] | {"k": f32([1])}]
    yield case("unfit-arm-taken", unfit, *wrong, const=const).expect(error="InvalidArgument.*Reshape")
    ranks = [*computed, if_else("c", "y", [node("Identity", "x", "same")], [node("Reshape", "x flat", "even")])]
    yield case("rank-from-data", ranks, *feeds, const=const).expect(error="Unsupported.*rank, 2 or 1")

    # As a merged decoder: its first step makes the cache, and the others extend it.
    decoder = [
        if_else("cached", "present", [node("Concat", "past new", "longer", axis=1)], [node("Neg", "new", "first")])
    ]
    steps = [{"cached": flags([step > 0]), "past": noise(2, step, 64), "new": noise(2, 1, 64)} for step in range(9)]
    merged = case("merged-decoder", decoder, *steps)
    later = [{name: step[name] for name in ("cached", "new")} for step in merged.feeds[1:]]
    yield replace(merged, feeds=[merged.feeds[0], *later]).expect(
        carry={"present": "past"}, max_compiles=2, max_readbacks=0, max_dispatches=1
    )


def loops():
    """What a loop carries and stacks need not be a whole word wide, nor on the GPU."""
    samples = {"half": f16([1, 2, 3]), "byte": i8([-1]), "bool": flags([1, 0, 1]), "double": f64([0.1, 2])}
    for name, x in (samples | {"string": np.array(["a", "bc"], object)}).items():
        nodes = [node("Identity", "going", "again"), node("Identity", "x", "next"), node("Identity", "h", "seen")]
        body = graph(nodes, "again next seen", [*_ITERATION, value("h", x.dtype, x.shape)])
        counts = (2, 1) if name == "string" else (3, 1, 6)  # onnxruntime loses the strings of a third iteration
        feeds = ({"n": i64(n), "x": x} for n in counts)
        const = {"yes": flags(True), "start": x[::-1]}
        yield case(name, [node("Loop", "n yes start", "last all", body=body)], *feeds, const=const).expect(
            cpu_ops=("Loop", "Identity") * (name in ("double", "string"))
        )


def unrolled_loops():
    """Only straight code can change a rank in each iteration."""
    nodes = [node("Identity", "going", "again"), node("Unsqueeze", "h zero", "next"), node("Mul", "i i", "square")]
    body = graph(nodes, "again next square", [*_ITERATION, value("h", "float32")])
    const = {"yes": flags(True), "zero": i64([0])}
    feeds = [{"n": i64(n), "x": noise(2)} for n in (3, 1)]
    yield case("fed-count", [node("Loop", "n yes x", "y squares", body=body)], *feeds, const=const)
    computed = [node("ReduceMax", "n", "count", keepdims=0), node("Loop", "count yes x", "y squares", body=body)]
    yield case("computed-count", computed, feeds[0] | {"n": i64([1, 2])}, const=const).expect(
        error="Unsupported.*Loop.*rank, 1 or 2"
    )


def scans():
    state = [value("h", "float32", [4]), value("a", "float32", [4]), value("b", "float32", [4])]
    step = [node("Mul", "h a", "kept"), node("Add", "kept b", "next"), node("Less", "next a", "below")]
    body = graph([*step, node("Neg", "next", "seen")], "next seen below", state)
    feeds = [{"h0": noise(4), "xs": noise(4, n), "ys": noise(n, 4)} for n in (5, 1, 3)]
    ways = {"scan_input_axes": [-1, 0], "scan_input_directions": [0, 1]}
    ways |= {"scan_output_axes": [1, 0], "scan_output_directions": [1, 0]}
    scan = [node("Scan", "h0 xs ys", "last seen_all below_all", body=body, num_scan_inputs=2, **ways)]
    yield case("axes-and-directions", scan, *feeds).expect(max_compiles=1, max_readbacks=1)
    uneven = feeds[0] | {"ys": noise(2, 4)}
    yield case("lengths-differ", scan, uneven).expect(error="lengths of the scanned inputs differ")

    body = graph([*step[:2], node("Neg", "next", "seen")], "next seen", state)
    batched = [node("Scan", "lengths h0 xs ys", "last seen_all", body=body, num_scan_inputs=2, directions=[1, 0])]
    feeds = [
        {"lengths": i64(n), "h0": noise(len(n), 4), "xs": noise(len(n), 3, 4), "ys": noise(len(n), 3, 4, seed=1)}
        for n in ([3, 1], [2, 2, 3])
    ]
    yield case("opset-8", batched, *feeds, opset=8).expect(max_compiles=1)


def weights():
    values = numpy_helper.from_array(f32([1, 2, 3]), "w")
    for name, places in {"positions": i64([0, 4, 5]), "coordinates": i64([[0, 1], [1, 0], [1, 2]])}.items():
        sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(places), [2, 3])
        made = case(f"sparse-{name}", [node("Add", "x w", "y")], {"x": noise(2, 3)})
        made.model.graph.sparse_initializer.append(sparse)
        yield made
    constant = [node("Constant", "", "w", sparse_value=sparse), node("Add", "x w", "y")]
    yield case("sparse-constant", constant, {"x": noise(2, 3)})
    constant[0].attribute[0].sparse_tensor.dims[1] = 2
    yield case("sparse-outside", constant, {"x": noise(2, 2)}).expect(error="InvalidModel.*sparse tensor 'w'")

    made = one("overridden", "Add", {"x": noise(3), "w": noise(3, seed=1)})
    made.model.graph.initializer.append(numpy_helper.from_array(ramp(3), "w"))
    yield replace(made, feeds=[{"x": noise(3)}, made.feeds[0], {"x": noise(3)}])
