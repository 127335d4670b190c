"""Pinned cases, and the prediction for other CPUs, on results that are made to order."""

from dataclasses import replace

import pytest

from mdsbench import summarize
from mdsbench.analysis.figures.limits.bottleneck import Limit
from mdsbench.analysis.figures.limits.more_cpus import costs_of
from mdsbench.analysis.judge.verdicts import Outcome
from mdsbench.model.counters import Load
from mdsbench.model.result import Ceiling
from tests.answers import findings_of
from tests.synthetic import STEADY, result_with

COSTS_S = {"thin": (0.38, 0.02), "distributed": (0.02, 0.18)}
"""The server's and the client's CPU time for a read of 8 MB."""


def math_run(server_cpus=0, **options):
    """Six clients that use up a machine of two CPUs, behind a link of 100 MB/s."""

    def between_reads_s(case):
        return max(COSTS_S[case.mode]) if server_cpus else sum(COSTS_S[case.mode]) / 2

    result = result_with(
        lambda case: [8 / between_reads_s(case) * rate / 100 for rate in STEADY],
        **{"workload": "math", "clients": 6, "server_cpus": server_cpus, **options},
    )
    result.ceilings["1gbit"] = Ceiling(1e-5, 100e6)
    for record in result.cases:
        server_s, client_s = COSTS_S[record.case.mode]
        for one in record.rounds:
            one.server.cpu_s, one.hosts[0].tally.user_s = 10 * server_s, 10 * client_s
            one.load = dict.fromkeys(one.load, Load(1))
            if server_cpus:
                longer_s = between_reads_s(record.case)
                one.load["server"] = Load(server_s / longer_s, pinned_to=(0,))
                one.load["client"] = Load(client_s / longer_s, pinned_to=(1,))
    return result


def costs(row):
    return costs_of(row.record, row.figures, row.diagnosis)


def test_shared_cpus_get_no_verdict_and_pinned_ones_do():
    [shared] = summarize(math_run()).comparisons
    assert (shared.outcome, shared.verdict) == (Outcome.OBSTRUCTED, "limited by this machine")
    [pinned] = summarize(math_run(1)).comparisons
    assert pinned.verdict == "distributed faster"
    limits = [row.diagnosis.limit for row in (pinned.base, pinned.other)]
    assert limits == [Limit.SERVER_CPU, Limit.CLIENT_CPU]


def test_other_work_on_the_idle_side_does_not_hide_the_limit():
    result = math_run(1)
    for one in result.cases[0].rounds:
        one.load["client"] = replace(one.load["client"], cpu_busy=1)
    assert summarize(result).rows[0].diagnosis.limit is Limit.SERVER_CPU


@pytest.mark.parametrize("case", [0, 1])
def test_other_work_on_the_busy_side_bars_a_verdict(case):
    result = math_run(1)
    for one in result.cases[case].rounds:
        one.hosts[0].window_s *= 2
    [comparison] = summarize(result).comparisons
    assert comparison.outcome is Outcome.OBSTRUCTED
    assert "other work" in comparison.reason


@pytest.mark.parametrize("clients_cpus", [(), (0, 1)])
def test_pinning_counts_only_if_every_round_saw_it(clients_cpus):
    result = math_run(1, mode="thin")
    result.cases[0].rounds[-1].load["client"] = Load(1, pinned_to=clients_cpus)
    [row] = summarize(result).rows
    assert "server_cpus" in [remark.untested for remark in row.remarks]


def test_the_prediction_ends_at_whatever_fills_first():
    thin, distributed = map(costs, summarize(math_run()).rows)
    assert thin.mb_s_total(2) == pytest.approx(2 * 8 / 0.38, rel=0.001)
    assert distributed.mb_s_total(1, client_cpus=1) == pytest.approx(8 / 0.18, rel=0.001)
    assert distributed.mb_s_total(2) == pytest.approx(100, rel=0.001), "the link"
    assert (thin.server_cpus_needed, distributed.server_cpus_needed) == (5, 1)


def test_a_client_waits_for_each_answer_however_large_the_server():
    [row] = summarize(math_run(mode="thin", clients=3)).rows
    assert costs(row).mb_s_total(64) == pytest.approx(3 * 8 / (0.38 + 0.02 + 0.08), rel=0.001)


@pytest.mark.parametrize(
    "options",
    [{"server_cpus": 1}, {"server_model": "serial"}, {"workers": "thread"}, {"cache": "cold"}],
)
def test_there_is_no_prediction_where_cpu_time_does_not_tell(options):
    rows = summarize(math_run(**options)).rows
    assert all(each.code != "prediction" for each in findings_of(math_run(**options)))
    assert {row.columns["predicted_mb_s_total_server_cpus_4"] for row in rows} == {None}


def test_the_prediction_is_marked_as_one_in_the_columns_and_the_line():
    rows = summarize(math_run()).rows
    columns = rows[0].columns
    assert columns["predicted_mb_s_total_server_cpus_4"] == pytest.approx(84.2, abs=0.1)
    [claim] = [each.claim for each in findings_of(math_run()) if each.code == "prediction"]
    assert "a 2-CPU server and separate client hosts: thin 7.02, distributed 16.7" in claim
