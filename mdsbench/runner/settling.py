"""Which cases get more rounds, in a run that measures until its comparisons are settled."""

from statistics import fmean, median

from mdsbench.analysis.judge.verdicts import Comparison, Outcome
from mdsbench.analysis.questions.question import question_in
from mdsbench.analysis.summary import Summary
from mdsbench.model.axes import Case
from mdsbench.model.plan import MOST_ROUNDS, Plan
from mdsbench.model.result import CaseResult, Result, Round

_SHARE_OF_OVERRUN = 1 / 2
"""If the first look outlasts the default budget, doubts get this share of the overrun again."""
_LARGE_RATIO = 1.3
"""A difference this large is worth a second look even when the default budget has ended."""
_COSTLY = 3
"""A round is costly if it takes this many times as long as that of the median case."""


def not_worth_repeating(summary: Summary) -> set[Case]:
    """The costly cases whose first round showed that more rounds would give no verdict."""
    seconds = {row.case: _reading_s(row.record.rounds[0]) for row in summary.rows if row.is_ok}
    outcomes: dict[Case, set[Outcome]] = {}
    for each in summary.comparisons:
        for row in (each.base, each.other):
            outcomes.setdefault(row.case, set()).add(each.outcome)
    usual_s = median(seconds.values()) if seconds else 0
    return {
        case
        for case, found in outcomes.items()
        if found == {Outcome.OBSTRUCTED} and seconds[case] > _COSTLY * usual_s
    }


def further_rounds(summary: Summary, earlier_s: float = 0) -> dict[Case, int]:
    """The rounds that take doubtful comparisons to their next look, as far as time allows.

    The largest differences come first, since they matter most and settle soonest. `earlier_s` is
    the time of the commands that a resumed run goes on from.
    """
    result = summary.result
    asked, looks = question_in(summary).deciding, result.plan.settling.looks
    doubts = [each for each in asked if each.is_noisy]
    doubts.sort(key=lambda each: each.gain.value, reverse=True)
    round_s = _round_seconds(result)
    left_s = _budget_s(result, round_s, earlier_s) - result.elapsed_s
    chosen: dict[Case, int] = {}
    for doubt in doubts:
        count = next((look - doubt.rounds for look in looks if look > doubt.rounds), 0)
        rows = (doubt.base, doubt.other)
        wanted = chosen | {row.case: max(count, chosen.get(row.case, 0)) for row in rows}
        has_room = all(len(row.record.rounds) + wanted[row.case] <= MOST_ROUNDS for row in rows)
        has_time = sum(round_s[c] * n for c, n in wanted.items()) <= left_s
        is_owed = not result.plan.settings.budget and _is_worth_a_second_look(doubt, result.plan)
        if count and has_room and (has_time or is_owed):
            chosen = wanted
    return chosen


def _is_worth_a_second_look(doubt: Comparison, plan: Plan) -> bool:
    return doubt.gain.value > _LARGE_RATIO and doubt.rounds <= plan.first_rounds


def _budget_s(result: Result, round_s: dict[Case, float], earlier_s: float) -> float:
    if result.plan.settings.budget:
        return earlier_s + result.plan.settings.budget
    usual_s, first = result.plan.settling.seconds, result.plan.first_rounds
    first_look_s = sum(round_s[c.case] * min(len(c.rounds), first) for c in _measured(result))
    return usual_s + max(0, first_look_s - usual_s) * (1 + _SHARE_OF_OVERRUN)


def _round_seconds(result: Result) -> dict[Case, float]:
    """What a round of each case takes, with its share of all that the run did between rounds."""
    reading = {each.case: list(map(_reading_s, each.rounds)) for each in _measured(result)}
    factor = result.elapsed_s / (sum(map(sum, reading.values())) or 1)
    return {case: factor * fmean(seconds) for case, seconds in reading.items()}


def _measured(result: Result) -> list[CaseResult]:
    return [each for each in result.cases if each.rounds and not each.failure]


def _reading_s(one: Round) -> float:
    return max(host.tally.wall_s for host in one.hosts_of_all_groups)
