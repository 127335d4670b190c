"""A tree's files through an mdsip server: the wire side of a distributed client."""

import os
import pwd
import socket
import struct
from collections.abc import Callable
from contextlib import suppress

from . import framing, layout
from .channel import Channel
from .descriptors import Dtype, decode_text, encode_text
from .errors import BuiltinError, Status, too_big, unsupported
from .framing import Io, Message, malformed, split_offset

_SHARED, _RELEASE = 1, 0
_STRUCTURE_FILE = 1
_OPENED = struct.Struct("<ii")  # status, handle; the path follows
_SMALL_REPLY = 2**16

OnConnect = Callable[[socket.socket], None] | None


class RemoteFiles:
    """One connection. An empty `directory` leaves the choice to the server."""

    def __init__(
        self, host: str, port: int, directory: str, level: int, on_connect: OnConnect = None
    ) -> None:
        if not 0 <= level <= 9:
            raise unsupported(f"wire compression level {level}")
        self.directory = directory
        self._level = level
        self._message_id = 0
        try:
            self._socket = socket.create_connection((host, port), timeout=None)
        except UnicodeError:
            raise unsupported(f"the host name {host!r}") from None
        try:
            if on_connect:
                on_connect(self._socket)
            self._channel = Channel(self._socket)
            self._log_in()
        except BaseException:
            self._socket.close()
            raise

    def open_tree(self, name: str, shot: int) -> tuple[int, str] | None:
        if self._protocol < 2:  # Such a server cannot look for a tree by itself.
            if not self.directory:
                raise unsupported("servers whose protocol is older than version 2")
            path = f"{self.directory}/{layout.stem(name, shot)}{layout.STRUCTURE}"
            return None if (handle := self.open(path)) is None else (handle, path)
        names = encode_text(f"{name.lower()}\0{self.directory}\0")
        reply = self.ask(Io.OPEN_ONE, shot, _STRUCTURE_FILE, 0, 0, payload=names)
        if len(reply) < _OPENED.size:
            raise malformed("the answer to OPEN_ONE is cut short")
        _, handle = _OPENED.unpack_from(reply)
        return None if handle < 0 else (handle, decode_text(reply[_OPENED.size :]).rstrip("\0"))

    def open(self, path: str) -> int | None:
        handle = _integer(self.ask(Io.OPEN, os.O_RDONLY, 0, payload=encode_text(path + "\0")), 4)
        return None if handle < 0 else handle

    def read_all(self, handle: int, limit: int) -> memoryview:
        size = self.size(handle)
        if size > limit:
            raise too_big("the size of a .tree file", limit)
        self._seek(handle, 0, os.SEEK_SET)
        return self.ask(Io.READ, handle, size, limit=size)

    def read_locked(self, handle: int, offset: int, size: int) -> memoryview:
        self.ask(Io.LOCK, handle, *split_offset(offset), size, _SHARED)
        self._seek(handle, offset, os.SEEK_SET)
        data = self.ask(Io.READ, handle, size, limit=size)
        self.ask(Io.LOCK, handle, *split_offset(offset), size, _RELEASE)
        return data

    def read(self, handle: int, offset: int, size: int) -> memoryview:
        return self.ask(Io.READ_X, handle, *split_offset(offset), size, limit=size)

    def size(self, handle: int) -> int:
        return self._seek(handle, 0, os.SEEK_END)

    def close_file(self, handle: int) -> None:
        self.ask(Io.CLOSE, handle)

    def close(self, handles: list[int]) -> None:
        with self._socket, suppress(OSError, BuiltinError):  # the server may be gone already
            for handle in handles:
                self.close_file(handle)

    def _log_in(self) -> None:
        try:
            user = pwd.getpwuid(os.geteuid()).pw_name
        except KeyError:  # usual in containers
            user = str(os.geteuid())
        name = encode_text(user)
        login = Message(
            self._level, len(name), dtype=Dtype.TEXT, dims=(framing.VERSION,), payload=name
        )
        self._channel.send(framing.encode(login))
        reply = self._channel.receive(_SMALL_REPLY)
        if not reply.status & 1:
            raise ConnectionRefusedError(f"the mdsip server refused the login of {user}")
        self._protocol = reply.dims[0] if reply.dims else 0

    def _seek(self, handle: int, offset: int, whence: int) -> int:
        position = _integer(self.ask(Io.LSEEK, handle, *split_offset(offset), whence), 8)
        if position < 0:
            raise BuiltinError(Status.MDSplusERROR, "the server could not seek in a tree file")
        return position

    def ask(
        self, opcode: Io, *words: int, payload: bytes = b"", limit: int = _SMALL_REPLY
    ) -> memoryview:
        if self._socket.fileno() < 0:
            raise ConnectionError("the connection to the mdsip server was lost earlier")
        self._message_id = self._message_id % 255 + 1
        dims = (len(payload), *words)
        request = Message(position=opcode, message_id=self._message_id, dims=dims, payload=payload)
        try:
            self._channel.send(framing.encode(request, self._level))
            reply = self._channel.receive(max(limit, _SMALL_REPLY))
        except BaseException:
            self._socket.close()  # or the next request would get the rest of this answer
            raise
        if not reply.status & 1:
            raise BuiltinError(reply.status, f"the server refused {opcode.name}")
        return memoryview(reply.payload)


def _integer(payload: memoryview, size: int) -> int:
    if len(payload) != size:
        raise malformed(f"{len(payload)} bytes where an integer of {size} was due")
    return int.from_bytes(payload, "little", signed=True)
