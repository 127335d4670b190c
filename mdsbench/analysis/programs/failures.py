"""What went wrong for a program: lost connections, refused writes and refused logins."""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from mdsbench.analysis.answers.findings import Topic
from mdsbench.analysis.programs.habit import LEAST_COUNT, LONGEST_QUOTE, BadHabit
from mdsbench.analysis.programs.savings import Instance
from mdsbench.analysis.programs.shapes import shape_of
from mdsbench.analysis.words import counted, duration, ranges
from mdsbench.errors import shortened
from mdsbench.model.recent import Recent
from mdsbench.model.recording import Connection, Request, RequestKind
from mdsbench.model.statuses import status_in_words

LOST_CONNECTION, REFUSED_WRITES, REFUSED_LOGINS = (
    "lost-connection",
    "refused-writes",
    "refused-logins",
)

_FOLLOWED, _MOST_SHOTS = 20_000, 1000
_LONG_IDLE_S, _LONG_WAIT_S = 60, 30
_MANY_OPEN = 8
_BURST_LOGINS, _BURST_S = 100, 2
"""systemd fails a socket that gets 200 logins in 2 s, and xinetd pauses one at 50 a second."""
_WRITE_CAUSES = {
    "READONLY": "The shot is marked read-only, or was opened so. Write to another shot, or have "
    "its owner run SET READONLY/OFF",
    "NOOVERWRITE": "The node is write-once, and has data. Look at its length before you write",
    "NOWRITESHOT": "The node may be written only in the model. Write it there",
    "NOWRITEMODEL": "The node may be written only in a shot. Make one with createPulse",
    "FOPENW": "The server's account may not write the shot's files. Check their owner, and whom "
    "mdsip.hosts maps you to",
    "NNF": "The tree has no such node. Check its path",
    "INVDTPUSG": "The node's usage does not take that kind of data. Check the node",
}
_ANY_WRITE_CAUSE = (
    "The shot may be marked read-only, or the server's account may not write its files. Check both"
)


@dataclass
class _Failure:
    first: Instance
    count: int = 0
    seconds: float = 0
    shots: dict[int, None] = field(default_factory=dict)

    def add(self, request: Request) -> None:
        self.count, self.seconds = self.count + 1, self.seconds + request.seconds
        if request.shot and len(self.shots) < _MOST_SHOTS:
            self.shots[request.shot.number] = None


