"""Whether a case got worse as it went: within a round, or from one round to the next."""

import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

from mdsbench.analysis.figures.group import MB
from mdsbench.analysis.figures.remarks.remark import Kind, Remark
from mdsbench.analysis.stats import Estimate, estimate, trend_p
from mdsbench.model.counters import Usage, over
from mdsbench.model.latency import Bucket
from mdsbench.model.result import CaseResult, Round, UsageSample

T = TypeVar("T")

_PERIODS = 6
_LEAST_POINTS = 9
_DRIFT = 0.10
_LONG_PASS_S = 2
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
_A_SLOWER_MACHINE = (
    "The machine that ran the clients got slower, which says nothing of the server. Look there for "
    "other work, a busy virtual machine's host, or a CPU that was throttled"
)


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


def samples_under_load(one: Round) -> list[UsageSample]:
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
        # Writers join a pass that is under way, so its first reads have less to compete with.
        within = iter(()) if record.case.writers else _drift_in_passes(record.rounds)
    else:
        within = (detail for one in long_rounds for detail in _drift_in_a_window(one))
    for detail in within:
        yield Remark("drift", detail, Kind.DRIFT, remedy=_WITHIN_A_ROUND)
    yield from _drift_across(record)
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
    """Long passes show drift if each does so by itself, and short ones if three or more agree."""
    compared = [each for each in (one.tally for one in passes) if len(each.slowdowns) > 2]
    if not compared:
        return
    each_pass = [estimate(tally.slowdowns) for tally in compared]
    common = estimate([each.value for each in each_pass])
    are_long = all(tally.wall_s > _LONG_PASS_S for tally in compared)
    is_in_each = are_long and all(map(_is_a_rise, each_pass))
    if is_in_each or (len(compared) > 2 and _is_a_rise(common)):
        rise = common.value - 1
        yield f"like reads took {rise:.0%} longer at the end of a pass than at its start"


def _is_a_rise(ratio: Estimate) -> bool:
    return ratio.value > 1 + _DRIFT and ratio.p is not None and ratio.p < _BEYOND_CHANCE


def _drift_across(record: CaseResult) -> Iterator[Remark]:
    rates = [each.bytes_per_s for each in record.rounds]
    fall = 1 - rates[-1] / rates[0]
    if len(rates) < 4 or fall <= _DRIFT or trend_p([1 / r for r in rates]) >= _BEYOND_CHANCE:
        return
    detail = f"throughput fell steadily, by {fall:.0%} from the first round to the last"
    first, last = (_cpu_s_per_read(record.rounds[n]) for n in (0, -1))
    # A client that only waits longer for its server needs no more CPU time for the same reads.
    if first and last / first > math.sqrt(rates[0] / rates[-1]):
        client, request = record.nouns.client, record.nouns.request
        detail += f", and a {client}'s own CPU time for a {request} rose by {last / first - 1:.0%}"
        yield Remark("drift", detail, Kind.DRIFT, remedy=_A_SLOWER_MACHINE)
    else:
        yield Remark("drift", detail, Kind.DRIFT, remedy=_ACROSS_ROUNDS)


def _cpu_s_per_read(one: Round) -> float:
    tally = one.tally
    return (tally.user_s + tally.system_s) / tally.all_reads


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
