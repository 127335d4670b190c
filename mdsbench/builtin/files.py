"""How a reader gets at a tree's files, and the way that needs no server."""

import errno
import os
import stat
from collections.abc import Iterator
from typing import Protocol

from . import layout
from .codec import allocate
from .errors import too_big


class Files(Protocol):
    """One directory, here or on a server. Each kind of read has its own pattern on the wire."""

    def open_tree(self, name: str, shot: int) -> tuple[int, str] | None:
        """The handle and path of a shot's .tree file, if it can be opened."""

    def open(self, path: str) -> int | None: ...

    def read_all(self, handle: int, limit: int) -> memoryview: ...

    def read_locked(self, handle: int, offset: int, size: int) -> memoryview: ...

    def read(self, handle: int, offset: int, size: int) -> memoryview:
        """Fewer than `size` bytes come back if the file ends first."""

    def close(self, handles: list[int]) -> None:
        """Close these files, and then the connection if there is one."""


def open_regular(path: str, flags: int = 0) -> int | None:
    """Open a file to read. None if it is missing, forbidden, or a pipe, device or directory."""
    try:
        handle = os.open(path, os.O_RDONLY | os.O_NONBLOCK | flags)  # a pipe must not block us
    except ValueError:  # a NUL in the path
        return None
    except OSError as error:
        if error.errno in (errno.EMFILE, errno.ENFILE):
            raise  # "no such shot" would send the user the wrong way
        return None
    if stat.S_ISREG(os.fstat(handle).st_mode):
        return handle
    os.close(handle)
    return None


def read_at(handle: int, offset: int, size: int) -> memoryview:
    # Sized from the file, so that a wrong length cannot make us allocate gigabytes.
    size = min(size, os.fstat(handle).st_size - offset)
    if offset < 0 or size <= 0:
        return memoryview(b"")
    buffer = allocate(size)
    return buffer[: os.preadv(handle, [buffer], offset)]


class LocalFiles:
    def __init__(self, directory: str) -> None:
        self.directory = directory

    def directory_of(self, name: str, shot: int) -> str:
        return self.directory

    def open_tree(self, name: str, shot: int) -> tuple[int, str] | None:
        path = f"{self.directory_of(name, shot)}/{layout.stem(name, shot)}{layout.STRUCTURE}"
        handle = self.open(path)
        return None if handle is None else (handle, path)

    def open(self, path: str) -> int | None:
        return open_regular(path)

    def read_all(self, handle: int, limit: int) -> memoryview:
        size = self.size(handle)
        if size > limit:
            raise too_big("the size of a .tree file", limit)
        return read_at(handle, 0, size)

    def read_locked(self, handle: int, offset: int, size: int) -> memoryview:
        return read_at(handle, offset, size)  # our trees are replaced whole, never edited

    def read(self, handle: int, offset: int, size: int) -> memoryview:
        return read_at(handle, offset, size)

    def size(self, handle: int) -> int:
        return os.fstat(handle).st_size

    def names(self) -> Iterator[str]:
        """The files that a client may see listed."""
        return iter(())

    def close_file(self, handle: int) -> None:
        os.close(handle)

    def close(self, handles: list[int]) -> None:
        for handle in handles:
            self.close_file(handle)
