"""One captured connection, turned into the events that `record` would have written of it."""

import ctypes
import errno
import ipaddress
import secrets
from ctypes import c_char_p, c_int, c_int64, c_size_t, c_uint64, c_void_p

from dpkt.tcp import TH_ACK, TH_FIN, TH_RST

from mdsbench.recording.capture.packets import Endpoint, Segment
from mdsbench.recording.capture.tcp import Piece, Stream
from mdsbench.recording.capture.writing import Entry, Login, Writer
from mdsbench.recording.events import Happened
from mdsbench.recording.library import stream_library
from mdsbench.recording.messages import HEADER_BYTES
from mdsbench.recording.traffic import PEER

_DELAYED_ACK_NS = 30 * 10**6
"""A client that has nothing to send acknowledges the end of an answer at once, or after 40 ms."""
_LONGEST_LEAD_NS = 10**9
_Listener = ctypes.CFUNCTYPE(None, c_int, c_int64, c_uint64, c_void_p, c_void_p, c_size_t)


class Rules:
    """The recording library's rules on what is kept. streams.c describes each function."""

    def __init__(self) -> None:
        self.library = library = stream_library()
        library.prepare.argtypes, library.prepare.restype = [_Listener, c_uint64], c_size_t
        library.feed.argtypes = [c_void_p, c_int, c_char_p, c_size_t, c_int64]
        library.pass_over.argtypes = [c_void_p, c_size_t]
        self.messages: list[tuple[Happened, int, int, bytes]] = []
        self._listener = _Listener(self._hear)
        self.state_bytes = library.prepare(self._listener, secrets.randbits(64))

    def _hear(self, kind: int, started: int, mark: int, header: int, kept: int, size: int) -> None:
        body = ctypes.string_at(header, HEADER_BYTES) + ctypes.string_at(kept, size)
        self.messages.append((Happened(kind), started, mark, body))


class Flow:
    def __init__(
        self, number: int, client: Endpoint, server: Endpoint, rules: Rules, writer: Writer
    ) -> None:
        self._number, self.client, self.server = number, client, server
        self._rules, self._writer, self.stream = rules, writer, Stream()
        self._state = ctypes.create_string_buffer(rules.state_bytes)
        rules.library.begin(self._state)
        self.login: Login | None = None
        self.is_over = self.is_broken = False
        self.missing_bytes = 0
        self._began: int | None = None
        self._clock = 0
        self._answer: Entry | None = None
        """The last answer, while it may still be on its way to the client."""

    def add(self, segment: Segment) -> None:
        stream, is_from_client = self.stream, segment.source == self.client
        self._began = segment.time_ns if self._began is None else self._began
        before = stream.server.acknowledged
        stream.add(segment, is_from_client)
        is_bare = not segment.size and segment.flags & (TH_ACK | TH_FIN | TH_RST) == TH_ACK
        if self._answer and is_bare and stream.server.acknowledged > before:
            # A server hands an answer to a slow path long before the client has it.
            arrived = segment.time_ns - stream.one_way_ns
            is_whole = stream.server.acknowledged >= stream.server.given
            if not is_whole or arrived < self._answer.ended + _DELAYED_ACK_NS:
                self._answer.ended = self._clock = max(self._clock, arrived)
            if is_whole:
                self._write_answer()
        self.advance(segment.time_ns)

    def advance(self, now_ns: int, is_forced: bool = False) -> None:
        for is_from_client, piece in self.stream.pieces(now_ns, is_forced):
            if not self.is_over:
                self._take(piece, is_from_client)
        if self._answer and now_ns > self._answer.ended + _LONGEST_LEAD_NS:
            self._write_answer()

    def end(self, kind: Happened = Happened.CUT, is_broken: bool = False) -> None:
        if not self.is_over:
            self.is_over, self.is_broken = True, is_broken
            self._add(kind, b"!" * is_broken)
            self._rules.library.release(self._state)

    def _take(self, piece: Piece, is_from_client: bool) -> None:
        library, one_way_ns = self._rules.library, self.stream.one_way_ns
        time_ns = piece.time_ns + (-one_way_ns if is_from_client else one_way_ns)
        self._clock = max(self._clock, time_ns)
        if piece.ending:
            is_reset = piece.ending == TH_RST
            if not is_from_client:
                self._add(Happened.LOST, (errno.ECONNRESET * is_reset).to_bytes(4, "little"))
            if is_from_client or is_reset:
                self.end(Happened.CLOSED)
            return
        if piece.data:
            way = Happened.SENT if is_from_client else Happened.RECEIVED
            goes_on = library.feed(self._state, way, piece.data, piece.size, self._clock)
        else:
            self.missing_bytes += piece.size
            goes_on = not is_from_client and library.pass_over(self._state, piece.size)
        for kind, started, fingerprint, body in self._rules.messages:
            self.login = self.login or self._log_in(body[HEADER_BYTES:], started)
            self.login.last_used = self._clock
            self._add(kind, body, started, fingerprint)
        self._rules.messages.clear()
        if not goes_on:
            self.end(is_broken=True)

    def _log_in(self, name: bytes, sent_ns: int) -> Login:
        stream, (address, port) = self.stream, self.server
        began = min(max((self._began or 0) - stream.one_way_ns, 0), sent_ns)
        echoes = stream.client.echo_ns, stream.server.echo_ns
        handshake_us = 0 if None in echoes else min(sum(filter(None, echoes)) // 1000, 2**32 - 1)
        user = b"%s@%s" % (name, _text_of(self.client[0]))
        login = self._writer.logins[self._number] = Login(user, began, sent_ns)
        body = PEER.pack(handshake_us, port, _text_of(address), b"", b"") + user
        self._writer.add(Entry(Happened.CONNECTED, self._number, began, sent_ns, body))
        return login

    def _add(self, kind: Happened, body: bytes, started: int | None = None, mark: int = 0) -> None:
        self._write_answer()
        started = self._clock if started is None else started
        entry = Entry(kind, self._number, started, self._clock, body, mark)
        if kind == Happened.RECEIVED:
            self._answer = entry
        elif self.login:
            self._writer.add(entry)

    def _write_answer(self) -> None:
        if self._answer:
            self._writer.add(self._answer)
        self._answer = None


def _text_of(address: bytes) -> bytes:
    return str(ipaddress.ip_address(address)).encode()
