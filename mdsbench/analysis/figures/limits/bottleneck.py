"""The one account of what limited a case. Where the evidence is thin, the limit is `unclear`."""

from dataclasses import dataclass, field
from enum import Enum

from mdsbench.analysis.figures.group import MB, Figures, total_tally
from mdsbench.analysis.figures.limits.cpus import (
    SATURATED,
    BusyCpus,
    Side,
    busy_cpus,
    is_held_by_the_gil,
)
from mdsbench.analysis.figures.limits.other_users import (
    how_others_fill_the_cpus,
    how_others_fill_the_link,
)
from mdsbench.analysis.figures.limits.time_spent import TimeSpent, flow_of, time_spent
from mdsbench.analysis.figures.loss import signs_of_loss
from mdsbench.analysis.figures.paths import FULL_LINK, path_of, window_of
from mdsbench.model.result import CaseResult, Result

_BRIMFUL_LINK = 0.95
"""A link this full is the limit however busy the CPUs are, since more CPU would gain nothing."""
_DOMINANT_SHARE, _DOMINANT_LEAD = 0.5, 1.5
"""A part is the limit if it takes this share of a read, and this many times the next part."""
_NOTICEABLE = 0.02
_UDT_HIDES_IT = "nothing counts UDT's bytes and round trips, so a {}'s time cannot be split"


class Limit(Enum):
    """Each value is a word of the CSV's `bottleneck` column."""

    NETWORK = "network"
    ROUND_TRIPS = "round-trips"
    TCP_WINDOW = "tcp-window"
    SERVER_CPU = "server-cpu"
    CLIENT_CPU = "client-cpu"
    SHARED_CPU = "shared-cpu"
    DISK = "disk"
    LOSS = "loss"
    UNCLEAR = "unclear"


LIMITS = {
    Limit.NETWORK: "the network",
    Limit.TCP_WINDOW: "TCP's buffers",
    Limit.ROUND_TRIPS: "round trips",
    Limit.SERVER_CPU: "the server's CPU",
    Limit.CLIENT_CPU: "the clients' CPU",
    Limit.SHARED_CPU: "this machine's shared CPUs",
    Limit.DISK: "the disk",
    Limit.LOSS: "packet loss",
}
"""Each limit as a sentence names it."""

_Found = tuple[Limit, str]
"""A limit and the evidence for it."""


@dataclass(frozen=True)
class Diagnosis:
    """A case that failed or was skipped has an empty one."""

    limit: Limit | None = None
    evidence: str | None = None
    time_ms: dict[str, float] = field(default_factory=dict)
    """Where a read's time went. The parts add up to the time between a client's reads."""
    held_back_by: tuple[str, ...] = ()
    """Our own flags that made the clients wait: `--max-mb-s` and `--connect-rate`."""
    busy_cpus: BusyCpus | None = None
    """CPUs that were used up. It is None behind a brimful link, where they cost nothing."""
    held_by_the_gil: bool = False
    is_full: bool = False
    """The limit is something that the clients share and that was full, so they queued for it."""
    by_other_users: bool = False
    """The limit is a link, or the server's CPUs, that the site's other users filled."""

    @property
    def bottleneck(self) -> str | None:
        return self.limit.value if self.limit else None


def diagnose(result: Result, record: CaseResult, figures: Figures) -> Diagnosis:
    if figures.status != "ok":
        return Diagnosis()
    share, nouns = figures.ceiling_share or 0, record.nouns
    cpus = None if share >= _BRIMFUL_LINK else busy_cpus(result, record, figures)
    flags, gil = _flags_that_held_back(result, record, figures), is_held_by_the_gil(record)
    if record.case.rate or flags:
        evidence = f"the {nouns.client}s were paced by {' and '.join(flags) or nouns.pace_flag}"
        return Diagnosis(Limit.UNCLEAR, f"{evidence}, which set the speed", {}, flags, cpus, gil)
    if record.case.uses_udt:
        limit, evidence = _busy_hosts(record, cpus) or (
            Limit.UNCLEAR,
            _UDT_HIDES_IT.format(nouns.request),
        )
        return Diagnosis(limit, evidence, {}, flags, cpus, gil, limit is not Limit.UNCLEAR)
    spent = time_spent(result, record, figures, link_is_full=share >= FULL_LINK)
    if filled := _filled_by_others(result, record, figures, spent, cpus):
        parts = spent.parts | {"network": spent.parts["network"] + spent.parts["other"], "other": 0}
        return Diagnosis(Limit.NETWORK, filled, parts, flags, None, gil, share >= FULL_LINK, True)
    if share < FULL_LINK and (filled := how_others_fill_the_cpus(result, record, spent, cpus)):
        return Diagnosis(Limit.SERVER_CPU, filled, spent.parts, flags, cpus, gil, False, True)
    full = _busy_hosts(record, cpus) or _full_link(figures) or _busy_process(record, figures)
    limit, evidence = full or _dominant_part(result, record, figures, spent)
    traffic = total_tally(record).traffic
    # A kernel before 4.6 neither counts nor times round trips, and they would show as 0 ms.
    parts = {} if traffic and traffic.segments_sent is None else spent.parts
    is_full = full is not None and limit is not Limit.UNCLEAR
    return Diagnosis(limit, evidence, parts, flags, cpus, gil, is_full)


