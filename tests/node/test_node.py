"""onnx's node tests, through `onnxide.backend` on the CPU provider."""

import pytest

from onnxide import backend
from tests.cases.harness.judge import assert_no_faults, wrong_answers


@pytest.mark.cases("cpu", node=True)
def test_node(case):
    outputs = backend.run_model(case.model, list(case.feeds[0].values()))
    assert_no_faults(list(wrong_answers(case, [dict(zip(case.answer, outputs, strict=True))])))