class Failures:
    def __init__(self) -> None:
        self._found: dict[str, _Failure] = {}
        self._tries = Counter[str]()
        self._open: Recent[int, Request] = Recent(_FOLLOWED)
        """The last request of each connection that is open."""
        self._logins = deque[float](maxlen=_BURST_LOGINS)
        self._admitted: set[str] = set()
        self._lost: Recent[int, None] = Recent(_FOLLOWED)
        self._before_the_loss: Request | None = None
        self._was_back = False
        """Whether the first lost connection's thread ever logged in again."""
        self._open_when_refused, self._was_a_burst, self._was_ever_in = 0, False, False

    @property
    def count(self) -> int:
        return sum(each.count for each in self._found.values())

    def add(self, connection: Connection, request: Request) -> bool:
        """Returns whether the request is one of these failures."""
        code = self._code_of(connection, request)
        if request.kind is RequestKind.CONNECT:
            self._log_in(connection, request, is_first_refusal=code not in (None, *self._found))
        self._tries[REFUSED_WRITES] += request.writes
        if code == LOST_CONNECTION:
            self._lost[connection.number] = None
            if code not in self._found:
                self._before_the_loss = self._open.get(connection.number)
        if code:
            self._found.setdefault(code, _Failure(Instance(connection, request))).add(request)
        if request.kind is RequestKind.DISCONNECT or code in (LOST_CONNECTION, REFUSED_LOGINS):
            self._open.pop(connection.number, None)
        elif request.round_trips:
            self._open[connection.number] = request
        return bool(code)

    def _code_of(self, connection: Connection, request: Request) -> str | None:
        if not request.failed:
            return None
        if request.kind is RequestKind.CONNECT:
            # A server that was never reached is only a slow term in a tree path.
            was_reached = connection.handshake_s or connection.server in self._admitted
            return REFUSED_LOGINS if was_reached or request.status is not None else None
        if request.status is None:
            return LOST_CONNECTION if connection.is_lost else None
        return REFUSED_WRITES if request.writes else None

    def _log_in(self, connection: Connection, request: Request, is_first_refusal: bool) -> None:
        self._tries[REFUSED_LOGINS] += 1
        self._logins.append(request.started)
        if is_first_refusal:
            self._open_when_refused = len(self._open)
            is_full = len(self._logins) == _BURST_LOGINS
            self._was_a_burst = is_full and request.started - self._logins[0] < _BURST_S
            self._was_ever_in = connection.server in self._admitted
        if not request.failed:
            self._admitted.update([connection.server] * (len(self._admitted) < _FOLLOWED))
            lost = self._found.get(LOST_CONNECTION)
            self._was_back |= bool(lost and lost.first.connection.process == connection.process)

    def findings(self, leaked: int, masked: Callable[[Request], Request]) -> Iterator[BadHabit]:
        """In the order in which they began, since one may have caused the next."""
        for code, failure in self._found.items():
            connection, request = failure.first.connection, masked(failure.first.request)
            flags = {"server": connection.server}
            if code == REFUSED_LOGINS:
                claim, remedy = self._refused_logins(failure, leaked)
                flags = {"server_host": connection.host}
            elif code == REFUSED_WRITES:
                claim, remedy, flags = *self._refused_writes(failure), {}
            else:
                claim, remedy = self._lost_connection(failure)
                if shot := request.main_shot or request.shot:
                    flags |= {"tree": shot.tree, "shots": str(shot.number)}
            is_login = request.kind is RequestKind.CONNECT
            what = connection.server if is_login else shortened(shape_of(request), LONGEST_QUOTE)
            evidence = [f"The first, {duration(request.started)} in: {what}"]
            if failure.seconds >= 1:
                evidence.append(f"It waited {duration(failure.seconds)} for those requests")
            yield BadHabit(
                Topic.PROBLEM, code, claim, evidence, remedy, is_failure=True, flags=flags
            )

    def _lost_connection(self, failure: _Failure) -> tuple[str, str]:
        request, before = failure.first.request, self._before_the_loss
        where = f" in shot {request.shot.number}" if request.shot else ""
        was_idle = before and request.started - before.ended > _LONG_IDLE_S
        claim = f"{'The connection was lost' if was_idle else 'The server died or hung up'}{where}"
        later, lost = len(failure.shots) - 1, len(self._lost)
        if failure.count > lost and later > 0:
            claim += f", and the {counted(later, 'shot')} after it failed too."
        elif failure.count > lost:
            claim += f", and the {counted(failure.count - lost, 'request')} after it failed too."
        elif not self._was_back:  # Some libraries fail those where no recording can see it.
            claim += ". It never connected again, so all that it asked after that failed."
        else:
            claim += f". That cost it {counted(failure.count, 'request')}"
            claim += f", on {lost:,} connections." if lost > 1 else "."
        if before and was_idle:
            idle = duration(request.started - before.ended)
            cause = f"A firewall may have dropped it, since it had been idle for {idle}"
        elif request.seconds > _LONG_WAIT_S:
            cause = "Its mdsip may have been killed for its time or memory"
        elif request.kind is RequestKind.GET_MANY:
            cause = "An item with no value crashes mdsip in a getMany, and so can a damaged shot"
        else:
            cause = "That shot may be damaged" if request.shot else "That request may crash it"
        return claim, f"{cause}.{'' if self._was_back else ' Reconnect after an error.'}"

    def _refused_writes(self, failure: _Failure) -> tuple[str, str]:
        error = status_in_words(
            failure.first.request.status or 0
        )  # The server's text may quote data.
        shots = f", in shot{'s' * (len(failure.shots) > 1)} {ranges(failure.shots)}"
        claim = (
            f"{failure.count:,} of its {counted(self._tries[REFUSED_WRITES], 'write')} "
            f"{'was' if failure.count == 1 else 'were'} refused{shots * bool(failure.shots)}, so "
            f"that data was not stored: {error.rstrip('.')}."
        )
        cause = next((v for k, v in _WRITE_CAUSES.items() if k in error), _ANY_WRITE_CAUSE)
        return claim, f"{cause}."

    def _refused_logins(self, failure: _Failure, leaked: int) -> tuple[str, str]:
        tries, held = counted(self._tries[REFUSED_LOGINS], "login"), self._open_when_refused
        claim = f"The server refused {failure.count:,} of its {tries}, and those read nothing."
        if held >= _MANY_OPEN or leaked >= LEAST_COUNT:
            claim += (
                f" It had {counted(held, 'connection')} open then, which may be the server's cap."
            )
            if leaked >= LEAST_COUNT:
                return claim, "That is a leak: it no longer uses them. Keep to one connection."
            return claim, "Use fewer workers, or have the cap raised."
        if self._was_a_burst:
            return claim, "It logs in faster than systemd or xinetd allows. Keep one connection."
        if self._was_ever_in:
            return claim, "The server was full, or went down. Keep a connection, and retry later."
        return claim, "Its mdsip.hosts may not admit this user and host, or it may be full."
