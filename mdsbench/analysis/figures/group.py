"""A group's figures. Each field is a CSV column; None is a blank, for what was not measured."""

from dataclasses import dataclass, replace
from statistics import fmean

from mdsbench.analysis.figures.budget import why_no_round
from mdsbench.analysis.figures.noise import borrowed_noise, noise_of, server_cpu_s
from mdsbench.analysis.figures.paths import site_capacity
from mdsbench.analysis.stats import estimate, ratio_from
from mdsbench.model.counters import Packets, Traffic, Usage, over, plus
from mdsbench.model.link import Link
from mdsbench.model.result import CaseResult, Result, Round
from mdsbench.model.spans import NO_SAMPLES
from mdsbench.model.tally import ShotCount, SignalTotal, Tally, WayUsed, merged
from mdsbench.model.writes import KEEPER_CONNECTIONS

MB = 1e6


@dataclass
class CommonFigures:
    """The figures that mean the same whether the clients read or write."""

    status: str
    """It is ok, failed or skipped."""
    reason: str | None = None
    started: str | None = None
    """When the case's first round began, in ISO 8601."""
    rounds: int = 0
    errors: int = 0
    errors_by_kind: str = ""
    connections: int | None = None
    """All that the case's clients opened, in its rounds and its first pass."""
    start_skew_ms: float | None = None
    """The most that any client began after the common start."""
    cpu_busy: float | None = None
    """The share of CPU time in use on the busiest machine."""
    server_memory_mb: float | None = None
    """Memory is the peak, with each shared page counted once."""
    rtt_ms: float | None = None
    """The shortest round trip that the clients' sockets saw."""
    link_ceiling_mb_s: float | None = None
    client_retransmissions: int | None = None
    packets_sent: int | None = None
    packets_lost: int | None = None
    packets_overflowed: int | None = None
    """What the lab's wire was given, lost at random, and dropped from a full queue."""


@dataclass
class Figures(CommonFigures):
    """One group's figures. In those of writers, each read stands for a write."""

    reads: int = 0
    mb_s_per_client: float | None = None
    mb_s_total: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    reads_per_s: float | None = None
    p50_ms: float | None = None
    p99_ms: float | None = None
    max_ms: float | None = None
    wire_mb_per_read: float | None = None
    round_trips_per_read: float | None = None
    client_cpu_ms_per_read: float | None = None
    server_cpu_ms_per_read: float | None = None
    page_faults_per_read: float | None = None
    connect_ms: float | None = None
    open_ms: float | None = None
    warm_up_ms: float | None = None
    stored_ratio: float | None = None
    disk_mb_per_read: float | None = None
    """What server and clients read from storage, as opposed to the page cache."""
    client_wall_s: float | None = None
    client_user_s: float | None = None
    client_system_s: float | None = None
    """These three are means over the rounds. CPU time is that of all clients together."""
    client_memory_mb: float | None = None
    first_pass_mb_s: float | None = None
    missing_shots: int | None = None
    missing_reads: int | None = None
    """These two count, in one pass, the trees that would not open and the reads with no value."""
    ranged_reads: int | None = None
    resampled_reads: int | None = None
    """These two count, in one pass, the reads in which a time range and a step took effect."""
    client_receive_buffer: int | None = None
    server_send_buffer: int | None = None
    """Each buffer is the largest that any socket had at the end of a round, in bytes."""
    retransmissions: int | None = None
    window_limited_ms_per_read: float | None = None
    buffer_limited_ms_per_read: float | None = None
    """How long the server waited on the client's receive window, and on its own buffer."""
    unfinished_shots_read: int | None = None
    unfinished_shots_left: int | None = None
    unfinished_mb_s: float | None = None
    """These three describe a pass that was interrupted. No other figure includes it."""
    out_of_order_share: float | None = None
    """The share of the segments that reached the clients ahead of an earlier one."""
    congestion_in_effect: str | None = None
    """The congestion control that the server's sockets were seen to use."""
    server_cpu_ci_low: float | None = None
    server_cpu_ci_high: float | None = None

    @property
    def ceiling_share(self) -> float | None:
        """Wire bytes a second, over what plain TCP carried on the same link."""
        if self.wire_mb_per_read and self.reads_per_s and self.link_ceiling_mb_s:
            return self.wire_mb_per_read * self.reads_per_s / self.link_ceiling_mb_s
        return None

    def cpus_for(self, cpu_ms_per_read: float) -> float:
        """How many CPUs that keeps busy, at this case's rate."""
        return cpu_ms_per_read * (self.reads_per_s or 0) / 1000


def total_tally(record: CaseResult) -> Tally:
    return merged(host.tally for each in record.rounds for host in each.hosts)


