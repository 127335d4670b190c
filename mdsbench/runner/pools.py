"""The client pools of a run, and how a case's clients are seated in them."""

import math

from mdsbench.clients.job import Seat
from mdsbench.clients.pool import ClientPool
from mdsbench.engines.base import Engine
from mdsbench.hosts.host import Host, Service, in_parallel
from mdsbench.plan.axes import Case
from mdsbench.runner.round import Team

_MOST_THREADS_IN_A_PROCESS = 200


class Pools:
    """One preloaded parent for each host and environment, started when first needed."""

    def __init__(self, engine: Engine, hosts: list[Host]) -> None:
        self._engine, self._hosts = engine, hosts
        self._started: dict[object, Service[ClientPool]] = {}

    def on(self, host: Host, variables: dict[str, str]) -> Service[ClientPool]:
        key = (host, frozenset(variables.items()))
        if key not in self._started:
            environment = self._engine.environment() | variables
            self._started[key] = host.start(environment, ClientPool, self._engine)
        return self._started[key]

    def teams(self, case: Case) -> list[Team]:
        """Deal the case's clients to processes, and the processes to hosts."""
        seats = [Seat(number, case.clients) for number in range(case.clients)]
        count = case.clients
        if case.workers == "thread":
            count = math.ceil(case.clients / _MOST_THREADS_IN_A_PROCESS)
        crews = [seats[first::count] for first in range(count)]
        pools = in_parallel(lambda host: self.on(host, case.variables()), self._hosts[:count])
        return [Team(pool, crews[first :: len(pools)]) for first, pool in enumerate(pools)]

    def recover(self) -> None:
        """A round failed: start afresh."""
        in_parallel(Service.stop, self._started.values())
        self._started.clear()
