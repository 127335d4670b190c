"""A folder on this host's own disk that only its user can enter, and that cannot outlive us."""

import fcntl
import os
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

from mdsbench.errors import MdsbenchError

_PREFIX = "mdsbench-copy-"
_IN_MEMORY = ("tmpfs", "ramfs", "devtmpfs", "rootfs")
_OVER_A_NETWORK = ("nfs", "cifs", "smb", "afs", "ceph", "lustre", "gpfs", "beegfs", "fuse.")
# The second try is for a file that a client made with its last breath.
_REMOVE_AT_END_OF_INPUT = 'read -r _; rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }'


class PrivateFolder:
    """A shell removes it once our end of its pipe closes, which even SIGKILL brings about."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=place_on_a_disk()))
        self._remover = subprocess.Popen(
            ["sh", "-c", _REMOVE_AT_END_OF_INPUT, "sh", self.path],
            stdin=subprocess.PIPE,
            start_new_session=True,
        )
        self._lock = os.open(self.path, os.O_RDONLY)
        fcntl.flock(self._lock, fcntl.LOCK_EX)

    def new_folder(self) -> str:
        return tempfile.mkdtemp(dir=self.path)

    def close(self) -> None:
        self._remover.communicate()
        os.close(self._lock)


def place_on_a_disk() -> Path:
    for place in _places():
        is_usable = place.is_dir() and os.access(place, os.W_OK | os.X_OK)
        if is_usable and not _file_system_of(place).startswith(_IN_MEMORY + _OVER_A_NETWORK):
            return place
    raise MdsbenchError(
        "neither TMPDIR nor /var/tmp is a folder that you can write on a local disk. "
        "Set TMPDIR to one"
    )


def sweep() -> None:
    """Removes the folders whose shell was killed too, as when a batch job is cancelled."""
    for place in _places():
        with suppress(OSError):
            for folder in place.glob(f"{_PREFIX}*"):
                _remove_if_abandoned(folder)


def _remove_if_abandoned(folder: Path) -> None:
    with suppress(OSError):
        lock = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            # An empty folder may be so new that its lock has yet to be taken.
            if os.fstat(lock).st_uid == os.getuid() and any(folder.iterdir()):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(folder)
        finally:
            os.close(lock)


def _places() -> list[Path]:
    return [Path(os.path.realpath(each)) for each in (os.environ.get("TMPDIR"), "/var/tmp") if each]


def _file_system_of(folder: Path) -> str:
    kinds = {Path(each.mountpoint): each.fstype for each in psutil.disk_partitions(all=True)}
    return next((kinds[each] for each in (folder, *folder.parents) if each in kinds), "")
