"""One tree of a shot, such as a subtree: its three files, and what each of its nodes holds."""

import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field

from mdsbench.builtin import BuiltinError, layout
from mdsbench.builtin.descriptors import NUMPY_TYPES, Dtype
from mdsbench.builtin.layout import Characteristics
from mdsbench.builtin.structure import Structure
from mdsbench.clients.tree_files import OpenFile, TreeFileFinder
from mdsbench.model.recording import Shot
from mdsbench.model.survey import Kind, Node
from mdsbench.probes import dead_space, values
from mdsbench.probes.reading import Ration, Reading, read_together
from mdsbench.probes.records import Contents, Outline, Place, UnreadableError, scalar_kind
from mdsbench.probes.segments import SegmentHeader, look_at_blocks, look_at_segments

_NODES_AT_ONCE, _SEGMENTS_AT_ONCE, _SAMPLES_AT_ONCE = 4000, 20_000, 16
"""These bound the memory that a look takes, and what is lost when the time is up."""
_TOO_MANY_SEGMENTS = "has more segments than there was time to look through"
_ENTRY = layout.CHARACTERISTICS_RECORD


@dataclass(slots=True, eq=False)
class StoredNode:
    """A node, with all that only a look at its files needs."""

    node: Node
    tree: "StoredTree"
    nid: int
    contents: Contents = field(default_factory=Contents)
    header: SegmentHeader | None = None
    plain_bytes: int = 0
    """What its arrays take that are not compressed."""
    doubt: str = ""
    """Why not all of it was looked through."""

    @property
    def entry(self) -> Characteristics:
        start = self.nid * _ENTRY.size
        found = self.tree.characteristics[start : start + _ENTRY.size]
        return Characteristics(*_ENTRY.unpack(found)) if len(found) == _ENTRY.size else _NO_ENTRY


_NO_ENTRY = Characteristics()


@dataclass(eq=False)
class StoredTree:
    name: str
    structure: Structure
    characteristics: bytes
    datafile: OpenFile
    datafile_bytes: int
    top: str = ""
    nodes: dict[int, StoredNode] = field(default_factory=dict)

    @classmethod
    def open(cls, finder: TreeFileFinder, shot: Shot, cleanup: ExitStack) -> "StoredTree | None":
        """It is None if the shot lacks this tree. The datafile stays open until `cleanup`."""
        with finder.opened(shot, layout.STRUCTURE) as file:
            if file is None:
                return None
            structure = file.structure(shot.tree)
        with finder.opened(shot, layout.CHARACTERISTICS) as file:
            entries = file and bytes(file.read(0, structure.count * _ENTRY.size))
        datafile = cleanup.enter_context(finder.opened(shot, layout.DATAFILE))
        if entries is None or datafile is None:
            return None
        return cls(shot.tree, structure, entries, datafile, datafile.size())

    def look_at_records(self, nodes: list[StoredNode], ration: Ration) -> None:
        self._read(nodes, _look_at_record, lambda each: 1 / _NODES_AT_ONCE, ration)

    def look_at_segments(self, nodes: list[StoredNode], ration: Ration) -> None:
        due = [each for each in nodes if each.doubt == _TOO_MANY_SEGMENTS]
        due.sort(key=lambda each: each.node.segments)
        self._read(due, _look_at_segments, lambda n: n.node.segments / _SEGMENTS_AT_ONCE, ration)

    def look_at_values(self, nodes: list[StoredNode], ration: Ration) -> None:
        self._read(nodes, _look_at_values, lambda each: 1 / _SAMPLES_AT_ONCE, ration)

    def dead_bytes(self, ration: Ration) -> int | None:
        """Also gives each node its share. It is None unless every node's place is known."""
        nodes = self.nodes.values()
        if any(n.contents.kind is Kind.UNSEEN or n.doubt == _TOO_MANY_SEGMENTS for n in nodes):
            return None
        if any(each.entry.flags & layout.HAS_VERSIONS for each in nodes):
            return None  # Earlier records are then kept on purpose.
        extents = (span for each in nodes for span in each.contents.extents)
        gaps, owners = dead_space.gaps_between(extents, self.datafile_bytes), Counter[int]()
        read_together(self.datafile, dead_space.owners_of(gaps, self.structure.count, owners), ration)
        for nid in owners.keys() & self.nodes.keys():
            self.nodes[nid].node.dead_bytes = owners[nid]
        return sum(size for _, size in gaps)

    def _read(
        self,
        nodes: Iterable[StoredNode],
        look: Callable[[StoredNode], Reading[None]],
        share_of_a_batch: Callable[[StoredNode], float],
        ration: Ration,
    ) -> None:
        for batch in _batches(nodes, share_of_a_batch):
            read_together(self.datafile, (_guarded(look(each), each) for each in batch), ration)


