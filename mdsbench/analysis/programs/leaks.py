"""Connections that a program leaves open and never uses again."""

from mdsbench.model.recent import Recent
from mdsbench.model.recording import Connection, Request, RequestKind

_FOLLOWED = 20_000
# `connection = Connection(...)` in a loop drops the old one only after it has made the next.
_LOGINS_TO_ABANDON = 2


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
