"""What a stored record holds, refers to and calls. Its arrays are passed over, not fetched."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from mdsthin.internals.opcbuiltins import OPCODE_MAP

from mdsbench.builtin import layout, limits
from mdsbench.builtin.descriptors import Dtype, Opcode, decode_text
from mdsbench.builtin.serial import GZIP, Class
from mdsbench.model.survey import Kind
from mdsbench.probes.reading import BlockReader, Extent

_HEAD = struct.Struct("<HBBI2xBBI")
"""Element size, dtype, class and the data's offset; for an array, its flags, rank and bytes."""
_HAS_EXTENTS = 0x40
_WINDOW_BYTES = 512
_FUNCTIONS: dict[int, str] = {opcode: name.lower() for name, opcode in OPCODE_MAP.items()}
_WRAPPERS = (Dtype.PARAMETER, Dtype.WITH_UNITS, Dtype.WITH_ERROR)
_SCALARS: dict[int, Kind] = {
    Dtype.MISSING: Kind.EMPTY,
    Dtype.TEXT: Kind.TEXT,
    Dtype.IDENT: Kind.SET_UP,
}
_AXES = (Dtype.DIMENSION, Dtype.WINDOW, Dtype.SLOPE, Dtype.RANGE)


class UnreadableError(Exception):
    """A record cannot be looked through. The text says why, as in "is damaged"."""


