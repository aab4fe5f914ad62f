"""`InferenceSession`, after onnxruntime's. On the GPU the glue runs the plans; on the CPU, numpy runs here."""

from collections.abc import Coroutine, Mapping, Sequence
from typing import Any, NamedTuple, Self

from onnxide.api.config import PROVIDERS, Config, ProviderOptions, Providers
from onnxide.api.containers import part_names, put_together, take_apart
from onnxide.api.files import locate, open_file
from onnxide.api.options import SessionOptions
from onnxide.api.server import ModelServer
from onnxide.api.settings import snake_case, unknown
from onnxide.api.values import OrtValue
from onnxide.bridge import gpu
from onnxide.bridge.gpu import Delivery, GpuSession, GpuTensor, Value
from onnxide.bridge.runtime import block, can_block, cannot_block, finish, settle
from onnxide.compiler.feeds import coerce
from onnxide.compiler.placement import Placement
from onnxide.errors import InvalidArgument
from onnxide.ir.dtypes import Array, DType
from onnxide.model.graph import ValueInfo

_GPU_COUNTERS = ("pipelines", "dispatches", "readbacks", "bytesRead", "bytesWritten")


class NodeArg(NamedTuple):
    name: str
    type: str
    shape: list[int | str | None] | None


class InferenceSession:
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
        if not isinstance(options, SessionOptions):
            raise InvalidArgument(f"sess_options must be a SessionOptions, not {type(options).__name__}")
        config = Config.from_python(options, providers or [], provider_options)
        offer = await gpu.offer() if config.wants_gpu else "the CPU was asked for"
        external = {name: await open_file(content) for name, content in options.external_data.items()}
        server = await ModelServer.open(await open_file(file), locate(file), external, config, offer)
        self._gpu = await GpuSession.create(server, server.gpu_outputs) if server.provider == "webgpu" else None
        self._server: ModelServer | None = server
        self._inputs, self._outputs = server.model.inputs, server.model.outputs
        self._overridable = [info for info in server.model.feedable.values() if info not in self._inputs]
        self._output_names = dict.fromkeys(info.name for info in self._outputs)
        self._containers = {info.name: info for info in self._outputs if info.is_container}
        self._gpu_outputs = frozenset(server.gpu_outputs)
        self._providers = [server.provider] + ["cpu"] * (self._gpu is not None and config.options.cpu_fallback)

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: None = None
    ) -> list[Any]:
        """Returns the named outputs, or all: numpy arrays, and OrtValues for those preferred on the GPU. A sequence is
        a list, a map a dict, and an empty optional None."""
        names, feeds = self._check(output_names, input_feed, run_options)
        if self._gpu is None:
            arrays = {name: OrtValue(feed).numpy() for name, feed in feeds.items()}
            return self._wrap(names, self._live().run_on_cpu(arrays, self._parts(names)))
        if not can_block():
            raise cannot_block("use `await session.arun(...)`")
        delivery = self._gpu.start(feeds, self._parts(names))
        block(delivery.done)
        return self._wrap(names, delivery.values)

    def arun(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: None = None
    ) -> Coroutine[Any, Any, list[Any]]:
        """`run`, to be awaited. It takes its feeds when called, so they may be changed before the await."""
        names, feeds = self._check(output_names, input_feed, run_options)
        if self._gpu is not None:
            return self._collect(names, self._gpu.start(feeds, self._parts(names)))
        taken = {name: feed.download() if isinstance(feed, GpuTensor) else feed.copy() for name, feed in feeds.items()}
        return self._run_on_cpu(self._live(), taken, names)

    def get_inputs(self) -> list[NodeArg]:
        return [_node_arg(info) for info in self._inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [_node_arg(info) for info in self._outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The weights that a feed may replace for one run."""
        return [_node_arg(info) for info in self._overridable]

    def get_providers(self) -> list[str]:
        return [PROVIDERS[provider] for provider in self._providers]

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
        self._server = None

    def _live(self) -> ModelServer:
        if self._server is None:
            raise InvalidArgument("the session was released")
        return self._server

    def _check(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: None
    ) -> tuple[list[str], dict[str, Value]]:
        model = self._live().model
        if run_options is not None:
            raise InvalidArgument("there are no run options")
        if not isinstance(input_feed, Mapping):
            raise InvalidArgument(f"the feeds must map input names to arrays, but are a {type(input_feed).__name__}")
        if isinstance(output_names, str):
            raise InvalidArgument(f"output_names must be a list, such as [{output_names!r}], or None")
        for name in output_names or ():
            if name not in self._output_names:
                raise unknown("output", name, self._output_names)
        feeds: dict[str, Value] = {}
        for name, feed in input_feed.items():
            info = model.feedable.get(name)
            if info and info.is_container:
                feeds |= take_apart(info, feed, _tensor)
            else:
                feeds[name] = _tensor(name, info and info.dtype, feed)
        return list(output_names or self._output_names), feeds

    async def _collect(self, names: list[str], delivery: Delivery) -> list[Any]:
        await settle(delivery.done)
        return self._wrap(names, delivery.values)

    async def _run_on_cpu(
        self, server: ModelServer, feeds: Mapping[str, Array | Delivery], names: list[str]
    ) -> list[Any]:
        arrays = {}
        for name, feed in feeds.items():
            if isinstance(feed, Delivery):
                await settle(feed.done)
            arrays[name] = feed.values[0] if isinstance(feed, Delivery) else feed
        return self._wrap(names, server.run_on_cpu(arrays, self._parts(names)))

    def _parts(self, names: list[str]) -> list[str]:
        containers = self._containers
        if not containers:
            return names
        return [part for name in names for part in (part_names(containers[name]) if name in containers else [name])]

    def _wrap(self, names: list[str], values: list[Any]) -> list[Any]:
        containers, wrapped, rest = self._containers, self._gpu_outputs, iter(values)
        return [
            put_together(containers[name], rest)
            if name in containers
            else OrtValue(next(rest))
            if name in wrapped
            else next(rest)
            for name in names
        ]


def _tensor(name: str, declared: DType | None, feed: Any) -> Value:
    content = feed.content if isinstance(feed, OrtValue) else feed
    return content if isinstance(content, GpuTensor) else coerce(name, declared, content)


def _node_arg(info: ValueInfo) -> NodeArg:
    return NodeArg(info.name, info.type, None if info.shape is None else list(info.shape))
