"""Findings, remarks and figures, as the output formats give them."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from mdsbench import summarize
from mdsbench.analysis.shipped import study_figure
from mdsbench.model.axes import Case
from mdsbench.model.counters import Usage
from mdsbench.model.result import UsageSample
from mdsbench.model.tally import CHANGED
from mdsbench.report.session import Entry, session_report
from mdsbench.runner.saving import save_result
from tests.answers import findings_of
from tests.released.support import call
from tests.support import rows_of, words
from tests.synthetic import STEADY, passes, result_with, run_at, tallies

pytestmark = pytest.mark.no_server


@pytest.fixture(autouse=True)
def wide_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")


def shown(result, format="table"):
    save_result(result, Path("result.json"))
    return call(f"show result.json --format {format} --details")


def found(result):
    return {each.code: each for each in findings_of(summarize(result))}


def test_every_format_gives_the_same_findings():
    result = result_with(lambda case: STEADY if case.mode == "thin" else [150] * 5, workload="raw")
    first, *_ = listed = json.loads(shown(result, "json")[1])["findings"]
    assert (first["topic"], first["code"], first["cases"]) == ("mode", "faster", [1, 0])
    for format in ("table", "markdown"):
        assert all(each["claim"] in shown(result, format)[1] for each in listed)


@pytest.mark.parametrize("options", [{}, {"mode": "thin", "habit": "reuse,reopen"}])
def test_no_clear_difference_always_has_its_bound(options):
    rates = iter([STEADY, [100, 90, 108, 95, 104]])
    result = result_with(lambda case: next(rates), workload="raw", **options)
    [comparison] = json.loads(shown(result, "json")[1])["comparisons"]
    assert comparison["ratio"]["low"] == pytest.approx(0.903, abs=0.002)
    assert comparison["bound"] == "at worst 10% slower"
    details, _, screen = shown(result)[1].partition("Total MB/s, with 95% intervals; ratios")
    assert "noise leaves room for a ratio of 0.90" in screen
    [line] = [line for line in details.splitlines() if "no clear difference" in line]
    assert "at worst 10% slower" in line


def test_bad_shots_are_named_and_fail_the_run_while_the_verdict_stands():
    result = passes(mode="thin,getmany")
    for one in result.cases[1].rounds:
        one.hosts[0].window_s /= 2
    result.bad_shots = {8: "a client crashed", 3: "the server hung"}
    status, text = shown(result)
    assert status == 1
    assert "Shots 3, 8 are bad" in text
    assert "getmany faster" in text
    rows = rows_of(shown(result, "csv")[1])
    assert {(row["status"], row["bad_shots"]) for row in rows} == {("ok", "3 8")}
    assert json.loads(shown(result, "json")[1])["bad_shots"]["8"] == "a client crashed"


def test_exact_counts_the_time_of_day_and_peak_memory_are_columns():
    result = passes(mode="getmany", clients=2)
    [record] = result.cases
    record.first_pass = replace(record.rounds[0], started="2026-03-01T09:00:00+01:00")
    record.rounds[1].samples = [UsageSample(1, Usage(0, 0, 20_000_000, 5, 781_000_000), None)]
    [row] = rows_of(shown(result, "csv")[1])
    assert (row["connections"], row["round_trips_per_read"]) == ("12", "2")
    assert (row["started"], row["client_memory_mb"]) == ("2026-03-01T09:00:00+01:00", "801")
    assert row["case_key"] == record.case.key()
    tallies(record)[2].connections = tallies(record)[2].round_trips = 0
    [row] = rows_of(shown(result, "csv")[1])
    assert (row["connections"], row["round_trips_per_read"]) == ("", "")


def test_the_steps_of_a_pass_add_up_to_it():
    [row] = summarize(passes(open_s=0.1, read_s=0.5, idle_s=0.2, clients=3)).rows
    parts = ("connect", "open", "read", "missing", "close", "idle")
    seconds = [row.columns[f"pass_{part}_s"] for part in parts]
    assert seconds == pytest.approx([0, 0.1, 0.5, 0, 0, 0.2], rel=0.01)
    assert sum(seconds) == pytest.approx(row.columns["pass_s"])


def test_an_interrupted_pass_is_shown_with_the_shots_that_it_finished():
    result = replace(passes(), finished=False)
    [record] = result.cases
    record.rounds, record.unfinished = [], replace(record.rounds[0], shots_left=[12, 13, 14])
    record.unfinished.hosts[0].tally.ledger.add_missing_shot("a", 11)
    assert "signals, thin 11 3 114" in words(shown(result)[1])
    assert "read 11 shots at 114 MB/s and has 3 to go" in call("show result.json")[1]
    assert summarize(result).rows[0].columns["mb_s_total"] is None


@pytest.mark.parametrize(
    ("reads", "is_starved"),
    [([900, 2, 910, 890], True), ([900, 500, 910, 890], False), ([3, 0, 4, 3], False)],
)
def test_a_starved_client_is_named_beyond_chance(reads, is_starved):
    result = run_at(1, mode="thin", clients=4)
    tallies(result.cases[0])[0].reads_by_client = reads
    assert ("starved" in found(result)) == is_starved
    assert ("one mdsip process" in shown(result)[1]) == is_starved


def test_the_server_is_not_blamed_for_a_thread_that_waits_for_the_gil():
    result = run_at(1, mode="thin", clients=4, workers="thread")
    for tally in tallies(result.cases[0]):
        tally.reads_by_client, tally.busiest_process = [900, 2, 910, 890], 1.0
    said = words(shown(result)[1])
    assert "no fault of the server" in said
    assert "one mdsip process" not in said


@pytest.mark.parametrize(("read_s", "is_starved"), [(2.0, True), (0.01, False)])
def test_a_client_is_starved_only_in_a_pass_long_enough_to_tell(read_s, is_starved):
    result = passes(read_s=read_s, clients=4)
    tallies(result.cases[0])[0].reads_by_client = [900, 2, 910, 890]
    assert ("starved" in found(result)) == is_starved


def test_a_shot_that_changes_within_a_pass_fails_the_run():
    result = passes()
    tallies(result.cases[0])[0].add_error(CHANGED, "shot 3")
    assert shown(result)[0] == 1
    assert "disagree" in found(result)


def test_reads_that_were_due_but_never_made_are_not_counted_as_reads():
    result = run_at(1, mode="thin")
    tallies(result.cases[0])[0].overdue_reads = 4
    assert summarize(result).rows[0].columns["reads"] == 46


@pytest.mark.parametrize(
    ("rates", "drifts"),
    [([100, 80, 66, 58, 50], True), ([100, 60, 110, 70, 80], False), ([100, 99, 98, 97], False)],
)
def test_rounds_that_get_ever_slower_are_drift(rates, drifts):
    assert ("drift" in found(run_at(1, rates=rates, mode="thin"))) == drifts


def test_a_dropped_connection_is_a_failed_read_with_a_remedy():
    result = passes()
    tallies(result.cases[0])[1].add_error("disconnected", "the connection was lost")
    assert shown(result)[0] == 0
    assert "The client connected again" in found(result)["dropped"].remedy


def test_clients_are_called_idle_only_in_a_release_that_did_not_share_shots():
    result = passes(clients=30)
    assert "idle clients" not in shown(result)[1]
    assert "idle clients" in shown(replace(result, mdsbench="0.1.0"))[1]


def test_a_workload_that_this_installation_lacks_is_not_taken_for_own_data():
    result = run_at(1, mode="thin")
    result.cases[0].case = replace(result.cases[0].case, workload="theirs")
    [row] = rows_of(shown(result, "csv")[1])
    assert (row["status"], row["missing_shots"], row["pass_s"]) == ("ok", "", "")


@pytest.mark.parametrize(
    "other", [{"data": "noise"}, {"workers": "thread"}, {"server_model": "serial"}, {"requests": 5}]
)
def test_the_study_is_quoted_only_for_what_it_ran(other):
    assert study_figure(Case(server="mds1:8000", link="none")) == "8.5"
    assert study_figure(Case(**other)) is None


def test_a_read_is_not_labelled_with_a_size_that_had_no_effect():
    text = shown(run_at(1, workload="small", samples="1000,2000000"))[1]
    assert "samples 2000000 (no effect)" in text
    assert "8 MB" not in text


def test_the_plugin_prints_no_empty_note():
    [row] = summarize(run_at(1, workload="small", mode="thin")).rows
    assert any(not remark.detail for remark in row.remarks)
    assert (
        "test_x: ." not in session_report([Entry("t", "test_x", row, [], None, [])], [], None).notes
    )
