"""The account of what limited a case, on results that are made to order."""

from dataclasses import replace

import pytest

from mdsbench import summarize
from mdsbench.analysis.figures.limits.bottleneck import Limit
from mdsbench.analysis.figures.limits.cpus import Side
from mdsbench.model.counters import Load
from mdsbench.model.path import SitePath
from mdsbench.model.result import Ceiling
from tests.analysis.sites import at_a_site
from tests.synthetic import result_with


def in_the_lab(link_share, busy, server_s=0.8, client_s=0.7, testbed_s=0.0):
    """The diagnosis of ten reads in 0.8 s, on a machine with two CPUs."""
    result = result_with(lambda case: [100], workload="raw", mode="thin", link="1gbit")
    result.ceilings["1gbit"] = Ceiling(1e-5, 100e6 / link_share)
    [one] = result.cases[0].rounds
    one.server.cpu_s, one.server.testbed_cpu_s = server_s, testbed_s
    one.hosts[0].tally.user_s = client_s
    one.load = dict.fromkeys(one.load, Load(busy))
    return summarize(result).rows[0].diagnosis


@pytest.mark.parametrize(
    ("link_share", "busy", "limit", "side"),
    [
        (0.96, 0.9, Limit.NETWORK, None),
        (0.9, 0.9, Limit.SHARED_CPU, Side.SHARED),
        (0.9, 0.8, Limit.NETWORK, None),
        (0.5, 0.9, Limit.SHARED_CPU, Side.SHARED),
    ],
)
def test_used_up_cpus_come_between_a_brimful_link_and_a_full_one(link_share, busy, limit, side):
    found = in_the_lab(link_share, busy)
    assert found.limit is limit
    assert (found.busy_cpus and found.busy_cpus.side) == side


def test_the_testbeds_own_processes_are_not_other_work():
    alone = in_the_lab(0.5, 0.95, server_s=0.3, client_s=0.3)
    assert (alone.limit, alone.busy_cpus.by_other_work) == (Limit.UNCLEAR, True)
    relayed = in_the_lab(0.5, 0.95, server_s=0.3, client_s=0.3, testbed_s=0.8)
    assert (relayed.limit, relayed.busy_cpus.by_other_work) == (Limit.SHARED_CPU, False)


def test_a_case_that_needs_little_cpu_is_not_slowed_by_a_busy_machine():
    found = in_the_lab(0.9, 0.99, server_s=0.05, client_s=0.05)
    assert (found.limit, found.busy_cpus.slowed_the_case) == (Limit.NETWORK, False)


def test_a_case_that_our_own_flag_held_back_has_no_limit():
    result = result_with(lambda case: [100], workload="raw", mode="thin")
    result.cases[0].rounds[0].hosts[0].tally.held_s = 0.4
    found = summarize(result).rows[0].diagnosis
    assert (found.limit, found.held_back_by) == (Limit.UNCLEAR, ("--connect-rate",))


def diagnosis_of(result):
    return summarize(result).rows[0].diagnosis


def test_a_path_slower_than_the_card_is_the_limit():
    [row] = summarize(at_a_site(SitePath(0.0002, 12.4e6), read_ms=85)).rows
    assert (row.diagnosis.limit, row.figures.link_ceiling_mb_s) == (Limit.NETWORK, 12.4)


def test_a_lower_bound_is_no_ceiling():
    [row] = summarize(at_a_site(SitePath(0.0002, 12.4e6, True, answer_s=0.0003), read_ms=85)).rows
    assert (row.diagnosis.limit, row.figures.link_ceiling_mb_s) == (Limit.UNCLEAR, None)
    assert "at least 12.4 MB/s" in row.diagnosis.evidence


def test_a_lower_bound_near_the_cards_speed_leaves_no_doubt():
    result = at_a_site(SitePath(0.0002, 1100e6, is_lower_bound=True), read_ms=0.9, client_ms=0.2)
    assert diagnosis_of(result).limit is Limit.NETWORK


def test_a_capacity_that_the_case_exceeded_is_dropped():
    [row] = summarize(at_a_site(SitePath(0.0002, 12.4e6), read_ms=40)).rows
    assert (row.diagnosis.limit, row.figures.link_ceiling_mb_s) == (Limit.UNCLEAR, None)


def test_a_path_says_nothing_of_a_mode_that_reads_elsewhere():
    result = at_a_site(SitePath(0.0002, 12.4e6, modes=("distributed",)), read_ms=85)
    assert diagnosis_of(result).limit is Limit.UNCLEAR


def test_the_survey_shows_a_servers_window_without_a_worker_there():
    path = SitePath(0.02, 10e6, is_lower_bound=True, window_bytes=100_000)
    found = diagnosis_of(at_a_site(path, read_ms=205))
    assert found.limit is Limit.TCP_WINDOW
    assert "0.1 MB" in found.evidence


@pytest.mark.parametrize(("answer_s", "hint"), [(0.0003, "--server-host"), (0.0302, "takes 30 ms")])
def test_a_slow_server_that_was_not_seen_is_not_taken_for_a_busy_one(answer_s, hint):
    path = SitePath(0.0002, 12.4e6, answer_s=answer_s)
    found = diagnosis_of(at_a_site(path, read_ms=31, read_bytes=400))
    assert found.limit is Limit.UNCLEAR
    assert hint in found.evidence


def test_opens_on_a_path_of_several_servers_count_as_round_trips():
    result = at_a_site(
        SitePath(0.006, 25e6), read_ms=400, read_bytes=9000, round_trips=50, mode="distributed"
    )
    tally = result.cases[0].rounds[0].hosts[0].tally
    tally.traffic = replace(tally.traffic, segments_sent=30 * tally.all_reads)
    tally.connections = 1 + 2 * tally.all_reads
    tally.held_s = tally.unloaded_s = 10  # The lone client's waits to connect are in no rate.
    found = diagnosis_of(result)
    assert found.limit is Limit.ROUND_TRIPS
    assert "52 round trips" in found.evidence


@pytest.mark.parametrize(("client_ms", "limit"), [(0.27, Limit.UNCLEAR), (0.4, Limit.CLIENT_CPU)])
def test_small_signals_blame_the_client_only_if_it_leads_the_unseen_server(client_ms, limit):
    path = SitePath(0.00002, 100e6)
    result = at_a_site(path, read_ms=0.5, read_bytes=400, client_ms=client_ms)
    assert diagnosis_of(result).limit is limit
