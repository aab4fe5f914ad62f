"""Finds the cases. Every public generator function of a module in tests/cases yields cases of one kind."""

import functools
import importlib
import inspect
from collections import Counter
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from tests.cases.expected_failures import EXPECTED_FAILURES
from tests.cases.harness.format import Case
from tests.node import expected_failures as node_failures
from tests.node.cases import node_cases

_KNOWN = {provider: own | node_failures.on(provider) for provider, own in EXPECTED_FAILURES.items()}


@functools.cache
def all_cases() -> list[Case]:
    """Each is named `module/kind/name`, and onnx's own `node/name`."""
    cases: list[Case] = list(node_cases())
    for path in sorted(Path(__file__).parent.parent.glob("[!_]*.py")):
        module = importlib.import_module(f"tests.cases.{path.stem}")
        for kind, function in vars(module).items():
            if inspect.isgeneratorfunction(function) and function.__module__ == module.__name__ and kind[0] != "_":
                cases += [replace(case, name=f"{path.stem}/{kind}/{case.name}").with_warm_run() for case in function()]
    if repeated := [name for name, count in Counter(case.name for case in cases).items() if count > 1]:
        raise ValueError(f"more than one case is named {repeated}")
    for patterns in _KNOWN.values():
        if unused := [pattern for pattern in patterns if not any(fnmatchcase(case.name, pattern) for case in cases)]:
            raise ValueError(f"expected failures that name no case: {unused}")
    return cases


def expected_failure(case: Case, provider: str) -> str | None:
    """The reason why the case fails on this provider, if it is known to."""
    return next((why for pattern, why in _KNOWN[provider].items() if fnmatchcase(case.name, pattern)), None)
