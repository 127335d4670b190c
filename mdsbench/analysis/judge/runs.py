"""How a case came out against its baseline, for `compare` and the pytest gate."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from mdsbench.analysis.figures.remarks.remark import HELD_BACK, Kind
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.figures.steps import SlowerSignal
from mdsbench.analysis.judge.baseline import Baseline, rate_of
from mdsbench.analysis.judge.culprits import ThenAndNow, more_work_on_the_server
from mdsbench.analysis.judge.machine import MachineEffect, machine_effect, was_robbed
from mdsbench.analysis.judge.verdicts import (
    MARGIN,
    NO_DIFFERENCE,
    SAME_RATE,
    Judgement,
    Outcome,
    Verdict,
    not_comparable,
    obstructed,
    without_a_winner,
)
from mdsbench.analysis.stats import ALPHA, Estimate, holm
from mdsbench.model.result import Result
from mdsbench.model.writes import MOST_LATE

_PLAIN = 3
"""A cause that accounts for this many times the threshold needs no more evidence from the rates."""

_NOW_FAILS = Verdict(Outcome.NOW_FAILS, "now fails")
_WRITES_LATE = Verdict(
    Outcome.REGRESSION, "writes now late", "the writers now miss the deadline that they kept"
)
_WRITES_SLOWER = Verdict(
    Outcome.REGRESSION, "writes now slower", "the writers are slower than the threshold allows"
)
_REGRESSION = Verdict(Outcome.REGRESSION, "regression")
_SLOWER_MACHINE = Verdict(Outcome.SLOWER_MACHINE, "slower machine")
_ROBBED = Verdict(
    Outcome.OBSTRUCTED, "machine busy", "a hypervisor gave this machine's CPUs to others meanwhile"
)
_HIDDEN = Verdict(Outcome.SLOWER, "slower, on a faster machine", "a faster machine hides that")


@dataclass(frozen=True)
class Change(Judgement):
    """One case against its baseline. The ratio is `new` over `old`, or None if `new` failed."""

    old: Baseline
    new: Row
    net: Estimate | None = None
    """The ratio that an equal machine would have given. The verdict rests on this."""
    machine: MachineEffect = field(default_factory=MachineEffect)
    both: ThenAndNow | None = None
    """The case in the baseline's latest result and in this one, where both are whole."""
    signals: Sequence[SlowerSignal] = ()
    has_doubtful_signals: bool = False
    """The site's own signals that are clearly slower, and whether more rounds might show others."""

    @property
    def is_worse(self) -> bool:
        return self.outcome in (Outcome.REGRESSION, Outcome.NOW_FAILS)

    @property
    def is_usual(self) -> bool:
        """Whether the baseline's own nights are as slow at times, with nothing changed."""
        least = self.old.least_usual_mb_s
        return bool(least and self.ratio and self.ratio.value * self.old.rate.mb_s >= least)


def judge_runs(
    pairs: Sequence[tuple[Baseline, Row]], result: Result, threshold: float, share: float = 1
) -> list[Change]:
    """Judge each of the result's cases against its baseline, with allowance for how many there are.

    `share` is the part of the error rate that other tests and other looks leave to these.
    """
    changes = [_measured(old, new, result, share) for old, new in pairs]
    holds = holm([each.net.p if each.net else None for each in changes])
    more_work = more_work_on_the_server([each.both for each in changes if each.both])
    return [
        _judged(each, is_clear or _has_a_known_cause(each, threshold, more_work), threshold)
        for each, is_clear in zip(changes, holds, strict=True)
    ]


def _measured(old: Baseline, new: Row, result: Result, share: float) -> Change:
    """The case's ratios, for `_judged` to give a verdict on. A case with no rate now fails."""
    if not new.is_ok:
        return Change(*_NOW_FAILS, None, old, new)
    machine = machine_effect(old.nights, old.latest.row, result, new)
    net = old.rate.ratio_of(rate_of(new.record.rounds), share, machine)
    both = ThenAndNow.of(old.latest, result, new)
    return Change(*NO_DIFFERENCE, net.times(machine.ratio), old, new, net, machine, both)


