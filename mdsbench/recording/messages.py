"""The mdsip messages within a recording's events, and the round trips that they make up."""

import struct
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mdsbench.builtin import BuiltinError, codec, framing, serial
from mdsbench.builtin.descriptors import Descriptor, Dtype, Value, decode_text
from mdsbench.model.recording import Request, RequestKind
from mdsbench.model.statuses import status_in_words
from mdsbench.recording import limits
from mdsbench.recording.events import Event

HEADER_BYTES = framing.HEADER.size
_COMPRESSED, _BIG_ENDIAN = 0x20, 0x80
_LARGE_BYTES = 2**16
_EVENT = 99
_COMPLEX = {12: "<c8", 13: "<c16"}


class Seen(NamedTuple):
    """A message, with as much of its payload as the recording kept."""

    event: Event
    header: tuple[int, ...]
    wire_bytes: int
    status: int
    nargs: int
    position: int
    kept: bytes

    @classmethod
    def of(cls, event: Event) -> "Seen":
        header = framing.HEADER.unpack_from(event.body.ljust(HEADER_BYTES, b"\0"))
        size, status, _, nargs, position = header[:5]
        return cls(event, header, size, status, nargs, position, event.body[HEADER_BYTES:])

    @property
    def is_io(self) -> bool:
        return not self.nargs and self.position > 0

    @property
    def is_an_event(self) -> bool:
        """Whether it tells of an event, which it may do at any time."""
        return self.header[6] == _EVENT

    @property
    def number(self) -> int:
        """The messages of one expression have the same, and its answer echoes it."""
        return self.header[5]

    @property
    def has_no_value(self) -> bool:
        return self.header[6] == Dtype.MISSING and self.wire_bytes == HEADER_BYTES

    @property
    def shape(self) -> tuple[int, ...]:
        """That of its array, with the slowest dimension first."""
        return self.header[9 : 9 + self.header[8]][::-1]

    @property
    def words(self) -> tuple[int, ...]:
        """The arguments of a request for a file."""
        return self.header[10:]

    @property
    def payload_bytes(self) -> int:
        """The size of its payload before the wire's compression."""
        size = self._integer("I", self.kept) if self.header[7] & _COMPRESSED else None
        return max((size or self.wire_bytes) - HEADER_BYTES, 0)

    def payload(self, limit: int = limits.REQUEST_BYTES) -> bytes | None:
        """The message's payload, inflated. It is None unless all of it was kept."""
        is_compressed = self.header[7] & _COMPRESSED
        if self.payload_bytes > limit:
            return None
        if len(self.kept) != self.wire_bytes - HEADER_BYTES:
            # The library keeps a request inflated if it has taken a login out of it.
            is_inflated = is_compressed and len(self.kept) == 4 + self.payload_bytes
            return self.kept[4:] if is_inflated else None
        if not is_compressed:
            return self.kept
        try:
            return bytes(codec.inflate(memoryview(self.kept)[4:], self.payload_bytes))
        except BuiltinError:
            return None

    def text(self) -> str:
        return decode_text(self.payload() or b"")

    def integer(self, at: int = 0) -> int | None:
        return self._integer("i", (self.payload() or b"")[at:])

    def value(self) -> Descriptor:
        """The message's value. It is None if it was not kept, or is of a type we cannot read."""
        payload = self.payload()
        if payload is None:
            return None
        _, _, length, _, _, _, dtype, flags, rank, *dims = self.header
        found: Value
        try:
            if dtype == Dtype.SERIALIZED:
                return serial.unpack(payload)
            if dtype == Dtype.TEXT and rank:
                return np.frombuffer(payload, f"S{length}").reshape(dims[:rank][::-1])
            if dtype in _COMPLEX:
                found = np.frombuffer(payload, _COMPLEX[dtype]).reshape(dims[:rank][::-1])[()]
            else:
                message = framing.Message(dtype=dtype, dims=tuple(dims[:rank]), payload=payload)
                found = framing.to_value(message)
        except (BuiltinError, ValueError):
            return None
        return found.byteswap() if flags & _BIG_ENDIAN and not isinstance(found, str) else found

    def _integer(self, code: str, data: bytes) -> int | None:
        order = ">" if self.header[7] & _BIG_ENDIAN else "<"
        return int(struct.unpack_from(order + code, data)[0]) if len(data) >= 4 else None


@dataclass(slots=True)
class Exchange:
    """The messages of one request, and its answer if one came."""

    sent: list[Seen]
    answer: Seen | None = None
    given_up: float = 0.0
    """When the program stopped waiting, if no answer came."""
    stray_bytes: int = 0
    """Late answers to earlier requests, which the program had given up."""

    def as_request(self, kind: RequestKind) -> Request:
        """A request with this exchange's times and sizes."""
        first, last, answer = self.sent[0].event, self.sent[-1].event, self.answer
        request = Request(kind, first.started, first.started, first.thread)
        request.sent_bytes = sum(each.wire_bytes for each in self.sent)
        if answer is None:
            request.status, request.round_trips, request.error = None, 0, "no answer"
            request.ended = max(self.given_up, last.ended, first.started)
        else:
            request.status, request.fingerprint = answer.status, answer.event.fingerprint
            request.received_bytes, request.answer_bytes = answer.wire_bytes, answer.payload_bytes
            request.ended = max(answer.event.ended, first.started)
            request.transfer_s = min(answer.event.ended - answer.event.started, request.seconds)
            if request.failed:
                request.error = answer.text() or status_in_words(answer.status)
        if request.sent_bytes > _LARGE_BYTES:
            leaving_s = max(last.ended - first.started, 0)
            request.transfer_s = min(request.transfer_s + leaving_s, request.seconds)
        request.waiting_s = request.seconds
        request.received_bytes += self.stray_bytes
        return request
