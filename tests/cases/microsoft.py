"""How the cases of com.microsoft's operators are built."""

from dataclasses import dataclass

import numpy as np
from onnx import helper

from tests.cases.build import case, node
from tests.cases.harness.format import Case


def contrib(name, op, inputs, *feeds, const=None, outputs=None, **attributes):
    """A case of one node. `outputs` gives each output's type, as onnx cannot infer it; by default one float32."""
    outputs = outputs or {"y": "float32"}
    nodes = [node(op, inputs, " ".join(outputs), domain="com.microsoft", **attributes)]
    built = case(name, nodes, *feeds, const=const)
    for output in built.model.graph.output:
        output.type.tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(np.dtype(outputs[output.name]))
    return built


@dataclass
class Equivalent(Case):
    """For what onnxruntime's CPU provider lacks: its answer to another model that means the same."""

    reference: Case | None = None

    def expected(self):
        answers = self.reference.expected()
        return answers + answers[-1:] * (len(self.feeds) - len(answers))  # the warm run


def same_as(built, reference):
    return Equivalent(built.name, built.model, built.feeds, reference=reference)


def codes(dtype, *shape, seed=0, bits=8):
    """Random integers. Signed weights take `bits=7`, or onnxruntime saturates pairs of products on older x86 CPUs."""
    low = -(2 ** (bits - 1)) if np.dtype(dtype).kind == "i" else 0
    return np.random.default_rng([seed, *shape]).integers(low, low + 2**bits, shape).astype(dtype)
