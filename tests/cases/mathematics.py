"""What onnx's node tests miss in the mathematical operators: odd and symbolic sizes, old opsets, empties, errors."""

import numpy as np
from onnx import TensorProto

from tests.cases.build import INF, NAN, case, f16, f32, i8, i32, i64, node, noise, one, ramp, u8


def _sizes(*shapes):
    return [{"x": noise(*shape)} for shape in shapes]


def _each(ops, inputs="x", **attributes):
    return [node(op, inputs, op, **attributes) for op in ops.split()]


def activations():
    nodes = _each("Elu Selu Celu LeakyRelu ThresholdedRelu HardSigmoid HardSwish Softplus Softsign Mish Shrink Sign")
    yield case("defaults", nodes, {"x": noise(67) * 4}, {"x": f32([-100, 100, 0])})
    yield case("alpha", _each("Elu Selu Celu LeakyRelu ThresholdedRelu HardSigmoid", alpha=0.7), {"x": noise(3, 5)})
    yield one("prelu", "PRelu", {"x": noise(2, 3, 5)}, {"slope": noise(3, 1)})
    yield one("shrink-integers", "Shrink", {"x": i32([-9, -2, 0, 3, 8])}, bias=1.5, lambd=2.0)
    yield case(
        "infinities",
        [node("IsInf", "x", "both"), node("IsInf", "x", "up", detect_negative=0)],
        {"x": f16([INF, -INF, NAN, 65504])},
    )
    for opset in (11, 13):
        nodes = _each("LogSoftmax Hardmax", axis=1)
        yield case(f"along-an-axis-{opset}", nodes, *_sizes((2, 3, 5), (3, 70, 5)), opset=opset).expect(max_compiles=1)
    yield one("log-softmax-masked", "LogSoftmax", {"x": f32([[0, -INF, 0, -3], [90, -90, 1, 2]])}).expect(
        max_dispatches=1
    )


def bits():
    for dtype in (u8, lambda values: np.array(values, np.uint32), lambda values: np.array(values, np.uint64)):
        x, y = dtype([[255], [129], [6]]), dtype([0, 1, 7])
        shifts = [node("BitShift", "x y", direction, direction=direction) for direction in ("LEFT", "RIGHT")]
        nodes = [*shifts, *_each("BitwiseAnd BitwiseOr BitwiseXor", "x y"), *_each("BitwiseNot Sign")]
        yield case(x.dtype.name, nodes, {"x": x, "y": y})
    yield case("int8", _each("BitwiseNot Sign"), {"x": i8([-128, -1, 0, 127])})


def reductions():
    nodes = _each("ReduceL1 ReduceL2 ReduceSumSquare ReduceLogSumExp", axes=[0, -1], keepdims=0)
    yield case("compound", nodes, *_sizes((3, 5, 7), (1, 2, 301)), opset=13).expect(max_compiles=1)
    yield case(
        "of-nothing",
        _each("ReduceL1 ReduceL2 ReduceLogSumExp ReduceLogSum ReduceMean", axes=[1]),
        {"x": noise(3, 0)},
        opset=13,
    )
    yield one("log-sum-exp-far-out", "ReduceLogSumExp", {"x": f32([[900, 899], [-900, -INF]])}, {"axes": i64([1])})
    yield one(
        "whole-norms", "ReduceL2", {"x": i32([[3, 4], [0, 0], [1, 1], [4095, 0], [20000, 21000]])}, {"axes": i64([1])}
    )
    fed_axes = [{"x": noise(2, 3, 4), "axes": i64(axes)} for axes in ([1], [0, -1], [2], [])]
    yield case("fed-axes-of-any-number", [node("ReduceSum", "x axes", "y")], *fed_axes)
    for last in (0, 1):
        nodes = _each("ArgMax ArgMin", axis=1, select_last_index=last, keepdims=last)
        feeds = [{"x": np.round(noise(*shape))} for shape in ((3, 1001, 2), (2, 1, 2), (5, 7, 2))]
        yield case(f"ties-{last}", nodes, *feeds).expect(max_compiles=1, max_dispatches=2)
    yield one("arg-of-infinities", "ArgMax", {"x": f32([[-INF, -INF], [0, INF]])}, axis=1)
    yield case("arg-of-nan", _each("ArgMax ArgMin", axis=1), {"x": f32([[NAN, 1, -1], [0, NAN, 2], [3, 1, NAN]])})
    yield one("arg-of-int64", "ArgMin", {"x": i64([2**40 + 1, 2**40, 2**41])})
    yield one("arg-of-nothing", "ArgMax", {"x": noise(2, 0)}, axis=1).expect(error="is empty")
    nodes = [node("CumSum", "x axis", f"y{e}{r}", exclusive=e, reverse=r) for e in (0, 1) for r in (0, 1)]
    yield case("running-sums", nodes, *_sizes((700, 3), (1, 3), (0, 3)), const={"axis": i32(0)}).expect(max_compiles=1)
    yield one("running-int64", "CumSum", {"x": i64([[2**40, -1, 2**33]])}, {"axis": i64(-1)})