def server_traffic(record: CaseResult) -> Traffic | None:
    counted = [each.server.traffic if each.server else None for each in record.rounds]
    return sum(filter(None, counted), Traffic()) if counted and None not in counted else None


def figures_of(result: Result, record: CaseResult) -> Figures:
    figures = _figures_of_rounds(result, record)
    played = list(
        filter(None, [record.making, record.first_pass, *record.rounds, record.unfinished])
    )
    figures.started = next((each.started for each in played if each.started), None)
    if not record.failure:
        counted = [
            sum(host.tally.connections for host in each.hosts_of_all_groups) for each in played
        ]
        keeping = KEEPER_CONNECTIONS * sum(bool(each.checked_writes) for each in played)
        figures.connections = sum(counted) + keeping if counted and all(counted) else None
        if record.first_pass and not record.was_warmed:
            figures.first_pass_mb_s = record.first_pass.bytes_per_s / MB
    if record.unfinished and result.plan.signals:
        _add_unfinished(figures, result, record.unfinished)
    return figures


def _figures_of_rounds(result: Result, record: CaseResult) -> Figures:
    if not record.rounds:
        return Figures("skipped", record.skipped or why_no_round(result, record))
    tally, rounds = total_tally(record), record.rounds
    figures = Figures(
        status="failed" if record.failure else "ok",
        reason=record.failure,
        rounds=len(rounds),
        reads=tally.latency.count - tally.overdue_reads,
        errors=sum(errors.count for errors in tally.errors.values()),
        errors_by_kind=", ".join(f"{each.count} {kind}" for kind, each in tally.errors.items()),
    )
    if not record.failure:  # A failed case has no rates: a wrong figure is worse than none.
        _add_rates(figures, rounds, record.case.clients, result.plan.error_share(len(rounds)))
        _add_times(figures, tally)
        _add_costs(figures, result, record)
        _add_resources(figures, rounds, tally)
        if record.work.is_pass:
            _add_missing(figures, record)
        _add_tcp(figures, tally, server_traffic(record))
        _add_packets(figures, rounds)
        figures.link_ceiling_mb_s = _ceiling_mb_s(result, record, figures)
        # PTDATA's counts are half the size of its values, which is no compression.
        if record.data_bytes and record.stored_bytes and not record.work.stand_in:
            figures.stored_ratio = record.data_bytes / record.stored_bytes
    return figures


def _ceiling_mb_s(result: Result, record: CaseResult, figures: Figures) -> float | None:
    if record.case.traits.reads_a_copy:
        return None
    if ceiling := result.ceilings.get(record.case.link):
        # On a link that is not shaped, that transfer measured the CPU.
        return ceiling.bytes_per_s / MB if Link.parse(record.case.link).bits_per_s else None
    wire_bytes_per_s = (figures.wire_mb_per_read or 0) * (figures.reads_per_s or 0) * MB
    return over(site_capacity(result, record, wire_bytes_per_s), MB)


def _add_rates(figures: Figures, rounds: list[Round], clients: int, share: float) -> None:
    total = estimate([each.bytes_per_s / MB for each in rounds], share)
    figures.mb_s_total, figures.ci_low, figures.ci_high = total.value, total.low, total.high
    figures.mb_s_per_client = total.value / clients
    figures.reads_per_s = estimate([each.reads_per_s for each in rounds]).value


def _add_times(figures: Figures, tally: Tally) -> None:
    together = max(1, tally.all_reads / tally.batches) if tally.batches else 1
    figures.p50_ms = _ms(tally.latency.percentile(50, together))
    figures.p99_ms = _ms(tally.latency.percentile(99, together))
    figures.start_skew_ms = _ms(tally.start_delay_s)
    figures.max_ms = _ms(tally.latency.max_s)
    steps = {name: _ms(step.seconds / step.count) for name, step in tally.steps.items()}
    figures.connect_ms, figures.open_ms = steps.get("connect"), steps.get("open")
    figures.warm_up_ms = steps.get("warm-up")


def _add_costs(figures: Figures, result: Result, record: CaseResult) -> None:
    # A connection's first read costs more than the rest, unless a warm-up has made it.
    rounds = [each for each in record.rounds if each.has_warm_up] or record.rounds
    tally = total_tally(replace(record, rounds=rounds))
    reads = tally.all_reads
    figures.client_cpu_ms_per_read = _ms((tally.user_s + tally.system_s) / reads)
    figures.page_faults_per_read = tally.page_faults / reads
    figures.round_trips_per_read = _round_trips_per_read(record, tally)
    server_s = [r.server.cpu_s for r in rounds if r.server and r.server.cpu_s is not None]
    if len(server_s) == len(rounds):
        figures.server_cpu_ms_per_read = ms = 1000 * sum(server_s) / reads
        noise = noise_of(server_cpu_s, [rounds]) or borrowed_noise(server_cpu_s, result, record)
        if noise and ms:
            sure = ratio_from(ms, [noise.times(1 / len(rounds))])
            figures.server_cpu_ci_low, figures.server_cpu_ci_high = sure.low, sure.high
    if traffic := tally.traffic:
        figures.wire_mb_per_read = over(
            plus(traffic.bytes_received, traffic.bytes_sent), reads * MB
        )