class Place(NamedTuple):
    """Where a serialized descriptor, or another block, lies in a datafile."""

    file: BlockReader
    offset: int
    size: int
    is_in_pieces: bool = False

    @property
    def extent(self) -> Extent:
        """All that it takes of the datafile."""
        if not self.is_in_pieces:
            return self.offset, self.size
        pieces = -(-self.size // layout.PIECE_PAYLOAD)
        start = self.offset - (pieces - 1) * (layout.PIECE.size + layout.PIECE_PAYLOAD)
        return start, self.size + pieces * layout.PIECE.size

    def read(self, at: int, size: int) -> bytes:
        if min(at, self.extent[0]) < 0 or at + size > self.size:
            raise UnreadableError("is damaged")
        data = b"".join(self.file.read(*each) for each in self._parts(at, size))
        if len(data) < size:
            raise UnreadableError("lies beyond the end of its datafile")
        return data

    def _parts(self, at: int, size: int) -> Iterator[Extent]:
        """Where these bytes of it are. Pieces lie last first, and only the first is short."""
        if not self.is_in_pieces:
            yield self.offset + at, size
            return
        whole, header, end = layout.PIECE_PAYLOAD, layout.PIECE.size, at + size
        while at < end:
            piece, within = divmod(at + -self.size % whole, whole)
            length = min(whole - within, end - at)
            yield (
                self.offset - piece * (header + whole) + header + (within if piece else at),
                length,
            )
            at += length


class StoredArray(NamedTuple):
    place: Place
    at: int
    stored_bytes: int
    """Where its elements, or its compressed stream, are within that place."""
    dtype: int
    shape: tuple[int, ...]
    bytes: int
    method: str = ""
    """It is "delta" or "gzip" for an array that is compressed."""


@dataclass(slots=True)
class Contents:
    """What one node's records were seen to hold."""

    kind: Kind = Kind.EMPTY
    references: list[tuple[int | str, bool]] = field(default_factory=list)
    """Each is a node's number or path, with whether the node's value needs it."""
    calls: frozenset[str] = frozenset()
    arrays: list[StoredArray] = field(default_factory=list)
    """The first is that of the node's values."""
    time_bases: int = 0
    extents: list[Extent] = field(default_factory=list)

    def add_reference(self, dtype: int, data: bytes, is_value: bool = True) -> None:
        target = int.from_bytes(data, "little") if dtype == Dtype.NID else decode_text(data)
        self.references.append((target, is_value))


CALLS_A_LIBRARY = "a shared library"
"""Stands among a node's calls for whatever is not a function with a plain name."""


class Outline:
    """Follows the offsets within one serialized descriptor, and adds what it meets to `found`."""

    def __init__(self, place: Place, found: Contents) -> None:
        self._place, self._found = place, found
        self._window, self._window_at = b"", 0
        self._steps = 0

    def follow(self, at: int = 0, is_value: bool = True, depth: int = 0) -> Kind:
        self._steps += 1
        if depth > limits.DEPTH or self._steps > limits.ITEMS:
            raise UnreadableError("is too deeply nested to look through")
        size, dtype, kind, offset, _, _, total = self._head(at)
        if dtype in (Dtype.NID, Dtype.PATH):
            if kind != Class.SCALAR:
                raise UnreadableError("holds an array of references")
            self._found.add_reference(dtype, (self._read(at + 8, size)), is_value)
            return Kind.REFERENCE
        if kind == Class.SCALAR:
            return scalar_kind(dtype)
        if kind == Class.RECORD:
            return self._record(at, is_value, depth + 1)
        if kind == Class.LIST:
            for slot in filter(None, (self._table(at + offset, total // 4))):
                self.follow(at + slot, is_value, depth + 1)
            return Kind.SET_UP
        if kind not in (Class.ARRAY, Class.COMPRESSED):
            raise UnreadableError("is damaged")
        shape = self._shape(at)
        array = StoredArray(self._place, at + offset, total, dtype, shape, total)
        if kind == Class.COMPRESSED:
            array = self._stream_of(array)
        self._found.arrays.append(array)
        return Kind.ARRAY if total else Kind.EMPTY

    def _record(self, at: int, is_value: bool, depth: int) -> Kind:
        dtype, opcode, slots = self._slots(at)
        if dtype == Dtype.CALL:
            self._found.calls |= {CALLS_A_LIBRARY}
        elif dtype == Dtype.FUNCTION:
            self._found.calls |= {(self._function(opcode, slots))}
        elif dtype not in (Dtype.SIGNAL, *_WRAPPERS, *_AXES):
            if depth > 1:
                raise UnreadableError("holds an action, a device or an opaque value")
            return Kind.SET_UP
        # Of a signal only the value and the raw data are needed, and of a wrapper only the first.
        needed = 2 if dtype == Dtype.SIGNAL else 1 if dtype in _WRAPPERS else len(slots)
        kinds = [self.follow(s, is_value and n < needed, depth) for n, s in enumerate(slots) if s]
        if dtype == Dtype.SIGNAL:
            self._found.time_bases = sum(map(bool, slots[2:]))
            return Kind.SIGNAL
        if dtype in _WRAPPERS:
            return kinds[0] if slots and slots[0] else Kind.EMPTY
        return Kind.SET_UP if dtype in _AXES else Kind.EXPRESSION

    def _function(self, opcode: int, slots: Sequence[int]) -> str:
        library, name, *_ = [*slots, 0, 0]
        if opcode == Opcode.EXT_FUNCTION:
            if library and (self._head(library))[1] != Dtype.MISSING:
                return CALLS_A_LIBRARY
            return ((self._text(name)) or CALLS_A_LIBRARY).lower()
        # TDI takes an assignment to a text for the definition of a Python function.
        if opcode == Opcode.EQUALS and library and (self._head(library))[1] == Dtype.TEXT:
            return "pyfun"
        return _FUNCTIONS.get(opcode, CALLS_A_LIBRARY)

    def _stream_of(self, array: StoredArray) -> StoredArray:
        _, opcode, slots = self._slots(array.at)
        if opcode != Opcode.DECOMPRESS or len(slots) != 4 or not slots[3]:
            raise UnreadableError("is compressed in an unknown way")
        method = (self._text(slots[0])), (self._text(slots[1]))
        if method not in (("", ""), GZIP):
            self._found.calls |= {CALLS_A_LIBRARY}
        _, _, _, offset, _, _, size = self._head(slots[3])
        name = "gzip" if method == GZIP else "delta"
        return array._replace(at=slots[3] + offset, stored_bytes=size, method=name)

    def _slots(self, at: int) -> tuple[int, int, list[int]]:
        """A record's dtype and opcode, and where each of its slots is, or 0 for an empty one."""
        size, dtype, _, offset, *_ = self._head(at)
        table = self._table(at + 12, (self._read(at + 8, 1))[0])
        own = (self._read(at + offset, 2)) if size >= 2 else b""
        return dtype, int.from_bytes(own, "little"), [slot and at + slot for slot in table]

    def _table(self, at: int, count: int) -> tuple[int, ...]:
        return struct.unpack(f"<{count}I", (self._read(at, 4 * count)))

    def _shape(self, at: int) -> tuple[int, ...]:
        size, _, _, _, flags, rank, total = self._head(at)
        if flags & _HAS_EXTENTS:
            return (self._table(at + 20, rank))[::-1]
        return (total // max(1, size),)

    def _text(self, at: int) -> str:
        """The text in a slot. It is empty if the slot holds anything else."""
        size, dtype, kind, *_ = self._head(at)
        is_text = at and (dtype, kind) == (Dtype.TEXT, Class.SCALAR)
        return decode_text(self._read(at + 8, size)).strip() if is_text else ""

    def _head(self, at: int) -> tuple[int, ...]:
        head = self._read(at, max(8, min(_HEAD.size, self._place.size - at)))
        return _HEAD.unpack(head.ljust(_HEAD.size, b"\0"))

    def _read(self, at: int, size: int) -> bytes:
        if size and not 0 <= at - self._window_at <= len(self._window) - size:
            ahead = max(size, min(_WINDOW_BYTES, self._place.size - at))
            self._window, self._window_at = (self._place.read(at, ahead)), at
        return self._window[at - self._window_at : at - self._window_at + size]


def scalar_kind(dtype: int) -> Kind:
    return _SCALARS.get(dtype, Kind.NUMBER)
