"""Writing to the scratch tree with real MDSplus, by the calls that acquisition programs use."""

import fcntl
import itertools
import os
from collections.abc import Iterator, Sequence
from typing import Any

import MDSplus
import numpy as np

from mdsbench.engines.base import Target
from mdsbench.engines.thin import ThinSession
from mdsbench.engines.writing import Keeper, Write, WritingSession
from mdsbench.model.writes import (
    RECORD,
    ROW,
    SCRATCH_FILES,
    SCRATCH_SHOT,
    SCRATCH_TREE,
    SCRATCH_VARIABLE,
    rows_in_a_segment,
)

_SET_FLAGS, _CLEAR_FLAGS, _COMPRESSION_FLAGS = 1, 2, 0x400 | 0x10000
"""These are from ncidef.h. The two flags are compress_on_put and compress_segments."""
_ADD_NODES = r"""
    _names=$; _status=1; _nid=0;
    for (_i=0; _i<size(_names) && (_status&1); _i++) {
        _status=TreeShr->TreeAddNode(ref(trim(_names[_i])//"\0"),ref(_nid),val(0));
        if (_status&1) _status=TreeShr->TreeSetNciItm(val(_nid),val(%d),val(%d));
    };
    _status"""
# TDI has no function for free space, but finds the C library's through any library that uses it.
_STATVFS = "_fs=zero(32,0QU); MdsShr->statvfs(ref($),ref(_fs)); _fs[1:4]"
_READ_FILE = (
    "_fd=MdsShr->open(ref($),val(0)); _text=zero(100,0BU); "
    "if (_fd>=0) { MdsShr->read(val(_fd),ref(_text),val(100Q)); MdsShr->close(val(_fd)); }; "
    "[byte_unsigned(_fd>=0),_text]"
)
_MOST_IN_A_REQUEST, _SAMPLES_IN_A_REQUEST = 100, 1_000_000


class ThinWriter(ThinSession, WritingSession):
    def __init__(self, target: Target) -> None:
        super().__init__(MDSplus.Connection(target.server), target, MDSplus.MDSplusException)

    open = WritingSession.open

    def open_scratch(self) -> None:
        self._do(f'TreeOpen("{SCRATCH_TREE}",{SCRATCH_SHOT})')

    def write(self, write: Write) -> None:
        kind, node, number, values = write
        size = len(values)
        if kind == RECORD:
            self._connection.put(node, "$", values)
        elif kind == ROW:
            self._do(f"PutRow({node},{rows_in_a_segment(size)},{number}Q,$)", values)
        else:
            start, end = (f"{time}D0" for time in _times(write))
            self._do(f"MakeSegment({node},{start},{end},{start}:{end},$,-1,{size})", values)

    def _do(self, expression: str, *arguments: object) -> None:
        """Such a call gives its status as its value, so a failure raises nothing by itself."""
        status = int(self.read(expression, *arguments))
        if not status & 1:
            raise self._error_for(status)


class DistributedWriter(WritingSession):
    def __init__(self, tree_path: str) -> None:
        os.environ[SCRATCH_VARIABLE] = tree_path
        self._tree: Any = None

    @property
    def connects_to_open(self) -> bool:
        return self._tree is None

    def open_scratch(self) -> None:
        self._tree = MDSplus.Tree(SCRATCH_TREE, SCRATCH_SHOT)

    def write(self, write: Write) -> None:
        node, values = self._tree.getNode(write.node), MDSplus.Float32Array(write.values)
        if write.kind == RECORD:
            node.putData(values)
        elif write.kind == ROW:
            node.putRow(rows_in_a_segment(len(write.values)), values, write.number)
        else:
            start, end = map(MDSplus.Float64, _times(write))
            node.makeSegment(start, end, MDSplus.Range(start, end), values)

    def read(self, expression: str, *arguments: Any) -> Any:
        return self._tree.tdiExecute(expression, *arguments).data()

    def close(self) -> None:
        tree, self._tree = self._tree, None
        if tree is not None:
            tree.close()


