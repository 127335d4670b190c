"""What a link carries with no MDSplus involved: its round trip, and one raw TCP transfer."""

import socket
import statistics
import time
from contextlib import suppress

from mdsbench.hosts import processes
from mdsbench.hosts.host import Host
from mdsbench.result.model import Ceiling

_PINGS = 5
_CHUNK_BYTES = 1 << 20
_LIMIT_SECONDS = 60
# TCP needs a dozen round trips to open its window; only what follows is timed.
_RAMP_SECONDS, _RAMP_ROUND_TRIPS = 0.15, 14
_TIMED_SECONDS, _TIMED_ROUND_TRIPS, _TIMED_BYTES = 0.4, 6, 3_000_000


def measure_ceiling(server: Host, address: str, client: Host) -> Ceiling:
    sender, receiver = server.start({}, Sender, address), client.start({}, Receiver)
    try:
        port = sender.call(Sender.port)
        return receiver.within(2 * _LIMIT_SECONDS).call(Receiver.measure, address, port)
    finally:
        sender.stop()
        receiver.stop()


class Sender:
    def __init__(self, address: str) -> None:
        self._listener = socket.create_server((address, 0))
        processes.fork(self._send)

    def port(self) -> int:
        return int(self._listener.getsockname()[1])

    def _send(self) -> None:
        connection = self._listener.accept()[0]
        for _ in range(_PINGS):
            connection.sendall(connection.recv(1))
        connection.recv(1)
        chunk, deadline = bytes(_CHUNK_BYTES), time.monotonic() + 2 * _LIMIT_SECONDS
        with suppress(OSError):
            while time.monotonic() < deadline:
                connection.sendall(chunk)


class Receiver:
    def measure(self, address: str, port: int) -> Ceiling:
        with socket.create_connection((address, port), _LIMIT_SECONDS) as self._connection:
            round_trip_s = statistics.median(self._ping() for _ in range(_PINGS))
            self._connection.sendall(b"!")
            self._receive(_RAMP_SECONDS + _RAMP_ROUND_TRIPS * round_trip_s, 0)
            timed_s = max(_TIMED_SECONDS, _TIMED_ROUND_TRIPS * round_trip_s)
            return Ceiling(round_trip_s, self._receive(timed_s, _TIMED_BYTES))

    def _ping(self) -> float:
        sent = time.monotonic()
        self._connection.sendall(b"?")
        self._connection.recv(1)
        return time.monotonic() - sent

    def _receive(self, seconds: float, least_bytes: int) -> float:
        """Bytes a second, over at least this long and this much."""
        buffer, received = bytearray(_CHUNK_BYTES), 0
        began = now = time.monotonic()
        while now - began < seconds or (received < least_bytes and now - began < 10):
            received += self._connection.recv_into(buffer)
            now = time.monotonic()
        return received / (now - began)