def _batches(
    nodes: Iterable[StoredNode], share: Callable[[StoredNode], float]
) -> Iterator[list[StoredNode]]:
    batch, filled = [], 0.0
    for each in nodes:
        batch.append(each)
        if (filled := filled + share(each)) >= 1:
            yield batch
            batch, filled = [], 0
    yield batch


def _guarded(reading: Reading[None], stored: StoredNode) -> Reading[None]:
    try:
        yield from reading
    except UnreadableError as error:
        stored.doubt = str(error)
    except (BuiltinError, ValueError, zlib.error):
        stored.doubt = "is damaged"


def _look_at_record(stored: StoredNode) -> Reading[None]:
    node, found, entry = stored.node, stored.contents, stored.entry
    node.is_protected = bool(entry.flags & (layout.WRITE_ONCE | layout.NO_WRITE_SHOT))
    if entry.storage & layout.EXTENDED:
        offset = layout.to_offset(*layout.ADDRESS.unpack(entry.where)[:2])
        stored.header = yield from look_at_blocks(offset, found)
    elif not entry.length:
        found.kind = Kind.EMPTY
    elif entry.storage & layout.INLINE:
        found.kind = scalar_kind(entry.dtype)
        if entry.dtype in (Dtype.NID, Dtype.PATH):
            found.add_reference(entry.dtype, entry.where[1 : entry.length - 7])
            found.kind = Kind.REFERENCE
    else:
        page, byte, size = layout.ADDRESS.unpack(entry.where)
        is_scattered = not entry.storage & (layout.CONTIGUOUS | layout.HEADERLESS)
        if is_scattered and size > layout.PIECE_PAYLOAD:
            raise UnreadableError("lies scattered through its datafile")
        place = Place(layout.to_offset(page, byte), size, not entry.storage & layout.HEADERLESS)
        found.extents.append(place.extent)
        found.kind = yield from Outline(place, found).follow()
    node.kind, node.time_bases = found.kind, found.time_bases
    node.stored_bytes = sum(size for _, size in found.extents)
    stored.plain_bytes = sum(each.bytes for each in found.arrays if not each.method)
    if main := stored.header or next(iter(found.arrays), None):
        node.dtype, node.shape = str(NUMPY_TYPES.get(main.dtype, "")), main.shape
    if stored.header:
        node.segments, stored.doubt = stored.header.count, _TOO_MANY_SEGMENTS
        node.stored_bytes += node.bytes  # This stands until its segments are looked at.
    if node.bytes < values.LEAST_PLAIN_BYTES:
        found.arrays = []


def _look_at_segments(stored: StoredNode) -> Reading[None]:
    assert stored.header
    stored.plain_bytes = yield from look_at_segments(stored.header, stored.contents)
    if stored.entry.flags & layout.COMPRESS_SEGMENTS:  # MDSplus leaves the newest one plain.
        stored.plain_bytes -= stored.header.row_bytes * stored.header.shape[0]
    stored.node.stored_bytes = sum(size for _, size in stored.contents.extents)
    stored.doubt = ""


def _look_at_values(stored: StoredNode) -> Reading[None]:
    yield from values.look_at_values(stored.node, stored.contents.arrays, stored.plain_bytes)
    stored.contents.arrays = []
