"""The client that reads a tree's files itself: from a directory, or through a server."""

import re

import numpy as np

from . import layout
from .descriptors import Value
from .errors import BuiltinError, Status, unsupported
from .evaluator import NO_FUNCTIONS, Evaluator, Functions
from .files import Files, LocalFiles
from .parser import parse
from .reader import TreeReader
from .remote import OnConnect, RemoteFiles

_DEFAULT_PORT = 8000
_SERVER = re.compile(r"(?:tcp://)?(?P<host>[\w.-]{1,253})(?::(?P<port>[0-9]{1,5}))?", re.IGNORECASE)


class Tree:
    """One shot, open to read. For one thread at a time.

    `path` is a `<tree>_path` value: `/dir`, `host:port::/dir` or `host:port::`, or several of
    those between semicolons. `wire_level` is the zlib level to ask a server for at login.
    `on_connect` may set options on the new socket. Trouble with a socket is an OSError;
    anything else is a BuiltinError.
    """

    def __init__(
        self,
        name: str,
        shot: int,
        path: str,
        *,
        functions: Functions = NO_FUNCTIONS,
        wire_level: int = 0,
        on_connect: OnConnect = None,
    ) -> None:
        self._reader: TreeReader | None = _open_first(name, shot, path, wire_level, on_connect)
        self._evaluator = Evaluator(self._opened, functions)

    def evaluate(self, expression: str) -> Value:
        """The data of a node or other TDI expression. As in MDSplus, no record is cached."""
        value = self._evaluator.data(parse(expression))
        if isinstance(value, np.ndarray) and not value.flags.aligned:
            return value.copy()  # inside a record an array can start at any byte
        return value

    def stored_size(self, node: str) -> int:
        """The bytes a node's record takes after compression: MDSplus's `rlength`."""
        reader = self._opened()
        return reader.stored_size(reader.find(node))

    def close(self) -> None:
        reader, self._reader = self._reader, None
        if reader is not None:
            reader.close()

    def _opened(self) -> TreeReader:
        if self._reader is None:
            raise BuiltinError(Status.TreeNOT_OPEN)
        return self._reader


def _open_first(
    name: str, shot: int, path: str, wire_level: int, on_connect: OnConnect
) -> TreeReader:
    layout.stem(name, shot)  # refuse a bad name or shot before connecting anywhere
    unreachable: OSError | None = None
    for place in filter(None, map(str.strip, path.split(";"))):
        try:
            files = _files(layout.fill_in(place, name, shot), wire_level, on_connect)
            return TreeReader(name, shot, files)
        except OSError as error:
            unreachable = unreachable or error
        except BuiltinError as error:
            if error.status != Status.TreeFOPENR:
                raise
    raise unreachable or BuiltinError(Status.TreeFOPENR, f"no shot {shot} of {name} in {path!r}")


def _files(place: str, wire_level: int, on_connect: OnConnect) -> Files:
    server, remote, directory = place.rpartition("::")
    if not remote:
        return LocalFiles(directory)
    address = _SERVER.fullmatch(server)
    if address is None or (port := int(address["port"] or _DEFAULT_PORT)) > 65535:
        raise unsupported(f"the server address {server!r}; it takes host, host:port and tcp://")
    return RemoteFiles(address["host"], port, directory, wire_level, on_connect)
