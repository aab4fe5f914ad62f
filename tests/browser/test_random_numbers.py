"""Random operators on WebGPU give the CPU provider's numbers, which tests/ops/test_random_numbers.py checks."""

import numpy as np
import pytest

from onnxide import backend
from tests.cases.harness.browser import APIS
from tests.ops.random_models import every_sampler
from tools.harness.agreement import disagreements


@pytest.mark.parametrize("api", APIS)
def test_a_seed_gives_the_numbers_of_the_cpu_provider(cases, api):
    case = every_sampler(seed=1.0)
    on_cpu, observed = backend.prepare(case.model), cases.observe(case, api)
    for feed, outputs in zip(case.feeds, observed["outputs"], strict=True):
        expected = dict(zip((info.name for info in case.model.graph.output), on_cpu.run(feed), strict=True))
        assert list(disagreements(outputs, expected, "output")) == []
    assert observed["stats"][-1]["pipelines"] == observed["stats"][1]["pipelines"]


def test_without_a_seed_sessions_differ(cases):
    first, second = (cases.observe(every_sampler(), "js")["outputs"][0] for _ in range(2))
    assert not any(np.array_equal(first[name], second[name]) for name in first)
