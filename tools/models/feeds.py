"""Seeded inputs for the models in the models folder, as the tests and the benchmark feed them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

Feed = dict[str, Any]

SMOL_VOCABULARY = 49152
SMOL_CACHE = {f"present.{i}.{part}": f"past_key_values.{i}.{part}" for i in range(30) for part in ("key", "value")}
SMOL_TYPES = {"smol_q4": "float32", "smol_q4f16": "float16"}
GPT2_CACHE = {f"present.{i}.{part}": f"past_key_values.{i}.{part}" for i in range(12) for part in ("key", "value")}
WHISPER_CACHE = {
    f"present.{i}.{side}.{part}": f"past_key_values.{i}.{side}.{part}"
    for i in range(4)
    for side in ("decoder", "encoder")
    for part in ("key", "value")
}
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


def whisper_steps(count: int) -> list[Feed]:
    """For the merged decoder: a prompt over thirty seconds of sound, and then single tokens."""
    heard, text = signal(1, 1500, 384)["x"], tokens(1, 4 + count)
    pieces = [text[:, :4], *np.split(text[:, 4:], count, axis=1)]
    feeds = [
        {"input_ids": ids, "encoder_hidden_states": heard, "use_cache_branch": np.array([k > 0])}
        for k, ids in enumerate(pieces)
    ]
    feeds[0] |= dict.fromkeys(WHISPER_CACHE.values(), np.zeros((1, 6, 0, 64), np.float32))
    return feeds


def phonemes(count: int) -> Feed:
    """For a piper voice, with both of its noise scales at 0."""
    ids = tokens(1, count) % 25 + 14
    ids[:, 1::2] = 0  # the pause that follows each phoneme
    return {"input": ids, "input_lengths": np.array([count], np.int64), "scales": np.array([0, 1, 0], np.float32)}
