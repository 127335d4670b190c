from dataclasses import replace

import numpy as np
import pytest
import scipy.stats

from mdsbench import summarize
from mdsbench.analysis.figures.hosts import figures_by_host
from mdsbench.analysis.stats import estimate, holm
from mdsbench.hosts.machine import counters
from mdsbench.inputs.profiles import load_profile
from mdsbench.model.counters import Load
from mdsbench.model.latency import Histogram, Timeline
from mdsbench.model.result import Ceiling
from tests.synthetic import FACTS, result_with

pytestmark = pytest.mark.no_server

STEADY = [100, 101, 99, 100, 102]


def verdicts(result):
    return [each.verdict for each in summarize(result).comparisons]


def by_mode(thin, distributed, **options):
    rates = {"thin": thin, "distributed": distributed}
    return result_with(lambda case: rates[case.mode], workload="raw", **options)


def test_the_ratio_is_a_paired_t_test_on_logs():
    a, b = [110, 125, 98, 140, 120], [100, 110, 95, 120, 115]
    reference = scipy.stats.ttest_rel(np.log(a), np.log(b))
    ratio = estimate(np.divide(a, b))
    assert ratio.p == pytest.approx(reference.pvalue)
    assert [ratio.low, ratio.high] == pytest.approx(np.exp(reference.confidence_interval()))
    assert estimate([5]).low is None


def test_holm_steps_down_and_stops_at_the_first_failure():
    assert holm([0.01, 0.04, None, 0.03, 0.012]) == [True, False, False, False, True]


@pytest.mark.parametrize(
    ("thin", "distributed", "verdict"),
    [
        (STEADY, [120, 122, 118, 121, 123], "distributed faster"),
        (STEADY, [80, 82, 79, 80, 81], "thin faster"),
        (STEADY, [150, 70, 140, 90, 130], "no clear difference"),
        (STEADY, STEADY, "within 5%"),
        ([100], [500], "one round, no verdict"),
    ],
)
def test_a_winner_is_named_only_when_the_test_allows(thin, distributed, verdict):
    assert verdicts(by_mode(thin, distributed)) == [verdict]


def test_a_narrow_win_alone_is_no_win_in_a_table_of_many():
    narrow = [109, 106, 112, 101.5, 118]
    assert verdicts(by_mode(STEADY, narrow)) == ["distributed faster"]
    assert set(verdicts(by_mode(STEADY, narrow, clients="1,2,3,4"))) == {"no clear difference"}


@pytest.mark.parametrize(
    ("server_s", "ceiling", "verdict", "remark"),
    [
        (1.4, 200e6, "limited by this machine", "--server-cpus"),
        (0.4, 200e6, "limited by this machine", "other work"),
        (0.01, 200e6, "distributed faster", "other work"),
        (1.4, 101e6, "distributed faster", ""),
    ],
)
def test_saturated_cpus_give_no_winner_if_they_could_matter(server_s, ceiling, verdict, remark):
    result = by_mode(STEADY, [200] * 5)
    result.ceilings["1gbit"] = Ceiling(0, ceiling)
    for each in result.cases[0].rounds:  # ten reads in 0.8 s, on two CPUs
        each.load, each.server.cpu_s = dict.fromkeys(each.load, Load(0.97)), server_s
    assert verdicts(result) == [verdict]
    assert remark in summarize(result).rows[0].columns["remarks"]


@pytest.mark.parametrize(("cpus", "held"), [(0.5, False), (1.0, True), (3.5, False)])
def test_the_gil_is_blamed_only_for_about_one_cpu(cpus, held):
    result = by_mode(STEADY, [200] * 5, workers="thread", clients=8)
    for each in result.cases[0].rounds:
        each.hosts[0].tally.busiest_process = cpus
    assert verdicts(result) == ["limited by the clients' GIL" if held else "distributed faster"]


