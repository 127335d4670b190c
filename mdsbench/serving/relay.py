"""A relay in front of a server, as an ssh tunnel or a proxy is, without the encryption."""

import socket
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_CHUNK_BYTES = 1 << 18


@dataclass(frozen=True)
class Relay:
    """Stands in for an engine in a `Server`."""

    address: str
    port: int

    def load_server(self) -> None:
        pass

    def serve(self, connection: socket.socket, folder: Path, wire_level: int) -> None:
        with socket.create_connection((self.address, self.port)) as behind:
            behind.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=_copy, args=(connection, behind), daemon=True).start()
            _copy(behind, connection)


def _copy(source: socket.socket, sink: socket.socket) -> None:
    buffer = memoryview(bytearray(_CHUNK_BYTES))
    with suppress(OSError):
        while size := source.recv_into(buffer):
            sink.sendall(buffer[:size])
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)
