"""Finding the requests that a rewrite would not make, and what they cost.

A second is put down to one habit only, so the savings of several findings add up.
"""

from collections import Counter
from collections.abc import Sequence

from mdsbench.analysis.programs.logins import Process
from mdsbench.analysis.programs.path import NetworkPath
from mdsbench.analysis.programs.retries import Retries
from mdsbench.analysis.programs.savings import Caller, ConnectionState, Habit, Instance, RequestCost
from mdsbench.analysis.programs.signals import aspect_of
from mdsbench.model.recent import Recent
from mdsbench.model.recording import Connection, ExpressionEffect, Item, Request, RequestKind

_REMEMBERED = 100_000
_FOLLOWED = 20_000


class Waste:
    def __init__(self) -> None:
        self.counts: Counter[Habit] = Counter()
        self.first: dict[Habit, Instance] = {}
        self.opened_again = 0
        """Unlike the count of reopens, it has those that a new connection forced."""
        self._retries = Retries()
        self._callers: Recent[tuple[int, str], Caller] = Recent(_FOLLOWED)
        self._sessions: Recent[int, ConnectionState] = Recent(_FOLLOWED)
        self._closed: Recent[tuple[int, str], int] = Recent(_FOLLOWED)
        # These three are keyed by hashes, so that long expressions take no room.
        self._opened: Recent[int, None] = Recent(_REMEMBERED)
        self._answers: Recent[int, int] = Recent(_REMEMBERED)
        self._evaluations: Recent[int, float] = Recent(_REMEMBERED)

    def add(self, connection: Connection, request: Request, path: NetworkPath) -> RequestCost:
        """Returns what a fix of each habit would save on this request."""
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
        asked = connection.server, request.kind, request.shot, _key_of(request)
        step.paused_s = self._retries.add(request, hash(asked))
        for habit in step.counted:
            self.counts[habit] += 1
            self.first.setdefault(habit, step.instance)
        return step

    def add_processes(self, needless: Sequence[Process]) -> float:
        """Returns what they cost. A start may hold work too, so each counts as the quickest."""
        if not needless:
            return 0
        self.counts[Habit.PROCESSES], self.first[Habit.PROCESSES] = len(needless), needless[0].login
        start_up_s = min(each.start_up_s for each in needless)
        return sum(each.login_s + start_up_s for each in needless)

    def _connect(self, step: RequestCost) -> None:
        """A connection is needless if the thread had one, or another thread has closed one."""
        (connection, login), session = step.instance, step.session
        spare = self._closed.get(who := (connection.process, connection.server), 0)
        self._closed[who] = max(spare - 1, 0)
        session.is_needless = bool(step.caller.logins or spare)
        step.caller.logins += 1
        session.connect_s = step.seconds
        session.start_s = max(step.path.server_s(login) - step.path.rtt_s, 0)

    def _request(self, step: RequestCost) -> None:
        (connection, request), session = step.instance, step.session
        shot_key = hash((request.thread, connection.server, request.shot))
        is_reopen = (
            request.kind is RequestKind.OPEN and shot_key in self._opened and not request.failed
        )
        self.opened_again += is_reopen and not request.main_shot
        step.pay_for_connection(is_reopen)
        if request.kind is RequestKind.DISCONNECT:
            who = connection.process, connection.server
            self._closed[who] = self._closed.get(who, 0) + 1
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
        asked = tuple(map(_key_of, request.items or [request]))
        if request.effect is ExpressionEffect.SETS_CONTEXT:
            session.context = hash(asked)
        if (
            request.effect not in (ExpressionEffect.READS, ExpressionEffect.DEPENDS)
            or not request.is_whole
        ):
            session.is_in_batch = False
            return
        is_known = all(each.meaning for each in request.items or [request])
        if request.effect is ExpressionEffect.DEPENDS and not is_known:
            step.read(is_repeat=False)
            return
        # A meaning holds the default node already, so only the time context could still differ.
        place = shot_key, request.time_context if is_known else session.context
        key = hash((place, asked))
        answer = hash((request.fingerprint, request.answer_bytes))
        earlier, self._answers[key] = self._answers.get(key), answer
        if earlier not in (None, answer):  # The program watches a value that changes.
            session.is_in_batch = False
            return
        if request.kind is RequestKind.GET and earlier is None and not request.is_from_a_variable:
            self._evaluate(step, place)
        step.read(is_repeat=earlier is not None)

    def _evaluate(self, step: RequestCost, place: object) -> None:
        """X, dim_of(X), size(X) and units_of(X) each have the server evaluate X."""
        request = step.instance.request
        text, *arguments = _key_of(request)
        key = hash((place, aspect_of(str(text))[1], *arguments))
        server_s = step.path.server_s(request)
        if key in self._evaluations:
            step.save(Habit.EVALUATES_AGAIN, min(server_s, self._evaluations[key]))
        else:
            self._evaluations[key] = server_s


def _key_of(read: Request | Item) -> tuple[object, ...]:
    if read.meaning:
        return (read.meaning,)
    values = (each if isinstance(each, str | None) else each.tobytes() for each in read.arguments)
    return read.expression, *values
