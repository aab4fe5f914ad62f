"""Seeded inputs for the models in the models folder, as the tests and the benchmark feed them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

Feed = dict[str, Any]

SMOL_VOCABULARY = 49152
SMOL_CACHE = {f"present.{i}.{part}": f"past_key_values.{i}.{part}" for i in range(30) for part in ("key", "value")}
SMOL_TYPES = {"smol_q4": "float32", "smol_q4f16": "float16"}
GPT2_CACHE = {f"present.{i}.{part}": f"past_key_values.{i}.{part}" for i in range(12) for part in ("key", "value")}
SPOKEN = "Thank you for listening to this message."


def tokens(*shape: int) -> Any:
    """Ordinary words in every vocabulary here."""
    return np.random.default_rng(shape).integers(1000, 20000, shape, dtype=np.int64)


def signal(*shape: int) -> Feed:
    """An image or a spectrogram."""
    return {"x": np.random.default_rng(shape).standard_normal(shape, dtype=np.float32)}


def sentences(batch: int, length: int) -> Feed:
    """For a BERT. Each sentence is padded by one token more than the one before it."""
    lengths = np.maximum(length - np.arange(batch), 1)
    mask = (np.arange(length) < lengths[:, None]).astype(np.int64)
    return {"input_ids": tokens(batch, length) * mask, "attention_mask": mask, "token_type_ids": np.zeros_like(mask)}


def _prompt_then_tokens(text: Sequence[int], prompt_length: int) -> list[Feed]:
    ends = range(prompt_length, len(text) + 1)
    return [
        {"input_ids": np.array([text[start:end]], np.int64), "attention_mask": np.ones((1, end), np.int64)}
        for start, end in zip([0, *ends], ends, strict=False)
    ]


def decoding(model: str, text: Sequence[int], prompt_length: int) -> list[Feed]:
    """For SmolLM2: the prompt with an empty cache, and then the rest of the text a token at a time."""
    feeds = _prompt_then_tokens(text, prompt_length)
    feeds[0] |= dict.fromkeys(SMOL_CACHE.values(), np.zeros((1, 3, 0, 64), SMOL_TYPES[model]))
    return feeds


def gpt2_decoding(text: Sequence[int], prompt_length: int) -> list[Feed]:
    feeds = _prompt_then_tokens(text, prompt_length)
    for feed in feeds:
        feed["position_ids"] = (feed["attention_mask"].cumsum(1) - 1)[:, -feed["input_ids"].size :]
    feeds[0] |= dict.fromkeys(GPT2_CACHE.values(), np.zeros((1, 12, 0, 64), np.float32))
    return feeds
