"""The operator sweep: a graph of one or two nodes for each family, at a small, an odd and a large size."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from bench.rows import Row
from tools.harness.workload import Values, Workload

# The side of a square matrix, and (channels, side) of an image.
SIZES = {"small": (32, (8, 16)), "odd": (301, (13, 57)), "large": (1024, (64, 128))}


class Graph(NamedTuple):
    op: str
    feed: Values
    weights: Values
    attributes: dict[str, Any]
    outputs: int = 1


def _noise(*shape: int) -> Any:
    return np.random.default_rng(shape).standard_normal(shape, dtype=np.float32)


def _ints(*values: int) -> Any:
    return np.array(values, np.int64)


def _graphs(n: int, channels: int, side: int) -> dict[str, Callable[[], Graph]]:
    def on(
        x: tuple[int, ...], op: str, *weights: Callable[[], Any], outputs: int = 1, **attributes: Any
    ) -> Callable[[], Graph]:
        return lambda: Graph(
            op, {"x": _noise(*x)}, {f"w{k}": make() for k, make in enumerate(weights)}, attributes, outputs
        )

    def noise(*shape: int, scale: float = 1) -> Callable[[], Any]:
        return lambda: _noise(*shape) * np.float32(scale)

    def ints(*values: int) -> Callable[[], Any]:
        return partial(_ints, *values)

    matrix, image, hidden = (n, n), (1, channels, side, side), max(n // 4, 8)
    shuffled = np.random.default_rng(n).permutation(n)
    return {
        "add": on(matrix, "Add", noise(n)),
        "gelu": on(matrix, "Gelu"),
        "transpose": on(matrix, "Transpose"),
        "transpose-image": on(image, "Transpose", perm=[0, 2, 3, 1]),
        "slice": on(matrix, "Slice", ints(1), ints(n), ints(1), ints(2)),
        "pad": on(image, "Pad", ints(0, 0, 1, 1, 0, 0, 2, 2), mode="reflect"),
        "concat": on(matrix, "Concat", noise(n, n), axis=1),
        "gather": on(matrix, "Gather", ints(*shuffled)),
        "scatter": on(matrix, "ScatterND", lambda: _ints(*shuffled[: n // 2])[:, None], noise(n // 2, n)),
        "sum-rows": on(matrix, "ReduceSum", ints(1)),
        "sum-columns": on(matrix, "ReduceSum", ints(0)),
        "max-all": on(matrix, "ReduceMax"),
        "running-sum": on(matrix, "CumSum", lambda: np.array(1, np.int64)),
        "softmax": on(matrix, "Softmax"),
        "layer-norm": on(matrix, "LayerNormalization", noise(n), noise(n)),
        "instance-norm": on(image, "InstanceNormalization", noise(channels), noise(channels)),
        "top-k": on(matrix, "TopK", ints(5), outputs=2),
        "matmul": on(matrix, "MatMul", noise(n, n)),
        "conv": on(image, "Conv", noise(channels, channels, 3, 3), pads=[1] * 4),
        "depthwise": on(image, "Conv", noise(channels, 1, 3, 3), group=channels, pads=[1] * 4),
        "conv-transpose": on(image, "ConvTranspose", noise(channels, 8, 4, 4), strides=[2, 2], pads=[1] * 4),
        "max-pool": on(image, "MaxPool", kernel_shape=[3, 3], strides=[2, 2]),
        "resize": on(image, "Resize", noise(0), lambda: np.array([1, 1, 1.5, 1.5], np.float32), mode="linear"),
        "lstm": on(
            (side // 2, channels, hidden),
            "LSTM",
            noise(1, 4 * hidden, hidden, scale=hidden**-0.5),
            noise(1, 4 * hidden, hidden, scale=0.5 * hidden**-0.5),
            hidden_size=hidden,
        ),
    }


def _workload(name: str, make: Callable[[], Graph]) -> Workload:
    op, feed, weights, attributes, count = make()
    outputs = [f"y{k}" for k in range(count)]
    node = helper.make_node(op, [*feed, *weights], outputs, **attributes)
    inputs = [helper.make_tensor_value_info(key, onnx.TensorProto.FLOAT, x.shape) for key, x in feed.items()]
    stored = [numpy_helper.from_array(array, key) for key, array in weights.items()]
    graph = helper.make_graph([node], name, inputs, [onnx.ValueInfoProto(name=key) for key in outputs], stored)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    return Workload(name, onnx.shape_inference.infer_shapes(model), [feed])


def sweep_rows() -> Iterator[Row]:
    """An entry that the peer computes on the CPU counts only if it is large."""
    for size, (n, (channels, side)) in SIZES.items():
        for family, make in _graphs(n, channels, side).items():
            name = f"{family}-{size}"
            yield Row(name, partial(_workload, name, make), needs_peer_on_gpu=size != "large")