def test_two_windows_capped_at_one_size_are_not_tested():
    result = result_with(lambda _: STEADY, workload="raw", mode="thin", tcp_window="4M,16M")
    sysctls = FACTS.sysctls | {"net.core.rmem_max": "212992"}
    result.hosts["client"] = replace(FACTS, sysctls=sysctls)
    for tally in (each.hosts[0].tally for case in result.cases for each in case.rounds):
        tally.traffic = replace(tally.traffic, receive_buffer=2 * 212992)
    assert verdicts(result) == ["not tested"]


def test_values_are_compared_with_the_first_that_was_measured():
    result = result_with(
        lambda _: STEADY, workload="nodes", mode="local,getmany,thin,distributed", batch=10
    )
    result.cases[0].rounds = []
    pairs = [(each.base.case.mode, each.other.case.mode) for each in summarize(result).comparisons]
    assert pairs == [("getmany", "thin"), ("getmany", "distributed")]


def test_a_profile_that_did_not_read_back_is_not_tested():
    result = result_with(
        lambda _: STEADY, workload="raw", mode="thin", profile="default,large-buffers"
    )
    wanted = {"net.ipv4.tcp_wmem": "4096 16384 67108864"}
    result.cases[1].tuning.sysctls["server"] = wanted
    for each in result.cases[1].rounds:
        each.sysctls["server"] |= wanted
    assert verdicts(result) == ["within 5%"]
    result.cases[1].rounds[3].sysctls["server"]["net.ipv4.tcp_wmem"] = "4096 16384 4194304"
    assert verdicts(result) == ["not tested"]


def test_large_buffers_never_lower_a_limit():
    found = {
        "net.ipv4.tcp_rmem": "8192 262144 1073741824",
        "net.ipv4.tcp_wmem": "4096 16384 4194304",
    }
    assert load_profile("large-buffers").values_for(found) == {
        "net.ipv4.tcp_rmem": "8192 262144 1073741824",
        "net.ipv4.tcp_wmem": "4096 16384 67108864",
    }


def test_merged_histograms_give_percentiles_within_one_percent():
    seconds = np.random.default_rng(1).lognormal(-5, 1.5, 20_000)
    whole, part = Histogram(), Histogram()
    whole.add(seconds[:5000])
    part.add(seconds[5000:])
    whole.merge(part)
    for percent in (50, 99):
        assert whole.percentile(percent) == pytest.approx(
            np.percentile(seconds, percent), rel=0.011
        )
    assert whole.max_s == seconds.max()


def test_a_percentile_needs_enough_reads():
    few = Histogram()
    few.add(np.full(199, 0.01))
    assert few.percentile(50) == pytest.approx(0.01, rel=0.01)
    assert few.percentile(99) is None


def test_a_timeline_stays_bounded_and_loses_no_read():
    short, long = Timeline(), Timeline()
    short.add(np.linspace(0, 1, 100), np.ones(100), np.full(100, 8.0))
    long.add(np.linspace(0, 86_400, 5000), np.ones(5000), np.full(5000, 8.0))
    short.merge(long)
    assert len(short.buckets) <= 128
    assert sum(bucket.data_bytes for bucket in short.buckets.values()) == 5100 * 8
    assert short.buckets[0].reads == 100 + long.buckets[0].reads


@pytest.mark.parametrize(
    ("rounds", "share", "slow"), [(3, 0.7, True), (3, 0.8, False), (1, 0.7, False), (1, 0.3, True)]
)
@pytest.mark.parametrize("requests", [0, 20])
def test_a_slow_host_is_marked_only_beyond_chance(rounds, share, slow, requests):
    [record] = result_with(
        lambda _: [100] * rounds, workload="raw", mode="thin", requests=requests
    ).cases
    for each in record.rounds:
        [fast] = each.hosts
        # In a finite job a slow host reads as much, and takes longer.
        change = (
            {"wall_s": 1 / share} if requests else {"window_bytes": share * fast.tally.window_bytes}
        )
        each.hosts.append(replace(fast, host="other", tally=replace(fast.tally, **change)))
    assert [each.slow for each in figures_by_host(record)] == [False, slow]


def test_a_pass_shorter_than_a_clock_tick_is_not_taken_for_a_busy_one():
    before = counters()
    assert replace(before, clock=before.clock + 0.004).load_since(before).cpu_busy == 0
