"""The one judge of two measurements: whether they are comparable, and how they came out.

`run` and `advise` judge cases that took turns in one run. `compare` and the pytest gate judge a
case against its baseline, which is an earlier run or a history.
"""

import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

from mdsbench.analysis.figures.remarks.remark import HELD_BACK, Kind, Remark
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.figures.steps import job_s_in
from mdsbench.analysis.judge.baseline import Baseline
from mdsbench.analysis.stats import Estimate, estimate, holm
from mdsbench.model.axes import AXES
from mdsbench.model.plan import Plan
from mdsbench.model.result import Round
from mdsbench.model.writes import MOST_LATE

Columns = Mapping[str, Any]


class Outcome(Enum):
    """How the second of two measurements came out against the first. Code acts on this alone."""

    FASTER = auto()
    SLOWER = auto()
    REGRESSION = auto()
    """It is slower than in the earlier run, and by more than the threshold."""
    NOW_FAILS = auto()
    NO_DIFFERENCE = auto()
    WITHIN = auto()
    """The whole interval of the ratio lies within 5% of 1, which settles the comparison."""
    ONE_ROUND = auto()
    NOT_TESTED = auto()
    """The setting that should set the two apart was not seen in effect."""
    SAME_RATE = auto()
    """Both got the rate that they asked for."""
    OBSTRUCTED = auto()
    """Something other than the server and the network set a rate, or the values disagree."""
    NOT_COMPARABLE = auto()

    @property
    def code(self) -> str:
        return self.name.lower().replace("_", "-")


TESTED = (Outcome.FASTER, Outcome.SLOWER, Outcome.WITHIN, Outcome.NO_DIFFERENCE)
"""The outcomes in which two rates were really held against each other."""


class _Ruling(NamedTuple):
    outcome: Outcome
    verdict: str
    reason: str = ""


_NOW_FAILS = _Ruling(Outcome.NOW_FAILS, "now fails")
_NO_DIFFERENCE = _Ruling(Outcome.NO_DIFFERENCE, "no clear difference")
_WITHIN = _Ruling(Outcome.WITHIN, "within 5%")
_MARGIN = 0.05
_ONE_ROUND = _Ruling(
    Outcome.ONE_ROUND, "one round, no verdict", "one round cannot tell a difference from noise"
)
_SAME_RATE = _Ruling(
    Outcome.SAME_RATE, "same offered rate; compare latency", "--rate set the speed of both"
)


@dataclass(frozen=True)
class Judgement:
    outcome: Outcome
    verdict: str
    """The outcome in a few words, for people and for the CSV."""
    reason: str
    """Why the rates could not be tested. It is empty if they were."""
    ratio: Estimate | None
    """The second measurement's total MB/s over the first's."""

    @property
    def bound(self) -> str | None:
        """The slowdown that a verdict of no clear difference leaves room for."""
        if self.outcome is not Outcome.NO_DIFFERENCE or not self.ratio or self.ratio.low is None:
            return None
        return f"at worst {max(0, math.ceil(100 * (1 - self.ratio.low)))}% slower"


@dataclass(frozen=True)
class Comparison(Judgement):
    """Two cases that took turns and differ on `axis`. The ratio is `other` over `base`."""

    ratio: Estimate
    axis: str
    base: Row
    other: Row

    @property
    def winner(self) -> Row | None:
        return {Outcome.FASTER: self.other, Outcome.SLOWER: self.base}.get(self.outcome)


@dataclass(frozen=True)
class Change(Judgement):
    """One case against its baseline. The ratio is `new` over `old`, or None if `new` failed."""

    old: Baseline
    new: Row

    @property
    def is_usual(self) -> bool:
        """Whether the baseline's own nights are as slow at times, with nothing changed."""
        least = self.old.least_usual_mb_s
        return bool(least and self.ratio and self.ratio.value * self.old.mb_s >= least)


@dataclass(frozen=True)
class Mismatch:
    """A column on which two measurements differ, so that their rates say nothing of each other."""

    column: str
    then: object
    now: object

    @property
    def short(self) -> str:
        return _CONDITIONS.get(self.column, f"other {self.column.replace('_', ' ')}")

    def __str__(self) -> str:
        now, then = self.now or "none", self.then or "none"
        return f"this run has {self.column} {now} and the baseline has {then}"


