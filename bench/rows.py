"""The benchmark's rows of whole models. A row runs when its model is in the models folder."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from tools.harness.workload import DynamicInt8, Workload
from tools.models.feeds import (
    GPT2_CACHE,
    SMOL_CACHE,
    WHISPER_CACHE,
    Feed,
    decoding,
    gpt2_decoding,
    phonemes,
    sentences,
    signal,
    tokens,
    whisper_steps,
)
from tools.paths import MODELS

NEW_TOKENS = 16


@dataclass
class Row:
    name: str
    workload: Callable[[], Workload]
    """Of several feeds the first is not timed: it sets up the state that the others use."""
    files: list[Path] = field(default_factory=list)
    in_mean: bool = True
    capturable: bool = True
    """False if one run of fixed shapes, which is all that graph capture replays, is not the same work."""
    needs_peer_on_gpu: bool = False
    """To count in the mean."""


def model_row(
    name: str, model: str, feeds: Callable[[], list[Feed]], carry: dict[str, str] | None = None, capturable: bool = True
) -> Row:
    file, lasting = MODELS / f"{model}.onnx", tuple(each for each in (carry or {}).values() if ".encoder." in each)
    return Row(name, lambda: Workload(name, file, feeds(), carry or {}, lasting), [file], capturable=capturable)


def decoder_rows(
    name: str,
    model: str,
    length: int,
    steps: Callable[[int, int], list[Feed]],
    cache: dict[str, str],
    capturable: bool = True,
) -> list[Row]:
    def after_prefill() -> list[Feed]:
        """The first token brings the prompt's cache from the host, so that a captured graph can have it too."""
        prompt, first, *rest = steps(length + 1 + NEW_TOKENS, length)
        [outputs] = Workload("prefill", MODELS / f"{model}.onnx", [prompt]).expected()
        return [first | {name: outputs[output] for output, name in cache.items()}, *rest]

    return [
        model_row(f"{name}-prefill", model, lambda: steps(length, length), cache, capturable),
        model_row(f"{name}-token", model, after_prefill, cache, capturable),
    ]


def smol_rows(name: str, model: str, length: int = 128) -> list[Row]:
    return decoder_rows(name, model, length, lambda total, prompt: decoding(model, tokens(total), prompt), SMOL_CACHE)


def minilm_row(batch: int, length: int) -> Row:
    return model_row(f"minilm-{batch}x{length}", "minilm", lambda: [sentences(batch, length)])


def int8_row() -> Row:
    """It is left out of the mean, as the peer leaves the GPU."""
    name, files = "minilm-int8-1x128", [MODELS / "minilm_q8.onnx", MODELS / "minilm.onnx"]
    return Row(
        name, lambda: DynamicInt8(name, files[0], [sentences(1, 128)], exact_model=files[1]), files, in_mean=False
    )


def square_product(side: int = 4096) -> Workload:
    """The result stays on the GPU and is the next run's operand. Reading a few numbers makes the run wait for it."""
    text = f"""<ir_version: 10, opset_import: ["": 21]>
        product (float[{side}, {side}] x) => (float[{side}, {side}] y, float[1, 64] corner)
        <int64[2] first = {{0, 0}}, int64[2] last = {{1, 64}}> {{ y = MatMul(x, w) corner = Slice(y, first, last) }}"""
    model, x = onnx.parser.parse_model(text), signal(side, side)
    model.graph.initializer.append(numpy_helper.from_array(x["x"].T / np.float32(side**0.5) / 2, "w"))
    return Workload("matmul", model, [x, *[{}] * 12], {"y": "x"})


HEADLINE = [
    minilm_row(1, 16),
    minilm_row(1, 128),
    minilm_row(32, 128),
    int8_row(),
    model_row("mobilenetv2", "mobilenetv2", lambda: [signal(1, 3, 224, 224)]),
    model_row("resnet50", "resnet50", lambda: [signal(1, 3, 224, 224)]),
    model_row("vit-b16", "vit_b16", lambda: [signal(1, 3, 224, 224)]),
    model_row("whisper-tiny-encoder", "whisper_tiny_enc", lambda: [signal(1, 80, 3000)]),
    *smol_rows("smol-q4f16", "smol_q4f16"),
]

# Models that tuning does not aim at.
UNTUNED = [
    model_row("bert-base-8x384", "bert_base", lambda: [sentences(8, 384)]),
    *decoder_rows(
        "gpt2-900",
        "gpt2",
        900,
        lambda total, prompt: gpt2_decoding(tokens(total), prompt),
        GPT2_CACHE,
        capturable=False,
    ),
    model_row("resnet18-16", "resnet18", lambda: [signal(16, 3, 224, 224)]),
    model_row(
        "whisper-decoder-step", "whisper_decoder", lambda: whisper_steps(NEW_TOKENS), WHISPER_CACHE, capturable=False
    ),
    model_row("piper", "piper", lambda: [phonemes(61)]),
    model_row(
        "minilm-new-lengths", "minilm", lambda: [sentences(1, length) for length in range(5, 200, 7)], capturable=False
    ),
]

# Pairs at one and at ten times the size, and the rate of a large product.
SCALING = [
    minilm_row(3, 128),
    minilm_row(30, 128),
    smol_rows("smol-q4f16-128", "smol_q4f16")[0],
    smol_rows("smol-q4f16-1280", "smol_q4f16", 1280)[0],
    *smol_rows("smol-q4f32", "smol_q4"),
    Row("matmul-4096", square_product, capturable=False),
]
