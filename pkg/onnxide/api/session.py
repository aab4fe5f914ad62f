"""`InferenceSession`, after onnxruntime's. On the GPU the glue runs the plans; on the CPU, numpy runs here."""

import functools
import json
from collections.abc import Coroutine, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from onnxide.api.background import Callback, call_back
from onnxide.api.binding import BoundRun, IOBinding, as_values
from onnxide.api.config import PROVIDERS, ProviderOptions, Providers
from onnxide.api.containers import part_names, put_together, take_apart
from onnxide.api.inspection import Inspection
from onnxide.api.opening import open_model
from onnxide.api.options import SessionOptions, config_prefix, entry_text
from onnxide.api.run_options import RunOptions, watch
from onnxide.api.server import ModelServer
from onnxide.api.settings import snake_case, unknown
from onnxide.api.stopping import Stopped, complete
from onnxide.api.values import Feed, OrtValue
from onnxide.bridge.delivery import Delivery
from onnxide.bridge.gpu import download
from onnxide.bridge.runtime import block, can_block, cannot_block, finish
from onnxide.compiler.feeds import coerce
from onnxide.compiler.placement import Placement
from onnxide.errors import InvalidArgument
from onnxide.ir.dtypes import Array, DType
from onnxide.model.graph import ModelMetadata, ValueInfo

_GPU_COUNTERS = ("pipelines", "dispatches", "readbacks", "bytesRead", "bytesWritten")


class NodeArg(NamedTuple):
    name: str
    type: str
    shape: list[int | str | None] | None


