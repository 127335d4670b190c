"""Bottlenecks, `advise` and predictions."""

import json
import math
from dataclasses import replace
from pathlib import Path

import pytest

from mdsbench import summarize
from mdsbench.analysis.judge.confirmation import Confirmation, timed_at_work
from mdsbench.analysis.judge.verdicts import obstacle_in
from mdsbench.analysis.questions.adoption import adoption_lines
from mdsbench.analysis.questions.prediction import Model, crossing_delay, crossing_rate
from mdsbench.model.counters import Load, Traffic
from mdsbench.model.link import Link
from mdsbench.model.questions import ADVICE
from mdsbench.model.result import Round, ServerRound
from mdsbench.runner.saving import save_result
from tests.answers import answer_to, question_of
from tests.support import cli, flags, measure, words
from tests.synthetic import paced, passes, result_with, run_at, tallies

STEADY = [100, 100.5, 99.5, 100, 100.2]


@pytest.mark.parametrize(
    ("options", "bottleneck", "evidence"),
    [
        ({"mode": "thin", "link": "10mbit"}, "network", ""),
        (
            {"mode": "distributed", "workload": "indirect", "link": "1gbit@10ms"},
            "round-trips",
            "41 round trips at",
        ),
        (
            {"mode": "thin", "tcp_window": "8K", "link": "1gbit@20ms"},
            "tcp-window",
            "0.016 MB to receive",
        ),
        ({"mode": "thin", "rate": 50}, "unclear", "paced"),
    ],
)
@pytest.mark.usefixtures("long_wire")
def test_a_case_built_to_have_a_bottleneck_is_found_to_have_it(options, bottleneck, evidence):
    result = measure(**{"workload": "raw", **options}).result
    for each in result.cases[0].rounds:  # whatever else this machine was doing
        each.load = dict.fromkeys(each.load, Load(0.1))
    [row] = summarize(result).rows
    assert row.columns["bottleneck"] == bottleneck
    assert evidence in row.columns["evidence"]


@pytest.mark.parametrize(
    ("server_s", "client_s", "busy", "bottleneck"),
    [
        (0.7, 0.05, 0.5, "server-cpu"),
        (0.05, 0.7, 0.5, "client-cpu"),
        (0.4, 0.35, 0.5, "unclear"),
        (0.05, 0.05, 0.1, "unclear"),
        (0.8, 0.7, 0.99, "shared-cpu"),
        (0.1, 0.1, 0.99, "unclear"),
    ],
)
def test_cpu_is_blamed_only_on_evidence(server_s, client_s, busy, bottleneck):
    result = result_with(lambda case: [100], workload="raw", mode="thin")
    [one] = result.cases[0].rounds  # ten reads in 0.8 s
    one.server.cpu_s, one.hosts[0].tally.user_s = server_s, client_s
    one.load = dict.fromkeys(one.load, Load(busy))
    [row] = summarize(result).rows
    assert row.diagnosis.bottleneck == bottleneck
    assert sum(row.diagnosis.time_ms.values()) == pytest.approx(80)


@pytest.mark.parametrize("seen_waiting_s", [0, 0.35, 0.42, 0.7])
def test_a_full_window_is_the_bottleneck_however_much_of_it_the_kernel_saw(seen_waiting_s):
    result = result_with(lambda case: [100], workload="raw", mode="thin")
    [one] = result.cases[0].rounds  # 0.5 MB in each round trip, for 0.8 s
    tally = one.hosts[0].tally
    tally.traffic = replace(tally.traffic, min_rtt_s=0.005, receive_buffer=1_000_000)
    tally.user_s = 0.01
    one.server = ServerRound(0.01, Traffic(window_limited_s=seen_waiting_s))
    assert summarize(result).rows[0].diagnosis.bottleneck == "tcp-window"


def searched(result):
    return replace(result, plan=replace(result.plan, question=ADVICE))


def confirmed(gains, *set_ups):
    """A search that ends by measuring these set-ups afresh. Each names its changes."""
    axes = {"habit": "reconnect,reuse", "malloc": "default,retain", "mode": "thin,distributed"}

    def changed(case):
        return {
            axis for axis, values in axes.items() if getattr(case, axis) != values.split(",")[0]
        }

    def rates(case):
        return [math.prod(gains.get(axis, 1) for axis in changed(case)) * rate for rate in STEADY]

    result = searched(result_with(rates, workload="raw", **axes))
    by_changes = {frozenset(changed(each.case)): each for each in result.cases}
    for set_up in ("", *set_ups):
        record = by_changes[frozenset(set_up.split())]
        result.cases.append(replace(record, case=replace(record.case, experiment="confirmation")))
    return result


@pytest.mark.parametrize(
    ("gains", "changes"),
    [
        ({"habit": 3, "malloc": 1.01}, {"habit": "reuse"}),
        ({"habit": 3, "malloc": 1.3}, {"habit": "reuse", "malloc": "retain"}),
        ({"habit": 1.03, "malloc": 1.03}, {}),
    ],
)
def test_a_change_is_advised_only_if_it_was_shown_to_help(gains, changes):
    result = confirmed(gains, "habit malloc", "habit", "malloc")
    assert question_of(result).document()["changes"] == changes