def normalisations():
    images, scales = _sizes((2, 6, 3, 5), (1, 6, 9, 9)), {"scale": noise(6), "bias": noise(6, seed=1)}
    statistics = scales | {"mean": noise(6, seed=2), "variance": ramp(6) + 1}
    batch = "x scale bias mean variance"
    once = {"max_compiles": 1, "max_dispatches": 1}
    yield case("batch", [node("BatchNormalization", batch, "y")], *images, const=statistics).expect(**once)
    yield one("batch-of-vectors", "BatchNormalization", {"x": noise(5, 6)}, statistics, opset=9)
    each_place = {name: np.abs(noise(6, 3, seed=seed)) for seed, name in enumerate(statistics)}
    yield one("batch-not-spatial", "BatchNormalization", {"x": noise(2, 6, 3)}, each_place, opset=7, spatial=0)
    training = node("BatchNormalization", batch, "y m v", training_mode=1, momentum=0.7)
    yield case("batch-training", [training], *images, const=statistics)
    old_training = node("BatchNormalization", batch, "y m v own_mean own_inverse")
    yield case("batch-training-9", [old_training], images[0], const=statistics, opset=9)
    yield case("instance", [node("InstanceNormalization", "x scale bias", "y")], *images, const=scales).expect(**once)
    group = node("GroupNormalization", "x scale bias", "y", num_groups=3)
    yield case("group", [group], *images, const=scales).expect(max_compiles=1, max_dispatches=3)
    yield one("uneven-groups", "GroupNormalization", images[0], scales, num_groups=4).expect(error="no 4 groups")
    yield case("mean-variance", [node("MeanVarianceNormalization", "x", "y", axes=[2, 3])], *images)
    lp = [node("LpNormalization", "x", f"y{p}", p=p, axis=0) for p in (1, 2)]
    yield case("lp", lp, {"x": f32([[1, 0, -3], [2, 0, 4]])})
    yield case("lrn", [node("LRN", "x", "y", size=5, alpha=0.8, beta=0.6, bias=2.0)], *images).expect(**once)


def losses():
    feeds = [{"x": noise(n, 7, 3), "labels": i64(ramp(n, 3)) % 8 - 1} for n in (5, 33)]
    for reduction in ("none", "mean"):
        loss = node("SoftmaxCrossEntropyLoss", "x labels weights", "y", ignore_index=-1, reduction=reduction)
        yield case(reduction, [loss], *feeds, const={"weights": ramp(7) + 1}).expect(max_compiles=1)
    yield one("unknown-label", "NegativeLogLikelihoodLoss", feeds[0]).expect(error="labels must lie in")


def padding():
    for mode in ("constant", "reflect", "edge", "wrap"):
        pads = {"wide": i64([0, 2, 3, 1, 0, 2]), "cut": i64([0, -1, 2, 0, 1, -1])}
        nodes = [node("Pad", f"x {name}", f"y_{name}", mode=mode) for name in pads]
        yield case(mode, nodes, *_sizes((2, 4, 5), (3, 9, 8)), const=pads).expect(max_compiles=1)
    feeds = [{"x": noise(3, 6), "pads": i64(pads)} for pads in ([1, 2], [0, 5], [4, 0])]
    yield case(
        "fed-pads", [node("Pad", "x pads _ axes", "y", mode="reflect")], *feeds, const={"axes": i64([-1])}
    ).expect(max_compiles=1)
    yield one("attributes", "Pad", {"x": noise(2, 3)}, opset=7, pads=[1, 0, 0, 2], value=1.5)
    yield one("from-nothing", "Pad", {"x": u8([[], []])}, {"pads": i64([0, 1, 0, 2]), "value": u8(200)})
    yield one("nothing-to-repeat", "Pad", {"x": noise(2, 0)}, {"pads": i64([0, 1, 0, 1])}, mode="edge").expect(
        error="nothing to repeat"
    )
    yield one("cut-too-much", "Pad", {"x": noise(3)}, {"pads": i64([-2, -2])}).expect(error="negative")
    yield case(
        "centred", [node("CenterCropPad", "x shape", "y")], *_sizes((8, 2), (3, 9)), const={"shape": i64([5, 6])}
    ).expect(max_compiles=1)
    yield case(
        "tile", [node("Tile", "x times", "y")], *_sizes((2, 3), (5, 1), (0, 4)), const={"times": i64([2, 3])}
    ).expect(max_compiles=1)
    triangles = [node("Trilu", "x k", f"y{upper}", upper=upper) for upper in (0, 1)]
    yield case(
        "triangles", triangles, *({"x": noise(2, n, 5), "k": i64(k)} for n, k in ((3, 1), (7, -2), (1, 9)))
    ).expect(max_compiles=1)


