"""A recording's events, turned into each connection's requests. No I/O."""

import errno
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count

import msgspec

from mdsbench.builtin.descriptors import decode_text
from mdsbench.errors import printable
from mdsbench.model.recent import Recent
from mdsbench.model.recording import (
    Connection,
    ExpressionEffect,
    Recording,
    Request,
    RequestKind,
    SignalFacts,
    Traffic,
)
from mdsbench.recording import limits
from mdsbench.recording.distributed import DistributedClient
from mdsbench.recording.events import Event, Happened
from mdsbench.recording.messages import Exchange, Seen
from mdsbench.recording.names import TreeFiles
from mdsbench.recording.thin import ThinClient, told_of_an_event
from mdsbench.recording.unseen import Signs

PEER = struct.Struct("<II48s256s32s")  # handshake in microseconds, port, address, name, program
_MDSIP_PORT = 8000
_MOST_MESSAGES = 255  # A request's header counts its messages in one byte.
_MOST_GAPS, _LONGEST_TEXT = 20, 1100
_LOOPBACK = ("127.", "::1")
_LOSSES = {
    0: "the server closed the connection",
    errno.EPIPE: "the server closed the connection",
    errno.ECONNRESET: "the server reset the connection",
}


class _Follower:
    """Pairs one connection's messages into round trips."""

    def __init__(self, connection: Connection, started: float, tree_files: TreeFiles) -> None:
        self.connection = connection
        self._connecting_since: float | None = started
        self._thin = ThinClient()
        self._distributed = DistributedClient(tree_files)
        self._sent: list[Seen] = []
        self._kept_bytes = 0
        self._stray_bytes = 0
        self._given_up: set[int] = set()
        """The numbers of the expressions whose answers may still come."""

    def sent(self, message: Seen) -> list[Request]:
        is_argument = message.nargs and message.position and len(self._sent) < _MOST_MESSAGES
        over = self._end_exchange(None, message.event.started) if not is_argument else []
        self._kept_bytes += message.payload_bytes if message.kept else 0
        if self._kept_bytes > limits.REQUEST_BYTES + 2**16:
            message = message._replace(kept=b"")
        self._sent.append(message)
        return over

    def received(self, message: Seen) -> list[Request]:
        if message.is_an_event and self._connecting_since is None:
            return [told_of_an_event(message)]
        is_late = bool(self._sent) and self._sent[0].number != message.number in self._given_up
        self._given_up.discard(message.number)
        if is_late or not self._sent:
            self._stray_bytes += message.wire_bytes
            return []
        return self._end_exchange(message)

    def finish(self, given_up: float) -> list[Request]:
        over = self._end_exchange(None, given_up)
        return [*over, last] if (last := self._distributed.finish()) else over

    def forget_unanswered(self) -> None:
        self._sent = []

    def _end_exchange(self, answer: Seen | None, given_up: float = 0.0) -> list[Request]:
        if not self._sent:
            return []
        exchange = Exchange(self._sent, answer, given_up, self._stray_bytes)
        self._sent, self._kept_bytes, self._stray_bytes = [], 0, 0
        if self._connecting_since is not None:
            login = exchange.as_request(RequestKind.CONNECT)
            login.started = min(login.started, self._connecting_since)
            login.waiting_s, self._connecting_since = login.seconds, None
            login.error = "the login was refused or dropped" if login.failed else ""
            return [login]
        if exchange.sent[0].is_io:
            self.connection.mode = "distributed"
            over = self._distributed.add(exchange)
            return [over] if over else []
        if not answer:
            self._given_up.add(exchange.sent[0].number)
        earlier, request = self._distributed.finish(), self._thin.request_of(exchange)
        return [earlier, request] if earlier else [request]


