"""Lets the builtin engine write, so that all around a write can be tested without MDSplus.

A write is one real request to the server, and a line appended to the scratch shot's data file.
`install` runs in every process of a test's run, from `site/sitecustomize.py`.
These variables bring about what a test needs to see:

    STAND_IN_WRITE_S    each write takes this many seconds more
    STAND_IN_PER_READER and this many more for each connection to the server beyond the writer's
    STAND_IN_FAULT      the third write is lost, wrong, refused, or fills the disk
    STAND_IN_FREE       the bytes that the server says are free
    STAND_IN_KEEP       a path to which the data file is moved, where it would be removed
"""

import fcntl
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

from mdsbench.engines.base import WRITING
from mdsbench.engines.builtin import BuiltinEngine
from mdsbench.engines.writing import Keeper, Write
from mdsbench.model.address import parse_address
from mdsbench.model.writes import SCRATCH_FILES, SCRATCH_VARIABLE

_TREE, *_, _DATA = SCRATCH_FILES


def install(change=setattr):
    change(BuiltinEngine, "features", BuiltinEngine.features | {WRITING})
    change(BuiltinEngine, "keeper", lambda engine, target: FileKeeper(engine.thin(target), target))
    change(BuiltinEngine, "writer", lambda engine, mode, target: engine.keeper(target))
    change(BuiltinEngine, "serve", _serve)


def _serve(engine, connection, trees, wire_level, lock=None):
    """Like mdsip, this server shows its whole environment."""
    from mdsbench import builtin

    # mdsthin reads only ASCII.
    shown = {**os.environ, SCRATCH_VARIABLE: quote(os.environ.get(SCRATCH_VARIABLE, ""))}
    functions = {"getenv": lambda name: shown.get(str(name), "")}
    builtin.serve_connection(connection, trees, wire_level=wire_level, functions=functions)


class FileKeeper(Keeper):
    def __init__(self, session, target):
        self._session, self._port = session, parse_address(target.server).port

    def read(self, expression):
        return self._session.read(expression)

    def close(self):
        self._session.close()

    def scratch_path(self):
        return unquote(str(self.read(f'getenv("{SCRATCH_VARIABLE}")') or ""))

    def present(self, folder, names):
        return [name for name in names if Path(folder, name).exists()]

    def free_bytes(self, folder):
        if Path(folder, _TREE).exists() and Path(folder, _TREE).read_text() == "full":
            return 0
        return int(os.environ.get("STAND_IN_FREE", 10**12))

    def create(self, nodes, compress):
        folder = Path(self.scratch_path())
        (folder / _TREE).write_text("\n".join(nodes))
        (folder / _DATA).write_text("")

    def open_scratch(self):
        self._folder = Path(self.scratch_path())
        self._nodes = set((self._folder / _TREE).read_text().split())
        self._data = os.open(self._folder / _DATA, os.O_WRONLY | os.O_APPEND)

    def write(self, write):
        self.read("1")
        time.sleep(float(os.environ.get("STAND_IN_WRITE_S", 0)) + self._time_for_readers())
        fault = os.environ.get("STAND_IN_FAULT") if write.number == 2 else None
        if fault == "full":
            (self._folder / _TREE).write_text("full")
        if fault in ("refused", "full") or write.node not in self._nodes:
            raise OSError("%TREE-E-FAILURE, Operation NOT successful")
        values = write.values.copy()
        values[-1] += fault == "wrong"
        if fault != "lost":
            os.write(self._data, f"{write.node} {write.number} {values.data.hex()}\n".encode())

    def stored(self, kind, nodes, samples):
        import numpy as np  # Its threads would keep the lab's first process from its namespaces.

        wanted = set(nodes)
        for node, number, text in map(str.split, (self._folder / _DATA).read_text().splitlines()):
            if node in wanted:
                yield Write(kind, node, int(number), np.frombuffer(bytes.fromhex(text), "float32"))

    def stored_bytes(self):
        return (self._folder / _DATA).stat().st_size

    def remove(self, folder):
        if (kept := os.environ.get("STAND_IN_KEEP")) and Path(folder, _DATA).exists():
            shutil.move(Path(folder, _DATA), kept)
        for name in SCRATCH_FILES:
            Path(folder, name).unlink(missing_ok=True)

    def open_file(self, path, is_new=False):
        with suppress(OSError):
            return os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL if is_new else os.O_RDONLY)

    def lock_file(self, descriptor):
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        return False

    def overwrite_file(self, descriptor, text):
        os.pwrite(descriptor, text.encode(), 0)

    def close_file(self, descriptor):
        os.close(descriptor)

    def read_file(self, path):
        with suppress(FileNotFoundError):
            return Path(path).read_text()

    def remove_file(self, path):
        Path(path).unlink(missing_ok=True)

    def _time_for_readers(self):
        if not (each_s := float(os.environ.get("STAND_IN_PER_READER", 0))):
            return 0
        rows = map(str.split, Path("/proc/net/tcp").read_text().splitlines())
        established = sum(row[1].endswith(f":{self._port:04X}") and row[3] == "01" for row in rows)
        return each_s * (established - 1)
