"""Descriptors to and from bytes, in the form used by tree files, getObject and getMany."""

import math
import struct
from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np

from . import limits
from .codec import bytes_of
from .descriptors import (
    NUMPY_TYPES,
    TYPE_CODES,
    Compressed,
    Descriptor,
    Dtype,
    Ident,
    Nid,
    NodePath,
    Opcode,
    RecordDescriptor,
    call,
    decode_text,
    encode_text,
    name_of,
)
from .errors import corrupt, too_big, too_deep, unsupported


class Class(IntEnum):
    SCALAR = 1
    ARRAY = 4
    RECORD = 194
    COMPRESSED = 195
    LIST = 196


_HEAD = struct.Struct("<HBBI")  # size of an element, dtype, class, offset of the data
_ARRAY = struct.Struct("<2xBBI")  # flags, rank, bytes of data
_U32 = struct.Struct("<I")
_PLAIN, _HAS_EXTENTS, _HAS_BOUNDS = 0x30, 0x40, 0x80
GZIP = ("libMdsShr", "gunzip")

Parts = list[bytes | memoryview]  # kept apart so that nesting copies no array


def pack(item: Descriptor) -> bytes:
    return b"".join(_pack(item, 0))


def _pack(item: Descriptor, depth: int) -> Parts:
    if depth > limits.DEPTH:
        raise too_deep("a record", limits.DEPTH)
    match item:
        case None:
            return [_HEAD.pack(0, Dtype.MISSING, Class.SCALAR, 0)]
        case str():
            return _pack_scalar(Dtype.TEXT, encode_text(item))
        case Ident(name):
            return _pack_scalar(Dtype.IDENT, encode_text(name))
        case NodePath(path):
            return _pack_scalar(Dtype.PATH, encode_text(path))
        case Nid(number):
            return _pack_scalar(Dtype.NID, _U32.pack(number))
        case np.generic():
            return _pack_scalar(TYPE_CODES[item.dtype], item.tobytes())
        case np.ndarray():
            return [_array_header(item.dtype, item.shape, Class.ARRAY), bytes_of(item)]
        case Compressed():
            header = _array_header(item.dtype, item.shape, Class.COMPRESSED)
            shape = [header[:4] + bytes(4) + header[8:]]
            method = [_pack(name, 0) if item.gzip else [] for name in GZIP]
            stream = _pack(np.frombuffer(item.stream, np.uint8), 0)
            return [header, *_pack_record(call(Opcode.DECOMPRESS), [*method, shape, stream])]
        case RecordDescriptor():
            return _pack_record(item, _pack_each(item.slots, depth))
        case list():
            return _pack_list(Dtype.LIST, _pack_each(item, depth))
        case dict():
            flat = [half for pair in item.items() for half in pair]
            return _pack_list(Dtype.DICTIONARY, _pack_each(flat, depth))


def _pack_each(items: Sequence[Descriptor], depth: int) -> list[Parts]:
    return [[] if item is None else _pack(item, depth + 1) for item in items]


def _pack_scalar(dtype: int, data: bytes) -> Parts:
    return [_HEAD.pack(len(data), dtype, Class.SCALAR, _HEAD.size), data]


def _array_header(dtype: np.dtype[Any], shape: tuple[int, ...], kind: Class) -> bytes:
    rank, flags, size, extents = len(shape), _PLAIN, _HEAD.size + _ARRAY.size, b""
    if rank > 1:
        flags |= _HAS_EXTENTS
        size += 4 + 4 * rank
        extents = struct.pack(f"<{1 + rank}I", size if kind == Class.ARRAY else 0, *shape[::-1])
    head = _HEAD.pack(dtype.itemsize, TYPE_CODES[dtype], kind, size)
    return head + _ARRAY.pack(flags, rank, math.prod(shape) * dtype.itemsize) + extents


def _pack_record(
    record: RecordDescriptor, children: Sequence[Sequence[bytes | memoryview]]
) -> Parts:
    if len(children) > 255:
        raise too_big("the number of operands", 255)
    own = b"" if record.opcode is None else record.opcode.to_bytes(2, "little")
    own_at = 12 + 4 * len(children)
    head = _HEAD.pack(len(own), record.dtype, Class.RECORD, own_at if own else 0)
    table = _offset_table(own_at + len(own), children)
    return [head + _U32.pack(len(children)) + table + own, *(p for c in children for p in c)]


def _pack_list(dtype: Dtype, children: list[Parts]) -> Parts:
    head = _HEAD.pack(4, dtype, Class.LIST, 16) + _ARRAY.pack(_PLAIN, 1, 4 * len(children))
    table = _offset_table(16 + 4 * len(children), children)
    return [head + table, *(part for child in children for part in child)]


def _offset_table(at: int, children: Sequence[Sequence[bytes | memoryview]]) -> bytes:
    offsets = []
    for child in children:
        offsets.append(at if child else 0)
        at += sum(map(len, child))
    if at > limits.MESSAGE_BYTES:
        raise too_big("the size of a record", limits.MESSAGE_BYTES)
    return struct.pack(f"<{len(offsets)}I", *offsets)


def unpack(data: bytes | memoryview) -> Descriptor:
    """The descriptor at the start of `data`. Its arrays are views of `data`, not copies."""
    return _Unpacker(memoryview(data)).descriptor(0)