class TrafficParser:
    """Turns a recording's events into requests, and fills in its other facts on the way."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._tree_files = TreeFiles()
        self._signs = Signs()
        self._numbers = count()
        self._began: Recent[int, float] = Recent(limits.PROCESSES)
        self._ports = {_MDSIP_PORT}
        self._open: dict[int, _Follower] = {}
        # A forked child may go on with a connection that its parent has closed.
        self._closed: Recent[int, _Follower] = Recent(1000)
        # These are logged in, and the program has not shut them down.
        self._in_use: Recent[int, Connection] = Recent(limits.OPEN_CONNECTIONS)

    def parse(self, events: Iterable[Event]) -> Traffic:
        for connection, request in self._requests(events):
            if request.status is None and connection.lost_at is not None:
                _put_down_to_loss(request, connection.lost_at, connection.loss)
            if connection.user:
                request.thread = connection.process
            yield connection, request

    def _requests(self, events: Iterable[Event]) -> Traffic:
        recording = self._recording
        for event in events:
            recording.wall_s = max(recording.wall_s, event.ended)
            if event.kind not in (Happened.SENT, Happened.RECEIVED):
                yield from self._other(event)
            elif follower := self._open.get(event.connection) or self._reopened(event):
                add = follower.sent if event.kind == Happened.SENT else follower.received
                for request in add(Seen.of(event)):
                    if request.kind is RequestKind.CONNECT and not request.failed:
                        self._in_use[event.connection] = follower.connection
                    yield follower.connection, request
        # A program that ended well was not waiting. A worker that it ended may have been.
        given_up = 0.0 if recording.exit_status == 0 else recording.wall_s
        for number in list(self._open):
            yield from self._finish(number, given_up)
        recording.unseen += self._signs.sentences(recording.wall_s)

    def _other(self, event: Event) -> Traffic:
        match event.kind:
            case Happened.PROCESS:
                self._recording.watched_processes += 1
                self._began[event.process] = event.started
                self._signs.started(event.body)
            case Happened.SIGN:
                self._signs.add(event.body, event.fingerprint)
            case Happened.LISTENING:
                _, port, _, path, _ = _peer(event)
                self._signs.listened(port, path)
            case Happened.WAITED:
                _, port, address, name, _ = _peer(event)
                self._signs.waited(port, address, name, event.fingerprint)
            case Happened.UNSENT if event.connection in self._closed:
                yield self._closed[event.connection].connection, _unsent(event)
            case Happened.ENDED:
                self._recording.exit_status = int.from_bytes(event.body[:4], "little", signed=True)
            case Happened.SIGNALS:
                with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
                    facts = msgspec.json.decode(event.body, type=list[SignalFacts])
                    self._recording.signals = facts
            case Happened.CONNECTED:
                yield from self._finish(event.connection)
                if len(self._open) >= limits.OPEN_CONNECTIONS:
                    yield from self._finish(next(iter(self._open)))
                connection = self._connection(event)
                self._ports.add(connection.port)
                self._open[event.connection] = _Follower(
                    connection, event.started, self._tree_files
                )
            case Happened.UNREACHED if _peer(event)[1] in self._ports:
                yield self._connection(event), _unanswered_connect(event)
            case Happened.GAP if len(self._recording.gaps) < _MOST_GAPS:
                self._recording.gaps.append(_text(event.body))
            case Happened.CUT if follower := self._open.get(event.connection):
                follower.forget_unanswered()  # Its answer may well have come.
                yield from self._finish(event.connection)
            case Happened.SHUT:
                self._in_use.pop(event.connection, None)
            case Happened.LOST if lost := self._in_use.pop(event.connection, None):
                error = int.from_bytes(event.body[:4], "little")
                lost.lost_at = event.ended
                lost.loss = _LOSSES.get(error, "the server could no longer be reached")
            case Happened.CLOSED if follower := self._open.get(event.connection):
                yield from self._finish(event.connection, event.ended)
                self._closed[event.connection] = follower
                end = Request(RequestKind.DISCONNECT, event.ended, event.ended, event.thread)
                end.round_trips = 0
                yield follower.connection, end

    def _connection(self, event: Event) -> Connection:
        handshake_us, port, address, name, program = _peer(event)
        if len(self._recording.processes) < limits.PROCESSES:
            self._recording.processes[event.process] = program
        return Connection(
            next(self._numbers),
            event.thread if self._recording.capture else event.process,
            name or address,
            port,
            handshake_s=handshake_us / 1e6 or None,
            is_loopback=address.startswith(_LOOPBACK),
            process_began=self._began.get(event.process),
            user=_text(event.body[PEER.size :]) if self._recording.capture else "",
        )

    def _reopened(self, event: Event) -> _Follower | None:
        if follower := self._closed.pop(event.connection, None):
            self._open[event.connection] = follower
        return follower

    def _finish(self, number: int, given_up: float = 0.0) -> Iterator[tuple[Connection, Request]]:
        if follower := self._open.pop(number, None):
            yield from ((follower.connection, each) for each in follower.finish(given_up))


def _peer(event: Event) -> tuple[int, int, str, str, str]:
    handshake_us, port, *texts = PEER.unpack_from(event.body.ljust(PEER.size, b"\0"))
    address, name, program = (decode_text(each.partition(b"\0")[0]) for each in texts)
    address = address.removeprefix("::ffff:")  # Java reaches IPv4 hosts through IPv6 sockets.
    return handshake_us, port & 0xFFFF, address, name, program


def _text(body: bytes) -> str:
    return printable(decode_text(body[:_LONGEST_TEXT]))


def _put_down_to_loss(request: Request, lost_at: float, loss: str) -> None:
    """The program waited until it learned of the loss, and not at all from then on."""
    ended = max(request.started, lost_at)
    request.waiting_s = max(request.waiting_s + ended - request.ended, 0)
    request.transfer_s = min(request.transfer_s, request.waiting_s)
    request.ended = ended
    request.error = loss if request.started <= lost_at else "the connection had been lost"


def _unsent(event: Event) -> Request:
    """The client's library gave nothing of it to the socket, so its text is not known."""
    request = Request(RequestKind.GET, event.ended, event.ended, event.thread, is_whole=False)
    request.status, request.round_trips, request.effect = None, 0, ExpressionEffect.OTHER
    return request


def _unanswered_connect(event: Event) -> Request:
    request = Request(RequestKind.CONNECT, event.started, event.ended, event.thread)
    request.status, request.error = None, "the server was not reached"
    request.round_trips, request.waiting_s = 0, request.seconds
    return request
