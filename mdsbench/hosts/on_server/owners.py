"""Whose each connection is. The kernel counts by socket, while the log names users by process.

Root can see which process holds a socket. Anyone else, and root for a connection that has already
ended, finds out by ruling out the sessions that cannot be its own. Nothing is guessed.
"""

from typing import Iterable, Optional, Set, Tuple

from mdsbench.hosts.on_server.access_log import UNKNOWN
from mdsbench.hosts.on_server.server_processes import Process
from mdsbench.hosts.on_server.sock_diag import Socket

Who = Tuple[str, str]
PARTING_S = 1.0
"""A process and its socket end within this time of each other."""
_FORK_S, _CLOCK_STEP_S = 0.5, 0.02
_WAKEFUL_S, _TIDYING_S = 1.0, 0.1


class Session:
    """One client's stay: its line in the log, its process, or both."""

    def __init__(self, process: Optional[Process], seen: float) -> None:
        self.process, self.seen = process, seen
        self.who: Optional[Who] = None
        self.address = ""
        self.ended = 0.0
        self.link: Optional[Link] = None
        self.peer_port = process.peer_port() if process else 0
        self.inode = 0
        """Under `mdsip -m`, the socket that the log's descriptor led to."""
        self._account = ""
        self._sleeps, self._sampled, self._slept = -1, 0.0, seen

    def sockets(self, now: float) -> Set[int]:
        """A descriptor is soon used again, so it counts only once its session has lasted."""
        if self.process:
            return self.process.sockets
        return {self.inode} if self.inode and self.seen < now and not self.ended else set()

    def account(self) -> str:
        """The local account that mdsip.hosts gave it, which it takes on at the login."""
        if self.process and not self.ended:
            self._account = self.process.account() or self._account
        return self._account or UNKNOWN

    def idle_s(self, least_s: float, now: float) -> float:
        """A lower bound for a session whose socket is unknown, given that of its whole host."""
        return max(least_s, now - self._last_wait(now))

    def has_not_waited_since(self, moment: float, now: float) -> bool:
        """A process that serves a request goes to sleep afterwards, to wait for the next.

        On a busy host the next may be there already, so one that is running gets more time.
        """
        if self.process and self.process.is_running:
            moment = min(moment, now - _WAKEFUL_S)
        return self._last_wait(now) < moment

    def _last_wait(self, now: float) -> float:
        if not self.process:
            return now
        if self._sampled != now:
            sleeps = self.process.status(b"voluntary_ctxt_switches")
            if sleeps != self._sleeps or sleeps < 0:
                self._slept = now
            self._sleeps, self._sampled = sleeps, now
        return self._slept


class Link:
    """One TCP connection to the server."""

    def __init__(self, socket: Socket, born_after: float, counted: int) -> None:
        self.socket, self.born_after, self.counted = socket, born_after, counted
        self.accepted = self.closed = self.waiting_since = 0.0
        self.session: Optional[Session] = None
        self.candidates: Optional[Set[Session]] = None
        self._before_requests = (0.0, 0.0)
        """The moments just before the last two requests that were seen to arrive."""

    @property
    def uncounted(self) -> int:
        return self.socket.sent + self.socket.received - self.counted

    @property
    def has_logged_in(self) -> bool:
        """A port scan is sent only the connection's end, which the kernel counts as one byte."""
        return self.socket.sent > 1

    def is_settled(self, now: float) -> bool:
        """Whether its login has had time to show in the log."""
        return not self.born_after or now - self.accepted > PARTING_S

    def update(self, socket: Socket, before: float, now: float) -> None:
        if socket.received > self.socket.received and socket.is_open:
            self._before_requests = (self._before_requests[1], before)
        if socket.sent + socket.received >= self.socket.sent + self.socket.received:
            self.socket = socket
        if not self.accepted and (socket.inode or socket.sent):
            self.accepted = now

    def join(self, session: Session) -> None:
        self.session, self.candidates, session.link = session, None, self

    def narrow(self, sessions: Iterable[Session], now: float) -> None:
        """mdsip logs a login before it answers, so an answered link's session is among these."""
        if self.candidates is None:
            self.candidates = {each for each in sessions if self._began_with(each)}
        self.candidates = {each for each in self.candidates if self._may_be(each, now)}
        if len(self.candidates) == 1:
            self.join(self.candidates.pop())

    def who(self) -> Optional[Who]:
        """Its user may be known before it is known which of their sessions it belongs to."""
        if self.session:
            return self.session.who or (self.session.account(), self.socket.peer)
        names = {each.who for each in self.candidates or ()}
        return names.pop() if len(names) == 1 else None

    def _began_with(self, session: Session) -> bool:
        if session.peer_port:
            return session.peer_port == self.socket.peer_port
        if session.process:
            start = session.process.started
            return self.born_after - _CLOCK_STEP_S <= start <= self.accepted + _FORK_S
        return session.seen >= self.born_after

    def _may_be(self, session: Session, now: float) -> bool:
        if session.link or session.address not in (self.socket.peer, ""):
            return False
        if self.closed:
            # Without a log, the true owner may have come and gone unseen.
            return bool(session.who) and bool(session.ended or now - self.closed < PARTING_S)
        if session.ended:
            return not self.socket.is_open or now - session.ended < PARTING_S
        at_rest_since = now - self.socket.idle_s + _TIDYING_S
        if self.socket.is_answered and session.process and session.process.worked > at_rest_since:
            return False
        return not session.has_not_waited_since(self._before_requests[0], now)