class ThinKeeper(ThinWriter, Keeper):
    def scratch_path(self) -> str:
        return str(self.read(f'if_error(getenv("{SCRATCH_VARIABLE}")//"","")')).strip("\0 ")

    def present(self, folder: str, names: Sequence[str]) -> list[str]:
        return list(itertools.compress(names, self._for_each("MDS_IO_EXISTS", folder, names)))

    def free_bytes(self, folder: str) -> int | None:
        try:
            unit, blocks, free, available = map(int, self.read(_STATVFS, _c_string(folder)))
        except MDSplus.MDSplusException:
            return None
        # This is the layout of 64-bit Linux. That of any other system does not add up like this.
        is_sane = unit.bit_count() == 1 and 512 <= unit <= 2**26 and available <= free <= blocks
        return unit * available if is_sane and blocks else None

    def create(self, nodes: Sequence[str], compress: bool) -> None:
        self._do(f'TreeOpenNew("{SCRATCH_TREE}",{SCRATCH_SHOT})')
        flags = _SET_FLAGS if compress else _CLEAR_FLAGS, _COMPRESSION_FLAGS
        self._do(" ".join(_ADD_NODES.split()) % flags, np.array(nodes))
        self._do("TreeWrite()")
        self._do("TreeClose()")

    def stored(self, kind: str, nodes: Sequence[str], samples: int) -> Iterator[Write]:
        if kind == RECORD:
            values = self._in_batches([f"data({node})" for node in nodes], samples)
            return (Write(kind, nodes[n], n, each) for n, each in enumerate(values))
        [node] = nodes
        indices = range(int(self.read(f"GetNumSegments({node})")))
        if kind == ROW:
            return self._rows(node, indices)
        limits = self._in_batches([f"GetSegmentLimits({node},{n})" for n in indices], 2)
        values = self._in_batches([f"data(GetSegment({node},{n}))" for n in indices], samples)
        return (
            Write(kind, node, int(start) // samples, each)
            for (start, _), each in zip(limits, values, strict=True)
        )

    def stored_bytes(self) -> int:
        return int(self.read("TreeShr->TreeGetDatafileSize:Q()"))

    def remove(self, folder: str) -> None:
        self._for_each("MDS_IO_REMOVE", folder, SCRATCH_FILES)

    def open_file(self, path: str, is_new: bool = False) -> int | None:
        flags = os.O_RDWR | os.O_CREAT | os.O_EXCL if is_new else os.O_RDONLY
        call = f"MdsShr->open(ref($),val({flags | os.O_CLOEXEC}),val({0o644}))"
        descriptor = int(self.read(call, _c_string(path)))
        if descriptor >= 0 and is_new:  # Other accounts must read it, whatever the server's umask.
            self.read(f"MdsShr->fchmod(val({descriptor}),val({0o644}))")
        return descriptor if descriptor >= 0 else None

    def lock_file(self, descriptor: int) -> bool:
        operation = fcntl.LOCK_EX | fcntl.LOCK_NB
        return not self.read(f"MdsShr->flock(val({descriptor}),val({operation}))")

    def overwrite_file(self, descriptor: int, text: str) -> None:
        call = f"MdsShr->pwrite(val({descriptor}),ref($),val({len(text)}Q),val(0Q))"
        self.read(call, _c_string(text))

    def close_file(self, descriptor: int) -> None:
        self.read(f"MdsShr->close(val({descriptor}))")

    def read_file(self, path: str) -> str | None:
        answer = bytes(self.read(_READ_FILE, _c_string(path)))
        return answer[1:].rstrip(b"\0").decode(errors="replace") if answer[0] else None

    def remove_file(self, path: str) -> None:
        self.read("TreeShr->MDS_IO_REMOVE(ref($))", _c_string(path))

    def _for_each(self, routine: str, folder: str, names: Sequence[str]) -> Any:
        """What one of TreeShr's routines returns for each file, in one request."""
        calls = ",".join([f"TreeShr->{routine}(ref($))"] * len(names))
        paths = (_c_string(f"{folder}/{name}") for name in names)
        return np.ravel(self.read(f"[{calls}]", *paths))

    def _rows(self, node: str, indices: range) -> Iterator[Write]:
        for index in indices:
            times = np.ravel(self.read(f"dim_of(GetSegment({node},{index}))"))
            rows = np.reshape(self.read(f"data(GetSegment({node},{index}))"), (len(times), -1))
            for time, row in zip(times, rows, strict=True):
                yield Write(ROW, node, int(time), row)

    def _in_batches(self, expressions: Sequence[str], size: int) -> Iterator[Any]:
        """The values of expressions that each give `size` numbers, in few requests."""
        most = max(1, min(_MOST_IN_A_REQUEST, _SAMPLES_IN_A_REQUEST // size))
        for first in range(0, len(expressions), most):
            batch = expressions[first : first + most]
            answer = self.read(f"[{','.join(batch)}]" if batch[1:] else batch[0])
            yield from np.reshape(answer, (len(batch), -1))


def _c_string(text: str) -> Any:
    """MDSplus cuts a string that is not ASCII short, so a path is sent as an array of bytes."""
    return np.frombuffer(os.fsencode(text) + b"\0", np.uint8)


def _times(segment: Write) -> tuple[int, int]:
    """The times of a segment's first and last sample, counted in samples.

    They are sent as floats, like seconds. MDSplus stores only 64-bit integers in fewer round trips.
    """
    start = segment.number * len(segment.values)
    return start, start + len(segment.values) - 1
