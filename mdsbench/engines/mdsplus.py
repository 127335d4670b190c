"""The `mdsplus` engine: the real MDSplus package and the real mdsip."""

from __future__ import annotations

import os
import re
import socket
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

from mdsbench.engines.base import (
    ANY_TREE,
    SEGMENTS,
    WRITING,
    Engine,
    EngineSession,
    Records,
    Target,
    Trees,
    data_of,
)
from mdsbench.engines.installation import Installation, find_installation
from mdsbench.engines.thin import ThinSession
from mdsbench.engines.tree_paths import use_for_every_tree
from mdsbench.engines.writing import Keeper, WritingSession
from mdsbench.files import shipped
from mdsbench.hosts import sockets
from mdsbench.model.fixtures import PTDATA_TREE, TREE
from mdsbench.model.modes import MODES

if TYPE_CHECKING:
    from mdsbench.model.axes import Case

# It admits everyone, because our listener has decided who may connect before mdsip starts.
_HOSTS_FILE = Path(__file__).with_name("mdsip.hosts")


_FIRST_TO_INFLATE = (7, 97)
_UDT_LIBRARY = "lib/libMdsIpUDT.so"


def find_mdsplus(directory: str | None) -> MdsplusEngine | None:
    installation = find_installation(directory)
    return MdsplusEngine(installation) if installation else None


@dataclass(frozen=True)
class MdsplusEngine(Engine):
    name = "mdsplus"
    features = frozenset(["segments", "nested records", ANY_TREE, WRITING])
    threads_listen_everywhere = True
    installation: Installation

    def environment(self) -> dict[str, str]:
        return self.installation.environment()

    def why_no_udt(self) -> str | None:
        root = self.installation.root
        if root and (root / "lib/libMdsIpShr.so").exists() and not (root / _UDT_LIBRARY).exists():
            return f"{root} has no {_UDT_LIBRARY}. Use an MDSplus that was built with UDT"
        return None

    def why_not_compressed(self, version: str, of_files: bool) -> str | None:
        if of_files:
            return (
                "a real distributed client cannot use wire compression reliably: it rejects "
                "the node records that mdsip shrinks by fewer than 4 bytes"
            )
        release = tuple(map(int, re.findall(r"\d+", version)))
        if release and release < _FIRST_TO_INFLATE:
            return f"a client of MDSplus {version} cannot read answers that are compressed"
        return None

    def unsupported(self, case: Case) -> str | None:
        if case.server_model == "serial":
            return "mdsip cannot be told to take one request at a time; one client is its floor"
        return None

    def load(self) -> str:
        _offer_stand_in()
        version = self.installation.load()
        import mdsbench.engines.mdsplus_writing  # noqa: F401 (so that no timed connect imports it)

        return version

    def check_loaded_by(self, pid: int) -> None:
        self.installation.check_loaded_by(pid)

    def thin(self, target: Target) -> EngineSession:
        import MDSplus

        connection = MDSplus.Connection(target.server)
        return _ConnectionSession(connection, target, MDSplus.MDSplusException)

    def files(self, tree_path: str, wire_level: int = 0) -> EngineSession:
        return _TreeSession(tree_path)

    def writer(self, mode: str, target: Target) -> WritingSession:
        from mdsbench.engines.mdsplus_writing import DistributedWriter, ThinWriter

        if MODES[mode].reads_files:
            return DistributedWriter(target.tree_path)
        return ThinWriter(target)

    def keeper(self, target: Target) -> Keeper:
        from mdsbench.engines.mdsplus_writing import ThinKeeper

        return ThinKeeper(target)

    def write_tree(
        self, folder: Path, tree: str, shot: int, records: Records, *, compress: bool
    ) -> dict[str, int]:
        import MDSplus

        os.environ[f"{tree}_path"] = str(folder)
        sizes = {}
        try:
            with MDSplus.Tree(tree, shot, "NEW") as structure:
                for name in records:
                    structure.addNode(name, "ANY")
                structure.write()
            with MDSplus.Tree(tree, shot) as pulse:
                for name, (tdi, arguments) in records.items():
                    node = pulse.getNode(name)
                    node.compress_on_put, node.do_not_compress = compress, not compress
                    if tdi == SEGMENTS:
                        _put_segments(node, arguments, compress)
                    else:
                        node.putData(pulse.tdiCompile(tdi, *arguments))
                    # Of a segmented node, MDSplus gives the size before compression.
                    sizes[name] = 0 if tdi == SEGMENTS else int(node.rlength)
        except MDSplus.MDSplusException as error:
            raise OSError(f"MDSplus could not write tree {tree}: {error}") from None
        return sizes

    def load_server(self) -> None:
        _offer_stand_in()
        self.installation.mdsip()

    def serve(
        self, connection: socket.socket, trees: Trees, wire_level: int, lock: Lock | None = None
    ) -> None:
        os.dup2(connection.fileno(), 0)
        self._become_mdsip(trees, wire_level)

    def listen(self, port: int, trees: Trees, wire_level: int, transport: str) -> None:
        self._become_mdsip(trees, wire_level, "-m", "-P", transport, "-p", str(port))

    def _become_mdsip(self, trees: Trees, wire_level: int, *flags: str) -> None:
        os.environ.update({f"{tree}_path": str(trees) for tree in (TREE, PTDATA_TREE)})
        log = os.open(os.devnull, os.O_WRONLY)
        os.dup2(log, 1)
        os.dup2(log, 2)
        os.execv(
            self.installation.mdsip(),
            ["mdsip", *flags, "-h", str(_HOSTS_FILE), "-c", str(wire_level)],
        )


