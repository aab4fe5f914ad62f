"""onnx's node tests, through `onnxide.backend` on the CPU provider: as written, and in two harder forms."""

import copy

import numpy as np
import onnx
import pytest

from onnxide import Unsupported, backend
from tests.cases.harness.judge import assert_no_faults, wrong_answers

NEED_FIXED_SIZES = [f"node/affine_grid_{kind}_expanded" for kind in ("2d", "2d_align_corners", "3d_align_corners")]


def as_written(graph, feed):
    pass


def open_sizes(graph, feed):
    for info in (*graph.input, *graph.output):
        for dim in info.type.tensor_type.shape.dim:
            dim.Clear()


def constant_inputs(graph, feed):
    for info in [info for info in graph.input if info.type.HasField("tensor_type")]:
        graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(feed.pop(info.name)), info.name))
        graph.input.remove(info)


@pytest.mark.cases("cpu", node=True)
@pytest.mark.parametrize("variant", [as_written, open_sizes, pytest.param(constant_inputs, marks=pytest.mark.slow)])
def test_node(case, variant, request):
    if variant is open_sizes and case.name in NEED_FIXED_SIZES:
        reason = "the function body's ranks depend on a branch, which an open size leaves to the run"
        request.applymarker(pytest.mark.xfail(reason=reason, raises=Unsupported, strict=True))
    model, feed = copy.deepcopy(case.model), dict(case.feeds[0])
    variant(model.graph, feed)
    outputs = backend.run_model(model, list(feed.values()))
    assert_no_faults(list(wrong_answers(case, [dict(zip(case.answer, outputs, strict=True))])))
