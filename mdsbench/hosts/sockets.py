"""What the kernel counted on TCP sockets. It needs no privilege and no help from MDSplus."""

import os
import socket
import struct
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mdsbench.hosts.on_server.sock_diag import CONGESTION, INFO, MEMORY, ask, attributes
from mdsbench.model.counters import Traffic, minus, over

_TCP_INFO_BYTES, _NAME_BYTES = 228, 16
_ESTABLISHED = 1


@dataclass(frozen=True)
class SocketState:
    """One socket's counters. Those that this kernel does not keep are None."""

    retransmissions: int | None
    bytes_sent: int | None
    bytes_received: int | None
    min_rtt_us: int | None
    segments_sent: int | None
    sending_us: int | None
    window_limited_us: int | None
    buffer_limited_us: int | None
    receive_buffer: int
    send_buffer: int
    segments_received: int | None
    out_of_order: int | None
    congestion: str = ""


def _state(info: bytes, congestion: bytes, receive_buffer: int, send_buffer: int) -> SocketState:
    """Decode struct tcp_info. It only ever grows at its end, so an old kernel's is cut short."""

    def field(offset: int, size: int) -> int | None:
        raw = info[offset : offset + size]
        return int.from_bytes(raw, sys.byteorder) if len(raw) == size else None

    return SocketState(
        retransmissions=field(100, 4),
        # Linux 4.1 added these two.
        bytes_sent=field(120, 8),
        bytes_received=field(128, 8),
        # Linux 4.6 added these three.
        min_rtt_us=field(148, 4),
        segments_received=field(152, 4),
        segments_sent=field(156, 4),
        # Linux 4.10 added these three.
        sending_us=field(168, 8),
        window_limited_us=field(176, 8),
        buffer_limited_us=field(184, 8),
        # Linux 5.4 added this.
        out_of_order=field(224, 4),
        congestion=congestion.partition(b"\0")[0].decode(errors="replace"),
        receive_buffer=receive_buffer,
        send_buffer=send_buffer,
    )


Snapshot = dict[int, SocketState]
"""The state of some sockets at one moment, by their inodes."""


_UNUSED = SocketState(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0)


def traffic(before: Snapshot | None, after: Snapshot | None) -> Traffic | None:
    """The traffic between two snapshots. It is unknown with no socket, or if one has closed."""
    if before is None or not after or before.keys() - after.keys():
        return None
    return sum(
        (_change(before.get(inode, _UNUSED), now) for inode, now in after.items()), Traffic()
    )


def _change(old: SocketState, new: SocketState) -> Traffic:
    retransmissions = minus(new.retransmissions, old.retransmissions)
    return Traffic(
        bytes_sent=minus(new.bytes_sent, old.bytes_sent),
        bytes_received=minus(new.bytes_received, old.bytes_received),
        segments_sent=minus(minus(new.segments_sent, old.segments_sent), retransmissions),
        retransmissions=retransmissions,
        sending_s=over(minus(new.sending_us, old.sending_us), 1e6),
        window_limited_s=over(minus(new.window_limited_us, old.window_limited_us), 1e6),
        buffer_limited_s=over(minus(new.buffer_limited_us, old.buffer_limited_us), 1e6),
        receive_buffer=new.receive_buffer,
        send_buffer=new.send_buffer,
        min_rtt_s=over(new.min_rtt_us, 1e6),
        segments_received=minus(new.segments_received, old.segments_received),
        out_of_order=minus(new.out_of_order, old.out_of_order),
        congestion=(new.congestion,) if new.congestion else (),
    )


def kernel_counts_bytes() -> bool:
    """Whether this kernel counts each socket's bytes. Some vendors added that to older kernels."""
    with socket.socket() as unused:
        return any(each.bytes_received is not None for each in held_as([unused.fileno()]).values())


def descriptors_of_this_process() -> list[int]:
    """The descriptor of every TCP socket that this process holds, whichever library opened it."""
    return [n for n in map(int, os.listdir("/proc/self/fd")) if held_as([n])]  # noqa: PTH208


