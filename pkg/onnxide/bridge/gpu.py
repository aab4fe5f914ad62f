"""The glue's device and sessions. A decoder passes a hundred tensors a token, so a run is one call."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, Self, TypedDict

from onnxide.bridge.delivery import Delivery, Wrap
from onnxide.bridge.handles import HandleOwner, Value, free_dropped
from onnxide.bridge.runtime import IN_BROWSER, glue, settle
from onnxide.ir.dtypes import Array


def upload(array: Array, wrap: Wrap, beside: HandleOwner | None = None) -> Delivery:
    return Delivery(wrap).start(glue().upload, [array, beside] if beside else [array])


def download(tensor: HandleOwner) -> Delivery:
    return Delivery().start(glue().download, [tensor])


class Offer(TypedDict):
    """The first of a session's providers that is available, as `js_glue/fallback.ts` describes it."""

    provider: str
    limits: dict[str, int]
    reasons: list[str]


async def offer(providers: list[str], device_id: int, device: object) -> Offer:
    if providers[0] == "cpu":  # with nothing to wait for, the blocking constructor needs no JSPI
        return Offer(provider="cpu", limits={}, reasons=[])
    if not IN_BROWSER:
        return Offer(provider="cpu", limits={}, reasons=["WebGPU and WebGL2 are not available outside a browser"])
    offered: Offer = json.loads(await settle(glue().offer(json.dumps(providers), device_id, device)))
    return offered


def announce(offered: Offer, settings: dict[str, Any]) -> None:
    if IN_BROWSER:
        glue().announceProvider(json.dumps(offered), json.dumps(settings))


def resources() -> str:
    """As JSON."""
    free_dropped()
    return str(glue().resources())


class GpuSession:
    def __init__(self, session: Any) -> None:
        self._session = session
        self._run = session.run
        self._names: list[list[str]] = []

    @classmethod
    async def create(cls, server: object, gpu_outputs: Iterable[str], loading: Any) -> Self:
        return cls(await settle(glue().createSession(server, json.dumps(list(gpu_outputs)), loading)))

    def __del__(self) -> None:
        self.release()

    def start(
        self, feeds: Mapping[str, Value], output_names: list[str], wrap: Wrap | None, *extras: object
    ) -> Delivery:
        """The feeds must be C-contiguous, and may change as soon as this returns. `extras` go to the glue's `run`."""
        names = [list(feeds), output_names]
        new_names = None if names == self._names else json.dumps(names)
        delivery = Delivery(wrap).start(self._run, feeds.values(), new_names, *extras)
        self._names = names
        return delivery

    async def probe(self, feeds: Mapping[str, Value], ask: dict[str, Any]) -> tuple[list[Any], Any, float]:
        """Makes a run that an inquiry asks for. Gives its outputs, its steps' records and its milliseconds."""
        *outputs, rest = await Delivery().start(self._session.probe, feeds.values(), json.dumps([list(feeds), ask]))
        records, ms = json.loads(rest.item())
        return outputs, records, ms

    def end_timing(self) -> list[dict[str, Any]]:
        runs: list[dict[str, Any]] = json.loads(self._session.endTiming())
        return runs

    def counters(self) -> dict[str, int]:
        totals: dict[str, int] = json.loads(self._session.counters())
        return totals

    def release(self) -> None:
        self._session.release()
