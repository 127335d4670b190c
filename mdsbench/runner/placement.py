"""Dealing a case's clients to processes and hosts, and whether those can run it safely."""

import math
from collections import Counter

from mdsbench.clients.pool import ClientPool
from mdsbench.clients.requests import ClientIndex
from mdsbench.hosts.host import Host, Service, in_parallel
from mdsbench.model.axes import Case
from mdsbench.model.result import CaseResult
from mdsbench.runner.groups import HostClients
from mdsbench.testbeds.base import Context, Testbed
from mdsbench.testbeds.pools import start_pool
from mdsbench.workloads.writes.amounts import write_bytes

_MOST_THREADS_IN_A_PROCESS = 200
_PROCESS_BYTES, _THREAD_BYTES = 10_000_000, 200_000
_COPIES = 3
"""How many copies of a request's data each side holds at once, in the library and the kernel."""
_COPIES_FOR_MATH = 8
_SPARE_DESCRIPTORS = 64


def processes_for(case: Case, hosts: list[Host]) -> list[list[ClientIndex]]:
    """Deal the case's clients to processes."""
    indices = [ClientIndex(number, case.clients) for number in range(case.clients)]
    count = case.clients
    if case.workers == "thread":
        machines = len({host.facts.machine for host in hosts})
        count = max(math.ceil(case.clients / _MOST_THREADS_IN_A_PROCESS), min(count, machines))
    return [indices[first::count] for first in range(count)]


class Pools:
    """One preloaded parent for each host, installation and environment, started on demand."""

    def __init__(self, context: Context, testbed: Testbed) -> None:
        self._engine, self._settings = context.engine, context.plan.settings
        self._hosts, self._writers_hosts = testbed.clients, testbed.writers
        self._started: dict[object, Service[ClientPool]] = {
            (self._hosts[0], frozenset(), installation, False): pool
            for installation, pool in testbed.idle_pools.items()
        }

    def on(
        self, host: Host, variables: dict[str, str], installation: str = "", writes: bool = False
    ) -> Service[ClientPool]:
        """A pool holds one job at a time, so writers have their own."""
        key = (host, frozenset(variables.items()), installation, writes)
        if key not in self._started:
            self._started[key] = start_pool(
                host, self._engine.name, self._settings, variables, installation
            )
        return self._started[key]

    def load(self, installation: str) -> str:
        """Has every host load an installation, and returns the first host's version of it."""
        pools = in_parallel(lambda host: self.on(host, {}, installation), self._hosts)
        return pools[0].call(ClientPool.software).engine_version

    def client_hosts(self, case: Case) -> list[HostClients]:
        """Deal the case's readers to hosts."""
        return self._deal(case, self._hosts, writes=False)

    def writer_hosts(self, case: Case) -> list[HostClients]:
        return self._deal(case.as_writers, self._writers_hosts, writes=True)

    def _deal(self, case: Case, hosts: list[Host], writes: bool) -> list[HostClients]:
        processes = processes_for(case, hosts)
        pools = in_parallel(
            lambda host: self.on(host, case.variables(), case.client_mdsplus, writes),
            hosts[: len(processes)],
        )
        return [
            HostClients(pool, processes[first :: len(pools)]) for first, pool in enumerate(pools)
        ]

    def recover(self) -> None:
        """Start afresh, after a round that failed."""
        in_parallel(Service.stop, self._started.values())
        self._started.clear()


def why_too_big(record: CaseResult, testbed: Testbed) -> str | None:
    case, work = record.case.lead, record.work
    processes = processes_for(case, testbed.clients)
    hosts = testbed.clients[: len(processes)]
    copies = _COPIES_FOR_MATH if work.may_fetch_more else _COPIES
    data = case.clients * (_THREAD_BYTES + copies * (work.request_bytes or 0))
    if record.case.clients:
        data += case.writers * (_PROCESS_BYTES + _COPIES * write_bytes(case))

    memory: Counter[str] = Counter()
    for host in hosts:
        memory[host.facts.machine] += (data + len(processes) * _PROCESS_BYTES) // len(hosts)
    descriptors = {host: max(len(processes) / len(hosts), 4 * len(processes[0])) for host in hosts}
    if testbed.server and not case.server and case.traits.uses_server:
        forks = case.server_model == "process" and not case.uses_udt
        server_processes = case.clients if forks else 0
        memory[testbed.server.facts.machine] += data + server_processes * _PROCESS_BYTES
        descriptors[testbed.server] = 0 if forks else 4 * case.clients

    for host, needed in descriptors.items():
        facts = host.facts
        if memory[facts.machine] > facts.available_bytes:
            return (
                f"it needs about {memory[facts.machine] / 1e9:.2g} GB on {facts.hostname}, which "
                f"has {facts.available_bytes / 1e9:.2g} GB free, counting any limit on this job. "
                "Use fewer clients, or threads"
            )
        if needed + _SPARE_DESCRIPTORS > facts.descriptor_limit:
            return (
                f"it needs {needed + _SPARE_DESCRIPTORS:.0f} descriptors in one process on "
                f"{facts.hostname}, which allows {facts.descriptor_limit}. Raise `ulimit -Hn`"
            )
    return None


def why_uncapped(record: CaseResult, testbed: Testbed, max_mb_s: float | None) -> str | None:
    """Why `--max-mb-s` could not hold the case to its cap, if it could not."""
    case, mode = record.case, record.case.traits
    if not (max_mb_s and mode.reads_files and mode.uses_server):
        return None
    if not record.work.may_fetch_more:
        return None  # It fetches no more than the values that it returns, and those are counted.
    if case.uses_udt:
        return (
            "--max-mb-s cannot be enforced: this client may fetch far more than it returns, and "
            "nothing counts UDT's bytes. Use --mode thin, or --rate in place of the cap"
        )
    for host in testbed.clients[: len(processes_for(case, testbed.clients))]:
        if not host.facts.counts_tcp_bytes:
            return (
                f"--max-mb-s cannot be enforced: this client may fetch far more than it returns, "
                f"and Linux {host.facts.kernel} on {host.facts.hostname} does not count a socket's "
                "bytes. Use --mode thin, --rate in place of the cap, or Linux 4.1 or later"
            )
    return None
