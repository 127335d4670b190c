"""The axes. A field added here becomes a flag, a plan key and a column."""

from dataclasses import dataclass

from mdsbench.engines.address import checked_address
from mdsbench.engines.modes import MODES
from mdsbench.fixtures.definition import DATA_KINDS, STUDY_SAMPLES, workloads
from mdsbench.plan.link import Link
from mdsbench.plan.options import byte_size, one_of, option, options_of, whole

MALLOC = {
    "default": {},
    "retain": {"MALLOC_TRIM_THRESHOLD_": "268435456", "MALLOC_MMAP_THRESHOLD_": "33554432"},
}
WINDOW_VARIABLE = "TCP_WINDOW_SIZE"


@dataclass(frozen=True)
class Case:
    """One value on every axis; one row of results."""

    experiment: str = ""
    workload: str = option(
        "raw", one_of(workloads), "NAME", "what is read: raw, math, indirect, ptdata or small"
    )
    mode: str = option("thin", one_of(MODES), "MODE", f"how it is read: {', '.join(MODES)}")
    clients: int = option(1, whole(1, 10_000), "N", "clients reading at once")
    compression: str = option("on", one_of(["on", "off"]), "on|off", "compression of stored data")
    wire_compression: int = option(0, whole(0, 9), "LEVEL", "zlib level on the wire; 0 is off")
    profile: str = option("default", str, "NAME", "TCP tuning profile: a name, or a file")
    tcp_window: int = option(
        0,
        byte_size,
        "BYTES",
        "MDSplus's TCP_WINDOW_SIZE, such as 65536 or 4M; 0 leaves it as found",
    )
    malloc: str = option(
        "default", one_of(MALLOC), "KIND", "retain makes glibc keep freed memory for the next read"
    )
    link: str = option(
        "1gbit",
        lambda text: str(Link.parse(text)),
        "RATE[@RTT]",
        "the lab's links: 1gbit, 100mbit@20ms, none",
    )
    server: str = option("", checked_address, "HOST:PORT", "a server that already runs")
    data: str = option(
        "digitizer", one_of(DATA_KINDS), "KIND", f"the fixture's data: {', '.join(DATA_KINDS)}"
    )
    samples: int = option(STUDY_SAMPLES, whole(1, 100_000_000), "N", "float32 values in each read")
    workers: str = option(
        "process", one_of(["process", "thread"]), "KIND", "each client is a process or a thread"
    )
    requests: int = option(
        0, whole(0, 10**9), "N", "end a round after N reads in all, not after --duration"
    )

    def variables(self) -> dict[str, str]:
        """What this case adds to the environment of its clients, and of servers that we start."""
        window = {WINDOW_VARIABLE: str(self.tcp_window)} if self.tcp_window else {}
        return MALLOC[self.malloc] | window


AXES = options_of(Case)
