"""The processes that serve mdsip's clients, as /proc shows them."""

import os
import pwd
import re
import time
from typing import Dict, List, Set

_TICK_S, _PAGE_BYTES = 1 / os.sysconf("SC_CLK_TCK"), os.sysconf("SC_PAGE_SIZE")
_SHOT_FILE = re.compile(r"([^/]+)_(\d+|model)\.(?:tree|characteristics|datafile)$")
_SYSTEMD_PEER = re.compile(rb"@[^/]*:\d+-[^/]*:(\d+)\.service")
_YOUNG_S = 5
"""For this long, a process may yet turn out to be a wrapper that becomes mdsip."""


def now() -> float:
    """Seconds since the boot, which is how /proc dates a process."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", 7))


def _read(pid: int, name: str) -> bytes:
    """This is most of the cost of watching, so it makes no file object."""
    try:
        descriptor = os.open(f"/proc/{pid}/{name}", os.O_RDONLY)
        try:
            return os.read(descriptor, 8192)
        finally:
            os.close(descriptor)
    except OSError:
        return b""


def _network_of(pid: object) -> int:
    """Unlike /proc/PID/ns/net, this tells any user whether a process is in a container."""
    try:
        return os.stat(f"/proc/{pid}/net/tcp").st_ino
    except OSError:
        return 0


class Process:
    def __init__(self, pid: int) -> None:
        self.pid, self.name = pid, b""
        self.started = self.cpu_s = self.counted_cpu_s = 0.0
        self._read_at = 0.0
        self.worked = 0.0
        """It is known to have used a CPU after this moment."""
        self.quiet_s = self.quiet_cpu_s = 0.0
        """For how long it has used a CPU without answering, and how much."""
        self.parent = self.memory = 0
        self.is_running = self.has_a_session = False
        self.is_alive = self.read()
        self.sockets: Set[int] = set()
        """Their inodes. Only root, or its own user, may see what a process has open."""
        self.trees: List[str] = []
        self.is_shared = False
        """Whether it serves many connections, as `mdsip -m` does."""

    @property
    def is_mdsip(self) -> bool:
        return self.name == b"mdsip"

    def read(self) -> bool:
        moment = now()
        head, _, tail = _read(self.pid, "stat").rpartition(b") ")
        fields = tail.split(b" ", 22)
        started = int(fields[19]) * _TICK_S if head else 0
        self.is_alive = bool(head) and fields[0] not in b"ZX" and self.started in (0, started)
        if self.is_alive:
            self.name, self.started, self.parent = head.partition(b"(")[2], started, int(fields[1])
            cpu_s = sum(map(int, fields[11:15])) * _TICK_S
            if cpu_s - self.cpu_s > 2.5 * _TICK_S:  # User and system time may each be rounded up.
                self.worked = self._read_at
            self.cpu_s, self._read_at = cpu_s, moment
            self.memory, self.is_running = int(fields[21]) * _PAGE_BYTES, fields[0] != b"S"
        return self.is_alive

    def read_files(self) -> None:
        try:
            descriptors = os.listdir(f"/proc/{self.pid}/fd")
        except OSError:
            return
        targets = []
        for descriptor in descriptors:
            try:
                targets.append(os.readlink(f"/proc/{self.pid}/fd/{descriptor}"))
            except PermissionError:
                return
            except OSError:  # It was closed meanwhile.
                pass
        self.sockets = {int(each[8:-1]) for each in targets if each.startswith("socket:[")}
        # A tree is opened before its subtrees, which are left out.
        targets.sort(key=lambda each: not each.endswith(".tree"))
        by_shot: Dict[str, str] = {}
        for found in filter(None, map(_SHOT_FILE.search, targets)):
            by_shot.setdefault(found.group(2).lstrip("0"), found.group(1))
        self.trees = [f"{tree} {shot}" for shot, tree in by_shot.items()]

    def words(self) -> List[str]:
        return _read(self.pid, "cmdline").decode(errors="replace").split("\0")

    def status(self, key: bytes) -> int:
        found = re.search(rb"\n" + key + rb":\s+(\d+)", _read(self.pid, "status"))
        return int(found.group(1)) if found else -1

    def account(self) -> str:
        user = self.status(b"Uid")
        try:
            return pwd.getpwuid(user).pw_name
        except KeyError:
            return str(user) if user >= 0 else ""

    def peer_port(self) -> int:
        """systemd names each connection's unit after its two ends."""
        found = _SYSTEMD_PEER.search(_read(self.pid, "cgroup"))
        return int(found.group(1)) if found else 0


class Finder:
    """Finds each mdsip, and each process of `mdsbench serve`, soon after it starts."""

    def __init__(self) -> None:
        self._network = _network_of("self")
        self._settled: Set[str] = set()
        self._serving: Set[str] = set()

    def new_servers(self) -> List[Process]:
        listed = set(filter(str.isdigit, os.listdir("/proc")))
        self._settled &= listed
        self._serving &= listed
        found = []
        # A parent comes before its children.
        for process in sorted(map(Process, map(int, listed - self._settled)), key=_age):
            if process.is_alive and self._serves(process):
                found.append(process)
            elif process.is_alive and now() - process.started < _YOUNG_S:
                continue
            self._settled.add(str(process.pid))
        return found

    def _serves(self, process: Process) -> bool:
        words = process.words() if process.name.startswith((b"python", b"mdsbench")) else []
        is_serve = any(a.endswith("mdsbench") and b == "serve" for a, b in zip(words, words[1:]))
        if is_serve or str(process.parent) in self._serving:
            self._serving.add(str(process.pid))
        elif not process.is_mdsip:
            return False
        return _network_of(process.pid) == self._network


def _age(process: Process) -> float:
    return process.started + process.pid / 1e12
