"""Scratch folders on this machine: marking one, and giving a run its own inside it."""

import fcntl
import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path

from mdsbench import files
from mdsbench.errors import MdsbenchError
from mdsbench.model.writes import SCRATCH_FILES, SCRATCH_MARK, SCRATCH_TREE

CLAIM_FILE = "mdsbench-in-use.txt"
"""It names the run that is using a site's folder. See `claim.py`."""
_MARK_TEXT = (
    f"mdsbench may write the tree {SCRATCH_TREE} in this folder, and removes it afterwards.\n"
    "Delete this file to withdraw that permission.\n"
)
_RUN_PREFIX = "mdsbench-run-"


def is_one_folder(tree_path: str) -> bool:
    """Whether MDSplus takes the path as it stands, and so can be led nowhere else by it."""
    return tree_path.startswith("/") and not re.search(r"[;~\\\x00-\x1f]|::", tree_path)


def check(folder: Path) -> None:
    """Raises if `prepare` would, and changes nothing."""
    try:
        folder = folder.resolve()
        if not is_one_folder(str(folder)):
            raise MdsbenchError(
                f"MDSplus gives ';', '~', '\\' and '::' in a tree path a meaning, so it cannot use "
                f"{str(folder)!r}. Name another scratch folder"
            )
        nearest = next(each for each in (folder, *folder.parents) if each.exists())
        names = {each.name for each in folder.iterdir()} if folder == nearest else set()
        if (folder / SCRATCH_MARK).is_file():
            return
        if names:
            raise MdsbenchError(
                f"{folder} holds files and is no scratch folder of mdsbench's, so nothing "
                "is written there. Name a new or empty folder"
            )
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise OSError(0, f"{nearest} is no folder that you can write")
    except (OSError, RuntimeError, ValueError) as error:
        raise _unusable(folder, error) from None


def prepare(folder: Path) -> Path:
    """Marks a new or empty folder, or accepts one that is marked. Returns its full path."""
    check(folder)
    try:
        folder = folder.resolve()
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / SCRATCH_MARK).is_file():
            (folder / SCRATCH_MARK).write_text(_MARK_TEXT)
    except OSError as error:
        raise _unusable(folder, error) from None
    return folder


def clear(folder: Path) -> None:
    """Removes the scratch shot by its files' names, so that nothing else can go with it."""
    if files.is_locked(folder / CLAIM_FILE):  # A run is using it through another server.
        return
    for name in (*SCRATCH_FILES, CLAIM_FILE):
        with suppress(OSError):
            (folder / name).unlink()


def usual_folder() -> Path:
    return files.cache_folder() / "scratch"


def sweep(parent: Path) -> None:
    """Removes the folders of runs that were killed. A live run holds its folder's lock."""
    with suppress(OSError), files.locked(parent):
        for folder in parent.glob(f"{_RUN_PREFIX}*"):
            with suppress(OSError):
                lock = _locked(folder)
                _remove(folder)
                os.close(lock)


class RunFolder:
    """The scratch folder of one run's own servers. Two runs never share one."""

    def __init__(self, parent: Path) -> None:
        parent = prepare(parent)
        sweep(parent)
        try:
            with files.locked(parent):
                self.path = Path(tempfile.mkdtemp(prefix=_RUN_PREFIX, dir=parent))
                self._lock: int | None = None
                with suppress(OSError):  # Without locks, no other run can take this one's either.
                    self._lock = _locked(self.path)
            (self.path / SCRATCH_MARK).write_text(_MARK_TEXT)
        except OSError as error:
            raise _unusable(parent, error) from None

    def close(self) -> None:
        _remove(self.path)
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None


def _locked(folder: Path) -> int:
    """Raises if the lock is taken, or if the folder is a link to some other place."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def _remove(folder: Path) -> None:
    clear(folder)
    with suppress(OSError):
        (folder / SCRATCH_MARK).unlink(missing_ok=True)
        folder.rmdir()


def _unusable(folder: Path, error: Exception) -> MdsbenchError:
    return MdsbenchError(
        f"cannot make a scratch folder in {folder}: {getattr(error, 'strerror', error)}. "
        "Name one that you can write with --scratch, on a disk with room to spare"
    )