class _ConnectionSession(ThinSession):
    def _new_batch(self) -> Any:
        from MDSplus.connection import GetMany

        return GetMany(self._connection)  # Connection.getMany() is broken from 7.46 to 7.139


class _TreeSession(EngineSession):
    def __init__(self, tree_path: str) -> None:
        self._tree_path = tree_path
        self._prepared: set[str] = set()
        self._tree: Any = None
        self._connections: set[int] = set()

    @property
    def connects_to_open(self) -> bool:
        return self._tree is None

    def open(self, tree: str, shot: int) -> None:
        import MDSplus

        if self._tree_path and tree not in self._prepared:
            use_for_every_tree(self._tree_path, tree)
            self._prepared.add(tree)
        # The old tree closes last: closing a thread's only tree would drop its connection.
        try:
            opened = MDSplus.Tree(tree, shot, "READONLY")
        except MDSplus.MDSplusException:
            # MDSplus reports a lost server just as it does a missing shot.
            if self._tree is not None and not self._connections <= sockets.established():
                raise ConnectionError("the connection to the server was lost") from None
            raise
        is_first = self._tree is None
        self.close()
        if is_first:
            self._connections = sockets.established()
        self._tree = opened

    def read(self, expression: str, *arguments: Any) -> Any:
        import MDSplus

        execute = MDSplus.Data.execute if self._tree is None else self._tree.tdiExecute
        try:
            answer = execute(data_of(expression), *arguments)
        except MDSplus.MDSplusERROR:
            if self._is_empty(expression):  # 7.96's thick client loses the server's own error
                raise MDSplus.TreeNODATA from None
            raise
        return None if answer is None else answer.data()

    def _is_empty(self, node: str) -> bool:
        with suppress(Exception):
            return int(self._tree.getNode(node).length) == 0
        return False

    def close(self) -> None:
        tree, self._tree = self._tree, None
        if tree is not None:
            tree.close()


def _put_segments(node: Any, segments: Sequence[Any], compress: bool) -> None:
    import MDSplus

    node.compress_segments = compress
    first = 0
    for segment in segments:
        last = first + len(segment) - 1
        node.makeSegment(first, last, MDSplus.Range(first, last), MDSplus.Float32Array(segment))
        first = last + 1


def _offer_stand_in() -> None:
    folders = [str(shipped("expressions")), os.environ.get("MDS_PATH")]
    os.environ["MDS_PATH"] = ";".join(filter(None, folders))
