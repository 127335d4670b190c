"""Whether a site's other users filled the link or the CPUs that a case needed."""

from statistics import fmean

from mdsbench.analysis.figures.group import MB, Figures
from mdsbench.analysis.figures.limits.cpus import BusyCpus, Side
from mdsbench.analysis.figures.limits.time_spent import TimeSpent
from mdsbench.analysis.figures.paths import BEYOND_ERROR, FULL_LINK, path_of
from mdsbench.model.link import PAYLOAD_SHARE
from mdsbench.model.result import CaseResult, Result
from mdsbench.model.roles import Role

_LEAST_SHARE = 0.2
"""Less of the server's traffic than this may be the headers of our own packets, or our ssh."""
_QUEUED, _LEAST_QUEUE_S = 2, 0.002
"""A round trip has waited in a queue if it is this many times the shortest, and so much more."""


def how_others_fill_the_link(result: Result, record: CaseResult, figures: Figures) -> str | None:
    """The evidence, if the server's host moved all that the link carries, and much for others."""
    if result.testbed != "site" or not (record.server_host and figures.wire_mb_per_read):
        return None
    loads = [each.load[record.server_host] for each in record.rounds]
    is_writing = record.lead is Role.WRITERS
    total = fmean(e.received_bytes_per_s if is_writing else e.sent_bytes_per_s for e in loads) / MB
    ours = figures.wire_mb_per_read * (figures.reads_per_s or 0)
    if total - ours <= _LEAST_SHARE * total or not _is_full(result, record, figures, total, ours):
        return None
    return (
        f"other users' traffic fills the link: it is {total - ours:.3g} of the {total:.3g} MB/s "
        f"that the server {'received' if is_writing else 'sent'}"
    )


def how_others_fill_the_cpus(
    result: Result, record: CaseResult, spent: TimeSpent, cpus: BusyCpus | None
) -> str | None:
    """The evidence, if others used up the server's CPUs, and a read waited for them."""
    if result.testbed != "site" or not (record.server_host and cpus and cpus.by_other_work):
        return None
    # No counter has the wait for a CPU, so it is in the time that no other part explains.
    waited_ms = spent.parts["other"]
    at_the_cpus_ms = waited_ms + spent.parts["server-cpu"]
    if cpus.side is Side.CLIENTS or waited_ms <= _LEAST_SHARE * spent.total_ms:
        return None
    if at_the_cpus_ms < spent.total_ms / 2:
        return None
    return (
        f"other work kept the server's CPUs {cpus.busy:.0%} busy, and they spent only "
        f"{(cpus.ours or 0) / cpus.count:.0%} on these {record.nouns.request}s"
    )


def _is_full(
    result: Result, record: CaseResult, figures: Figures, total_mb_s: float, our_mb_s: float
) -> bool:
    card = result.hosts[record.server_host or ""].fastest_card_bits_per_s
    if card and FULL_LINK <= total_mb_s * MB / (card / 8 * PAYLOAD_SHARE) < BEYOND_ERROR:
        return True
    ceiling = figures.link_ceiling_mb_s
    if ceiling and total_mb_s < BEYOND_ERROR * ceiling:
        return total_mb_s >= FULL_LINK * ceiling
    # Either the first look got only its share of a busy link, or the others take another path. A
    # full link carries no more for our coming, since the others give way.
    path = path_of(result, record)
    idle = path.idle_sent_bytes_per_s if path and record.lead is not Role.WRITERS else None
    if idle and abs(total_mb_s - idle / MB) < _LEAST_SHARE * our_mb_s:
        return True
    # On a busy link, the first look's round trips also waited behind the others' packets.
    if not (path and path.round_trip_s and figures.rtt_ms):
        return False
    shortest_s = figures.rtt_ms / 1000
    return path.round_trip_s > max(_QUEUED * shortest_s, shortest_s + _LEAST_QUEUE_S)
