"""Which fix would speed up this program? What each saved when its recording was replayed."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

from mdsbench.analysis.answers.charts import JOB, Bars, ChartData
from mdsbench.analysis.answers.findings import Finding, Topic
from mdsbench.analysis.answers.problems import caveat
from mdsbench.analysis.answers.spans import not_ranged
from mdsbench.analysis.answers.table import Table
from mdsbench.analysis.examples import lines_for_parts
from mdsbench.analysis.figures.budget import ample_budget
from mdsbench.analysis.figures.remarks.remark import Kind
from mdsbench.analysis.figures.replay import what_was_left_out
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.figures.steps import job_s
from mdsbench.analysis.judge.confirmation import beats
from mdsbench.analysis.judge.verdicts import (
    MARGIN,
    WORTH_IT,
    Comparison,
    Outcome,
    judge_turns,
    paired_rates,
)
from mdsbench.analysis.programs.faults import finding_code_of
from mdsbench.analysis.questions.advice import CHANGE, KEEP, NO_ADVICE, WhatToChange
from mdsbench.analysis.words import BLANK, counted, duration, joined, number, sentence
from mdsbench.model.axes import Case
from mdsbench.model.questions import PROOF
from mdsbench.model.replay import FIXES, Replayed, as_one_fix, fix_in_words, fixes_in
from mdsbench.model.spans import WHOLE

WHOLE_SIGNAL = "whole-signal"
_AXES = ("time_range", "resample", "fix", "mode")
_VERDICTS = {Outcome.FASTER: "faster", Outcome.SLOWER: "slower", Outcome.ONE_ROUND: "one round"}


@dataclass(frozen=True)
class Saving:
    """The seconds that a fix saves over the whole recording. They are negative if it costs time."""

    comparison: Comparison
    seconds: float
    low: float | None
    high: float | None

    @property
    def row(self) -> Row:
        return self.comparison.other

    @property
    def parts(self) -> frozenset[str]:
        return _parts(self.comparison.base.case, self.row.case)

    @property
    def name(self) -> str:
        return joined(changes_in_words(self.comparison.base.case, self.row.case))

    @property
    def codes(self) -> list[str]:
        """Those of the findings about the program that it answers."""
        recorded, fixed = self.comparison.base.case, self.row.case
        codes = list(map(finding_code_of, fixes_in(fixed.fix)))
        codes += ["wrong-mode"] * (fixed.traits.reads_files != recorded.traits.reads_files)
        codes += ["unbatched"] * fixed.traits.batches + [WHOLE_SIGNAL] * bool(fixed.span)
        return list(dict.fromkeys(codes))

    @property
    def seems_worth_it(self) -> bool:
        return self.comparison.ratio.value >= WORTH_IT


class WhichFix(WhatToChange):
    """The first case has the recorded habits."""

    name = PROOF

    @property
    def facts(self) -> Replayed:
        assert self.summary.result.plan.replay
        return self.summary.result.plan.replay

    @cached_property
    def comparisons(self) -> list[Comparison]:
        others = self.summary.measured[1:] if self.current.is_ok else []
        return judge_turns(
            [
                (_changed(self.current.case, row.case)[0], self.current, row)
                for row in others
                if paired_rates(self.current, row)
            ]
        )

    @cached_property
    def recorded_s(self) -> float:
        """How long the whole replay takes with the recorded habits."""
        return (
            job_s(self.current.record) * (self.current.record.scale or 1)
            if self.current.is_ok
            else 0
        )

    @cached_property
    def savings(self) -> list[Saving]:
        """The largest comes first."""
        return sorted(map(self._saving, self.comparisons), key=lambda each: -each.seconds)

    @property
    def winner(self) -> Saving | None:
        """Of the fixes that save about as much as the best, the one with the fewest changes."""
        proved = [s for s in self.savings if s.comparison.helps and not self._unproved_parts(s)]
        if not proved or self.summary.result.needed_s:
            return None
        good = [each for each in proved if each.seconds * WORTH_IT >= proved[0].seconds]
        return min(good, key=lambda each: len(each.codes))

    def _unproved_parts(self, saving: Saving) -> set[str]:
        """The changes of a combined fix that were not shown to help, alone or beside the rest."""
        by_parts = {each.parts: each for each in self.savings}
        fixes = frozenset(fixes_in(saving.row.case.fix))

        def has_helped(part: str) -> bool:
            alone, others = by_parts.get(frozenset([part])), by_parts.get(saving.parts - {part})
            if others and paired_rates(others.row, saving.row):
                return beats(saving.row, others.row)
            if alone:
                return alone.comparison.helps
            # A fix that changes nothing alone was tried on top of the others, in the recorded mode.
            both, others = by_parts.get(fixes), by_parts.get(fixes - {part})
            return bool(both and others and beats(both.row, others.row))

        return {part for part in saving.parts if not has_helped(part)}

    def second_stage(self) -> list[Case]:
        """The best combination's proved fixes, and then those with each of its other changes."""
        if not (self.savings and self.savings[0].comparison.helps):
            return []
        best, unproved = self.savings[0].row.case, self._unproved_parts(self.savings[0])
        proved = [each for each in fixes_in(best.fix) if each not in unproved]
        if not (proved and unproved and len(self.savings[0].parts) > 2):
            return []
        base = replace(best, mode=self.current.case.mode, fix=as_one_fix(proved))
        others = [replace(base, fix=as_one_fix([*proved, each])) for each in fixes_in(best.fix)]
        return list(dict.fromkeys([base, *others, replace(base, mode=best.mode)]))

    def title(self) -> str:
        return f"Fixes for a program that made {counted(self.facts.requests, 'request')}"

    def findings(self) -> Iterator[Finding]:
        if not (winner := self.winner):
            yield self._without_a_winner()
            return
        # On a server that is slower now, a saving may be more than the whole program took.
        is_whole = self.current.record.scale or not self.current.case.requests
        whole = f"the replay's {duration(self.recorded_s)}"
        if is_whole and self.recorded_s <= self.facts.wall_s:
            whole = f"the program's {duration(self.facts.wall_s)}"
        saves = f"{duration(winner.seconds)} of {whole} (95% interval {_interval(winner)} s)"
        claim = sentence(f"{winner.name}: that saves {saves}")
        if winner.row.case.traits.reads_files and "reconnects" in winner.codes:
            claim += " A distributed client stays connected while one of its trees is open."
        yield Finding(Topic.ADVICE, CHANGE, claim, rows=[winner.row], example=self._example(winner))
        singles = [each for each in self.savings if each.comparison.helps and len(each.parts) == 1]
        for alone in singles[:1] if len(winner.parts) > 1 else []:
            claim = (
                f"The best single change is to {alone.name}, which saves {duration(alone.seconds)}."
            )
            yield Finding(Topic.ADVICE, "best-single-change", claim, rows=[alone.row])
        if winner.row.case.span:
            claim = "That holds only if the program needs no more of its signals."
            yield Finding(Topic.ADVICE, "needs-no-more", claim, rows=[winner.row])
        if rival := self._in_doubt(least_s=winner.seconds * WORTH_IT):
            yield Finding(Topic.ADVICE, "in-doubt", _unproved(rival), rows=[rival.row])

    def further_findings(self) -> list[Finding]:
        return self.limits

    def caveats(self) -> Iterator[Finding]:
        recorded, *others = self.summary.rows
        if part := recorded.case.requests:
            seconds = "scaled to the whole" if recorded.record.scale else "for those alone"
            yield caveat(
                "scaled",
                f"The first {part:,} of {self.facts.requests:,} requests were replayed, and the "
                f"seconds are {seconds}. A larger --budget replays more.",
            )
        if any(
            s.comparison.is_noisy and s.seems_worth_it and (s.low or 0) > 0 for s in self.savings
        ):
            yield caveat(
                "many-tried",
                f"An interval is for one fix alone. A verdict allows for all {len(self.savings)} "
                "that were tried, and so needs more.",
            )
        winner = self.winner
        if winner and (untried := self._untried):
            yield caveat("not-mended", f"That leaves {joined(untried)}: see `mdsbench show`.")
        if winner and "reconnects" in winner.codes and self.facts.processes > 1:
            yield caveat(
                "many-processes",
                f"{self.facts.processes:,} processes logged in. To keep the connection, one must "
                "do the work of many. That also spares their start-up, which was not measured.",
            )
        yield from not_ranged(self.summary)
        yield from self.about_our_waits()
        yield from (
            caveat("left-out", text) for text in what_was_left_out(self.summary.result.plan)
        )
        for remark in recorded.remarks_of(Kind.ERRORS | Kind.RESIZED):
            yield caveat("remark", f"With the recorded habits, {remark.detail.rstrip('.')}.")
        for row in others:
            if reason := row.figures.reason or row.fault:
                claim = f'The fix "{row.case.experiment}" has no figure: {reason.rstrip(".")}.'
                yield caveat("not-tried", claim, row)

    def table(self) -> Table:
        cells = [[self.current.case.experiment, number(self.recorded_s or None), BLANK, BLANK, ""]]
        cells += [
            [
                each.row.case.experiment,
                number(self.recorded_s - each.seconds),
                number(each.seconds),
                _interval(each) or BLANK,
                _VERDICTS.get(each.comparison.outcome, each.comparison.verdict),
            ]
            for each in self.savings
        ]
        pauses = "with" if self.current.case.pauses == "on" else "without"
        title = f"Seconds for the replay, {pauses} the program's own pauses"
        headers = ["Fix", "Takes", "Saves", "95% interval", "Verdict"]
        return Table(title, headers, "lrrrl", cells).trimmed()

    def further_tables(self) -> list[Table]:
        return []

    def chart(self) -> ChartData:
        return Bars(JOB, [(row.case.experiment, {row: ""}) for row in self.summary.measured])

    def document(self) -> dict[str, Any]:
        winner, old = self.winner, self.current.columns
        new = winner.row.columns if winner else old
        return {
            "recommendation": " ".join(self.answer.sentences),
            "changes": {axis: new[axis] for axis in _AXES if new[axis] != old[axis]},
            "ratio": asdict(winner.comparison.ratio) if winner else None,
            "adopt": self._example(winner) if winner else [],
            "saves_s": winner.seconds if winner else None,
            "recorded_s": self.recorded_s,
            "requests_replayed": self.current.case.requests or self.facts.requests,
            "fixes": [
                {
                    "code": "+".join(each.codes),
                    "fix": each.row.case.fix,
                    "mode": each.row.case.mode,
                    "time_range": each.row.case.time_range,
                    "resample": each.row.case.resample,
                    "saves_s": each.seconds,
                    "low_s": each.low,
                    "high_s": each.high,
                    "outcome": each.comparison.outcome.code,
                }
                for each in self.savings
            ],
            "replay": asdict(self.facts),
            "caveats": [each.text for each in self.answer.caveats],
        }

    def _saving(self, comparison: Comparison) -> Saving:
        def seconds(ratio: float) -> float:
            part_s = job_s(self.current.record) * (1 - 1 / ratio)
            return min(self.recorded_s, part_s * (comparison.other.record.scale or 1))

        ratio = comparison.ratio
        low, high = (end and seconds(end) for end in (ratio.low, ratio.high))
        return Saving(comparison, seconds(ratio.value), low, high)

    def _in_doubt(self, least_s: float = 0) -> Saving | None:
        """The fix that seemed to save most, of those that more rounds could prove."""
        doubts = (s for s in self.savings if s.comparison.is_noisy and s.seems_worth_it)
        return next((each for each in doubts if each.seconds > least_s), None)

    def _example(self, winner: Saving) -> list[str]:
        """The diagnosis's code for the last change that won. Each such keeps its connection."""
        if winner.row.case.span:
            with_times = replace(winner.row.record, case=replace(winner.row.case, include="time"))
            return lines_for_parts(self.summary.result, replace(winner.row, record=with_times))
        examples = self.summary.result.plan.examples
        shown = next((code for code in reversed(winner.codes) if examples.get(code)), None)
        return [f"# An example of the fix for {shown}:", *examples[shown]] if shown else []

    def _without_a_winner(self) -> Finding:
        rows, needed_s = self.summary.rows, self.summary.result.needed_s
        best = next((each for each in self.savings[:1] if each.seems_worth_it), None)
        code, remedy = NO_ADVICE, ""
        if len(rows) == 1:
            code, claim = (
                KEEP,
                "Keep the program as it is: it has no habit that a fix would change.",
            )
        elif needed_s:
            claim = "No advice yet: the budget ended before each fix had its rounds."
            claim += f" To {best.name} seemed to save {duration(best.seconds)}." if best else ""
            remedy = f"Give --budget {ample_budget(needed_s)} or more."
        elif not (self.savings or any(row.record.cut for row in rows)):
            claim = "No advice: no fix could be tried."
        elif doubt := (best if best and not best.comparison.is_noisy else self._in_doubt()):
            claim = f"No advice. {_unproved(doubt)}"
        else:
            code, claim = KEEP, f"Keep the program as it is: no fix made it {MARGIN:.0%} faster."
        if code == KEEP and (untried := self._untried):
            code, claim = NO_ADVICE, f"No advice: no fix that was tried mends {joined(untried)}."
            remedy = "`mdsbench show` of the recording says what to do."
        return Finding(Topic.ADVICE, code, claim, remedy=remedy)

    @property
    def _untried(self) -> list[str]:
        """The program's findings that no case answers, such as a lost connection."""
        tried = {*map(finding_code_of, FIXES), "unbatched", "wrong-mode"}
        if any(row.case.span for row in self.summary.rows):
            tried |= {WHOLE_SIGNAL, "ignored-context"}
        return [code for code in self.summary.result.plan.examples if code not in tried]


