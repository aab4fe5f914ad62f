"""Finds what defines each node: an operator of ours, a function of the model, or a function body of the standard."""

from collections.abc import Mapping

from onnxide.compiler.options import Options
from onnxide.errors import InvalidArgument, InvalidModel, Unsupported
from onnxide.model.functions import standard_function
from onnxide.model.graph import Function, Graph, Model, Node
from onnxide.ops import registry

# Each level of calls takes Python a few frames, and Pyodide's stack is small.
DEEPEST_CALL = 64
_REASONS = {"ImageDecoder": "; decode images in the browser, and feed their pixels"}


def definition(model: Model, node: Node, opsets: Mapping[str, int]) -> registry.Operator | Function | None:
    opset = opsets.get(node.domain, model.opsets.get(node.domain, 1))
    ours = None if node.overload else registry.find(node.domain, node.op, opset)
    local = model.functions.get((node.domain, node.op, node.overload))
    return ours or local or standard_function(node.domain, node.op, opset)


def check_supported(model: Model, options: Options) -> None:
    missing: set[str] = set()
    depths: dict[Function, int] = {}

    def visit(graph: Graph, opsets: Mapping[str, int], callers: tuple[Function, ...]) -> None:
        for node in graph.all_nodes():
            found = definition(model, node, opsets)
            if found is None:
                opset = f"opset {opsets.get(node.domain, 'not imported')}{_REASONS.get(node.op, '')}"
                missing.add(f"{node.domain or 'ai.onnx'}.{node.op} ({opset})")
            elif found in callers:
                raise InvalidModel(f"the function {node.op!r} calls itself")
            elif isinstance(found, Function) and depths.get(found, -1) < len(callers):
                if len(callers) == DEEPEST_CALL:
                    raise Unsupported(f"the model's functions are nested more than {DEEPEST_CALL} deep")
                depths[found] = len(callers)
                visit(found.body, found.opsets, (*callers, found))

    visit(model.graph, model.opsets, ())
    if missing:
        raise Unsupported(f"the model uses operators that are not supported: {', '.join(sorted(missing))}")
    unknown = options.cpu_nodes - {node.name for node in model.graph.all_nodes()}
    if unknown:
        raise InvalidArgument(f"forceCpuNodeNames: the model has no node {', '.join(map(repr, sorted(unknown)))}")