def established() -> set[int]:
    """The inodes of this process's connections that neither end has closed."""
    inodes = set()
    for descriptor in descriptors_of_this_process():
        with suppress(OSError), socket.socket(fileno=os.dup(descriptor)) as copy:
            if copy.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1)[0] == _ESTABLISHED:
                inodes.add(os.fstat(copy.fileno()).st_ino)
    return inodes


def held_as(descriptors: Iterable[int]) -> Snapshot:
    snapshot = {}
    for descriptor in descriptors:
        with suppress(OSError):  # not a socket, not TCP, or closed meanwhile
            borrowed = socket.socket(fileno=descriptor)
            try:
                info = borrowed.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_INFO_BYTES)
                buffers = [
                    borrowed.getsockopt(socket.SOL_SOCKET, which)
                    for which in (socket.SO_RCVBUF, socket.SO_SNDBUF)
                ]
                name = borrowed.getsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, _NAME_BYTES)
                snapshot[os.fstat(descriptor).st_ino] = _state(info, name, *buffers)
            finally:
                borrowed.detach()
    return snapshot


class Meter:
    """A running count of this process's TCP traffic, which outlives the sockets."""

    def __init__(self) -> None:
        self._descriptors: list[int] = []
        self._last: Snapshot = {}
        self._total: Traffic | None = None
        self._is_whole = True

    def read(self, *, rescan: bool = False, may_have_closed: bool = False) -> None:
        """Add the traffic since the last reading. A socket must be read before it is closed."""
        if rescan:
            self._descriptors = descriptors_of_this_process()
        now = held_as(self._descriptors)
        if self._last.keys() - now.keys() and not may_have_closed:
            self._is_whole = False
        change = traffic({k: v for k, v in self._last.items() if k in now}, now)
        self._last = now
        if change:
            self._total = self._total + change if self._total else change

    def bytes_received(self) -> int:
        """The bytes known to have arrived. `why_uncapped` covers kernels that count none."""
        self.read()
        return (self._total.bytes_received or 0) if self._total else 0

    def take_total(self) -> Traffic | None:
        """The traffic since this was last called, unless some of it went uncounted."""
        self.read(rescan=True)
        total = self._total if self._is_whole else None
        self._total, self._is_whole = None, True
        return total


# The layouts below are those of sock_diag(7).
_SOCKET = struct.Struct("=4x2s62xI")
_STATE_AND_USER = struct.Struct("=xB62xI")
_ENDS = struct.Struct("!HH16s16s4x8s")
_ANY_COOKIE = b"\xff" * 8


def accepted_on(port: int) -> Snapshot | None:
    """Every connection to a port of this host, whoever serves it. None if the kernel won't say."""
    snapshot = {}
    try:
        for family in (socket.AF_INET, socket.AF_INET6):
            for message in ask(family):
                local_port, inode = _SOCKET.unpack_from(message)
                if int.from_bytes(local_port, "big") == port:
                    found = attributes(message)
                    buffers = struct.unpack_from("=4xI4xI", found[MEMORY])
                    snapshot[inode] = _state(found[INFO], found.get(CONGESTION, b""), *buffers)
    except (OSError, KeyError, struct.error):
        return None
    return snapshot


def user_of_peer(connection: socket.socket) -> int | None:
    """The user who owns the other end of an IPv4 connection, if that is on this host."""
    ends = connection.getpeername(), connection.getsockname()
    addresses, ports = [socket.inet_aton(each[0]) for each in ends], [each[1] for each in ends]
    with suppress(OSError):
        for message in ask(socket.AF_INET, ends=_ENDS.pack(*ports, *addresses, _ANY_COOKIE)):
            state, user = _STATE_AND_USER.unpack_from(message)
            return user if state == _ESTABLISHED else None
    # Some kernels lack sock_diag. This table takes milliseconds to read, which slows every connect.
    listed = " ".join(
        f"{int.from_bytes(address, sys.byteorder):08X}:{port:04X}"
        for address, port in zip(addresses, ports, strict=True)
    )
    with Path("/proc/net/tcp").open() as table:
        return next((int(row.split()[7]) for row in table if f" {listed} 01 " in row), None)
