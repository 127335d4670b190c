"""Measures how fast a run's machines are, so that a slow day is not taken for slow software."""

import math
import time
from contextlib import suppress
from statistics import geometric_mean

from mdsbench.errors import MdsbenchError
from mdsbench.hosts.agent import Agent
from mdsbench.hosts.host import in_parallel
from mdsbench.model.result import Yardsticks
from mdsbench.testbeds.base import Testbed

_SECONDS_APART = 0.2


class Yardstick:
    """A machine's speed changes by the second, so it is sampled all through the run."""

    def __init__(self, testbed: Testbed, taken: Yardsticks) -> None:
        machines = {host.facts.machine: host for host in testbed.clients}
        self._sides = [(list(machines.values()), taken.clients)]
        if (server := testbed.server) and server.facts.machine not in machines:
            self._sides.append(([server], taken.server))
        self._taken_at = -math.inf

    def take(self) -> None:
        """Call this between rounds. It takes a few milliseconds."""
        if time.monotonic() - self._taken_at < _SECONDS_APART:
            return
        with suppress(MdsbenchError):  # The next round reports a host that has gone.
            for hosts, taken in self._sides:
                times = in_parallel(lambda host: host.call(Agent.yardstick_s), hosts)
                taken.append(geometric_mean(times))
        self._taken_at = time.monotonic()
