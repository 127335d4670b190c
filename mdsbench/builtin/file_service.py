"""The server's side of remote I/O, which distributed clients use. Read-only."""

import os
import struct
from contextlib import suppress
from dataclasses import dataclass
from itertools import count

import numpy as np

from . import layout, limits
from .descriptors import decode_text
from .errors import TREE_SUCCESS, BuiltinError, unsupported
from .files import LocalFiles, read_at
from .framing import HEADER, Io, Message, from_value, join_offset

_OPENED = 3  # with status 1, MDSplus's client opens a tree but cannot read it
_LOCK_FAILURE = 265392048
_FAILED = -1
_READ_ONLY = (0, 0x4000)  # the open flags that MDSplus reads with
_EXCLUSIVE = 0x02


@dataclass(slots=True)
class _OpenFile:
    descriptor: int
    position: int = 0


class FileService:
    """The open files of one connection."""

    def __init__(self, folder: LocalFiles) -> None:
        self._folder = folder
        self._files: dict[int, _OpenFile] = {}

    def answer(self, request: Message) -> Message:
        words = (*request.dims, *[0] * 6)[1:6]
        handle, offset = words[0], join_offset(words[1], words[2])
        file = self._files.get(handle)
        match request.position:
            case Io.OPEN:
                opened = self._open(_names(request)[0]) if words[0] in _READ_ONLY else _FAILED
                return from_value(np.int32(opened), _OPENED)
            case Io.OPEN_ONE:
                return self._open_one(request, *words[:4])
            case Io.EXISTS:
                return from_value(np.int32(self._close(self._open(_names(request)[0]))))
            case Io.CLOSE:
                return from_value(np.int32(0 if self._close(handle) else _FAILED))
            case Io.LSEEK:
                return from_value(np.int64(_seek(file, offset, words[3]) if file else _FAILED))
            case Io.LOCK:  # nothing writes to the files, so a shared lock need not be taken
                granted = file is not None and not words[4] & _EXCLUSIVE
                return from_value(np.int32(TREE_SUCCESS if granted else _LOCK_FAILURE))
            case Io.READ:
                reply = _read(file, file.position if file else 0, words[1])
                if file:
                    file.position += len(reply.payload)
                return reply
            case Io.READ_X:
                return _read(file, offset, words[3])
            case Io.WRITE:
                raise unsupported("writes")
        raise unsupported(f"remote I/O opcode {request.position}")

    def close(self) -> None:
        for handle in list(self._files):
            self._close(handle)

    def _open(self, path: str) -> int:
        if len(self._files) >= limits.OPEN_FILES:
            return _FAILED
        try:
            descriptor = self._folder.open(path)
        except OSError:  # out of descriptors: the protocol has no way to say why
            return _FAILED
        if descriptor is None:
            return _FAILED
        handle = next(number for number in count(1) if number not in self._files)
        self._files[handle] = _OpenFile(descriptor)
        return handle

    def _open_one(self, request: Message, shot: int, kind: int, new: int, edit: int) -> Message:
        name, directory = _names(request)
        handle, path = _FAILED, ""
        if 1 <= kind <= 3 and not new and not edit:
            with suppress(BuiltinError):
                stem = layout.stem(name, shot)
                directory = directory or self._folder.directory_of(name, shot)
                path = f"{directory.removesuffix('/')}/{stem}{layout.SUFFIXES[kind - 1]}"
                handle = self._open(path)
        reply = struct.pack("<ii", TREE_SUCCESS, handle)
        if handle != _FAILED:
            reply += os.fsencode(path) + b"\0"
        return from_value(np.frombuffer(reply, np.int8), _OPENED)

    def _close(self, handle: int) -> bool:
        file = self._files.pop(handle, None)
        if file:
            os.close(file.descriptor)
        return file is not None


def _names(request: Message) -> list[str]:
    """The first two NUL-terminated texts in a request."""
    return (decode_text(request.payload[: limits.TEXT_BYTES]) + "\0").split("\0")[:2]


def _seek(file: _OpenFile, offset: int, whence: int) -> int:
    if whence == os.SEEK_CUR:
        offset += file.position
    elif whence == os.SEEK_END:
        offset += os.fstat(file.descriptor).st_size
    elif whence != os.SEEK_SET:
        return _FAILED
    if not 0 <= offset < 2**63:
        return _FAILED
    file.position = offset
    return offset


def _read(file: _OpenFile | None, offset: int, size: int) -> Message:
    size = min(size, limits.MESSAGE_BYTES - HEADER.size)
    data = read_at(file.descriptor, offset, size) if file else b""
    return from_value(np.frombuffer(data, np.int8) if data else "")
