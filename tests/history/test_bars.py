"""The console's trend: a fall of a third is plain to see, and noise is not."""

import pytest

from mdsbench.analysis.history.levels import trend_of
from mdsbench.report.bars import bars
from tests.history.nights import noisy

pytestmark = pytest.mark.no_server

FALLEN = 2 / 3


def heights(levels, noise):
    rates = noisy(levels, noise)
    return ["▁▂▃▄▅▆▇█".index(each) for each in bars(rates, trend_of(rates))]


@pytest.mark.parametrize("noise", [0.002, 0.06])
@pytest.mark.parametrize("nights", [1, 5, 20, 400])
def test_a_steady_history_is_flat(nights, noise):
    drawn = heights([1] * nights, noise)
    assert len(drawn) == min(nights, 24) and len(set(drawn)) == 1


@pytest.mark.parametrize("noise", [0.002, 0.06])
@pytest.mark.parametrize(
    ("before", "after"), [(1, 1), (5, 1), (2, 3), (10, 10), (400, 1), (400, 7)]
)
def test_a_fall_of_a_third_shows_from_its_first_night(before, after, noise):
    drawn = heights([1] * before + [FALLEN] * after, noise)
    assert min(drawn[:-after]) - max(drawn[-after:]) >= 4


@pytest.mark.parametrize(
    ("earlier", "drop"),
    [([5], 5), ([1, 1, 5, 1, 1, 0.05], 5), ([10] * 6, 3), ([0.1] * 6, 3)],
    ids=["a first night", "odd nights", "a larger fall", "a larger rise"],
)
def test_what_came_earlier_does_not_flatten_it(earlier, drop):
    drawn = heights(earlier + [1] * 8 + [FALLEN] * 4, 0.01)
    assert min(drawn[-10:-4]) - max(drawn[-4:]) >= drop


def test_a_small_fall_looks_small():
    assert heights([1] * 10 + [0.92] * 10, 0.002) == [6] * 10 + [5] * 10
