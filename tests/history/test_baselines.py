"""`compare` with a history: the level that a run must keep, and the noise that it is allowed."""

import json
from pathlib import Path

import pytest

from tests.history.nights import noisy, save, save_all, saved_run
from tests.released.support import call
from tests.support import words
from tests.synthetic import run_at

pytestmark = pytest.mark.no_server


def tonight(factor, flags="", old="nights", **options):
    path = save(run_at(factor, **{"mode": "thin", **options}), 31, "tonight")
    return call(f"compare {old} {path} {flags}")


def baseline(flags=""):
    return json.loads(tonight(1, f"--format json {flags}")[1])["cases"][0]["old_mb_s_total"]


@pytest.mark.parametrize(
    ("noise", "factor", "status"),
    [(0.005, 1, 0), (0.005, 0.97, 0), (0.005, 0.9, 1), (0.1, 0.9, 0), (0.1, 0.6, 1)],
)
def test_a_slowdown_is_judged_by_the_sites_own_noise(noise, factor, status):
    save_all(noisy([1] * 20, noise))
    assert tonight(factor)[0] == status


def test_a_noisy_site_passes_with_its_bound():
    save_all(noisy([1] * 20, 0.1))
    text = words(tonight(0.9)[1])
    assert "no clear difference, at worst" in text
    assert "too noisy to rule out a slowdown of over 5%" in text


def test_noisy_rounds_on_a_steady_site_are_no_pass():
    save_all(noisy([1] * 10, 0.005))
    assert tonight(1, rates=[80, 120, 52, 104, 60])[0] == 2


def test_a_path_that_is_as_slow_as_on_other_nights_is_no_regression():
    save_all([*noisy([1] * 20, 0.1), 1.15])
    assert tonight(0.9)[0] == 0


def test_one_night_is_judged_as_its_file_is():
    save_all([1])
    folder, file = (tonight(0.9, "--format csv", old) for old in ("nights", "nights/01.json"))
    assert folder == file


@pytest.mark.parametrize(
    ("levels", "kept"),
    [
        ([1] * 5 + [0.5] + [1] * 5, 100),
        ([1] * 5 + [0.97] * 10 + [0.94] * 10, 100),
        ([1] * 10 + [1.2] * 4, 120),
        ([1] * 10 + [1.2] * 4 + [1] * 10, 100),
        ([1] * 5 + [1.2] * 10 + [1] * 5, 120),
    ],
    ids=["odd night", "creep", "faster now", "lucky spell", "gain lost"],
)
def test_the_level_to_keep(levels, kept):
    save_all(noisy(levels, 0.002))
    assert baseline() == pytest.approx(kept, rel=0.01)


def test_nights_that_failed_the_gate_count_only_once_they_are_accepted():
    save_all([1])
    for day in (2, 3):
        result = run_at(0.9, mode="thin")
        result.cases[0].failed_gate = True
        save(result, day)
    assert baseline() == pytest.approx(100, rel=0.01)
    assert baseline("--since 2026-03-02") == pytest.approx(90, rel=0.01)


def test_a_run_is_never_its_own_baseline(capsys):
    save_all([1])
    assert call("compare nights nights/01.json")[0] == 2
    assert "no saved run in nights other than" in capsys.readouterr().err
    save_all([0.9], first=2)
    assert call("compare nights nights/02.json")[0] == 1


def test_other_work_is_not_compared(capsys):
    save_all([1] * 3)
    assert tonight(1, clients=6)[0] == 2
    assert "has none of the cases" in capsys.readouterr().err
    other = run_at(1, mode="thin")
    other.engine = "mdsplus"
    assert call(f"compare nights {save(other, 9, 'tonight')}")[0] == 2
    assert "this run has engine mdsplus" in capsys.readouterr().err


def test_each_of_several_links_meets_its_own_baseline():
    save_all([1] * 3, link="1gbit")
    assert "Not compared, from the new run: 100mbit" in tonight(1, link="1gbit,100mbit")[1]


def test_a_run_that_pytest_benchmark_saved_is_a_baseline():
    ours = {"workload": "raw", "mode": "thin", "engine": "builtin", "testbed": "lab"}
    Path("saved.json").write_text(json.dumps(saved_run(1, 0.08, mb_s_total=100, **ours)))
    assert [tonight(factor, old="saved.json")[0] for factor in (1, 0.9)] == [0, 1]
