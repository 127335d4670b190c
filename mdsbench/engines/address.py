"""A server's address, taken apart. The libraries themselves get it as it was typed."""

import getpass
import os
import re
from dataclasses import dataclass

from mdsbench.errors import MdsbenchError

_DEFAULT_PORT = 8000
_SYNTAX = re.compile(
    r"(?:(?P<scheme>\w+)://)?(?:(?P<user>\S+)@)?(?P<host>\w[\w.-]*)(?::(?P<port>[0-9]{1,5}))?"
)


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
    def is_loopback(self) -> bool:
        return self.host == "localhost" or self.host.startswith("127.")


def parse_address(text: str) -> Address:
    match = _SYNTAX.fullmatch(text)
    if match and int(match["port"] or 0) <= 65535:
        port = int(match["port"] or _DEFAULT_PORT)
        return Address((match["scheme"] or "tcp").lower(), match["user"], match["host"], port)
    if other := re.fullmatch(r"(?!tcp:)(\w+)://(\S+)", text):  # only its library knows its form
        return Address(other[1].lower(), None, other[2], _DEFAULT_PORT)
    raise MdsbenchError(f"{text!r} is not a server's address. Write it as HOST or HOST:PORT")


def checked_address(text: str) -> str:
    parse_address(text)
    return text


def user_name() -> str:
    """Whom we log in as, where an address names nobody."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # no passwd entry, as is usual in containers
        return str(os.getuid())
