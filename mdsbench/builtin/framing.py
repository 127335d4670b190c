"""mdsip messages to and from bytes. No I/O."""

import math
import struct
import zlib
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from . import codec, limits
from .descriptors import NUMPY_TYPES, TYPE_CODES, Dtype, Value, decode_text, encode_text, name_of
from .errors import BuiltinError, Status, too_big, unsupported

HEADER = struct.Struct("<IiHBBBBBB8i")
VERSION = 3  # of the protocol: the first with everything that MDSplus 7's clients use

_IEEE, _COMPRESSED, _BIG_ENDIAN = 0x02, 0x20, 0x80
_WIRE_FLOATS = {52: 10, 53: 11}  # headers label floats differently from stored data
_WIRE_TYPES = NUMPY_TYPES | {wire: NUMPY_TYPES[code] for code, wire in _WIRE_FLOATS.items()}


class Io(IntEnum):
    """Remote I/O opcodes, which travel in `position` when `nargs` is 0."""

    OPEN = 1
    CLOSE = 2
    LSEEK = 3
    READ = 4
    WRITE = 5
    LOCK = 6
    EXISTS = 7
    READ_X = 10
    OPEN_ONE = 12


class Message(NamedTuple):
    status: int = 0
    length: int = 0  # of one element
    nargs: int = 0  # messages in this request
    position: int = 0  # among them, or an Io opcode
    message_id: int = 0
    dtype: int = 0
    dims: tuple[int, ...] = ()  # fastest first, or the arguments of an Io request
    payload: bytes | memoryview = b""


def malformed(detail: str) -> BuiltinError:
    return BuiltinError(Status.MDSplusERROR, f"malformed mdsip message: {detail}")


def encode(message: Message, level: int = 0) -> tuple[bytes, bytes | memoryview]:
    """A message's bytes in two parts, so that the payload need not be copied."""
    *fields, dims, payload = message
    size, flags, prefix = HEADER.size + len(message.payload), _IEEE, b""
    if size > limits.MESSAGE_BYTES:
        raise too_big("the size of a message", limits.MESSAGE_BYTES)
    if level and payload:
        stream = zlib.compress(payload, level)
        # MDSplus sends streams that save 1 to 3 bytes, but fails on receiving them.
        if len(stream) + 4 <= len(payload):
            prefix, payload = size.to_bytes(4, "little"), stream
            size, flags = HEADER.size + 4 + len(stream), flags | _COMPRESSED
    header = HEADER.pack(size, *fields, flags, len(dims), *dims, *[0] * (8 - len(dims)))
    return header + prefix, payload


class Decoder:
    """Write into `space()`, then say how much with `advance()`; a payload is never copied.

    `limit` caps a payload, both as sent and once inflated. After an error the stream is lost.
    """

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._header = memoryview(bytearray(HEADER.size))
        self._target = self._header
        self._filled = 0

    def space(self) -> memoryview:
        """Where the next bytes go. It never reaches into the message that follows."""
        return self._target[self._filled :]

    def advance(self, count: int) -> Message | None:
        """The message that `count` more bytes complete, if they do."""
        self._filled += count
        if self._filled < len(self._target):
            return None
        size, status, length, nargs, position, message_id, dtype, flags, rank, *dims = (
            HEADER.unpack(self._header)
        )
        payload: bytes | memoryview = b""
        if self._target is not self._header:
            payload = self._target
        elif flags & _BIG_ENDIAN:
            raise unsupported("big-endian peers")
        elif rank > limits.RANK:
            raise malformed(f"{rank} dimensions")
        elif size != HEADER.size:
            self._target, self._filled = codec.allocate(self._payload_size(size)), 0
            return None
        self._target, self._filled = self._header, 0
        if flags & _COMPRESSED:
            inflated = self._payload_size(int.from_bytes(payload[:4], "little"))
            payload = codec.inflate(memoryview(payload)[4:], inflated)
        shape = tuple(dims[:rank])
        return Message(status, length, nargs, position, message_id, dtype, shape, payload)

    def _payload_size(self, size: int) -> int:
        if size < HEADER.size:
            raise malformed(f"a length of {size}")
        if size - HEADER.size > self.limit:
            raise too_big("the size of a message", self.limit)
        return size - HEADER.size


def from_value(value: Value | None, status: int = 1) -> Message:
    if value is None:
        return Message(status)
    if isinstance(value, str):
        text = encode_text(value)
        return Message(status, len(text), dtype=Dtype.TEXT, payload=text)
    code = TYPE_CODES[value.dtype]
    payload = codec.bytes_of(value) if isinstance(value, np.ndarray) else value.tobytes()
    dtype = _WIRE_FLOATS.get(code, code)
    return Message(status, value.itemsize, dtype=dtype, dims=value.shape[::-1], payload=payload)


def to_value(message: Message) -> Value:
    if message.dtype == Dtype.TEXT and not message.dims:
        return decode_text(message.payload)
    if message.dtype not in _WIRE_TYPES:
        raise unsupported(f"arguments or arrays of dtype {name_of(Dtype, message.dtype)}")
    dtype, dims = _WIRE_TYPES[message.dtype], message.dims
    if min(dims, default=0) < 0 or math.prod(dims) * dtype.itemsize != len(message.payload):
        raise malformed("its shape and size disagree")
    if math.prod(filter(None, dims)) > limits.MESSAGE_BYTES:  # empty, but numpy would refuse it
        raise malformed(f"a shape of {dims}")
    array = np.frombuffer(message.payload, dtype).reshape(dims[::-1])
    return array if dims else array[()]


def split_offset(offset: int) -> tuple[int, int]:
    """A 64-bit file offset as two of a header's signed words."""
    return struct.unpack("<ii", struct.pack("<q", offset))


def join_offset(low: int, high: int) -> int:
    return high << 32 | low & 0xFFFFFFFF
