"""Makes Kokoro comparable between runtimes: python -m tools.models.fix_phase SOURCE TARGET

Its vocoder is excited by sines whose phase sums the pitch to thousands of radians, and reads the phase of their
spectrum, which jumps by 2π on a change of one ulp. The copy still computes both, and replaces each by a steady ramp.
It also gives the durations and the vocoder's two inputs as outputs.
"""

import sys

import onnx
from onnx import TensorProto, helper

PHASES = (
    "/decoder/decoder/generator/m_source/l_sin_gen/Resize_1_output_0",
    "/decoder/decoder/generator/Where_1_output_0",
)
SHOWN = {
    "durations": ("/encoder/Gather_output_0", TensorProto.INT64),
    "pitch": ("/decoder/decoder/Unsqueeze_output_0", TensorProto.FLOAT),
    "features": ("/decoder/decoder/decode.3/Div_4_output_0", TensorProto.FLOAT),
}
RAMP = [
    helper.make_tensor("ramp step", TensorProto.FLOAT, [], [2**-9]),  # its sums are exact
    helper.make_tensor("ramp axis", TensorProto.INT64, [], [2]),
]


def replace_by_ramp(graph: onnx.GraphProto, name: str) -> None:
    [position] = [k for k, node in enumerate(graph.node) if name in node.output]
    free = graph.node[position].output[0] = f"{name} free"
    nodes = [
        helper.make_node("Less", [free, free], [f"{name} false"]),  # even where an empty bin has a phase of NaN
        helper.make_node("Cast", [f"{name} false"], [f"{name} zero"], to=TensorProto.FLOAT),
        helper.make_node("Add", [f"{name} zero", "ramp step"], [f"{name} steps"]),
        helper.make_node("CumSum", [f"{name} steps", "ramp axis"], [name]),
    ]
    for node in reversed(nodes):
        graph.node.insert(position + 1, node)


if __name__ == "__main__":
    source, target = sys.argv[1:]
    model = onnx.load(source)
    model.graph.initializer.extend(RAMP)
    for phase in PHASES:
        replace_by_ramp(model.graph, phase)
    for name, (inner, element_type) in SHOWN.items():
        model.graph.node.append(helper.make_node("Identity", [inner], [name]))
        model.graph.output.append(helper.make_tensor_value_info(name, element_type, None))
    onnx.save(model, target)
