"""Every case on the CPU provider, on CPython."""

import pytest

from tests.cases.harness.judge import assert_no_faults, faults
from tests.cases.harness.observe import observe


def check(case):
    model = case.model if case.is_whole_model else case.model.SerializeToString()
    job = {"model": model, "feeds": case.feeds, "carry": case.carry, **case.settings}
    assert_no_faults(faults(case, observe(job, "cpu"), "cpu"))


@pytest.mark.cases("cpu", whole_models=False)
def test_case(case):
    check(case)


@pytest.mark.cases("cpu", whole_models=True)
def test_model(case):
    check(case)
