"""The methods of `InferenceSession` that look inside it. Their modules are imported on first use."""

import copy
import datetime
import weakref
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from onnxide.api.server import ModelServer
from onnxide.api.values import Feed, OrtValue
from onnxide.bridge.gpu import GpuSession
from onnxide.bridge.runtime import finish
from onnxide.errors import InvalidArgument, LoadError
from onnxide.insight.asking import Answer, Inquiry
from onnxide.ir.dtypes import Array

if TYPE_CHECKING:
    from onnxide.insight.explanation import Explanation
    from onnxide.insight.profile import Profile
    from onnxide.insight.verification import Verification

T = TypeVar("T")


class Inspection:
    _gpu: GpuSession | None
    _write_profile: Callable[[], str | None] | None = None
    _profiling_start_ns = 0

    def _live(self) -> ModelServer:
        raise NotImplementedError

    def _check(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any]
    ) -> tuple[list[str], dict[str, Feed]]:
        raise NotImplementedError

    def profile(self, input_feed: Mapping[str, Any]) -> "Profile":
        """Times each kernel, over several runs with these feeds."""
        return finish(self.aprofile(input_feed), "use `await session.aprofile(...)`")

    async def aprofile(self, input_feed: Mapping[str, Any]) -> "Profile":
        from onnxide.api import inquiries

        return await self._inquire(input_feed, inquiries.profile)

    def verify(self, input_feed: Mapping[str, Any], tolerance: float | None = None) -> "Verification":
        """Compares the GPU with the CPU provider, and names the first node where they part or a NaN appears."""
        return finish(self.averify(input_feed, tolerance), "use `await session.averify(...)`")

    async def averify(self, input_feed: Mapping[str, Any], tolerance: float | None = None) -> "Verification":
        from onnxide.api import inquiries

        return await self._inquire(input_feed, lambda server, feeds: inquiries.verify(server, feeds, tolerance))

    def explain(self, input_feed: Mapping[str, Any] | None = None) -> "Explanation":
        """The kernels, shaders, host steps and buffers of the latest plan, or of the plan for these feeds."""
        from onnxide.api import inquiries

        if input_feed is None:
            return inquiries.explain(self._live(), None)
        _, feeds = self._check(None, input_feed)
        return inquiries.explain(self._live(), {name: np.asarray(feed) for name, feed in feeds.items()})

    def end_profiling(self) -> str:
        """Writes the trace that `enable_profiling` recorded, and returns the file's name; "" if there is none."""
        return (self._write_profile and self._write_profile()) or ""

    def get_profiling_start_time_ns(self) -> int:
        return self._profiling_start_ns

    def _repr_html_(self) -> str:
        from onnxide.insight.summary import summary_html

        try:
            server = self._live()
        except InvalidArgument:
            return "<p>InferenceSession, released</p>"
        return summary_html(server.model, server.provider, server.program.placement)

    def _start_profiling(self) -> None:
        """As in onnxruntime, a session that ends while it is profiled still writes its trace."""
        self.end_profiling()
        server = self._live()
        if server.recording:
            self._profiling_start_ns = server.recording.start_ns
            stamp = datetime.datetime.now().strftime("%Y-%m-%d_%H-%M-%S_%f")[:-3]
            path = f"{server.config['profileFilePrefix']}_{stamp}.json"
            self._write_profile = weakref.finalize(self, _write_profile, server, self._gpu, path)

    async def _inquire(
        self, input_feed: Mapping[str, Any], begin: Callable[[ModelServer, dict[str, Array]], Inquiry[T]]
    ) -> T:
        _, given = self._check(None, input_feed)
        feeds = {name: copy.copy(feed) for name, feed in given.items()}
        arrays = {name: await feed.anumpy() if isinstance(feed, OrtValue) else feed for name, feed in feeds.items()}
        inquiry = begin(self._live(), arrays)
        try:
            ask = next(inquiry)
            while True:
                self._check(None, input_feed)  # the session, or a feed on the GPU, may have been released meanwhile
                assert self._gpu
                ask = inquiry.send(Answer(*await self._gpu.probe(feeds, ask._asdict())))
        except StopIteration as end:
            report: T = end.value
            return report


def _write_profile(server: ModelServer, gpu: GpuSession | None, path: str) -> str:
    recording, server.recording = server.recording, None
    assert recording
    try:
        Path(path).write_text(recording.trace(gpu.end_timing() if gpu else ()), encoding="utf-8")
    except OSError as error:
        raise LoadError(f"cannot write the profile to {path}: {error.strerror}") from None
    return path
