"""Random operators on the CPU provider. The bounds are five standard errors wide."""

import numpy as np
import pytest

from onnxide import InvalidArgument, backend
from onnxide.ir import poly, scalar
from onnxide.ir.dtypes import UINT32
from onnxide.ir.randomness import threefry
from tests.cases.build import f32, flags, node
from tests.ops.random_models import every_sampler


def runs(**seed):
    case = every_sampler(**seed)
    session = backend.prepare(case.model)
    return [session.run(case.feeds[0]) for _ in range(2)]


@pytest.mark.parametrize(
    ("rounds", "counter", "key", "answer"),
    [  # Random123's known answers
        (13, (0, 0), (0, 0), (0x9D1C5EC6, 0x8BD50731)),
        (20, (0x243F6A88, 0x85A308D3), (0x13198A2E, 0x03707344), (0xC4923A9C, 0x483DF7A0)),
    ],
)
def test_threefry(rounds, counter, key, answer):
    with poly.compilation():
        words = threefry(*([scalar.const(word, UINT32) for word in pair] for pair in (counter, key)), rounds)
    assert tuple(word.data for word in words) == answer


def test_distributions():
    first, _ = runs(seed=1.0)
    assert np.quantile(first["uniform"], [0, 0.25, 0.5, 1]) == pytest.approx([2, 2.75, 3.5, 5], abs=0.06)
    assert np.quantile(first["normal"], [0.1587, 0.5, 0.8413]) == pytest.approx([-2, 1, 4], abs=0.16)
    assert first["coins"].mean() == pytest.approx(0.3, abs=0.017)
    assert np.unique(first["picks"]).tolist() == [0, 2]
    assert first["picks"].mean() == pytest.approx(1.5, abs=0.03)
    assert first["kept"].mean() == pytest.approx(0.25, abs=0.016)
    assert first["thinned"] == pytest.approx(first["kept"] * 1.2)
    assert len(np.unique(first["looped"])) == 6


def test_runs_differ_and_a_seed_repeats_them():
    first, second = runs(seed=1.0)
    for other in (second, runs(seed=2.0)[0]):
        assert not any(map(np.array_equal, first, other))
    assert all(map(np.array_equal, second, runs(seed=1.0)[1]))


def test_without_a_seed_nothing_repeats():
    first = runs()[0]
    assert not any(map(np.array_equal, first, runs()[0]))
    assert abs(np.corrcoef(first["uniform"], first["coins"])[0, 1]) < 0.05


def test_a_ratio_of_one_is_refused():
    with pytest.raises(InvalidArgument, match="ratio"):
        backend.run_node(node("Dropout", "x ratio training", "y"), [f32([1]), f32(1), flags(True)])
