"""Attention as exporters spell it, and GroupQueryAttention with its cache."""

import numpy as np
from onnx import TensorProto

from tests.cases.build import INF, case, f16, f32, flags, i32, i64, node, noise


def _feed(queries, keys, depth=8, width=8, make=f32):
    shapes = {"q": (queries, depth), "k": (keys, depth), "v": (keys, width)}
    feed = {name: make(noise(2, 3, *shape, seed=ord(name))) for name, shape in shapes.items()}
    return feed | {"mask": make(np.where(noise(2, 1, 1, keys) > 1, -1e4, 0))}


_SCORES = [node("Transpose", "k", "kt", perm=[0, 1, 3, 2]), node("MatMul", "q kt", "raw")]
_MASKED = [
    *_SCORES,
    node("Mul", "raw scale", "scaled"),
    node("Add", "scaled mask", "scores"),
    node("Softmax", "scores", "p"),
]
_PLAIN = [*_MASKED, node("MatMul", "p v", "y")]
_SCALE = {"scale": f32(0.3)}


def idiom():
    """One dispatch means that the idiom was found."""
    for depth, width in ((8, 8), (6, 10), (7, 3), (64, 64), (160, 256)):
        feeds = [_feed(queries, keys, depth, width) for queries, keys in ((1, 150), (9, 1), (37, 70))]
        yield case(f"heads-{depth}-{width}", _PLAIN, *feeds, const=_SCALE).expect(max_dispatches=1, max_compiles=1)
    long = [_feed(queries, 70, 32, 32) for queries in (100, 400, 2801)]
    yield case("every-tile", _PLAIN, *long, const=_SCALE).expect(max_dispatches=1, max_compiles=1)
    yield case("float16", _PLAIN, _feed(5, 9, make=f16), const={"scale": f16(0.3)}).expect(max_dispatches=1)
    yield case("no-keys", _PLAIN, _feed(2, 3), _feed(2, 0), const=_SCALE)

    hidden = _feed(5, 9)
    hidden["mask"][0] = -INF
    hidden["mask"][1] = np.finfo("float32").min
    yield case("all-masked", _PLAIN, hidden, const=_SCALE).expect(max_dispatches=1)
    guard = [node("IsNaN", "p", "bad"), node("Where", "bad zero p", "safe"), node("MatMul", "safe v", "y")]
    yield case("guarded", [*_MASKED, *guard], hidden, const=_SCALE | {"zero": f32(0)}).expect(max_dispatches=1)

    fed = [node("Mul", "keys scale", "k"), node("Add", "bias values", "v")]
    for name, nodes in {"": _PLAIN, "-guarded": [*_MASKED, *guard]}.items():
        feed = {"q": hidden["q"], "keys": hidden["k"], "values": hidden["v"], "mask": hidden["mask"]}
        const = _SCALE | {"zero": f32(0), "bias": noise(3, 1, 8)}
        yield case(f"scaled-keys-biased-values{name}", [*fed, *nodes], feed, const=const)

    causal = [
        *_SCORES,
        node("Where", "allowed raw low", "scores"),
        node("Reshape", "scores flat", "rows"),
        node("Softmax", "rows", "weights"),
        node("Reshape", "v flat_values", "values"),
        node("MatMul", "weights values", "y"),
    ]
    const = {"allowed": flags(np.tri(9)), "low": f32(-1e9), "flat": i64([6, 9, 9]), "flat_values": i64([6, 9, 8])}
    yield case("where-and-reshape", causal, _feed(9, 9), const=const).expect(max_dispatches=1)
    yield case("weights-are-an-output", _PLAIN, _feed(5, 9), const=_SCALE, outputs="y p")
    turned = [
        *_SCORES,
        node("Transpose", "raw", "t", perm=[0, 1, 3, 2]),
        node("Softmax", "t", "p"),
        node("MatMul", "p v", "y"),
    ]
    yield case("transposed-scores", turned, _feed(9, 9))


