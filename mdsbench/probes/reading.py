"""Many small readings of one file, made side by side so that they share their round trips.

A reading is a generator. It yields the parts of the file that it needs next, and is sent their
bytes.
"""

import math
import time
from bisect import bisect_right
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from mdsbench.clients.tree_files import OpenFile

T = TypeVar("T")
Span = tuple[int, int]
"""An offset and a size."""
Reading = Generator[list[Span], list[memoryview], T]

_GAP_BYTES = 2048
"""Fetching this much between two spans costs less than another request."""
_REQUEST_BYTES, _TRIP_BYTES, _TRIP_REQUESTS = 2**20, 2**22, 400


class TimeIsUpError(Exception):
    """What was learnt until then stands."""


@dataclass
class Ration:
    """How long and how fast the files may be read."""

    until: float = math.inf
    """On the monotonic clock."""
    bytes_per_s: float = math.inf

    @property
    def left_s(self) -> float:
        return self.until - time.monotonic()

    def part(self, share: float) -> "Ration":
        """A share of the time that is left."""
        return Ration(time.monotonic() + share * self.left_s, self.bytes_per_s)

    def spend(self, size: int) -> None:
        if self.left_s <= size / self.bytes_per_s:
            raise TimeIsUpError
        time.sleep(size / self.bytes_per_s)


def read_together(file: OpenFile, readings: Iterable[Reading[None]], ration: Ration) -> None:
    waiting = []
    for reading in readings:
        with suppress(StopIteration):
            waiting.append((reading, next(reading)))
    while waiting:
        blocks = dict(fetch(file, (span for _, spans in waiting for span in spans), ration))
        starts, answered, waiting = list(blocks), waiting, []
        for reading, spans in answered:
            pieces = []
            for at, size in spans:
                start = starts[bisect_right(starts, at) - 1]
                pieces.append(blocks[start][at - start : at - start + size])
            with suppress(StopIteration):
                waiting.append((reading, reading.send(pieces)))


def fetch(
    file: OpenFile, spans: Iterable[Span], ration: Ration
) -> Iterator[tuple[int, memoryview]]:
    """Blocks that cover the spans, each after its offset, in the order of the file."""
    trip: list[Span] = []
    size = 0
    for span in [*joined(spans, _GAP_BYTES, _REQUEST_BYTES), None]:
        if trip and (not span or size >= _TRIP_BYTES or len(trip) == _TRIP_REQUESTS):
            ration.spend(size)
            yield from zip((at for at, _ in trip), file.read_each(trip), strict=True)
            trip, size = [], 0
        if span:
            trip.append(span)
            size += span[1]


def joined(spans: Iterable[Span], gap: int = 0, most: float = math.inf) -> list[Span]:
    """The spans in order, with those that overlap or nearly touch made one."""
    found: list[Span] = []
    for at, size in sorted(spans):
        start, length = found[-1] if found else (-math.inf, 0)
        if at < start + length or (at <= start + length + gap and at + size - start <= most):
            found[-1] = found[-1][0], max(length, at + size - found[-1][0])
        else:
            found.append((at, size))
    return found
