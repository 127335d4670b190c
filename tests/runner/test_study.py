"""The main job, with small arrays and short rounds."""

import json
from pathlib import Path

import pytest

import mdsbench
from mdsbench.analysis.figures.group import total_tally
from mdsbench.engines.choice import choose_engine
from mdsbench.hosts.agent import Agent
from mdsbench.model.result import CaseResult
from mdsbench.model.sysctls import KEYS
from mdsbench.runner.run import Observer
from mdsbench.runner.turns import turns_of
from mdsbench.testbeds.base import Context
from mdsbench.testbeds.lab.lab import Lab
from mdsbench.tuning.sysctl import Sysctls
from tests.support import BRIEF, SAMPLES, cli, flags, measure, rows_of, words

COLUMNS = (
    "experiment engine testbed workload mode clients compression wire_compression profile link "
    "status reads errors mb_s_per_client mb_s_total ci_low ci_high reads_per_s p50_ms p99_ms "
    "wire_mb_per_read round_trips_per_read client_cpu_ms_per_read server_cpu_ms_per_read"
)
NO_USER_NAMESPACES = (
    *("unshare", "--user", "--map-root-user", "sh", "-c"),
    'echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"',
    "sh",
)


def test_the_study_runs_end_to_end(lab, engine):
    before = Sysctls().read(KEYS)
    done = cli("run", *flags(engine=engine))
    assert done.returncode == 0, done.stderr
    assert Sysctls().read(KEYS) == before
    assert max(map(len, done.stdout.splitlines())) <= 80
    assert f"engine {engine}" in done.stdout

    [saved] = Path("results").iterdir()
    assert cli("show", saved).stdout == done.stdout
    details = words(cli("show", saved, "--details").stdout)
    assert "buffers were not the limit" in details
    assert "the whole host or it lacks them: net.core.rmem_max" in details
    rows = rows_of(cli("show", saved, "--format", "csv").stdout)
    assert set(COLUMNS.split()) <= set(rows[0])
    assert [(row["status"], row["errors"]) for row in rows] == [("ok", "0")] * len(rows)
    extras = ["small", "segmented"] if engine == "mdsplus" else ["small"]
    assert [row["experiment"] for row in rows[14::2]] == extras
    trips = {(row["workload"], row["mode"]): float(row["round_trips_per_read"]) for row in rows}
    assert [trips["raw", "thin"], trips["raw", "distributed"]] == [1, 5]
    assert [trips["indirect", "thin"], trips["indirect", "distributed"]] == [1, 41]

    tuned = mdsbench.load_result(saved).cases[13].rounds[0].sysctls
    assert {values["net.ipv4.tcp_wmem"].split()[2] for values in tuned.values()} == {"67108864"}
    assert len(json.loads(cli("show", saved, "--format", "json").stdout)["cases"]) == len(rows)


@pytest.mark.parametrize("mode", ["thin", "distributed"])
def test_ptdata_takes_an_extra_hop_only_for_a_thin_client(lab, engine, mode):
    [row] = measure(workload="ptdata", mode=mode, engine=engine).rows
    tally, servers = total_tally(row.record), row.record.rounds[0].server.traffic
    to_client = tally.traffic.bytes_received / tally.all_reads / SAMPLES
    from_servers = servers.bytes_sent / tally.all_reads / SAMPLES
    # Counts are 2 bytes a sample and values 4: a thin read moves both, one after the other.
    expected = (4, 6) if mode == "thin" else (2, 2)
    assert (to_client, from_servers) == pytest.approx(expected, rel=0.02)


def test_wire_compression_is_seen_in_the_bytes_or_skipped_with_the_reason(engine):
    plain, _, thin, distributed = measure(
        workload="raw", wire_compression="0,5", compression="off", engine=engine, testbed="loopback"
    ).rows
    assert thin.figures.wire_mb_per_read < 0.6 * plain.figures.wire_mb_per_read
    if engine == "mdsplus":
        assert distributed.figures.status == "skipped"
        assert "reliably" in distributed.figures.reason
    else:
        assert distributed.figures.wire_mb_per_read < 0.6 * plain.figures.wire_mb_per_read


