"""What will a distant collaborator get? One set-up for users on site, and one for those far away.

Loss makes single comparisons noisy. But the plan crosses its settings, so each is judged on all the
pairs of rounds that differ in it alone. The largest gain is taken first, and the other settings are
then judged only beside that choice, since larger buffers may help only with the better of two
congestion controls.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from mdsbench.analysis.answers.charts import MOST_BARS, Bars, ChartData, usual_measure
from mdsbench.analysis.answers.findings import Finding, NextStep, Topic
from mdsbench.analysis.answers.scope import subject_of
from mdsbench.analysis.answers.table import Table, no_rate
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.figures.steps import job_s
from mdsbench.analysis.judge.contest import contests_of
from mdsbench.analysis.judge.verdicts import TESTED, Comparison, judge_pooled
from mdsbench.analysis.questions.question import Question
from mdsbench.analysis.words import BLANK, duration, factors, joined, number
from mdsbench.model.axes import AXES
from mdsbench.model.link import Link
from mdsbench.model.questions import DISTANCE, FAR_S


@dataclass(frozen=True)
class SetUp:
    """The choice for some paths. Each comparison is of one setting, pooled over one path."""

    rows: list[Row]
    """The set-up's case on each path."""
    reasons: list[Comparison]
    drawbacks: list[Comparison]
    """Where a chosen setting is clearly the slower one."""


