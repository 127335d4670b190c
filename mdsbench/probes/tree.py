"""One tree of a shot, such as a subtree: its three files, and what each of its nodes holds."""

import zlib
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field

from mdsbench.builtin import BuiltinError, layout
from mdsbench.builtin.descriptors import NUMPY_TYPES, Dtype
from mdsbench.builtin.layout import Characteristics
from mdsbench.builtin.structure import Structure
from mdsbench.clients.tree_files import TreeFileFinder
from mdsbench.model.recording import Shot
from mdsbench.model.survey import Kind, Node
from mdsbench.probes import dead_space, values
from mdsbench.probes.reading import BlockReader, Ration
from mdsbench.probes.records import Contents, Outline, Place, UnreadableError, scalar_kind
from mdsbench.probes.segments import SegmentHeader, look_at_blocks, look_at_segments

TOO_MANY_SEGMENTS = "has more segments than there was time to look through"
_ENTRY = layout.CHARACTERISTICS_RECORD
_NO_ENTRY = Characteristics(where=bytes(layout.ADDRESS.size))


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

    @property
    def offset(self) -> int:
        """Where its record is, if it has one in the datafile."""
        return layout.to_offset(*layout.ADDRESS.unpack(self.entry.where)[:2])


@dataclass(eq=False)
class StoredTree:
    name: str
    structure: Structure
    characteristics: bytes
    datafile: BlockReader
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
            entries = bytes(file.read(0, structure.count * _ENTRY.size)) if file else None
        datafile = cleanup.enter_context(finder.opened(shot, layout.DATAFILE))
        if entries is None or datafile is None:
            return None
        return cls(shot.tree, structure, entries, BlockReader(datafile))

    def look_at_records(self, nodes: list[StoredNode], ration: Ration) -> None:
        """In the order of the datafile, so that neighbours share its blocks."""
        self._look(_look_at_record, sorted(nodes, key=lambda each: each.offset), ration)

    def look_at_segments(self, nodes: list[StoredNode], ration: Ration) -> None:
        due = [each for each in nodes if each.doubt == TOO_MANY_SEGMENTS]
        self._look(_look_at_segments, sorted(due, key=lambda each: each.node.segments), ration)

    def look_at_values(self, nodes: list[StoredNode], ration: Ration) -> None:
        self._look(_look_at_values, nodes, ration)

    def dead_bytes(self, ration: Ration) -> int | None:
        """Also gives each node its share. It is None unless every node's place is known."""
        nodes = self.nodes.values()
        if any(n.contents.kind is Kind.UNSEEN or n.doubt == TOO_MANY_SEGMENTS for n in nodes):
            return None
        if any(each.entry.flags & layout.HAS_VERSIONS for each in nodes):
            return None  # Earlier records are then kept on purpose.
        extents = (span for each in nodes for span in each.contents.extents)
        gaps = dead_space.gaps_between(extents, self.datafile.size)
        self.datafile.ration = ration
        owners = dead_space.owners_of(gaps, self.datafile, self.structure.count)
        for nid in owners.keys() & self.nodes.keys():
            self.nodes[nid].node.dead_bytes = owners[nid]
        return sum(size for _, size in gaps)

    def _look(
        self, look: Callable[[StoredNode], None], nodes: Iterable[StoredNode], ration: Ration
    ) -> None:
        self.datafile.ration = ration
        for each in nodes:
            ration.spend()
            try:
                look(each)
            except UnreadableError as error:
                each.doubt = str(error)
            except (BuiltinError, ValueError, zlib.error):
                each.doubt = "is damaged"


def _look_at_record(stored: StoredNode) -> None:
    node, found, entry = stored.node, stored.contents, stored.entry
    node.is_protected = bool(entry.flags & (layout.WRITE_ONCE | layout.NO_WRITE_SHOT))
    if entry.storage & layout.EXTENDED:
        stored.header = look_at_blocks(stored.tree.datafile, stored.offset, found)
    elif not entry.length:
        found.kind = Kind.EMPTY
    elif entry.storage & layout.INLINE:
        found.kind = scalar_kind(entry.dtype)
        if entry.dtype in (Dtype.NID, Dtype.PATH):
            found.add_reference(entry.dtype, entry.where[1 : entry.length - 7])
            found.kind = Kind.REFERENCE
    else:
        size = layout.ADDRESS.unpack(entry.where)[2]
        is_scattered = not entry.storage & (layout.CONTIGUOUS | layout.HEADERLESS)
        if is_scattered and size > layout.PIECE_PAYLOAD:
            raise UnreadableError("lies scattered through its datafile")
        place = Place(
            stored.tree.datafile, stored.offset, size, not entry.storage & layout.HEADERLESS
        )
        found.extents.append(place.extent)
        found.kind = Outline(place, found).follow()
    node.kind, node.time_bases = found.kind, found.time_bases
    node.stored_bytes = sum(size for _, size in found.extents)
    stored.plain_bytes = sum(each.bytes for each in found.arrays if not each.method)
    if main := stored.header or next(iter(found.arrays), None):
        node.dtype, node.shape = str(NUMPY_TYPES.get(main.dtype, "")), main.shape
    if stored.header:
        node.segments, stored.doubt = stored.header.count, TOO_MANY_SEGMENTS
        node.stored_bytes += node.bytes  # This stands until its segments are looked at.
    if node.bytes < values.LEAST_PLAIN_BYTES:
        found.arrays = []


def _look_at_segments(stored: StoredNode) -> None:
    assert stored.header
    stored.plain_bytes = look_at_segments(stored.tree.datafile, stored.header, stored.contents)
    if stored.entry.flags & layout.COMPRESS_SEGMENTS:  # MDSplus leaves the newest one plain.
        stored.plain_bytes -= stored.header.row_bytes * stored.header.shape[0]
    stored.node.stored_bytes = sum(size for _, size in stored.contents.extents)
    stored.doubt = ""


def _look_at_values(stored: StoredNode) -> None:
    values.look_at_values(stored.node, stored.contents, stored.plain_bytes)
    stored.contents.arrays = []
