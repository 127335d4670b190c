"""Writing a whole tree at once, as MDSplus would have stored it."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from . import codec, layout, limits, serial
from .descriptors import (
    Compressed,
    Descriptor,
    Nid,
    NodePath,
    Opcode,
    RecordDescriptor,
    Value,
    as_value,
)
from .errors import BuiltinError, Status, too_deep, unsupported
from .layout import Characteristics
from .parser import parse
from .structure import Structure, pack_structure

_SMALLEST_COMPRESSED = 129  # bytes
_EPOCH = 35067168000000000  # 1970, in MDSplus's ticks of 100 ns since 1858


def write_tree(
    directory: Path,
    name: str,
    shot: int,
    nodes: Mapping[str, tuple[str, Sequence[Value]]],
    *,
    compress: bool,
) -> None:
    """Write a shot whose nodes are members of TOP, each given as TDI text and its `$` arguments.

    A shot already there is replaced, but only once the new one is complete.
    """
    stem = layout.stem(name, shot)
    members = [member.upper() for member in nodes]
    for member in nodes:
        if not layout.NAME.fullmatch(member) or members.count(member.upper()) > 1:
            raise BuiltinError(Status.TreeINVPATH, f"{member!r} is a bad or repeated node name")
    structure = pack_structure(members)
    directory.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=directory, prefix=".writing-") as scratch:
        draft = Path(scratch, stem)
        entries = [Characteristics(layout.INCLUDE_IN_PULSE)]
        lookup = Structure(name, structure)
        with draft.with_suffix(layout.DATAFILE).open("wb") as datafile:
            for nid, (text, arguments) in enumerate(nodes.values(), start=1):
                record = parse(text, [as_value(argument) for argument in arguments])
                preparer = _Preparer(name, lookup, compress=compress, model=shot == -1)
                entries.append(_store(datafile, nid, preparer.prepare(record), preparer))
        entries += [Characteristics()] * (lookup.count - len(entries))
        packed = b"".join(layout.CHARACTERISTICS_RECORD.pack(*entry) for entry in entries)
        draft.with_suffix(layout.CHARACTERISTICS).write_bytes(packed)
        draft.with_suffix(layout.STRUCTURE).write_bytes(structure)
        for suffix in reversed(layout.SUFFIXES):  # readers look for the .tree file first
            draft.with_suffix(suffix).replace(directory / (stem + suffix))


class _Preparer:
    """Puts one record in its stored form, and gathers the flags and length that describe it."""

    def __init__(self, tree: str, structure: Structure, *, compress: bool, model: bool) -> None:
        self._tree = tree.upper()
        self._structure = structure
        self._compress = compress
        self.flags = layout.COMPRESS_ON_PUT
        self.flags |= 0 if compress else layout.DO_NOT_COMPRESS
        self.flags |= layout.WRITTEN_IN_MODEL if model else 0
        self.length = 0  # MDSplus's measure: the size of its own structures in memory

    def prepare(self, item: Descriptor, depth: int = 0) -> Descriptor:
        # Stricter than reading, since compressing an array nests it two deeper.
        if depth > limits.DEPTH - 2:
            raise too_deep("a record", limits.DEPTH - 2)
        match item:
            case None:
                return None
            case RecordDescriptor(_, (str(library), routine, *_), Opcode.EXT_FUNCTION):
                raise unsupported(f"storing a call to {library}->{routine!s}")
            case RecordDescriptor():
                self.length += 24 + 8 * len(item.slots) + 2
                return replace(item, slots=tuple(self.prepare(s, depth + 1) for s in item.slots))
            case np.ndarray():
                self.length += 32 + item.nbytes + (4 + 4 * item.ndim if item.ndim > 1 else 0)
                return item if item.nbytes < _SMALLEST_COMPRESSED else self._array(item)
            case NodePath(path):
                item = self._reference(path)
        self.length += 8 + len(serial.pack(item))
        return item

    def _array(self, array: NDArray[Any]) -> Descriptor:
        if not self._compress:
            self.flags |= layout.COMPRESSIBLE
            return array
        stream = codec.encode(array)
        # MDSplus keeps the plain array unless the stream saves this much (seen at ranks 1 to 3).
        saving = 122 if array.ndim == 1 else 114 + 12 * array.ndim
        if len(stream) > array.nbytes - saving:
            return array
        return Compressed(array.dtype, array.shape, stream)

    def _reference(self, path: str) -> Nid | NodePath:
        try:
            nid = self._structure.find(path)
        except BuiltinError:  # MDSplus too stores a missing node, by its full path
            self.flags |= layout.HOLDS_PATH
            if path.startswith("\\"):
                return NodePath(path if "::" in path else f"\\{self._tree}::{path[1:]}")
            return NodePath(f"\\{self._tree}::TOP{'' if path[0] in '.:' else ':'}{path}")
        self.flags |= layout.HOLDS_NID
        return Nid(nid)


def _store(datafile: BinaryIO, nid: int, item: Descriptor, about: _Preparer) -> Characteristics:
    if item is None:
        return Characteristics(about.flags)
    data = memoryview(serial.pack(item))
    dtype, kind, value = data[2], data[3], data[8:]
    now = time.time_ns() // 100 + _EPOCH
    if kind == serial.Class.SCALAR and len(value) <= layout.INLINE_BYTES:
        inline = b"\0" + value
        return Characteristics(about.flags, layout.INLINE, now, kind, dtype, len(data), inline)
    # Pieces are cut from the end, and each points to the one written before it.
    address = (0, 0)
    for end in range(len(data), 0, -layout.PIECE_PAYLOAD):
        piece = data[max(0, end - layout.PIECE_PAYLOAD) : end]
        header = layout.PIECE.pack(len(piece) + 10, nid, *address)
        address = layout.to_address(datafile.tell())
        datafile.writelines([header, piece])
    where = layout.ADDRESS.pack(*address, len(data))
    return Characteristics(about.flags, layout.CONTIGUOUS, now, kind, dtype, about.length, where)