class Distance(Question):
    name = DISTANCE

    @cached_property
    def axis(self) -> None:
        return None

    @cached_property
    def set_ups(self) -> dict[str, SetUp]:
        """The choice for each kind of user whose paths were measured."""
        users: dict[str, list[Row]] = {}
        for row in self.summary.measured:
            if row.case.traits.reads_a_copy:  # It has a finding of its own, with its cost.
                continue
            is_far = Link.parse(row.case.link).round_trip_s >= FAR_S
            users.setdefault("Far away" if is_far else "On site", []).append(row)
        return {name: self._choose(rows) for name, rows in users.items()}

    def title(self) -> str:
        return f"{subject_of(self.summary)}: on site and far away"

    def findings(self) -> Iterator[Finding]:
        if reason := _why_untested(self.summary.comparisons):
            yield Finding(Topic.ADVICE, "no-verdict", f"No set-up can be recommended: {reason}.")
        else:
            yield from (self._recommendation(*each) for each in self.set_ups.items())
            yield from self.limits[:1]

    @property
    def advises_on_contests(self) -> bool:
        return False

    def table(self) -> Table:
        summary = self.summary
        chosen = [row for each in self.set_ups.values() if each.reasons for row in each.rows]
        paths = {row.case.experiment: row.case for row in summary.rows}
        cells: dict[str, dict[str, str]] = {}
        for row in summary.rows:
            mark = "* " if row in chosen else ""
            cells.setdefault(self._name(row), {})[row.case.experiment] = mark + _figure(row)
        # In the headers, the links would squeeze the set-ups onto three lines each.
        links = ", ".join(
            f"{name} is {case.link}" + (f" with {case.label('loss')}" if case.loss_share else "")
            for name, case in paths.items()
        )
        unit = "Seconds for the job" if summary.result.plan.signals else "MB/s per client"
        return Table(
            f"{unit}; {links}" + ("; * is recommended; gains are 95% intervals" if chosen else ""),
            ["Set-up", *paths],
            "l" + "r" * len(paths),
            [[name, *(on.get(path, BLANK) for path in paths)] for name, on in cells.items()],
        )

    def chart(self) -> ChartData:
        """On each path, the plan's first set-up and the one that is recommended."""
        groups = []
        for row in (row for each in self.set_ups.values() for row in each.rows):
            first = next(
                r for r in self.summary.measured if r.case.experiment == row.case.experiment
            )
            names = {first: "untuned", row: "recommended"} if row is not first else {row: "untuned"}
            groups.append((f"{row.case.experiment}: {self._name(row)}", names))
        return Bars(usual_measure(self.summary), groups[: MOST_BARS // 2])

    def next_step(self) -> NextStep | None:
        if self.summary.result.plan.signals:
            return None
        return self.commands.own_data(DISTANCE, archive="DIR")

    @cached_property
    def _settings(self) -> list[str]:
        plan = self.summary.result.plan
        varied = [
            name for name, axis in AXES.items() if plan.values(name)[1:] and not axis.sets_scene
        ]
        return varied or ["mode"]

    def _name(self, row: Row) -> str:
        return ", ".join(map(row.case.label, self._settings))

    def _choose(self, rows: list[Row]) -> SetUp:
        reasons, drawbacks = [], []
        while effects := self._clear_effects(rows):
            best = max(effects, key=lambda each: each.gain.value)
            reasons.append(best)
            drawbacks += [each for each in effects if _sides(each) == _sides(best)[::-1]]
            tried = best.other.case.label(best.axis)
            rows = [row for row in rows if (row.case.label(best.axis) == tried) == best.helps]
        # Where nothing was decided, the plan's first value stays.
        firsts: dict[str, Row] = {}
        for row in rows:
            firsts.setdefault(row.case.experiment, row)
        return SetUp(list(firsts.values()), reasons, drawbacks)

    def _clear_effects(self, rows: list[Row]) -> list[Comparison]:
        tested = [
            each
            for each in self.summary.comparisons
            if each.outcome in TESTED and each.base in rows and each.other in rows
        ]
        groups = [
            contest.comparisons
            for path in dict.fromkeys(row.case.experiment for row in rows)
            for contest in contests_of(c for c in tested if c.other.case.experiment == path)
        ]
        return [each for each in judge_pooled(groups, self.summary.result.plan) if each.winner]

    def _recommendation(self, users: str, set_up: SetUp) -> Finding:
        paths = {row.case.experiment for row in set_up.rows}
        on_them = [each for each in self.summary.comparisons if each.other.case.experiment in paths]

        def on(row: Row) -> str:
            return f" ({row.case.experiment})" if len(paths) > 1 else ""

        def gain(effect: Comparison) -> str:
            ends = factors(filter(None, (effect.gain.low, effect.gain.high)))
            return "{} is {ends} times as fast as {}".format(*_sides(effect), ends=ends) + on(
                effect.other
            )

        case, outcomes = set_up.rows[0].case, joined([_outcome(r) + on(r) for r in set_up.rows])
        if reason := _why_untested(on_them):
            code, claim = "no-verdict", f"no set-up can be recommended: {reason}"
        elif not set_up.reasons:
            first = joined(list(map(case.label, self._settings)))
            code, claim = "keep", f"no setting made a clear difference: {first} gave {outcomes}"
        else:
            values = joined([*dict.fromkeys(case.label(each.axis) for each in set_up.reasons)])
            against = "".join(f", but {gain(each)}" for each in set_up.drawbacks)
            gains = "; ".join(map(gain, set_up.reasons))
            code, claim = "change", f"use {values}, for {outcomes}: {gains}{against}"
        return Finding(Topic.ADVICE, code, f"{users}, {claim}.", rows=set_up.rows)


def _sides(effect: Comparison) -> list[str]:
    return [row.case.label(effect.axis) for row in effect.sides]


def _why_untested(comparisons: list[Comparison]) -> str | None:
    if any(each.outcome in TESTED for each in comparisons):
        return None
    return next((each.reason.rstrip(".") for each in comparisons), "nothing could be compared")


def _outcome(row: Row) -> str:
    if row.record.work.is_pass:
        return f"a job of {duration(job_s(row.record))}"
    return f"{number(row.figures.mb_s_per_client)} MB/s"


def _figure(row: Row) -> str:
    if not row.is_ok:
        return no_rate(row)
    return number(job_s(row.record) if row.record.work.is_pass else row.figures.mb_s_per_client)
