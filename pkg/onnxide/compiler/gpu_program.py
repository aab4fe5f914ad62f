"""Compiles a model into plans for the glue, and serves their host steps."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from onnxide.compiler import boundaries
from onnxide.compiler.attention_idiom import recover_attention
from onnxide.compiler.caches import Cache, find_caches
from onnxide.compiler.definitions import check_supported
from onnxide.compiler.describing import Describer
from onnxide.compiler.draws import as_draws
from onnxide.compiler.exact_quotients import make_rounded_quotients_exact
from onnxide.compiler.feeds import FeedInfo
from onnxide.compiler.fusion import fuse
from onnxide.compiler.gathering import rewrite_as_gathers
from onnxide.compiler.host_steps import HostStep
from onnxide.compiler.large_weights import split_large_weights
from onnxide.compiler.long_attention import split_long_attention
from onnxide.compiler.long_rows import split_long_rows
from onnxide.compiler.lowering import Lowered, lower
from onnxide.compiler.options import Options
from onnxide.compiler.oversize import Oversize
from onnxide.compiler.placement import Placement
from onnxide.compiler.plan import Json, PlanWriter
from onnxide.compiler.preludes import fold_preludes
from onnxide.compiler.pruning import prune
from onnxide.compiler.schedule import Schedule, schedule
from onnxide.compiler.sibling_products import merge_sibling_products
from onnxide.compiler.tallies import tally_reaches
from onnxide.errors import Unsupported
from onnxide.ir import poly
from onnxide.ir.dtypes import Array
from onnxide.ir.graph import Target
from onnxide.ir.guards import NeedsFeeds
from onnxide.ir.kernels import Limits, TextureLimits
from onnxide.model.graph import Model


class Scheduled(NamedTuple):
    schedule: Schedule
    describer: Describer
    caches: dict[int, Cache]
    cpu_origins: set[int]


def optimise(lowered: Lowered, limits: Limits, options: Options) -> Scheduled:
    """The passes between lowering and emitting, which are the same for any GPU target."""
    graph, computes = lowered.graph, not isinstance(limits, TextureLimits)
    forced = {k for k, (name, _) in enumerate(graph.origins) if name in options.cpu_nodes}
    with graph.building():
        prune(graph)
        boundaries.settle_static_host_tensors(graph)
        make_rounded_quotients_exact(graph)
        if options.fuse:
            recover_attention(graph, forced)
            merge_sibling_products(graph, forced, limits)
        if options.fuse and computes:
            tally_reaches(graph, forced)
        if not computes:
            rewrite_as_gathers(graph, forced)
        split_long_rows(graph, forced)
        split_large_weights(graph, limits.binding_bytes)
        boundaries.isolate_outputs(graph)
        prune(graph)
        on_host = boundaries.host_tensors(graph, forced)
        caches = find_caches(graph, on_host) if computes else {}
    oversize = Oversize(graph, limits.binding_bytes)
    while True:
        exposed = boundaries.exposed_tensors(graph, on_host)
        groups = fuse(graph, exposed, on_host, limits, options.fuse)
        if computes or not (spilled := oversize.work_for_host(groups, exposed)):
            break
        on_host |= spilled
    describer = Describer(graph, exposed, caches, options.layout if computes else None)
    calls = (x.id for x in graph.live() if x.kind == "host")
    cpu_origins = {graph.tensors[k].origin for k in (*on_host, *calls)} - {-1}
    steps = schedule(graph, groups, on_host, describer, limits.storage_buffers if options.fuse and computes else 0)
    if options.fuse and computes:
        steps = fold_preludes(steps, groups, exposed, limits.storage_buffers)
        steps = split_long_attention(graph, steps, limits.storage_buffers)
    if isinstance(limits, TextureLimits):
        steps = as_draws(graph, steps, describer, limits)._replace(host_values=oversize.tensors)
    return Scheduled(steps, describer, caches, cpu_origins | forced & lowered.working)


class GpuProgram:
    def __init__(self, model: Model, limits: Limits, options: Options) -> None:
        check_supported(model, options)
        self._model, self._limits, self._options = model, limits, options
        self._host_steps: dict[int, list[HostStep]] = {}
        self.compiles = 0
        self.provider = "webgl" if isinstance(limits, TextureLimits) else "webgpu"
        self.placement = [Placement(node.name, node.op, self.provider) for node in model.graph.all_nodes()]

    def plan(
        self, feeds: Mapping[str, FeedInfo] | None, speculate: bool = True, aside: Model | None = None
    ) -> Json | None:
        """A plan that fits these feeds, or the error that says why none can. Without feeds, the likely plan, if
        the model can be compiled without them. `aside` is compiled instead, and leaves `placement` alone."""
        computes = self.provider == "webgpu"
        with poly.compilation():
            try:
                lowered = lower(
                    aside or self._model,
                    feeds,
                    Target(
                        attention=computes,
                        byte_dots=bool(self._limits.byte_dots),
                        speculation=computes,
                        speculate=speculate,
                    ),
                    self._options,
                )
            except NeedsFeeds:
                return None
            scheduled = optimise(lowered, self._limits, self._options)
            on_cpu = [lowered.graph.origins[k] for k in sorted(scheduled.cpu_origins)]
            fallen = [f"{op} node {name!r}" for name, op in on_cpu]
            if fallen and not self._options.cpu_fallback:
                raise Unsupported(f"CPU fallback is disabled, and these nodes need the CPU: {', '.join(fallen)}")
            writer = PlanWriter(lowered, scheduled.schedule, scheduled.describer, scheduled.caches, self._limits)
            plan = writer.write(self.compiles)
        if writer.host_steps:
            self._host_steps[self.compiles] = writer.host_steps
        self.compiles += 1
        if aside is None:
            self.placement = lowered.placement(self.provider, scheduled.cpu_origins)
        return plan

    def forget(self, plan_id: int) -> None:
        del self._host_steps[plan_id]

    def call_host(
        self, plan_id: int, step_id: int, inputs: Sequence[Array], arguments: Sequence[int]
    ) -> tuple[list[Array], list[int]]:
        return self._host_steps[plan_id][step_id](inputs, arguments)
