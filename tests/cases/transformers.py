"""The attention operators, the standard's and com.microsoft's, and their rotary embeddings."""

import numpy as np

from tests.cases.build import case, f16, f32, flags, i32, i64, node, noise
from tests.cases.microsoft import codes, contrib, same_as

_ANGLES = np.arange(20)[:, None] * 0.3 ** np.arange(8)
_TABLES = {"cos": f32(np.cos(_ANGLES)), "sin": f32(np.sin(_ANGLES))}
_CACHE = {"present_key": "past_key", "present_value": "past_value"}
_WITH_CACHE = dict.fromkeys(("y", *_CACHE), "float32")


def _noises(**shapes):
    return {name: noise(*shape, seed=sum(map(ord, name))) for name, shape in shapes.items()}


def _steps(heads, shared):
    """A prompt and two more steps, with heads of 8 features."""
    for length, past in ((5, 0), (1, 5), (2, 6)):
        new, old = (2, length, shared * 8), (2, shared, past, 8)
        yield _noises(q=(2, length, heads * 8), k=new, v=new, past_key=old, past_value=old)


def _carried(built):
    """The caches stay on the GPU, and grow in place."""
    for feed in built.feeds[1:]:
        del feed["past_key"], feed["past_value"]
    return built.expect(carry=_CACHE, max_compiles=1, max_dispatches=3)


def standard():
    attend = node("Attention", "q k v _ past_key past_value", " ".join(_WITH_CACHE), **_heads(4, 2), is_causal=1)
    yield _carried(case("decoder", [attend], *_steps(4, 2), opset=23))
    feeds = [_noises(q=(2, 4, n, 7), k=(2, 2, m, 7), v=(2, 2, m, 5), mask=(n, m)) for n, m in ((3, 70), (37, 9))]
    one_kernel = {"max_dispatches": 1, "max_compiles": 1}
    yield case("bias", [node("Attention", "q k v mask", "y", softcap=2.0)], *feeds, opset=23).expect(**one_kernel)
    hidden = [feed | {"mask": flags(feed["mask"] > 1)} for feed in feeds]
    yield case("flags", [node("Attention", "q k v mask", "y")], *hidden, opset=24).expect(**one_kernel)
    halves = {key: f16(x) for key, x in feeds[0].items()}
    yield case("float16", [node("Attention", "q k v mask", "y", scale=0.2)], halves, opset=23)
    padded = [node("Attention", "q k v _ _ _ lengths", "y", is_causal=1)]
    yield case("padded-cache", padded, feeds[0] | {"lengths": i64([66, 4])}, opset=24)
    yield case("overlong", padded, feeds[0] | {"lengths": i64([71, 4])}, opset=24).expect(error=r"\[0, 70\]")
    uneven = [node("Attention", "q k v", "y", **_heads(4, 3))]
    yield case("uneven-heads", uneven, _noises(q=(1, 2, 16), k=(1, 2, 12), v=(1, 2, 12)), opset=23).expect(
        error="4 heads cannot share the 3"
    )


def _heads(queries, shared):
    return {"q_num_heads": queries, "kv_num_heads": shared}


def rotary():
    feeds = [{"x": noise(2, n, 48), "at": i64(codes("uint8", 2, n, bits=4))} for n in (1, 5)]
    rotated = [node("RotaryEmbedding", "x cos sin at", "y", num_heads=2, rotary_embedding_dim=16)]
    yield case("standard", rotated, *feeds, const=_TABLES, opset=23).expect(max_compiles=1, max_dispatches=1)
    op, inputs = "RotaryEmbedding", "x at cos sin"
    yield contrib("whole-heads", op, inputs, *feeds, const=_TABLES).expect(max_compiles=1, max_dispatches=1)
    yield contrib("partial", op, inputs, *feeds, const=_TABLES, num_heads=2, rotary_embedding_dim=16, interleaved=1)
    yield contrib("scale", op, inputs, *feeds, const=_TABLES, scale=2.0)
    yield contrib("from-an-offset", op, inputs, {"x": noise(2, 3, 5, 16), "at": i64([4])}, const=_TABLES)
    late = {"x": noise(2, 3, 5, 16), "at": i64([16])}
    yield contrib("past-the-table", op, inputs, late, const=_TABLES).expect(error=r"position_ids must lie in \[0, 19\]")


