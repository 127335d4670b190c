"""What a server's processes have used."""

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


def usage_of_owners(ours: set[int], others: set[int]) -> Usage | None:
    """Of the processes that serve our sockets. None unless we see them all, serving only us."""
    if not ours:
        return None
    holders = {each: held for each in psutil.process_iter() if (held := _sockets(each.pid)) & ours}
    try:
        # Whoever accepted a connection may keep a copy of it, as systemd does.
        ancestors = {parent for each in holders for parent in each.parents()}
    except psutil.Error:
        return None
    owners = holders.keys() - ancestors
    served = {inode for each in owners for inode in holders[each]}
    return usage_of(owners) if served >= ours and not served & others else None


def _sockets(pid: int) -> set[int]:
    inodes = set()
    with suppress(OSError):
        for descriptor in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(OSError):  # closed meanwhile
                if found := re.fullmatch(r"socket:\[(\d+)\]", str(descriptor.readlink())):
                    inodes.add(int(found[1]))
    return inodes
