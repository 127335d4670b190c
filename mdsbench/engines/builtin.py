"""The `builtin` engine: mdsthin as the thin client, and `mdsbench.builtin` for the rest."""

from __future__ import annotations

import functools
import os
import socket
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

from mdsbench.engines.base import PTDATA_IN_THREADS, Engine, EngineSession, Records, Target, Trees
from mdsbench.engines.thin import AnswerError, ThinSession
from mdsbench.engines.tree_paths import Term, path_of, terms_of
from mdsbench.errors import MdsbenchError
from mdsbench.model import __version__
from mdsbench.model.address import parse_address, user_name
from mdsbench.model.fixtures import GAIN, PTDATA_FUNCTION, PTDATA_SERVER_VARIABLE, PTDATA_TREE, TREE

if TYPE_CHECKING:
    from mdsbench.builtin import Tree

NO_CODEC = (
    "the builtin engine's C codec was not compiled. Install a C compiler and Python's headers "
    "(Debian: gcc and python3-dev) and reinstall mdsbench, or use --engine mdsplus"
)


@dataclass(frozen=True)
class BuiltinEngine(Engine):
    name = "builtin"
    features = frozenset([PTDATA_IN_THREADS])

    def load(self) -> str:
        from importlib.metadata import version

        _load_libraries()
        return f"{__version__} (mdsthin {version('mdsthin')})"

    def thin(self, target: Target) -> EngineSession:
        from mdsthin.exceptions import getException

        return _MdsthinSession(_connect(target.server), target, getException)

    def files(self, tree_path: str, wire_level: int = 0) -> EngineSession:
        return _TreeSession(tree_path, wire_level)

    def write_tree(
        self, folder: Path, tree: str, shot: int, records: Records, *, compress: bool
    ) -> dict[str, int]:
        from mdsbench import builtin

        self.load_server()
        builtin.write_tree(folder, tree, shot, records, compress=compress)
        written = builtin.Tree(tree, shot, str(folder))
        sizes = {name: written.stored_size(name) for name in records}
        written.close()
        return sizes

    def load_server(self) -> None:
        from mdsbench import builtin

        _load_libraries()
        if not builtin.codec_available():
            raise MdsbenchError(NO_CODEC)

    def serve(
        self, connection: socket.socket, trees: Trees, wire_level: int, lock: Lock | None = None
    ) -> None:
        from mdsbench import builtin

        shown = {
            f"{TREE}_path": str(trees),
            PTDATA_SERVER_VARIABLE: os.environ.get(PTDATA_SERVER_VARIABLE, ""),
        }
        functions: builtin.Functions = {
            PTDATA_FUNCTION: _PtdataStandIn(),
            "getenv": lambda name: shown.get(str(name), ""),
        }
        builtin.serve_connection(
            connection, trees, wire_level=wire_level, functions=functions, request_lock=lock
        )


def _load_libraries() -> None:
    import mdsthin  # noqa: F401

    import mdsbench.builtin  # noqa: F401 (so that no client imports it in mid-read)

    os.environ["LOGNAME"] = user_name()  # mdsthin fails for a user who has no name


class _MdsthinSession(ThinSession):
    def _execute(self, batch: Any) -> Any:
        from mdsthin.descriptors import Descriptor

        from mdsbench.builtin import BuiltinError, serial

        # mdsip leaves a stray pointer in each 2-D array of its answer, and mdsthin follows it.
        packed = self._connection.get("GetManyExecute($)", batch._queries.serialize()).data()
        try:
            return serial.unpack(packed.data.cast("B"))
        except BuiltinError:  # arrays of text or complex numbers, which only mdsthin knows
            return Descriptor.unpack(bytearray(packed))


class _TreeSession(EngineSession):
    connects_to_open = True

    def __init__(self, tree_path: str, wire_level: int) -> None:
        self._tree_path, self._wire_level = tree_path, wire_level
        self._functions = {PTDATA_FUNCTION: _PtdataStandIn()}
        self._tree: Tree | None = None

    def open(self, tree: str, shot: int) -> None:
        from mdsbench.builtin import Tree

        self.close()
        terms = map(_with_port_number, terms_of(self._tree_path or path_of(tree)))
        path, level = ";".join(map(str, terms)), self._wire_level
        self._tree = Tree(
            tree, shot, path, functions=self._functions, wire_level=level, on_connect=fix_buffers
        )

    def read(self, expression: str, *arguments: Any) -> Any:
        if self._tree is None or arguments:
            from mdsbench.builtin.errors import unsupported

            raise unsupported("arguments in this mode" if arguments else "this mode with no tree")
        return self._tree.evaluate(expression)

    def close(self) -> None:
        tree, self._tree = self._tree, None
        if tree is not None:
            tree.close()


class _PtdataStandIn:
    """Does what expressions/mdsbench_ptdata.fun does, with the same requests."""

    def __init__(self) -> None:
        self._connection: Any = None

    def __call__(self, pointname: str, shot: int) -> Any:
        if self._connection is None:
            self._connection = _connect(os.environ[PTDATA_SERVER_VARIABLE])
        self._connection.get(f'TreeOpen("{PTDATA_TREE}",{int(shot)})')
        counts = self._connection.get(pointname).data().astype("float32")
        return counts * counts.dtype.type(GAIN)


def _with_port_number(term: Term) -> Term:
    if term.server and (address := parse_address(term.server)).is_tcp:
        return Term(address.with_port_number, term.folder)
    return term


def _connect(address: str) -> Any:
    if (parsed := parse_address(address)).is_tcp:  # mdsthin knows no service names
        address = parsed.with_port_number
    # The pool bounds every step, the same way for both engines.
    connection = _connection_class()(address, timeout=86_400)
    fix_buffers(connection._socket)
    return connection


@functools.cache
def _connection_class() -> Any:
    import mdsthin

    from mdsbench.builtin.errors import REFUSAL

    class Connection(mdsthin.Connection):  # type: ignore[misc]
        """mdsthin keeps only an error's status, which would hide what our server cannot do."""

        def _recv(self) -> Any:
            header, answer = super()._recv()
            if not header.status & 1 and REFUSAL in (text := str(answer.data())):
                raise AnswerError(text)
            return header, answer

    return Connection


def fix_buffers(connected: object) -> None:
    """Honour TCP_WINDOW_SIZE as MDSplus's clients do: on both buffers, after connecting."""
    size = os.environ.get("TCP_WINDOW_SIZE", "")
    if size.isdigit() and int(size) and isinstance(connected, socket.socket):
        for buffer in (socket.SO_RCVBUF, socket.SO_SNDBUF):
            connected.setsockopt(socket.SOL_SOCKET, buffer, int(size))
