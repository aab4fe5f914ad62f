"""GPU tensors, which Python knows as integers. Those that are dropped are freed by the next run's one call."""

import asyncio
import itertools
import json
from typing import final

from onnxide.bridge.runtime import glue
from onnxide.ir.dtypes import BY_NAME, Array, DType

# How long a dropped tensor waits for a run to take it along.
_FREE_DELAY_S = 0.05

# Handles serve again, so that they stay small. None is 0.
_unused = itertools.count(1)
_freed: list[int] = []
_dropped: list[int] = []
_free_is_scheduled = False


def take_dropped() -> list[int]:
    """The caller must have the glue free them at once."""
    # The garbage collector can append at any moment, so remove only what was copied.
    taken = _dropped[:]
    del _dropped[: len(taken)]
    _freed.extend(taken)
    return taken


def free_dropped() -> None:
    if _dropped:
        glue().free(json.dumps(take_dropped()))


def _free_on_schedule() -> None:
    global _free_is_scheduled
    _free_is_scheduled = False
    free_dropped()


@final
class GpuTensor:
    """Owns a handle, under which the glue will put a tensor, and frees it when collected."""

    __slots__ = ("handle",)

    def __init__(self) -> None:
        self.handle = _freed.pop() if _freed else next(_unused)

    def release(self) -> None:
        global _free_is_scheduled
        if not self.handle:
            return
        _dropped.append(self.handle)
        self.handle = 0
        if not _free_is_scheduled:
            _free_is_scheduled = True
            asyncio.get_event_loop().call_later(_FREE_DELAY_S, _free_on_schedule)

    __del__ = release

    def share(self) -> "GpuTensor":
        twin = GpuTensor()
        glue().share(self.handle, twin.handle)
        return twin

    def describe(self) -> tuple[DType, list[int]]:
        name, dims = json.loads(glue().describe(self.handle))
        return BY_NAME[name], dims


Value = Array | GpuTensor
