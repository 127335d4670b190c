"""The `mdsplus` engine: the real MDSplus package and the real mdsip."""

from __future__ import annotations

import importlib.util
import os
import re
import shutil
import socket
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

from mdsbench.engines.base import SEGMENTS, Engine, Records, Session, Target, data_of
from mdsbench.engines.modes import MODES
from mdsbench.engines.thin import ThinSession
from mdsbench.engines.tree_paths import use_for_every_tree
from mdsbench.errors import MdsbenchError
from mdsbench.files import shipped
from mdsbench.fixtures.definition import PTDATA_TREE, TREE
from mdsbench.hosts import sockets

if TYPE_CHECKING:
    from mdsbench.plan.axes import Case

HOW_TO_GET_IT = (
    "Point --mdsplus-dir or MDSPLUS_DIR at your site's installation, "
    "or run `conda install -c conda-forge mdsplus`"
)
# It admits everyone, because our listener has decided who may connect before mdsip starts.
_HOSTS_FILE = Path(__file__).with_name("mdsip.hosts")


def find_mdsplus(directory: str | None) -> MdsplusEngine | None:
    """The installation that the user named, or else one that Python can import."""
    named = directory or os.environ.get("MDSPLUS_DIR")
    importable = importlib.util.find_spec("MDSplus") is not None
    if not named:
        return MdsplusEngine(root=None, python_path=None) if importable else None
    root = Path(named).resolve()
    # MDSplus's own setup.sh leaves its package off the Python path.
    if (root / "python" / "MDSplus").is_dir() and (directory or not importable):
        return MdsplusEngine(root, root / "python")
    if importable and root.is_dir():
        return MdsplusEngine(root, python_path=None)
    raise MdsbenchError(
        f"{'--mdsplus-dir' if directory else 'MDSPLUS_DIR'} names {named}, which has no "
        "python/MDSplus. Correct it, install MDSplus's Python package, or use --engine builtin"
    )


@dataclass(frozen=True)
class MdsplusEngine(Engine):
    name = "mdsplus"
    features = frozenset(["segments", "nested records"])
    threads_listen_everywhere = True
    root: Path | None
    python_path: Path | None

    def environment(self) -> dict[str, str]:
        variables = {}
        if self.python_path:
            variables["PYTHONPATH"] = _prepended("PYTHONPATH", self.python_path, ":")
        if self.root:
            variables["MDSPLUS_DIR"] = str(self.root)
            variables["LD_LIBRARY_PATH"] = _prepended("LD_LIBRARY_PATH", self.root / "lib", ":")
            variables["MDS_PATH"] = os.environ.get("MDS_PATH") or str(self.root / "tdi")
        return variables

    def unsupported(self, case: Case) -> str | None:
        if case.wire_compression and MODES[case.mode].reads_files:
            return (
                "a real distributed client cannot use wire compression reliably: it rejects "
                "the node records that mdsip shrinks by fewer than 4 bytes"
            )
        if case.server_model == "serial":
            return "mdsip cannot be told to take one request at a time; one client is its floor"
        evaluated_by = case.workers if MODES[case.mode].reads_files else case.server_model
        if case.node and case.node.needs_ptdata and evaluated_by == "thread":
            return "MDSplus keeps one PTDATA connection for a whole process, so threads collide"
        return None

    def load(self) -> str:
        _offer_stand_in()
        try:
            import MDSplus

            release = str(MDSplus.Data.execute("MdsShr->MdsRelease:T()"))
        except Exception as error:
            raise MdsbenchError(
                f"MDSplus is installed but does not load: {error}. Source its setup.sh, "
                "point --mdsplus-dir at a whole installation, or use --engine builtin"
            ) from None
        numbers = re.search(r"(\d+)-(\d+)-(\d+)$", release)
        return ".".join(numbers.groups()) if numbers else release

    def thin(self, target: Target) -> Session:
        import MDSplus

        return ThinSession(MDSplus.Connection(target.server), target, MDSplus.MDSplusException)

    def files(self, tree_path: str, wire_level: int = 0) -> Session:
        if tree_path:
            use_for_every_tree(tree_path)
        return _TreeSession()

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
        self._mdsip()

    def serve(
        self, connection: socket.socket, folder: Path, wire_level: int, lock: Lock | None = None
    ) -> None:
        os.dup2(connection.fileno(), 0)
        self._become_mdsip(folder, wire_level)

    def listen(self, port: int, folder: Path, wire_level: int) -> None:
        self._become_mdsip(folder, wire_level, "-m", "-p", str(port))

    def _become_mdsip(self, folder: Path, wire_level: int, *flags: str) -> None:
        os.environ.update({f"{tree}_path": str(folder) for tree in (TREE, PTDATA_TREE)})
        log = os.open(os.devnull, os.O_WRONLY)
        os.dup2(log, 1)
        os.dup2(log, 2)
        os.execv(self._mdsip(), ["mdsip", *flags, "-h", str(_HOSTS_FILE), "-c", str(wire_level)])

    def _mdsip(self) -> str:
        folders = [self.root / "bin"] if self.root else []
        path = ":".join(map(str, [*folders, Path(sys.prefix, "bin"), *os.get_exec_path()]))
        if mdsip := shutil.which("mdsip", path=path):
            return mdsip
        raise MdsbenchError(
            "MDSplus is installed without mdsip, its server. Put mdsip on the PATH, "
            "point --mdsplus-dir at a whole installation, or use --engine builtin"
        )


class _TreeSession(Session):
    def __init__(self) -> None:
        self._tree: Any = None
        self._connections: set[int] = set()

    @property
    def connects_to_open(self) -> bool:
        return self._tree is None

    def open(self, tree: str, shot: int) -> None:
        import MDSplus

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

    def read(self, expression: str) -> Any:
        import MDSplus

        execute = MDSplus.Data.execute if self._tree is None else self._tree.tdiExecute
        answer = execute(data_of(expression))
        return None if answer is None else answer.data()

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
    os.environ["MDS_PATH"] = _prepended("MDS_PATH", shipped("expressions"), ";")


def _prepended(variable: str, folder: Path, separator: str) -> str:
    return separator.join(filter(None, [str(folder), os.environ.get(variable)]))
