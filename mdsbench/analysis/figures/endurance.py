"""Whether a case got worse as it went: within a round, or from one round to the next."""

import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

from mdsbench.analysis.figures.group import MB
from mdsbench.analysis.figures.remarks.remark import Kind, Remark
from mdsbench.analysis.stats import estimate, trend_p
from mdsbench.model.counters import Usage, over
from mdsbench.model.latency import Bucket
from mdsbench.model.result import CaseResult, Round, Sample

T = TypeVar("T")

_PERIODS = 6
_LEAST_POINTS = 9
_DRIFT = 0.10
_STANDARD_ERRORS = 4
"""Neighbouring buckets are alike, so the usual two standard errors would raise false alarms."""
_BEYOND_CHANCE = 0.01
"""A test over rounds must have a p-value below this. Every case is tested, so 0.05 is too lax."""
_LEAKS: dict[str, tuple[Callable[[Usage], float | None], float]] = {
    "MB of memory": (lambda usage: over(usage.memory_bytes, MB), 2),
    "descriptors": (lambda usage: usage.descriptors, 4),
}
"""What can leak, and the least growth that counts. It must also be a tenth of the start, since a
forked process grows a little as it touches the pages that it inherited."""
_WITHIN_A_ROUND = (
    "Look for a server process or a site function that grows with each call; "
    "--habit reuse,reconnect shows whether a fresh connection cures it"
)
_ACROSS_ROUNDS = "Look for other load that rose meanwhile, or a server that slows with use"


@dataclass(frozen=True)
class Period:
    """A sixth of a long round. Memory and descriptors are those at its end."""

    until_s: float
    reads_per_s: float
    mean_ms: float | None
    max_ms: float | None
    server_memory_mb: float | None
    server_descriptors: int | None
    client_memory_mb: float | None
    client_descriptors: int | None


def is_long(one: Round) -> bool:
    return len(one.samples) > _LEAST_POINTS


def whole_buckets(one: Round) -> tuple[float, list[Bucket]]:
    """The width of the round's buckets, and those that lie wholly inside its window."""
    timeline = one.tally.timeline
    count = int(min(host.window_s for host in one.hosts) / timeline.width_s)
    return timeline.width_s, [timeline.buckets.get(index, Bucket()) for index in range(count)]


def samples_under_load(one: Round) -> list[Sample]:
    return one.samples[:-1]


def periods_of(record: CaseResult) -> list[list[Period]]:
    """The periods of each long round."""
    if record.failure:
        return []
    return [list(_periods(one)) for one in record.rounds if is_long(one)]


