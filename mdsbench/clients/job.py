"""What the clients do in a round, made of parts: requests, stop rule, pacing and checker."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol

from mdsbench.engines.base import Target

if TYPE_CHECKING:
    from mdsbench.clients.checks import Checker


class Request(NamedTuple):
    tree: str
    shot: int
    expression: str


class Seat(NamedTuple):
    """One client's place among all the clients of a round, on every host."""

    number: int
    of: int


class Requests(Protocol):
    def dealt_to(self, seat: Seat) -> Iterator[Request]: ...


@dataclass(frozen=True)
class Repeat:
    request: Request

    def dealt_to(self, seat: Seat) -> Iterator[Request]:
        return itertools.repeat(self.request)


@dataclass(frozen=True)
class Window:
    """Stop rule: read for this long, or until each client has finished a read if that is later."""

    seconds: float


@dataclass(frozen=True)
class Finite:
    """Stop rule: share this many reads, or make all the requests there are, with no warm-up."""

    reads: int | None = None

    def share(self, seat: Seat) -> int | None:
        return None if self.reads is None else len(range(seat.number, self.reads, seat.of))


class Pacing(Protocol):
    def due_times(self, start: float, seat: Seat, bytes_read: Callable[[], int]) -> Iterator[float]:
        """When each read should start. Its latency counts from then."""


@dataclass(frozen=True)
class FlatOut:
    def due_times(self, start: float, seat: Seat, bytes_read: Callable[[], int]) -> Iterator[float]:
        return iter(time.monotonic, None)


@dataclass(frozen=True)
class Capped:
    """Each client waits until its last read is paid for, and saves up no credit."""

    bytes_per_s: float

    def due_times(self, start: float, seat: Seat, bytes_read: Callable[[], int]) -> Iterator[float]:
        due, paid = start, 0
        while True:
            owed, paid = bytes_read() - paid, bytes_read()
            due = max(time.monotonic(), due + owed * seat.of / self.bytes_per_s)
            yield due


@dataclass(frozen=True)
class Job:
    mode: str
    target: Target
    requests: Requests
    stop: Window | Finite
    pacing: Pacing
    checker: Checker
    timeout: float
    """The watchdog's limit on any one step."""
    connect_interval_s: float = 0
