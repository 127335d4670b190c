"""`compare`: its verdicts, its exit status, and what it says has changed."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import scipy.stats

from mdsbench import MdsbenchError, load_result, summarize
from mdsbench.analysis.judge.changes import compare
from mdsbench.analysis.judge.comparable import mismatches
from mdsbench.analysis.judge.verdicts import Outcome
from mdsbench.model.axes import AXES
from mdsbench.model.counters import Load
from mdsbench.model.path import SitePath
from mdsbench.model.tally import SignalTotal
from mdsbench.runner.saving import save_result
from tests.released.support import call
from tests.support import cli, words
from tests.synthetic import paced, passes, run_at, tallies

pytestmark = pytest.mark.no_server

NOISY = [100, 130, 75, 115, 85]
STUDY = Path(__file__).parents[2] / "results" / "reference" / "study.json"


def compared(old, new, flags=""):
    save_result(old, Path("old"))
    save_result(new, Path("new"))
    return call(f"compare old new {flags}")


def grown(old, new):
    found = compare(summarize(old), summarize(new), 0.05)
    return {name: (then, now) for name, then, now in found.grew(found.changes[0])}


def test_two_runs_are_compared_by_welchs_test_on_logs():
    a, b = [110, 125, 98, 140, 120], [100, 101, 95, 103]
    reference = scipy.stats.ttest_ind(np.log(a), np.log(b), equal_var=False)

    def p(new, old):
        runs = (summarize(run_at(1, rates=rates, mode="thin")) for rates in (old, new))
        return compare(*runs, 0.05).changes[0].ratio.p

    assert p(a, b) == pytest.approx(reference.pvalue)
    assert p([5, 5], [5, 5]) == 1


@pytest.mark.parametrize("bound_by_network", [True, False])
@pytest.mark.parametrize(
    ("factor", "drift", "verdict"),
    [
        (1.0, 0, "within 5%"),
        (0.9, 0, "regression"),
        (0.97, 0, "within 5%"),
        (0.952, 0, "slower, within the threshold"),
        (1.1, 0, "faster"),
        (0.9, 0.13, "no clear difference"),
        (0.6, 0.13, "regression"),
    ],
)
def test_a_regression_is_significant_and_past_the_threshold(
    factor, drift, verdict, bound_by_network
):
    old, new = (summarize(run_at(each, bound_by_network)) for each in (1, factor))
    assert {change.verdict for change in compare(old, new, 0.05, drift).changes} == {verdict}


def test_a_slowdown_within_the_stated_drift_is_unsettled_and_shows_its_bound():
    assert compared(run_at(1), run_at(0.9))[0] == 1
    status, text = compared(run_at(1), run_at(0.9), "--drift 10%")
    assert status == 2
    assert "at worst 27% slower" in words(text)


def study_with_one_case_at_70_percent(chosen):
    result = load_result(STUDY)
    slowed = next(filter(chosen, result.cases))
    for host in (host for one in slowed.rounds for host in one.hosts):
        host.window_s /= 0.7
    return result


def test_one_case_of_the_reference_study_at_70_percent_is_a_regression():
    new = study_with_one_case_at_70_percent(lambda each: each.case.workload == "indirect")
    assert compared(load_result(STUDY), new)[0] == 1
    assert compared(load_result(STUDY), new, "--drift 13%")[0] == 2


def test_a_slowed_case_that_the_study_did_not_repeat_does_not_pass(capsys):
    new = study_with_one_case_at_70_percent(lambda each: len(each.rounds) == 1)
    assert compared(load_result(STUDY), new)[0] == 1
    assert compared(load_result(STUDY), new, "--drift 15%")[0] == 2
    message = words(capsys.readouterr().err)
    assert "looks 30% slower" in message
    assert "Run both with --rounds 5 or more" in message


def test_compare_lists_what_differs_and_what_it_could_not_match():
    old, new = run_at(1, clients="1,2"), run_at(0.8, clients="1,3")
    sysctls = new.hosts["server"].sysctls | {"net.ipv4.tcp_wmem": "4096 16384 65536"}
    new.hosts = new.hosts | {"server": replace(new.hosts["server"], sysctls=sysctls)}
    for name, result in (("old", old), ("new", new)):
        save_result(result, Path(name))
    done = cli("compare", "old", "new")
    assert done.returncode == 1
    assert "server: net.ipv4.tcp_wmem 4096 16384 4194304 4096 16384 65536" in words(done.stdout)
    assert "from the old run: 2 clients, thin" in words(done.stdout)
    assert cli("compare", "old", "new", "--threshold=25").returncode == 0
    assert cli("compare", "old", "new", "--threshold=0.25").returncode == 2


def test_a_case_that_now_fails_is_a_regression_and_no_common_case_is_an_error():
    broken = run_at(1)
    broken.cases[0].rounds[0].failure = "crash"
    assert compare(summarize(run_at(1)), summarize(broken), 0.05).regressed
    with pytest.raises(MdsbenchError, match="no measured case in common"):
        compare(summarize(run_at(1)), summarize(run_at(1, workload="math")), 0.05)


def cut_short(result):
    return replace(result, finished=False)


def one_skipped(result):
    result.cases[1].rounds, result.cases[1].skipped = [], "the server is unreachable"
    return result


def own_data(missing):
    result = passes()
    for shot in missing:
        result.cases[0].rounds[0].hosts[0].tally.ledger.add_missing_shot("a", shot)
    return result


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        (paced(run_at(1)), run_at(0.5), 1),
        (run_at(1), paced(run_at(0.5)), 2),
        (run_at(1), cut_short(run_at(1)), 2),
        (run_at(1), one_skipped(run_at(1)), 2),
        (own_data(missing=[]), own_data(missing=[2]), 2),
        (own_data(missing=[2]), own_data(missing=[2]), 0),
        (passes(), replace(passes(), bad_shots={4: "hung"}), 2),
        (replace(passes(), bad_shots={4: "hung"}), replace(passes(), bad_shots={4: "crash"}), 0),
        (passes(), passes(shots="11-20"), 2),
        (run_at(1), replace(run_at(0.5), engine="mdsplus"), 2),
        (run_at(1), replace(run_at(1), testbed="loopback"), 2),
        (run_at(1, rates=NOISY), run_at(0.9, rates=NOISY), 2),
        (run_at(1, rates=NOISY), run_at(0.98, rates=NOISY), 0),
        (run_at(1, rates=[100]), run_at(0.5, rates=[100]), 2),
    ],
)
def test_compare_never_passes_what_it_could_not_judge(old, new, status):
    assert compared(old, new)[0] == status


def test_a_noisy_case_does_not_pass_when_the_link_that_limits_it_got_slower():
    old, new = run_at(1, rates=NOISY), run_at(0.98, rates=NOISY)
    new.ceilings["1gbit"] = replace(new.ceilings["1gbit"], bytes_per_s=90e6)
    assert "carries 10% less" in compare(summarize(old), summarize(new), 0.05).doubt


def test_other_work_on_the_clients_hosts_is_no_regression():
    new = run_at(0.5, bound_by_network=False, mode="thin")
    new.hosts = new.hosts | {"server": replace(new.hosts["server"], machine="another")}
    for one in new.cases[0].rounds:
        one.load["client"], one.hosts[0].tally.user_s = Load(0.99), 0.8
    status, text = compared(run_at(1, mode="thin"), new)
    assert status == 2
    assert "full of other work 0 1" in words(text)


def test_an_unsettled_slowdown_is_named_with_its_remedy():
    old, new = (summarize(run_at(each, rates=NOISY)) for each in (1, 0.9))
    assert compare(old, new, 0.05).doubt.startswith("thin looks 10% slower, but that is within")


def test_the_gate_and_compare_refuse_the_same_differences():
    [row] = summarize(run_at(1, mode="thin")).rows
    for name in [*AXES, "engine", "testbed", "own_data", "bad_shots", "engine_version"]:
        is_free = name == "engine_version" or (name in AXES and AXES[name].may_differ_between_runs)
        assert bool(mismatches(row.columns | {name: "other"}, row.columns)) != is_free
    other = summarize(replace(run_at(0.5, mode="thin"), engine="mdsplus"))
    [change] = compare(summarize(run_at(1, mode="thin")), other, 0.05).changes
    assert (change.outcome, change.verdict) == (Outcome.NOT_COMPARABLE, "other engine")


def test_a_baseline_from_before_a_column_existed_is_comparable():
    [row] = summarize(run_at(1, mode="thin")).rows
    older = {name: v for name, v in row.columns.items() if name not in ("relay", "bad_shots")}
    assert mismatches(older, row.columns) == []


def test_a_regression_in_opening_is_named_with_its_round_trips_and_connections():
    new = passes(open_s=0.9)
    for tally in tallies(new.cases[0]):
        tally.connections, tally.round_trips, tally.steps["open"].round_trips = 9, 100, 90
    assert grown(passes(), new) == {
        "opening, ms a read": ("10", "90"),
        "round trips a read": ("2", "10"),
        "round trips an open": ("1", "9"),
        "connections a round": ("1", "9"),
    }


def test_slower_reading_is_named_and_the_cpu_only_if_it_grew():
    assert grown(passes(), passes(read_s=1.2)).keys() == {"reading, ms a read"}
    new = run_at(0.5, mode="thin")
    for one in new.cases[0].rounds:
        one.server.cpu_s = 1
    assert grown(run_at(1, mode="thin"), new) == {
        "reading, ms a read": ("80", "160"),
        "server CPU, ms a read": ("20", "100"),
    }


@pytest.mark.parametrize(
    ("seconds", "cause"), [([1.2, 1.0], "in reading,"), ([1.9, 0.3], "reading X")]
)
def test_a_signal_is_blamed_only_if_it_grew_far_more_than_the_others(seconds, cause):
    old, new = passes(read_s=0.6, signals="X,Y"), passes(read_s=2.2, signals="X,Y")
    for result, each in ((old, [0.3, 0.3]), (new, seconds)):
        for tally in tallies(result.cases[0]):
            tally.ledger.signals = {n: SignalTotal(5, s, 1, 5) for n, s in enumerate(each)}
    assert cause in json.loads(compared(old, new, "--format json")[1])["answer"][0]


def test_a_changed_tree_path_and_a_changed_network_path_are_listed():
    old, new = passes(mode="distributed"), passes(read_s=0.8, mode="distributed")
    server = old.cases[0].case.server
    old.cases[0].tree_paths, new.cases[0].tree_paths = ["mds1::"], ["mds2::;mds1::"]
    old.paths[server] = SitePath(round_trip_s=0.0002, bytes_per_s=12e6)
    new.paths[server] = SitePath(round_trip_s=0.0003, bytes_per_s=9e6)
    document = json.loads(compared(old, new, "--format json")[1])
    assert document["differences"] == {
        "tree path": {"old": "mds1::", "new": "mds2::;mds1::"},
        f"path to {server}: MB/s": {"old": "12.0", "new": "9.00"},
    }
    assert document["cases"][0]["grew"] == "reading, ms a read: 60 to 80"
    new.paths[server] = replace(new.paths[server], is_lower_bound=True)
    assert [*json.loads(compared(old, new, "--format json")[1])["differences"]] == ["tree path"]