def rearranging():
    nodes = [node("DepthToSpace", "x", mode, blocksize=3, mode=mode) for mode in ("DCR", "CRD")]
    yield case(
        "blocks",
        [*nodes, node("SpaceToDepth", "CRD", "back", blocksize=3)],
        *_sizes((2, 18, 3, 5), (1, 9, 4, 1)),
        outputs="DCR CRD back",
    ).expect(max_compiles=1)
    yield one("uneven-blocks", "SpaceToDepth", {"x": noise(1, 1, 4, 5)}, blocksize=2).expect(error="no multiple of 2")
    yield one("reverse", "ReverseSequence", {"x": noise(3, 5, 2), "n": i64([5, 0, 2])}, batch_axis=0, time_axis=1)
    yield one("reverse-too-much", "ReverseSequence", {"x": noise(3, 2), "n": i64([4, 1])}).expect(
        error="lengths must lie"
    )
    yield case("eye", [node("EyeLike", "x", "y", k=-1, dtype=TensorProto.INT64)], *_sizes((3, 5), (9, 2)))


def einsum():
    equations = {
        "bhqd,bhkd->bhqk": [(2, 3, 5, 4), (2, 3, 7, 4)],
        "ij,jk,kl,l": [(9, 2), (2, 11), (11, 3), (3,)],
        "...ij,...jk->...ki": [(2, 1, 3, 4), (1, 5, 4, 2)],
        "iij,jk->ki": [(3, 3, 4), (4, 5)],
        "i,j": [(3,), (5,)],
        "abc,cd->": [(2, 3, 4), (4, 5)],
        "bA,b->A": [(3, 2), (3,)],
        "ij,jk->ik": [(3, 0), (0, 2)],
    }
    for equation, shapes in equations.items():
        yield one(equation, "Einsum", {f"x{k}": noise(*shape) for k, shape in enumerate(shapes)}, equation=equation)
    feeds = [{"x": noise(b, n, 6)} for b, n in ((2, 5), (3, 17))]
    yield case("symbolic", [node("Einsum", "x x", "y", equation="bid,bjd->bij")], *feeds).expect(
        max_compiles=1, max_dispatches=1
    )
    yield one("int64", "Einsum", {"a": i64([[2**33, 1]]), "b": i64([[3], [5]])}, equation="ij,jk")
    yield one("unequal", "Einsum", {"a": noise(2, 3), "b": noise(4, 2)}, equation="ij,jk").expect(error="label j")


def determinants():
    yield case("any-size", [node("Det", "x", "y")], *_sizes((3, 1, 1), (2, 9, 9), (1, 4, 4))).expect(
        max_compiles=1, max_readbacks=1
    )
    yield one("pivots", "Det", {"x": f32([[[0, 1, 0], [0, 0, 2], [3, 0, 0]], [[0, 1, 2], [0, 3, 4], [0, 5, 6]]])})


def signals():
    for length in (1, 7, 131, 400, 1024):
        yield one(f"complex-{length}", "DFT", {"x": noise(2, length, 2)}, inverse=length % 2)
    yield one("real", "DFT", {"x": noise(2, 250, 3, 1)}, {"length": i64(256)}, opset=17, onesided=1)
    yield one("cut", "DFT", {"x": noise(2, 9, 1)}, {"length": i64(6)})
    for length in (8, 9):
        yield one(f"to-real-{length}", "DFT", {"x": noise(2, 5, 2)}, {"length": i64(length)}, inverse=1, onesided=1)
    yield case("any-length", [node("DFT", "x", "y")], *_sizes((1, 200, 1), (1, 131, 1), (1, 256, 1))).expect(
        max_compiles=1
    )
    yield one("long", "DFT", {"x": noise(1, 2**16, 1)}, onesided=1).expect(slow=True)
    frames = [node("HannWindow", "size", "window"), node("STFT", "x step window", "y")]
    yield case("frames", frames, *_sizes((1, 900, 1), (2, 400, 1)), const={"size": i64(400), "step": i64(160)}).expect(
        max_compiles=1
    )
    windows = _each("HannWindow HammingWindow BlackmanWindow", periodic=0)
    yield case("windows", windows, {"x": i64(9)}, {"x": i64(400)}).expect(max_compiles=1)
    mel = {"length": i64(400), "rate": i64(16000), "low": f32(20), "high": f32(7600)}
    yield one("mel-fed", "MelWeightMatrix", {"bands": i64(40)}, mel)
    nodes = [node("MelWeightMatrix", f"bands {' '.join(mel)}", "m"), node("MatMul", "x m", "y")]
    yield case("mel", nodes, {"x": noise(3, 201)}, const={"bands": i64(80), **mel}).expect(max_dispatches=1)


def experts():
    """onnxruntime lacks the operator, so its answer is for the same product spelled out."""
    weights = {"w": noise(5, 12, 7), "bias": noise(5, 7)}
    feeds = [{"x": noise(n, 12), "chosen": i64(np.abs(noise(n, 2)) * 2) % 5} for n in (41, 1)]
    spelled_out = [
        node("Gather", "w chosen", "own"),
        node("Einsum", "x own", "product", equation="mk,mskn->msn"),
        node("Gather", "bias chosen", "shift"),
        node("Add", "product shift", "y"),
    ]
    grouped = case("many-tiles", [node("GroupedMatMul", "x w chosen bias", "y")], *feeds, const=weights, opset=29)
    yield grouped.expect(reference=case("", spelled_out, *feeds, const=weights).model, max_compiles=1)