_MASKS = {
    "ends": i32([3, 5]),
    "ends-and-starts": i32([4, 5, 1, 2]),
    "flags": i32([[1, 1, 0, 1, 0], [0, 0, 0, 0, 1]]),
    "flags-by-query": i32(codes("uint8", 2, 5, 5, bits=1) | np.eye(5, dtype="uint8")),
}


def projected():
    const, x = {"w": noise(6, 48) / 2, "b": noise(48)}, {"x": noise(2, 5, 6)}
    common = {"const": const, "num_heads": 2}
    yield contrib("plain", "Attention", "x w b", x, {"x": noise(1, 70, 6)}, **common).expect(
        max_dispatches=3, max_compiles=1
    )
    for name, mask in _MASKS.items():
        yield contrib(name, "Attention", "x w b mask", x | {"mask": mask}, mask_filter_value=-3.0, **common)
    biased = x | {"extra": noise(1, 2, 5, 5)}
    yield contrib("bias", "Attention", "x w b _ _ extra", biased, qkv_hidden_sizes=[12, 12, 24], scale=0.1, **common)
    feeds = [
        _noises(x=(2, n, 6), past=(2, 2, 2, m, 8)) | {"mask": i32([n + m, 2])} for n, m in ((3, 0), (1, 3), (2, 4))
    ]
    outputs = {"y": "float32", "present": "float32"}
    yield contrib("past", "Attention", "x w b mask past", *feeds, outputs=outputs, unidirectional=1, **common)
    const |= {"w": codes("int8", 6, 48, bits=7), "sx": f32(0.02), "sw": f32(0.01), "zx": np.uint8(125)}
    feed = {"x": codes("uint8", 2, 5, 6), "mask": _MASKS["ends"]}
    yield contrib("quantised", "QAttention", "x w b sx sw mask zx", feed, **common)


def multi_head():
    op, common = "MultiHeadAttention", {"num_heads": 2, "const": {"b": noise(48)}}
    feed = _noises(q=(2, 5, 16), k=(2, 5, 16), v=(2, 5, 16))
    for name in ("ends", "flags", "flags-by-query"):
        yield contrib(name, op, "q k v b mask", feed | {"mask": _MASKS[name]}, **common)
    yield contrib("bias", op, "q k v _ _ extra", feed | {"extra": noise(2, 1, 5, 5)}, scale=0.5, **common)
    cross = [_noises(q=(2, n, 16), k=(2, 2, m, 8), v=(2, 2, m, 8)) for n, m in ((1, 9), (4, 70))]
    yield contrib("cross", op, "q k v b", *cross, **common).expect(max_dispatches=2, max_compiles=1)
    yield contrib("narrow-values", op, "q k v", feed | {"v": noise(2, 5, 6)}, unidirectional=1, **common)
    cached = "q k v b _ _ past_key past_value"
    yield _carried(contrib("decoder", op, cached, *_steps(2, 2), outputs=_WITH_CACHE, unidirectional=1, **common))
    step = list(_steps(2, 2))[2]
    yield contrib("scores", op, cached, step, outputs=_WITH_CACHE | {"scores": "float32"}, **common)

    buffers = _noises(q=(4, 1, 16), k=(4, 1, 16), v=(4, 1, 16), past_key=(4, 2, 6, 8), past_value=(4, 2, 6, 8))
    for cache in _CACHE.values():
        buffers[cache][:, :, 3:] = 0
    buffers |= {"used": i32([3]), "beams": i32(codes("uint8", 2, 2, 6, bits=1))}
    yield contrib("beams", op, f"{cached} used beams", buffers, outputs=_WITH_CACHE, **common)

    q, k, v = (x.reshape(2, 5, 2, 8) for x in feed.values())
    apart = contrib("", op, "q k v b", feed, **common)
    yield same_as(contrib("packed-qkv", op, "q _ _ b", {"q": np.stack([q, k, v], 3)}, **common), apart)
    yield same_as(contrib("packed-kv", op, "q k _ b", {"q": feed["q"], "k": np.stack([k, v], 3)}, **common), apart)


