"""The client pools of a run, and how a case's clients are seated in them."""

import math

from mdsbench.clients.pool import ClientPool
from mdsbench.clients.requests import Seat
from mdsbench.clients.starting import start_pool
from mdsbench.hosts.host import Host, Service, in_parallel
from mdsbench.plan.axes import Case
from mdsbench.runner.round import Team
from mdsbench.testbeds.base import Context

_MOST_THREADS_IN_A_PROCESS = 200


def crews_for(case: Case, hosts: list[Host]) -> list[list[Seat]]:
    """Deal the case's clients to processes."""
    seats = [Seat(number, case.clients) for number in range(case.clients)]
    count = case.clients
    if case.workers == "thread":
        machines = len({host.facts.machine for host in hosts})
        count = max(math.ceil(case.clients / _MOST_THREADS_IN_A_PROCESS), min(count, machines))
    return [seats[first::count] for first in range(count)]


class Pools:
    """One preloaded parent for each host and environment, started when first needed."""

    def __init__(self, context: Context, hosts: list[Host]) -> None:
        self._engine, self._settings, self._hosts = context.engine, context.plan.settings, hosts
        self._started: dict[object, Service[ClientPool]] = {}

    def on(self, host: Host, variables: dict[str, str]) -> Service[ClientPool]:
        key = (host, frozenset(variables.items()))
        if key not in self._started:
            self._started[key] = start_pool(host, self._engine.name, self._settings, variables)
        return self._started[key]

    def teams(self, case: Case) -> list[Team]:
        """Deal the case's processes to hosts."""
        crews = crews_for(case, self._hosts)
        pools = in_parallel(lambda host: self.on(host, case.variables()), self._hosts[: len(crews)])
        return [Team(pool, crews[first :: len(pools)]) for first, pool in enumerate(pools)]

    def recover(self) -> None:
        """A round failed: start afresh."""
        in_parallel(Service.stop, self._started.values())
        self._started.clear()
