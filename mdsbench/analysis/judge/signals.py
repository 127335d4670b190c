"""Which of a site's signals got slower, each against its own time on the baseline's nights.

A case's total can hide one signal. Each is tested on its time over that of the round's typical
signal, so what slows all alike, as a busy machine does, neither blames one nor hides one.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.figures.steps import SlowerSignal, figures_by_signal, job_s
from mdsbench.analysis.history.causes import SavedCase
from mdsbench.analysis.history.levels import Floats
from mdsbench.analysis.judge.baseline import Baseline
from mdsbench.analysis.judge.differences import LEAST_GROWTH
from mdsbench.analysis.judge.machine import met_other_work
from mdsbench.analysis.judge.runs import Change
from mdsbench.analysis.judge.verdicts import Outcome
from mdsbench.analysis.stats import Variance, holm, moderated, ratio_from
from mdsbench.analysis.storage.reasons import named_with_reason
from mdsbench.analysis.words import count, counted, factor, number, ranges
from mdsbench.model.plan import Plan
from mdsbench.model.result import CaseResult, Result
from mdsbench.model.tally import SignalTotal

LEAST_SLOWDOWN = 1.5
"""A signal's few reads vary far more than a total does, so only this much stands out."""
LEAST_ADDED_MS = 5
"""A read can wait a few ms for a CPU, and the same read may do so in most rounds of one night."""
_MOST_NIGHTS = 10
"""Each is opened whole. The baseline's first are taken, so that no slowdown can creep in."""
_LEAST_SHARE_OF_THE_LOSS = 0.1


def with_signals_judged(change: Change, result: Result, threshold: float, share: float) -> Change:
    """A case has regressed if one of its signals has. `share` is for all its signals together."""
    if change.outcome in (Outcome.NOT_COMPARABLE, Outcome.NOW_FAILS):
        return change
    least = max(LEAST_SLOWDOWN, 1 / max(1 - threshold, 1e-9))
    suspects = _suspects(change.old, change.new.record, result.plan, least, share)
    if met_other_work(change.new):  # Any read may then have waited for a CPU.
        suspects = [each for each in suspects if _counts_that_grew(each)]
    slower = [each for each in suspects if each.is_clear]
    change = replace(change, signals=slower, has_doubtful_signals=slower != suspects)
    if not slower or change.outcome is Outcome.REGRESSION:
        return change
    name, longer = result.plan.signals[slower[0].position].name, slower[0].ms / slower[0].usual_ms
    others = f", with {counted(len(slower) - 1, 'more signal')} slower too" if slower[1:] else ""
    reason = f"reading {name} takes {factor(longer)} times as long{others}"
    return replace(change, outcome=Outcome.REGRESSION, verdict="a signal now slower", reason=reason)


def _suspects(
    old: Baseline, new: CaseResult, plan: Plan, least: float, share: float
) -> list[SlowerSignal]:
    """Those that take `least` times as long in most rounds. The most time lost comes first."""
    if len(new.rounds) < 2 or len(times := _log_ms(new)) < 2:  # One signal is the whole case.
        return []
    records = list(islice(_records_like(plan, old), _MOST_NIGHTS))
    earlier = list(map(_log_ms, records))
    signals = sorted(set(times).intersection(*earlier))
    if len(signals) < 2 or all(len(each.rounds) < 2 for each in records):
        return []
    # Each night has a row for each round, and a column for each signal.
    *nights, tonight = (np.array([each[n] for n in signals]).T for each in (*earlier, times))
    usual, now = np.median(np.concatenate(nights), axis=0), np.median(tonight, axis=0)
    *own, own_tonight = (_over_the_typical(each - usual) for each in (*nights, tonight))
    looks_slower = np.minimum(now - usual, np.median(own_tonight, axis=0)) >= np.log(least)
    looks_slower &= np.exp(now) - np.exp(usual) >= LEAST_ADDED_MS
    if not looks_slower.any():
        return []
    p_values = _p_values(own, own_tonight, looks_slower, share)
    then, figures, holds = figures_by_signal(records[0]), figures_by_signal(new), holm(p_values)
    found = [
        SlowerSignal(s, math.exp(usual[n]), math.exp(now[n]), then[s], figures[s], holds[n])
        for n, s in enumerate(signals)
        if looks_slower[n]
    ]
    entries = _entries(new)
    return sorted(found, key=lambda each: (each.usual_ms - each.ms) * entries[each.position].reads)


def _records_like(plan: Plan, old: Baseline) -> Iterator[CaseResult]:
    """The order must be the same too, since the first read of a tree pays for opening its files."""
    for night in old.saved_nights():
        if night.result and night.row and _asked(night.result.plan) == _asked(plan):
            yield night.row.record


def _asked(plan: Plan) -> list[tuple[str | None, str]]:
    return [(each.tree, each.expression) for each in plan.signals]


