"""The coordinator's view of a host, and of the services that it starts there."""

import socket
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Concatenate, Generic, ParamSpec, Protocol, TypeVar

from mdsbench.errors import LostError, explaining_process_limit
from mdsbench.hosts.agent import Agent
from mdsbench.hosts.rpc import Child, pack, unpack
from mdsbench.model.counters import Facts

P = ParamSpec("P")
R = TypeVar("R")
S = TypeVar("S")

_ANSWER_SECONDS = 15.0
_START_SECONDS = 60.0
_CLOCK_TRUSTED_SECONDS = 30.0


class Transport(Protocol):
    """Carries calls to a host's agent. A new kind of host needs only a new one of these."""

    def exchange(self, request: bytes, timeout: float) -> bytes: ...

    def close(self) -> None: ...


class Host:
    def __init__(self, name: str, transport: Transport) -> None:
        self.name = name
        self._transport = transport
        self.call_s = 0.0
        """The least time that a call to this host takes, once its clock has been read."""
        self._clock_offset = 0.0
        self._clock_read_at: float | None = None
        self.send(pack(Agent), _START_SECONDS)

    def send(self, request: bytes, timeout: float) -> Any:
        return unpack(self._transport.exchange(request, timeout))

    def call(
        self, method: Callable[Concatenate[Agent, P], R], *args: P.args, **kwargs: P.kwargs
    ) -> R:
        answer: R = self.send(pack(method, *args, **kwargs), _ANSWER_SECONDS)
        return answer

    def start(
        self,
        environment: Mapping[str, str],
        service: Callable[P, S],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> "Service[S]":
        """Construct `service` in a new process on this host."""
        name = f"the {service.__name__} process on {self.name}"
        started: Service[S] = Service(self, self.call(Agent.start, name, environment))
        try:
            started.within(_START_SECONDS).send(pack(service, *args, **kwargs))
        except BaseException:
            started.stop()
            raise
        return started

    @cached_property
    def facts(self) -> Facts:
        return self.call(Agent.facts)

    def clock_offset(self) -> float:
        """What to add to our monotonic clock to get the host's. Wall clocks are never trusted."""
        now = time.monotonic()
        if self._clock_read_at is None or now - self._clock_read_at > _CLOCK_TRUSTED_SECONDS:
            self.call_s, self._clock_offset = min(self._probe_clock() for _ in range(20))
            self._clock_read_at = now
        return self._clock_offset

    def close(self) -> None:
        self._transport.close()

    def _probe_clock(self) -> tuple[float, float]:
        sent = time.monotonic()
        theirs = self.call(Agent.clock)
        received = time.monotonic()
        return received - sent, theirs - (sent + received) / 2


@dataclass(frozen=True)
class Service(Generic[S]):
    host: Host
    pid: int
    timeout: float = _ANSWER_SECONDS

    def within(self, timeout: float) -> "Service[S]":
        return replace(self, timeout=timeout)

    def call(self, method: Callable[Concatenate[S, P], R], *args: P.args, **kwargs: P.kwargs) -> R:
        answer: R = self.send(pack(method, *args, **kwargs))
        return answer

    def send(self, request: bytes) -> Any:
        relay = pack(Agent.relay, self.pid, request, self.timeout)
        return unpack(self.host.send(relay, self.timeout + 2))

    def stop(self) -> None:
        with suppress(LostError):  # a lost host stops its own processes
            self.host.call(Agent.stop, self.pid)


class _LocalAgent(Child):
    def close(self, grace: float = 1) -> None:
        super().close(grace)


def local_host(name: str = "", environment: Mapping[str, str] | None = None) -> Host:
    name = name or socket.gethostname()
    return Host(name, _LocalAgent(f"the agent on {name}", environment or {}))


def in_parallel(function: Callable[[S], R], items: Iterable[S]) -> list[R]:
    """Call several hosts at once."""
    items = list(items)
    if len(items) <= 1:
        return [function(item) for item in items]
    threads = ThreadPoolExecutor(len(items))
    try:
        with explaining_process_limit():
            answers = threads.map(function, items)
        return list(answers)
    finally:
        threads.shutdown(wait=False)
