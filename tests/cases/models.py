"""Real models, from `make models`, on inputs small enough for SwiftShader. No node may run on the CPU."""

import numpy as np

from tests.cases.harness.format import Case
from tools.models.feeds import SMOL_CACHE, SMOL_TYPES, SMOL_VOCABULARY, decoding, sentences, signal, tokens
from tools.paths import MODELS


def minilm():
    model = MODELS / "minilm.onnx"
    yield Case("warm-run", model, [sentences(2, 16)], max_dispatches=60, max_readbacks=1)
    shapes = [(1, 16), (1, 1), (1, 7), (1, 33), (1, 128), (1, 512), (3, 7), (8, 5)]
    yield Case("any-shape", model, [sentences(*shape) for shape in shapes], compiles_end_after=1)


def images():
    for name in ("mobilenetv2", "resnet50"):
        yield Case(name, MODELS / f"{name}.onnx", [signal(1, 3, 224, 224)], slow=True)


def decoders():
    for name, dtype in SMOL_TYPES.items():
        yield Case(
            name,
            MODELS / f"{name}.onnx",
            decoding(name, tokens(19), prompt_length=11),
            carry=SMOL_CACHE,
            slow=True,
            compiles_end_after=2,  # the prefill gives the first token, and this run the second
            pipelines_end_after=2,
            max_readbacks=1,
            # The logits, and room for a flag that checks indices. One layer's keys alone would be over 7,000 bytes.
            max_bytes_read=SMOL_VOCABULARY * np.dtype(dtype).itemsize + 256,
        )