def _log_ms(record: CaseResult) -> dict[int, list[float]]:
    """The logarithm of each signal's time for a read, round by round. A getMany's have none."""
    times = defaultdict(list)
    for one in [] if record.case.traits.batches else record.rounds:
        for signal, entry in one.tally.ledger.signals.items():
            if entry.reads and entry.seconds:
                times[signal].append(math.log(1000 * entry.seconds / entry.reads))
    return {signal: each for signal, each in times.items() if len(each) == len(record.rounds)}


def _over_the_typical(logs: Floats) -> Floats:
    """The lower median is taken, or one of two signals would hide half of its own slowdown."""
    typical: Floats = np.quantile(logs, 0.5, axis=1, method="lower", keepdims=True)
    return logs - typical


def _p_values(
    nights: list[Floats], tonight: Floats, is_tested: NDArray[np.bool_], share: float
) -> list[float]:
    """A signal must be beyond the noise of the rounds, and also beyond that of the nights.

    One test on both would gain power where the nights happen to agree, as among many signals
    some always do.
    """
    means, several = np.array([x.mean(axis=0) for x in nights]), [x for x in nights if len(x) > 1]
    ratios = np.exp(tonight.mean(axis=0) - means.mean(axis=0))
    in_rounds = np.mean([x.var(axis=0, ddof=1) / len(x) for x in several], axis=0) / len(nights)
    freedom, own = sum(len(x) - 1 for x in several), tonight.var(axis=0, ddof=1) / len(tonight)
    between = moderated(means.var(axis=0, ddof=1), len(nights) - 1) if nights[1:] else []
    p_values = [1.0] * len(ratios)
    for n in np.flatnonzero(is_tested & (ratios > 1)):
        tests = [[Variance(own[n], len(tonight) - 1), Variance(in_rounds[n], freedom)]]
        tests += [[between[n].times(1 + 1 / len(nights))]] if between else []
        p_values[n] = max(ratio_from(ratios[n], each, share).p or 0 for each in tests)
    return p_values


def _entries(record: CaseResult) -> dict[int, SignalTotal]:
    return record.rounds[0].tally.ledger.signals


def costliest_signals(change: Change, result: Result) -> list[SlowerSignal]:
    """Where a slow case lost its time, with the most first. All may have grown alike."""
    old, new = change.old.latest, change.new
    if not (old.result and old.row) or _asked(old.result.plan) != _asked(result.plan):
        return []
    then, now = figures_by_signal(old.row.record), figures_by_signal(new.record)
    entries = _entries(new.record)
    lost_ms = 1000 * new.case.clients * (job_s(new.record) - job_s(old.row.record))
    added_ms = {
        SlowerSignal(n, before, after, then[n], now[n], False): (after - before) * entries[n].reads
        for n in then.keys() & now.keys() & entries.keys()
        if (before := then[n].ms_per_read) and (after := now[n].ms_per_read)
    }
    costly = [each for each, ms in added_ms.items() if ms > _LEAST_SHARE_OF_THE_LOSS * lost_ms > 0]
    return sorted(costly, key=lambda each: -added_ms[each])


def in_words(result: Result, signal: SlowerSignal) -> str:
    """The signal with how it is stored, and each of its costs that grew."""
    costs = [f"{number(signal.ms)} ms in place of {number(signal.usual_ms)}"]
    costs += _counts_that_grew(signal)
    return f"{named_with_reason(result, signal.position)} takes {', and '.join(costs)}"


def _counts_that_grew(signal: SlowerSignal) -> list[str]:
    then, now = signal.then, signal.now
    return [
        f"{count(after)} {unit} in place of {count(before)}"
        for before, after, unit in (
            (then.round_trips_per_read, now.round_trips_per_read, "round trips"),
            (then.mb_per_read, now.mb_per_read, "MB"),
        )
        if before and after and after > LEAST_GROWTH * before
    ]


def changes_in_gaps(old: SavedCase, new: Row, result: Result) -> list[str]:
    """A line for each signal that has a value in other shots than it had, with losses first."""
    if not (old.result and old.row) or old.result.plan.own_data() != result.plan.own_data():
        return []
    before, after = _entries(old.row.record), _entries(new.record)
    lost, gained = list[str](), list[str]()
    places = {asked: place for place, asked in enumerate(_asked(old.result.plan))}
    for place, asked in enumerate(_asked(result.plan)):
        then = before.get(place if result.plan.replay else places[asked], SignalTotal())
        now, name = after.get(place, SignalTotal()), result.plan.signals[place].name
        line = f"{name} gave a value {counted(now.reads, 'time')} in place of {then.reads:,}"
        why = "; ".join(f"{reason} in {ranges(x.listed)}" for reason, x in now.gaps.items())
        if now.reads < then.reads:
            lost.append(f"{line}: {why or 'its tree did not open'}")
        elif now.reads > then.reads:
            gained.append(line)
    return lost + gained
