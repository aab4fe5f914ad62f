"""Sequences, optionals and maps: as feeds, as outputs, and through branches and loops."""

import itertools

import numpy as np
from onnx import TensorProto, helper

from tests.cases.build import case, f32, f64, flags, graph, i64, if_else, node, noise, ramp, value
from tests.cases.harness.format import Case

_ITERATION = [value("i", "int64", []), value("going", "bool", [])]
_FLOATS = helper.make_tensor_type_proto(TensorProto.FLOAT, None)
_SEQUENCE = helper.make_sequence_type_proto(_FLOATS)
_COMPUTED_CONDITION = [node("ReduceSum", "x", "total", keepdims=0), node("Cast", "total", "c", to=TensorProto.BOOL)]


def _typed(name, nodes, inputs, outputs, *feeds, const=None):
    """A case whose inputs and outputs are given as TypeProtos, by name."""
    body = graph(nodes, "", [helper.make_value_info(*each) for each in inputs.items()], const)
    body.output.extend(helper.make_value_info(*each) for each in outputs.items())
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", 3)]
    return Case(name, helper.make_model(body, opset_imports=opsets, ir_version=10), list(feeds))


def fed_sequences():
    nodes = [node("SequenceInsert", "s x zero", "longer"), node("SequenceAt", "longer last", "y")]
    lists = ([noise(2, 3), noise(5), f32(7)], [], [noise(4, 1), noise(0), f32(1)])
    feeds = ({"s": items, "x": noise(3)} for items in lists)
    types = {"s": _SEQUENCE, "x": _FLOATS}, {"longer": _SEQUENCE, "y": _FLOATS}
    yield _typed("mixed-ranks", nodes, *types, *feeds, const={"zero": i64(0), "last": i64(-1)}).expect(max_compiles=3)
    long = ({"s": [noise(k % 3, 2, seed=k) for k in range(n)], "x": noise(1, 2)} for n in (9, 300, 40))
    joining = [*nodes, node("ConcatFromSequence", "longer", "joined", axis=0)]
    outputs = types[1] | {"joined": _FLOATS}
    yield _typed("long", joining, types[0], outputs, *long, const={"zero": i64(0), "last": i64(-1)}).expect(
        max_compiles=1
    )
    for name, items in {"bool": [flags([1, 0, 1]), flags([1])] * 5, "half": [np.float16([1, 2, 3])]}.items():
        element = helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(items[0].dtype), None)
        kind = helper.make_sequence_type_proto(element)
        yield _typed(name, [node("Identity", "s", "t")], {"s": kind}, {"t": kind}, {"s": items})
    kind = helper.make_sequence_type_proto(helper.make_tensor_type_proto(TensorProto.STRING, None))
    words = {"s": [np.array(each, object) for each in (["a", "b"], [["c"]], ["d"])]}
    yield _typed("strings", [node("SequenceErase", "s", "t")], {"s": kind}, {"t": kind}, words).expect(
        cpu_ops=("SequenceErase",)
    )
    identity = [node("Identity", "s", "t")], {"s": _SEQUENCE}, {"t": _SEQUENCE}
    yield _typed("not-a-list", *identity, {"s": noise(2)}).expect(
        error="InvalidArgument.*'s' must be (a list|an array)"
    )
    yield _typed("wrong-item", *identity, {"s": [i64([1])]}).expect(error="InvalidArgument.*has type int64")
    yield _typed("into-relu", [node("Relu", "s", "t")], *identity[1:], {"s": []}).expect(error="only tensors")