_CONDITIONS = {
    "own_data": "other signals or shots",
    "bad_shots": "other shots were bad",
    "missing_shots": "other data was missing",
    "missing_reads": "other data was missing",
    "engine": "other engine",
    "testbed": "other testbed",
}
"""The columns besides the axes that must be equal, each with the verdict if it is not."""


def terms_of(columns: Columns) -> dict[str, object]:
    """All that must be equal in two measurements for them to be comparable."""
    axes = {name: axis.default for name, axis in AXES.items() if not axis.may_differ_between_runs}
    defaults = dict.fromkeys(_CONDITIONS) | axes
    return {name: columns.get(name, default) or None for name, default in defaults.items()}


def mismatches(then: Columns, now: Columns, under_test: Container[str] = ()) -> list[Mismatch]:
    """Two measurements are comparable if this finds nothing.

    It takes CSV columns, since a pytest baseline keeps no more. An earlier release's may lack some.
    """
    before, after = terms_of(then), terms_of(now)
    differing = [name for name in before if name not in under_test and before[name] != after[name]]
    return [Mismatch(name, before[name], after[name]) for name in differing]


def obstacle_in(*rows: Row) -> Remark | None:
    """What keeps cases that took turns from having a verdict. Wrong values come first."""
    found = [remark for row in rows for remark in row.remarks if remark.blocks_verdict]
    wrong = [remark for remark in found if remark.kind is Kind.DISAGREE]
    return next(iter(wrong + found), None)


def paired_rates(base: Row, other: Row) -> list[tuple[float, float]]:
    """The rates of the rounds in which both took turns, so that a slow minute cancels out."""
    first, second = (
        {each.turn or place: _rate(row, each) for place, each in enumerate(row.record.rounds)}
        for row in (base, other)
    )
    return [(rate, second[turn]) for turn, rate in first.items() if turn in second]


def _rate(row: Row, one: Round) -> float:
    """A mended program may fetch less, so a replay is judged by its time and not by its bytes."""
    return 1 / job_s_in(one) if row.record.work.is_recorded else one.bytes_per_s


def judge_turns(
    pairs: Sequence[tuple[str, Row, Row]], plan: Plan | None = None
) -> list[Comparison]:
    """Judge each (axis, base, other) of one run, with allowance for how many there are.

    If the run's `plan` settles its comparisons, there is also allowance for its several looks.
    """
    settles = bool(plan and plan.settles)
    ratios = [_ratio_in_turns(base, other, plan) for _, base, other in pairs]
    bars = [_bar_in_turns(*pair) for pair in pairs]
    holds = holm([None if settles and bar else r.p for r, bar in zip(ratios, bars, strict=True)])
    comparisons = []
    for (axis, base, other), ratio, bar, is_clear in zip(pairs, ratios, bars, holds, strict=True):
        if ratio.value > 1:
            if_clear = _Ruling(Outcome.FASTER, f"{other.record.label(axis)} faster")
        else:
            if_clear = _Ruling(Outcome.SLOWER, f"{base.record.label(axis)} faster")
        ruling = bar or _unsettled(ratio, is_clear) or if_clear
        if settles and ruling is _NO_DIFFERENCE and _is_within_margin(ratio):
            ruling = _WITHIN
        comparisons.append(Comparison(*ruling, ratio, axis, base, other))
    return comparisons


def _ratio_in_turns(base: Row, other: Row, plan: Plan | None) -> Estimate:
    ratios = [second / first for first, second in paired_rates(base, other)]
    return estimate(ratios, plan.error_share(len(ratios)) if plan else 1)


def _is_within_margin(ratio: Estimate) -> bool:
    return all(end and abs(end - 1) <= _MARGIN for end in (ratio.low, ratio.high))


