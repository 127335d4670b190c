"""Measures the path from a server by timing answers of random bytes as they arrive.

Only the time between an answer's first byte and its last counts, so a slow server does not pass
for a slow path, and random bytes leave nothing to compress. One connection asks for ever larger
answers, and then a second joins it. The path is full if the second's handshake waits in a queue
behind the first's data, or if the second takes its rate from the first. If it adds to the first,
TCP's window was the limit, and the rate is only a lower bound. Lost packets also hold back each
connection by itself, so where there are any, no window is inferred.
"""

import itertools
import math
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace

import numpy as np

from mdsbench.builtin import framing
from mdsbench.builtin.framing import Io, Message
from mdsbench.clients.login import Login
from mdsbench.engines.base import Engine
from mdsbench.errors import MdsbenchError
from mdsbench.model.path import PATH_BYTES, PATH_SECONDS, SitePath

_PINGS = 3
_FIRST_BYTES, _GROWTH, _LARGEST_BYTES = 16_000, 4, 16_000_000
_PLANNED_SECONDS = 0.6 * PATH_SECONDS
"""The probe is killed at its limit, so it asks for no answer that should end later than this."""
_CAPPED_SECONDS = 0.5
"""Under a cap on the load, no answer holds more than the cap allows in this time."""
_AMPLE_SECONDS, _AMPLE_ROUND_TRIPS, _AMPLE_BYTES = 0.2, 8, 250_000
"""Answers stop growing once one takes this long to arrive, and fills many packets."""
_LEAST_SECONDS, _LEAST_ROUND_TRIPS = 0.05, 3
"""An answer that arrives in less time may be a burst, and shows no sustained rate."""
_NOISE_BYTES = 1 << 20
"""Random bytes are slow to make, and zlib finds no repeat that lies this far back."""
_PIECES = 64
"""An answer is received and timed in this many pieces."""
_RAMP_SHARE = 1 / 3
"""TCP may still be speeding up during this first part of an answer, which is left out."""
_SMALLEST_WINDOW_BYTES = 20_000
"""Even the 32 KiB buffers of old MDSplus move more than this in a round trip."""
_ALIKE = 0.15
"""Two rates that differ by less than this share count as the same."""
_ALIKE_UNDER_LOSS = 0.04
"""Loss makes rates wander, so that they are often alike by chance. A full path's are very alike."""
_JITTER_SECONDS = 0.005
"""A handshake that takes two round trips and this much more has waited in a queue."""

_Pieces = list[tuple[float, int]]
"""When each piece of an answer arrived, and its size."""


@dataclass(frozen=True)
class Arrival:
    pieces: _Pieces
    """The first is the header, which counts as no bytes."""
    cpu_s: float = 0
    """What receiving it cost us."""
    met_loss: bool = False

    @property
    def began(self) -> float:
        return self.pieces[0][0]

    @property
    def ended(self) -> float:
        return self.pieces[-1][0]

    @property
    def seconds(self) -> float:
        return self.ended - self.began


