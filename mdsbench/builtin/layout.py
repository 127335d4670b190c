"""The layout of a tree's three files, shared by the reader and the writer. No I/O."""

import re
import struct
from typing import NamedTuple

from .errors import BuiltinError, Status, unsupported

SUFFIXES = STRUCTURE, CHARACTERISTICS, DATAFILE = ".tree", ".characteristics", ".datafile"
NAME = re.compile(r"[a-z][a-z0-9_]{0,11}", re.IGNORECASE | re.ASCII)  # of a tree or a node
_FILE = re.compile(rf"({NAME.pattern})_(model|[0-9]{{3,10}})({'|'.join(map(re.escape, SUFFIXES))})")

PAGE = 512
VERSION = 1
HEADER = struct.Struct("<BB6xiiii")  # version, flags, first spare; tags, externals, nodes
NODE = struct.Struct("<12siiiiB7x")  # name; parent, first member, sibling, first child; usage
TAG = struct.Struct("<24si4x")  # name, nid
USAGE_SUBTREE = 11

PIECE = struct.Struct("<HiIH")  # payload size + 10, nid, page and byte of the next piece
PIECE_PAYLOAD = 32755
ADDRESS = struct.Struct("<2xIHIx")  # page, byte, rlength

# Where a node's ordinary record, segment header and named attributes are, and the record's size.
EXTENDED_BLOCK = struct.Struct("<8x3q40xi28x")
# Dtype, rank, extents and element size of the newest segment; its number; the newest index page.
SEGMENT_HEADER = struct.Struct("<BB8iHi4xq16x")
SEGMENT_INDEX = struct.Struct("<q4x")  # where the page before it is; the entries follow
# The place and size of a segment's start, end and dimension; then its data's place, and its rows.
# A place of -1 means none. Rows with the top bit set are the size of a descriptor instead.
SEGMENT_ENTRY = struct.Struct("<16xqiqiqiqi")
SEGMENTS_IN_AN_INDEX = 128
SEGMENT_INDEX_BYTES = SEGMENT_INDEX.size + SEGMENTS_IN_AN_INDEX * SEGMENT_ENTRY.size
ATTRIBUTE = struct.Struct("<64sqi")  # name, place, size; 128 follow the place of the page before
ATTRIBUTE_PAGE_BYTES = 8 + 128 * ATTRIBUTE.size

# Characteristics.flags
HAS_VERSIONS = 0x10
SEGMENTED = 0x20
WRITTEN_IN_MODEL = 0x40
WRITE_ONCE = 0x80
COMPRESSIBLE = 0x100
DO_NOT_COMPRESS = 0x200
COMPRESS_ON_PUT = 0x400
NO_WRITE_SHOT = 0x1000
HOLDS_PATH = 0x2000
HOLDS_NID = 0x4000
INCLUDE_IN_PULSE = 0x8000
COMPRESS_SEGMENTS = 0x10000

# Characteristics.storage
INLINE = 0x01
CONTIGUOUS = 0x04
HEADERLESS = 0x08
EXTENDED = 0x10
INLINE_BYTES = 10

CHARACTERISTICS_RECORD = struct.Struct("<IBxq4xBBI5x13s")


class Characteristics(NamedTuple):
    """A node's entry in the .characteristics file: what MDSplus calls its NCI."""

    flags: int = 0
    storage: int = 0
    written: int = 0
    kind: int = 0
    dtype: int = 0
    length: int = 0  # in memory; 0 means no data
    where: bytes = b""  # an ADDRESS, or a zero byte and then the value itself


def stem(name: str, shot: int) -> str:
    """The name of a shot's files. Checked, since it becomes part of a path."""
    if not NAME.fullmatch(name):
        raise BuiltinError(Status.TreeFOPENR, f"{name[:40]!r} cannot be the name of a tree")
    if shot == 0:
        raise BuiltinError(Status.TreeINVSHOT, unsupported("shot 0, the current shot").detail)
    if not -1 <= shot < 2**31:
        raise BuiltinError(Status.TreeINVSHOT, str(shot))
    return f"{name.lower()}_{'model' if shot == -1 else f'{shot:03d}'}"


def shot_of_file(name: str) -> tuple[str, int] | None:
    """The tree and the shot that a file of this name belongs to, if it is a tree's file."""
    found = _FILE.fullmatch(name)
    return (found[1], -1 if found[2] == "model" else int(found[2])) if found else None


def fill_in(place: str, name: str, shot: int) -> str:
    """Replace ~t by the tree's name, and ~a to ~j by the shot's digits, units first."""
    digits = "X" * 10 if shot == -1 else f"{shot:010d}"
    marks = dict(zip("jihgfedcba", digits, strict=True), t=name.lower())
    return re.sub("~([a-jt])", lambda mark: marks[mark[1]], place)


def padded(size: int) -> int:
    return -(-size // PAGE) * PAGE


def to_address(offset: int) -> tuple[int, int]:
    return offset // PAGE + 1, offset % PAGE  # pages count from 1, so that 0 can mean none


def to_offset(page: int, byte: int) -> int:
    return (page - 1) * PAGE + byte
