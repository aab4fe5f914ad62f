"""What the benchmark records of a row, and the figures that follow from it."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

OURS = ["onnxide-python", "onnxide-js"]
PEERS = [f"ort-{build}{capture}" for build in ("jspi", "webgpu", "all") for capture in ("", "+capture")] + ["jax-js"]

# The peer computes in float16 or int8 where we do not, so it counts though it misses the tolerance.
# Past this error its output is no answer at all, as when a captured graph replays only part of the work.
LARGEST_ERROR_OF_AN_ANSWER = 0.5


@dataclass
class Result:
    failure: str | None = None
    error: float | None = None
    """Against native onnxruntime. None if the answer has the wrong shape, or NaN."""
    agrees: bool = False
    first_result_ms: float | None = None
    """From create to the first result."""
    compile_ms: float | None = None
    dispatches: int | None = None
    peak_bytes: int | None = None
    """In GPU buffers, from create to the second pass. None for the Python API, whose worker is not watched."""
    samples: list[float] = field(default_factory=list)
    nudged_samples: list[float] = field(default_factory=list)

    @property
    def answers(self) -> bool:
        return not self.failure and self.error is not None and self.error < LARGEST_ERROR_OF_AN_ANSWER

    def summary(self) -> dict[str, Any]:
        figures = {key: value for key, value in asdict(self).items() if not key.endswith("samples")}
        return figures | {"ms": quartiles(self.samples), "nudged_ms": quartiles(self.nudged_samples)}


def quartiles(samples: list[float]) -> dict[str, float] | None:
    if not samples:
        return None
    low, median, high = np.percentile(samples, [25, 50, 75]).round(3).tolist()
    return {"median": median, "low": low, "high": high, "samples": len(samples)}


def summarise(results: dict[str, Result]) -> dict[str, Any]:
    medians = {name: float(np.median(result.samples)) for name, result in results.items() if result.answers}
    peers = [name for name in medians if name in PEERS]
    best = min(peers, key=medians.__getitem__, default=None)
    nudged = [float(np.median(results[name].nudged_samples)) for name in peers if results[name].nudged_samples]
    return {
        "contenders": {name: result.summary() for name, result in results.items()},
        "best_peer": best,
        "best_nudged_peer_ms": min(nudged, default=None),
        "speed_up": {name: medians[best] / medians[name] for name in OURS if best and name in medians},
    }
