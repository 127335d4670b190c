"""Finding the requests that a rewrite would not make, and what they cost.

A second is put down to one habit only, so the savings of several findings add up.
"""

from collections import Counter

from mdsbench.analysis.programs.path import NetworkPath
from mdsbench.analysis.programs.savings import Caller, ConnectionState, Habit, Instance, RequestCost
from mdsbench.model.recent import Recent
from mdsbench.model.recording import Argument, Connection, ExpressionEffect, Request, RequestKind
from mdsbench.tdi.requests import subject_of

_REMEMBERED = 100_000
_FOLLOWED = 20_000
# `connection = Connection(...)` in a loop drops the old one only after it has made the next.
_LOGINS_TO_ABANDON = 2


class Waste:
    def __init__(self) -> None:
        self.counts: Counter[Habit] = Counter()
        self.first: dict[Habit, Instance] = {}
        self._callers: Recent[tuple[int, str], Caller] = Recent(_FOLLOWED)
        self._sessions: Recent[int, ConnectionState] = Recent(_FOLLOWED)
        self._closed: Recent[str, int] = Recent(_FOLLOWED)
        # These three are keyed by hashes, so that long expressions take no room.
        self._opened: Recent[int, None] = Recent(_REMEMBERED)
        self._answers: Recent[int, int] = Recent(_REMEMBERED)
        self._evaluations: Recent[int, float] = Recent(_REMEMBERED)

    def add(
        self, connection: Connection, request: Request, path: NetworkPath
    ) -> dict[Habit, float]:
        """Returns the seconds that a fix of each habit would save on this request."""
        who = request.thread, connection.server
        caller = self._callers[who] = self._callers.get(who) or Caller()
        session = self._sessions.get(connection.number) or ConnectionState()
        self._sessions[connection.number] = session
        seconds = request.seconds + caller.library_s(request)
        step = RequestCost(Instance(connection, request), caller, session, path, seconds)
        if request.kind is RequestKind.CONNECT and not request.failed:
            self._connect(step)
        else:
            self._request(step)
        for habit in step.counted:
            self.counts[habit] += 1
            self.first.setdefault(habit, step.instance)
        return step.saved

    def _connect(self, step: RequestCost) -> None:
        """A connection is needless if the thread had one, or another thread has closed one."""
        server, session = step.instance.connection.server, step.session
        spare = self._closed.get(server, 0)
        self._closed[server] = max(spare - 1, 0)
        session.is_needless = bool(step.caller.logins or spare)
        step.caller.logins += 1
        if session.is_needless:
            session.connect_s = step.seconds
            session.start_s = max(step.path.server_s(step.instance.request) - step.path.rtt_s, 0)

    def _request(self, step: RequestCost) -> None:
        (connection, request), session = step.instance, step.session
        shot_key = hash((request.thread, connection.server, request.shot))
        is_reopen = (
            request.kind is RequestKind.OPEN and shot_key in self._opened and not request.failed
        )
        if session.is_needless:
            step.pay_for_connection(is_reopen)
        if request.kind is RequestKind.DISCONNECT:
            self._closed[connection.server] = self._closed.get(connection.server, 0) + 1
            del self._sessions[connection.number]
        elif request.failed:
            step.fail()
        elif request.kind is RequestKind.OPEN:
            step.open(is_reopen)
            # Shot 0 is whichever is the latest, so it has to be opened again.
            if request.shot and request.shot.number:
                self._opened[shot_key] = None
        elif request.kind in (RequestKind.OPEN_DATA, RequestKind.CLOSE):
            step.finish_open()
        elif request.kind is not RequestKind.FILE:
            self._read(step, shot_key)
        session.previous = request

    def _read(self, step: RequestCost, shot_key: int) -> None:
        request, session = step.instance.request, step.session
        arguments = _key_of(request.arguments)
        items = tuple((each.expression, _key_of(each.arguments)) for each in request.items)
        if request.effect is ExpressionEffect.SETS_CONTEXT:
            session.context = hash((request.expression, arguments, items))
        if (
            request.effect not in (ExpressionEffect.READS, ExpressionEffect.DEPENDS)
            or not request.is_whole
        ):
            session.is_in_batch = False
            return
        if request.effect is ExpressionEffect.DEPENDS:
            step.read(is_repeat=False)
            return
        place = shot_key, session.context, arguments
        key = hash((place, request.expression, items))
        answer = hash((request.fingerprint, request.answer_bytes))
        earlier, self._answers[key] = self._answers.get(key), answer
        if earlier not in (None, answer):  # The program watches a value that changes.
            session.is_in_batch = False
            return
        if request.kind is RequestKind.GET and earlier is None:
            self._evaluate(step, place)
        step.read(is_repeat=earlier is not None)

    def _evaluate(self, step: RequestCost, place: object) -> None:
        """X, dim_of(X) and units_of(X) each have the server evaluate X."""
        request = step.instance.request
        key = hash((place, subject_of(request.expression)))
        server_s = step.path.server_s(request)
        if key in self._evaluations:
            step.save(Habit.EVALUATES_AGAIN, min(server_s, self._evaluations[key]))
        else:
            self._evaluations[key] = server_s


def _key_of(arguments: tuple[Argument, ...]) -> tuple[object, ...]:
    return tuple(each if isinstance(each, str | None) else each.tobytes() for each in arguments)


class Leaks:
    """A connection has leaked if it stays open while its thread logs in twice more."""

    def __init__(self) -> None:
        self._logins: Recent[tuple[int, str], int] = Recent(_FOLLOWED)
        self._last_used: Recent[int, tuple[tuple[int, str], int]] = Recent(_FOLLOWED)
        self._closed_late = 0

    def add(self, connection: Connection, request: Request) -> None:
        if request.kind is RequestKind.DISCONNECT:
            if last_use := self._last_used.pop(connection.number, None):
                self._closed_late += self._is_abandoned(*last_use)
        elif not (request.kind is RequestKind.CONNECT and request.failed):
            who = request.thread, connection.server
            if request.kind is RequestKind.CONNECT:
                self._logins[who] = self._logins.get(who, 0) + 1
            self._last_used[connection.number] = who, self._logins.get(who, 0)

    def count(self) -> int:
        return self._closed_late + sum(self._is_abandoned(*e) for e in self._last_used.values())

    def _is_abandoned(self, who: tuple[int, str], logins_then: int) -> bool:
        return self._logins.get(who, 0) - logins_then >= _LOGINS_TO_ABANDON
