"""How two measurements came out, and the one rule for a winner.

`run` and `advise` judge cases that took turns in one run. `compare` and the pytest gate judge a
case against its baseline, which is one or more earlier nights.
"""

import math
from collections.abc import Container, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from operator import attrgetter
from typing import NamedTuple

from mdsbench.analysis.figures.remarks.remark import HELD_BACK, Kind, Remark
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.figures.steps import SlowerSignal, job_s_in
from mdsbench.analysis.judge.baseline import Baseline, rate_of
from mdsbench.analysis.judge.comparable import PARTS_READ, mismatches
from mdsbench.analysis.stats import Estimate, estimate, holm, t_limit
from mdsbench.model.axes import AXES
from mdsbench.model.plan import Plan
from mdsbench.model.result import Round
from mdsbench.model.writes import MOST_LATE

MARGIN = 0.05
"""A difference smaller than this is not worth changing anything for."""
WORTH_IT = 1 + MARGIN
_MANY_ROUNDS = 20


class Outcome(Enum):
    """How the second of two measurements came out against the first. Code acts on this alone."""

    FASTER = auto()
    SLOWER = auto()
    REGRESSION = auto()
    """It is slower than in the earlier run, and by more than the threshold."""
    NOW_FAILS = auto()
    NO_DIFFERENCE = auto()
    WITHIN = auto()
    """The whole interval of the ratio lies within 5% of 1, even if it excludes 1."""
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


class _Verdict(NamedTuple):
    outcome: Outcome
    verdict: str
    reason: str = ""


_NOW_FAILS = _Verdict(Outcome.NOW_FAILS, "now fails")
_NO_DIFFERENCE = _Verdict(Outcome.NO_DIFFERENCE, "no clear difference")
_WITHIN = _Verdict(Outcome.WITHIN, "within 5%")
_ONE_ROUND = _Verdict(
    Outcome.ONE_ROUND, "one round, no verdict", "one round cannot tell a difference from noise"
)
_WRITES_LATE = _Verdict(
    Outcome.REGRESSION, "writes now late", "the writers now miss the deadline that they kept"
)
_WRITES_SLOWER = _Verdict(
    Outcome.REGRESSION, "writes now slower", "the writers are slower than the threshold allows"
)
_SAME_RATE = _Verdict(
    Outcome.SAME_RATE, "same offered rate; compare latency", "--rate set the speed of both"
)


@dataclass(frozen=True)
class Judgement:
    outcome: Outcome
    verdict: str
    """The outcome in a few words, for people and for the CSV."""
    reason: str
    """Why the verdict does not follow from the ratio. It is empty if it does."""
    ratio: Estimate | None
    """The second measurement's speed over the first's: in total MB/s, or else in jobs a second."""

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
    def sides(self) -> tuple[Row, Row]:
        """The case that had the higher rate, and then the other."""
        return (self.other, self.base) if self.ratio.value >= 1 else (self.base, self.other)

    @property
    def gain(self) -> Estimate:
        """The higher rate over the lower, which is also the longer time over the shorter."""
        return self.ratio if self.ratio.value >= 1 else inverse(self.ratio)

    @property
    def winner(self) -> Row | None:
        """The case to change to: its gain is beyond noise, and large enough to matter."""
        is_clear = self.outcome in (Outcome.FASTER, Outcome.SLOWER)
        return self.sides[0] if is_clear and self.gain.value >= WORTH_IT else None

    @property
    def helps(self) -> bool:
        """Whether `other` is the winner."""
        return self.winner is self.other

    @property
    def is_tie(self) -> bool:
        """Whether the difference is known, and too small to change anything for."""
        return self.outcome in TESTED and not (self.winner or self.is_noisy)

    @property
    def is_noisy(self) -> bool:
        return self.outcome is Outcome.NO_DIFFERENCE

    @property
    def rounds(self) -> int:
        return len(paired_rates(self.base, self.other))

    @property
    def rounds_to_settle(self) -> int | None:
        """About how many rounds would give a winner or a tie, if the noise stays as it is."""
        if not (self.is_noisy and self.gain.high):
            return None
        size, reach = math.log(self.gain.value), math.log(self.gain.high / self.gain.value)
        reach *= t_limit(_MANY_ROUNDS) / t_limit(self.rounds - 1)  # Few rounds widen it further.
        return math.ceil(self.rounds * (reach / max(size, math.log(WORTH_IT) - size)) ** 2)


