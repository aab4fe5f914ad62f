"""Gathers, scatters and the operators that sort, on symbolic sizes, ties, empties and indices out of range."""

import numpy as np

from tests.cases.build import INF, NAN, case, f16, f32, flags, i8, i32, i64, node, noise, one, ramp


def _integers(low, high, *shape):
    return np.random.default_rng(shape).integers(low, high, shape)


def gathers():
    feeds = [{"x": noise(3, size, 4), "i": _integers(-size, size, 2, 7, 3)} for size in (5, 2)]
    yield case("elements", [node("GatherElements", "x i", "y", axis=-2)], *feeds).expect(max_compiles=1)
    feeds = [{"x": noise(2, size, 3, 2), "i": _integers(-3, 3, 2, size, 2)} for size in (5, 3)]
    yield case("batched-tuples", [node("GatherND", "x i", "y", batch_dims=1)], *feeds).expect(max_compiles=1)
    yield one("no-tuples", "GatherND", {"x": noise(2, 3), "i": _integers(0, 1, 0, 1)}, opset=11)
    yield one("tuple-out-of-range", "GatherND", {"x": noise(5, 3), "i": i64([[4, 3]])}).expect(error=r"inside \[5, 3\]")
    yield one("wide-indices", "GatherElements", {"x": noise(2, 2), "i": i64([[0, 0, 0]])}).expect(error="larger than")
    const = {"depth": f32(5), "values": f32([-1, 3])}
    yield one("one-hot", "OneHot", {"i": i64([[0, -5, 5], [-6, 2**32, 4]])}, const, axis=1)
    yield one("one-hot-of-floats", "OneHot", {"i": f32([1, -1, 7])}, const, opset=9)


def scatters():
    feeds = [{"x": noise(3, size), "i": _integers(-size, size, 2, 40), "new": 1 + noise(2, 40) / 9} for size in (5, 2)]
    nodes = [node("ScatterElements", "x i new", op, axis=1, reduction=op) for op in ("add", "mul", "min", "max")]
    yield case("collisions", nodes, *feeds).expect(max_compiles=1)
    for dtype in (i8, i64, f16, flags):
        feed = {"x": dtype(ramp(4, 3)), "i": i64([[3], [-4]]), "new": dtype([[0, -1, 2], [5, 0, 0]])}
        yield one(f"rows-of-{feed['x'].dtype}", "ScatterND", feed)
    feed = {"x": i64([2**40, 1]), "i": i64([[0], [0], [1]]), "new": i64([2**32 - 1, 1, -(2**35)])}
    yield one("long-sums", "ScatterND", feed, reduction="add")
    yield one("opset-9", "Scatter", {"x": noise(3, 2), "i": i32([[2, 0]]), "new": noise(1, 2)}, opset=9)
    yield one("no-updates", "ScatterND", {"x": noise(3, 2), "i": _integers(0, 1, 0, 1), "new": noise(0, 2)})
    feed = {"x": noise(3), "i": i64([[3]]), "new": noise(1)}
    yield one("out-of-range", "ScatterND", feed).expect(error=r"indices must lie in \[-3, 2\]")
    feeds = [{"cache": noise(2, 2, 5, 3), "new": noise(2, 2, rows, 3), "at": i64([4, 11])} for rows in (3, 1)]
    ring = [node("TensorScatter", "cache new at", "y", mode="circular")]
    yield case("ring", ring, *feeds, opset=24).expect(max_compiles=1)
    yield one("past-the-cache", "TensorScatter", feeds[0], opset=24).expect(error="write indices must lie in")


def selections():
    feeds = [{"x": noise(3, size), "keep": noise(length) > 0} for size, length in ((300, 300), (9, 4), (2, 7))]
    yield case("compress", [node("Compress", "x keep", "y", axis=1), node("Compress", "x keep", "z")], *feeds)
    yield one("compress-nothing", "Compress", {"x": noise(3, 2), "keep": flags([0, 0, 0])}, axis=0)


def sorts():
    feeds = [{"x": f32(_integers(0, 9, 2, size, 3)), "k": i64([k])} for size, k in ((37, 5), (4, 4), (300, 1), (6, 0))]
    nodes = [node("TopK", "x k", "high at", axis=1), node("TopK", "x k", "low where", axis=1, largest=0)]
    yield case("top-k-with-ties", nodes, *feeds).expect(compiles_end_after=1)
    yield case("top-k-opset-9", [node("TopK", "x", "y at", k=2)], {"x": noise(3, 5)}, opset=9)
    ties = ({"x": feed["x"]} for feed in feeds)
    yield case("top-1", nodes[:1], *ties, const={"k": i64([1])}).expect(max_dispatches=3)
    for shape, k, dispatches in (
        ((3, 37), 5, 3),
        ((2, 7), 7, 3),
        ((2, 1), 1, 3),
        ((2, 2053), 3, 6),
        ((1, 9001), 70, 6),
    ):
        for largest, x in enumerate((_integers(-9, 9, *shape) << 33, f32(_integers(0, 99, *shape)))):
            pick = [node("TopK", "x k", "y at", largest=largest)]
            few = case(f"top-{k}-of-{shape[1]}-{x.dtype}", pick, {"x": x}, const={"k": i64([k])})
            yield few.expect(max_dispatches=dispatches)
    batches = ({"x": f32(_integers(0, 99, count, 301, 3))} for count in (2, 0, 1))
    yield case("top-few-across", nodes, *batches, const={"k": i64([6])}).expect(max_compiles=1)
    # onnxruntime gives NaN no place in the order, so here the few are only compared with the start of a sort.
    agree = [node("TopK", "x few", "a first"), node("TopK", "x k", "b second"), node("Equal", "first second", "y")]
    special = {"x": f32([1, NAN, -INF, 0, INF, -0.0, NAN, -INF] * 2), "k": i64([13])}
    yield case("top-few-not-finite", agree, special, const={"few": i64([13])}, outputs="y")
    yield case("top-k-too-many", nodes, feeds[1] | {"k": i64([5])}).expect(error="more than axis 1")
    for ordered in (0, 1):
        feeds = [{"x": _integers(-9, 9, size) << 33} for size in (70, 1, 5, 0)]
        yield case(f"unique-{ordered}", [node("Unique", "x", "y a b c", sorted=ordered)], *feeds)
        feeds = [{"x": f32(_integers(0, 2, 2, size, width))} for size, width in ((30, 2), (5, 1))]
        yield case(f"unique-slices-{ordered}", [node("Unique", "x", "y a b c", sorted=ordered, axis=1)], *feeds)


def suppression():
    def detections(count, most, least):
        corners = 4 * noise(2, count, 2)
        boxes = np.concatenate([corners, corners + 3 * noise(2, count, 2, seed=1)], axis=2)
        return {"boxes": boxes, "scores": noise(2, 3, count), "most": i64([most]), "least": f32([least])}

    feeds = [detections(90, 2**63 - 1, -1), detections(50, 3, 0), detections(7, 5, 9), detections(7, 0, 0)]
    feeds.append(detections(0, 4, 0))
    nodes = [node("NonMaxSuppression", "boxes scores most iou least", "y")]
    yield case("classes", nodes, *feeds, const={"iou": f32([0.2])})
    yield case("bad-threshold", nodes, feeds[1], const={"iou": f32([1.5])}).expect(error="iou_threshold")