def _round_trips_per_read(record: CaseResult, tally: Tally) -> float | None:
    hosts = [host.tally for each in record.rounds for host in each.hosts if host.tally.all_reads]
    if all(each.round_trips for each in hosts):
        return tally.round_trips / tally.all_reads
    # Segments are the best that is left. A getMany's request fills several, so it has no figure.
    if tally.traffic and not record.case.traits.batches:
        return over(tally.traffic.segments_sent, tally.all_reads)
    return None


def _add_resources(figures: Figures, rounds: list[Round], tally: Tally) -> None:
    figures.client_wall_s = fmean(each.tally.wall_s for each in rounds)
    figures.client_user_s = tally.user_s / len(rounds)
    figures.client_system_s = tally.system_s / len(rounds)
    figures.cpu_busy = fmean(max(load.cpu_busy for load in each.load.values()) for each in rounds)
    samples = [sample for each in rounds for sample in each.samples]
    figures.client_memory_mb = _most_memory_mb([each.clients for each in samples])
    figures.server_memory_mb = _most_memory_mb([each.server for each in samples if each.server])
    disk = [r.server.disk_bytes for r in rounds if r.server and r.server.disk_bytes is not None]
    if len(disk) == len(rounds) or tally.disk_bytes:
        figures.disk_mb_per_read = (sum(disk) + tally.disk_bytes) / tally.all_reads / MB


def _most_memory_mb(usages: list[Usage]) -> float | None:
    sizes = [u.memory_bytes + u.freed_bytes for u in usages if u.memory_bytes is not None]
    return over(max(sizes, default=None), MB)


def _add_missing(figures: Figures, record: CaseResult) -> None:
    ledger = record.rounds[0].tally.ledger
    figures.missing_shots = sum(shots.count for shots in ledger.missing_shots.values())
    gaps = (shots for entry in ledger.signals.values() for shots in entry.gaps.values())
    figures.missing_reads = sum(shots.count for shots in gaps)
    if any(entry.ways for entry in ledger.signals.values()):
        figures.ranged_reads = sum(entry.ranged for entry in ledger.signals.values())
        figures.resampled_reads = sum(entry.resampled for entry in ledger.signals.values())


def _add_unfinished(figures: Figures, result: Result, one: Round) -> None:
    # In each finished shot, the first signal was read, had no value, or had no tree.
    ledger, tree = one.tally.ledger, result.plan.signals[0].tree
    entry, absent = (
        ledger.signals.get(0, SignalTotal()),
        ledger.missing_shots.get(tree or "", ShotCount()),
    )
    gaps = sum(shots.count for shots in entry.gaps.values())
    gaps += entry.ways.get(NO_SAMPLES, WayUsed()).count
    figures.unfinished_shots_read = entry.reads + gaps + absent.count
    figures.unfinished_shots_left = len(one.shots_left)
    figures.unfinished_mb_s = one.bytes_per_s / MB or None


def _add_tcp(figures: Figures, tally: Tally, server: Traffic | None) -> None:
    if tally.traffic:
        figures.rtt_ms = _ms(tally.traffic.min_rtt_s)
        figures.client_receive_buffer = tally.traffic.receive_buffer or None
        figures.client_retransmissions = tally.traffic.retransmissions
        if received := tally.traffic.segments_received:
            figures.out_of_order_share = over(tally.traffic.out_of_order, received)
    if server:
        figures.congestion_in_effect = " ".join(server.congestion) or None
        figures.server_send_buffer = server.send_buffer
        figures.retransmissions = server.retransmissions
        figures.window_limited_ms_per_read = _ms(over(server.window_limited_s, tally.all_reads))
        figures.buffer_limited_ms_per_read = _ms(over(server.buffer_limited_s, tally.all_reads))


def _add_packets(figures: Figures, rounds: list[Round]) -> None:
    if counted := [each.server.packets for each in rounds if each.server and each.server.packets]:
        total = sum(counted, Packets())
        figures.packets_sent, figures.packets_lost = total.sent, total.lost
        figures.packets_overflowed = total.overflowed


def _ms(seconds: float | None) -> float | None:
    return None if seconds is None else seconds * 1000