def _grouped(name, length, past, ends, extra=None, total=None, const=None, outputs=None, **attributes):
    """One step, for rows that have `ends` tokens after it. `extra` holds the optional inputs."""
    batch, given = len(ends), (extra or {}) | (const or {})
    new, old = (batch, length, 32), (batch, 2, past, 16)
    feed = _noises(q=(batch, length, 64), k=new, v=new, past_key=old, past_value=old)
    feed |= {"last": i32(ends) - 1, "total": i32(total or max(ends))} | (extra or {})
    optional = ("at", "bias", "sinks", "k_scale", "v_scale", "q_norm", "k_norm", "counts")
    inputs = "q k v past_key past_value last total cos sin " + " ".join(
        key if key in given else "_" for key in optional
    )
    attributes = {"num_heads": 4, "kv_num_heads": 2, "do_rotary": 1} | attributes
    const = _TABLES | (const or {})
    return contrib(name, "GroupQueryAttention", inputs, feed, const=const, outputs=outputs or _WITH_CACHE, **attributes)


def grouped():
    sinks, scores = {"sinks": noise(4)}, _WITH_CACHE | {"scores": "float32"}
    yield _grouped("sinks", 5, 0, [5, 5], const=sinks)
    yield _grouped("sinks-in-a-window", 1, 6, [7, 4], {"bias": noise(2, 1, 1, 7)}, const=sinks, local_window_size=3)
    yield _grouped("smooth", 3, 4, [7], smooth_softmax=1)
    yield _grouped("position-ids", 1, 6, [7, 7], {"at": i64([[11], [2]])})
    yield _grouped("position-ids-in-a-chunk", 3, 4, [7], {"at": i64([[11, 2, 5]])})
    yield _grouped("position-ids-in-a-prompt", 3, 0, [3, 3], {"at": i64([[11, 2, 5], [4, 5, 6]])})
    yield _grouped("bias", 4, 0, [4, 4], {"bias": noise(1, 4, 4, 4)}, softcap=1.5)
    yield _grouped("right-padded-prompt", 5, 0, [5, 2])
    yield _grouped("right-padded-window", 5, 0, [5, 2], local_window_size=2)
    yield _grouped("prompt-into-a-buffer", 4, 9, [4, 3])
    yield _grouped("step-into-a-buffer", 1, 9, [6, 3])
    yield _grouped("chunk-into-a-buffer", 3, 9, [7])
    yield _grouped("counted-chunks", 3, 9, [7, 5], {"counts": i32([3, 3])}, total=9)
    sliding = {"sliding_window_cache": 1, "local_window_size": 4}
    yield _grouped("sliding-step", 1, 4, [11, 4], {"bias": noise(2, 1, 1, 11)}, **sliding)
    yield _grouped("sliding-chunk", 5, 6, [15], **sliding)
    yield _grouped("sliding-prompt", 9, 4, [9], **sliding)
    for bits, dtype, kind, shape in ((8, "int8", "PER_TENSOR", (1,)), (4, "uint8", "PER_CHANNEL", (1, 2, 1, 16))):
        pasts = {name: codes(dtype, 2, 2, 6, 2 * bits, seed=len(name)) for name in _CACHE.values()}
        scales = {name: (1 + abs(x)) / 2 ** (bits - 2) for name, x in _noises(k_scale=shape, v_scale=shape).items()}
        settings = {"k_quant_type": kind, "v_quant_type": kind, "kv_cache_bit_width": bits}
        outputs = _WITH_CACHE | dict.fromkeys(_CACHE, dtype)
        yield _grouped(f"cache-of-{bits}-bits", 1, 6, [7, 7], pasts, const=scales, outputs=outputs, **settings)
    yield _grouped("bidirectional", 4, 0, [4, 4], causal=0)
    yield _grouped("scores", 3, 4, [7], outputs=scores, qk_output=1, softcap=2.0)
    yield _grouped("weights", 3, 4, [7], const=sinks, outputs=scores, qk_output=2)

    norms = _noises(q_norm=(16,), k_norm=(16,))
    built, reference = _grouped("normalised", 3, 4, [7], const=norms, q_norm_epsilon=0.5), _grouped("", 3, 4, [7])
    for name, epsilon in (("q", 0.5), ("k", 1e-6)):
        x = reference.feeds[0][name].reshape(1, 3, -1, 16)
        normal = x / np.sqrt((x * x).mean(-1, keepdims=True) + epsilon) * norms[f"{name}_norm"]
        reference.feeds[0][name] = normal.reshape(1, 3, -1)
    yield same_as(built, reference)
