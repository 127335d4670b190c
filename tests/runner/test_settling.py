"""Measuring each comparison until it is settled."""

import itertools
from dataclasses import replace

import pytest

import mdsbench
from mdsbench.analysis.judge.verdicts import paired_rates
from mdsbench.runner.turns import Schedule
from tests.synthetic import result_with, round_at


def settle(rates, round_s=lambda case: 1, cpu_busy=lambda case: 0.3, **options):
    """Plays a plan's turns with rounds that are made to order. `rates` cycle for each case."""
    result = result_with(lambda case: [1], **{"workload": "raw", **options})
    result.plan = replace(result.plan, settles=True)
    streams = {each.case: itertools.cycle(rates(each.case)) for each in result.cases}
    for record in result.cases:
        record.rounds.clear()
    schedule = Schedule(result)
    while due := schedule.due():
        case = due[0].record.case
        measured = round_at(next(streams[case]), cpu_busy=cpu_busy(case))
        measured.turn, measured.hosts[0].tally.wall_s = due[0].shared_as, round_s(case)
        due[0].record.rounds.append(measured)
        result.elapsed_s += round_s(case)
    return mdsbench.summarize(result)


def rounds(summary):
    return [len(row.record.rounds) for row in summary.rows]


STEADY, NOISY = [100, 100.3, 99.8], [80, 120, 95, 105]


@pytest.mark.parametrize(
    ("other", "verdict", "count"),
    [
        ([150, 151], "distributed faster", 4),
        ([100.2, 99.9], "within 5%", 4),
        ([115, 145], "distributed faster", 6),
        (NOISY, "no clear difference", 10),
    ],
)
def test_a_comparison_stops_at_the_first_look_that_settles_it(other, verdict, count):
    summary = settle(lambda case: STEADY if case.mode == "thin" else other, clients=1)
    assert ([each.verdict for each in summary.comparisons], rounds(summary)) == (
        [verdict],
        [count] * 2,
    )


def test_rounds_go_where_the_doubt_is_and_pair_only_with_those_that_took_turns():
    rates = {"thin": STEADY, "distributed": [150, 151], "getmany": NOISY}
    summary = settle(lambda case: rates[case.mode], mode=list(rates))
    assert rounds(summary) == [10, 4, 10]
    assert [len(paired_rates(c.base, c.other)) for c in summary.comparisons] == [4, 10]


@pytest.mark.parametrize(("budget", "count"), [(1, 4), (13, 6), (100, 10)])
def test_later_looks_are_planned_only_as_far_as_the_budget_goes(budget, count):
    summary = settle(lambda case: STEADY if case.mode == "thin" else NOISY, budget=budget)
    assert rounds(summary) == [count] * 2


@pytest.mark.parametrize(("round_s", "count"), [(4.6, 4), (5, 4), (10, 6)])
def test_the_default_budget_grows_with_a_first_look_that_outlasts_it(round_s, count):
    def rates(case):
        return NOISY if (case.workload, case.mode) == ("raw", "thin") else STEADY

    summary = settle(rates, round_s=lambda case: round_s, workload="raw,math,indirect")
    assert rounds(summary) == [count, count, 4, 4, 4, 4]


@pytest.mark.parametrize(("budget", "count"), [(None, 6), (115, 4)])
def test_a_large_difference_in_doubt_gets_one_more_look_unless_a_budget_was_given(budget, count):
    def rates(case):
        return STEADY if case.mode == "thin" else [70, 300]

    assert rounds(settle(rates, round_s=lambda case: 14, budget=budget)) == [count] * 2


def test_a_costly_case_that_can_get_no_verdict_is_measured_once():
    summary = settle(
        lambda case: STEADY,
        round_s=lambda case: 10 if case.workload == "math" else 1,
        cpu_busy=lambda case: 1 if case.workload in ("math", "indirect") else 0.3,
        workload="raw,math,indirect",
    )
    assert rounds(summary) == [4, 4, 1, 1, 4, 4]


def test_only_a_plan_with_something_to_compare_and_no_fixed_rounds_settles():
    asked = [{}, {"rounds": 5}, {"quick": True}, {"workload": "raw", "mode": "thin"}]
    assert [mdsbench.load_plan(**each).settles for each in asked] == [True, False, False, False]
    assert not mdsbench.load_plan("concurrency").settles


def test_a_real_run_settles():
    options = {"workload": "small", "samples": 1000, "duration": 0.05, "testbed": "loopback"}
    result = mdsbench.run(mdsbench.load_plan(engine="builtin", **options), "r.json")
    assert result.finished
    assert {len(each.rounds) for each in mdsbench.load_result("r.json").cases} in ({4}, {6}, {10})
