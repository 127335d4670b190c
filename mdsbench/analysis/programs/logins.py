"""Connections that a program did not need: those left open, and those of short processes."""

import heapq
from dataclasses import dataclass

from mdsbench.analysis.programs.savings import Instance
from mdsbench.model.recent import Recent
from mdsbench.model.recording import Connection, Request, RequestKind

_FOLLOWED = 20_000
# `connection = Connection(...)` in a loop drops the old one only after it has made the next.
_LOGINS_TO_ABANDON = 2


class Leaks:
    """A connection has leaked if it stays open while its thread tries two more logins."""

    def __init__(self) -> None:
        self._logins: Recent[tuple[int, str], int] = Recent(_FOLLOWED)
        self._last_used: Recent[int, tuple[tuple[int, str], int]] = Recent(_FOLLOWED)
        self._closed_late = 0

    def add(self, connection: Connection, request: Request) -> None:
        if request.kind is RequestKind.DISCONNECT:
            if last_use := self._last_used.pop(connection.number, None):
                self._closed_late += self._is_abandoned(*last_use)
            return
        who = request.thread, connection.server
        if request.kind is RequestKind.CONNECT:
            self._logins[who] = self._logins.get(who, 0) + 1
        if not (request.kind is RequestKind.CONNECT and request.failed):
            self._last_used[connection.number] = who, self._logins.get(who, 0)

    def count(self) -> int:
        return self._closed_late + sum(self._is_abandoned(*e) for e in self._last_used.values())

    def _is_abandoned(self, who: tuple[int, str], logins_then: int) -> bool:
        return self._logins.get(who, 0) - logins_then >= _LOGINS_TO_ABANDON


@dataclass(slots=True)
class Process:
    login: Instance
    ended: float
    login_s: float = 0
    """What its first connection cost, with the server's cold start."""

    @property
    def start_up_s(self) -> float:
        """From its start to its login. A forked worker has no start of its own."""
        began = self.login.connection.process_began
        return 0 if began is None else max(0, self.login.request.started - began)


class Processes:
    """Only the end of a recording shows that a process made no more requests."""

    def __init__(self) -> None:
        self._processes: Recent[tuple[int, str], Process] = Recent(5 * _FOLLOWED)

    def add(self, connection: Connection, request: Request, login_s: float) -> None:
        key = connection.process, connection.server
        if request.kind is RequestKind.CONNECT and not request.failed:
            self._processes.setdefault(key, Process(Instance(connection, request), request.ended))
        if process := self._processes.get(key):
            process.ended = max(process.ended, request.ended)
            process.login_s += login_s

    def needless(self) -> list[Process]:
        """Those that logged in once another had finished, which could have gone on in its place."""
        found, ends = [], dict[str, list[float]]()
        for each in sorted(self._processes.values(), key=lambda each: each.login.request.started):
            others = ends.setdefault(each.login.connection.server, [])
            if others and others[0] <= each.login.request.started:
                heapq.heappop(others)
                found.append(each)
            heapq.heappush(others, each.ended)
        return found