def splitting():
    feeds = [{"x": noise(2, n, 3)} for n in (7, 4, 1, 90)]
    uses = [
        node("SequenceAt", "s last", "item"),
        node("SequenceLength", "s", "length"),
        node("ConcatFromSequence", "s", "joined", axis=1),
    ]
    const = {"last": i64(-1), "three": i64(3)}
    splits = {
        "squeezed": node("SplitToSequence", "x", "s", axis=1, keepdims=0),
        "kept": node("SplitToSequence", "x", "s", axis=-2),
        "last-is-short": node("SplitToSequence", "x three", "s", axis=1),
    }
    for name, split in splits.items():
        outputs = "s item length joined"
        yield case(name, [split, *uses], *feeds, const=const, outputs=outputs).expect(max_compiles=1)
        yield case(f"{name}-static", [split, *uses], feeds[0], const=const, outputs=outputs).expect(max_readbacks=1)
    sized = [node("SplitToSequence", "x sizes", "s", axis=1), *uses]
    by_feed = ({"x": noise(2, 7, 3), "sizes": i64(sizes)} for sizes in ([2, 0, 5], [7], [0, 1, 1, 4, 1]))
    yield case("fed-sizes", sized, *by_feed, const=const, outputs="s item joined").expect(max_compiles=1)
    stack = [splits["last-is-short"], node("ConcatFromSequence", "s", "y", axis=2, new_axis=1)]
    yield case("stacked", stack, *({"x": noise(2, n, 3)} for n in (6, 3)), const=const)
    yield case("stacked-unequal", stack, *feeds[:2], const=const).expect(error="sizes of axis 1 differ")
    edits = [
        splits["last-is-short"],
        node("SequenceInsert", "s x at", "longer"),
        node("SequenceErase", "longer zero", "y"),
    ]
    placed = [feed | {"at": i64(at)} for feed, at in zip(feeds, (2, -1, 1, 11), strict=True)]
    yield case("edited", edits, *placed, const=const | {"zero": i64(0)})
    outside = [placed[0], feeds[1] | {"at": i64(3)}]
    yield case("edited-outside", edits, *outside, const=const | {"zero": i64(0)}).expect(error="outside a sequence")
    body = graph([node("Add", "item x", "sum"), node("Shape", "item", "shape")], "sum shape", [_item("item")])
    mapped = [splits["kept"], node("SequenceMap", "s", "sums shapes", body=body)]
    yield case("mapped", mapped, *feeds).expect(max_compiles=1, max_readbacks=1)
    body = graph([node("Concat", "item x", "longer", axis=1)], "longer", [_item("item")])
    mapped = [splits["last-is-short"], node("SequenceMap", "s", "y", body=body)]
    yield case("mapped-unevenly", mapped, *feeds[:3], const=const).expect(max_compiles=1)


def _item(name):
    return helper.make_value_info(name, _FLOATS)


def through_control_flow():
    def collecting(item):
        nodes = [node("Identity", "going", "again"), *item, node("SequenceInsert", "so_far item", "longer")]
        body = graph(nodes, "again longer", [*_ITERATION, helper.make_value_info("so_far", _SEQUENCE)])
        return [node("SequenceEmpty", "", "none"), node("Loop", "n yes none", "s", body=body)]

    const = {"yes": flags(True), "zero": i64([0]), "one": i64(1)}
    feeds = [{"n": i64(n), "x": noise(5, 2)} for n in (3, 5, 1)]
    rows = [*collecting([node("Gather", "x i", "item")]), node("ConcatFromSequence", "s", "y", axis=1, new_axis=1)]
    yield case("collected-rows", rows, *feeds, const=const).expect(max_compiles=1, max_readbacks=1)
    prefix = collecting([node("Unsqueeze", "i zero", "end"), node("Slice", "x zero end", "item")])
    uses = [node("ConcatFromSequence", "s", "y", axis=0), node("SequenceAt", "s one", "second")]
    yield case("collected-prefixes", prefix + uses, *feeds[:2], const=const, outputs="s y second")
    yield case("collected-nothing", prefix, feeds[0], feeds[0] | {"n": i64(0)}, const=const)

    both_ways = [{"x": ramp(2, 3) * scale} for scale in (1, 0, 2)]
    pair, single = [node("SequenceConstruct", "x x", "pair")], [node("SequenceConstruct", "total", "single")]
    yield case("branch-lengths", [*_COMPUTED_CONDITION, if_else("c", "y", pair, single)], *both_ways)
    some, none = [node("Optional", "x", "some")], [node("Optional", "", "none", type=_FLOATS)]
    maybe = [*_COMPUTED_CONDITION, if_else("c", "y", some, none), node("OptionalHasElement", "y", "has")]
    yield case("branch-optional", maybe, *both_ways, outputs="y has").expect(max_compiles=1)
    forced = [*maybe[:-1], node("OptionalGetElement", "y", "z")]
    yield case("branch-optional-empty", forced, *both_ways).expect(error="InvalidArgument.*optional is empty")

    # A position that only the run knows, in a sequence that is a list while lowering.
    position = [node("ReduceSum", "k", "at", keepdims=0), node("Concat", "x x", "twice", axis=0)]
    pick = [*position, node("SequenceConstruct", "x twice x", "s"), node("SequenceAt", "s at", "y")]
    yield case("computed-position", pick, *({"x": f64(noise(2, 3)), "k": i64([k, 0])} for k in (1, -3))).expect(
        cpu_ops=("Concat", "SequenceAt")
    )


def optionals():
    maybe = helper.make_optional_type_proto(_FLOATS)
    taken, zeros = [node("OptionalGetElement", "o", "taken")], [node("Constant", "", "zeros", value_floats=[0.0])]
    nodes = [node("OptionalHasElement", "o", "c"), if_else("c", "y", taken, zeros), node("Identity", "o", "same")]
    feeds = ({"o": each} for each in (noise(2, 2), None, noise(3, 1)))
    yield _typed("fed", nodes, {"o": maybe}, {"y": _FLOATS, "same": maybe}, *feeds).expect(max_compiles=2)