def _has_a_known_cause(change: Change, threshold: float, more_work: float) -> bool:
    """Where the cause was measured apart, a slowdown is not just the worst of many by chance."""
    net, both = change.net, change.both
    if change.is_usual or not (net and both and net.value < 1 - threshold):
        return False
    if both.capacity_lost > threshold and net.p is not None and net.p < ALPHA:
        return True
    return (
        both.share_beyond_doubt > _PLAIN * threshold
        or more_work * both.share_on_the_server > threshold
    )


def _judged(change: Change, is_clear: bool, threshold: float) -> Change:
    old, new = change.old, change.new
    if not (change.ratio and change.net):
        return change
    verdict = (
        _obstacle_between_runs(old, new, is_clear)
        or _busy_tonight(change, threshold)
        or _on_the_rate(change.ratio.value, change.net, change.machine, is_clear, threshold)
    )
    if verdict.outcome is not Outcome.NOT_COMPARABLE:
        verdict = _worse_for_writers(old, new, threshold) or verdict
    return replace(change, outcome=verdict.outcome, verdict=verdict.verdict, reason=verdict.reason)


def _busy_tonight(change: Change, threshold: float) -> Verdict | None:
    """Each round trip waits for a CPU on a busy machine, so that may be all there is to it."""
    both, is_slower = change.both, change.ratio and change.ratio.value < 1 - threshold
    if not (both and is_slower) or both.share_beyond_doubt > threshold:
        return None
    if was_robbed(both.new) and not was_robbed(both.old):
        return _ROBBED
    then, now = (row.remarks_of(Kind.BUSY_MACHINE) for row in (both.old, both.new))
    return obstructed(now[0]) if now and not then else None


def _on_the_rate(
    ratio: float, net: Estimate, machine: MachineEffect, is_clear: bool, threshold: float
) -> Verdict:
    """A regression must show both as it was measured and with the machine allowed for."""
    least, unclear = 1 - threshold, without_a_winner(net, is_clear, min(MARGIN, threshold))
    if ratio < least <= net.value and (machine.evidence or unclear is not NO_DIFFERENCE):
        return _SLOWER_MACHINE
    if unclear:
        return unclear
    if net.value < least:
        return _REGRESSION if ratio < least else _HIDDEN
    if (ratio > 1) != (net.value > 1):
        return NO_DIFFERENCE
    if ratio > 1:
        return Verdict(Outcome.FASTER, "faster")
    return Verdict(Outcome.SLOWER, "slower, within the threshold")


def _worse_for_writers(old: Baseline, new: Row, threshold: float) -> Verdict | None:
    """Writers can suffer while the rate that is judged stays as it was."""
    if not (new.writing and new.writes.writes and old.writers):
        return None
    rounds = new.writing.record.rounds
    # One stall makes a few writes late, so most rounds must show it.
    missed = sum(each.tally.late > MOST_LATE * each.tally.latency.count for each in rounds)
    is_late = 2 * missed > len(rounds) and (new.writes.late_share or 0) > MOST_LATE
    if is_late and (old.late_share or 0) <= MOST_LATE:
        return _WRITES_LATE
    high = old.writers.ratio_of(rate_of(rounds)).high
    return _WRITES_SLOWER if new.case.clients and high and high < 1 - threshold else None


def _obstacle_between_runs(old: Baseline, new: Row, is_clear: bool) -> Verdict | None:
    """What keeps the ratio of two runs from saying anything about what changed between them.

    CPUs that our own reads used up are no obstacle: a case that needs more of them has regressed.
    """
    if verdict := not_comparable(old.columns, new.columns):
        return verdict
    slower = old if old.rate.mb_s <= (new.figures.mb_s_total or 0) else new
    if new.case.rate and not slower.remarks_of(Kind.FELL_BEHIND):
        return SAME_RATE
    remarks = old.remarks_of(Kind.DISAGREE) + new.remarks_of(Kind.DISAGREE)
    # A clear gap stands even if the faster run was held back, since the true gap is only wider.
    for side in (slower,) if is_clear else (old, new):
        remarks += side.remarks_of(HELD_BACK | Kind.BUSY_CLIENTS)
    return obstructed(next(iter(remarks), None))
