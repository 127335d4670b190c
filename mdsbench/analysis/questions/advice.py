"""What should I change? The answer to a search for a faster set-up."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from mdsbench.analysis.answers import observations
from mdsbench.analysis.answers.charts import Bars, ChartData, usual_measure
from mdsbench.analysis.answers.findings import Finding, NextStep, Topic
from mdsbench.analysis.answers.problems import BAD_SHOTS, MISSING_EVERYWHERE, caveat
from mdsbench.analysis.answers.scope import work_of
from mdsbench.analysis.answers.table import Table
from mdsbench.analysis.answers.winners import interval
from mdsbench.analysis.figures.budget import ample_budget, times_at_least
from mdsbench.analysis.figures.limits.bottleneck import LIMITS, Limit
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.judge.confirmation import (
    ADVISED_AXES,
    CONFIRMATION,
    Confirmation,
    changes,
    timed_at_work,
)
from mdsbench.analysis.judge.verdicts import MARGIN, Comparison, obstacle_in
from mdsbench.analysis.questions.adoption import adoption_lines
from mdsbench.analysis.questions.question import Question
from mdsbench.analysis.summary import Summary
from mdsbench.analysis.words import counted, factor, number
from mdsbench.model.questions import ADVICE

CHANGE, KEEP, NO_ADVICE = "change", "keep", "no-advice"
_MOST_SHOWN = 6
_KEPT = {"reconnect": "keeping the connection", "reopen": "keeping the tree open"}


class WhatToChange(Question):
    name = ADVICE
    choices = ADVISED_AXES

    def __init__(self, summary: Summary, saved: Path | None = None) -> None:
        summary, self._was_held = timed_at_work(summary.result)
        self.current = summary.rows[0]
        super().__init__(summary, saved)
        # The search measures its set-ups unevenly, so its own rounds are in no comparison.
        self.summary = replace(summary, comparisons=self.comparisons)

    @cached_property
    def confirmation(self) -> Confirmation | None:
        """The last one. There is none if the current set-up won the search."""
        last = self.summary.rows[-1].case.experiment
        rows = [row for row in self.summary.rows if row.case.experiment == last]
        return Confirmation(rows) if last.startswith(CONFIRMATION) else None

    @property
    def comparisons(self) -> list[Comparison]:
        return list(self.confirmation.gains.values()) if self.confirmation else []

    @property
    def advised(self) -> Comparison | None:
        """The set-up to change to, against the current one."""
        return self.confirmation.advised if self.confirmation else None

    @cached_property
    def axis(self) -> None:
        return None

    @property
    def failed(self) -> bool:
        return bool(
            self.summary.result.bad_shots or self.current.fault or not self.summary.measured
        )

    @cached_property
    def problems(self) -> list[Finding]:
        """A set-up that fails or cannot be tried is no fault of the search."""
        return [each for each in super().problems if each.code in (MISSING_EVERYWHERE, BAD_SHOTS)]

    def title(self) -> str:
        return f"A faster way to read {work_of(self.summary)}"

    def scope(self) -> str:
        return ""

    def leading_findings(self) -> list[Finding]:
        return self.with_copies(self.findings())

    def findings(self) -> Iterator[Finding]:
        yield self._advice()
        limit, evidence = self.current.diagnosis.limit, self.current.diagnosis.evidence
        if limit is None:
            return
        if limit is not Limit.UNCLEAR:
            claim = f"is limited by {LIMITS[limit]}: {evidence}"
        elif found := next(observations.opening(self.current), None):
            yield replace(found, topic=Topic.LIMIT, code=limit.value, remedy="")
            return
        else:
            claim = f"has no single clear limit: {evidence}"
        yield Finding(Topic.LIMIT, limit.value, f"The current set-up {claim}.", rows=[self.current])

    def further_findings(self) -> list[Finding]:
        return [*self._not_tried(), *observations.slowest_signal(self.summary, self.current)]

    def caveats(self) -> Iterator[Finding]:
        rows, not_tried = self._searched, self._not_tried()
        untried = [r for r in rows if not (r.figures.rounds or r.record.skipped or _is_hopeless(r))]
        if untried:
            remedy = "" if self._advice().remedy else self._larger_budget()
            claim = f"The budget left {counted(len(untried), 'set-up')} untried."
            yield Finding(Topic.CAVEAT, "untried", claim, remedy=remedy, rows=untried)
        if len(not_tried) < 2 or not any(row.is_ok for row in rows[1:]):
            yield from not_tried
        else:
            claim = f"{len(not_tried)} kinds of change could not be tried."
            yield Finding(Topic.CAVEAT, "not-tried", claim, [each.claim for each in not_tried])
        yield from self.about_our_waits()

    def about_our_waits(self) -> Iterator[Finding]:
        if self._was_held:
            yield caveat(
                "timed-at-work",
                "Clients that reconnect were timed only while at work, since our safeguards made "
                "them wait. Unhindered they would crowd the server more, so the true gain may be "
                "larger.",
            )

    def table(self) -> Table:
        return self._set_ups(self._fastest_few())

    def further_tables(self) -> list[Table]:
        return [self._set_ups(self._by_rate())]

    def chart(self) -> ChartData:
        rows = (
            self.confirmation.rows
            if self.confirmation and self.comparisons
            else self._fastest_few()
        )
        groups = [(self._change_to(row), {row: ""}) for row in rows if row.is_ok]
        return Bars(usual_measure(self.summary), groups)

    def step_after_the_run(self) -> NextStep | None:
        """The answer itself says what to do."""
        return None

    def document(self) -> dict[str, Any]:
        best = self.advised or next(iter(self.comparisons), None)
        changed = changes(self.current.case, self.advised.other.case) if self.advised else []
        leading = [each for each in self.answer.findings if each.topic is not Topic.LIMIT]
        return {
            "recommendation": " ".join(each.text for each in leading),
            "changes": {axis: getattr(best.other.case, axis) for axis in changed if best},
            "ratio": asdict(best.ratio) if best else None,
            "adopt": [line for each in leading for line in each.example],
        }

    def _advice(self) -> Finding:
        result, check = self.summary.result, self.confirmation
        if advised := self.advised:
            shots = result.plan.sampled_from or result.plan.shots
            lines = adoption_lines(result, self.current.case, advised.other, shots)
            claim = f"Change to {self._change_to(advised.other)}. It is {_gain(advised)}."
            return Finding(Topic.ADVICE, CHANGE, claim, rows=advised.sides, example=lines)
        if not result.finished:
            return _finding(NO_ADVICE, "No advice: the search was interrupted.", "Run it again.")
        if check and check.rows[1].record.failure:
            claim = f"{self._best(check)} then failed: {check.rows[1].figures.reason}"
            return _finding(KEEP, f"Keep what you have. {claim}.")
        if check and not self.comparisons:
            claim = f"{self._best(check)} {self._seemed(check.rows[1])}"
            return _finding(
                NO_ADVICE,
                f"No advice yet. {claim}. The budget ended before that was confirmed.",
                self._larger_budget(),
            )
        if check:
            return self._after_a_failed_confirmation(check)
        if not any(row.is_ok or _is_hopeless(row) for row in self._searched[1:]):
            if result.needed_s:
                claim = "No advice: the budget lasted only for the current set-up."
                return _finding(NO_ADVICE, claim, self._larger_budget())
            return _finding(NO_ADVICE, "No advice: nothing but the current set-up could be tried.")
        if obstacle := obstacle_in(self.current):
            return _finding(NO_ADVICE, f"No advice: {obstacle.text}.")
        tried = "no other way to read from the server" if self.paybacks else "nothing tried"
        return _finding(KEEP, f"Keep what you have: {tried} was {MARGIN:.0%} faster.")

    def _after_a_failed_confirmation(self, check: Confirmation) -> Finding:
        best = self.comparisons[0]
        claim = f"{self._best(check)} was {_gain(best)}"
        if obstacle := obstacle_in(*best.sides):
            return _finding(NO_ADVICE, f"No advice. {claim}. But {obstacle.text}.")
        if best.helps:
            claim = f"No advice. {claim}, but it is not clear which of its changes helped."
            return _finding(NO_ADVICE, claim, "Give more --rounds.")
        why = "too little to change for" if best.is_tie else best.verdict
        return _finding(KEEP, f"Keep what you have. {claim}: {why}.")

    def _best(self, check: Confirmation) -> str:
        return f"The best candidate, {self._change_to(check.rows[1])},"

    def _seemed(self, candidate: Row) -> str:
        best = next(row for row in self._searched if row.case.key() == candidate.case.key())
        new, old = best.figures.mb_s_total, self.current.figures.mb_s_total
        if new and old:
            return f"seemed {factor(new / old)} times as fast"
        if (cut := self.current.record.cut) and cut.rival == best.case:
            return f"was {times_at_least(cut)} as fast as the current set-up, which was cut short"
        return f"read {number(new)} MB/s, while the current set-up finished no round"

    def _larger_budget(self) -> str:
        if not (needed_s := self.summary.result.needed_s):
            return "Raise --budget."
        return f"The whole search needs --budget {ample_budget(needed_s)} or more."

    @cached_property
    def _searched(self) -> list[Row]:
        return [r for r in self.summary.rows if r.case.experiment == self.current.case.experiment]

    def _by_rate(self) -> list[Row]:
        rows = [row for row in self._searched if row.figures.mb_s_total]
        return sorted(rows, key=lambda row: -(row.figures.mb_s_total or 0))

    def _fastest_few(self) -> list[Row]:
        return [r for n, r in enumerate(self._by_rate()) if n < _MOST_SHOWN or r is self.current]

    def _set_ups(self, rows: Sequence[Row]) -> Table:
        cells = [
            [
                self._change_to(row),
                str(row.figures.rounds),
                number(row.figures.mb_s_total),
                row.diagnosis.bottleneck or "",
            ]
            for row in rows
        ]
        for row in self._searched:
            if (cut := row.record.cut) and cut.rival:
                rival = next(each for each in self._searched if each.case.key() == cut.rival.key())
                name = "the current one" if rival is self.current else f'"{self._change_to(rival)}"'
                behind = f"takes {times_at_least(cut)} as long as {name}"
                cells.append([self._change_to(row), "0", "cut short", behind])
        left_out = len(self._by_rate()) - len(rows)
        tried = counted(len(cells) + left_out, "set-up")
        title = f"The search: {'the best of' if left_out else 'all'} {tried} tried, in total MB/s"
        return Table(title, ["Change", "Rounds", "MB/s", "Bottleneck"], "lrrl", cells)

    def _not_tried(self) -> list[Finding]:
        """Each reason stands once, with the fewest changes that met it."""
        rows = [row for row in self._searched if row.record.skipped or row.record.failure]
        rows.sort(key=lambda row: -len(changes(self.current.case, row.case)))
        simplest = {row.figures.reason: row for row in rows}
        return [
            caveat("not-tried", f"Not tried, {self._change_to(row)}: {why}.", row)
            for why, row in simplest.items()
        ]

    def _change_to(self, row: Row) -> str:
        words = {axis: row.label(axis) for axis in changes(self.current.case, row.case)}
        if "habit" in words and row.case.habit == "reuse":
            words["habit"] = _KEPT[self.current.case.habit]
        return ", ".join(words.values()) or "none (current)"


def _finding(code: str, claim: str, remedy: str = "") -> Finding:
    return Finding(Topic.ADVICE, code, claim, remedy=remedy)


def _is_hopeless(row: Row) -> bool:
    return bool(row.record.cut and row.record.cut.rival)


def _gain(check: Comparison) -> str:
    rates = " MB/s against ".join(
        number(row.figures.mb_s_total) for row in (check.other, check.base)
    )
    gain = f"{factor(check.ratio.value)} times as fast{interval(check.ratio)}"
    return f"{gain}: {rates}, on {check.rounds} fresh rounds"
