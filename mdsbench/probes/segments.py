"""A node with segments or named attributes: its blocks in the datafile, and what they hold."""

import math
from dataclasses import dataclass

from mdsbench.builtin import layout
from mdsbench.builtin.descriptors import Dtype, decode_text
from mdsbench.model.survey import Kind
from mdsbench.probes.reading import BlockReader, joined
from mdsbench.probes.records import Contents, Outline, Place, StoredArray, UnreadableError

_NONE = -1
_IS_A_DESCRIPTOR = 2**31
_KEPT_ARRAYS = 4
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


def look_at_blocks(file: BlockReader, offset: int, found: Contents) -> SegmentHeader | None:
    """Looks at all that such a node has, except its segments themselves."""
    block = _block(Place(file, offset, layout.EXTENDED_BLOCK.size), found)
    record, header, attributes, record_size = layout.EXTENDED_BLOCK.unpack(block)
    _look_at_attributes(file, attributes, found)
    found.arrays, found.time_bases = [], 0
    if header == _NONE:
        found.kind = (
            Kind.EMPTY if record == _NONE else _follow(Place(file, record, record_size), found)
        )
        return None
    block = _block(Place(file, header, layout.SEGMENT_HEADER.size), found)
    dtype, rank, *extents, size, newest, index = layout.SEGMENT_HEADER.unpack(block)
    if not 1 <= rank <= len(extents) or min(extents[:rank]) < 0 or dtype == Dtype.OPAQUE:
        raise UnreadableError("has segments that are not plain arrays")
    found.kind, shape = Kind.SEGMENTS, tuple(extents[:rank][::-1])
    return SegmentHeader(max(0, newest + 1), dtype, shape, size * math.prod(shape[1:]), index)


def _look_at_attributes(file: BlockReader, offset: int, found: Contents) -> None:
    for _ in range(_MOST_ATTRIBUTE_PAGES):
        if offset == _NONE:
            return
        page = _block(Place(file, offset, layout.ATTRIBUTE_PAGE_BYTES), found)
        offset = int.from_bytes(page[:8], "little", signed=True)
        for padded, at, size in layout.ATTRIBUTE.iter_unpack(page[8:]):
            name = decode_text(padded.partition(b"\0")[0]).lower()
            if name in _NAMING_FUNCTIONS and size > 0:
                found.calls |= {decode_text(_block(Place(file, at, size), found)[8:]).lower()}
            elif name and size > 0:
                _follow(Place(file, at, size), found, is_value=name == "segmentscale")
    raise UnreadableError("has too many attributes to look through")


def look_at_segments(file: BlockReader, header: SegmentHeader, found: Contents) -> int:
    """Any segment's limits or time base may be an expression, so each of them is looked at.

    Returns how many bytes are in segments that are not compressed.
    """
    offset, arrays, plain_bytes = header.newest_index, [], 0
    for first in reversed(range(0, header.count, layout.SEGMENTS_IN_AN_INDEX)):
        page = _block(Place(file, offset, layout.SEGMENT_INDEX_BYTES), found)
        [offset] = layout.SEGMENT_INDEX.unpack_from(page)
        entries = layout.SEGMENT_ENTRY.iter_unpack(page[layout.SEGMENT_INDEX.size :])
        for number, entry in zip(range(first, header.count), entries, strict=False):
            if array := _look_at_segment(file, entry, header, found):
                plain_bytes += 0 if array.method else array.bytes
                arrays += [array] * (number % math.ceil(header.count / _KEPT_ARRAYS) == 0)
        file.ration.spend()
    found.arrays, found.extents = arrays, joined(found.extents)
    return plain_bytes


def _look_at_segment(
    file: BlockReader, entry: tuple[int, ...], header: SegmentHeader, found: Contents
) -> StoredArray | None:
    """Returns the array of its data."""
    *described, data, rows = entry
    for at, size in zip(described[::2], described[1::2], strict=True):
        if at != _NONE and size > 0:
            _follow(Place(file, at, size), found, is_value=False)
    if described[4] != _NONE and not described[5] and rows > 0:  # These are bare timestamps.
        found.extents.append((described[4], 8 * rows))
    found.arrays = []
    if rows < 0:
        _follow(Place(file, data, rows + _IS_A_DESCRIPTOR), found)
        return next(iter(found.arrays), None)
    if data < 0 or not (size := rows * header.row_bytes):
        return None
    found.extents.append((data, size))
    return StoredArray(Place(file, data, size), 0, size, header.dtype, header.shape, size)


def _follow(place: Place, found: Contents, is_value: bool = True) -> Kind:
    kind = Outline(place, found).follow(is_value=is_value)
    found.extents.append(place.extent)
    return kind


def _block(place: Place, found: Contents) -> bytes:
    block = place.read(0, place.size)
    found.extents.append(place.extent)
    return block