def test_what_is_left_of_three_changes_is_confirmed_in_its_turn():
    set_ups = ("habit malloc mode", "habit malloc", "habit mode", "malloc mode")
    rows = summarize(confirmed({"habit": 3, "mode": 2}, *set_ups)).rows[-5:]
    check = Confirmation(rows)
    assert (check.advised, check.next_candidate) == (None, rows[3].case)


def test_a_search_that_broke_off_in_its_confirmation_gives_no_advice():
    result = replace(confirmed({"habit": 3}, "habit"), finished=False)
    result.cases[-2].rounds = [Round({}, failure="the server went away")]
    assert answer_to(result).codes[0] == "no-advice"


def test_a_search_that_we_held_back_gives_no_advice():
    answer = answer_to(searched(paced(run_at(1))))
    assert answer.codes[0] == "no-advice" and "--max-mb-s" in answer.sentences[0]


@pytest.mark.parametrize(("open_s", "is_said"), [(0.6, True), (0.2, False)])
def test_time_that_goes_in_opening_is_not_called_unexplained(open_s, is_said):
    result = passes(open_s=open_s, read_s=0.8 - open_s, habit="reopen")
    said = answer_to(searched(result)).sentences[1]
    assert ("Connecting and opening take 75%" in said) == is_said
    assert ("unexplained" in said) != is_said


def test_clients_that_wait_their_turn_to_connect_are_timed_only_while_at_work():
    result = passes(open_s=0.1, read_s=0.3, idle_s=0.4, habit="reconnect", clients=2)
    for tally in tallies(result.cases[0]):
        tally.held_s, tally.wall_s = 2 * 0.4, 2 * 0.8
    summary, was_held = timed_at_work(result)
    [as_run], [at_work] = summarize(result).rows, summary.rows
    assert was_held and at_work.steps.pass_s == pytest.approx(0.4, rel=0.02)
    assert as_run.steps.pass_s == pytest.approx(0.8, rel=0.02)
    assert obstacle_in(at_work) is None
    assert "--connect-rate" in obstacle_in(as_run).text


def test_hosts_that_were_tuned_unlike_get_lines_of_their_own():
    result = run_at(1, server="mds1", mode="thin", profile="default,large-buffers")
    result.cases[1].tuning.sysctls.update(server={"key": "2"}, client={"key": "1"})
    current, winner = summarize(result).rows
    on_server, two, on_client, one = adoption_lines(result, current.case, winner)
    assert ("on server" in on_server, two) == (True, "key = 2")
    assert ("on client" in on_client, one) == (True, "key = 1")


def test_modes_change_places_where_round_trips_cost_what_the_bytes_save():
    thin = Model(1, 8e6, 8e6, 1, fixed_s=0.02, window_bytes=1e9, most_reads_per_s=1e9)
    distributed = replace(thin, wire_bytes=5e6, round_trips=5)
    saved_s = 3e6 / (1e9 / 8 * 1448 / 1514)
    assert crossing_delay(thin, distributed, Link(1e9)) == pytest.approx(saved_s / 4, rel=0.03)
    assert crossing_rate(thin, distributed, Link(1e8, saved_s / 4)) == pytest.approx(1e9, rel=0.03)
    assert crossing_delay(thin, replace(thin, round_trips=5), Link(1e9)) is None


def test_predictions_are_marked_as_such():
    save_result(run_at(1), Path("near"))
    assert "predictions, not measurements" in words(
        cli("advise", "--from=near", "--link=10gbit@80ms").stdout
    )
    listed = json.loads(cli("advise", "--from=near", "--link=100mbit", "--format=json").stdout)
    # Of the 80 ms that a read took, 67 were on the wire, and that part becomes ten times as long.
    assert listed["predictions"][0]["predicted_mb_s_per_client"] == pytest.approx(11.73, rel=0.01)


@pytest.mark.parametrize("current", ["distributed", "thin"])
@pytest.mark.usefixtures("long_wire")
def test_advice_is_a_confirmed_change_or_to_keep_what_you_have(current):
    options = flags(workload="small", link="1gbit@10ms", mode=current, rounds=6, format="json")
    fixed = [
        "--compression=on,",
        "--wire-compression=0,",
        "--malloc=default,",
        "--profile=default,",
    ]
    advice = json.loads(cli("advise", *options, *fixed, "--budget=60", "--output=a.json").stdout)
    assert json.loads(cli("show", "a.json", "--format=json").stdout) == advice
    if current == "thin":
        assert advice["recommendation"].startswith("Keep what you have")
    else:
        assert advice["changes"] == {"mode": "thin"}
        assert advice["ratio"]["low"] > 1
        assert any("MDSplus.Connection" in line for line in advice["adopt"])