def test_compression_that_did_nothing_is_not_tested():
    summary = measure(
        workload="raw", mode="thin", data="incompressible", compression="on,off", testbed="loopback"
    )
    assert [each.verdict for each in summary.comparisons] == ["not tested"]


def test_clients_share_the_servers_link_and_never_beat_it(lab):
    # Whole answers queue one behind another here, which flatters a window that opens too soon.
    for row in measure(workload="raw", mode="thin", clients="1,4", link="20mbit", duration=1).rows:
        assert 0 < row.figures.mb_s_total < 20 / 8


def test_a_new_profile_gets_new_listeners_and_the_old_values_come_back(lab):
    plan = mdsbench.load_plan(workload="raw", mode="thin", profile="default,large-buffers", **BRIEF)
    testbed = Lab(Context(plan, choose_engine("builtin"), print))
    try:
        default, large = plan.cases()
        seen = [
            (
                testbed.arrange(case).target.server,
                testbed.clients[0].call(Agent.read_sysctls, list(KEYS)),
            )
            for case in (default, default, large, default)
        ]
    finally:
        testbed.close()
    listeners, sysctls = zip(*seen, strict=True)
    assert listeners[0] == listeners[1] != listeners[2] != listeners[3]
    assert sysctls[0] == sysctls[3] != sysctls[2]
    assert sysctls[2]["net.ipv4.tcp_no_metrics_save"] == "1"


def test_without_user_namespaces_the_run_falls_back_to_loopback(lab):
    options = flags(workload="raw", mode="thin", profile="default,large-buffers", format="csv")
    done = cli("run", *options, prefix=NO_USER_NAMESPACES)
    assert done.returncode == 0
    assert "Using loopback" in done.stderr
    assert "user namespaces" in done.stderr
    rows = [(row["testbed"], row["link"], row["status"]) for row in rows_of(done.stdout)]
    assert rows == [("loopback", "1gbit", "ok"), ("loopback", "1gbit", "skipped")]

    assert cli("run", "--testbed", "lab", prefix=NO_USER_NAMESPACES).returncode == 2
    advice = words(cli("doctor", prefix=NO_USER_NAMESPACES).stdout)
    assert "sysctl user.max_user_namespaces=" in advice


def test_cases_take_turns_in_an_order_that_the_seed_decides():
    class Turns(Observer, list):
        def progress(self, result, done, total, upcoming):
            self.append(upcoming)

    def plan_with(seed):
        options = {**BRIEF, "rounds": 6, "requests": 1, "seed": seed}
        return mdsbench.load_plan(workload="small", engine="builtin", testbed="loopback", **options)

    def order(seed):
        plan = plan_with(seed)
        return list(map(str, turns_of(plan, list(map(CaseResult, plan.cases())))))

    first = Turns()
    mdsbench.run(plan_with(1), observer=first)
    passes = list(zip(first[::2], first[1::2], strict=True))
    assert all(a != b for a, b in passes)
    assert len(set(passes)) == 2
    assert order(1) == first != order(2)


@pytest.mark.parametrize("workers", ["process", "thread"])
def test_a_finite_job_makes_exactly_its_reads_with_no_warm_up(engine, workers):
    for row in measure(
        workload="small",
        clients=3,
        requests=100,
        workers=workers,
        engine=engine,
        testbed="loopback",
    ).rows:
        assert (row.figures.reads, row.figures.warm_up_ms) == (100, None)
        assert row.record.rounds[0].tally.window_bytes == 100 * 400


def test_a_result_describes_itself(monkeypatch):
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "123456789")
    result = measure(workload="raw", mode="thin", testbed="loopback", seed=7).result
    assert (result.format, result.plan.settings.seed, result.finished) == (3, 7, True)
    assert "net.ipv4.tcp_rmem" in result.hosts["server"].sysctls
    assert result.cases[0].software["client"].variables == {"MALLOC_TRIM_THRESHOLD_": "123456789"}
    assert result.yardsticks.clients
    assert not result.yardsticks.server
    assert set(result.cases[0].rounds[0].tally.steps) == {"connect", "open", "warm-up"}