@dataclass(frozen=True)
class Change(Judgement):
    """One case against its baseline. The ratio is `new` over `old`, or None if `new` failed."""

    old: Baseline
    new: Row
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


def inverse(ratio: Estimate) -> Estimate:
    """A ratio of rates as one of times, or the other way round."""
    low, high = (end and 1 / end for end in (ratio.high, ratio.low))
    return Estimate(1 / ratio.value, low, high, ratio.p)


def obstacle_in(*rows: Row) -> Remark | None:
    """What keeps cases that took turns from having a verdict. Wrong values come first."""
    found = [remark for row in rows for remark in row.remarks if remark.blocks_verdict]
    wrong = [remark for remark in found if remark.kind is Kind.DISAGREE]
    return next(iter(wrong + found), None)


def paired_rates(base: Row, other: Row) -> list[tuple[float, float]]:
    """The rates of the rounds in which both took turns, so that a slow minute cancels out."""
    rate = _jobs_per_s if is_judged_by_time(base, other) else attrgetter("bytes_per_s")
    first, second = (
        {each.turn or place: rate(each) for place, each in enumerate(row.record.rounds)}
        for row in (base, other)
    )
    return [(own, second[turn]) for turn, own in first.items() if turn in second]


def is_judged_by_time(*rows: Row) -> bool:
    """A mended program or a time range fetches less, so its bytes say nothing of its speed."""
    spans = {row.case.span for row in rows}
    return len(spans) > 1 or any(row.record.work.is_recorded for row in rows)


def _jobs_per_s(one: Round) -> float:
    return 1 / job_s_in(one)


def judge_turns(
    pairs: Sequence[tuple[str, Row, Row]], plan: Plan | None = None
) -> list[Comparison]:
    """Judge each (axis, base, other) of one run, with allowance for how many there are.

    If the run's `plan` looks at its comparisons several times, there is allowance for that too.
    """
    return _judge(pairs, [_ratio_in_turns([(base, other)], plan) for _, base, other in pairs])


def judge_pooled(groups: Sequence[Sequence[Comparison]], plan: Plan) -> list[Comparison]:
    """Judge each group's comparisons as one, on all their rounds. The first stands for the rest."""
    ratios = [_ratio_in_turns([(c.base, c.other) for c in group], plan) for group in groups]
    return _judge([(first.axis, first.base, first.other) for first, *_ in groups], ratios)


def _ratio_in_turns(pairs: Sequence[tuple[Row, Row]], plan: Plan | None) -> Estimate:
    rounds = [paired_rates(base, other) for base, other in pairs]
    ratios = [second / first for rates in rounds for first, second in rates]
    return estimate(ratios, plan.error_share(max(map(len, rounds))) if plan else 1)


def _judge(pairs: Sequence[tuple[str, Row, Row]], ratios: list[Estimate]) -> list[Comparison]:
    obstacles = [_obstacle_in_turns(*pair) for pair in pairs]
    holds = holm([None if found else r.p for r, found in zip(ratios, obstacles, strict=True)])
    comparisons = []
    for (axis, base, other), ratio, obstacle, is_clear in zip(
        pairs, ratios, obstacles, holds, strict=True
    ):
        outcome, faster = (Outcome.FASTER, other) if ratio.value > 1 else (Outcome.SLOWER, base)
        # Only getmany has a batch size, so that is no difference between modes.
        axes = [name for name in base.case.differing_axes(other.case) if name != "batch"]
        words = f"{', '.join(map(faster.label, axes or [axis]))} faster"
        if max(ratio.value, 1 / ratio.value) < WORTH_IT:
            words += ", by under 5%"
        elif axis == "mode" and faster.case.traits.reads_a_copy:
            words += ", once copied"
        verdict = obstacle or _without_a_winner(ratio, is_clear) or _Verdict(outcome, words)
        comparisons.append(Comparison(*verdict, ratio, axis, base, other))
    return comparisons