def is_noticeable(waited_s: float, record: CaseResult) -> bool:
    """Whether the clients' waiting, summed over all of them, is long enough to change a rate."""
    client_seconds = sum(h.window_s * h.clients for each in record.rounds for h in each.hosts)
    return waited_s > _NOTICEABLE * client_seconds


def own_time_in_the_rate(record: CaseResult) -> float:
    """The clients' seconds in waits to connect and in safeguards, which others' reads overlapped.

    Such time is in no rate while all the host's clients rest, as a lone one always does.
    """
    hosts = [host for each in record.rounds for host in each.hosts]
    return sum(
        host.tally.held_s + host.tally.safeguard_s - host.tally.unloaded_s * host.clients
        for host in hosts
    )


def _flags_that_held_back(result: Result, record: CaseResult, figures: Figures) -> tuple[str, ...]:
    tally, cap = total_tally(record), result.plan.settings.max_mb_s
    # With --rate the clients wait in any case, so the cap counts only if they came near it.
    is_capped = cap and (not record.case.rate or (figures.mb_s_total or 0) > 0.9 * cap)
    held_s = min(tally.held_s, own_time_in_the_rate(record))
    waits = {"--max-mb-s": tally.paced_s if is_capped else 0, "--connect-rate": held_s}
    return tuple(flag for flag, waited_s in waits.items() if is_noticeable(waited_s, record))


def _busy_hosts(record: CaseResult, cpus: BusyCpus | None) -> _Found | None:
    if not cpus or not cpus.slowed_the_case:
        return None
    nouns = record.nouns
    if cpus.side is Side.SERVER:
        limit, whose = Limit.SERVER_CPU, "the server's"
    elif cpus.side is Side.SHARED and record.case.traits.uses_server:
        limit, whose = Limit.SHARED_CPU, "the shared"
    elif len(cpus.hosts) == len(record.software):
        limit, whose = Limit.CLIENT_CPU, f"the {nouns.client}s'"
    else:
        return None  # The other client hosts had CPU to spare.
    evidence = f"{whose} CPUs were {cpus.busy:.0%} busy"
    if cpus.ours is None:
        return limit, evidence
    if cpus.by_other_work:
        share = cpus.ours / cpus.count
        return Limit.UNCLEAR, f"{evidence}, but only {share:.0%} with these {nouns.request}s"
    return limit, f"{evidence}, at {cpus.ms_per_read:.3g} ms a {nouns.request}"


def _filled_by_others(
    result: Result, record: CaseResult, figures: Figures, spent: TimeSpent, cpus: BusyCpus | None
) -> str | None:
    """Their traffic is the limit only if a read spent most of its time waiting for the link."""
    waiting_ms = sum(spent.parts[name] for name in ("network", "tcp-window", "loss", "other"))
    used_up_cpus = cpus and cpus.ours and not cpus.by_other_work
    if used_up_cpus or waiting_ms < _DOMINANT_SHARE * spent.total_ms:
        return None
    return how_others_fill_the_link(result, record, figures)


def _full_link(figures: Figures) -> _Found | None:
    share = figures.ceiling_share or 0
    if share < FULL_LINK:
        return None
    evidence = f"the wire carried {share:.0%} of the link's {figures.link_ceiling_mb_s:.3g} MB/s"
    return Limit.NETWORK, evidence


def _busy_process(record: CaseResult, figures: Figures) -> _Found | None:
    """The CPU limit of a process that can use only one CPU, if it kept that one busy."""
    if is_held_by_the_gil(record):
        return Limit.CLIENT_CPU, "a process of client threads kept its one CPU busy"
    server = figures.cpus_for(figures.server_cpu_ms_per_read or 0)
    if record.case.server_model == "serial" and server >= SATURATED:
        evidence = f"the server answers one at a time, and kept {server:.0%} of a CPU busy"
        return Limit.SERVER_CPU, evidence
    return None


