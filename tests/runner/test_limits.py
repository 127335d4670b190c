"""The axes and analyses that look for a server's limits."""

import signal
import time
import tracemalloc

import msgspec
import numpy as np
import pytest

import mdsbench
from mdsbench.analysis.judge.curves import curves
from mdsbench.clients.client import Recorder
from mdsbench.inputs.plans import shipped_plans
from mdsbench.model.counters import Usage
from mdsbench.model.result import UsageSample
from tests.report.test_report import rendered
from tests.runner.test_faults import ends_of_a_connection
from tests.support import background, cli, flags, measure, rows_of, wait_until, words
from tests.synthetic import result_with


@pytest.mark.parametrize("name", shipped_plans())
def test_every_shipped_plan_loads_and_makes_a_report(name):
    assert "  mdsbench " in rendered(result_with(lambda case: [100, 101, 99], name))


def test_threads_hold_their_connections_to_a_threaded_server(lab, engine):
    clients = 250 if engine == "builtin" else 3  # real mdsip -m breaks down under a crowd
    options = {"workload": "small", "mode": "thin", "workers": "thread", "engine": engine}
    [row] = measure(**options, clients=clients, server_model="thread").rows
    assert (row.figures.status, row.figures.errors) == ("ok", 0)
    assert row.record.rounds[0].samples[-1].server.descriptors > clients


def test_only_the_builtin_server_can_answer_one_at_a_time(engine):
    options = {"workload": "small", "mode": "thin", "testbed": "loopback", "engine": engine}
    [row] = measure(**options, clients=3, server_model="serial").rows
    assert row.figures.status == ("ok" if engine == "builtin" else "skipped")


def test_real_threaded_mdsip_is_never_started_outside_the_lab(mdsplus):
    [row] = measure(
        workload="small", mode="thin", server_model="thread", testbed="loopback", engine="mdsplus"
    ).rows
    assert "only in the lab" in row.figures.reason


def test_random_nodes_and_shots_read_right_in_every_mode(engine):
    rows = measure(
        workload="shots", mode="thin,getmany,distributed,local", engine=engine, testbed="loopback"
    ).rows
    assert [(row.figures.status, row.figures.errors) for row in rows] == [("ok", 0)] * 4
    assert rows[1].figures.reads % 100 == 0
    assert rows[0].record.rounds[0].tally.steps["open"].count > 1


def test_segments_and_nested_records_need_mdsplus(engine):
    rows = measure(workload="segmented,nested", engine=engine, testbed="loopback").rows
    assert {row.figures.status for row in rows} == {"ok" if engine == "mdsplus" else "skipped"}


def test_starting_is_counted_in_round_trips_direct_or_through_a_relay(engine):
    done = cli(
        "run",
        *flags(
            engine=engine,
            workload="small",
            habit="reuse,reconnect",
            relay="off,on",
            output="o.json",
        ),
        "--details",
    )
    assert "The cost of starting" in done.stdout
    for record in mdsbench.load_result("o.json").cases:
        trips = {
            name: step.round_trips / step.count
            for name, step in record.rounds[0].tally.steps.items()
        }
        thin = record.case.mode == "thin"
        if record.case.habit == "reconnect":
            # A distributed client closes each of a tree's three files.
            assert trips.pop("close") == (0 if thin else 3)
        assert trips == (
            {"connect": 1, "open": 1, "warm-up": 1} if thin else {"open": 5, "warm-up": 7}
        )


def test_a_cold_cache_is_seen_at_the_disk_or_is_not_tested(engine):
    summary = measure(
        workload="raw", mode="thin", cache="warm,cold", engine=engine, testbed="loopback"
    )
    warm, cold = (row.figures.disk_mb_per_read for row in summary.rows)
    assert warm == 0
    assert (cold < 0.06) == (summary.comparisons[0].verdict == "not tested")


def test_a_stalled_server_shows_in_the_tail_of_a_fixed_rate():
    options = flags(
        workload="small", mode="thin", testbed="loopback", rate=300, duration=3, format="csv"
    )
    with background("run", *options) as running:
        server = wait_until(lambda: ends_of_a_connection(running))["server"]
        server.send_signal(signal.SIGSTOP)
        time.sleep(1)
        server.send_signal(signal.SIGCONT)
        [row] = rows_of(running.finish()[1])
    assert float(row["p99_ms"]) > 800


