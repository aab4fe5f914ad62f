"""Random graphs on WebGPU, with fusion and without. Hypothesis shrinks one that fails."""

from hypothesis import given, strategies

from tests.cases.harness.judge import assert_no_faults
from tests.cases.harness.random_graphs import random_case


def test_random_graphs(cases, examples):
    @examples(quick=15, full=200)
    @given(strategies.randoms(use_true_random=False))
    def run(rng):
        case = random_case("random", rng)
        for optimise in (True, False):
            assert_no_faults(cases.faults(case.expect(optimise=optimise), "js"))

    run()
