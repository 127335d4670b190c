"""mdsip messages over a blocking socket."""

import socket
from collections.abc import Sequence

from .framing import Decoder, Message


class Channel:
    def __init__(self, sock: socket.socket) -> None:
        self._socket = sock
        self._decoder = Decoder(0)
        if sock.family in (socket.AF_INET, socket.AF_INET6):
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def receive(self, limit: int) -> Message:
        """The next message, whose payload may be of `limit` bytes at most."""
        self._decoder.limit = limit
        while True:
            count = self._socket.recv_into(self._decoder.space(), 0, socket.MSG_WAITALL)
            if not count:
                raise ConnectionError("the mdsip peer closed the connection")
            if (message := self._decoder.advance(count)) is not None:
                return message

    def send(self, parts: Sequence[bytes | memoryview]) -> None:
        # One call, so that the header does not leave in a segment of its own.
        sent = self._socket.sendmsg(parts, (), socket.MSG_NOSIGNAL)
        for part in parts:
            if sent < len(part):
                self._socket.sendall(memoryview(part)[sent:], socket.MSG_NOSIGNAL)
            sent = max(0, sent - len(part))
