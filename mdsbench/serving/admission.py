"""Who may connect. Real mdsip runs any code that a client sends, and trusts the name it gives."""

import os
import socket
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol


class Admission(Protocol):
    def admits(self, connection: socket.socket) -> bool: ...


@dataclass(frozen=True)
class Anyone:
    """Only for a server inside a private namespace."""

    def admits(self, connection: socket.socket) -> bool:
        return True


@dataclass(frozen=True)
class SameUser:
    """For loopback, where the kernel knows who owns the other end."""

    def admits(self, connection: socket.socket) -> bool:
        ends = f" {_in_proc(*connection.getpeername())} {_in_proc(*connection.getsockname())} 01 "
        with Path("/proc/net/tcp").open() as table:
            row = next((row for row in table if ends in row), None)
        return row is not None and int(row.split()[7]) == os.geteuid()


def _in_proc(address: str, port: int) -> str:
    return f"{int.from_bytes(socket.inet_aton(address), sys.byteorder):08X}:{port:04X}"
