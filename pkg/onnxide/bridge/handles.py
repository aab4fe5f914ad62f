"""GPU tensors, which Python knows as integers. Those that are dropped are freed by the next run's one call."""

import asyncio
import itertools
import json

from onnxide.bridge.runtime import glue
from onnxide.ir.dtypes import BY_NAME, Array, DType

# How long a dropped tensor waits for a run to take it along.
_FREE_DELAY_S = 0.05

# Handles serve again, so that they stay small. 0 stands for none.
_unused = itertools.count(1)
_freed: list[int] = []
_dropped: list[int] = []
_free_is_scheduled = False


def new_handle() -> int:
    """For the glue to put a tensor under, and for a `HandleOwner` to take."""
    return _freed.pop() if _freed else next(_unused)


def share(handle: int) -> int:
    twin = new_handle()
    glue().share(handle, twin)
    return twin


def describe(handle: int) -> tuple[DType, list[int]]:
    name, dims = json.loads(glue().describe(handle))
    return BY_NAME[name], dims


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


class HandleOwner:
    """Frees its handle, if it has one, when collected."""

    __slots__ = ("handle",)
    handle: int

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


Value = Array | HandleOwner