def _dominant_part(
    result: Result, record: CaseResult, figures: Figures, spent: TimeSpent
) -> _Found:
    (first, first_ms), (second, second_ms) = sorted(spent.parts.items(), key=lambda p: -p[1])[:2]
    nouns = record.nouns
    share = f"{first_ms / spent.total_ms:.0%} of each {nouns.request}"
    if first == "other":
        hint = _hint_at_the_rest(result, record, figures, spent)
        return Limit.UNCLEAR, f"{share} is unexplained{hint}"
    if first_ms < _DOMINANT_SHARE * spent.total_ms or first_ms < _DOMINANT_LEAD * second_ms:
        names = {limit.value: name for limit, name in LIMITS.items()} | {"other": "unknown causes"}
        names[Limit.CLIENT_CPU.value] = f"the {nouns.client}s' CPU"
        then = f"{second_ms / spent.total_ms:.0%} to {names[second]}"
        return Limit.UNCLEAR, f"{share} goes to {names[first]}, and {then}"
    limit = Limit(first)
    if limit is Limit.ROUND_TRIPS:
        return limit, _round_trips_evidence(record, figures, spent, share)
    if limit is Limit.TCP_WINDOW:
        return limit, _window_evidence(result, record, figures, share)
    if limit is Limit.LOSS:
        return limit, f"{signs_of_loss(record, figures)}, which can explain {share}"
    client_ms = figures.client_cpu_ms_per_read or 0
    what = {
        Limit.NETWORK: f"sending {figures.wire_mb_per_read or 0:.3g} MB at the link's rate",
        Limit.DISK: f"waiting for {figures.disk_mb_per_read or 0:.3g} MB from the disk",
        Limit.SERVER_CPU: f"the server's {figures.server_cpu_ms_per_read or 0:.3g} ms of CPU",
        Limit.CLIENT_CPU: f"the {nouns.client}'s {client_ms:.3g} ms of CPU",
    }
    return limit, f"{what[limit]} is {share}"


def _hint_at_the_rest(
    result: Result, record: CaseResult, figures: Figures, spent: TimeSpent
) -> str:
    """What a site's path says about the time that no part accounts for."""
    path = path_of(result, record)
    if not (path and path.answer_s and path.round_trip_s and path.bytes_per_s):
        return ""
    delay_ms = 1000 * (path.answer_s - path.round_trip_s)
    if delay_ms * spent.round_trips * record.case.clients > spent.parts["other"] / 2:
        return f"; the server, or a tunnel to it, takes {delay_ms:.3g} ms over even an empty answer"
    if not figures.link_ceiling_mb_s:
        return f"; the path is known only to carry at least {path.bytes_per_s / MB:.3g} MB/s"
    if figures.server_cpu_ms_per_read is None and result.server_host is None:
        return "; look to the server, whose CPU and disk time --server-host would show"
    return ""


def _round_trips_evidence(
    record: CaseResult, figures: Figures, spent: TimeSpent, share: str
) -> str:
    if spent.round_trips <= 1:
        evidence = f"the round trip of {figures.rtt_ms:.3g} ms is {share}"
    else:
        evidence = f"{spent.round_trips:.3g} round trips at {figures.rtt_ms:.3g} ms are {share}"
    if record.case.traits.reads_files:
        evidence += "; a thin client needs 1"
    return evidence


def _window_evidence(result: Result, record: CaseResult, figures: Figures, share: str) -> str:
    window_bytes, flow = window_of(result, record), flow_of(record)
    if window_bytes and figures.rtt_ms and not flow.send_buffer:
        window = f"{min(window_bytes, flow.receive_buffer or window_bytes) / MB:.2g} MB"
        return f"waiting on a TCP window of {window}, at {figures.rtt_ms:.3g} ms, is {share}"
    if not (figures.rtt_ms and flow.receive_buffer):
        return f"the {record.nouns.sender}'s waiting on TCP buffers is {share}"
    buffers = f"{flow.receive_buffer / MB:.2g} MB to receive"
    if flow.send_buffer:
        buffers += f" and {flow.send_buffer / MB:.2g} MB to send"
    return f"waiting on buffers of {buffers}, at {figures.rtt_ms:.3g} ms, is {share}"
