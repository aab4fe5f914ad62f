"""A fixed set of random graphs, with and without fusion. tests/test_random_graphs.py tries many more."""

from random import Random

from tests.cases.harness.random_graphs import random_case

QUICK, ALL = 30, 300


def graphs():
    for seed in range(ALL):
        case = random_case(str(seed), Random(seed)).expect(slow=seed >= QUICK)
        yield case
        if seed % 3 == 0:
            yield case.expect(name=f"{seed}-unfused", optimise=False)
