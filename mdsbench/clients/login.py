"""Logging in by hand, because the libraries give one error for many causes, and hide the rest."""

import math
import re
import socket
import struct
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import NamedTuple

from mdsbench.builtin import framing
from mdsbench.builtin.descriptors import Dtype
from mdsbench.builtin.expression_service import RELEASE as BUILTIN_RELEASE
from mdsbench.builtin.framing import HEADER, Io, Message
from mdsbench.clients.reaching import connect
from mdsbench.engines.base import MODERN_PROTOCOL
from mdsbench.errors import MdsbenchError, printable
from mdsbench.hosts.sockets import held_as
from mdsbench.model.address import parse_address, user_name
from mdsbench.model.releases import UNKNOWN

_SILENCE_SECONDS = 6
_SAMPLE_BYTES = 1000
_COMPRESSED = 0x20
_LOGIN_REPLY = re.compile(rb"\x30\0\0\0.{44}", re.DOTALL)
"""A header that gives its own size as the message's."""
_MOST_PRINTED_BYTES, _MOST_QUOTED = 65536, 120
_SCRIPT = "start-up script (mdsipd, or the setup.sh that it reads)"
_ADMIT = "this user and host to its mdsip.hosts, or to `mdsbench serve --allow`"


@dataclass(frozen=True)
class Greeting:
    """What a server shows of itself to any client."""

    protocol: int
    compresses_files: bool
    """It compresses what a distributed client reads, as `mdsip -c` does in older releases."""
    compresses_answers: bool
    version: str
    """The server's release, in its own words."""


def check_login(server: str) -> None:
    if parse_address(server).is_tcp:
        Login(server).close()


def greet(server: str) -> Greeting | None:
    """None for a transport such as ssh://, which only its library can speak."""
    if not parse_address(server).is_tcp:
        return None
    files = answers = False
    version = UNKNOWN
    with closing(Login(server)) as login, suppress(OSError):
        # Files come first, because an expression sets the level for all that follows it.
        files = _compresses_files(login)
        answers = _compresses_answers(login)
        version = _version(login)
    return Greeting(login.protocol, files, answers, version)


def version_in(answer: str) -> str:
    """A server's answer about its release, if that names one."""
    return answer if re.search(r"\d[-.]\d", answer) or answer == BUILTIN_RELEASE else UNKNOWN


def _version(login: "Login") -> str:
    # The usual question kills the process of a server up to 7.1, which cuts the answer's address.
    is_old = login.protocol < MODERN_PROTOCOL
    header, answer = login.evaluate(b"mdsversion()" if is_old else b"MdsShr->MdsRelease:T()")
    if header.is_compressed or not header.status & 1:
        return UNKNOWN
    return version_in(answer.decode(errors="replace").strip("\0 "))


def _compresses_files(login: "Login") -> bool:
    if (handle := login.open_file("/dev/zero")) is None:
        return False
    header, _ = login.ask(Message(position=Io.READ, dims=(0, handle, _SAMPLE_BYTES)))
    login.close_file(handle)
    return header.is_compressed


def _compresses_answers(login: "Login") -> bool:
    header, _ = login.evaluate(b'"' + b"a" * _SAMPLE_BYTES + b'"')
    return header.is_compressed


class Header(NamedTuple):
    payload_bytes: int
    status: int
    is_compressed: bool
    first_dimension: int

    @classmethod
    def of(cls, raw: bytes | bytearray) -> "Header":
        size, status, *_, flags, rank, dimension = HEADER.unpack(raw)[:10]
        return cls(size - HEADER.size, status, bool(flags & _COMPRESSED), dimension if rank else 0)


