"""Graphs that draw random numbers, for which onnxruntime's numbers are no reference."""

import numpy as np

from tests.cases.build import case, f32, flags, graph, i64, node, value

COUNT = 20_000


def every_sampler(**seed):
    nodes = [
        node("RandomUniformLike", "x", "uniform", low=2.0, high=5.0, **seed),
        node("RandomNormalLike", "x", "normal", mean=1.0, scale=3.0, **seed),
        node("RandomNormal", "", "tiny", shape=[3], **seed),
        node("Bernoulli", "x", "coins", **seed),
        node("Multinomial", "logits", "picks", sample_size=COUNT, **seed),
        node("Dropout", "x ratio training", "thinned kept", **{key: int(number) for key, number in seed.items()}),
        node("Loop", "trips _", "looped", body=_drawing_body(**seed)),
    ]
    const = {"logits": f32([[0, -np.inf, np.log(3), -np.inf]]), "ratio": f32(0.75), "trips": i64(3)}
    feeds = [{"x": np.full(count, 0.3, np.float32), "training": flags(True)} for count in (COUNT, COUNT + 1)]
    return case("samplers", nodes, *feeds, const=const)


def _drawing_body(**seed):
    nodes = [node("Identity", "go", "again"), node("RandomUniform", "", "drawn", shape=[2], **seed)]
    return graph(nodes, "again drawn", [value("i", "int64", []), value("go", "bool", [])])
