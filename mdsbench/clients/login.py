"""Logging in by hand, because the libraries give one error for many causes."""

import socket
import struct
from contextlib import suppress

from mdsbench.builtin import framing
from mdsbench.builtin.descriptors import Dtype
from mdsbench.engines.address import parse_address, user_name
from mdsbench.errors import MdsbenchError

_LOGIN_SECONDS = 6
_HEADER_BYTES = 48


def check_login(server: str) -> None:
    address = parse_address(server)
    if not address.is_tcp:
        return
    user = (address.user or user_name()).encode()
    login = framing.Message(0, len(user), dtype=Dtype.TEXT, dims=(framing.VERSION,), payload=user)
    try:
        connection = socket.create_connection((address.host, address.port), _LOGIN_SECONDS)
    except (OSError, UnicodeError) as error:
        raise MdsbenchError(
            f"{server} is unreachable ({getattr(error, 'strerror', None) or error}). "
            "Check the name and port, that mdsip runs there, and any firewall"
        ) from None
    reply: bytes | None = b""
    with connection, suppress(ConnectionError):
        try:
            connection.sendall(b"".join(framing.encode(login)))
            reply = connection.makefile("rb").read(_HEADER_BYTES)
        except TimeoutError:
            reply = None
    size, status = struct.unpack_from("<Ii", reply) if reply and len(reply) >= 8 else (0, 0)
    if reply == b"" or (size == _HEADER_BYTES and not status & 1):
        raise MdsbenchError(
            f"login refused: {server} {'turned away' if reply else 'hung up on'} {user.decode()}. "
            "Add this user and host to its mdsip.hosts, or to `mdsbench serve --allow`"
        )
    if size != _HEADER_BYTES:
        cause = "it answers a login with something else" if reply else "it never answers a login"
        raise MdsbenchError(f"{server} is not an mdsip port, or is stuck: {cause}. Check the port")
