"""A group: the clients of a round that share one job. A round has readers, writers or both."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from mdsbench.clients.job import Job
from mdsbench.clients.pool import ClientPool
from mdsbench.clients.report import ClientReport, Progress
from mdsbench.clients.requests import ClientIndex
from mdsbench.clients.shared_state import Stage
from mdsbench.errors import MdsbenchError
from mdsbench.hosts.host import Service, in_parallel
from mdsbench.model.counters import Usage
from mdsbench.model.result import HostRound
from mdsbench.model.tally import Tally

R = TypeVar("R")

# Time for the word to reach every client before they start.
_LEAD_SECONDS, _LEAD_SECONDS_PER_CLIENT = 0.01, 0.0005


@dataclass
class HostClients:
    """The clients of one host, grouped by the process that they share."""

    pool: Service[ClientPool]
    processes: list[list[ClientIndex]]
    clock_offset: float = 0
    window_s: float = 0

    def read_clock(self) -> None:
        self.clock_offset = self.pool.host.clock_offset()

    @property
    def size(self) -> int:
        return sum(map(len, self.processes))


class Group:
    """The readers of a round, or its writers.

    Times are on the coordinator's clock, and reach each host on that host's own.
    """

    def __init__(self, hosts: Sequence[HostClients], job: Job, longest_s: float = math.inf) -> None:
        """The group's window ends after `longest_s`, unless it is ended sooner."""
        self.hosts, self.job, self._longest_s = hosts, job, longest_s
        self.size = sum(host.size for host in hosts)
        self.is_launched = False
        self._window_end = math.inf

    def soon(self) -> float:
        """The earliest moment of which every client can be told in time."""
        calls_s = sum(host.pool.host.call_s for host in self.hosts)
        return time.monotonic() + _LEAD_SECONDS + 4 * calls_s

    def launch(self) -> None:
        self._each(HostClients.read_clock)
        self.is_launched = True
        self._each(
            lambda host: host.pool.within(60).call(ClientPool.launch, self.job, host.processes)
        )

    def start(self) -> float:
        """Has all the clients start together, and returns when that will be."""
        start = self.soon() + self.size * _LEAD_SECONDS_PER_CLIENT
        self._each(lambda host: host.pool.call(ClientPool.start_at, start + host.clock_offset))
        return start

    def open_window(self, start: float) -> None:
        self._each(
            lambda host: host.pool.call(ClientPool.open_window_at, start + host.clock_offset)
        )
        self.end_window(start + self._longest_s)

    def end_window(self, end: float) -> None:
        """An end that is set already can only be brought forward."""

        def tell(host: HostClients) -> None:
            host.window_s = host.pool.call(ClientPool.end_window_at, end + host.clock_offset)

        if end < self._window_end:
            self._window_end = end
            self._each(tell)

    def wait_for(self, stage: Stage, seconds: float) -> list[Progress]:
        return self._each(lambda host: host.pool.call(ClientPool.wait_for, stage, seconds))

    def usage(self) -> Usage:
        first, *others = self._each(lambda host: host.pool.call(ClientPool.usage))
        return sum(others, first)

    def stop(self) -> None:
        self._each(lambda host: host.pool.call(ClientPool.stop))

    def dismiss(self, grace_s: float) -> list[ClientReport]:
        """Ends the clients within `grace_s`, and returns each host's report."""
        return self._each(lambda host: self._dismiss(host, grace_s))

    def host_rounds(self, reports: Sequence[ClientReport]) -> list[HostRound]:
        return [
            HostRound(host.pool.host.name, host.size, host.window_s, report.tally)
            for host, report in zip(self.hosts, reports, strict=True)
        ]

    def _dismiss(self, host: HostClients, grace_s: float) -> ClientReport:
        if not self.is_launched:  # The pool still holds the reports of an earlier round.
            return ClientReport()
        try:
            return host.pool.call(ClientPool.dismiss, grace_s)
        except MdsbenchError as error:
            return ClientReport(Tally(failure=str(error)), abandoned=True)

    def _each(self, action: Callable[[HostClients], R]) -> list[R]:
        return in_parallel(action, self.hosts)
