"""The answer of the plan `distance`: one set-up for users on site, and one for those far away.

Loss makes single comparisons noisy. But the plan crosses its settings, so each is judged on all the
pairs of rounds that differ in it alone. The largest gain is taken first, and the other settings are
then judged only beside that choice, since larger buffers may help only with the better of two
congestion controls.
"""

from dataclasses import dataclass

from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.figures.steps import job_s
from mdsbench.analysis.judge.contest import Contest, contests_of, span
from mdsbench.analysis.judge.verdicts import TESTED, Comparison, paired_rates
from mdsbench.analysis.questions.advice import WORTH_IT
from mdsbench.analysis.stats import Estimate, estimate, holm
from mdsbench.analysis.summary import Summary
from mdsbench.analysis.words import duration, joined, number
from mdsbench.model.axes import AXES
from mdsbench.model.link import Link

PLAN = "distance"
_FAR_S = 0.005
"""No path within one site has a round trip this long."""


@dataclass(frozen=True)
class Effect:
    """What one setting did on one path, over all the set-ups that it was tried in."""

    path: str
    contest: Contest
    ratio: Estimate

    @property
    def axis(self) -> str:
        return self.contest.comparisons[0].axis

    @property
    def gain(self) -> float:
        return max(self.ratio.value, 1 / self.ratio.value)

    @property
    def sides(self) -> tuple[str, str]:
        """The faster value and the slower one, in words."""
        base, other = self.contest.base, self.contest.other
        return (other, base) if self.ratio.value > 1 else (base, other)

    def allows(self, row: Row) -> bool:
        """Whether a set-up is still in the running once this effect has been acted on."""
        return (row.case.label(self.axis) == self.contest.other) == (self.ratio.value > 1)


@dataclass(frozen=True)
class Choice:
    """The set-up for some paths."""

    rows: list[Row]
    """The set-up's case on each path."""
    reasons: list[Effect]
    drawbacks: list[Effect]
    """Where a chosen setting is clearly the slower one."""


def is_about_distance(summary: Summary) -> bool:
    """Whether the run is that plan, with nothing but settings varied on each path."""
    plan = summary.result.plan
    settings = [name for name, axis in AXES.items() if not axis.sets_scene]
    is_one_scene = not any(each.varies_more_than(settings) for each in plan.experiments)
    return plan.name == PLAN and is_one_scene and not (summary.has_writers or summary.pairs)


def varied_settings(summary: Summary) -> list[str]:
    return [axis for axis in AXES if len(summary.result.plan.values(axis)) > 1 and _is_set(axis)]


def choices(summary: Summary) -> dict[str, Choice]:
    """The choice for each kind of user whose paths were measured."""
    users: dict[str, list[Row]] = {}
    for row in summary.rows:
        if row.is_ok:
            is_far = Link.parse(row.case.link).round_trip_s >= _FAR_S
            users.setdefault("Far away" if is_far else "On site", []).append(row)
    return {name: _choose(summary, rows) for name, rows in users.items()}


def distance_sentences(summary: Summary) -> list[str]:
    if reason := _why_untested(summary.comparisons):
        return [f"No set-up can be recommended: {reason}."]
    return [_recommendation(summary, *each) for each in choices(summary).items()]


def _why_untested(comparisons: list[Comparison]) -> str | None:
    if any(each.outcome in TESTED for each in comparisons):
        return None
    return next((each.reason.rstrip(".") for each in comparisons), "nothing could be compared")


def _is_set(axis: str) -> bool:
    return not AXES[axis].sets_scene


def _choose(summary: Summary, rows: list[Row]) -> Choice:
    reasons, drawbacks = [], []
    while effects := _clear_effects(summary, rows):
        best = max(effects, key=lambda each: each.gain)
        reasons.append(best)
        drawbacks += [each for each in effects if each.sides == best.sides[::-1]]
        rows = list(filter(best.allows, rows))
    # Where nothing was decided, the plan's first value stays.
    firsts: dict[str, Row] = {}
    for row in rows:
        firsts.setdefault(row.case.experiment, row)
    return Choice(list(firsts.values()), reasons, drawbacks)


def _clear_effects(summary: Summary, rows: list[Row]) -> list[Effect]:
    tested = [
        each
        for each in summary.comparisons
        if each.outcome in TESTED and each.base in rows and each.other in rows
    ]
    effects = [
        Effect(path, contest, _pooled_ratio(summary, contest))
        for path in dict.fromkeys(row.case.experiment for row in rows)
        for contest in contests_of(each for each in tested if each.other.case.experiment == path)
    ]
    holds = holm([each.ratio.p for each in effects])
    return [e for e, is_clear in zip(effects, holds, strict=True) if is_clear and e.gain > WORTH_IT]


def _pooled_ratio(summary: Summary, contest: Contest) -> Estimate:
    rounds = [paired_rates(each.base, each.other) for each in contest.comparisons]
    ratios = [second / first for pairs in rounds for first, second in pairs]
    return estimate(ratios, summary.result.plan.error_share(max(map(len, rounds))))


def _recommendation(summary: Summary, users: str, choice: Choice) -> str:
    paths = {row.case.experiment for row in choice.rows}
    on_them = [each for each in summary.comparisons if each.other.case.experiment in paths]
    if reason := _why_untested(on_them):
        return f"{users}, no set-up can be recommended: {reason}."
    has_paths = len(paths) > 1
    outcomes = [_outcome(row) + _on(row.case.experiment, has_paths) for row in choice.rows]
    if not choice.reasons:
        first = joined([choice.rows[0].case.label(axis) for axis in varied_settings(summary)])
        return f"{users}, no setting made a clear difference: {first} gave {joined(outcomes)}."
    axes = dict.fromkeys(each.axis for each in choice.reasons)
    set_up = joined([choice.rows[0].case.label(axis) for axis in axes])
    gains = "; ".join(_gain(each, has_paths) for each in choice.reasons)
    against = "".join(f", but {_gain(each, has_paths)}" for each in choice.drawbacks)
    return f"{users}, use {set_up}, for {joined(outcomes)}: {gains}{against}."


def _outcome(row: Row) -> str:
    if row.record.work.is_pass:
        return f"a job of {duration(job_s(row.record))}"
    return f"{number(row.figures.mb_s_per_client)} MB/s"


def _gain(effect: Effect, names_path: bool) -> str:
    (fast, slow), ratio = effect.sides, effect.ratio
    ends = [end if ratio.value > 1 else 1 / end for end in (ratio.low, ratio.high) if end]
    return f"{fast} is {span(ends)} times as fast as {slow}{_on(effect.path, names_path)}"


def _on(path: str, is_named: bool) -> str:
    return f" ({path})" if is_named else ""
