"""A node with segments or named attributes: its blocks in the datafile, and what they hold."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from mdsbench.builtin import layout
from mdsbench.builtin.descriptors import Dtype, decode_text
from mdsbench.model.survey import Kind
from mdsbench.probes.reading import Reading, joined
from mdsbench.probes.records import Contents, Outline, Place, StoredArray, UnreadableError

_NONE = -1
_IS_A_DESCRIPTOR = 2**31
_FIRST_BYTES = 200
"""This much of a compressed segment shows how it was compressed."""
_KEPT_ARRAYS = 8
_MOST_ATTRIBUTE_PAGES = 8
_NAMING_FUNCTIONS = ("resamplefun", "squishfun")
"""MDSplus calls the function that either of these attributes names, when it reads the segments."""


@dataclass(frozen=True)
class SegmentHeader:
    count: int
    dtype: int
    shape: tuple[int, ...]
    """Of the newest segment, with its rows first."""
    row_bytes: int
    newest_index: int


def look_at_blocks(offset: int, found: Contents) -> Reading[SegmentHeader | None]:
    """Looks at all that such a node has, except its segments themselves."""
    block = yield from _block(offset, layout.EXTENDED_BLOCK.size, found)
    record, header, attributes, record_size = layout.EXTENDED_BLOCK.unpack(block)
    kind, segments = Kind.EMPTY, None
    if header != _NONE:
        block = yield from _block(header, layout.SEGMENT_HEADER.size, found)
        dtype, rank, *extents, size, newest, index = layout.SEGMENT_HEADER.unpack(block)
        if not 1 <= rank <= len(extents) or min(extents[:rank]) < 0 or dtype == Dtype.OPAQUE:
            raise UnreadableError("has segments that are not plain arrays")
        shape = tuple(extents[:rank][::-1])
        segments = SegmentHeader(max(0, newest + 1), dtype, shape, size * math.prod(shape[1:]), index)
    elif record != _NONE:
        found.extents.append((record, record_size))
        kind = yield from Outline(Place(record, record_size), found).follow()
    arrays, time_bases = found.arrays[:], found.time_bases
    yield from _look_at_attributes(attributes, found)
    found.kind, found.arrays = Kind.SEGMENTS if segments else kind, arrays
    found.time_bases = time_bases
    return segments


def _look_at_attributes(offset: int, found: Contents) -> Reading[None]:
    for _ in range(_MOST_ATTRIBUTE_PAGES):
        if offset == _NONE:
            return
        page = yield from _block(offset, layout.ATTRIBUTE_PAGE_BYTES, found)
        offset = int.from_bytes(page[:8], "little", signed=True)
        for padded, at, size in layout.ATTRIBUTE.iter_unpack(page[8:]):
            if not (name := decode_text(padded.partition(b"\0")[0]).lower()) or size <= 0:
                continue
            found.extents.append((at, size))
            if name in _NAMING_FUNCTIONS:
                found.calls |= {decode_text((yield from Place(at, size).read(8, size - 8))).lower()}
            else:
                yield from Outline(Place(at, size), found).follow(is_value=name == "segmentscale")
    raise UnreadableError("has too many attributes to look through")


def look_at_segments(header: SegmentHeader, found: Contents) -> Reading[int]:
    """Any segment's limits or time base may be an expression, so each of them is looked at.

    Returns how many bytes are in segments that are not compressed.
    """
    entries: list[tuple[int, ...]] = []
    offset, pages = header.newest_index, -(-header.count // 128)
    for _ in range(pages):
        page = yield from _block(offset, layout.SEGMENT_INDEX_BYTES, found)
        [offset] = layout.SEGMENT_INDEX.unpack_from(page)
        entries[:0] = layout.SEGMENT_ENTRY.iter_unpack(page[layout.SEGMENT_INDEX.size :])
    places = [each for entry in entries[: header.count] for each in _places(entry, header)]
    found.extents = joined([*found.extents, *(place.extent for place, _, _ in places)])
    if any(min(place.extent) < 0 for place, _, _ in places):
        raise UnreadableError("is damaged")
    described = [(place, is_data) for place, is_data, is_described in places if is_described]
    starts = yield [(place.offset, min(place.size, _FIRST_BYTES)) for place, _ in described]
    arrays = []
    for (place, is_data), start in zip(described, starts, strict=True):
        found.arrays = []
        yield from Outline(place, found, bytes(start)).follow(is_value=is_data)
        arrays += found.arrays[:1] if is_data else []
    for place, is_data, is_described in places:
        if is_data and not is_described:
            arrays.append(StoredArray(place, 0, place.size, header.dtype, header.shape, place.size))
    arrays.sort(key=lambda each: each.place.offset)
    found.arrays = arrays[:: max(1, math.ceil(len(arrays) / _KEPT_ARRAYS))]
    return sum(each.bytes for each in arrays if not each.method)


def _places(entry: tuple[int, ...], header: SegmentHeader) -> Iterator[tuple[Place, bool, bool]]:
    """Each part of a segment, with whether it is the data, and whether it has a descriptor."""
    *described, data, rows = entry
    for at, size in zip(described[::2], described[1::2], strict=True):
        if at != _NONE and size > 0:
            yield Place(at, size), False, True
    if described[4] != _NONE and not described[5] and rows > 0:  # These are bare timestamps.
        yield Place(described[4], 8 * rows), False, False
    if rows < 0:
        yield Place(data, rows + _IS_A_DESCRIPTOR), True, True
    elif rows:
        yield Place(data, rows * header.row_bytes), True, False


def _block(offset: int, size: int, found: Contents) -> Reading[bytes]:
    block = yield from Place(offset, size).read(0, size)
    found.extents.append((offset, size))
    return block
