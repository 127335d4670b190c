"""The axes, each declared once with its meaning.

A field added to `Case` becomes a flag, a plan key, a pytest option and a column. What it declares
decides how cases are compared, when the server restarts, and where the axis applies.
"""

import dataclasses
from collections.abc import Callable, Container
from dataclasses import dataclass

from mdsbench.model.address import TCP, TRANSPORTS, UDT, checked_address, is_udt, over
from mdsbench.model.axis import Axis, axis
from mdsbench.model.fixtures import DATA_KINDS, MOST_SAMPLES, STUDY_SAMPLES
from mdsbench.model.link import Link
from mdsbench.model.loss import AS_FOUND, NO_LOSS, parse_congestion, parse_loss, parse_queue
from mdsbench.model.modes import MODES, Mode
from mdsbench.model.options import (
    byte_size,
    library_folder,
    one_of,
    percentage,
    whole,
    zero_or_more,
)
from mdsbench.model.replay import FIXES, NO_FIX, fix_in_words, parse_fix
from mdsbench.model.spans import WHOLE, Span, parse_resample, parse_time_range, span_of
from mdsbench.model.sysctls import CONGESTION_CONTROL
from mdsbench.model.writes import SEGMENT, WRITE_KINDS, in_milliseconds, write_time

MALLOC = {
    "default": {},
    "retain": {"MALLOC_TRIM_THRESHOLD_": "268435456", "MALLOC_MMAP_THRESHOLD_": "33554432"},
}
WINDOW_VARIABLE = "TCP_WINDOW_SIZE"
EXTRAS = {"data": (), "time": ("dim_of",), "time+units": ("dim_of", "units_of")}


def array_size(samples: int) -> str:
    return f"{4 * samples / 1e6:g} MB" if samples >= 250_000 else f"{4 * samples / 1e3:g} KB"


def _how_many(noun: str) -> Callable[[int], str]:
    return lambda count: f"1 {noun}" if count == 1 else f"{count or 'no'} {noun}s"


def _server_cpus(count: int) -> str:
    return f"{count}-CPU server" if count else "shared CPUs"


