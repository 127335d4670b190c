"""The parts of a datafile that no node uses, and the nodes whose earlier records lie there."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise

from mdsbench.builtin import layout
from mdsbench.probes.reading import BlockReader, Extent, TimeIsUpError, joined

_LEAST_BYTES, _MOST_GAPS = 30_000, 200
_MOST_PIECES = 1000
"""Each piece may take a round trip, so the rest of a longer gap is shared out like these."""


def gaps_between(extents: Iterable[Extent], file_bytes: int) -> list[Extent]:
    used = [(0, 0), *joined(extents), (file_bytes, 0)]
    return [(a + size, b - a - size) for (a, size), (b, _) in pairwise(used) if b > a + size]


def owners_of(gaps: list[Extent], file: BlockReader, nodes: int) -> Counter[int]:
    """The bytes of the larger gaps, by the number of the node that left them."""
    dead = Counter[int]()
    with suppress(TimeIsUpError):
        for at, size in sorted(gaps, key=lambda gap: -gap[1])[:_MOST_GAPS]:
            dead.update(_owners(file, at, size, nodes) if size >= _LEAST_BYTES else {})
    return dead


def _owners(file: BlockReader, at: int, size: int, nodes: int) -> dict[int, int]:
    """Each piece of a record begins with its size and its node. Segments name neither."""
    end, seen, header = at + size, Counter[int](), layout.PIECE.size
    for _ in range(_MOST_PIECES):
        length, nid, *_ = layout.PIECE.unpack(file.read(at, header).ljust(header, b"\0"))
        if not (0 <= nid < nodes and header < length + 2 <= end - at):
            return seen
        seen[nid] += length + 2
        at += length + 2
    return {nid: round(each * size / seen.total()) for nid, each in seen.items()}
