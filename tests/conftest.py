"""The suite's options, and the fixture `case`, which runs a test once for each case."""

import pytest

from tests.cases.harness.collect import all_cases, expected_failure


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the slow tests, which need `make models`")
    parser.addoption("--gpu", action="store_true", help="use the real GPU, not SwiftShader")
    parser.addoption("--limits", choices=["default", "best"], default="default", help="the cases' device limits")


def pytest_generate_tests(metafunc):
    if marker := metafunc.definition.get_closest_marker("cases"):
        metafunc.parametrize("case", list(case_parameters(*marker.args, **marker.kwargs)))


def case_parameters(provider, *, whole_models):
    for case in all_cases():
        if case.is_whole_model == whole_models:
            marks = [pytest.mark.slow] if case.slow else []
            if reason := expected_failure(case, provider):
                marks.append(pytest.mark.xfail(reason=reason, strict=True))
            yield pytest.param(case, id=case.name, marks=marks)


def pytest_collection_modifyitems(config, items):
    if not config.getoption("full"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]
