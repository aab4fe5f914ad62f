"""Every case on the CPU provider, on CPython."""

import pytest

from tests.cases.harness.judge import assert_no_faults, faults
from tests.cases.harness.observe import observe_in_process


def check(case):
    assert_no_faults(faults(case, observe_in_process(case), "cpu"))


@pytest.mark.cases("cpu", whole_models=False)
def test_case(case):
    check(case)


@pytest.mark.cases("cpu", whole_models=True)
def test_model(case):
    check(case)
