"""`--mdsbench-gate` and `--mdsbench-output`."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock
from xml.etree import ElementTree

import pytest

from mdsbench import MdsbenchError, load_result
from mdsbench.analysis.judge.baseline import Baselines
from mdsbench.inputs.nights.archive import load_archive
from mdsbench.plugin.keeping import nightly_file
from mdsbench.plugin.site_gate import SiteGate, change_of
from mdsbench.report.session import Entry, gate_line, session_report
from mdsbench.runner.saving import save_result
from tests.history.nights import history, noisy, save, save_all
from tests.synthetic import STEADY, run_at

ONE_TEST = """
    def test_raw(mdsbench):
        mdsbench(mode="thin")
"""
NIGHTLY = ("--mdsbench-gate=nights", "--mdsbench-output=nights", "--junitxml=junit.xml")
LATEST = Path("nights/test_site.py_test_raw.json")
WILD = [100, 135, 72, 120, 85]


def decided(rates, test="", budget=None):
    """How many rounds the gate has a run with these rates measure, and its objections."""
    baselines = Baselines(load_archive([Path("nights")]).nights, load_result)
    gate = SiteGate(baselines, 0.05, share=1 / 3, is_growing=False, notice=print)

    def run(rounds):
        result = run_at(1, rates=rates[:rounds], mode="thin")
        settings = replace(result.plan.settings, budget=budget)
        result.plan, result.elapsed_s = replace(result.plan, test=test, settings=settings), rounds
        return result

    found = gate.settle(run(5), lambda plan, so_far: run(plan.settings.rounds))
    (row,) = found.new.rows
    objections = list(gate.objections(SimpleNamespace(name="x"), found, row))
    entries = [Entry("x", "x", row, [], change_of(found, row), objections)]
    verdict = session_report(entries, [], {}).tables[-1].rows[0][-1]
    assert verdict.startswith("fails" if objections else "passes")
    assert gate_line(entries, {}).startswith(f"The gate {verdict.partition(':')[0]}: ")
    assert ("undecided" in verdict) == any("undecided" in each.text for each in objections)
    return row.figures.rounds, "".join(each.text for each in objections)


@pytest.mark.no_server
@pytest.mark.parametrize(
    ("rates", "rounds", "objection"),
    [
        (STEADY, 5, ""),
        ([0.9 * each for each in STEADY], 5, 'regression: The case "raw, thin" takes 1.11'),
        ([0.9 * each for each in WILD] + STEADY * 3, 20, ""),
        (WILD + [0.8 * each for each in STEADY * 3], 20, "regression: The case"),
        ([0.9 * each for each in WILD * 4], 20, "undecided, and not shown to be a regression"),
    ],
    ids=["steady", "slower", "a bad minute", "slower behind noise", "never clear"],
)
def test_it_measures_more_only_while_a_slowdown_is_in_doubt(rates, rounds, objection):
    save_all(noisy([1] * 10, 0.002))
    measured, said = decided(rates)
    assert (measured, said[: len(objection) or None]) == (rounds, objection)


@pytest.mark.no_server
@pytest.mark.parametrize(("budget", "rounds"), [(6, 5), (15, 10), (30, 20)])
def test_a_budget_holds_for_all_looks_together(budget, rounds):
    save_all(noisy([1] * 10, 0.002))
    assert decided([0.9 * each for each in WILD * 4], budget=budget)[0] == rounds


@pytest.mark.no_server
def test_more_rounds_are_not_spent_on_noise_between_nights():
    save_all(noisy([1] * 20, 0.1))
    assert decided([0.9 * each for each in STEADY]) == (5, "")


@pytest.mark.no_server
def test_a_test_is_judged_by_its_own_nights():
    for hour, (test, factor) in enumerate([("test_a", 1), ("test_ab", 2)]):
        result = run_at(factor, mode="thin")
        result.plan = replace(result.plan, test=test)
        save(result, 1, hour=hour)
    assert decided(STEADY, "test_a")[1] == ""
    assert "baseline: 200 MB/s in nights/01-1.json" in decided(STEADY, "test_ab")[1]
    assert "the baseline has no such case" in decided(STEADY, "test_c")[1]


def test_it_fails_the_test_itself_and_keeps_the_night_out_of_the_baseline(project):
    project.write(ONE_TEST)
    first = project.run(*NIGHTLY, testbed="loopback", rounds=2)
    first.assert_outcomes(failed=1)
    assert "This run is kept, and is its baseline from now on" in first.text
    # The baseline becomes far faster, and too noisy for any number of rounds to settle it.
    baseline = load_result(LATEST)
    for one, factor in zip(baseline.cases[0].rounds, (10, 10_000), strict=True):
        one.hosts[0].tally.window_bytes *= factor
    save_result(baseline, LATEST)
    slower = project.run(*NIGHTLY, testbed="loopback", rounds=2)
    slower.assert_outcomes(failed=1)
    failure = ElementTree.parse("junit.xml").find(".//failure").text
    assert "now: " in failure
    assert "over 8 rounds\n  baseline: " in failure
    tonight = load_result(LATEST)
    assert (len(tonight.cases[0].rounds), tonight.cases[0].failed_gate) == (8, True)
    assert not any("interrupted" in each for each in tonight.notices)
    archive = load_archive([Path("nights")])
    assert [night.measurements[0].failed_gate for night in archive.nights] == [False, True]
    assert history()["answer"][-1] == "The gate found the latest night too slow in test_raw."


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["--mdsbench-gate=absent"], "the gate has no baseline: there is no"),
        ([*NIGHTLY, "--benchmark-disable"], "checks nothing with --benchmark-disable"),
        ([*NIGHTLY, "-k", "other"], "no selected test uses the mdsbench fixture"),
    ],
)
def test_a_gate_that_could_check_nothing_is_refused(project, arguments, reason):
    project.write(ONE_TEST + "\n    def test_other(): pass")
    done = project.run(*arguments)
    assert done.ret != pytest.ExitCode.OK
    assert reason in done.text


@pytest.mark.no_server
@pytest.mark.parametrize("has_links", [True, False])
def test_every_night_is_kept_with_the_one_that_an_earlier_release_left(has_links, monkeypatch):
    if not has_links:
        monkeypatch.setattr(Path, "symlink_to", Mock(side_effect=PermissionError))
    folder = Path("kept")
    folder.mkdir()
    save_result(run_at(1), folder / "test_x.json")
    for factor in (2, 3, None):
        with nightly_file(folder, "test[x]") as file:
            file.parent.mkdir(exist_ok=True)
            if factor:
                save_result(run_at(factor), file)
    assert len(list(folder.glob("test_x/*.json"))) == len(load_archive([folder]).nights) == 3
    assert load_result(folder / "test_x.json").cases == run_at(3).cases


@pytest.mark.no_server
def test_a_file_of_the_users_is_not_replaced():
    Path("x.json").write_text("mine")
    with (
        pytest.raises(MdsbenchError, match="not an mdsbench result"),
        nightly_file(Path(), "x"),
    ):
        pass
