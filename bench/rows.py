"""The benchmark's rows. A row runs when its model is in the models folder."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from tools.harness.workload import Workload
from tools.models.feeds import SMOL_CACHE, Feed, decoding, sentences, signal, tokens
from tools.paths import MODELS

PROMPT_LENGTH = 128
NEW_TOKENS = 16


@dataclass
class Row:
    name: str
    model: str
    feeds: Callable[[], list[Feed]]
    """Of several feeds the first is not timed: it sets up the state that the others use."""
    carry: dict[str, str] = field(default_factory=dict)
    in_mean: bool = True

    @property
    def file(self) -> Path:
        return MODELS / f"{self.model}.onnx"

    def workload(self) -> Workload:
        return Workload(self.name, self.file, self.feeds(), self.carry)


def prefill(model: str) -> list[Feed]:
    return decoding(model, tokens(PROMPT_LENGTH), PROMPT_LENGTH)


def after_prefill(model: str) -> list[Feed]:
    """Single tokens. The first brings the prompt's cache from the host, so that a captured graph can have it too."""
    prompt, first, *rest = decoding(model, tokens(PROMPT_LENGTH + 1 + NEW_TOKENS), PROMPT_LENGTH)
    [outputs] = Workload("prefill", MODELS / f"{model}.onnx", [prompt]).expected()
    return [first | {name: outputs[output] for output, name in SMOL_CACHE.items()}, *rest]


ROWS = [
    Row("minilm-1x16", "minilm", lambda: [sentences(1, 16)]),
    Row("minilm-1x128", "minilm", lambda: [sentences(1, 128)]),
    Row("minilm-32x128", "minilm", lambda: [sentences(32, 128)]),
    Row("minilm-int8-1x128", "minilm_q8", lambda: [sentences(1, 128)], in_mean=False),  # the peer leaves the GPU
    Row("mobilenetv2", "mobilenetv2", lambda: [signal(1, 3, 224, 224)]),
    Row("resnet50", "resnet50", lambda: [signal(1, 3, 224, 224)]),
    Row("vit-b16", "vit_b16", lambda: [signal(1, 3, 224, 224)]),
    Row("whisper-tiny-encoder", "whisper_tiny_enc", lambda: [signal(1, 80, 3000)]),
    Row("smol-q4f16-prefill", "smol_q4f16", lambda: prefill("smol_q4f16"), SMOL_CACHE),
    Row("smol-q4f16-token", "smol_q4f16", lambda: after_prefill("smol_q4f16"), SMOL_CACHE),
    Row("smol-q4f32-prefill", "smol_q4", lambda: prefill("smol_q4"), SMOL_CACHE),
    Row("smol-q4f32-token", "smol_q4", lambda: after_prefill("smol_q4"), SMOL_CACHE),
]
