"""Making a TCP connection, and telling a firewall from a closed port when that fails."""

import errno
import socket
import time

from mdsbench.errors import MdsbenchError
from mdsbench.model.address import parse_address

_KEEP_ICMP = {socket.AF_INET: (socket.IPPROTO_IP, 11), socket.AF_INET6: (socket.IPPROTO_IPV6, 25)}
"""IP_RECVERR and IPV6_RECVERR."""
_REJECTIONS = {(2, 3, code) for code in (3, 9, 10, 13)} | {(3, 1, code) for code in (1, 4, 5, 6)}
"""The origin, type and code of ICMP's "port unreachable" and "prohibited", in IPv4 and IPv6.

A closed TCP port answers with a reset, so only a firewall sends these.
"""
_OPEN_IT = "Allow this host and port in it, as with `firewall-cmd --add-port={}/tcp` on the server"


def connect(server: str, timeout_s: float) -> tuple[socket.socket, float, float]:
    """The socket, and the seconds that the name's look-up and the handshake took."""
    address, began = parse_address(server), time.monotonic()
    try:
        places = socket.getaddrinfo(address.host, address.port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise MdsbenchError(f"{server} is unreachable ({reason}). Check the name") from None
    found, why = time.monotonic(), ""
    for family, kind, _, _, place in places:
        connection = None
        try:
            connection = socket.socket(family, kind)
            connection.settimeout(timeout_s)
            connection.setsockopt(*_KEEP_ICMP[family], 1)
            connection.connect(place)
            connection.setsockopt(*_KEEP_ICMP[family], 0)
            return connection, found - began, time.monotonic() - found
        except OSError as error:
            if family == socket.AF_INET or not why:  # Most mdsip listen only on IPv4.
                why = _cause(error, connection, address.port)
            if connection:
                connection.close()
    raise MdsbenchError(f"{server} is unreachable: {why}")


def _cause(error: OSError, connection: socket.socket | None, port: int) -> str:
    if isinstance(error, PermissionError):
        return "this host's own firewall or routing rules forbid the connection. Allow it there"
    if connection and _was_rejected(connection):
        return f"a firewall rejects the connection. {_OPEN_IT.format(port)}"
    if isinstance(error, TimeoutError):
        return (
            "nothing answers, as a closed port would. If the host is up, a firewall drops the "
            f"packets. {_OPEN_IT.format(port)}"
        )
    if error.errno == errno.ECONNREFUSED:
        return (
            "the port is closed, unless a firewall imitates that. Check its number, and that "
            "mdsip.socket, xinetd or mdsip runs there"
        )
    return f"{error.strerror or error}. Check that the host is up, the route, and any firewall"


def _was_rejected(connection: socket.socket) -> bool:
    """An old kernel does not keep the ICMP message."""
    connection.setblocking(False)
    try:
        _, notes, _, _ = connection.recvmsg(0, 1024, socket.MSG_ERRQUEUE)
    except OSError:
        return False
    return any(tuple(note[4:7]) in _REJECTIONS for _, _, note in notes)
