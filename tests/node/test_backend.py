"""The parts of the `onnx.backend` interface that the node tests leave alone."""

import pytest

from onnxide import InvalidArgument, backend
from tests.cases.build import case, f32, node, one

X = f32([1, -2])
NEGATE = one("negate", "Neg", {"x": X}).model


@pytest.mark.parametrize("inputs", [X, [X], {"x": X}])
def test_inputs_and_outputs_go_by_position_or_name(inputs):
    outputs = backend.prepare(NEGATE).run(inputs)
    assert outputs[0].tolist() == outputs["y"].tolist() == [-1, 2]


def test_a_node_runs_at_the_opset_asked_for():
    assert backend.run_node(node("Clip", "x _ high", "y"), [X, f32(0)])["y"].tolist() == [0, -2]
    assert backend.run_node(node("Clip", "x", "y", min=0.0), [X], opset_version=7)["y"].tolist() == [1, 0]


def test_compatibility():
    unknown = case("unknown", [node("Nothing", "x", "y", domain="example")], {"x": X}).model
    assert backend.is_compatible(NEGATE)
    assert not backend.is_compatible(unknown)
    assert not backend.is_compatible(NEGATE, "CUDA")


def test_mistakes_are_named():
    with pytest.raises(InvalidArgument, match="CUDA"):
        backend.prepare(NEGATE, "CUDA")
    with pytest.raises(InvalidArgument, match="got 2 values"):
        backend.run_model(NEGATE, [X, X])
