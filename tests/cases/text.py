"""Strings, which live on the host, and float64, which does too."""

from functools import partial

import numpy as np

from tests.cases.build import case, f64, flags, i32, i64, node, noise, one

_text = partial(np.array, dtype=object)
_WORDS = _text([["a", "", "straße"], ["Été", "a b", "a"]])


def _on_host(made):
    return made.expect(cpu_ops=tuple(each.op_type for each in made.model.graph.node))


def rearranging():
    x = {"x": _WORDS}
    made = [
        one("equal", "Equal", x, {"w": _text(["a", "a b", "z"])}),
        one("transpose", "Transpose", x),
        one("reshape", "Reshape", x, {"shape": i64([3, -1])}),
        one("gather", "Gather", x | {"at": i64([2, -3])}, axis=1),
        case("gather-from-weights", [node("Gather", "w at", "y")], {"at": i64([1, 0, 1])}, const={"w": _WORDS[1]}),
        one("slice", "Slice", x, {"start": i64([-1]), "end": i64([-9]), "axes": i64([1]), "step": i64([-2])}),
        one("concat", "Concat", x | {"none": _text([[], []])}, {"w": _WORDS}, axis=1),
        one("expand", "Expand", {"x": _text("a")}, {"shape": i64([2, 2])}),
        one("where", "Where", {"c": flags([1, 0, 1])} | x, {"w": _text("-")}),
        one("join", "StringConcat", x, {"w": _text(["!", "", "ü"])}),
        case("constant", [node("Constant", "", "y", value_strings=["a", "é"])], x),
    ]
    yield from map(_on_host, made)


def splitting():
    texts = [{"x": _text(each)} for each in ([" a  b c ", "", "x,,y,", "a\tb", "   "], ["one"])]
    ways = {"spaces": {}, "commas": {"delimiter": ","}, "once": {"maxsplit": 1}, "long": {"delimiter": ",,"}}
    for name, way in ways.items():
        yield _on_host(case(name, [node("StringSplit", "x", "parts counts", **way)], *texts))


def normalising():
    feeds = [{"x": _text(each)} for each in ([["The", "cat", "AND", "the"]], [["the"]])]
    for action, sensitive in (("UPPER", 0), ("LOWER", 1), ("NONE", 0)):
        way = {"case_change_action": action, "is_case_sensitive": sensitive, "stopwords": ["the", "And"]}
        yield _on_host(case(action, [node("StringNormalizer", "x", "y", locale="C", **way)], *feeds))
    yield _on_host(one("matrix", "StringNormalizer", {"x": _WORDS})).expect(error=r"shape \[C\] or \[1, C\]")


def matching():
    texts = _text(["abc", "ABC", "aBC", "été", "12", "١٢", "a.c", "a\n", "", "]", "x{,2}", "a b", "[", "-"])
    patterns = [r"\w+", r"\d+", r"\pL+", r"[\p{Lu}\d]+", r"\PL*", r"[[:alpha:].]+", r"[^\W]+", r"[[:^alpha:]]"]
    patterns += [r"a(?i)bc|ÉTÉ", r"(a(?i)b)C", r"\Qa.c\E", r"\x{e9}t\x{e9}\z", r"[]a]", r"x{,2}", r"(?<n>a)\s\bb"]
    patterns += [r"(?s)a.", r"[[-]"]
    nodes = [node("RegexFullMatch", "x", f"y{k}", pattern=pattern) for k, pattern in enumerate(patterns)]
    yield _on_host(case("syntax", nodes, {"x": texts}))
    for name, pattern in {"unclosed": "(a", "lookahead": "a(?=b)", "reference": r"(a)\1"}.items():
        yield _on_host(one(name, "RegexFullMatch", {"x": texts}, pattern=pattern)).expect(error="pattern .* is invalid")


def ngrams():
    pool = [1, 2, 2**40, 1, 2, 2, 2, 0, 1, 1, 2, 0, 2, 2, 2]
    way = {"ngram_counts": [0, 3, 9], "ngram_indexes": [7, 1, 2, 3, 0, 5, 6, 4], "max_gram_length": 3}
    way |= {"weights": [0.5, 1.5, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0], "max_skip_count": 2}
    feeds = [{"x": np.random.default_rng(n).integers(0, 4, (rows, n))} for rows, n in ((3, 41), (1, 2))]
    for mode, shortest in (("TF", 1), ("IDF", 2), ("TFIDF", 1)):
        counting = [node("TfIdfVectorizer", "x", "y", mode=mode, min_gram_length=shortest, pool_int64s=pool, **way)]
        yield case(mode, counting, *feeds).expect(max_compiles=1, max_readbacks=1)
    yield case("vector", counting, {"x": i32([2, 2, 2, 1])})
    words = [node("TfIdfVectorizer", "x", "y", mode="TF", min_gram_length=1, pool_strings=list(map(str, pool)), **way)]
    yield _on_host(case("strings", words, {"x": _text(feeds[0]["x"].astype(str))}))


def float64():
    """One case for each primitive. The offset would wipe the values out in float32."""
    x = f64(noise(3, 5)) + 2**30
    centred, const = node("Sub", "h offset", "y"), {"offset": f64(2**30), "axis": i64(1), "k": i64([5])}
    const |= {"eye": np.eye(5), "at": i64([[2]]), "row": x[:1]}
    steps = {
        "reduce": [node("ReduceMean", "x", "h")],
        "matmul": [node("MatMul", "x eye", "h")],
        "scan": [node("CumSum", "x axis", "sums"), node("ReduceMin", "sums", "h")],
        "sort": [node("TopK", "x k", "h order")],
        "scatter": [node("ScatterND", "x at row", "h")],
    }
    for name, nodes in steps.items():
        yield _on_host(case(name, [*nodes, centred], {"x": x}, const=const))
    yield _on_host(one("softmax", "Softmax", {"x": x}))
