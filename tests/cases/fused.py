"""The float operators that onnxruntime's optimiser emits, other than attention."""

from tests.cases.build import case, f16, f32, i32, i64, node, noise, u8
from tests.cases.microsoft import codes, contrib, same_as

_FEEDS = [{"x": noise(2, n, 10) * 3} for n in (1, 7)]
_WITH_SKIP = [feed | {"skip": noise(*feed["x"].shape, seed=1)} for feed in _FEEDS]
_VECTORS = {name: noise(10, seed=len(name)) for name in ("bias", "gamma", "b")}


def activations():
    for op, inputs in (("Gelu", "x"), ("BiasGelu", "x bias"), ("FastGelu", "x bias"), ("QuickGelu", "x")):
        yield contrib(op, op, inputs, *_FEEDS, const=_VECTORS).expect(max_dispatches=1, max_compiles=1)
    yield contrib("FastGelu-no-bias", "FastGelu", "x", *_FEEDS)
    yield contrib("QuickGelu-alpha", "QuickGelu", "x", *_FEEDS, alpha=-0.5)

    biased = node("Add", "x bias", "sum")
    gated = [node("Split", "sum", "a g", axis=2, num_outputs=2), node("Gelu", "g", "gate"), node("Mul", "a gate", "y")]
    yield same_as(
        contrib("BiasSplitGelu", "BiasSplitGelu", "x bias", *_FEEDS, const=_VECTORS),
        case("", [biased, *gated], *_FEEDS, const=_VECTORS),
    )
    yield same_as(
        contrib("BiasAdd", "BiasAdd", "x bias skip", *_WITH_SKIP, const=_VECTORS),
        case("", [biased, node("Add", "sum skip", "y")], *_WITH_SKIP, const=_VECTORS),
    )


def skip_norms():
    op, outputs = "SkipLayerNormalization", dict.fromkeys(("y", "mean", "inverse", "sum"), "float32")
    yield contrib("every-output", op, "x skip gamma b bias", *_WITH_SKIP, const=_VECTORS, outputs=outputs, epsilon=0.1)
    yield contrib("plain", op, "x skip gamma", *_WITH_SKIP, const=_VECTORS).expect(max_dispatches=1, max_compiles=1)
    yield contrib("shared-skip", op, "x skip gamma b", _FEEDS[1], const=_VECTORS | {"skip": noise(7, 10)})
    halves = [{key: f16(x * 100) for key, x in each.items()} for each in (_WITH_SKIP[1], _VECTORS)]
    yield contrib("float16", op, "x skip gamma b", halves[0], const=halves[1], outputs={"y": "float16"})
    yield contrib("simplified", "SkipSimplifiedLayerNormalization", "x skip gamma bias", *_WITH_SKIP, const=_VECTORS)


def embeddings():
    op, const = (
        "EmbedLayerNormalization",
        _VECTORS | {"words": noise(9, 10), "places": noise(4, 10), "kinds": noise(2, 10)},
    )
    feed = {"ids": i32([[1, 8, 0], [3, 3, 2]]), "segments": i32([[0, 1, 1]] * 2), "mask": i32([[1, 1, 0], [1, 1, 1]])}
    outputs = {"y": "float32", "tokens": "int32"}
    inputs = "ids segments words places kinds gamma b mask"
    short = {key: x[:1, :2] for key, x in feed.items()}
    yield contrib("bert", op, inputs, feed, short, const=const, outputs=outputs).expect(max_compiles=1)
    small = {name: codes("uint8", *x.shape, seed=len(name)) for name, x in const.items()}
    small |= {"scale": f32(0.01), "zero": u8(120)}
    yield contrib("quantised", f"Q{op}", inputs + " scale" * 5 + " zero" * 5, feed, const=small, outputs=outputs)
    placed = {"ids": feed["ids"], "at": i32([[3, 0, 1]])}
    inputs = "ids _ words places _ gamma b _ at"
    yield contrib("position-ids", op, inputs, placed, const=const, outputs=outputs | {"sum": "float32"})
    wrong = placed | {"ids": -feed["ids"]}
    yield contrib("negative-id", op, inputs, wrong, const=const, outputs=outputs).expect(
        error=r"ids must lie in \[0, 8\]"
    )


