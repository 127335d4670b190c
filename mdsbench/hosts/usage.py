"""What a server's processes have used."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import astuple, dataclass
from pathlib import Path

import psutil

from mdsbench.hosts.processes import cpu_seconds


@dataclass(frozen=True)
class Usage:
    cpu_s: float
    disk_bytes: int
    """Read from storage, as opposed to the page cache."""
    memory_bytes: int
    descriptors: int

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))


def usage_of(processes: Iterable[psutil.Process]) -> Usage:
    """With that of their children which have ended."""
    cpu_s, disk_bytes, memory_bytes, descriptors = 0.0, 0, 0, 0
    for process in processes:
        with suppress(OSError, psutil.Error), process.oneshot():
            ended = process.cpu_times()
            cpu_s += cpu_seconds(process.pid) + ended.children_user + ended.children_system
            memory_bytes += _proportional_bytes(process.pid)
            descriptors += process.num_fds()
            disk_bytes += process.io_counters().read_bytes
    return Usage(cpu_s, disk_bytes, memory_bytes, descriptors)


def _proportional_bytes(pid: int) -> int:
    """Forked processes share pages, which a sum of resident sizes would count many times."""
    found = re.search(r"^Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.MULTILINE)
    return 1024 * int(found[1]) if found else 0


def usage_of_owners(inodes: set[int]) -> Usage | None:
    """Of the processes that hold these sockets. None unless we may see every one of them."""
    wanted = {f"socket:[{inode}]" for inode in inodes}
    owners, seen = [], set()
    for process in psutil.process_iter() if wanted else ():
        with suppress(OSError), os.scandir(f"/proc/{process.pid}/fd") as descriptors:
            if held := wanted.intersection(str(Path(each.path).readlink()) for each in descriptors):
                owners.append(process)
                seen |= held
    return usage_of(owners) if wanted and seen == wanted else None
