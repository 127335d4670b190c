"""Results made to order, for testing the analysis and the reports."""

from dataclasses import replace

import numpy as np

import mdsbench
from mdsbench.model.counters import Facts, Load, Traffic
from mdsbench.model.result import (
    FORMAT,
    Ceiling,
    HostRound,
    Result,
    Round,
    ServerRound,
    Software,
    Yardsticks,
)
from mdsbench.model.roles import Role
from mdsbench.model.tally import SignalTotal, Tally
from mdsbench.workloads.registry import planned

SYSCTLS = {"net.ipv4.tcp_rmem": "4096 131072 6291456", "net.ipv4.tcp_wmem": "4096 16384 4194304"}
FACTS = Facts("box", "boot", "boot/1", "6.1", "some CPU", 2, 10**10, "3.11", "0.1.0", SYSCTLS)
SIZE = 8_000_000
STEADY = [100, 100.5, 99.5, 100, 100.2]


def yardstick_s(speed):
    return [1 / speed / each for each in STEADY]


def round_at(mb_s, clients=1, cpu_busy=0.3, wire_bytes=SIZE):
    reads = 10
    tally = Tally(
        window_reads=reads, window_bytes=reads * SIZE, all_reads=reads, user_s=0.1, wall_s=1
    )
    tally.latency.add(np.full(reads, clients * SIZE / 1e6 / mb_s))
    tally.traffic = Traffic(bytes_received=reads * wire_bytes, segments_sent=reads, min_rtt_s=1e-5)
    return Round(
        {Role.READERS: [HostRound("client", clients, reads * SIZE / 1e6 / mb_s, tally)]},
        ServerRound(0.2, Traffic()),
        load={"server": Load(cpu_busy), "client": Load(cpu_busy)},
        sysctls={"server": dict(SYSCTLS), "client": dict(SYSCTLS)},
    )


def result_with(rates, plan=None, **options):
    """`rates(case)` gives the total MB/s of each of the case's rounds."""
    loaded = mdsbench.load_plan(plan, **options)
    cases = [
        replace(
            record,
            rounds=[round_at(rate, record.case.clients) for rate in rates(record.case)],
            software={"client": Software("0.1.0", "2.0", {})},
            server_host="server",
            data_bytes=SIZE,
            stored_bytes=5_000_000 if record.case.compression == "on" else SIZE,
        )
        for record in planned(loaded)
    ]
    rounds = replace(loaded.settings, rounds=len(cases[0].rounds))
    return Result(
        format=FORMAT,
        mdsbench=mdsbench.__version__,
        started="2026-01-01T00:00:00+00:00",
        plan=replace(loaded, settings=rounds, settles=False),
        engine="builtin",
        engine_version="0.1.0",
        testbed="lab",
        hosts={"server": FACTS, "client": FACTS},
        server_host="server",
        cases=cases,
        yardsticks=Yardsticks(yardstick_s(1)),
        finished=True,
    )


def run_at(factor, bound_by_network=True, rates=STEADY, **options):
    """A run whose every case reads at about `factor` times 100 MB/s."""
    result = result_with(
        lambda case: [factor * rate for rate in rates], **{"workload": "raw", **options}
    )
    if bound_by_network:
        result.ceilings = {case.case.link: Ceiling(0, factor * 100e6) for case in result.cases}
    return result


def paced(result):
    """The same result, with every case held back by --max-mb-s."""
    result.plan = replace(result.plan, settings=replace(result.plan.settings, max_mb_s=100))
    for case in result.cases:
        case.rounds[0].hosts[0].tally.paced_s = 1
    return result


def passes(open_s=0.1, read_s=0.6, idle_s=0.0, **options):
    """Passes over one signal of ten shots. The seconds are those of the average client."""
    own = {"server": "mds1", "signals": "X", "tree": "a", "shots": "1-10", "mode": "thin"}
    factor = 0.8 / (open_s + read_s + idle_s)
    result = result_with(lambda case: [factor * rate for rate in STEADY], **own | options)
    for record in result.cases:
        clients = record.case.clients
        for one, rate in zip(record.rounds, STEADY, strict=True):
            tally, scale = one.hosts[0].tally, clients * 100 / rate
            tally.add_step("open", open_s * scale, count=10, round_trips=10)
            tally.add_step("read", read_s * scale, count=10, round_trips=10)
            tally.ledger.signals[0] = SignalTotal(10, read_s * scale, 10 * SIZE, 10)
            tally.round_trips, tally.connections = 20, clients
    return result


def tallies(record):
    return [host.tally for each in record.rounds for host in each.hosts]