@dataclass(frozen=True)
class Case:
    """One value on every axis; one row of results."""

    experiment: str = ""
    workload: str = axis(
        "raw",
        str.lower,
        "NAME",
        "what is read: raw, math, indirect, ptdata, small, segmented, segments, nested, nodes "
        "or shots",
        sets_scene=True,
        restarts_server=False,
        words=str,
    )
    mode: str = axis(
        "thin",
        one_of(MODES),
        "MODE",
        f"how it is read: {', '.join(MODES)} (run's default: the first two)",
        sets_scene=False,
        restarts_server=False,
        is_advised=True,
        words=str,
    )
    clients: int = axis(
        1,
        whole(0, 10_000),
        "N",
        "clients reading at once",
        sets_scene=True,
        restarts_server=False,
        words=_how_many("client"),
    )
    compression: str = axis(
        "on",
        one_of(["on", "off"]),
        "on|off",
        "compression of stored data",
        sets_scene=False,
        restarts_server=False,
        is_advised=True,
        only_for="fixtures",
        shapes_writes=True,
    )
    wire_compression: int = axis(
        0,
        whole(0, 9),
        "LEVEL",
        "zlib level on the wire; 0 is off",
        sets_scene=False,
        restarts_server=True,
        is_advised=True,
        is_served=True,
    )
    profile: str = axis(
        "default",
        str,
        "NAME",
        "TCP tuning profile: a name, or a file",
        sets_scene=False,
        restarts_server=True,  # Accepted sockets inherit their listener's buffers.
        may_differ_between_runs=True,
        is_advised=True,
        words=lambda name: "default profile" if name == "default" else name,
    )
    tcp_window: int = axis(
        0,
        byte_size,
        "BYTES",
        "MDSplus's TCP_WINDOW_SIZE, such as 65536 or 4M; 0 leaves it as found",
        sets_scene=False,
        restarts_server=True,
        may_differ_between_runs=True,
        is_advised=True,
        variables=lambda size: {WINDOW_VARIABLE: str(size)} if size else {},
    )
    malloc: str = axis(
        "default",
        one_of(MALLOC),
        "KIND",
        "retain makes glibc keep freed memory for the next read",
        sets_scene=False,
        restarts_server=True,
        may_differ_between_runs=True,
        is_advised=True,
        is_served=True,
        words=lambda kind: "default malloc" if kind == "default" else f"malloc {kind}",
        variables=MALLOC.__getitem__,
    )
    link: str = axis(
        "1gbit",
        lambda text: str(Link.parse(text)),
        "RATE[@RTT]",
        "the simulated link, such as 100mbit@20ms, or none",
        sets_scene=True,
        restarts_server=False,
        may_differ_between_runs=True,
        words=lambda link: "link none" if link == "none" else link,
    )
    server: str = axis(
        "",
        checked_address,
        "HOST:PORT",
        "a server that already runs",
        sets_scene=False,
        restarts_server=False,
        may_differ_between_runs=True,
    )
    data: str = axis(
        "digitizer",
        one_of(DATA_KINDS),
        "KIND",
        f"the fixture's data: {', '.join(DATA_KINDS)}",
        sets_scene=True,
        restarts_server=True,
        is_served=True,
        only_for="fixtures",
        shapes_writes=True,
    )
    samples: int = axis(
        STUDY_SAMPLES,
        whole(1, MOST_SAMPLES),
        "N",
        "float32 values in each read or write",
        sets_scene=True,
        restarts_server=True,
        is_served=True,
        only_for="fixtures",
        shapes_writes=True,
        words=array_size,
    )
    workers: str = axis(
        "process",
        one_of(["process", "thread"]),
        "KIND",
        "each client is a process or a thread",
        sets_scene=False,
        restarts_server=False,
    )
    requests: int = axis(
        0,
        whole(0, 10**9),
        "N",
        "end a round after N requests in all, not after --duration or a whole recording",
        sets_scene=True,
        restarts_server=False,
        only_for="fixtures",
    )
    rate: float = axis(
        0.0,
        zero_or_more,
        "N",
        "offer N requests a second in all, and count latency from schedule",
        sets_scene=True,
        restarts_server=False,
        words="rate {:g}".format,
    )
    batch: int = axis(
        0,
        whole(0, 10_000),
        "N",
        "signals in a getmany; 0 is all of a shot's tree",
        sets_scene=False,
        restarts_server=False,
        is_advised=True,
        words=lambda size: f"batch {size}" if size else "whole batches",
    )
    include: str = axis(
        "data",
        one_of(EXTRAS),
        "WHAT",
        "of each of your signals: data, time or time+units",
        sets_scene=True,
        restarts_server=False,
        only_for="own data",
    )
    habit: str = axis(
        "reuse",
        one_of(["reuse", "reopen", "reconnect"]),
        "HABIT",
        "between reads: reuse everything, reopen the tree, or reconnect",
        sets_scene=False,
        restarts_server=False,
        is_advised=True,
        words=str,
    )
    cache: str = axis(
        "warm",
        one_of(["warm", "cold"]),
        "STATE",
        "cold evicts the fixture's pages before each read",
        sets_scene=False,
        restarts_server=False,
        needs_own_server=True,
        words="{} cache".format,
    )
    server_model: str = axis(
        "process",
        one_of(["process", "thread", "serial"]),
        "MODEL",
        "our server gives each connection a process or a thread; serial answers one at a time",
        sets_scene=False,
        restarts_server=True,
        needs_own_server=True,
        is_served=True,
        words="{} server".format,
    )
    relay: str = axis(
        "off",
        one_of(["on", "off"]),
        "on|off",
        "a TCP relay before our server",
        sets_scene=False,
        restarts_server=True,
        needs_own_server=True,
    )
    server_cpus: int = axis(
        0,
        whole(0, 10_000),
        "N",
        "the lab's server gets N CPUs of its own and the clients get the rest; 0 shares them all",
        sets_scene=True,
        restarts_server=False,
        needs_own_server=True,
        words=_server_cpus,
    )
    client_mdsplus: str = axis(
        "",
        library_folder,
        "DIR",
        "installations of MDSplus for the clients, the present one first",
        sets_scene=False,
        restarts_server=False,
        may_differ_between_runs=True,
        runs_code=True,
        words="client {}".format,
    )
    server_mdsplus: str = axis(
        "",
        library_folder,
        "DIR",
        "installations of MDSplus for the server that the run starts, the present one first",
        sets_scene=False,
        restarts_server=True,
        may_differ_between_runs=True,
        needs_own_server=True,
        runs_code=True,
        words="server {}".format,
    )
    fix: str = axis(
        NO_FIX,
        parse_fix,
        "FIX",
        f"replay as if the program were mended: {', '.join(FIXES)}, or several joined by +",
        sets_scene=False,
        restarts_server=False,
        only_for="recording",
        words=fix_in_words,
    )
    pauses: str = axis(
        "off",
        one_of(["on", "off"]),
        "on|off",
        "whether a replay waits where the program was busy with its own work",
        sets_scene=True,
        restarts_server=False,
        only_for="recording",
    )
    writers: int = axis(
        0,
        whole(0, 1000),
        "N",
        "clients writing to a scratch tree, beside the readers, or alone with --clients 0; "
        "--workload newest reads what they write",
        sets_scene=True,
        restarts_server=False,
        words=_how_many("writer"),
    )
    write: str = axis(
        SEGMENT,
        one_of(WRITE_KINDS),
        "KIND",
        f"what each write stores: {', '.join(WRITE_KINDS)}",
        sets_scene=True,
        restarts_server=False,
        words="{}s".format,
    )
    write_every: float = axis(
        0.0,
        write_time,
        "TIME",
        "each writer writes this often, as in 100ms, and latency counts from then; 0 is flat out",
        sets_scene=True,
        restarts_server=False,
        words=lambda time_s: f"every {in_milliseconds(time_s)}" if time_s else "flat out",
    )
    deadline: float = axis(
        0.0,
        write_time,
        "TIME",
        "a write that takes longer, as in 50ms, is late (default: --write-every)",
        sets_scene=True,
        restarts_server=False,
        words=lambda time_s: f"deadline {in_milliseconds(time_s) if time_s else 'unset'}",
    )
    write_mode: str = axis(
        "same",
        one_of(["same", "thin", "distributed"]),
        "MODE",
        "how the writers write: thin, distributed, or the same as --mode (default)",
        sets_scene=False,
        restarts_server=False,
        words=lambda mode: "writers in the readers' mode" if mode == "same" else f"{mode} writers",
    )
    write_samples: int = axis(
        0,
        whole(0, MOST_SAMPLES),
        "N",
        "float32 values in each write, where that differs from --samples",
        sets_scene=True,
        restarts_server=False,
        words=lambda count: f"{array_size(count)} writes" if count else "writes of --samples",
    )
    loss: str = axis(
        NO_LOSS,
        parse_loss,
        "PERCENT",
        "the share of packets that the lab's link loses each way, such as 0.1%",
        sets_scene=True,
        restarts_server=False,
        may_differ_between_runs=True,
        words=lambda share: "no loss" if share == NO_LOSS else f"{share} loss",
    )
    congestion: str = axis(
        AS_FOUND,
        parse_congestion,
        "NAME",
        "TCP's congestion control, such as cubic or bbr; default leaves it as found",
        sets_scene=False,
        restarts_server=False,
        may_differ_between_runs=True,
        is_advised=True,
        words=lambda name: "default congestion control" if name == AS_FOUND else name,
    )
    queue: int = axis(
        0,
        parse_queue,
        "BYTES",
        "put a switch with a queue this short, such as 256K, between faster hosts in the lab",
        sets_scene=True,
        restarts_server=False,
        may_differ_between_runs=True,
        words=lambda size: f"{size / 1024:g}K queue" if size else "deep queue",
    )
    transport: str = axis(
        TCP,
        one_of(TRANSPORTS),
        "NAME",
        "what carries the requests: tcp, or udt, which needs real MDSplus",
        sets_scene=False,
        restarts_server=True,
        may_differ_between_runs=True,
        words=str.upper,
    )
    time_range: str = axis(
        WHOLE,
        parse_time_range,
        "START:END",
        "read only these times of each of your signals, such as 4.0:4.05",
        sets_scene=False,
        restarts_server=False,
        only_for="own data",
        changes_values=True,
        words=lambda times: "no time range" if times == WHOLE else f"time range {times}",
    )
    resample: str = axis(
        WHOLE,
        parse_resample,
        "STEP",
        "read each of your signals at this coarser step, such as 1ms",
        sets_scene=False,
        restarts_server=False,
        only_for="own data",
        changes_values=True,
        words=lambda step: "no resampling" if step == WHOLE else f"resampling to {step}",
    )

    def __post_init__(self) -> None:
        if self.mode in MODES and not MODES[self.mode].batches:
            object.__setattr__(self, "batch", 0)

    @property
    def traits(self) -> Mode:
        """What the case's mode is like."""
        return MODES[self.mode]

    @property
    def span(self) -> Span:
        """The part of each signal that it reads."""
        return span_of(self.time_range, self.resample)

    @property
    def loss_share(self) -> float:
        return percentage(self.loss)

    @property
    def drops_packets(self) -> bool:
        return bool(self.loss_share or self.queue)

    @property
    def sysctls(self) -> dict[str, str]:
        """What the case sets on top of its profile."""
        return {} if self.congestion == AS_FOUND else {CONGESTION_CONTROL: self.congestion}

    @property
    def address(self) -> str:
        """The site's server as the clients' library is given it, with the case's transport."""
        return over(UDT, self.server) if self.transport == UDT else self.server

    @property
    def uses_udt(self) -> bool:
        return self.traits.uses_server and (self.transport == UDT or is_udt(self.server))

    @property
    def write_size(self) -> int:
        """The samples in each write."""
        return self.write_samples or self.samples

    @property
    def deadline_s(self) -> float:
        """Unless told otherwise, a paced write is late once the next is due. 0 is no deadline."""
        return self.deadline or self.write_every

    @property
    def as_writers(self) -> "Case":
        """The case with its writers in the place of its readers."""
        mode = self.write_mode
        if mode == "same" and self.traits.uses_server:
            mode = "distributed" if self.traits.reads_files else "thin"
        usual = ("workers", "habit", "cache", "requests", "include", "time_range", "resample")
        return dataclasses.replace(
            self,
            mode=self.mode if mode == "same" else mode,
            clients=self.writers,
            samples=self.write_size,
            rate=self.writers / self.write_every if self.write_every else 0,
            **{name: AXES[name].default for name in usual},
        )

    @property
    def lead(self) -> "Case":
        """The group whose rate stands for the case: its readers, or else its writers."""
        return self if self.clients else self.as_writers

    def implied_values(self) -> dict[str, object]:
        """The axes whose value in effect follows from another's, such as `udt://` in an address."""
        values: dict[str, object] = {"transport": UDT} if self.uses_udt else {}
        if self.writers:
            values["write_samples"] = self.write_size
        return values

    def changed_axes(self) -> list[Axis]:
        """The axes on which this case does not have the default."""
        return [each for each in AXES.values() if getattr(self, each.name) != each.default]

    def key(self, ignoring: Container[str] = ()) -> str:
        """Names the case alike in every run and release, whatever its experiment is called.

        Defaults are left out, so that a new axis changes no older case's key.
        """
        names = sorted({"workload", "mode", *(each.name for each in self.changed_axes())})
        return ",".join(f"{name}={getattr(self, name)}" for name in names if name not in ignoring)

    def differing_axes(self, other: "Case") -> list[str]:
        return [axis for axis in AXES if getattr(self, axis) != getattr(other, axis)]

    def label(self, axis: str) -> str:
        if axis == "clients" and self.writers:
            return _how_many("reader")(self.clients)
        return AXES[axis].label(getattr(self, axis))

    def variables(self) -> dict[str, str]:
        """What this case adds to the environment of its clients, and of servers that we start."""
        variables: dict[str, str] = {}
        for each in AXES.values():
            if each.variables:
                variables |= each.variables(getattr(self, each.name))
        return variables


AXES: dict[str, Axis] = {
    field.name: dataclasses.replace(field.metadata["axis"], name=field.name)
    for field in dataclasses.fields(Case)
    if "axis" in field.metadata
}
