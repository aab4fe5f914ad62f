"""Writes a schedule as a plan: the JSON that `js_glue/plan.ts` defines."""

import base64
import hashlib
from typing import Any

from onnxide.compiler.buffers import Slots
from onnxide.compiler.caches import Cache
from onnxide.compiler.describing import Describer, Launch
from onnxide.compiler.host_steps import HostStep
from onnxide.compiler.lowering import Lowered
from onnxide.compiler.registers import Registers
from onnxide.compiler.rewriting import Absorbed
from onnxide.compiler.schedule import HostWork, Item, Schedule, touched
from onnxide.compiler.workload import loop_sizes, nature
from onnxide.errors import Unsupported
from onnxide.ir import dims
from onnxide.ir.control import Assignment, Branch, Loop
from onnxide.ir.graph import Tensor
from onnxide.ir.kernels import Kernel, Limits, TextureLimits
from onnxide.ir.poly import Dim, Poly, inputs_of
from onnxide.targets import glsl, wgsl
from onnxide.targets.cpu.primitives import as_output

Json = dict[str, Any]


class PlanWriter:
    def __init__(
        self, lowered: Lowered, schedule: Schedule, describer: Describer, caches: dict[int, Cache], limits: Limits
    ) -> None:
        graph = self._graph = lowered.graph
        self._feeds, self._schedule, self._layout, self._caches, self._limits = (
            lowered.feeds,
            schedule,
            describer.layout,
            caches,
            limits,
        )
        sizes = [size for x in lowered.feeds.values() for size in x.shape]
        sizes += [symbol for symbols in graph.value_symbols.values() for symbol in symbols]
        sizes += [cache.capacity for cache in caches.values()]
        self._ranges: dict[str, list[Json]] = {}
        checks = (graph.tensors[k].params for k in graph.blocks[0] if graph.tensors[k].kind == "check")
        self._on_gpu = {
            c.feed_range[0]: dims.symbol(f"{c.feed_range[0]} is on the GPU'") for c in checks if c.feed_range
        }
        self._symbols = [leaf.args[0] for size in (*sizes, *self._on_gpu.values()) for leaf in inputs_of(size)]
        self._symbols = list(dict.fromkeys([*self._symbols, *sorted(graph.late_symbols)]))
        self._register = Registers(self._symbols)
        self._slots = Slots(graph, schedule, caches, lambda k: self._layout(k).bytes)
        self._uniforms: dict[Dim, int] = {}
        self._shaders: dict[str, int] = {}
        self._variants: dict[Kernel, list[wgsl.Variant]] = {}
        self._constants: dict[int, Json] = {}
        self._refs: dict[int, Json] = {}
        self.host_steps: list[HostStep] = []

    def write(self, number: int) -> Json:
        steps = self._steps(0)
        read = set(self._refs)
        feeds = [self._feed(name, x, x.id in read) for name, x in self._feeds.items()]
        outputs = [
            {**self._ref(x.id), "name": name, "bytes": self._register(x.size * x.dtype.itemsize)}
            for name, x in self._graph.outputs.items()
        ]
        caches = self._cache_groups()
        guards, uniforms = (list(map(self._register, each)) for each in (self._graph.guards, self._uniforms))
        assumes = any(step["kind"] == "check" and step["message"] is None for step in steps)
        return {
            "id": number,
            "registers": self._register.values,
            "symbols": self._register.symbols,
            "program": self._register.program,
            "guards": guards,
            "uniforms": uniforms,
            "speculative": assumes and self._graph.target.speculate,
            "slots": len(self._slots),
            "shaders": list(self._shaders),
            "constants": list(self._constants.values()),
            "feeds": feeds,
            "caches": caches,
            "steps": steps,
            "outputs": outputs,
        }

    def _ref(self, k: int) -> Json:
        if k not in self._refs:
            x, layout = self._graph.tensors[k], self._layout(k)
            on_host = x.dtype.on_host or k in self._schedule.host_values
            if isinstance(layout.bytes, int) and layout.bytes > self._limits.binding_bytes and not on_host:
                message = f"{x} takes {layout.bytes} bytes, and this device binds at most {self._limits.binding_bytes}"
                raise Unsupported(self._graph.blame(message, x.origin))
            shape, size = list(map(self._register, x.shape)), self._register(layout.bytes)
            self._refs[k] = {
                "slot": self._slots[k],
                "type": layout.dtype.name,
                "dims": shape,
                "bytes": size,
                "host": on_host,
            }
        return self._refs[k]

    def _read(self, k: int) -> Json:
        if self._graph.tensors[k].static:
            self._constant(k)["keep"] = True
        return self._ref(k)

    def _constant(self, k: int) -> Json:
        waiting = [k]
        while waiting:
            launch = self._schedule.at_load.get(waiting[-1])
            missing = [each for each in (launch.reads if launch else ()) if each not in self._constants]
            if missing:
                waiting += missing
            elif (each := waiting.pop()) not in self._constants:
                self._constants[each] = self._new_constant(self._graph.tensors[each], launch)
        return self._constants[k]

    def _new_constant(self, x: Tensor, launch: Launch | None) -> Json:
        size = self._layout(x.id).bytes
        source: Json
        if launch:
            source = {"dispatch": self._dispatch(launch, list(map(self._ref, launch.reads)))}
            content = [self._variants[launch.kernel][0].source, *(self._constants[k]["key"] for k in launch.reads)]
        elif x.kind == "weight":
            source = {"file": x.params.file, "offset": x.params.offset}
            content = [x.params.file, x.params.offset]
        else:
            source = {"base64": base64.b64encode(as_output(x.params, x).tobytes()).decode()}
            content = [source["base64"]]
        key = hashlib.blake2b(repr([size, *content]).encode(), digest_size=12).hexdigest()
        return {"key": key, "slot": self._ref(x.id)["slot"], "bytes": size, "keep": False, "source": source}

    def _feed(self, name: str, x: Tensor, read: bool) -> Json:
        values = list(map(self._register, self._graph.value_symbols.get(name, ())))
        on_gpu = self._register(self._on_gpu[name]) if name in self._on_gpu else None
        return {
            **self._ref(x.id),
            "name": name,
            "upload": read,
            "values": values,
            "ranges": self._ranges.get(name, []),
            "onGpu": on_gpu,
        }

    def _cache_groups(self) -> list[Json]:
        groups: dict[Dim, Json] = {}
        feeds, outputs = list(self._feeds.values()), list(self._graph.outputs.values())
        for k, cache in self._caches.items():
            x = self._graph.tensors[k]
            capacity, past, total = map(self._register, (cache.capacity, cache.past, x.shape[-2]))
            group = groups.setdefault(
                cache.capacity, {"capacity": capacity, "past": past, "total": total, "members": []}
            )
            outer, row = map(self._register, (dims.product(x.shape[:-2]), x.shape[-1] * x.dtype.itemsize))
            group["members"].append(
                {"feed": feeds.index(cache.feed), "output": outputs.index(x), "outer": outer, "rowBytes": row}
            )
        return list(groups.values())

    def _steps(self, block: int) -> list[Json]:
        items = self._schedule.blocks[block]
        # A feed on the host has its range checked before upload, so its check runs only for one on the GPU.
        checks = (x for x in items if isinstance(x, Tensor) and x.kind == "check" and x.params.feed_range)
        only_if = {x.inputs[0]: self._on_gpu[x.params.feed_range[0]] for x in checks}
        return [step for item in items for step in self._step(item, only_if)]

    def _step(self, item: Item, only_if: dict[int, Poly]) -> list[Json]:
        if isinstance(item, Launch):
            return [self._dispatch(item, list(map(self._read, item.reads)), only_if.get(item.writes[0], 1))]
        if isinstance(item, HostWork) or item.kind == "host":
            return [self._host(item)]
        if item.kind == "read":
            return [
                {"kind": "read", "from": self._read(item.inputs[0]), "symbols": list(map(self._register, item.params))}
            ]
        if item.kind == "draw":
            return [{"kind": "draw", "symbol": self._register(item.params.symbol), "stream": item.params.stream}]
        if item.kind == "require":
            return [{"kind": "require", "holds": self._register(item.params[0]), "message": item.params[1]}]
        if item.kind == "check":
            message, fed = item.params
            if fed:
                self._ranges.setdefault(fed[0], []).append(
                    {"low": self._register(fed[1]), "high": self._register(fed[2]), "message": message}
                )
            when = self._register(only_if.get(item.inputs[0], 1))
            return [{"kind": "check", "when": when, "slot": self._read(item.inputs[0])["slot"], "message": message}]
        return self._branch(item.params) if item.kind == "branch" else self._loop(item.params, item.inputs)

    def _dispatch(self, launch: Launch, reads: list[Json], only_if: Dim = 1) -> Json:
        if launch.kernel not in self._variants:
            target = glsl if isinstance(self._limits, TextureLimits) else wgsl
            self._variants[launch.kernel] = target.emit(launch.kernel, self._limits, self._uniforms)
        variants = [
            {
                "when": self._register(variant.when * launch.when * only_if),
                "shader": self._shaders.setdefault(variant.source, len(self._shaders)),
                "workgroups": self._register(variant.workgroups),
                "name": variant.name,
            }
            for variant in self._variants[launch.kernel]
        ]
        members = [self._graph.tensors[k] for k in launch.members]
        origins = {x.origin for x in members}.union(
            *(x.idiom.origins for x in members if isinstance(x.idiom, Absorbed))
        )
        return {
            "kind": "dispatch",
            "variants": variants,
            "reads": reads,
            "writes": list(map(self._ref, launch.writes)),
            "loops": list(map(self._register, loop_sizes(launch.kernel))),
            "nature": nature(launch.kernel),
            **self._nodes(origins),
        }

    def _nodes(self, origins: set[int]) -> Json:
        nodes = [self._graph.origins[origin] for origin in sorted(origins - {-1})]
        return {"nodes": [name for name, _ in nodes], "ops": [op for _, op in nodes]}

    def _host(self, work: HostWork | Tensor) -> Json:
        reads, writes = touched(self._graph, work)
        self.host_steps.append(HostStep(self._graph, work, reads, self._symbols))
        bound = [symbol for symbol, _, _ in work.params.sizes] if isinstance(work, Tensor) else []
        tensors = [work] if isinstance(work, Tensor) else work.tensors
        types = {x.dtype for x in (*tensors, *(self._graph.tensors[k] for k in (*reads, *writes)))}
        return {
            "kind": "host",
            "id": len(self.host_steps) - 1,
            "inputs": list(map(self._ref, reads)),
            "arguments": list(range(len(self._symbols))),
            "outputs": list(map(self._ref, writes)),
            "symbols": list(map(self._register, bound)),
            "hostTypes": sorted(dtype.name for dtype in types if dtype.on_host),
            **self._nodes({x.origin for x in tensors}),
        }

    def _copy(self, source: int, target: int, offset: Dim = 0) -> Json:
        return {"kind": "copy", "from": self._read(source), "to": self._slots[target], "offset": self._register(offset)}

    def _assign(self, assignment: Assignment) -> Json:
        symbols, values = ([self._register(pair[side]) for pair in assignment] for side in (0, 1))
        return {"kind": "assign", "symbols": symbols, "values": values}

    def _branch(self, branch: Branch) -> list[Json]:
        if_true, if_false = (
            [*self._steps(arm.block), *map(self._copy, arm.outputs, branch.results), self._assign(arm.sizes)]
            for arm in branch.arms
        )
        return [
            {"kind": "branch", "condition": self._register(branch.condition), "ifTrue": if_true, "ifFalse": if_false}
        ]

    def _loop(self, loop: Loop, initial: tuple[int, ...]) -> list[Json]:
        [arm] = loop.arms
        offsets = [0 if n < len(initial) else loop.iteration * self._layout(k).bytes for n, k in enumerate(arm.outputs)]
        body = [*self._steps(arm.block), *map(self._copy, arm.outputs, loop.results, offsets), self._assign(arm.sizes)]
        start = [*map(self._copy, initial, loop.results), self._assign(loop.start)]
        return [*start, {"kind": "repeat", "condition": self._register(loop.condition), "body": body}]
