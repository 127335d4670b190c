"""Asks the kernel about this host's TCP sockets, as `ss` does. The layouts are sock_diag(7)'s."""

import socket
import struct
import time
from typing import Dict, Iterator, List, NamedTuple

INFO, CONGESTION, MEMORY = 2, 4, 7
ESTABLISHED, LISTENING = 1 << 1, 1 << 10
CONNECTED = ESTABLISHED | 1 << 4 | 1 << 8 | 1 << 9 | 1 << 11
"""These are the states in which a socket may still send: established, or closing."""

_ATTRIBUTES_START = 72
_NETLINK_SOCK_DIAG, _BY_FAMILY, _REQUEST, _DUMP_REQUEST = 4, 20, 0x1, 0x301
_DESTROYED_GROUPS = 0b101
_HEADER = struct.Struct("=IHHII")
_SOCKET = struct.Struct("=BB2x2s2s16x16s4xQ16xI")
_COUNTS = struct.Struct("=44xI4xI64xQQ")
_BACKLOG_BYTES, _LONGEST_NAP_S = 1 << 24, 0.1


class Socket(NamedTuple):
    cookie: int
    """The kernel's name for it, which it has before it is accepted and after it is closed."""
    inode: int
    port: int
    peer: str
    peer_port: int
    is_open: bool
    sent: int
    received: int
    idle_s: float
    is_answered: bool
    is_waiting: bool
    """Whether the last data was the server's, or the client's. Within a millisecond, neither."""


def ask(family: int, states: int = ESTABLISHED, ends: bytes = b"") -> Iterator[bytes]:
    """Yields a message for each socket, or for the one with these `ends`."""
    wanted = sum(1 << (each - 1) for each in (INFO, CONGESTION, MEMORY))
    request = struct.pack("=BBBxI48s", family, socket.IPPROTO_TCP, wanted, states, ends)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
        kernel.settimeout(5)
        size, flags = _HEADER.size + len(request), _REQUEST if ends else _DUMP_REQUEST
        kernel.send(_HEADER.pack(size, _BY_FAMILY, flags, 0, 0) + request)
        while True:
            batch, start = kernel.recv(65536), 0
            while start < len(batch):
                size, kind = _HEADER.unpack_from(batch, start)[:2]
                if kind != _BY_FAMILY:
                    return
                yield batch[start + _HEADER.size : start + size]
                start += _aligned(size)


def attributes(message: bytes) -> Dict[int, bytes]:
    found, start = {}, _ATTRIBUTES_START
    while start < len(message):
        size, kind = struct.unpack_from("=HH", message, start)
        found[kind] = message[start + 4 : start + size]
        start += _aligned(size)
    return found


def sockets(states: int) -> Iterator[Socket]:
    for family in (socket.AF_INET, socket.AF_INET6):
        yield from map(_socket, ask(family, states))


class Closings:
    """Hears the last counts of each socket that ends, so that no connection is too short to count.

    Linux tells that from 4.2 on. On an older one, `is_whole` is false.
    """

    def __init__(self) -> None:
        self._kernel = socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG)
        self._kernel.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BACKLOG_BYTES)
        self._kernel.setblocking(False)
        self.is_whole = True
        self._heard: List[Socket] = []
        try:
            self._kernel.bind((0, _DESTROYED_GROUPS))
        except OSError:
            self.is_whole = False

    def close(self) -> None:
        self._kernel.close()

    def wait(self, seconds: float) -> None:
        """The kernel holds only a few hundred for us, so a long wait takes them in between."""
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            time.sleep(max(0, min(_LONGEST_NAP_S, end - time.monotonic())))
            self._hear()

    def take(self) -> List[Socket]:
        self._hear()
        heard, self._heard = self._heard, []
        return heard

    def _hear(self) -> None:
        while True:
            try:
                self._heard.append(_socket(self._kernel.recv(4096)[_HEADER.size :]))
            except BlockingIOError:
                return
            except OSError:  # More came than the kernel would hold.
                self.is_whole = False


def _socket(message: bytes) -> Socket:
    family, state, port, peer_port, peer, cookie, inode = _SOCKET.unpack_from(message)
    info = attributes(message).get(INFO, b"").ljust(_COUNTS.size, b"\0")
    since_sent_ms, since_received_ms, sent, received = _COUNTS.unpack_from(info)
    return Socket(
        cookie,
        inode,
        int.from_bytes(port, "big"),
        plain(socket.inet_ntop(family, peer[:4] if family == socket.AF_INET else peer)),
        int.from_bytes(peer_port, "big"),
        1 << state == ESTABLISHED,
        sent,
        received,
        min(since_sent_ms, since_received_ms) / 1000,
        since_sent_ms < since_received_ms,
        since_sent_ms > since_received_ms,
    )


def plain(address: str) -> str:
    """An IPv4 address is the same whether an IPv4 or an IPv6 socket took it."""
    return address[7:] if address.startswith("::ffff:") and "." in address else address


def _aligned(size: int) -> int:
    return (size + 3) & ~3
