"""Quantised weights take no more room on the GPU than they do in the file."""

import ml_dtypes
import numpy as np
import onnx
import pytest

from tests.cases.build import case, f32, i8, node, noise, u8
from tests.cases.microsoft import codes

SIZE = 512
_ROW, _IMAGE = {"x": noise(1, SIZE)}, {"x": noise(1, SIZE // 4, 2, 2)}
_QUANTIZE = node("DynamicQuantizeLinear", "x", "q x_scale x_zero")
_MATRIX, _FILTERS = codes("int8", SIZE, SIZE), codes("int8", SIZE, SIZE // 4, 2, 2)
_DEQUANTIZE = node("DequantizeLinear", "w scales", "real", axis=0)
_SIBLINGS = [node("MatMulInteger", f"q {w} x_zero", f"y_{w}") for w in ("w", "v")]
MODELS = {
    "matmul-integer": ([_QUANTIZE, node("MatMulInteger", "q w x_zero zero", "y")], _ROW, {"w": _MATRIX}),
    "merged-products": ([_QUANTIZE, *_SIBLINGS], _ROW, {"w": _MATRIX, "v": -_MATRIX}),
    "qlinear-matmul": (
        [_QUANTIZE, node("QLinearMatMul", "q x_scale x_zero w scale zero scale y_zero", "y")],
        _ROW,
        {"w": _MATRIX},
    ),
    "conv-integer": ([_QUANTIZE, node("ConvInteger", "q w x_zero zero", "y")], _IMAGE, {"w": _FILTERS}),
    "qdq-gemm": ([_DEQUANTIZE, node("Gemm", "x real", "y", transB=1)], _ROW, {"w": _MATRIX}),
    "qdq-conv": ([_DEQUANTIZE, node("Conv", "x real", "y")], _IMAGE, {"w": _FILTERS}),
    "qdq-4-bits": ([_DEQUANTIZE, node("MatMul", "x real", "y")], _ROW, {"w": (_MATRIX // 16).astype(ml_dtypes.int4)}),
}
HELD_BYTES = """async ([url, dims]) => {
    const before = onnxide.resources().bytes;
    const session = await onnxide.InferenceSession.create(url, { executionProviders: ["webgpu"] });
    await session.run({ x: new onnxide.Tensor("float32", new Float32Array(dims.reduce((a, b) => a * b)), dims) });
    const held = onnxide.resources().bytes - before;
    await session.release();
    return held;
}"""


@pytest.mark.parametrize("name", MODELS)
def test_weights_stay_quantised(page, files, name):
    nodes, feed, weights = MODELS[name]
    const = weights | {"scales": np.ones(SIZE, "float32"), "scale": f32(0.1), "zero": i8(3), "y_zero": u8(0)}
    file = files / f"{name}.onnx"
    onnx.save(case(name, nodes, feed, const=const).model, file)
    held = page.evaluate(HELD_BYTES, [file.name, feed["x"].shape])
    assert 0.9 < held / file.stat().st_size < 1.4
