"""A server's address and its transport. The libraries themselves get it as it was typed."""

import getpass
import os
import re
import socket
from dataclasses import dataclass

from mdsbench.errors import MdsbenchError

_DEFAULT_PORT = 8000
_SYNTAX = re.compile(
    r"(?:(?P<scheme>\w+)://)?(?:(?P<user>\S+)@)?(?P<host>\w[\w.-]*)"
    r"(?::(?P<port>[0-9]{1,5}|[a-z][\w-]*))?"
)
TCP, UDT = "tcp", "udt"
TRANSPORTS = (TCP, UDT)
_UDT_PREFIX = "udt://"


@dataclass(frozen=True)
class Address:
    scheme: str
    user: str | None
    host: str
    port: int

    @property
    def is_tcp(self) -> bool:
        return self.scheme == "tcp"

    @property
    def with_port_number(self) -> str:
        return f"{self.user}@{self.host}:{self.port}" if self.user else f"{self.host}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        return self.host == "localhost" or self.host.startswith("127.")


def parse_address(text: str) -> Address:
    match = _SYNTAX.fullmatch(text)
    if match and (port := _port(match["port"] or "mdsip")) <= 65535:
        return Address((match["scheme"] or "tcp").lower(), match["user"], match["host"], port)
    if other := re.fullmatch(r"(?!tcp:)(\w+)://(\S+)", text):  # only its library knows its form
        return Address(other[1].lower(), None, other[2], _DEFAULT_PORT)
    raise MdsbenchError(f"{text!r} is not a server's address. Write it as HOST or HOST:PORT")


def _port(name: str) -> int:
    """As MDSplus does, this takes a service's name too, and knows its own without /etc/services."""
    if name.isdigit():
        return int(name)
    try:
        return socket.getservbyname(name, "tcp")
    except OSError:
        if name == "mdsip":
            return _DEFAULT_PORT
    raise MdsbenchError(f"/etc/services has no service {name!r}. Give the port's number")


def checked_address(text: str) -> str:
    parse_address(text)
    return text


def user_name() -> str:
    """Whom we log in as, where an address names nobody."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # no passwd entry, as is usual in containers
        return str(os.getuid())


def is_udt(server: str) -> bool:
    return server.lower().startswith(_UDT_PREFIX)


def over(transport: str, server: str) -> str:
    """The same host and port by this transport. An address such as ssh://HOST stays as it is."""
    scheme, _, place = server.rpartition("://")
    if not place or scheme.lower() not in ("", *TRANSPORTS):
        return server
    return _UDT_PREFIX + place if transport == UDT else place
