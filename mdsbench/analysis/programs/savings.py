"""What a fix of each habit would save on one request.

Each second counts for the first of these that fits:

- Reconnects: the login, the new server process's first open, TCP's slow start, and opening the shot
  again. Short processes also save the quickest one's start.
- Failures, reopens and repeats: the needless requests, and pauses before retries that fail too.
- The wrong mode: all but one connection, and all but one round trip for each shot and node. Values
  then travel expanded.
- Unbatched reads: a round trip for each but the first, if the server is far enough away.

excess.py judges the seconds that are left.
"""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from mdsbench.analysis.programs.path import NetworkPath
from mdsbench.model.recent import Recent
from mdsbench.model.recording import Connection, Request, RequestKind, Shot

_SHORT_PAUSE_S = 0.001
# On a shorter path, packing and unpacking a getMany costs what its round trips save.
_SHORTEST_RTT_FOR_BATCHES_S = 0.0005


class Habit(StrEnum):
    """A way to waste time. Where `--fix` can mend one, the fix has the habit's name."""

    RECONNECTS = "reconnects"
    TREE_RECONNECTS = "tree reconnects"
    """A distributed client disconnects when its last tree closes."""
    PROCESSES = "processes"
    """Each of many short processes logs in."""
    REOPENS = "reopens"
    REPEATS = "repeats"
    EVALUATES_AGAIN = "evaluations"
    UNBATCHED = "unbatched"
    WRONG_MODE = "wrong-mode"
    FAILURES = "failures"


class Instance(NamedTuple):
    connection: Connection
    request: Request


@dataclass(slots=True)
class Caller:
    """One thread's dealings with one server."""

    logins: int = 0
    last_opened: Shot | None = None
    _last_ended: float = 0.0
    _short_pauses: int = 0
    _short_pauses_s: float = 0.0

    def library_s(self, request: Request) -> float:
        """The client library's work before this request, which would go with it. A short pause is
        taken to be all the library's, and a long one to hold as much as the short ones do."""
        pause, self._last_ended = max(request.started - self._last_ended, 0), request.ended
        if pause >= _SHORT_PAUSE_S:
            return self._short_pauses_s / max(self._short_pauses, 1)
        self._short_pauses += 1
        self._short_pauses_s += pause
        return pause


@dataclass(slots=True)
class ConnectionState:
    """The state of one connection."""

    is_needless: bool = False
    connect_s: float = 0.0
    """What the login cost, until its first request shows which habit made it."""
    start_s: float = 0.0
    """How long the server took to start for this connection."""
    warm: set[RequestKind] = field(default_factory=set)
    is_window_open: bool = False
    reopened: Recent[Shot | None, Habit] = field(default_factory=lambda: Recent(256))
    context: int = 0
    previous: Request | None = None
    was_repeat: bool = False
    is_in_batch: bool = False


