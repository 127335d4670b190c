"""One TCP connection's segments, put back in order and on the client's clock."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from dpkt.tcp import TH_ACK, TH_FIN, TH_RST, TH_SYN

from mdsbench.recording.capture.packets import Segment

_PATIENCE_NS = 10**8
"""A capture may hold a packet a little later than the one that acknowledges it."""
_BYTES_OF_A_PIECE = 300


class Piece(NamedTuple):
    """A part of one side's stream. It is `size` bytes that are missing, if it has no data."""

    at: int
    size: int
    time_ns: int
    after: int
    """How much of the other side's stream its sender had received."""
    data: bytes = b""
    ending: int = 0
    """TH_FIN or TH_RST, if it ends the stream."""


@dataclass
class Side:
    first: int | None = None
    """The sequence number of its first byte. Its places count from there, and never wrap."""
    given: int = 0
    seen: int = 0
    acknowledged: int = 0
    waiting: list[Piece] = field(default_factory=list)
    timed: tuple[int, int] | None = None
    """A place and when it passed, until the other side acknowledges it."""
    echo_ns: int | None = None
    """The shortest round trip from the point of capture to this side."""

    def place_of(self, number: int) -> int:
        return self.seen + (number - (self.first or 0) - self.seen + 2**31) % 2**32 - 2**31


class Stream:
    def __init__(self) -> None:
        self.client, self.server = Side(), Side()
        self.held_bytes = 0

    @property
    def one_way_ns(self) -> int:
        """From the point of capture to the client."""
        return (self.client.echo_ns or 0) // 2

    def add(self, segment: Segment, is_from_client: bool) -> None:
        own, other = (self.client, self.server) if is_from_client else (self.server, self.client)
        time_ns, flags = segment.time_ns, segment.flags
        if own.first is None:
            own.first = segment.sequence + bool(flags & TH_SYN)
            own.timed = (0, time_ns) if flags & TH_SYN else None
        if flags & TH_ACK and other.first is None:
            other.first = segment.acknowledged
        after = other.place_of(segment.acknowledged) if flags & TH_ACK else 0
        other.acknowledged = max(other.acknowledged, after)
        if flags & TH_ACK and other.timed and after >= other.timed[0]:
            echo_ns, other.timed = max(time_ns - other.timed[1], 0), None
            own.echo_ns = echo_ns if own.echo_ns is None else min(own.echo_ns, echo_ns)
        at, data = own.place_of(segment.sequence + bool(flags & TH_SYN)), segment.data
        end = at + segment.size
        if end > own.seen and segment.size:
            own.seen, own.timed = end, (end, time_ns)
        pieces = [Piece(at, len(data), time_ns, after, data)] if data else []
        if segment.size > len(data):
            pieces.append(Piece(at + len(data), segment.size - len(data), time_ns, after))
        if ending := flags & TH_RST or flags & TH_FIN:
            pieces.append(Piece(end, 0, time_ns, after, ending=ending))
            own.timed = None
        for piece in pieces:
            heapq.heappush(own.waiting, piece)
            self.held_bytes += len(piece.data) + _BYTES_OF_A_PIECE

    def pieces(self, now_ns: int, is_forced: bool = False) -> Iterator[tuple[bool, Piece]]:
        """What is now in order, each with whether the client sent it.

        Bytes are given up once they are known to have arrived unseen, or if that `is_forced`.
        """
        while found := self._next() or self._hole(now_ns, is_forced):
            side, piece = found
            known, side.given = side.given - piece.at, max(side.given, piece.at + piece.size)
            if known < piece.size or piece.ending:
                rest = piece._replace(size=max(piece.size - known, 0), data=piece.data[known:])
                yield side is self.client, rest
            side.given += piece.ending == TH_FIN and not known  # A FIN takes up a number.

    def _next(self) -> tuple[Side, Piece] | None:
        for own, other in ((self.client, self.server), (self.server, self.client)):
            if (
                own.waiting
                and own.waiting[0].at <= own.given
                and own.waiting[0].after <= other.given
            ):
                return own, self._take(own)
        return None

    def _take(self, side: Side) -> Piece:
        self.held_bytes -= len(side.waiting[0].data) + _BYTES_OF_A_PIECE
        return heapq.heappop(side.waiting)

    def _hole(self, now_ns: int, is_forced: bool) -> tuple[Side, Piece] | None:
        heads = [(side.waiting[0], side) for side in (self.client, self.server) if side.waiting]
        if not heads:
            return None
        # Of two pieces, the earlier is the one that the other's sender had received.
        head, side = heads[-1] if heads[0][0].after > heads[-1][0].at else heads[0]
        other = self.server if side is self.client else self.client
        lacking, until = (side, head.at) if head.at > side.given else (other, head.after)
        is_overdue = lacking.acknowledged > lacking.given and now_ns > head.time_ns + _PATIENCE_NS
        if not (is_forced or is_overdue):
            return None
        if lacking.waiting and lacking.waiting[0].at <= lacking.given:
            return lacking, self._take(lacking)  # Each waits for the other, as no real two do.
        until = min([until, *(each.at for each in lacking.waiting[:1])])
        return lacking, Piece(lacking.given, until - lacking.given, head.time_ns, 0)
