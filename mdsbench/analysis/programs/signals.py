"""What a program read, signal by signal. A signal's values, time base and size count as one."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from mdsbench.analysis.programs.path import NetworkPath
from mdsbench.model.recent import Recent
from mdsbench.model.recording import Connection, ExpressionEffect, Item, Request, RequestKind, Shot
from mdsbench.model.spans import Span
from mdsbench.tdi import syntax
from mdsbench.tdi.requests import subject_of
from mdsbench.tdi.spelling import SIZES

_MOST_SIGNALS, _MOST_SHOTS, _LONGEST = 2000, 20, 300
_READS = (RequestKind.GET, RequestKind.GET_MANY, RequestKind.NODE)
_SMALL_BYTES = 200
_MOST_NODES, _MOST_TREES = 5000, 3
_TRIPS_FOR_A_LENGTH = 4


class Aspect(Enum):
    VALUES = auto()
    TIMES = auto()
    SIZE = auto()
    UNITS = auto()


@lru_cache(maxsize=4096)
def aspect_of(meaning: str) -> tuple[Aspect, str]:
    """What a read asks, and of which signal."""
    if len(meaning) <= _LONGEST and (call := syntax.sole_call(meaning, SIZES)) and call.arguments:
        return Aspect.SIZE, aspect_of(call.arguments[0])[1]
    subject = subject_of(meaning)
    around = meaning.partition(subject)[0].lower()
    aspect = Aspect.TIMES if "dim_of" in around else Aspect.UNITS if "units" in around else None
    return aspect or Aspect.VALUES, subject


class Home(NamedTuple):
    server: str
    tree: str
    """The one that the program opened, since a subtree may have no path of its own."""
    is_distributed: bool

    @classmethod
    def of(cls, connection: Connection, request: Request) -> "Home":
        shot = request.main_shot or request.shot
        return cls(connection.server, shot.tree if shot else "", connection.mode == "distributed")


@dataclass(slots=True)
class Fetched:
    """The reads of one aspect. Their seconds are those that no other habit was blamed for."""

    reads: int = 0
    largest_bytes: int = 0
    transfer_s: float = 0
    server_s: float = 0


@dataclass(eq=False)
class SignalReads:
    home: Home
    expression: str
    context: Span
    seconds: float = 0
    shots: list[int] = field(default_factory=list)
    """The first few in which it was read without fail."""
    is_batched: bool = False
    aspects: dict[Aspect, Fetched] = field(default_factory=dict)

    def of(self, aspect: Aspect) -> Fetched:
        return self.aspects.get(aspect) or Fetched()


class Signals:
    """It takes only masked requests, since what it holds is shown."""

    def __init__(self) -> None:
        self._signals: dict[tuple[Home, str, Span], SignalReads] = {}
        self._referring: dict[int, tuple[SignalReads, bool]] = {}
        """By connection: the node in hand that refers to others, and whether the last one did."""

    def add(self, connection: Connection, request: Request, left_s: float, server_s: float) -> None:
        """`left_s` is the part of the request's time that no habit was blamed for."""
        head, is_due = self._referring.pop(connection.number, (None, False))
        if head and request.kind is RequestKind.NODE and (is_due or _is_a_constant(request)):
            # The program did not ask for a node that it reached through another.
            head.seconds += request.waiting_s
            self._referring[connection.number] = head, request.refers
            return
        if request.kind not in _READS or request.failed:
            return
        transfer_s = min(request.transfer_s, left_s)
        server_s = min(server_s, left_s - transfer_s)
        for part, meaning, size, share in _reads_in(request):
            aspect, subject = aspect_of(meaning)
            signal = self._signal(Home.of(connection, request), subject, request.time_context)
            signal.seconds += share * request.waiting_s
            signal.is_batched |= part is not request
            shot = request.shot.number if request.shot else 0
            if shot not in signal.shots and len(signal.shots) < _MOST_SHOTS:
                signal.shots.append(shot)
            fetched = signal.aspects.setdefault(aspect, Fetched())
            fetched.reads, fetched.largest_bytes = (
                fetched.reads + 1,
                max(fetched.largest_bytes, size),
            )
            fetched.transfer_s += share * transfer_s
            fetched.server_s += share * server_s
            if request.refers:
                self._referring[connection.number] = signal, True

    def ranked(self) -> list[SignalReads]:
        """The costliest first."""
        return sorted(self._signals.values(), key=lambda each: -round(each.seconds, 6))

    def _signal(self, home: Home, expression: str, context: Span) -> SignalReads:
        key = home, expression, context
        if key not in self._signals:
            if len(self._signals) == _MOST_SIGNALS:
                kept = self.ranked()[: _MOST_SIGNALS // 2]
                self._signals = {(each.home, each.expression, each.context): each for each in kept}
            self._signals[key] = SignalReads(*key)
        return self._signals[key]


def _is_a_constant(request: Request) -> bool:
    """A gain or a clock that follows a node which refers to others is taken for one of those."""
    return request.value_bytes < _SMALL_BYTES and not request.refers


def _reads_in(request: Request) -> Iterator[tuple[Request | Item, str, int, float]]:
    """Each read that can be written out, with its meaning, its size and its share of the time."""
    if request.kind is RequestKind.NODE:
        if not request.expression.startswith("node "):
            yield request, request.expression, request.value_bytes, 1
        return
    if (
        request.effect not in (ExpressionEffect.READS, ExpressionEffect.DEPENDS)
        and not request.items
    ):
        return
    parts: list[Request | Item] = [*request.items] or [request]
    total = sum(1 + (each.answer_bytes or 0) for each in parts)
    for each in parts:
        if 0 < len(each.meaning) <= _LONGEST and not (each.failed or each.is_masked):
            size = each.answer_bytes or 0
            yield each, each.meaning, size, (1 + size) / total


class WholeTrees:
    """Finds the shots of which a distributed client fetched every node's data."""

    def __init__(self) -> None:
        self._visits: Recent[Shot | None, _Visit] = Recent(_MOST_SIGNALS)

    def add(self, request: Request, path: NetworkPath) -> None:
        if request.tree_nodes:
            self._visits.setdefault(request.shot, _Visit(request.tree_nodes))
        if request.kind is RequestKind.NODE and (visit := self._visits.get(request.shot)):
            visit.seen.update([hash(request.expression)] * (len(visit.seen) < _MOST_NODES))
            if request.round_trips > _TRIPS_FOR_A_LENGTH or request.transfer_s > path.rtt_s:
                visit.data_s += max(0, request.waiting_s - _TRIPS_FOR_A_LENGTH * path.rtt_s)

    def fetched(self) -> tuple[list[str], float]:
        """Those trees, and the seconds that their data took."""
        whole = {shot: each for shot, each in self._visits.items() if len(each.seen) >= each.nodes}
        names = dict.fromkeys(shot.tree for shot in whole if shot)
        return list(names)[:_MOST_TREES], sum(each.data_s for each in whole.values())


@dataclass(slots=True)
class _Visit:
    nodes: int
    seen: set[int] = field(default_factory=set)
    data_s: float = 0
