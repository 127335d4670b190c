"""What is known and counted of sockets, processes and hosts. None is unknown, and stays unknown."""

import operator
from dataclasses import astuple, dataclass
from typing import TypeVar

N = TypeVar("N", int, float)


def plus(a: N | None, b: N | None) -> N | None:
    return None if a is None or b is None else a + b


def minus(a: N | None, b: N | None) -> N | None:
    return None if a is None or b is None else a - b


def over(count: float | None, divisor: float) -> float | None:
    return None if count is None else count / divisor


@dataclass(frozen=True)
class Traffic:
    """What some sockets did between two snapshots, summed. Buffers are the largest at the end.

    A count is None if the kernel of any of those sockets does not keep it.
    """

    bytes_sent: int | None = 0
    bytes_received: int | None = 0
    segments_sent: int | None = 0
    """The segments that carried new data. Each request that fits in a segment is one."""
    retransmissions: int | None = 0
    sending_s: float | None = 0
    window_limited_s: float | None = 0
    buffer_limited_s: float | None = 0
    receive_buffer: int = 0
    send_buffer: int = 0
    min_rtt_s: float | None = None
    segments_received: int | None = None
    out_of_order: int | None = None
    """The segments that arrived with data, and those of them that waited for an earlier one."""
    congestion: tuple[str, ...] = ()
    """The congestion controls that the sockets used."""

    def __add__(self, other: "Traffic") -> "Traffic":
        if self == Traffic():  # A sum starts from this, and it must not make a count unknown.
            return other
        round_trips = [each.min_rtt_s for each in (self, other) if each.min_rtt_s is not None]
        return Traffic(
            plus(self.bytes_sent, other.bytes_sent),
            plus(self.bytes_received, other.bytes_received),
            plus(self.segments_sent, other.segments_sent),
            plus(self.retransmissions, other.retransmissions),
            plus(self.sending_s, other.sending_s),
            plus(self.window_limited_s, other.window_limited_s),
            plus(self.buffer_limited_s, other.buffer_limited_s),
            max(self.receive_buffer, other.receive_buffer),
            max(self.send_buffer, other.send_buffer),
            min(round_trips, default=None),
            plus(self.segments_received, other.segments_received),
            plus(self.out_of_order, other.out_of_order),
            tuple(sorted({*self.congestion, *other.congestion})),
        )


@dataclass(frozen=True)
class Packets:
    """What the lab's wire was given, in both directions, and what it dropped of that."""

    sent: int = 0
    lost: int = 0
    """Dropped at random, as `--loss` asks."""
    overflowed: int = 0
    """Dropped by the full queue that `--queue` asks for."""

    def __add__(self, other: "Packets") -> "Packets":
        return Packets(*map(operator.add, astuple(self), astuple(other)))

    def __sub__(self, other: "Packets") -> "Packets":
        return Packets(*map(operator.sub, astuple(self), astuple(other)))


@dataclass(frozen=True)
class Usage:
    """What some processes have used. A figure that the host would not give is None."""

    cpu_s: float
    disk_bytes: int | None
    """Read from storage, as opposed to the page cache."""
    memory_bytes: int | None
    descriptors: int | None
    freed_bytes: int = 0
    """How far memory has fallen from its peak, so that `memory_bytes` and this make the peak."""

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.cpu_s + other.cpu_s,
            plus(self.disk_bytes, other.disk_bytes),
            plus(self.memory_bytes, other.memory_bytes),
            plus(self.descriptors, other.descriptors),
            self.freed_bytes + other.freed_bytes,
        )


@dataclass(frozen=True)
class Facts:
    hostname: str
    machine: str
    """The kernel's boot id: hosts that share it share their CPUs."""
    stack: str
    """Names the machine's network namespace: hosts that share it share their sysctls."""
    kernel: str
    cpu: str
    cpus: float
    """How many we may use, after affinity and any container quota."""
    memory_bytes: int
    python: str
    mdsbench: str
    sysctls: dict[str, str]
    available_bytes: int = 0
    """Memory that is free, both on the host and under any limit on our control groups."""
    descriptor_limit: int = 0
    fastest_card_bits_per_s: int = 0
    """0 if any network card's speed is unknown."""
    sysctl_notice: str | None = None
    """Says so, if a folder stands in for this host's sysctls."""
    counts_tcp_bytes: bool = True
    """Whether the kernel counts the bytes of each socket."""


@dataclass(frozen=True)
class Load:
    """A whole host during a window, other people's work included."""

    cpu_busy: float
    """The share of the usable CPU time that was used, from 0 to 1."""
    memory_bytes: int = 0
    sent_bytes_per_s: float = 0
    received_bytes_per_s: float = 0
    """Both rates are over the host's network cards, so they leave loopback out."""
    disk_s_per_byte: float = 0
    """How long the host's disks took over what was read from them."""
    pinned_to: tuple[int, ...] = ()
    """The CPUs that the host was kept to, as read from the kernel. `cpu_busy` is then of these."""
    cpu_stolen: float = 0
    """The share of the CPU time that a hypervisor gave to other virtual machines."""


@dataclass(frozen=True)
class Software:
    """What a host's clients ran on."""

    engine_version: str
    numpy: str
    variables: dict[str, str]
    """The variables that change speed: malloc's, and MDSplus's TCP_WINDOW_SIZE."""
