"""The judge decides every case, so each of its rules is shown a run that breaks it."""

import pytest

from tests.cases.build import INF, NAN, f32, f64, i64, one
from tests.cases.harness.judge import faults

X = f32([100, 1, NAN, INF])
IDENTITY = one("identity", "Identity", {"x": X})


def observed(y=X, provider="webgpu", **added):
    before = {"compiles": 1, "pipelines": 1, "dispatches": 0}
    after = {counter: total + added.get(counter, 0) for counter, total in before.items()}
    placement = [{"node": "n", "op": "Identity", "provider": provider}]
    return {"outputs": [{"y": y}], "stats": [before, after], "placement": placement}


def test_rounding_is_no_fault():
    assert faults(IDENTITY.expect(max_dispatches=2), observed(X + f32(0.009), dispatches=2), "webgpu") == []


@pytest.mark.parametrize(
    ("expectations", "observation", "fault"),
    [
        ({}, observed(X + f32(0.011)), "allowed 0.0001"),
        ({"exact": True}, observed(X + f32(1e-6)), "allowed 0"),
        ({}, observed(f32([100, NAN, NAN, INF])), "first at [1]"),
        ({}, observed(f32([100, 1, 0, INF])), "first at [2]"),
        ({}, observed(f32([100, 1, NAN, -INF])), "first at [3]"),
        ({}, observed(f64(X)), "got float64"),
        ({}, observed(X[None]), "got float32[1, 4]"),
        ({}, observed(provider="cpu"), "on the CPU"),
        ({"provider_options": {"forceCpuNodeNames": ["n"]}}, observed(), "forced to the CPU"),
        ({"max_dispatches": 1}, observed(dispatches=2), "2 dispatches"),
        ({"max_compiles": 1}, observed(compiles=1), "2 compiles"),
        ({"pipelines_end_after": 0}, observed(pipelines=1), "pipelines went on"),
        ({"error": "no error"}, observed(), "expected an error"),
    ],
)
def test_a_fault_is_found(expectations, observation, fault):
    [found] = faults(IDENTITY.expect(**expectations), observation, "webgpu")
    assert fault in found


def test_integers_must_be_equal():
    assert faults(one("large", "Identity", {"x": i64([2**60])}), observed(i64([2**60 + 1])), "webgpu")
