"""The `mdsplus` engine: the real MDSplus package and the real mdsip."""

from __future__ import annotations

import importlib.util
import os
import re
import shutil
import socket
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mdsbench.engines.base import Engine, Records, Session, Target
from mdsbench.engines.modes import MODES
from mdsbench.engines.thin import ThinSession
from mdsbench.errors import MdsbenchError
from mdsbench.files import shipped
from mdsbench.fixtures.definition import PTDATA_TREE, TREE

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
        if case.workload == "ptdata" and case.workers == "thread" and MODES[case.mode].reads_files:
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

    def files(self, target: Target) -> Session:
        return _TreeSession(target.tree_path)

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
                    node.putData(pulse.tdiCompile(tdi, *arguments))
                    sizes[name] = int(node.rlength)
        except MDSplus.MDSplusException as error:
            raise OSError(f"MDSplus could not write tree {tree}: {error}") from None
        return sizes

    def load_server(self) -> None:
        _offer_stand_in()
        self._mdsip()

    def serve(self, connection: socket.socket, folder: Path, wire_level: int) -> None:
        os.environ.update({f"{tree}_path": str(folder) for tree in (TREE, PTDATA_TREE)})
        os.dup2(connection.fileno(), 0)
        log = os.open(os.devnull, os.O_WRONLY)
        os.dup2(log, 1)
        os.dup2(log, 2)
        os.execv(self._mdsip(), ["mdsip", "-h", str(_HOSTS_FILE), "-c", str(wire_level)])

    def _mdsip(self) -> str:
        folders = [self.root / "bin"] if self.root else []
        path = ":".join(map(str, [*folders, Path(sys.prefix, "bin"), *os.get_exec_path()]))
        if mdsip := shutil.which("mdsip", path=path):
            return mdsip
        raise MdsbenchError(
            "MDSplus is installed without mdsip, its server. Put mdsip on the PATH, "
            "point --mdsplus-dir at a whole installation, or use --engine builtin"
        )


class _TreeSession:
    def __init__(self, tree_path: str) -> None:
        self._tree_path = tree_path
        self._tree: Any = None

    def open(self, tree: str, shot: int) -> None:
        import MDSplus

        os.environ[f"{tree.lower()}_path"] = self._tree_path
        # The old tree closes last: closing a thread's only tree would drop its connection.
        opened = MDSplus.Tree(tree, shot, "READONLY")
        self.close()
        self._tree = opened

    def read(self, expression: str) -> Any:
        return self._tree.tdiCompile(expression).data()

    def close(self) -> None:
        tree, self._tree = self._tree, None
        if tree is not None:
            tree.close()


def _offer_stand_in() -> None:
    os.environ["MDS_PATH"] = _prepended("MDS_PATH", shipped("expressions"), ";")


def _prepended(variable: str, folder: Path, separator: str) -> str:
    return separator.join(filter(None, [str(folder), os.environ.get(variable)]))
