"""The `builtin` engine: mdsthin as the thin client, and `mdsbench.builtin` for the rest."""

from __future__ import annotations

import os
import socket
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mdsbench import __version__
from mdsbench.engines.base import Engine, Records, Session, Target
from mdsbench.engines.thin import ThinSession
from mdsbench.errors import MdsbenchError
from mdsbench.fixtures.definition import PTDATA_FUNCTION, PTDATA_SERVER_VARIABLE, PTDATA_TREE, TREE

if TYPE_CHECKING:
    from mdsbench.builtin import Tree
    from mdsbench.plan.axes import Case

NO_CODEC = (
    "the builtin engine's C codec was not compiled. Install a C compiler and Python's headers "
    "(Debian: gcc and python3-dev) and reinstall mdsbench, or use --engine mdsplus"
)


@dataclass(frozen=True)
class BuiltinEngine(Engine):
    name = "builtin"

    def unsupported(self, case: Case) -> str | None:
        return None

    def load(self) -> str:
        from importlib.metadata import version

        import mdsthin  # noqa: F401

        import mdsbench.builtin
        import mdsbench.fixtures.values  # noqa: F401 (so that no client imports it in mid-read)

        return f"{__version__} (mdsthin {version('mdsthin')})"

    def thin(self, target: Target) -> Session:
        from mdsthin.exceptions import getException

        return ThinSession(_connect(target.server), target, getException)

    def files(self, target: Target) -> Session:
        return _TreeSession(target)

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

        self.load()
        if not builtin.codec_available():
            raise MdsbenchError(NO_CODEC)

    def serve(self, connection: socket.socket, folder: Path, wire_level: int) -> None:
        from mdsbench import builtin

        shown = {
            f"{TREE}_path": str(folder),
            PTDATA_SERVER_VARIABLE: os.environ.get(PTDATA_SERVER_VARIABLE, ""),
        }
        functions: builtin.Functions = {
            PTDATA_FUNCTION: _PtdataStandIn(),
            "getenv": lambda name: shown.get(str(name), ""),
        }
        builtin.serve_connection(connection, folder, wire_level=wire_level, functions=functions)


class _TreeSession:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._functions = {PTDATA_FUNCTION: _PtdataStandIn()}
        self._tree: Tree | None = None

    def open(self, tree: str, shot: int) -> None:
        from mdsbench.builtin import Tree

        self.close()
        path, level = self._target.tree_path, self._target.wire_level
        self._tree = Tree(
            tree, shot, path, functions=self._functions, wire_level=level, on_connect=_fix_buffers
        )

    def read(self, expression: str) -> Any:
        assert self._tree is not None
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
        from mdsbench.fixtures.values import calibrated

        if self._connection is None:
            self._connection = _connect(os.environ[PTDATA_SERVER_VARIABLE])
        self._connection.get(f'TreeOpen("{PTDATA_TREE}",{int(shot)})')
        return calibrated(self._connection.get(pointname).data())


def _connect(address: str) -> Any:
    import mdsthin

    # The pool's watchdog bounds every step, the same way for both engines.
    connection = mdsthin.Connection(address, timeout=86_400)
    _fix_buffers(connection._socket)
    return connection


def _fix_buffers(connected: object) -> None:
    """Honour TCP_WINDOW_SIZE as MDSplus's clients do: on both buffers, after connecting."""
    size = os.environ.get("TCP_WINDOW_SIZE", "")
    if size.isdigit() and int(size) and isinstance(connected, socket.socket):
        for buffer in (socket.SO_RCVBUF, socket.SO_SNDBUF):
            connected.setsockopt(socket.SOL_SOCKET, buffer, int(size))