def test_a_case_that_cannot_fit_is_skipped_before_it_starts():
    options = flags(workload="raw", mode="thin", testbed="loopback", format="csv")
    done = cli(
        "run", *options, "--clients=1,10000", "--samples=50000", prefix=["prlimit", "--nofile=512"]
    )
    small, huge = rows_of(done.stdout)
    assert (small["status"], huge["status"]) == ("ok", "skipped")
    assert "it needs" in huge["reason"]


def test_the_recorder_keeps_no_reads():
    recorder, latencies = Recorder(), np.random.default_rng(1).lognormal(-6, 1, 1000).tolist()
    tracemalloc.start()
    for second in range(200):
        for latency in latencies:
            recorder.count(second - latency, second, 400)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert recorder.tally.latency.count == 200_000
    assert peak < 1_000_000
    assert len(msgspec.json.encode(recorder.tally)) < 20_000


def test_noise_is_not_taken_for_scaling():
    rates = {1: [80, 100, 90], 2: [90, 70, 85], 4: [105, 104, 106]}
    result = result_with(
        lambda case: rates[case.clients], workload="small", mode="thin", clients=list(rates)
    )
    assert curves(mdsbench.summarize(result))[0].knee.case.clients == 1


def test_a_wide_interval_alone_makes_no_knee():
    rates = {1: [84, 105], 2: [170, 171], 4: [339, 340]}
    result = result_with(
        lambda case: rates[case.clients], workload="small", mode="thin", clients=list(rates)
    )
    assert "still grows at 4 clients" in words(rendered(result))


def test_each_read_of_a_batch_waits_for_all_of_it(engine):
    options = {"batch": 50, "requests": 5, "testbed": "loopback", "engine": engine}
    [row] = measure(workload="nodes", mode="getmany", **options).rows
    tally = row.record.rounds[0].tally
    assert (tally.batches, row.figures.reads, row.figures.p99_ms) == (5, 250, None)
    waited_s = sum(bucket.latency_total_s for bucket in tally.timeline.buckets.values())
    assert waited_s > 5 * tally.wall_s  # were its time shared out, they would add up to the pass


def test_the_knee_and_the_first_failure_are_named():
    rates = {1: 10, 4: 38, 16: 95, 64: 100, 256: 90}
    result = result_with(
        lambda case: [rates[case.clients]] * 2, workload="small", mode="thin", clients=list(rates)
    )
    result.cases[-1].rounds[0].hosts[0].tally.add_error("refused", "no")
    [curve] = curves(mdsbench.summarize(result))
    assert (curve.knee.case.clients, curve.first_failure.case.clients) == (16, 256)
    assert "stops growing at 16 clients" in words(rendered(result))
    assert "1 refused" in words(rendered(result))


@pytest.mark.parametrize(("slowing", "leaking"), [(False, False), (True, False), (False, True)])
def test_a_soak_flags_drift_and_leaks_and_nothing_else(slowing, leaking):
    result = result_with(lambda case: [100], workload="raw", mode="thin")
    [one], random = result.cases[0].rounds, np.random.default_rng(1)
    one.hosts[0].window_s = 60
    ended = random.uniform(0, 1, 30_000) ** (1.3 if slowing else 1) * 60
    one.hosts[0].tally.timeline.add(
        ended, random.lognormal(-5, 0.5, ended.size), np.ones(ended.size)
    )
    for second in range(30):
        in_flight = 8_000_000 * (second % 3)
        server = Usage(0, 0, 50_000_000 + in_flight + leaking * second * 300_000, 10)
        one.samples.append(UsageSample(2 * second, Usage(0, 0, 10**7, 5), server))
    shorts = {remark.short for remark in mdsbench.summarize(result).rows[0].remarks}
    assert ("drift" in shorts, "leak" in shorts) == (slowing, leaking)
    assert "Over time" in rendered(result)
