"""How two measurements came out, and the one rule for a winner.

`run` and `advise` judge cases that took turns in one run, as this module does. `runs.py` judges a
case against its baseline by the same rule.
"""

import math
from collections.abc import Container, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from operator import attrgetter
from typing import NamedTuple

from mdsbench.analysis.figures.remarks.remark import Kind, Remark
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.figures.steps import job_s_in
from mdsbench.analysis.judge.comparable import PARTS_READ, Columns, mismatches
from mdsbench.analysis.stats import Estimate, Variance, estimate, holm, ratio_from, t_limit
from mdsbench.model.axes import AXES
from mdsbench.model.night import Rate
from mdsbench.model.plan import Plan
from mdsbench.model.result import Round

MARGIN = 0.05
"""A difference smaller than this is not worth changing anything for."""
WORTH_IT = 1 + MARGIN
_FEW_PAIRS, _MANY_ROUNDS = 3, 20


class Outcome(Enum):
    """How the second of two measurements came out against the first. Code acts on this alone."""

    FASTER = auto()
    SLOWER = auto()
    REGRESSION = auto()
    """It is slower than in the earlier run, and by more than the threshold."""
    SLOWER_MACHINE = auto()
    """It is that much slower only because our own machine was."""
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


class Verdict(NamedTuple):
    outcome: Outcome
    verdict: str
    reason: str = ""


NO_DIFFERENCE = Verdict(Outcome.NO_DIFFERENCE, "no clear difference")
_WITHIN = Verdict(Outcome.WITHIN, "within 5%")
_ONE_ROUND = Verdict(
    Outcome.ONE_ROUND, "one round, no verdict", "one round cannot tell a difference from noise"
)
SAME_RATE = Verdict(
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
        size, reach = math.log(self.gain.value), self.gain.reach
        reach *= t_limit(_MANY_ROUNDS) / t_limit(self.rounds - 1)  # Few rounds widen it further.
        return math.ceil(self.rounds * (reach / max(size, math.log(WORTH_IT) - size)) ** 2)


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
    share = plan.error_share(max(map(len, rounds))) if plan else 1
    if plan and plan.settles and len(rounds) == 1:
        return ratio_at_a_look(rounds[0], share)
    return estimate(ratios, share)


def ratio_at_a_look(rates: Sequence[tuple[float, float]], share: float) -> Estimate:
    """Three pairs leave a t test so little freedom that it does better on the six rates apart.

    That counts a slow minute as noise, where pairs would cancel it, so it errs on the safe side.
    """
    if len(rates) != _FEW_PAIRS:
        return estimate([second / first for first, second in rates], share)
    first, second = (Rate.of(each) for each in zip(*rates, strict=True))
    noise = Variance((first.variance or 0) + (second.variance or 0), 2 * (_FEW_PAIRS - 1))
    return ratio_from(second.value / first.value, [noise], share)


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
        verdict = obstacle or without_a_winner(ratio, is_clear) or Verdict(outcome, words)
        comparisons.append(Comparison(*verdict, ratio, axis, base, other))
    return comparisons


def without_a_winner(ratio: Estimate, is_clear: bool, margin: float = MARGIN) -> Verdict | None:
    if ratio.low is None or ratio.high is None:
        return _ONE_ROUND
    if 1 - margin <= ratio.low and ratio.high <= WORTH_IT:
        return _WITHIN
    return None if is_clear else NO_DIFFERENCE


def _obstacle_in_turns(axis: str, base: Row, other: Row) -> Verdict | None:
    """What keeps the ratio of two cases from saying anything about their setting."""
    untested = [each.detail for each in base.remarks + other.remarks if each.untested == axis]
    # net.core.rmem_max can cap two windows at the same size.
    same_buffer = base.figures.client_receive_buffer == other.figures.client_receive_buffer
    if untested or (axis == "tcp_window" and same_buffer):
        reason = next(filter(None, untested), "the setting was not seen in effect")
        return Verdict(Outcome.NOT_TESTED, "not tested", reason)
    if base.case.lead.rate and base.case.lead.rate == other.case.lead.rate:
        return SAME_RATE
    under_test = [*AXES, *(PARTS_READ if base.case.span != other.case.span else ())]
    return obstructed(obstacle_in(base, other)) or not_comparable(
        base.columns, other.columns, under_test
    )


def obstructed(remark: Remark | None) -> Verdict | None:
    return Verdict(Outcome.OBSTRUCTED, remark.short, remark.detail) if remark else None


def not_comparable(
    first: Columns, second: Columns, under_test: Container[str] = ()
) -> Verdict | None:
    found = mismatches(first, second, under_test)
    return Verdict(Outcome.NOT_COMPARABLE, found[0].short, str(found[0])) if found else None