class Login:
    """A connection that has logged in. It hands over replies as they came on the wire."""

    def __init__(self, server: str) -> None:
        address = parse_address(server)
        self._socket, self.look_up_s, self.connect_s = connect(server, _SILENCE_SECONDS)
        self._expressions = 0
        self.handshake_s = self.round_trip_s()
        # The kernel keeps the time limit, because Python's own would defeat MSG_WAITALL.
        self._socket.settimeout(None)
        for limit in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
            self._socket.setsockopt(
                socket.SOL_SOCKET, limit, struct.pack("ll", _SILENCE_SECONDS, 0)
            )
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        began = time.monotonic()
        try:
            self.protocol = self._log_in(server, address.user or user_name())
        except MdsbenchError:
            self.close()
            raise
        self.login_s = time.monotonic() - began

    def send(self, *request: Message) -> None:
        self._socket.sendall(b"".join(part for each in request for part in framing.encode(each)))

    def receive_into(self, space: memoryview) -> int:
        """Fills the space, unless the server falls silent or hangs up after a part of it."""
        if count := self._socket.recv_into(space, 0, socket.MSG_WAITALL):
            return count
        raise ConnectionError("the server hung up")

    def receive_header(self) -> Header:
        raw = bytearray(HEADER.size)
        self.receive_into(memoryview(raw))
        return Header.of(raw)

    def ask(self, request: Message) -> tuple[Header, bytes]:
        """For a request whose reply is short."""
        self.send(request)
        header = self.receive_header()
        payload = bytearray(min(max(0, header.payload_bytes), 2 * _SAMPLE_BYTES))
        if payload:
            self.receive_into(memoryview(payload))
        return header, bytes(payload)

    def evaluate(self, text: bytes) -> tuple[Header, bytes]:
        """Have the server evaluate an expression whose value is short."""
        self._expressions += 1  # mdsip takes a repeated number for more of the same request.
        number = self._expressions
        return self.ask(
            Message(0, len(text), nargs=1, message_id=number, dtype=Dtype.TEXT, payload=text)
        )

    def open_file(self, path: str) -> int | None:
        """A handle to read one of the server's files with, or None if the server refuses."""
        name = path.encode() + b"\0"
        _, reply = self.ask(Message(position=Io.OPEN, dims=(len(name), 0, 0), payload=name))
        handle = int.from_bytes(reply, "little", signed=True)
        return handle if len(reply) == 4 and handle >= 0 else None

    def close_file(self, handle: int) -> None:
        self.ask(Message(position=Io.CLOSE, dims=(0, handle)))

    def round_trip_s(self) -> float:
        """The shortest that TCP has seen. It is infinite before Linux 4.6, which does not say."""
        [state] = held_as([self._socket.fileno()]).values()
        return state.min_rtt_us / 1e6 if state.min_rtt_us else math.inf

    def out_of_order(self) -> int:
        """The packets that have arrived ahead of a lost one. Before Linux 5.4, none is counted."""
        [state] = held_as([self._socket.fileno()]).values()
        return state.out_of_order or 0

    def close(self) -> None:
        self._socket.close()

    def _log_in(self, server: str, user: str) -> int:
        """Returns the server's version of the protocol."""
        name = user.encode()
        with suppress(OSError):  # A server that has hung up may have said why.
            self.send(
                Message(0, len(name), dtype=Dtype.TEXT, dims=(framing.VERSION,), payload=name)
            )
        said, has_hung_up = self._hear_out()
        found = _LOGIN_REPLY.search(said)
        if not found or found.start():
            raise MdsbenchError(_why_no_login(server, user, said, has_hung_up))
        reply = Header.of(found[0])
        if not reply.status & 1:
            raise MdsbenchError(f"login refused: {server} turned away {user}. Add {_ADMIT}")
        return reply.first_dimension

    def _hear_out(self) -> tuple[bytes, bool]:
        """All that the server sends up to its reply to a login, and whether it hung up instead."""
        said, end = b"", time.monotonic() + _SILENCE_SECONDS
        while len(said) < _MOST_PRINTED_BYTES and time.monotonic() < end:
            try:
                more = self._socket.recv(_MOST_PRINTED_BYTES)
            except OSError as error:
                return said, isinstance(error, ConnectionError)
            said += more
            if not more or _LOGIN_REPLY.search(said):
                return said, not more
        return said, False


def _why_no_login(server: str, user: str, said: bytes, has_hung_up: bool) -> str:
    reply = _LOGIN_REPLY.search(said)
    text = said[: reply.start() if reply else None].decode(errors="replace")
    line = printable(text.strip().partition("\n")[0]).strip()[:_MOST_QUOTED]
    if reply:
        return (
            f'the {_SCRIPT} of {server} prints "{line}" on the connection, ahead of mdsip\'s '
            "answer, so no client can log in. Remove what prints it, or send that to a file"
        )
    if said:
        return (
            f"{server} is not an mdsip port, or its {_SCRIPT} fails: it answers a login with "
            f'"{line}". Check the port, and then that script'
        )
    if has_hung_up:
        return (
            f"login refused: {server} hung up on {user} with no answer. Its {_SCRIPT} may have "
            "exited: run it by hand, and read `errors` beside mdsip's log. Or it is at its cap on "
            f"connections, which `mdsbench doctor --server-host` shows. Otherwise add {_ADMIT}"
        )
    return (
        f"{server} is not an mdsip port, or is stuck: it does not answer a login in "
        f"{_SILENCE_SECONDS} s. Check the port, then whether its {_SCRIPT} or its reverse DNS "
        "look-up of this host hangs"
    )
