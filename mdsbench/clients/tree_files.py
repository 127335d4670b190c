"""Untimed looks into the files of a site's trees, which evaluate nothing and crash no server."""

import ctypes
import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field

from mdsbench.builtin import BuiltinError, layout
from mdsbench.builtin.files import LocalFiles
from mdsbench.builtin.remote import RemoteFiles
from mdsbench.builtin.structure import Structure, TreeHeader
from mdsbench.engines.base import Engine, Target
from mdsbench.engines.tree_paths import Term, path_of, terms_of
from mdsbench.model.address import parse_address
from mdsbench.model.modes import MODES
from mdsbench.model.recording import Shot

_LARGEST_TREE_BYTES = 2**28


@dataclass
class ShotTrees:
    """What the headers of a shot's tree and its subtrees say."""

    read_only: list[str] = field(default_factory=list)
    """The trees that TCL's SET READONLY has marked."""
    absent_subtrees: list[str] = field(default_factory=list)


def tree_path_for(mode: str, target: Target) -> str:
    """Leads to the files that the mode reads. It is empty where the user's own variables do."""
    remote = target.tree_path if MODES[mode].reads_files else f"{target.server}::"
    return target.local_path or (remote if MODES[mode].uses_server else "")


def trees_of(mode: str, target: Target, shots: list[Shot], engine: Engine) -> Iterator[ShotTrees]:
    with closing(TreeFileFinder(mode, target)) as files:
        for shot in shots:
            found, names = ShotTrees(), [shot.tree]
            for name in names:  # The list grows by each tree's subtrees.
                with suppress(BuiltinError):  # A round will show what is wrong with a damaged tree.
                    names += [each for each in _look(files, shot, name, found) if each not in names]
            yield found


def _look(files: "TreeFileFinder", shot: Shot, name: str, found: ShotTrees) -> list[str]:
    """Adds one tree to `found`, and returns its subtrees."""
    with files.opened(Shot(name, shot.number), layout.STRUCTURE) as file:
        if file is None:
            found.absent_subtrees += [name] if name != shot.tree else []
            return []
        header = TreeHeader.of(file.read(0, layout.PAGE))
        found.read_only += [name] if header.is_read_only else []
        if header.subtrees <= 0 or not 0 < header.file_bytes < _LARGEST_TREE_BYTES:
            return []
        return file.structure(name).subtrees()


class _LibraryFiles:
    """Files behind ssh:// or udt://, which only MDSplus's own library can reach."""

    def __init__(self, server: str) -> None:
        self.directory, self._server = "", server
        self._library = ctypes.CDLL("libTreeShr.so")
        self._first: int | None = None
        """The first file stays open, since closing the last would end the connection."""

    def open_tree(self, name: str, shot: int) -> tuple[int, str] | None:
        path, handle = ctypes.c_char_p(), ctypes.c_int(-1)
        place = os.fsencode(str(Term(self._server, self.directory)))
        self._library.MDS_IO_OPEN_ONE(
            place, name.encode(), shot, 1, 0, 0, ctypes.byref(path), None, ctypes.byref(handle)
        )
        if handle.value < 0 or not path.value:
            return None
        self._first = handle.value if self._first is None else self._first
        return handle.value, os.fsdecode(path.value)

    def open(self, path: str) -> int | None:
        handle = int(self._library.MDS_IO_OPEN(os.fsencode(path), os.O_RDONLY, 0))
        return None if handle < 0 else handle

    def read(self, handle: int, offset: int, size: int) -> memoryview:
        buffer = ctypes.create_string_buffer(size)
        count = self._library.MDS_IO_READ_X(
            handle, ctypes.c_int64(offset), buffer, ctypes.c_size_t(size), None
        )
        return memoryview(buffer.raw[: max(count, 0)])

    def size(self, handle: int) -> int:
        self._library.MDS_IO_LSEEK.restype = ctypes.c_int64
        return int(self._library.MDS_IO_LSEEK(handle, ctypes.c_int64(0), os.SEEK_END))

    def close_file(self, handle: int) -> None:
        if handle != self._first:
            self._library.MDS_IO_CLOSE(handle)

    def close(self, handles: list[int]) -> None:
        if self._first is not None:
            self._library.MDS_IO_CLOSE(self._first)


_Files = LocalFiles | RemoteFiles | _LibraryFiles


@dataclass(frozen=True)
class OpenFile:
    _files: _Files
    _handle: int

    def read(self, offset: int, size: int) -> memoryview:
        return self._files.read(self._handle, offset, size)

    def size(self) -> int:
        return self._files.size(self._handle)

    def structure(self, name: str) -> Structure:
        """What a .tree file holds."""
        header = TreeHeader.of(self.read(0, layout.PAGE))
        return Structure(name, self.read(0, max(0, min(header.file_bytes, _LARGEST_TREE_BYTES))))


class TreeFileFinder:
    """Finds the files that a client of one mode would read. It connects once to each server."""

    def __init__(self, mode: str, target: Target, own: Callable[[str], str] = path_of) -> None:
        """`own` gives a tree's path where the target has none for all trees."""
        self._target, self._path, self._own_path = target, tree_path_for(mode, target), own
        self._servers: dict[str, _Files | None] = dict.fromkeys(target.servers_down)

    @contextmanager
    def opened(self, shot: Shot, suffix: str) -> Iterator[OpenFile | None]:
        """Gives None if the tree path leads to no such file."""
        for term in terms_of(self._path or self._own_path(shot.tree)):
            if not (files := self._files_on(term.server)):
                continue
            files.directory = layout.fill_in(term.folder, *shot)
            if not (found := files.open_tree(*shot)):
                continue
            handle: int | None = found[0]
            if suffix != layout.STRUCTURE:
                files.close_file(found[0])
                handle = files.open(found[1].removesuffix(layout.STRUCTURE) + suffix)
            try:
                yield None if handle is None else OpenFile(files, handle)
            finally:
                if handle is not None:
                    files.close_file(handle)
            return
        yield None

    def close(self) -> None:
        for files in filter(None, self._servers.values()):
            files.close([])

    def _files_on(self, server: str) -> _Files | None:
        if server not in self._servers:
            try:
                self._servers[server] = _connect(server)
            except OSError:
                if server == self._target.server and parse_address(server).is_tcp:
                    raise
                self._servers[server] = None  # MDSplus, too, passes over a server that is down.
        return self._servers[server]


def _connect(server: str) -> _Files:
    if not server:
        return LocalFiles("")
    address = parse_address(server)
    return (
        RemoteFiles(address.host, address.port, "", 0) if address.is_tcp else _LibraryFiles(server)
    )
