"""What the clients do in a round, made of parts: requests, stop rule, checker and pacing."""

from dataclasses import dataclass
from pathlib import Path

from mdsbench.clients.checks import Checker
from mdsbench.clients.pacing import Pacing
from mdsbench.clients.requests import ClientIndex, Requests
from mdsbench.engines.base import Target
from mdsbench.model.roles import Role


@dataclass(frozen=True)
class StopRule:
    """When a round ends. With neither a window nor a count, it ends when the requests run out."""

    window_s: float | None = None
    """Read for this long, or until each client has finished a read if that is later. Only such a
    round has a warm-up and a lead-in."""
    requests: int | None = None
    """Share this many requests among the clients."""
    is_pass: bool = False
    """Whether the requests go through shots, one after another. The time of a pass includes
    connecting and the first open, as a script's does, and it survives a shot that fails."""

    def share(self, index: ClientIndex) -> int | None:
        """How many requests one client makes, if there is a limit."""
        return None if self.requests is None else len(range(index.number, self.requests, index.of))


@dataclass(frozen=True)
class Task:
    """The part of a job that the workload decides."""

    requests: Requests
    stop: StopRule
    checker: Checker


@dataclass(frozen=True)
class CopyPlace:
    """The local copy that the clients make or read."""

    folders: dict[int, str]
    """The folder on each client's host, by the client's number."""
    due: frozenset[int]
    """The shots to do. The task deals all the copy's shots, so that none ever changes hosts."""


@dataclass(frozen=True)
class Job:
    mode: str
    target: Target
    task: Task
    pacing: Pacing
    timeout: float
    """The limit on any one step: a connect, an open or a read."""
    connect_interval_s: float = 0
    habit: str = "reuse"
    reconnects: bool = False
    """Whether the clients make new connections within the round, by habit or as was recorded."""
    extras: tuple[str, ...] = ()
    """TDI functions to fetch of each expression too, such as dim_of."""
    evict: Path | None = None
    """A folder of trees: the shot's pages are dropped from the cache before each read."""
    earlier_s: float = 0
    """How long a pass had run before a failure or an interruption broke it off."""
    least_s: float = 0
    """Each client reads its shots again until the pass has run this long."""
    warms_up: bool = True
    has_writers_beside: bool = False
    role: Role = Role.READERS
    copy: CopyPlace | None = None
