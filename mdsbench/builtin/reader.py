"""Reading the records of one shot, with the file accesses that MDSplus makes, in its order."""

from . import layout, limits, serial
from .codec import allocate
from .descriptors import Descriptor
from .errors import BuiltinError, Status, corrupt, too_big, unsupported
from .files import Files
from .layout import PIECE, PIECE_PAYLOAD, Characteristics
from .structure import Structure


class TreeReader:
    """An open shot. Only the .tree file is cached. It owns `files`, even if opening fails."""

    def __init__(self, name: str, shot: int, files: Files) -> None:
        self.shot = shot
        self._files = files
        self._handles: dict[str, int] = {}
        try:
            found = files.open_tree(name, shot)
            if found is None:
                raise BuiltinError(Status.TreeFOPENR, f"no shot {shot} of tree {name}")
            handle, path = found
            self._handles[layout.STRUCTURE] = handle
            self._stem = path.removesuffix(layout.STRUCTURE)
            self._structure = Structure(name, files.read_all(handle, limits.STRUCTURE_BYTES))
        except BaseException:
            self.close()
            raise

    def find(self, path: str) -> int:
        return self._structure.find(path)

    def record(self, nid: int) -> Descriptor:
        self._structure.check(nid)
        datafile = self._handle(layout.DATAFILE)
        entry = self._characteristics(nid)
        if entry.flags & layout.SEGMENTED:
            raise unsupported("segmented records")
        if entry.storage & layout.EXTENDED:
            raise unsupported("nodes with extended attributes")
        if not entry.length:
            raise BuiltinError(Status.TreeNODATA)
        if entry.storage & layout.INLINE:
            if not 8 <= entry.length < 8 + len(entry.where):
                raise corrupt(f"an inline value of length {entry.length}")
            return serial.unpack_scalar(entry.dtype, entry.where[1 : entry.length - 7])
        page, byte, size = layout.ADDRESS.unpack(entry.where)
        if size > limits.MESSAGE_BYTES:
            raise too_big("the size of a record", limits.MESSAGE_BYTES)
        offset = layout.to_offset(page, byte)
        if entry.storage & layout.HEADERLESS:
            return serial.unpack(self._read(datafile, offset, size))
        if not entry.storage & layout.CONTIGUOUS:
            raise unsupported("records whose pieces are scattered through the datafile")
        return serial.unpack(self._read_pieces(datafile, nid, offset, size))

    def stored_size(self, nid: int) -> int:
        entry = self._characteristics(nid)
        if entry.storage & layout.INLINE or entry.flags & layout.SEGMENTED:
            return entry.length
        size: int = layout.ADDRESS.unpack(entry.where)[2]
        return size

    def close(self) -> None:
        handles, self._handles = self._handles, {}
        order = layout.STRUCTURE, layout.DATAFILE, layout.CHARACTERISTICS
        self._files.close([handles[suffix] for suffix in order if suffix in handles])

    def _handle(self, suffix: str) -> int:
        if suffix not in self._handles:
            handle = self._files.open(self._stem + suffix)
            if handle is None:
                raise BuiltinError(Status.TreeFOPENR, self._stem + suffix)
            self._handles[suffix] = handle
        return self._handles[suffix]

    def _characteristics(self, nid: int) -> Characteristics:
        size = layout.CHARACTERISTICS_RECORD.size
        data = self._files.read_locked(self._handle(layout.CHARACTERISTICS), nid * size, size)
        if len(data) != size:
            raise BuiltinError(Status.TreeNCIREAD, "the file is cut short")
        return Characteristics(*layout.CHARACTERISTICS_RECORD.unpack(data))

    def _read(self, datafile: int, offset: int, size: int) -> memoryview:
        if offset < 0 or not 0 < size <= limits.MESSAGE_BYTES:
            raise corrupt("a record has no place in the datafile")
        data = self._files.read(datafile, offset, size)
        if len(data) != size:
            raise corrupt("the datafile is cut short")
        return data

    def _read_pieces(self, datafile: int, nid: int, offset: int, size: int) -> memoryview:
        """Join a record's pieces. They lie back to back, last first, with the first at `offset`."""
        full = (size - 1) // PIECE_PAYLOAD
        stride = PIECE.size + PIECE_PAYLOAD
        span = self._read(datafile, offset - full * stride, size + (full + 1) * PIECE.size)
        pieces = [span[at : at + stride] for at in range(full * stride, -1, -stride)]
        for piece in pieces:
            if PIECE.unpack_from(piece)[:2] != (len(piece) - 2, nid):
                raise corrupt("a piece of the record has the wrong size, or is another node's")
        if not full:
            return span[PIECE.size :]
        joined, at = allocate(size), 0
        for piece in pieces:
            start, at = at, at + len(piece) - PIECE.size
            joined[start:at] = piece[PIECE.size :]
        return joined