@dataclass(slots=True)
class RequestCost:
    """One request, and what each habit's fix would save on it."""

    instance: Instance
    caller: Caller
    session: ConnectionState
    path: NetworkPath
    seconds: float
    """The part of its cost that no habit has been blamed for yet."""
    saved: dict[Habit, float] = field(default_factory=dict)
    counted: list[Habit] = field(default_factory=list)
    first_login_s: float = 0.0
    """What it cost because this is its thread's first connection, which may yet prove needless."""
    paused_s: float = 0.0
    """The pause before it, if it is a retry that failed too."""

    @property
    def is_distributed(self) -> bool:
        return self.instance.connection.mode == "distributed"

    def save(self, habit: Habit, seconds: float, counts: bool = True) -> None:
        seconds = min(seconds, self.seconds)
        self.seconds -= seconds
        self.saved[habit] = self.saved.get(habit, 0) + seconds
        if counts:
            self.counted.append(habit)

    def pay_for_connection(self, is_reopen: bool) -> None:
        """A new connection costs its login, a server that is cold, and TCP's slow start."""
        request, session, cold_s = self.instance.request, self.session, 0.0
        connect_s, session.connect_s = session.connect_s, 0.0
        if (
            request.kind in (RequestKind.OPEN, RequestKind.GET_MANY)
            and request.kind not in session.warm
        ):
            # A new server process loads the code for each of these when it is first asked. That
            # cannot be told from the work itself, so it counts for no more than the start did.
            session.warm.add(request.kind)
            cold_s += min(self.path.server_s(request), session.start_s)
        if not session.is_window_open and (lost_s := self.path.slow_start_s(request)):
            session.is_window_open = True
            cold_s += lost_s
        if not session.is_needless:
            self.first_login_s = connect_s + cold_s
            return
        habit = Habit.TREE_RECONNECTS if self.is_distributed else Habit.RECONNECTS
        if connect_s:
            is_trees_fault = self.is_distributed and is_reopen
            self.seconds += connect_s
            self.save(Habit.REOPENS if is_trees_fault else habit, connect_s, not is_trees_fault)
        if cold_s:
            self.save(habit, cold_s, counts=False)

    def fail(self) -> None:
        """A request that is still waiting when the program ends cannot be said to be wasted."""
        request = self.instance.request
        if request.writes:
            return  # That is a failure with a finding of its own, and no waste of time.
        if request.status is not None or request.kind is RequestKind.CONNECT:
            self.save(Habit.FAILURES, self.seconds)

    def open(self, is_reopen: bool) -> None:
        shot, session = self.instance.request.shot, self.session
        is_first = session.previous is None
        session.is_in_batch = False
        session.reopened.pop(shot, None)
        if is_reopen:
            # One connection would still have had the shot open.
            is_forced = is_first and not self.is_distributed and shot == self.caller.last_opened
            habit = session.reopened[shot] = Habit.RECONNECTS if is_forced else Habit.REOPENS
            # The subtrees add to the cost of their tree's open, but the program made only that one.
            is_its_own = not (is_forced or self.instance.request.main_shot)
            self.save(habit, self.seconds, counts=is_its_own)
        elif self.is_distributed:
            # Subtrees open straight after their tree, and a thin client opens them all at once.
            is_subtree = session.previous is not None and session.previous.kind is RequestKind.OPEN
            self._save_by_thin(round_trips=int(not is_subtree), carrying_s=0)
        self.caller.last_opened = shot

    def finish_open(self) -> None:
        """Closing a shot, or opening its other files, is as needless as its open was."""
        self.session.is_in_batch = False
        if habit := self.session.reopened.get(self.instance.request.shot):
            self.save(habit, self.seconds, counts=False)
        elif self.is_distributed:
            self._save_by_thin(round_trips=0, carrying_s=0)

    def read(self, is_repeat: bool) -> None:
        request, session = self.instance.request, self.session
        previous = session.previous
        is_referred_to = bool(
            previous and previous.refers and previous.expression != request.expression
        )
        # The program did not choose to read a node that another one refers to.
        session.was_repeat = is_repeat and (session.was_repeat or not is_referred_to)
        if session.was_repeat:
            self.save(Habit.REPEATS, self.seconds)
        elif request.kind is RequestKind.NODE:
            # A thin client gets the value as the server has expanded it.
            more_bytes = max(request.value_bytes - request.answer_bytes, 0)
            carrying_s = request.transfer_s + self.path.time_to_carry(more_bytes)
            self._save_by_thin(int(not is_referred_to), carrying_s, counts=True)
        elif request.kind is RequestKind.GET:
            if session.is_in_batch and self.path.rtt_s >= _SHORTEST_RTT_FOR_BATCHES_S:
                self.save(Habit.UNBATCHED, self.path.rtt_s)
            session.is_in_batch = True

    def _save_by_thin(self, round_trips: int, carrying_s: float, counts: bool = False) -> None:
        """The server's time on opens and reads, which may be its disk's, is taken to stay."""
        request = self.instance.request
        goes_s = max(request.bookkeeping_s - request.bookkeeping_trips * self.path.rtt_s, 0)
        stays_s = max(self.path.server_s(request) - goes_s, 0) + carrying_s
        self.save(Habit.WRONG_MODE, self.seconds - stays_s - round_trips * self.path.rtt_s, counts)