def long_keys():
    """With few queries, keys are cut into pieces, of which the last are short or empty."""
    for depth, width in ((8, 8), (7, 3), (64, 64)):
        feeds = [_feed(queries, keys, depth, width) for queries, keys in ((1, 641), (3, 700), (0, 700), (2, 1300))]
        yield case(f"heads-{depth}-{width}", _PLAIN, *feeds, const=_SCALE).expect(max_dispatches=2, max_compiles=1)
    hidden = _feed(2, 700)
    hidden["mask"][0] = -INF
    hidden["mask"][1] = np.finfo("float32").min
    partly = _feed(2, 700)
    partly["mask"][0, ..., :500] = -INF
    partly["k"][1, 0, 650] = np.nan
    yield case("masked", _PLAIN, hidden, partly, const=_SCALE)
    guard = [node("IsNaN", "p", "bad"), node("Where", "bad zero p", "safe"), node("MatMul", "safe v", "y")]
    yield case("guarded", [*_MASKED, *guard], hidden, partly, const=_SCALE | {"zero": f32(0)})
    after = [*_PLAIN, node("Add", "y q", "sum"), node("Transpose", "sum", "turned", perm=[0, 2, 1, 3])]
    after.append(node("DynamicQuantizeLinear", "turned", "codes step zero"))
    yield case("stored-and-tallied", after, _feed(2, 700), const=_SCALE, outputs="turned step")
    many = _feed(701, 1025)
    yield case("many-queries", _PLAIN, many, const=_SCALE).expect(max_dispatches=2)
    causal = [node("Attention", "q k v", "y", is_causal=1)]
    yield case("many-causal", causal, {name: many[name] for name in "qkv"}, opset=23).expect(max_dispatches=2)


def _decoder(name, steps, *, packed=False, make=f32, carried=True, **attributes):
    """`steps` are (new tokens, each row's length with them)."""
    heads, shared, size = 4, 2, 16
    angles = np.arange(700)[:, None] * 0.3 ** np.arange(size // 2)
    const = {"cos": make(np.cos(angles)), "sin": make(np.sin(angles))}
    tables = " cos sin" if attributes.get("do_rotary") else ""
    inputs = f"{'q _ _' if packed else 'q k v'} past_key past_value last total{tables}"
    attributes |= {"domain": "com.microsoft", "num_heads": heads, "kv_num_heads": shared}
    nodes = [
        node("Shape", "mask", "length", start=1),
        node("Cast", "length", "total", to=TensorProto.INT32),
        node("GroupQueryAttention", inputs, "y present_key present_value", **attributes),
    ]
    feeds, total = [], 0
    for step, (count, lengths) in enumerate(steps):
        widths = {"q": heads + 2 * shared} if packed else {"q": heads, "k": shared, "v": shared}
        feed = {key: make(noise(len(lengths), count, n * size, seed=step + ord(key))) for key, n in widths.items()}
        feed |= {
            key: make(noise(len(lengths), shared, total, size, seed=len(key))) for key in ("past_key", "past_value")
        }
        total += count
        feeds.append(feed | {"last": i32(lengths) - 1, "mask": i64(np.ones((len(lengths), total)))})
    built = case(name, nodes, *feeds, const=const if tables else None)
    if not carried:
        return built
    for feed in built.feeds[1:]:
        del feed["past_key"], feed["past_value"]
    return built.expect(carry={"present_key": "past_key", "present_value": "past_value"})


def grouped_query():
    steps = [(5, [5, 5]), (1, [6, 6]), (1, [7, 7]), (1, [8, 8])]
    in_place = {"max_compiles": 1, "max_readbacks": 1, "max_bytes_read": 600, "max_bytes_written": 1400}
    yield _decoder("separate", steps).expect(**in_place)
    yield _decoder("packed-rotary", steps, packed=True, do_rotary=1).expect(**in_place)
    yield _decoder("interleaved-float16", steps, make=f16, do_rotary=1, rotary_interleaved=1).expect(**in_place)
    yield _decoder("window-and-softcap", steps, local_window_size=3, softcap=2.0, scale=0.5)
    yield _decoder("cache-on-the-host", steps, carried=False, do_rotary=1)
    yield _decoder("outgrows-its-buffer", [(100, [100]), (200, [300]), (1, [301])], do_rotary=1).expect(max_compiles=1)
    long = [(639, [639]), (1, [640]), (1, [641]), (2, [643])]
    yield _decoder("grows-long", long, do_rotary=1, make=f16).expect(max_compiles=1)
    yield _decoder("long-window", long, local_window_size=200)
    padded = [(4, [4, 4]), (1, [5, 3]), (1, [6, 4]), (1, [7, 7])]
    yield _decoder("padded-rows", padded, do_rotary=1).expect(max_compiles=2)


def concatenated_cache():
    nodes = [node("Concat", "past new", "present", axis=2), node("ReduceSum", "present axis", "y")]
    built = case(
        "appends",
        nodes,
        *({"past": noise(2, 3, n, 4), "new": noise(2, 3, n + 1, 4)} for n in (0, 1, 3)),
        const={"axis": i64([2])},
        outputs="y present",
    )
    for feed in built.feeds[1:]:
        del feed["past"]
    yield built.expect(carry={"present": "past"}, max_compiles=1, max_bytes_read=96, max_dispatches=2)
