"""What a host is, how fast it is, and how busy."""

import mmap
import os
import platform
import random
import re
import resource
import time
from collections.abc import Set
from contextlib import suppress
from dataclasses import dataclass
from itertools import cycle, islice, pairwise
from pathlib import Path

import psutil

from mdsbench.hosts import cgroups, sockets
from mdsbench.model import __version__
from mdsbench.model.counters import Facts, Load, over
from mdsbench.model.sysctls import KEYS
from mdsbench.tuning.sysctl import Sysctls

_CPU_TICKS = re.compile(r"^cpu(\d+) \d+ \d+ \d+ (\d+) (\d+)(?: \d+ \d+ (\d+))?", re.M)
"""A CPU's number, and its time idle, waiting for disks, and stolen by a hypervisor."""
_YARDSTICK_CPUS, _BLOCKS, _BLOCK_BYTES, _COPIES = 2, 3, 1 << 20, 12


@dataclass(frozen=True)
class Counters:
    clock: float
    cpu_idle_s: float
    disk_read_s: float
    disk_read_bytes: int
    cpus: int
    quota_used_s: float | None
    """CPU time that a container has used, divided by the CPUs that its quota allows."""

    memory_bytes: int
    sent_bytes: dict[str, int]
    received_bytes: dict[str, int]
    """The bytes sent and received are counted for each interface."""
    cards: set[str]
    """The interfaces that are hardware."""
    pinned_to: tuple[int, ...] = ()
    cpu_stolen_s: float = 0

    def load_since(self, before: "Counters") -> Load:
        elapsed = self.clock - before.clock
        # Idle time is counted in ticks. Allowing for one keeps a very short pass from looking busy.
        idle_s = (self.cpu_idle_s - before.cpu_idle_s) / self.cpus + 1 / os.sysconf("SC_CLK_TCK")
        busy = 1 - idle_s / elapsed
        if self.quota_used_s is not None and before.quota_used_s is not None:
            busy = max(busy, (self.quota_used_s - before.quota_used_s) / elapsed)
        return Load(
            cpu_busy=min(1.0, max(0.0, busy)),
            memory_bytes=self.memory_bytes,
            disk_s_per_byte=(self.disk_read_s - before.disk_read_s)
            / max(1, self.disk_read_bytes - before.disk_read_bytes),
            sent_bytes_per_s=self._moved(before.sent_bytes, self.sent_bytes) / elapsed,
            received_bytes_per_s=self._moved(before.received_bytes, self.received_bytes) / elapsed,
            pinned_to=self.pinned_to if self.pinned_to == before.pinned_to else (),
            cpu_stolen=(self.cpu_stolen_s - before.cpu_stolen_s) / self.cpus / elapsed,
        )

    def _moved(self, before: dict[str, int], after: dict[str, int]) -> int:
        """Bonds, bridges and VLANs count again what a card has carried."""
        moved = {name: after[name] - before.get(name, 0) for name in after}
        if self.cards:
            return sum(moved[name] for name in self.cards)
        return max(moved.values(), default=0)  # a container has none: take its busiest interface


def facts() -> Facts:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    cpus = len(os.sched_getaffinity(0))
    quota = cgroups.cpu_quota()
    memory, allowed = psutil.virtual_memory(), cgroups.free_memory_bytes()
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return Facts(
        hostname=platform.node(),
        machine=boot,
        stack=f"{boot}/{Path('/proc/self/ns/net').stat().st_ino}",
        kernel=platform.release(),
        cpu=model[1] if model else platform.machine(),
        cpus=float(min(cpus, quota.cpus) if quota else cpus),  # It is read back as a float.
        memory_bytes=memory.total,
        available_bytes=memory.available if allowed is None else min(memory.available, allowed),
        descriptor_limit=resource.getrlimit(resource.RLIMIT_NOFILE)[1],
        fastest_card_bits_per_s=_fastest_card(),
        python=platform.python_version(),
        mdsbench=__version__,
        sysctls=Sysctls().read(KEYS),
        sysctl_notice=Sysctls().notice,
        counts_tcp_bytes=sockets.kernel_counts_bytes(),
    )


def counters(cpus_at_start: Set[int] = frozenset()) -> Counters:
    """The host counts as pinned if it now has only some of `cpus_at_start`."""
    ours = os.sched_getaffinity(0)
    rows = _CPU_TICKS.findall(Path("/proc/stat").read_text())
    idle = [int(idle) + int(waiting) for cpu, idle, waiting, _ in rows if int(cpu) in ours]
    stolen = [int(ticks or 0) for cpu, *_, ticks in rows if int(cpu) in ours]
    quota = cgroups.cpu_quota()
    memory, network = psutil.virtual_memory(), psutil.net_io_counters(pernic=True)
    network.pop("lo", None)
    disks = psutil.disk_io_counters() if Path("/proc/diskstats").exists() else None
    return Counters(
        memory_bytes=memory.total - memory.available,
        sent_bytes={name: each.bytes_sent for name, each in network.items()},
        received_bytes={name: each.bytes_recv for name, each in network.items()},
        cards={name for name in network if os.access(f"/sys/class/net/{name}/device", os.F_OK)},
        clock=time.monotonic(),
        cpu_idle_s=sum(idle) / os.sysconf("SC_CLK_TCK"),
        disk_read_s=disks.read_time / 1000 if disks else 0,
        disk_read_bytes=disks.read_bytes if disks else 0,
        cpus=max(1, len(idle)),
        quota_used_s=over(quota.used_s, quota.cpus) if quota else None,
        pinned_to=tuple(sorted(ours)) if ours < cpus_at_start else (),
        cpu_stolen_s=sum(stolen) / os.sysconf("SC_CLK_TCK"),
    )


def yardstick_s() -> float:
    """The CPU time of a fixed piece of work, which like a read takes fresh pages and copies them.

    No upgrade of MDSplus, numpy or Python can change it.
    """
    cpus, began = os.sched_getaffinity(0), time.thread_time()
    # Each CPU of a virtual machine has neighbours of its own.
    for cpu in islice(cycle(random.sample(list(cpus), len(cpus))), _YARDSTICK_CPUS):
        _move_to({cpu})
        # Shared memory gets no huge pages by default, which the kernel has only at times.
        blocks = [mmap.mmap(-1, _BLOCK_BYTES) for _ in range(_BLOCKS)]
        for source, copy in pairwise(blocks * _COPIES):
            copy[:] = source
    _move_to(cpus)
    return max(time.thread_time() - began, 1e-6)


def _move_to(cpus: Set[int]) -> None:
    with suppress(OSError):  # A sandbox may forbid it, and any CPU will then do.
        os.sched_setaffinity(0, cpus)


def _fastest_card() -> int:
    with suppress(OSError):
        speeds = [
            card.speed for name, card in psutil.net_if_stats().items() if card.isup and name != "lo"
        ]
        return max(speeds) * 10**6 if speeds and all(speeds) else 0
    return 0
