"""Seeded inputs for the models in the models folder, as the tests and the benchmark feed them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

Feed = dict[str, Any]

SMOL_VOCABULARY = 49152
SMOL_CACHE = {f"present.{i}.{part}": f"past_key_values.{i}.{part}" for i in range(30) for part in ("key", "value")}
SMOL_TYPES = {"smol_q4": "float32", "smol_q4f16": "float16"}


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


def decoding(model: str, text: Sequence[int], prompt_length: int) -> list[Feed]:
    """For SmolLM2: the prompt with an empty cache, and then the rest of the text a token at a time."""
    ends = range(prompt_length, len(text) + 1)
    feeds = [
        {"input_ids": np.array([text[start:end]], np.int64), "attention_mask": np.ones((1, end), np.int64)}
        for start, end in zip([0, *ends], ends, strict=False)
    ]
    feeds[0] |= dict.fromkeys(SMOL_CACHE.values(), np.zeros((1, 3, 0, 64), SMOL_TYPES[model]))
    return feeds
