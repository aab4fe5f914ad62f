"""Real models, from `make models`, on inputs small enough for SwiftShader. No node may run on the CPU."""

import itertools
from dataclasses import dataclass

import numpy as np

from tests.cases.build import flags, noise
from tests.cases.harness.format import Case
from tools.harness.workload import DynamicInt8
from tools.models.feeds import (
    GPT2_CACHE,
    SMOL_CACHE,
    SMOL_TYPES,
    SMOL_VOCABULARY,
    decoding,
    gpt2_decoding,
    sentences,
    signal,
    tokens,
)
from tools.paths import MODELS


def minilm():
    model = MODELS / "minilm.onnx"
    yield Case("warm-run", model, [sentences(2, 16)], max_dispatches=60, max_readbacks=1)
    shapes = [(1, 16), (1, 1), (1, 7), (1, 33), (1, 128), (1, 512), (3, 7), (8, 5)]
    yield Case("any-shape", model, [sentences(*shape) for shape in shapes], compiles_end_after=1)


@dataclass
class _DynamicInt8(DynamicInt8, Case):
    pass


def quantised():
    feeds = [sentences(*shape) for shape in ((1, 7), (3, 33), (2, 16))]
    yield _DynamicInt8(
        "minilm",
        MODELS / "minilm_q8.onnx",
        feeds,
        exact_model=MODELS / "minilm.onnx",
        slow=True,
        max_dispatches=79,
        max_compiles=1,
    )


def images():
    for name, dispatches in (("mobilenetv2", 41), ("resnet50", 56)):
        yield Case(name, MODELS / f"{name}.onnx", [signal(1, 3, 224, 224)], slow=True, max_dispatches=dispatches)
    # Seven kernels a layer. Attention that is spelled out would take two more.
    yield Case("vit", MODELS / "vit_b16.onnx", [signal(1, 3, 224, 224)], slow=True, max_dispatches=12 * 7 + 4)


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
            max_dispatches=30 * 6 + 5,
            max_readbacks=1,
            # The logits, and room for a flag that checks indices. One layer's keys alone would be over 7,000 bytes.
            max_bytes_read=SMOL_VOCABULARY * np.dtype(dtype).itemsize + 256,
        )


def exported_with_cache():
    """As optimum exports them, with attention spelled out and the cache as a Concat."""
    yield Case(
        "gpt2",
        MODELS / "gpt2.onnx",
        gpt2_decoding(tokens(9), prompt_length=5),
        carry=GPT2_CACHE,
        slow=True,
        compiles_end_after=2,
        max_dispatches=12 * 6 + 12,
        max_readbacks=1,
        max_bytes_read=50257 * 4 + 256,  # the logits
        max_bytes_written=1024,
    )
    whisper, prompt = MODELS / "whisper_decoder.onnx", _whisper_feed(4, 0)
    yield Case("whisper-prompt", whisper, [prompt], slow=True, max_dispatches=60)
    steps = [prompt, _whisper_feed(1, 4), _whisper_feed(1, 5)]
    yield Case("whisper-steps", whisper, steps, slow=True, max_dispatches=56, max_compiles=2)


def _whisper_feed(new, past):
    cached = past > 0
    feed = {"input_ids": tokens(1, new), "encoder_hidden_states": noise(1, 9, 384), "use_cache_branch": flags([cached])}
    for seed, (layer, part) in enumerate(itertools.product(range(4), ("key", "value"))):
        feed[f"past_key_values.{layer}.decoder.{part}"] = noise(1, 6, past, 64, seed=seed)
        feed[f"past_key_values.{layer}.encoder.{part}"] = noise(1, 6, 9 * cached, 64, seed=seed)
    return feed
