"""The Python side of a plan's host steps."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from onnxide.compiler.schedule import HostWork
from onnxide.ir.dtypes import Array
from onnxide.ir.graph import Graph, Tensor
from onnxide.targets.cpu.interpreter import call_host
from onnxide.targets.cpu.primitives import as_output, compute


@dataclass
class HostStep:
    graph: Graph
    work: HostWork | Tensor
    reads: Sequence[int]
    symbols: Sequence[str]
    static: dict[int, Array] = field(default_factory=dict)

    def __call__(self, inputs: Sequence[Array], arguments: Sequence[int]) -> tuple[list[Array], list[int]]:
        values = dict(zip(self.reads, inputs, strict=True))

        def value(k: int) -> Array:
            if k not in values and k not in self.static:
                self.static[k] = self.graph.evaluate(self.graph, self.graph.tensors[k])
            return values[k] if k in values else self.static[k]

        if isinstance(self.work, Tensor):
            outputs, sizes = call_host(self.graph, self.work, [value(k) for k in self.work.inputs])
            return outputs, list(sizes.values())
        symbols = dict(zip(self.symbols, arguments, strict=True))
        for x in self.work.tensors:
            values[x.id] = compute(x, symbols, value)
        return [as_output(values[k], self.graph.tensors[k]) for k in self.work.writes], []