def changes_in_words(recorded: Case, fixed: Case) -> list[str]:
    words = [fix_in_words(fix) for fix in fixes_in(fixed.fix)]
    if fixed.mode != recorded.mode:
        batching = "use a thin client's getMany" if recorded.traits.reads_files else "use getMany"
        words.append(batching if fixed.traits.batches else f"use a {fixed.mode} client")
    return words + _part_in_words(fixed) or [fix_in_words(fixed.fix)]


def _part_in_words(case: Case) -> list[str]:
    words = [f"only the times {case.time_range}"] * (case.time_range != WHOLE)
    words += [f"at steps of {case.resample}"] * (case.resample != WHOLE)
    return [f"read {' '.join(words)}"] if words else []


def _changed(recorded: Case, fixed: Case) -> list[str]:
    return [axis for axis in _AXES if getattr(recorded, axis) != getattr(fixed, axis)]


def _parts(recorded: Case, fixed: Case) -> frozenset[str]:
    """Its fixes, its mode if that is another, and the part of the signals that it reads."""
    return frozenset(
        [*fixes_in(fixed.fix), *{fixed.mode} - {recorded.mode}, *_part_in_words(fixed)]
    )


def _unproved(saving: Saving) -> str:
    why = (
        "it is not clear which change helped" if saving.comparison.helps else "that is within noise"
    )
    why = saving.comparison.reason or f"{why}. Give more --rounds"
    return f"To {saving.name} seemed to save {duration(saving.seconds)}, but {why}."


def _interval(saving: Saving) -> str:
    return "" if saving.low is None else f"{number(saving.low)} to {number(saving.high)}"
