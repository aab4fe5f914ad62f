"""Short ways to write a case. `Case` in harness/format.py lists what `.expect(...)` can add to one."""

from functools import partial

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tests.cases.harness.format import Case

f16, f32, f64, i8, i32, i64, u8, flags = (
    partial(np.array, dtype=dtype)
    for dtype in ("float16", "float32", "float64", "int8", "int32", "int64", "uint8", "bool")
)
NAN, INF = np.nan, np.inf


def node(op, inputs, outputs, **attributes):
    """Names are separated by spaces; `_` stands for an omitted optional input."""
    return helper.make_node(op, ["" if name == "_" else name for name in inputs.split()], outputs.split(), **attributes)


def value(name, dtype, dims=None):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), dims)


def graph(nodes, outputs, inputs=(), const=None):
    """A model's graph, or the body of an If or a Loop. `inputs` are `value`s; the types of outputs are inferred."""
    weights = [numpy_helper.from_array(np.asarray(array), key) for key, array in (const or {}).items()]
    return helper.make_graph(nodes, "case", inputs, [onnx.ValueInfoProto(name=key) for key in outputs.split()], weights)


def if_else(condition, output, then_nodes, else_nodes):
    """Each branch yields the output of its last node."""
    then_branch, else_branch = (graph(nodes, nodes[-1].output[0]) for nodes in (then_nodes, else_nodes))
    return node("If", condition, output, then_branch=then_branch, else_branch=else_branch)


def case(name, nodes, *feeds, const=None, outputs=None, opset=21, ir=10, exact=False):
    """Outputs default to the values that no node reads. A dimension that differs between feeds is symbolic."""
    inputs = []
    for key, array in feeds[0].items():
        sizes = zip(*(feed[key].shape for feed in feeds), strict=True)
        dims = [size[0] if len(set(size)) == 1 else "n_" + "_".join(map(str, size)) for size in sizes]
        inputs.append(value(key, array.dtype, dims))
    read = {key for n in nodes for key in n.input}
    outputs = outputs or " ".join(key for n in nodes for key in n.output if key not in read)
    opsets = [
        helper.make_opsetid(domain, 1 if domain else opset) for domain in sorted({"", *(n.domain for n in nodes)})
    ]
    model = helper.make_model(graph(nodes, outputs, inputs, const), opset_imports=opsets, ir_version=ir)
    model = onnx.shape_inference.infer_shapes(model)
    del model.graph.value_info[:]
    for output in model.graph.output:
        if not output.type.WhichOneof("value"):  # an operator that onnx does not know
            output.type.tensor_type.elem_type = inputs[0].type.tensor_type.elem_type
    return Case(name, model, [{key: np.asarray(array) for key, array in feed.items()} for feed in feeds], exact=exact)


def one(name, op, feed, const=None, opset=21, exact=False, **attributes):
    """A case of one node, whose inputs are the feed's and then the constants, in order."""
    inputs = " ".join([*feed, *(const or {})])
    return case(name, [node(op, inputs, "y", **attributes)], feed, const=const, opset=opset, exact=exact)


def ramp(*shape):
    return f32(np.arange(np.prod(shape))).reshape(shape)


def noise(*shape, seed=0):
    """Normal float32 values. The same shape and seed give the same ones."""
    return f32(np.random.default_rng([seed, *shape]).standard_normal(shape))
