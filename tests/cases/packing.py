"""Operators on packed bits. onnxruntime has none of them yet, so the answers are those of onnx's reference."""

import numpy as np
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS

from tests.cases.build import case, i64, node, one
from tests.cases.harness.format import Case
from tests.cases.microsoft import codes


class _ByReference(Case):
    def expected(self):
        evaluator = ReferenceEvaluator(self.model)
        with np.errstate(all="ignore"):
            return [dict(zip(evaluator.output_names, evaluator.run(None, feed), strict=True)) for feed in self.feeds]


def _by_reference(built):
    return _ByReference(built.name, built.model, built.feeds)


def round_trips():
    for name, radix, code in (
        ("1-bit", 2, {"bits": 1}),
        ("7-bits", 128, {"bits": 7}),
        ("ternary", 3, {"radix": 3, "group_size": 5}),
        ("61-bit-groups", 5, {"radix": 5, "group_size": 26}),
    ):
        for word in ("UINT8", "UINT32"):
            nodes = [
                node("Pack", "x", "words", axis=0, output_type=getattr(TensorProto, word), **code),
                node("Unpack", "words count", "y", axis=0, **code),
            ]
            feeds = [{"x": codes("uint8", n, 3) % radix, "count": i64(n)} for n in (1, 67)]
            built = case(f"{name}-{word.lower()}", nodes, *feeds, outputs="words y", opset=29)
            yield _by_reference(built).expect(max_compiles=1)


def gguf():
    for name, kind in GGUF_FORMATS.items():
        values, size = GGUF_BLOCK_SIZES[kind]
        # Each byte is below 0x7c or negative likewise, so every scale is finite.
        data = codes("uint8", 6 * size) & np.where(codes("uint8", 6 * size) & 0x78 == 0x78, 0xBF, 0xFF).astype("uint8")
        built = one(name[5:], "DequantizePacked", {"x": data}, opset=29, format=name, shape=[3, 2 * values])
        yield _by_reference(built).expect(error="codebook" if name[5:8] in ("iq1", "iq2", "iq3") else None)
