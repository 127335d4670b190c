"""Where the time between one client's reads went."""

from dataclasses import dataclass
from statistics import fmean

from mdsbench.analysis.figures.group import MB, Figures, server_traffic, total_tally
from mdsbench.analysis.figures.loss import loss_ms
from mdsbench.analysis.figures.paths import BEYOND_ERROR, window_of
from mdsbench.model.counters import Traffic
from mdsbench.model.result import CaseResult, Result
from mdsbench.model.roles import Role

PARTS = (
    *("round-trips", "network", "tcp-window", "loss"),
    *("server-cpu", "client-cpu", "disk", "other"),
)

# A connection that its buffer holds back moves only a share of that buffer in each round trip,
# because the kernel charges its own overhead to it. The share varies with kernel and packet size.
LEAST_SHARE_OF_A_BUFFER = 0.35
"""The low end. A connection that moves this much may be held back, so diagnosis uses it."""
NOMINAL_SHARE_OF_A_BUFFER = 0.5
"""What tcp(7) promises. A remark uses it to say how much a buffer holds."""


@dataclass(frozen=True)
class TimeSpent:
    total_ms: float
    round_trips: float
    parts: dict[str, float]


@dataclass(frozen=True)
class Flow:
    """TCP in the direction of the data: from the server for reads, and to it for writes."""

    send_buffer: int | None
    receive_buffer: int | None
    waited_ms: float
    """How long the sender waited on either buffer, for each read or write."""


def flow_of(record: CaseResult) -> Flow:
    tally = total_tally(record)
    clients, server = tally.traffic or Traffic(), server_traffic(record) or Traffic()
    sender, receiver = (clients, server) if record.lead is Role.WRITERS else (server, clients)
    waited_s = (sender.window_limited_s or 0) + (sender.buffer_limited_s or 0)
    return Flow(sender.send_buffer, receiver.receive_buffer, 1000 * waited_s / tally.all_reads)


def round_trips_of(record: CaseResult, figures: Figures) -> float:
    """The round trips that a read waits for, with the TCP handshakes of its connections."""
    if figures.round_trips_per_read is not None or not record.case.traits.batches:
        tally = total_tally(record)
        untimed = tally.safeguard_round_trips / tally.all_reads
        return max(0, (figures.round_trips_per_read or 0) - untimed) + connections_per_read(record)
    # Where a getMany's were not counted, it has one for each request and one for each open.
    tally = record.rounds[0].tally
    opens = tally.steps["open"].count if "open" in tally.steps else 0
    return (opens + tally.batches) / tally.all_reads


def connections_per_read(record: CaseResult) -> float:
    """Counts only the connections that were opened while the clock ran."""
    case, tally = record.case, total_tally(record)
    if not tally.connections:
        return 1 if case.habit == "reconnect" and case.traits.uses_server else 0
    untimed = 0 if record.work.is_pass else case.clients * len(record.rounds)
    return max(0, tally.connections - untimed) / tally.all_reads


def time_spent(
    result: Result, record: CaseResult, figures: Figures, link_is_full: bool
) -> TimeSpent:
    """The parts overlap in fact, so each takes no more than those before it have left."""
    total = 1000 * record.case.clients / (figures.reads_per_s or 1)
    round_trips = round_trips_of(record, figures)
    parts = dict.fromkeys(PARTS, 0.0)

    def take(**wanted: float) -> None:
        left = max(0, total - sum(parts.values()))
        scale = min(1, left / (sum(wanted.values()) or 1))
        for name, ms in wanted.items():
            parts[name.replace("_", "-")] = ms * scale

    take(round_trips=round_trips * (figures.rtt_ms or 0))
    if figures.wire_mb_per_read and figures.link_ceiling_mb_s:
        sharing = record.case.clients if link_is_full else 1
        take(network=1000 * sharing * figures.wire_mb_per_read / figures.link_ceiling_mb_s)
    take(
        server_cpu=figures.server_cpu_ms_per_read or 0,
        client_cpu=figures.client_cpu_ms_per_read or 0,
    )
    by_the_probe = _probed_window_ms(window_of(result, record), figures, total) - parts["network"]
    take(tcp_window=max(by_the_probe, _window_ms(record, figures, total)))
    take(disk=_disk_ms(record, figures))
    take(loss=loss_ms(record, figures, total - sum(parts.values())))
    take(other=total)
    return TimeSpent(total, round_trips, parts)


def _probed_window_ms(window_bytes: float | None, figures: Figures, total_ms: float) -> float:
    """A read's waiting on the window of the first look, which shows a server's send buffer."""
    if not (window_bytes and figures.wire_mb_per_read and figures.rtt_ms):
        return 0
    waiting_ms = (figures.wire_mb_per_read * MB / window_bytes - 1) * figures.rtt_ms
    return waiting_ms if waiting_ms < BEYOND_ERROR * total_ms else 0


def _window_ms(record: CaseResult, figures: Figures, total_ms: float) -> float:
    flow, batch = flow_of(record), record.work.batch_size
    # The kernel misses some of these waits, and a site's server may not be seen at all.
    buffers = list(filter(None, (flow.receive_buffer, flow.send_buffer)))
    if buffers and figures.rtt_ms and figures.wire_mb_per_read:
        per_round_trip = figures.wire_mb_per_read * MB * figures.rtt_ms / total_ms
        overflows = figures.wire_mb_per_read * MB * batch > min(buffers)
        if overflows and per_round_trip >= LEAST_SHARE_OF_A_BUFFER * min(buffers):
            return total_ms
    return flow.waited_ms


def _disk_ms(record: CaseResult, figures: Figures) -> float:
    pace = fmean(max(load.disk_s_per_byte for load in each.load.values()) for each in record.rounds)
    return 1000 * pace * (figures.disk_mb_per_read or 0) * MB
