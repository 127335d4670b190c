"""Reading a tree's datafile from afar, in few round trips and within a ration of time."""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from mdsbench.clients.tree_files import OpenFile

Extent = tuple[int, int]
"""An offset and a size."""

_ASSUMED_BYTES_PER_S = 12.5e6
_SMALLEST_BLOCK_BYTES, _LARGEST_BLOCK_BYTES = 2**13, 2**20
_KEPT_BLOCKS = 16
"""A shot may have hundreds of trees, and each keeps this many."""


class TimeIsUpError(Exception):
    """What was learnt until then stands."""


@dataclass
class Ration:
    """How long and how fast the files may be read."""

    until: float = math.inf
    """On the monotonic clock."""
    bytes_per_s: float = math.inf
    sizes: list[int] = field(default_factory=list)
    """What each read has spent of it, or of a part of it."""

    @property
    def left_s(self) -> float:
        return self.until - time.monotonic()

    def part(self, share: float) -> "Ration":
        """A share of the time that is left."""
        return Ration(time.monotonic() + share * self.left_s, self.bytes_per_s, self.sizes)

    def spend(self, size: int = 0) -> None:
        self.sizes += [size] * bool(size)
        if self.left_s <= (seconds := size / self.bytes_per_s):
            raise TimeIsUpError
        if seconds:
            time.sleep(seconds)


class BlockReader:
    """mdsip discards a request that arrives before its last answer, so each read is a round trip.

    This therefore reads whole blocks, of as much as could arrive in one round trip, and keeps them.
    """

    def __init__(self, file: OpenFile) -> None:
        self._file, self._blocks = file, dict[int, bytes]()
        self.ration = Ration()
        began = time.monotonic()
        self.size = file.size()
        in_a_round_trip = round((time.monotonic() - began) * _ASSUMED_BYTES_PER_S)
        self._block_bytes = min(_LARGEST_BLOCK_BYTES, max(_SMALLEST_BLOCK_BYTES, in_a_round_trip))

    def read(self, offset: int, size: int) -> bytes:
        """Fewer bytes come back if the file ends first."""
        length = self._block_bytes
        numbers = range(offset // length, (min(offset + size, self.size) - 1) // length + 1)
        if missing := [each for each in numbers if each not in self._blocks]:
            wanted = min((missing[-1] + 1) * length, self.size) - missing[0] * length
            self.ration.spend(wanted)
            data = self._file.read(missing[0] * length, wanted)
            for n in range(missing[0], missing[-1] + 1):
                self._blocks[n] = bytes(data[(n - missing[0]) * length :][:length])
        start = offset % length
        if len(numbers) == 1:
            found = self._blocks[numbers[0]][start : start + size]
        else:
            found = b"".join(self._blocks[each] for each in numbers)[start : start + size]
        while len(self._blocks) > _KEPT_BLOCKS:
            del self._blocks[next(iter(self._blocks))]
        return found


def joined(extents: Iterable[Extent]) -> list[Extent]:
    """The extents in order, with those that overlap or touch made one."""
    found: list[Extent] = []
    for at, size in sorted(extents):
        if found and at <= sum(found[-1]):
            start, length = found.pop()
            at, size = start, max(length, at + size - start)
        found.append((at, size))
    return found
