"""The shapes on which tiles are timed, each as a model of one kernel."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper


class Problem(NamedTuple):
    kind: str
    sizes: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.kind} {'x'.join(map(str, self.sizes))}"

    def model(self) -> onnx.ModelProto:
        return _BUILDERS[self.kind](*self.sizes)


def _model(
    nodes: Sequence[onnx.NodeProto], feeds: dict[str, list[int]], weights: dict[str, np.ndarray]
) -> onnx.ModelProto:
    inputs = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name, shape in feeds.items()]
    stored = [numpy_helper.from_array(array, name) for name, array in weights.items()]
    graph = helper.make_graph(nodes, "problem", inputs, [onnx.ValueInfoProto(name="y")], stored)
    return helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    )


def _matmul(rows: int, depth: int, columns: int) -> onnx.ModelProto:
    nodes = [helper.make_node("MatMul", ["a", "b"], ["c"]), helper.make_node("Add", ["c", "bias"], ["y"])]
    return _model(nodes, {"a": [rows, depth], "b": [depth, columns], "bias": [columns]}, {})


def _conv(side: int, channels: int, filters: int, kernel: int, stride: int) -> onnx.ModelProto:
    """Channels last, as between two convolutions."""
    nodes = [
        helper.make_node("Transpose", ["x"], ["first"], perm=[0, 3, 1, 2]),
        helper.make_node("Conv", ["first", "w"], ["c"], pads=[kernel // 2] * 4, strides=[stride] * 2),
        helper.make_node("Transpose", ["c"], ["y"], perm=[0, 2, 3, 1]),
    ]
    return _model(
        nodes, {"x": [1, side, side, channels]}, {"w": np.zeros((filters, channels, kernel, kernel), np.float32)}
    )


def _four_bit(rows: int, depth: int, columns: int) -> onnx.ModelProto:
    node = helper.make_node(
        "MatMulNBits", ["a", "b", "s"], ["y"], domain="com.microsoft", K=depth, N=columns, block_size=32
    )
    weights: dict[str, np.ndarray] = {
        "b": np.zeros((columns, depth // 32, 16), np.uint8),
        "s": np.zeros((columns, depth // 32), np.float32),
    }
    return _model([node], {"a": [rows, depth]}, weights)


def _attention(heads: int, queries: int, keys: int, size: int) -> onnx.ModelProto:
    nodes = [
        helper.make_node("Transpose", ["k"], ["turned"], perm=[0, 2, 1]),
        helper.make_node("MatMul", ["q", "turned"], ["scores"]),
        helper.make_node("Softmax", ["scores"], ["weights"]),
        helper.make_node("MatMul", ["weights", "v"], ["y"]),
    ]
    return _model(nodes, {"q": [heads, queries, size], "k": [heads, keys, size], "v": [heads, keys, size]}, {})


_BUILDERS: dict[str, Callable[..., onnx.ModelProto]] = {
    "matmul": _matmul,
    "conv": _conv,
    "q4": _four_bit,
    "attention": _attention,
}
_SIZES = {
    "attention": (
        "12x16x16x32 12x128x128x32 384x128x128x32 12x197x197x64 6x1500x1500x64 9x128x128x64 9x1x144x64 12x1x900x64 "
        "64x512x512x64 8x1024x1024x128 9x1x30x64 "
    ),
    "q4": (
        "1x576x960 1x1536x576 1x576x3072 1x576x49152 16x576x3072 16x1536x576 1024x576x3072 128x576x960 "
        "128x1536x576 128x576x3072 128x576x49152 128x576x576 "
    ),
    "conv": (
        "224x3x64x7x2 224x3x32x3x2 56x64x64x3x1 28x128x128x3x1 14x256x256x3x1 7x512x512x3x1 224x64x64x3x1 "
        "112x128x128x3x1 "
    ),
    "matmul": (
        "1x2048x1000 16x384x1152 16x1536x384 128x384x384 128x384x1536 128x1536x384 4096x384x1536 4096x1536x384 "
        "197x768x3072 197x3072x768 1500x384x384 1500x384x1536 12544x16x96 3136x64x256 3136x144x24 784x512x128 "
        "196x256x1024 196x1024x256 196x384x64 49x2048x512 49x160x960 4x768x3072 48x384x1152 512x384x1152 "
        "512x1536x384 197x768x768 1500x1536x384 49x512x2048 49x960x160 4096x4096x4096 "
        "4096x384x384 4096x384x1152 1500x384x1152 128x384x1152 197x768x2304 1x768x3072 1x3072x768 "
    ),
}
PROBLEMS = [Problem(kind, tuple(map(int, each.split("x")))) for kind, sizes in _SIZES.items() for each in sizes.split()]
