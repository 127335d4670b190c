"""Whose CPUs a case ran on, and whether it used them up."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from statistics import fmean

from mdsbench.analysis.figures.group import Figures, total_tally
from mdsbench.model.address import parse_address
from mdsbench.model.result import CaseResult, Result

SATURATED = 0.88
"""CPUs that are busy for this share of the time are used up."""
MOSTLY_OURS = 0.6
"""A case that takes this share of the CPUs is the reason that they are used up."""
_LITTLE = 0.2
"""Work that needs less than this share of one CPU gets it even on a busy machine."""
_MOST_UNDER_THE_GIL = 1.5
"""A process that keeps more CPUs busy than this does most of its work outside Python's lock."""


class Side(Enum):
    SHARED = auto()
    """The machine runs both the server and clients."""
    CLIENTS = auto()
    SERVER = auto()


@dataclass(frozen=True)
class BusyCpus:
    """Hosts whose CPUs were used up during a case."""

    side: Side
    hosts: list[str]
    busy: float
    """The share of the first host's CPU time that was in use."""
    count: float
    ms_per_read: float | None
    """The CPU time that a read took there. It is None if the server's part was not seen."""
    ours: float | None
    """How many of the CPUs the case kept busy, with the testbed's own processes."""
    are_pinned: bool = False
    """They are one side's part of the lab's machine."""

    @property
    def by_other_work(self) -> bool:
        return self.ours is not None and self.ours < MOSTLY_OURS * self.count

    @property
    def slowed_the_case(self) -> bool:
        return self.ours is None or self.ours >= _LITTLE or not self.by_other_work


def busy_cpus(result: Result, record: CaseResult, figures: Figures) -> BusyCpus | None:
    if is_pinned(record):
        return _busy_pinned_cpus(record, figures)
    server_ms, client_ms = figures.server_cpu_ms_per_read, figures.client_cpu_ms_per_read or 0
    clients = [host for host in record.software if cpu_busy(record, host) >= SATURATED]
    shared = [host for host in clients if shares_cpus_with_server(result, record, host)]
    testbed_ms = testbed_ms_per_read(record)
    if shared:
        side, hosts = Side.SHARED, shared
        ms = None if server_ms is None else server_ms + client_ms
    elif clients:
        side, hosts, ms, testbed_ms = Side.CLIENTS, clients, client_ms, 0
    elif record.server_host and cpu_busy(record, record.server_host) >= SATURATED:
        side, hosts, ms = Side.SERVER, [record.server_host], server_ms
    else:
        return None
    ours = None if ms is None else figures.cpus_for(ms + testbed_ms)
    return BusyCpus(side, hosts, cpu_busy(record, hosts[0]), cpus_of(result, hosts), ms, ours)


def _busy_pinned_cpus(record: CaseResult, figures: Figures) -> BusyCpus | None:
    """If both sides were busy, this gives the one that the case itself filled more."""
    server, testbed_ms = record.server_host or "", testbed_ms_per_read(record)
    # A relay runs on the server's CPUs, and the testbed's other processes on the clients'.
    relay_ms = testbed_ms if record.case.relay == "on" else 0
    found = []
    for side, hosts, ms, others_ms in (
        (Side.SERVER, [server], figures.server_cpu_ms_per_read, relay_ms),
        (Side.CLIENTS, list(record.software), figures.client_cpu_ms_per_read, testbed_ms),
    ):
        if (busy := cpu_busy(record, hosts[0])) >= SATURATED:
            count = len(record.rounds[0].load[hosts[0]].pinned_to)
            ours = figures.cpus_for((ms or 0) + others_ms)
            found.append(BusyCpus(side, hosts, busy, count, ms or 0, ours, are_pinned=True))
    return max(found, key=lambda cpus: (cpus.ours or 0) / cpus.count, default=None)


def is_pinned(record: CaseResult) -> bool:
    """Whether the server was seen in every round to have CPUs that no client could use."""
    if not (record.server_host and record.rounds):
        return False
    for each in record.rounds:
        server = set(each.load[record.server_host].pinned_to)
        clients = [each.load[host].pinned_to for host in record.software]
        if not (server and all(cpus and server.isdisjoint(cpus) for cpus in clients)):
            return False
    return True


def cpus_for_case(result: Result, record: CaseResult, hosts: Sequence[str]) -> float:
    """How many CPUs the server's host, or the clients' hosts, had in this case."""
    if is_pinned(record):
        return len(record.rounds[0].load[hosts[0]].pinned_to)
    return cpus_of(result, hosts)


def testbed_ms_per_read(record: CaseResult) -> float:
    seconds = sum(each.server.testbed_cpu_s for each in record.rounds if each.server)
    return 1000 * seconds / total_tally(record).all_reads


def cpu_busy(record: CaseResult, host: str) -> float:
    return fmean(each.load[host].cpu_busy for each in record.rounds)


def cpus_of(result: Result, hosts: Iterable[str]) -> float:
    """How many CPUs the hosts have, with each machine counted once."""
    return sum({result.hosts[host].machine: result.hosts[host].cpus for host in hosts}.values())


def shares_cpus_with_server(result: Result, record: CaseResult, host: str) -> bool:
    if is_pinned(record) or record.case.traits.reads_a_copy:
        return False
    if record.server_host:
        return result.hosts[host].machine == result.hosts[record.server_host].machine
    return bool(record.case.server) and parse_address(record.case.server).is_loopback


def is_held_by_the_gil(record: CaseResult) -> bool:
    if record.case.workers != "thread" or record.case.clients == 1:
        return False
    busiest = fmean(each.tally.busiest_process for each in record.rounds)
    return SATURATED <= busiest <= _MOST_UNDER_THE_GIL