def _periods(one: Round) -> Iterator[Period]:
    width_s, buckets = whole_buckets(one)
    edges = sorted({len(buckets) * n // _PERIODS for n in range(_PERIODS + 1)})
    for first, last in pairwise(edges):
        whole, until_s = _joined(buckets[first:last]), last * width_s
        sample = min(samples_under_load(one), key=lambda each: abs(each.after_s - until_s))
        server, clients = sample.server, sample.clients
        yield Period(
            until_s,
            whole.reads / ((last - first) * width_s),
            1000 * whole.latency_total_s / whole.reads if whole.reads else None,
            1000 * whole.latency_max_s or None,
            over(server.memory_bytes, MB) if server else None,
            server.descriptors if server else None,
            over(clients.memory_bytes, MB),
            clients.descriptors,
        )


def remarks(record: CaseResult) -> Iterator[Remark]:
    long_rounds = [one for one in record.rounds if is_long(one)]
    within: Iterator[str]
    if record.work.is_pass:
        # With --rate, latency grows whenever the clients are behind, and that has its own remark.
        # A recorded program's later reads need not be like its earlier ones.
        is_uneven = record.case.rate or record.work.is_recorded
        within = iter(()) if is_uneven else _drift_in_passes(record.rounds)
    else:
        within = (detail for one in long_rounds for detail in _drift_in_a_window(one))
    for detail in within:
        yield Remark("drift", detail, Kind.DRIFT, remedy=_WITHIN_A_ROUND)
    for detail in _drift_across(record.rounds):
        yield Remark("drift", detail, Kind.DRIFT, remedy=_ACROSS_ROUNDS)
    for samples in map(samples_under_load, long_rounds):
        yield from _leaks(f"the {record.nouns.client}s", [each.clients for each in samples])
        yield from _leaks("the server", [each.server for each in samples if each.server])


def _drift_in_a_window(one: Round) -> Iterator[str]:
    _, buckets = whole_buckets(one)
    if (change := _change([each.reads for each in buckets])) < -_DRIFT:
        yield f"throughput fell {-change:.0%} from the first third to the last"
    if (change := _change([b.latency_total_s / b.reads for b in buckets if b.reads])) > _DRIFT:
        yield f"latency rose {change:.0%} from the first third to the last"


def _drift_in_passes(passes: Sequence[Round]) -> Iterator[str]:
    """One pass can show drift by itself if it is long, and short ones can if they all agree.

    Shots differ in size, and clients finish at different times. So the rate says little, and a
    slowdown counts only if the time for a read and the time for a byte have both risen.
    """
    rises, slowdowns = [], []
    for one in passes:
        timeline = one.tally.timeline.buckets
        buckets = [b for _, b in sorted(timeline.items()) if b.data_bytes and b.latency_total_s]
        if len(buckets) < 2:
            continue
        third = max(1, len(buckets) // 3)
        first, last = _joined(buckets[:third]), _joined(buckets[-third:])
        work = max(last.reads / first.reads, last.data_bytes / first.data_bytes)
        slowdowns.append(last.latency_total_s / first.latency_total_s / work)
        if _change([each.latency_total_s / each.reads for each in buckets]) > 0:
            rises.append(slowdowns[-1] - 1)
    if len(slowdowns) > 2 and (common := estimate(slowdowns)).p is not None:
        rises.append(common.value - 1 if common.p < _BEYOND_CHANCE else 0)
    if max(rises, default=0) > _DRIFT:
        yield f"reads took {max(rises):.0%} longer at the end of a pass than at its start"


def _drift_across(rounds: Sequence[Round]) -> Iterator[str]:
    rates = [each.bytes_per_s for each in rounds]
    fall = 1 - rates[-1] / rates[0]
    if len(rates) > 3 and fall > _DRIFT and trend_p([1 / each for each in rates]) < _BEYOND_CHANCE:
        yield f"throughput fell steadily, by {fall:.0%} from the first round to the last"


def _joined(buckets: Sequence[Bucket]) -> Bucket:
    whole = Bucket()
    for each in buckets:
        whole = whole.joined(each)
    return whole


def _change(series: Sequence[float]) -> float:
    """The last third's change as a share of the first, or 0 if noise could explain it."""
    if len(series) < _LEAST_POINTS:
        return 0
    first, _, last = _thirds(series)
    before, after = statistics.fmean(first), statistics.fmean(last)
    error = math.sqrt((statistics.variance(first) + statistics.variance(last)) / len(first))
    return after / before - 1 if before and abs(after - before) > _STANDARD_ERRORS * error else 0


def _leaks(who: str, usages: Sequence[Usage]) -> Iterator[Remark]:
    for unit, (measure, least) in _LEAKS.items():
        known = [amount for amount in map(measure, usages) if amount is not None]
        if len(known) < _LEAST_POINTS:
            continue
        # Reads in flight come and go. What is never given back raises each third's minimum.
        first, middle, last = map(min, _thirds(known))
        if min(middle - first, last - middle) >= max(least, _DRIFT * first) / 2:
            yield Remark(
                "leak", f"{who} kept growing, from {first:.0f} to {last:.0f} {unit}", Kind.LEAK
            )


def _thirds(series: Sequence[T]) -> tuple[Sequence[T], Sequence[T], Sequence[T]]:
    third = len(series) // 3
    return series[:third], series[third:-third], series[-third:]
