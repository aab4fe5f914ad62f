"""Results on their way from the glue, and the wait for them; `js_glue/python/delivery.ts` is the other half.

A promise would cost two turns of the event loop, which is more than a small model takes. So the glue calls `_finish`.
"""

import asyncio
import functools
import itertools
import json
from array import array
from collections.abc import Callable, Collection, Generator
from typing import Any, Self

from onnxide.bridge import wire
from onnxide.bridge.handles import Value, new_handle
from onnxide.bridge.lending import DATA_FIELD, lend
from onnxide.bridge.runtime import IN_BROWSER, glue, our_error
from onnxide.ir.dtypes import BY_NAME, Array

if IN_BROWSER:
    from pyodide.ffi import run_sync

# Makes a delivery's values from its arrays and handles, and must keep them all. The arrays have no content yet.
Wrap = Callable[[list[Array | int]], list[Any]]

# The glue writes to a delivery's arrays by address, so each is held until it ends, even if nobody waits any more.
_unfinished: dict[int, "Delivery"] = {}
_tickets = itertools.count()
_parse_repeated = functools.lru_cache(64)(json.loads)


class Delivery:
    """Work of the glue's. Once it has started, await it, or call `wait`, for its values."""

    __slots__ = ("_failure", "_places", "_values", "_wake", "_wrap", "ticket")
    # With `add_done_callback` and `result`, this makes it a future to asyncio, and so to `run_sync`.
    _asyncio_future_blocking = False

    def __init__(self, wrap: Wrap | None = None) -> None:
        """Work that leaves tensors on the GPU needs `wrap`."""
        self.ticket = next(_tickets)
        self._wrap = wrap
        self._values: list[Any] = []
        self._places: array[int] | None = None
        self._failure: str | None = None
        self._wake: Callable[[Self], object] | None = None

    def start(self, work: Callable[..., None], tensors: Collection[Value], *arguments: object) -> Self:
        """Calls a function of the glue with the ticket, the lent tensors and the arguments."""
        _connect()
        numbers, strings = lend(tensors)
        _unfinished[self.ticket] = self
        work(self.ticket, numbers.buffer_info()[0], strings, *arguments)
        return self

    def add_done_callback(self, wake: Callable[[Self], object]) -> None:
        if self.ticket in _unfinished:
            self._wake = wake
        else:
            wake(self)

    def result(self) -> None:
        """Nothing, as `run_sync` would take it through JavaScript."""

    def wait(self) -> list[Any]:
        """Only where `can_block()`."""
        run_sync(self)
        return self._outcome()

    def __await__(self) -> Generator[Any, None, list[Any]]:
        # The loop's `create_future` would add a callback, and each costs two turns of the event loop.
        finished: asyncio.Future[None] = asyncio.Future()
        self.add_done_callback(lambda _: None if finished.cancelled() else finished.set_result(None))
        yield from finished
        return self._outcome()

    def _outcome(self) -> list[Any]:
        if self._failure:
            raise our_error(**json.loads(self._failure))
        return self._values


@functools.cache
def _connect() -> None:
    type_names = {dtype.code: name for name, dtype in BY_NAME.items()}
    glue().connect(_make_room, _finish, bytearray(1), json.dumps(type_names))


def _make_room(ticket: int, layout: str) -> int:
    """Makes an array for each header, and a handle for each null. Gives the address of the handles and data fields."""
    headers = json.loads(layout) if '"string"' in layout else _parse_repeated(layout)  # keep nobody's strings
    values = [wire.allocate(header) if header else new_handle() for header in headers]
    delivery = _unfinished[ticket]
    delivery._values = delivery._wrap(values) if delivery._wrap else values
    delivery._places = array("I", [x if type(x) is int else id(x) + DATA_FIELD for x in values])
    return delivery._places.buffer_info()[0]


def _finish(ticket: int, failure: str | None = None) -> None:
    delivery = _unfinished.pop(ticket)
    delivery._failure = failure
    wake, delivery._wake = delivery._wake, None
    if wake:
        wake(delivery)