def _without_a_winner(ratio: Estimate, is_clear: bool, margin: float = MARGIN) -> _Verdict | None:
    if ratio.low is None or ratio.high is None:
        return _ONE_ROUND
    if 1 - margin <= ratio.low and ratio.high <= WORTH_IT:
        return _WITHIN
    return None if is_clear else _NO_DIFFERENCE


def judge_runs(
    pairs: Sequence[tuple[Baseline, Row]], threshold: float, share: float = 1
) -> list[Change]:
    """Judge each case against its baseline, with allowance for how many there are.

    `share` is the part of the error rate that other tests and other looks leave to these.
    """
    ratios = [
        old.rate.ratio_of(rate_of(new.record.rounds), share) if new.is_ok else None
        for old, new in pairs
    ]
    holds = holm([ratio.p if ratio else None for ratio in ratios])
    changes = []
    for (old, new), ratio, is_clear in zip(pairs, ratios, holds, strict=True):
        verdict = _NOW_FAILS
        if ratio:
            verdict = (
                _obstacle_between_runs(old, new, is_clear)
                or _without_a_winner(ratio, is_clear, min(MARGIN, threshold))
                or _clear_change(ratio, threshold)
            )
            if verdict.outcome is not Outcome.NOT_COMPARABLE:
                verdict = _worse_for_writers(old, new, threshold) or verdict
        changes.append(Change(*verdict, ratio, old, new))
    return changes


def _worse_for_writers(old: Baseline, new: Row, threshold: float) -> _Verdict | None:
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


def _clear_change(ratio: Estimate, threshold: float) -> _Verdict:
    if ratio.value > 1:
        return _Verdict(Outcome.FASTER, "faster")
    if ratio.value < 1 - threshold:
        return _Verdict(Outcome.REGRESSION, "regression")
    return _Verdict(Outcome.SLOWER, "slower, within the threshold")


def _obstacle_in_turns(axis: str, base: Row, other: Row) -> _Verdict | None:
    """What keeps the ratio of two cases from saying anything about their setting."""
    untested = [each.detail for each in base.remarks + other.remarks if each.untested == axis]
    # net.core.rmem_max can cap two windows at the same size.
    same_buffer = base.figures.client_receive_buffer == other.figures.client_receive_buffer
    if untested or (axis == "tcp_window" and same_buffer):
        reason = next(filter(None, untested), "the setting was not seen in effect")
        return _Verdict(Outcome.NOT_TESTED, "not tested", reason)
    if base.case.lead.rate and base.case.lead.rate == other.case.lead.rate:
        return _SAME_RATE
    under_test = [*AXES, *(PARTS_READ if base.case.span != other.case.span else ())]
    return _obstructed(obstacle_in(base, other)) or _not_comparable(base, other, under_test)


def _obstacle_between_runs(old: Baseline, new: Row, is_clear: bool) -> _Verdict | None:
    """What keeps the ratio of two runs from saying anything about what changed between them.

    CPUs that our own reads used up are no obstacle: a case that needs more of them has regressed.
    """
    if verdict := _not_comparable(old, new):
        return verdict
    slower = old if old.rate.mb_s <= (new.figures.mb_s_total or 0) else new
    if new.case.rate and not slower.remarks_of(Kind.FELL_BEHIND):
        return _SAME_RATE
    remarks = old.remarks_of(Kind.DISAGREE) + new.remarks_of(Kind.DISAGREE)
    # A clear gap stands even if the faster run was held back, since the true gap is only wider.
    for side in (slower,) if is_clear else (old, new):
        remarks += side.remarks_of(HELD_BACK | Kind.BUSY_CLIENTS)
    return _obstructed(next(iter(remarks), None))


def _obstructed(remark: Remark | None) -> _Verdict | None:
    return _Verdict(Outcome.OBSTRUCTED, remark.short, remark.detail) if remark else None


def _not_comparable(
    first: Baseline | Row, second: Row, under_test: Container[str] = ()
) -> _Verdict | None:
    found = mismatches(first.columns, second.columns, under_test)
    return _Verdict(Outcome.NOT_COMPARABLE, found[0].short, str(found[0])) if found else None