def unpack_scalar(dtype: int, data: bytes | memoryview) -> Descriptor:
    if dtype == Dtype.MISSING:
        return None
    if dtype == Dtype.TEXT:
        return decode_text(data)
    if dtype == Dtype.IDENT:
        return Ident(decode_text(data))
    if dtype == Dtype.PATH:
        return NodePath(decode_text(data))
    if dtype == Dtype.NID:
        if len(data) != 4:
            raise corrupt(f"a node number of {len(data)} bytes")
        return Nid(int.from_bytes(data, "little"))
    number: np.generic = np.frombuffer(data, _number_type(dtype, len(data)))[0]
    return number


def _number_type(dtype: int, size: int) -> np.dtype[Any]:
    if dtype not in NUMPY_TYPES:
        raise unsupported(f"numbers or arrays of dtype {name_of(Dtype, dtype)}")
    if NUMPY_TYPES[dtype].itemsize != size:
        raise corrupt(f"a {NUMPY_TYPES[dtype]} of {size} bytes")
    return NUMPY_TYPES[dtype]


class _Unpacker:
    """Reads strictly forwards, as MDSplus does, so that no offset can make it loop."""

    def __init__(self, data: memoryview) -> None:
        self._data = data
        self._at = 0
        self._slots = 0

    def descriptor(self, depth: int) -> Descriptor:
        if depth > limits.DEPTH:
            raise too_deep("a record", limits.DEPTH)
        size, dtype, kind, offset = _HEAD.unpack(self._take(_HEAD.size))
        match kind:
            case Class.SCALAR:
                return unpack_scalar(dtype, self._take(size))
            case Class.ARRAY:
                element = _number_type(dtype, size)
                shape = self._shape(size)
                return np.frombuffer(self._take(math.prod(shape) * size), element).reshape(shape)
            case Class.COMPRESSED:
                element = _number_type(dtype, size)
                shape = self._shape(size)
                # With no offset it is the copy of the shape that a compressed array holds.
                return self._compressed(element, shape, depth) if offset else None
            case Class.RECORD:
                present = self._table(self._take(4)[0])
                own = self._take(size)
                opcode = int.from_bytes(own[:2], "little") if own else None
                return RecordDescriptor(dtype, tuple(self._children(present, depth)), opcode)
            case Class.LIST:
                return self._list(dtype, depth)
        raise corrupt(f"a descriptor of unknown class {kind}")

    def _take(self, size: int) -> memoryview:
        start, self._at = self._at, self._at + size
        if self._at > len(self._data):
            raise corrupt("a descriptor is cut short")
        return self._data[start : self._at]

    def _shape(self, element_size: int) -> tuple[int, ...]:
        flags, rank, size = _ARRAY.unpack(self._take(_ARRAY.size))
        if flags & _HAS_BOUNDS:
            raise unsupported("arrays with index bounds")
        if rank > limits.RANK:
            raise too_big("the rank of an array", limits.RANK)
        shape: tuple[int, ...] = (size // element_size,)
        if flags & _HAS_EXTENTS:
            shape = struct.unpack(f"<4x{rank}I", self._take(4 + 4 * rank))[::-1]
        if not shape or math.prod(shape) * element_size != size:
            raise corrupt("an array's shape and size disagree")
        # Zeros are left out, since numpy cannot shape even an empty array with huge extents.
        if math.prod(filter(None, shape)) * element_size > limits.ARRAY_BYTES:
            raise too_big("the size of an array", limits.ARRAY_BYTES)
        return shape

    def _table(self, count: int) -> tuple[int, ...]:
        self._slots += count
        if self._slots > limits.ITEMS:
            raise too_big("the number of descriptors in a record", limits.ITEMS)
        return struct.unpack(f"<{count}I", self._take(4 * count))

    def _children(self, present: tuple[int, ...], depth: int) -> list[Descriptor]:
        return [self.descriptor(depth + 1) if offset else None for offset in present]

    def _compressed(self, dtype: np.dtype[Any], shape: tuple[int, ...], depth: int) -> Compressed:
        match self.descriptor(depth + 1):
            case RecordDescriptor(
                _, (library, routine, _, np.ndarray() as stream), Opcode.DECOMPRESS
            ):
                if library is None and routine is None:
                    return Compressed(dtype, shape, bytes_of(stream))
                if isinstance(library, str) and isinstance(routine, str):
                    if (library, routine) != GZIP:
                        raise unsupported(f"decompression by {library}->{routine}")
                    return Compressed(dtype, shape, bytes_of(stream), gzip=True)
        raise corrupt("a compressed array holds no stream")

    def _list(self, dtype: int, depth: int) -> Descriptor:
        _, _, size = _ARRAY.unpack(self._take(_ARRAY.size))
        items = self._children(self._table(size // 4), depth)
        if dtype == Dtype.LIST:
            return items
        if dtype != Dtype.DICTIONARY:
            raise unsupported(f"collections of dtype {name_of(Dtype, dtype)}")
        keys = [key for key in items[::2] if isinstance(key, str)]
        if 2 * len(keys) != len(items):
            raise unsupported("dictionaries other than from text to values")
        return dict(zip(keys, items[1::2], strict=True))