def measure_path(
    server: str, most_bytes_per_s: float | None, connect_interval_s: float, engine: Engine | None
) -> SitePath:
    """Gives what it has learnt so far if the server hangs up, stalls or has no second slot."""
    path, budget = SitePath(), _Budget(most_bytes_per_s)
    with ExitStack() as cleanup, suppress(OSError, MdsbenchError), ThreadPoolExecutor(2) as threads:

        def connect() -> _Source:
            return cleanup.enter_context(closing(_Source(server)))

        first = connect()
        answer_s = min(first.ping() for _ in range(_PINGS))
        round_trip_s = min(first.login.round_trip_s(), answer_s)
        path = SitePath(round_trip_s, answer_s=answer_s)
        size, alone, overall_rate = _ramp_up(first, round_trip_s, budget)
        path = replace(path, bytes_per_s=overall_rate, is_lower_bound=True)
        if alone.seconds < _least_seconds(round_trip_s) or size < _FIRST_BYTES:
            return path
        path = judged(path, alone)

        budget.pay(first.cost(size), least_wait_s=connect_interval_s)
        joining: list[Future[_Source]] = []
        first.fetch(size, once_under_way=lambda: joining.append(threads.submit(connect)))
        second = joining[0].result()
        if 2 * round_trip_s + _JITTER_SECONDS < second.login.handshake_s < math.inf:
            return replace(path, is_lower_bound=False)

        budget.pay(second.cost(size))
        second.fetch(size)  # A connection that has not opened its window could not compete.
        budget.pay(first.cost(size))
        together = threads.map(lambda source: source.fetch(size // 2), (first, second))
        path = judged(path, alone, *together)
    return path


def judged(path: SitePath, alone: Arrival, *together: Arrival) -> SitePath:
    """The path with its rate, from one answer that came alone and two that came at once."""
    round_trip_s = path.round_trip_s or 0
    single = _steady_rate(alone.pieces)
    window_bytes = single * round_trip_s
    may_be_the_window = window_bytes > _SMALLEST_WINDOW_BYTES
    at_least = replace(path, bytes_per_s=single, is_lower_bound=True, window_bytes=None)
    if alone.cpu_s > alone.seconds / 2:
        return at_least  # Our own CPU may have set the rate.
    first, second = _rates_side_by_side(together, round_trip_s) if together else (0, 0)
    total = first + second
    if any(each.met_loss for each in (alone, *together)):
        if abs(total - single) < _ALIKE_UNDER_LOSS * single:
            return replace(at_least, is_lower_bound=False)
        # Data that waited for a lost packet comes in a burst, so the lower rate is the safe one.
        return replace(at_least, bytes_per_s=min(single, total or single))
    if min(first, second) <= _ALIKE * total:
        # The two never competed, as with a server that sends one answer at a time.
        return replace(at_least, is_lower_bound=may_be_the_window)
    if total < (1 - _ALIKE) * single:
        return replace(at_least, bytes_per_s=total)  # The first was a burst, or the path varies.
    if total < (1 + _ALIKE) * single and total - single < second / 2:
        return replace(at_least, is_lower_bound=False)
    # A first connection that has sped up since was still opening its window, and not held by it.
    is_held = may_be_the_window and first < (1 + _ALIKE) * single
    return replace(
        path,
        bytes_per_s=total,
        is_lower_bound=total - single > second / 2,
        window_bytes=window_bytes if is_held else None,
    )


def _steady_rate(pieces: _Pieces) -> float:
    """The median of many slopes, which a stall or a lost packet hardly moves."""
    times, sizes = np.array(pieces[int(_RAMP_SHARE * len(pieces)) :]).T
    arrived, apart = np.cumsum(sizes), len(times) // 2
    seconds = np.maximum(times[apart:] - times[:-apart], 1e-9)
    return float(np.median((arrived[apart:] - arrived[:-apart]) / seconds))


def _rates_side_by_side(pair: Sequence[Arrival], round_trip_s: float) -> tuple[float, float]:
    """Each connection's rate while both answers were arriving, or zeros if that was too brief."""
    start, end = max(each.began for each in pair), min(each.ended for each in pair)
    first, second = ([p for p in each.pieces if start <= p[0] <= end] for each in pair)
    if end - start < _least_seconds(round_trip_s) or len(first + second) < _PIECES / 2:
        return 0, 0
    total, share = _steady_rate(sorted(first + second)), len(first) / len(first + second)
    return total * share, total * (1 - share)


def _least_seconds(round_trip_s: float) -> float:
    return max(_LEAST_SECONDS, _LEAST_ROUND_TRIPS * round_trip_s)


class _Budget:
    """The bytes and the time that the probe has left, and the user's cap on its load."""

    def __init__(self, most_bytes_per_s: float | None) -> None:
        self._cap = most_bytes_per_s or math.inf
        self._began, self._spent = time.monotonic(), 0

    def pay(self, size: int, least_wait_s: float = 0) -> None:
        """Waits until the cap allows these bytes."""
        self._spent += size
        time.sleep(max(least_wait_s, self._began + self._spent / self._cap - time.monotonic()))

    def most_bytes(self, bytes_per_s: float) -> float:
        """The most that the next answer may cost, leaving room for three more of its size."""
        seconds = self._began + _PLANNED_SECONDS - time.monotonic()
        in_time = seconds / (1 / bytes_per_s + 1 / self._cap)
        return min(min(in_time, PATH_BYTES - self._spent) / 4, self._cap * _CAPPED_SECONDS)


def _ramp_up(source: "_Source", round_trip_s: float, budget: _Budget) -> tuple[int, Arrival, float]:
    """The last answer's size and arrival, and its rate as counted from the request."""
    ample_s = max(_AMPLE_SECONDS, _AMPLE_ROUND_TRIPS * round_trip_s)
    size = max(1, int(min(_FIRST_BYTES, budget.most_bytes(1e9) / source.cost(1))))
    while True:
        budget.pay(source.cost(size))
        asked = time.monotonic()
        arrival = source.fetch(size)
        rate = size / (arrival.ended - asked)
        larger = min(
            _GROWTH * size,
            _LARGEST_BYTES,
            max(1.25 * size * ample_s / max(arrival.seconds, 1e-6), _AMPLE_BYTES),
            budget.most_bytes(source.cost(1) * rate) / source.cost(1),
        )
        # On a very fast path, even the largest answer would be too brief to show more.
        is_futile = size >= _LARGEST_BYTES / _GROWTH and _GROWTH * arrival.seconds < _LEAST_SECONDS
        if larger < 1.3 * size or is_futile:
            return size, arrival, rate
        size = int(larger)


class _Source:
    """A connection on which the server sends as many random bytes as we ask for.

    mdsip reads them from /dev/urandom as it would from a tree's file. A server that opens no such
    file, like the builtin one, echoes an argument instead. Neither leaves anything behind.
    """

    def __init__(self, server: str) -> None:
        self.login = Login(server)
        self._message_ids = itertools.cycle(range(1, 256))
        try:
            self._handle = self.login.open_file("/dev/urandom")
        except OSError:
            self.login.close()
            raise

    def cost(self, size: int) -> int:
        """The bytes that cross the path for an answer of this size."""
        return 2 * size if self._handle is None else size

    def ping(self) -> float:
        asked = time.monotonic()
        return self.fetch(1).ended - asked

    def fetch(self, size: int, once_under_way: Callable[[], None] | None = None) -> Arrival:
        out_of_order = self.login.out_of_order()
        self.login.send(*self._request(size))
        length = self.login.receive_header().payload_bytes
        if not size / 2 <= length <= size:
            raise ConnectionError(f"the server sent {length} bytes for {size}")
        pieces, cpu_began = [(time.monotonic(), 0)], time.thread_time()
        space, left = memoryview(bytearray(length // _PIECES + 1)), length
        while left:
            count = self.login.receive_into(space[:left])
            pieces.append((time.monotonic(), count))
            left -= count
            if once_under_way and left <= (1 - _RAMP_SHARE) * length:
                once_under_way()
                once_under_way = None
        cpu_s = time.thread_time() - cpu_began
        return Arrival(pieces, cpu_s, met_loss=self.login.out_of_order() > out_of_order)

    def close(self) -> None:
        # `mdsip -m` would keep the file open after the connection has gone.
        with closing(self.login), suppress(OSError):
            if self._handle is not None:
                self.login.close_file(self._handle)

    def _request(self, size: int) -> list[Message]:
        if self._handle is not None:
            return [Message(position=Io.READ, dims=(0, self._handle, size))]
        message_id = next(self._message_ids)
        noise = np.resize(np.frombuffer(os.urandom(min(size, _NOISE_BYTES)), "u1"), size)
        parts = [framing.from_value(x, 0) for x in ("$", noise)]
        return [
            part._replace(nargs=2, position=position, message_id=message_id)
            for position, part in enumerate(parts)
        ]
