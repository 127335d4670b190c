"""A case's figures for each client host, and for the server's host."""

import statistics
from dataclasses import dataclass

from mdsbench.analysis.figures.group import MB
from mdsbench.model.result import CaseResult
from mdsbench.model.tally import merged

_SLOW = 0.75
"""A host is slow if in every round its clients got less than this share of the others' median."""
_ENOUGH_ROUNDS, _SLOW_BEYOND_CHANCE = 3, 0.4
"""With fewer rounds than this, a host must be below this smaller share."""


@dataclass(frozen=True)
class HostFigures:
    host: str
    clients: int
    mb_s_per_client: float
    rtt_ms: float | None
    slow: bool


@dataclass(frozen=True)
class ServerLoad:
    """The server's whole host, with all its other work. Each field is a CSV column."""

    server_host_cpu_busy: float | None = None
    server_host_memory_mb: float | None = None
    server_host_sent_mb_s: float | None = None
    server_host_received_mb_s: float | None = None


def server_load(record: CaseResult) -> ServerLoad:
    if record.failure or not (record.rounds and record.server_host):
        return ServerLoad()
    loads = [each.load[record.server_host] for each in record.rounds]
    return ServerLoad(
        statistics.fmean(load.cpu_busy for load in loads),
        max(load.memory_bytes for load in loads) / MB,
        statistics.fmean(load.sent_bytes_per_s for load in loads) / MB,
        statistics.fmean(load.received_bytes_per_s for load in loads) / MB,
    )


def figures_by_host(record: CaseResult) -> list[HostFigures]:
    if record.failure or not record.rounds:
        return []
    # In a finite job, each host has its own share of the work and its own time for it.
    is_finite = record.case.requests or record.work.is_pass
    rates = [
        [
            host.tally.window_bytes
            / (host.tally.wall_s if is_finite else host.window_s)
            / host.clients
            / MB
            for host in each.hosts
        ]
        for each in record.rounds
    ]
    limit = _SLOW if len(rates) >= _ENOUGH_ROUNDS else _SLOW_BEYOND_CHANCE
    figures = []
    for n, host in enumerate(record.rounds[0].hosts):
        traffic = merged(each.hosts[n].tally for each in record.rounds).traffic
        rtt_ms = traffic.min_rtt_s * 1000 if traffic and traffic.min_rtt_s else None
        slow = (
            len(rates[0]) > 1
            and rates[0][n] > 0
            and all(each[n] < limit * statistics.median(each[:n] + each[n + 1 :]) for each in rates)
        )
        rate = statistics.fmean(each[n] for each in rates)
        figures.append(HostFigures(host.host, host.clients, rate, rtt_ms, slow))
    return figures