def judge_runs(
    pairs: Sequence[tuple[Baseline, Row]], threshold: float, share: float = 1
) -> list[Change]:
    """Judge each case against its baseline, with allowance for how many there are.

    `share` is the part of the error rate that other tests and other looks leave to these.
    """
    ratios = [old.ratio_of(new, share) if new.is_ok else None for old, new in pairs]
    holds = holm([ratio.p if ratio else None for ratio in ratios])
    changes = []
    for (old, new), ratio, is_clear in zip(pairs, ratios, holds, strict=True):
        ruling = _NOW_FAILS
        if ratio:
            bar = _bar_between_runs(old, new, is_clear)
            ruling = bar or _unsettled(ratio, is_clear) or _clear_change(ratio, threshold)
            if ruling.outcome is not Outcome.NOT_COMPARABLE:
                ruling = _worse_for_writers(old, new, threshold) or ruling
        changes.append(Change(*ruling, ratio, old, new))
    return changes


def _worse_for_writers(old: Baseline, new: Row, threshold: float) -> _Ruling | None:
    """Writers can suffer while the rate that is judged stays as it was."""
    if not (new.writing and old.columns.get("writes")):
        return None
    rounds = new.writing.record.rounds
    # One stall makes a few writes late, so most rounds must show it.
    missed = sum(each.tally.late > MOST_LATE * each.tally.latency.count for each in rounds)
    was_in_time = (old.columns["late_writes"] or 0) <= MOST_LATE * old.columns["writes"]
    if was_in_time and 2 * missed > len(rounds) and (new.writes.late_share or 0) > MOST_LATE:
        return _Ruling(Outcome.REGRESSION, "writes now late")
    high, earlier_low = new.writes.write_ci_high, old.columns["write_ci_low"]
    if new.case.clients and high and earlier_low and high < (1 - threshold) * earlier_low:
        return _Ruling(Outcome.REGRESSION, "writes now slower")
    return None


def _unsettled(ratio: Estimate, is_clear: bool) -> _Ruling | None:
    if ratio.p is None:
        return _ONE_ROUND
    return None if is_clear else _NO_DIFFERENCE


def _clear_change(ratio: Estimate, threshold: float) -> _Ruling:
    if ratio.value > 1:
        return _Ruling(Outcome.FASTER, "faster")
    if ratio.value < 1 - threshold:
        return _Ruling(Outcome.REGRESSION, "regression")
    return _Ruling(Outcome.SLOWER, "slower, within the threshold")


def _bar_in_turns(axis: str, base: Row, other: Row) -> _Ruling | None:
    """What keeps the ratio of two cases from saying anything about their setting."""
    untested = [each.detail for each in base.remarks + other.remarks if each.untested == axis]
    # net.core.rmem_max can cap two windows at the same size.
    same_buffer = base.figures.client_receive_buffer == other.figures.client_receive_buffer
    if untested or (axis == "tcp_window" and same_buffer):
        reason = next(filter(None, untested), "the setting was not seen in effect")
        return _Ruling(Outcome.NOT_TESTED, "not tested", reason)
    if base.case.lead.rate and base.case.lead.rate == other.case.lead.rate:
        return _SAME_RATE
    return _obstructed(obstacle_in(base, other)) or _not_comparable(base, other, under_test=AXES)


def _bar_between_runs(old: Baseline, new: Row, is_clear: bool) -> _Ruling | None:
    """What keeps the ratio of two runs from saying anything about what changed between them.

    CPUs that our own reads used up are no bar here: a case that needs more of them has regressed.
    """
    if ruling := _not_comparable(old, new):
        return ruling
    slower = old if old.mb_s <= (new.figures.mb_s_total or 0) else new
    if new.case.rate and not slower.remarks_of(Kind.FELL_BEHIND):
        return _SAME_RATE
    remarks = old.remarks_of(Kind.DISAGREE) + new.remarks_of(Kind.DISAGREE)
    # A clear gap stands even if the faster run was held back, since the true gap is only wider.
    for side in (slower,) if is_clear else (old, new):
        remarks += side.remarks_of(HELD_BACK | Kind.BUSY_CLIENTS)
    return _obstructed(next(iter(remarks), None))


def _obstructed(remark: Remark | None) -> _Ruling | None:
    return _Ruling(Outcome.OBSTRUCTED, remark.short, remark.detail) if remark else None


def _not_comparable(
    first: Baseline | Row, second: Row, under_test: Container[str] = ()
) -> _Ruling | None:
    found = mismatches(first.columns, second.columns, under_test)
    return _Ruling(Outcome.NOT_COMPARABLE, found[0].short, str(found[0])) if found else None
