"""What the traffic shows of the path to one server."""

import math
from dataclasses import dataclass

from mdsbench.model.recording import Connection, Request

_LARGE_BYTES = 2**16
_GIGABIT_BYTES_PER_S = 125e6
_FIRST_WINDOW_BYTES = 14_600  # Ten segments, as RFC 6928 has it.


@dataclass(slots=True)
class NetworkPath:
    rtt_s: float = math.inf
    """The shortest round trip so far."""
    _large_bytes: int = 0
    _large_s: float = 0.0

    @property
    def is_measured(self) -> bool:
        return self.rtt_s < math.inf

    def learn(self, connection: Connection, request: Request) -> None:
        # A server on a loopback address may be a tunnel, whose handshake goes nowhere.
        if connection.handshake_s and not connection.is_loopback:
            self.rtt_s = min(self.rtt_s, connection.handshake_s)
        if request.round_trips:
            wait_s = (request.waiting_s - request.transfer_s) / request.round_trips
            self.rtt_s = min(self.rtt_s, max(wait_s, 0))
        if request.received_bytes > _LARGE_BYTES:
            self._large_bytes += request.received_bytes
            self._large_s += request.transfer_s

    def travel_s(self, request: Request) -> float:
        """The part of a request's wait that its round trips explain."""
        return request.round_trips * self.rtt_s if request.round_trips else 0.0

    def server_s(self, request: Request) -> float:
        """The part that neither round trips nor transfer explain."""
        return max(request.waiting_s - request.transfer_s - self.travel_s(request), 0)

    def time_to_carry(self, size: int) -> float:
        """With no large answer to go by, the path is taken to carry a gigabit a second."""
        if self._large_bytes:
            return size * self._large_s / self._large_bytes
        return size / _GIGABIT_BYTES_PER_S

    def slow_start_s(self, request: Request) -> float:
        """What a new connection's first large answer lost while TCP doubled its window."""
        if not 0 < self.rtt_s < request.transfer_s:
            return 0.0
        round_trips = request.transfer_s / self.rtt_s
        doublings = math.log2(max(request.received_bytes / round_trips / _FIRST_WINDOW_BYTES, 1))
        return self.rtt_s * min(math.floor(round_trips), math.ceil(doublings))