def _ml(op, inputs, outputs, **attributes):
    return node(op, inputs, outputs, domain="ai.onnx.ml", **attributes)


def _map(key, element):
    return helper.make_map_type_proto(key, helper.make_tensor_type_proto(element, []))


def maps():
    labels = {"int64s": (TensorProto.INT64, [7, -2, 30]), "strings": (TensorProto.STRING, ["cat", "__proto__", "é"])}
    for name, (key, names) in labels.items():
        zipped = [_ml("ZipMap", "x", "y", **{f"classlabels_{name}": names})]
        types = {"x": _FLOATS}, {"y": helper.make_sequence_type_proto(_map(key, TensorProto.FLOAT))}
        feeds = ({"x": noise(*shape)} for shape in ((2, 3), (0, 3), (3,)))
        yield _typed(f"zip-{name}", zipped, *types, *feeds).expect(cpu_ops=("ZipMap",) * (name == "strings"))
        vectorizer = [_ml("DictVectorizer", "m", "y", **{f"{name[:-1]}_vocabulary": names})]
        feeds = ({"m": each} for each in ({names[2]: 1.5, names[0]: -1.0}, {names[1]: 2.0}))
        types = {"m": _map(key, TensorProto.FLOAT)}, {"y": _FLOATS}
        yield _typed(f"vectorize-{name}", vectorizer, *types, *feeds).expect(cpu_ops=("DictVectorizer",))
    for form in ("DENSE", "SPARSE"):
        for target in ("FLOAT", "INT64", "STRING"):
            cast = [_ml("CastMap", "m", "y", cast_to=f"TO_{target}", map_form=form, max_map=5)]
            result = helper.make_tensor_type_proto(getattr(TensorProto, target), None)
            types = {"m": _map(TensorProto.INT64, TensorProto.FLOAT)}, {"y": result}
            feed = {"m": {3: 1.5, 0: -2.25, 9: 4.0}}
            yield _typed(f"cast-{form}-{target}", cast, *types, feed).expect(cpu_ops=("CastMap",))


def _random_edits(random, start, depth, names):
    """Nodes that turn the sequence `start` into another that is no shorter, and the name of that."""
    nodes, current = [], start
    for _ in range(random.integers(1, 4)):
        new, item, again = next(names), next(names), next(names)
        place = random.choice(["zero", "last", "computed"])
        step = random.choice(["insert", "replace", "map", *["if", "loop"] * depth])
        if step == "insert":
            source = random.choice(["x", "doubled", "row"])
            nodes.append(node("SequenceInsert", f"{current} {source} {random.choice([place, ''])}", new))
        elif step == "replace":
            nodes += [node("SequenceAt", f"{current} {place}", item), node("SequenceErase", f"{current} zero", again)]
            nodes.append(node("SequenceInsert", f"{again} {item}", new))
        elif step == "map":
            body = graph([node("Concat", f"{item} row", again, axis=0)], again, [_item(item)])
            nodes.append(node("SequenceMap", current, new, body=body))
        elif step == "if":
            nodes.append(if_else("c", new, *(_random_edits(random, current, depth - 1, names)[0] for _ in "ab")))
        else:
            inner, result = _random_edits(random, item, depth - 1, names)
            counters = [value(f"i_{item}", "int64", []), value(f"going_{item}", "bool", [])]
            inputs = [*counters, helper.make_value_info(item, _SEQUENCE)]
            body = graph([*inner, node("Identity", f"going_{item}", again)], f"{again} {result}", inputs)
            nodes.append(node("Loop", f"n yes {current}", new, body=body))
        current = new
    return nodes, current


def random_programs():
    prelude = [*_COMPUTED_CONDITION, node("Cast", "c", "flag", to=TensorProto.INT64), node("Neg", "flag", "computed")]
    prelude += [node("Concat", "x x", "doubled", axis=0), node("SequenceConstruct", "x", "s")]
    const = {"zero": i64(0), "last": i64(-1), "yes": flags(True), "row": noise(1, 2)}
    feeds = [{"x": ramp(rows, 2) * scale, "n": i64(n)} for rows, scale, n in ((2, 1, 2), (1, 0, 1), (3, 1, 0))]
    for seed in range(12):
        nodes, result = _random_edits(np.random.default_rng(seed), "s", 2, (f"v{k}" for k in itertools.count()))
        nodes = [*prelude, *nodes, node("ConcatFromSequence", result, "joined", axis=0)]
        yield case(f"{seed}", nodes, *feeds, const=const, outputs=f"{result} joined").expect(slow=seed not in (1, 3))