def group_norms():
    def spelled_out(source, channels_last):
        """With SiLU."""
        return [
            node("Transpose", source, "first", perm=[0, 3, 1, 2] if channels_last else [0, 1, 2, 3]),
            node("GroupNormalization", "first gamma b", "normal", num_groups=2),
            node("Sigmoid", "normal", "gate"),
            node("Mul", "normal gate", "active"),
            node("Transpose", "active", "y", perm=[0, 2, 3, 1] if channels_last else [0, 1, 2, 3]),
        ]

    common = {"const": _VECTORS, "groups": 2, "activation": 1}
    for last in (0, 1):
        feeds = [{"x": noise(2, 10, n, 10) + 5} for n in (1, 3)]
        built = contrib(f"channels-last-{last}", "GroupNorm", "x gamma b", *feeds, channels_last=last, **common)
        yield same_as(built, case("", spelled_out("x", last), *feeds, const=_VECTORS))
    feed, outputs = feeds[1] | {"skip": noise(2, 10)}, {"y": "float32", "sum": "float32"}
    summed = [node("Unsqueeze", "skip axes", "wide"), node("Sum", "x wide bias", "sum"), *spelled_out("sum", 1)]
    yield same_as(
        contrib("skip", "SkipGroupNorm", "x gamma b skip bias", feed, outputs=outputs, **common),
        case("", summed, feed, const=_VECTORS | {"axes": i64([1, 2])}, outputs="y sum"),
    )


def convolutions():
    feed, const = {"x": noise(1, 4, 6, 5), "z": noise(1, 6, 3, 3)}, {"w": noise(6, 2, 3, 3), "b": noise(6)}
    window = {"const": const, "group": 2, "pads": [1, 1, 1, 1], "strides": [2, 2]}
    parameters = {"LeakyRelu": [0.3], "Clip": [-1.0, 2.0], "HardSigmoid": [0.1, 0.4]}
    for name in ("Relu", "Tanh", "Sigmoid", *parameters):
        extra = {"activation_params": parameters[name]} if name in parameters else {}
        yield contrib(name, "FusedConv", "x w b z", feed, activation=name, **extra, **window)
    yield contrib("no-activation", "FusedConv", "x w", feed, **window)
    yield contrib("unknown", "FusedConv", "x w", feed, activation="Shape", **window).expect(error="not 'Shape'")


def products():
    feed, const = {"a": noise(7, 3)}, {"b": noise(5, 7), "c": noise(5)}
    gemm = {"const": const, "transA": 1, "transB": 1, "alpha": 0.5, "beta": 2.0}
    for name, extra in (
        ("Relu", {}),
        ("Softplus", {}),
        ("LeakyRelu", {"activation_alpha": 0.3}),
        ("HardSigmoid", {"activation_alpha": 0.1, "activation_beta": 0.3}),
        ("Selu", {"activation_alpha": 1.1, "activation_gamma": 0.3}),
    ):
        yield contrib(f"gemm-{name}", "FusedGemm", "a b c", feed, activation=name, **extra, **gemm)
    for name, a, b, flags in (
        ("plain", (2, 3, 4), (4, 5), {}),
        ("transposed", (2, 4, 3), (1, 5, 4), {"transA": 1, "transB": 1}),
        ("vector", (4,), (2, 4, 5), {"transA": 1}),
        ("batch-first", (3, 2, 6, 4), (5, 2, 6, 4), {"transBatchA": 1, "transBatchB": 1, "transB": 1}),
    ):
        yield contrib(f"matmul-{name}", "FusedMatMul", "a b", {"a": noise(*a), "b": noise(*b)}, alpha=0.3, **flags)
