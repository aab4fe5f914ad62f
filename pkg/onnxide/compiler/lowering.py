"""Runs each node's operator over symbolic tensors, which leaves a graph of primitives."""

import dataclasses
import functools
from collections import ChainMap
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from onnxide.compiler.feeds import FeedInfo, signature
from onnxide.compiler.options import Options
from onnxide.compiler.placement import Placement
from onnxide.errors import InvalidArgument, InvalidModel, OnnxideError, Unsupported
from onnxide.ir import coding
from onnxide.ir.graph import Graph, Stored, Target, Tensor
from onnxide.ir.pointwise import TINY, constant, operand
from onnxide.model import graph as onnx
from onnxide.model.graph import Initializer, Model, Packed, Weight
from onnxide.ops import registry
from onnxide.targets.cpu.primitives import compute_static


class Lowered(NamedTuple):
    graph: Graph
    feeds: dict[str, Tensor]
    working: set[int]  # the nodes that give something that a run must compute

    def placement(self, provider: str, on_cpu: set[int]) -> list[Placement]:
        return [
            Placement(name, op, "cpu" if k in on_cpu else provider if k in self.working else "folded")
            for k, (name, op) in enumerate(self.graph.origins)
        ]


def check_supported(model: Model, options: Options) -> None:
    nodes = list(model.graph.all_nodes())
    missing = {
        f"{node.domain or 'ai.onnx'}.{node.op} (opset {model.opsets.get(node.domain, 'not imported')})": None
        for node in nodes
        if registry.find(node.domain, node.op, model.opsets.get(node.domain, 1)) is None
    }
    if missing:
        raise Unsupported(f"the model uses operators that are not supported: {', '.join(sorted(missing))}")
    unknown = options.cpu_nodes - {node.name for node in nodes}
    if unknown:
        raise InvalidArgument(f"forceCpuNodeNames: the model has no node {', '.join(map(repr, sorted(unknown)))}")


def lower(model: Model, feeds: Mapping[str, FeedInfo] | None, target: Target, options: Options) -> Lowered:
    """Without feeds it takes the likely answer to each question about sizes, or raises NeedsFeeds."""
    shapes, hints = signature(model, feeds, options.free_dims)
    values = {name: info.values for name, info in (feeds or {}).items() if info.values is not None}
    graph = Graph(target, compute_static, hints, values)
    lowering = _Lowering(model, graph, options)
    with graph.building():
        fed = {
            name: graph.add(Tensor("feed", dtype.raw, shape, params=name)) for name, (dtype, shape) in shapes.items()
        }
        inputs = {name: coding.decoded(fed[name], dtype) for name, (dtype, _) in shapes.items()}
        try:
            outputs = lowering.body(model.graph, ChainMap(), inputs)
        except InvalidArgument as error:
            sizes = ", ".join(f"{name} = {size}" for name, size in (hints or {}).items() if name in str(error))
            raise InvalidArgument(f"{error}, with {sizes}" if sizes else str(error)) from None
        graph.origin = -1
        graph.outputs = {
            info.name: graph.tensors[operand(coding.encoded(x))] for info, x in zip(model.outputs, outputs, strict=True)
        }
    return Lowered(graph, fed, lowering.working)


class _Lowering:
    def __init__(self, model: Model, graph: Graph, options: Options) -> None:
        self._model, self._graph, self._options, self._target = model, graph, options, graph.target
        nodes = list(model.graph.all_nodes())
        graph.origins = [(node.name, node.op) for node in nodes]
        self._positions = {id(node): position for position, node in enumerate(nodes)}
        self._blamed: Exception | None = None
        self.working: set[int] = set()

    def body(self, source: onnx.Graph, outer: ChainMap[str, Tensor], inputs: Mapping[str, Tensor]) -> list[Tensor]:
        own = {name: self._tensor(value) for name, value in source.initializers.items() if name not in inputs}
        scope = outer.new_child({**own, **inputs})
        for node in source.nodes:
            self._node(node, scope)
        return [scope[output.name] for output in source.outputs]

    def _tensor(self, value: Initializer) -> Tensor:
        if isinstance(value, Packed):
            return coding.unpacked(self._tensor(value.units), value.dtype, value.shape)
        if isinstance(value, np.ndarray):
            return constant(value)
        self._model.check_stored(value)
        if value.length <= TINY * value.dtype.itemsize:
            return constant(self._model.read(value))
        stored = Stored(value.file, value.offset, functools.partial(self._model.read, value))
        return self._graph.add(Tensor("weight", value.dtype, value.shape, params=stored, static=True))

    def _attribute(self, value: Any, scope: ChainMap[str, Tensor]) -> Any:
        if isinstance(value, np.ndarray | Weight | Packed):
            return self._tensor(value)
        if not isinstance(value, onnx.Graph):
            return value

        def subgraph(*inputs: Tensor) -> list[Tensor]:
            if len(inputs) != len(value.inputs):
                raise InvalidModel(f"its subgraph takes {len(value.inputs)} inputs, not {len(inputs)}")
            origin = self._graph.origin
            try:
                return self.body(value, scope, {info.name: x for info, x in zip(value.inputs, inputs, strict=True)})
            finally:
                self._graph.origin = origin

        return subgraph

    def _node(self, node: onnx.Node, scope: ChainMap[str, Tensor]) -> None:
        graph = self._graph
        origin = graph.origin = self._positions[id(node)]
        graph.target = (
            dataclasses.replace(self._target, attention=False) if node.name in self._options.cpu_nodes else self._target
        )
        operator = registry.find(node.domain, node.op, self._model.opsets.get(node.domain, 1))
        assert operator, "check_supported comes first"
        wanted = max((position + 1 for position, name in enumerate(node.outputs) if name), default=0)
        try:
            attributes = {name: self._attribute(value, scope) for name, value in node.attributes.items()}
            outputs = operator([scope[name] if name else None for name in node.inputs], attributes, wanted)
            if len(outputs) < wanted:
                raise InvalidModel(f"it has {len(outputs)} outputs, not {wanted}")
        except OnnxideError as error:
            if error is not self._blamed:  # the innermost node is the one to name
                self._blamed = type(error)(graph.blame(str(error), origin))
            assert self._blamed
            raise self._blamed from None
        scope.maps[0].update(zip(node.outputs, outputs, strict=False))
        if not all(x.static or x.elements is not None for x in outputs[:wanted]):
            self.working.add(origin)
