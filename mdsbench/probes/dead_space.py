"""The parts of a datafile that no node uses, and the nodes whose earlier records lie there."""

from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

from mdsbench.builtin import layout
from mdsbench.probes.reading import Reading, Span, joined

_LEAST_BYTES, _MOST_GAPS = 30_000, 200
_MOST_RECORDS = 40
"""Each dead record takes a round trip, so the rest of a longer gap is shared out like these."""
_PIECES_AHEAD = 64
_STRIDE = layout.PIECE.size + layout.PIECE_PAYLOAD


def gaps_between(extents: Iterable[Span], file_bytes: int) -> list[Span]:
    used = [(0, 0), *joined(extents), (file_bytes, 0)]
    return [(a + size, b - a - size) for (a, size), (b, _) in pairwise(used) if b > a + size]


def owners_of(gaps: list[Span], nodes: int, dead: Counter[int]) -> list[Reading[None]]:
    """Readings that add the larger gaps to `dead`, by the number of the node that left them."""
    largest = sorted(gaps, key=lambda gap: -gap[1])[:_MOST_GAPS]
    return [_follow(at, size, nodes, dead) for at, size in largest if size >= _LEAST_BYTES]


def _follow(start: int, size: int, nodes: int, dead: Counter[int]) -> Reading[None]:
    """Each piece of a record begins with its size and its node, and all but the last are full."""
    at, end, seen = start, start + size, Counter[int]()
    for _ in range(_MOST_RECORDS):
        places = range(at, end - layout.PIECE.size, _STRIDE)[:_PIECES_AHEAD]
        if not places:
            break
        for header in (yield [(place, layout.PIECE.size) for place in places]):
            length, nid, *_ = layout.PIECE.unpack(bytes(header).ljust(layout.PIECE.size, b"\0"))
            if not (0 <= nid < nodes and layout.PIECE.size < length + 2 <= min(_STRIDE, end - at)):
                dead.update(seen)  # Segments lie here, and they do not name their node.
                return
            seen[nid] += length + 2
            at += length + 2
            if length + 2 < _STRIDE:
                break
    dead.update({nid: round(each * size / seen.total()) for nid, each in seen.items()})