class InferenceSession(Inspection):
    def __init__(
        self,
        path_or_bytes: object,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[ProviderOptions] | None = None,
    ) -> None:
        """Takes a path, a URL, bytes or an onnx.ModelProto. In the browser it needs JSPI; `create` does not."""
        opening = self._open(path_or_bytes, sess_options, providers, provider_options)
        finish(opening, "use `await InferenceSession.create(...)`")

    @classmethod
    async def create(
        cls,
        path_or_bytes: object,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[ProviderOptions] | None = None,
    ) -> Self:
        session = cls.__new__(cls)
        await session._open(path_or_bytes, sess_options, providers, provider_options)
        return session

    async def _open(
        self,
        file: object,
        options: SessionOptions | None,
        providers: Providers | None,
        provider_options: Sequence[ProviderOptions] | None,
    ) -> None:
        options = SessionOptions() if options is None else options
        server, self._gpu, self._config = await open_model(file, options, providers, provider_options)
        self._server: ModelServer | None = server
        self._file, self._options, self._metadata = file, options, server.model.metadata
        self._inputs, self._outputs = server.model.inputs, server.model.outputs
        self._overridable = [info for info in server.model.feedable.values() if info not in self._inputs]
        self._output_names = dict.fromkeys(info.name for info in self._outputs)
        self._all_outputs = list(self._output_names)
        self._input_types = {name: info.dtype for name, info in server.model.feedable.items()}
        self._container_inputs = {name: info for name, info in server.model.feedable.items() if info.is_container}
        self._containers = {info.name: info for info in self._outputs if info.is_container}
        self._gpu_outputs = frozenset(server.gpu_outputs)
        self._providers = [server.provider] + ["cpu"] * (self._gpu is not None and self._config.options.cpu_fallback)
        self._start_profiling()

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: RunOptions | None = None
    ) -> list[Any]:
        """Returns the named outputs, or all: numpy arrays, and OrtValues for those preferred on the GPU. A sequence is
        a list, a map a dict, and an empty optional None."""
        return self._run(output_names, input_feed, watch(run_options), self._gpu_outputs)

    def arun(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: RunOptions | None = None
    ) -> Coroutine[Any, Any, list[Any]]:
        """`run`, to be awaited. It takes its feeds when called, so they may be changed before the await."""
        return self._arun(output_names, input_feed, watch(run_options), self._gpu_outputs)

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callback,
        user_data: object,
        run_options: RunOptions | None = None,
    ) -> None:
        """Returns at once, and later calls `callback(outputs, user_data, error_text)`."""
        if not callable(callback):
            raise InvalidArgument(f"the callback must be a function, not {type(callback).__name__}")
        call_back(self.arun(output_names, input_feed, run_options), callback, user_data)

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        return as_values(self.run(output_names, input_dict_ort_values, run_options))

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        bound = BoundRun(iobinding, self, self._gpu is not None)
        bound.finish(self._run(bound.names, bound.feeds, watch(run_options), bound.on_gpu))

    async def arun_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        bound = BoundRun(iobinding, self, self._gpu is not None)
        bound.finish(await self._arun(bound.names, bound.feeds, watch(run_options), bound.on_gpu))

    def get_inputs(self) -> list[NodeArg]:
        return [_node_arg(info) for info in self._inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [_node_arg(info) for info in self._outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The weights that a feed may replace for one run."""
        return [_node_arg(info) for info in self._overridable]

    def get_modelmeta(self) -> ModelMetadata:
        return self._metadata._replace(custom_metadata_map=dict(self._metadata.custom_metadata_map))

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return [PROVIDERS[provider] for provider in self._providers]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        """For each provider in use, the options that were given."""
        return {
            PROVIDERS[provider]: {
                key.removeprefix(prefix): entry_text(value)
                for key, value in self._config.entries.items()
                if key.startswith(prefix := config_prefix(provider))
            }
            for provider in self._providers
        }

    def disable_fallback(self) -> None:
        """onnxruntime's way to keep a failed run from being tried again on the CPU, which onnxide never does."""

    def set_providers(
        self, providers: Providers | None = None, provider_options: Sequence[ProviderOptions] | None = None
    ) -> None:
        """Loads the model again, for these providers."""
        self._live()
        finish(self._open(self._file, self._options, providers, provider_options), "create a new session")

    @property
    def placement(self) -> list[Placement]:
        """Where each ONNX node runs, as of the latest plan."""
        return list(self._live().program.placement)

    @property
    def stats(self) -> dict[str, float]:
        """Running totals of the session's work."""
        server = self._live()
        counters = self._gpu.counters() if self._gpu else {}
        totals = {snake_case(name): counters.get(name, 0) for name in _GPU_COUNTERS}
        return {"compiles": server.program.compiles, "compile_ms": server.compiling.ms, **totals}

    def release(self) -> None:
        """Frees the model, as collecting the session would, once started runs end. OrtValues stay valid."""
        if self._gpu is not None:
            self._gpu.release()
        self._server = self._file = None
        self.end_profiling()

    def _live(self) -> ModelServer:
        if self._server is None:
            raise InvalidArgument("the session was released")
        return self._server

    def _run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        stopped: Stopped | None,
        on_gpu: frozenset[str],
    ) -> list[Any]:
        names, feeds = self._check(output_names, input_feed)
        if self._gpu is None:
            if stopped and can_block():
                return block(self._start_on_cpu(names, feeds, stopped))
            arrays = {name: np.asarray(feed) for name, feed in feeds.items()}
            outputs = complete(self._live().steps_on_cpu(arrays), stopped)
            return self._put_together(names, [outputs[part] for part in self._parts(names)])
        if not can_block():
            raise cannot_block("use `await session.arun(...)`")
        return self._put_together(names, self._start_on_gpu(names, feeds, stopped, on_gpu).wait())

    def _arun(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        stopped: Stopped | None,
        on_gpu: frozenset[str],
    ) -> Coroutine[Any, Any, list[Any]]:
        names, feeds = self._check(output_names, input_feed)
        if self._gpu is None:
            return self._start_on_cpu(names, feeds, stopped)
        return self._collect(names, self._start_on_gpu(names, feeds, stopped, on_gpu))

    def _check(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any]
    ) -> tuple[list[str], dict[str, Feed]]:
        self._live()
        if not isinstance(input_feed, (dict, Mapping)):
            raise InvalidArgument(f"the feeds must map input names to arrays, but are a {type(input_feed).__name__}")
        if isinstance(output_names, str):
            raise InvalidArgument(f"output_names must be a list, such as [{output_names!r}], or None")
        try:
            for name in output_names or ():
                if name not in self._output_names:
                    raise unknown("output", name, self._output_names)
        except TypeError:
            raise InvalidArgument(f"output_names must be a list of names, or None, not {output_names!r}") from None
        feeds = dict(input_feed)
        for name, feed in feeds.items():
            is_on_gpu = type(feed) is OrtValue and feed.handle  # a decoder has dozens, which need no call
            if not is_on_gpu and name not in self._container_inputs:
                feeds[name] = _tensor(name, self._input_types.get(name), feed)
        for name, info in self._container_inputs.items():
            if name in feeds:
                feeds |= take_apart(info, feeds.pop(name), _tensor)
        return list(output_names) if output_names else self._all_outputs, feeds

    def _start_on_gpu(
        self, names: list[str], feeds: dict[str, Feed], stopped: Stopped | None, on_gpu: frozenset[str]
    ) -> Delivery:
        assert self._gpu is not None
        parts = self._parts(names)
        wrap = functools.partial(_wrap, parts, on_gpu) if on_gpu else None
        if stopped is None and on_gpu is self._gpu_outputs:
            return self._gpu.start(feeds, parts, wrap)
        return self._gpu.start(feeds, parts, wrap, json.dumps(list(on_gpu)), stopped)

    async def _collect(self, names: list[str], delivery: Delivery) -> list[Any]:
        return self._put_together(names, await delivery)

    def _start_on_cpu(
        self, names: list[str], feeds: Mapping[str, Feed], stopped: Stopped | None
    ) -> Coroutine[Any, Any, list[Any]]:
        server = self._live()
        taken = {name: download(feed) if isinstance(feed, OrtValue) else feed.copy() for name, feed in feeds.items()}

        async def run() -> list[Any]:
            arrays: dict[str, Array] = {}
            for name, feed in taken.items():
                arrays[name] = (await feed)[0] if isinstance(feed, Delivery) else feed
            return self._put_together(names, await server.run_on_cpu(arrays, self._parts(names), stopped))

        return run()

    def _parts(self, names: list[str]) -> list[str]:
        containers = self._containers
        if not containers:
            return names
        return [part for name in names for part in (part_names(containers[name]) if name in containers else [name])]

    def _put_together(self, names: list[str], parts: list[Any]) -> list[Any]:
        if not self._containers:
            return parts
        containers, rest = self._containers, iter(parts)
        return [put_together(containers[name], rest) if name in containers else next(rest) for name in names]


def _wrap(names: list[str], on_gpu: frozenset[str], made: list[Array | int]) -> list[Any]:
    """An output that is wanted on the GPU is an OrtValue even if it cannot lie there."""
    return [
        OrtValue(None, each) if isinstance(each, int) else OrtValue(each) if name in on_gpu else each
        for name, each in zip(names, made, strict=True)
    ]


def _tensor(name: str, declared: DType | None, feed: Any) -> Feed:
    if not isinstance(feed, OrtValue):
        return coerce(name, declared, feed)
    return feed if feed.handle else coerce(name, declared, feed.numpy())


def _node_arg(info: ValueInfo) -> NodeArg:
    return NodeArg(info.name, info.type, None if info.shape is None else list(info.shape))
