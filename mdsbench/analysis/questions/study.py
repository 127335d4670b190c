"""Thin or distributed? The contest of the DIII-D study, which is the default job.

Its answer must share one screen with nine rows, so it leaves the intervals of ratios to the table.
"""

import textwrap
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from mdsbench.analysis.answers import observations
from mdsbench.analysis.answers.findings import Finding, NextStep, Topic
from mdsbench.analysis.answers.scope import values_in_words, work_of
from mdsbench.analysis.answers.winners import FASTER, times
from mdsbench.analysis.figures.group import Figures
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.judge.contest import Contest, contests_of
from mdsbench.analysis.judge.verdicts import Outcome
from mdsbench.analysis.questions.contest import WhichIsFaster
from mdsbench.analysis.summary import Summary
from mdsbench.analysis.words import counted, joined, number, sentence, two_digits
from mdsbench.model.questions import STUDY

_COLUMNS, _VERDICT_COLUMNS = 80, 26
_LINES = 16
"""What the screen has left for the table's rows and the sentences, after headings and command."""


class Study(WhichIsFaster):
    name = STUDY

    @cached_property
    def _seven(self) -> WhichIsFaster:
        """The study's own experiments, without the extra ones."""
        summary, is_extra = self.summary, self.summary.result.plan.is_extra
        rows = [row for row in summary.rows if not is_extra(row.case)]
        comparisons = [each for each in summary.comparisons if not is_extra(each.base.case)]
        return WhichIsFaster(Summary(summary.result, rows, comparisons))

    @cached_property
    def _is_as_shipped(self) -> bool:
        """Whether each experiment is one pair of modes. Flags may have made more of them."""
        sizes = {each.size for each in self.summary.result.plan.experiments}
        return self.axis == "mode" and sizes == {2} and self._seven.lead is not None

    @property
    def lead(self) -> Contest | None:
        return self._seven.lead if self._is_as_shipped else super().lead

    def title(self) -> str:
        contest = values_in_words(self.summary, self.axis) or "test data"
        return f"The DIII-D study: {contest}, reading {work_of(self._seven.summary)}"

    def findings(self) -> Iterator[Finding]:
        if not self._is_as_shipped:
            yield from super().findings()
            return
        told = [*self._large_arrays(), *self._beyond_the_study(), *self._server_cpu()]
        rest = [
            f"{self.scope()} {self.next_step().purpose}:",
            *(f"* {x.text}" for x in self.problems),
        ]
        rows = sum(1 + (len(row[-1]) > _VERDICT_COLUMNS) for row in self.table().rows)
        room = _LINES - rows - sum(map(_lines_of, rest))
        for aside in (*self._settings(), *self.limits[:1]):
            if _lines_of(" ".join(each.text for each in (*told, aside))) <= room:
                told.append(aside)
        yield from told

    def _large_arrays(self) -> Iterator[Finding]:
        lead, findings = self._seven.contests[0]
        wins = [each for each in findings if each.code == FASTER]
        won = lead.wins or lead.losses
        if lead.choice and 2 * len(won) > len(lead.comparisons):
            size = won[0].base.label("samples")
            claim = f"Use {lead.choice} for {size} arrays: it is {times(won)} as fast."
            wins = [replace(wins[0], claim=claim)]
        yield from wins or findings[:1]

    def _beyond_the_study(self) -> Iterator[Finding]:
        is_extra, parts, rows = self.summary.result.plan.is_extra, [], list[Row]()
        extras = [each for each in self.summary.comparisons if is_extra(each.base.case)]
        for contest in contests_of(extras):
            for mode, won in ((contest.base, contest.losses), (contest.other, contest.wins)):
                kinds = [f"{c.base.case.experiment} ({times([c])})" for c in won]
                parts += [f"use {mode} for {joined(kinds)} signals"] if won else []
                rows += [row for each in won for row in each.sides]
        if parts:
            claim = f"Beyond the study, {', and '.join(parts)}."
            yield Finding(Topic.MODE, "beyond-the-study", claim, rows=rows)

    def _server_cpu(self) -> Iterator[Finding]:
        """CPUs that are used up leave a rate with no verdict, but their time is still measured."""
        if not (predicted := observations.Separated.slowest_in(self.summary)):
            return
        rows, name = predicted.rows, self.summary.labels.without_mode(predicted.rows[0].case)
        costs = joined([f"{_server_ms(row.figures)} with {row.case.mode}" for row in rows])
        rates = " or ".join(map(number, predicted.mb_s_per_client.values()))
        claim = (
            f"In {name}, a read takes the server's CPU {costs}, so "
            f"{counted(predicted.cpus, 'server CPU')} should give each client {rates} MB/s."
        )
        yield Finding(Topic.ACROSS, observations.PREDICTION, claim, rows=rows)

    def _settings(self) -> Iterator[Finding]:
        """The gist of the experiments that try a setting."""
        for contest, (first, *_) in self._seven.contests[1:]:
            won = contest.wins or contest.losses
            if contest.choice:
                modes = {each.base.case.mode for each in won}
                where = f" with {min(modes)}" if len(modes) == 1 else ""
                claim = f"{contest.choice} gains {times(won)}{where}"
                yield replace(first, claim=sentence(claim))
            elif not won and any(each.is_noisy or each.is_tie for each in contest.comparisons):
                yield replace(first, claim=sentence(f"{contest.other} shows no clear gain"))
            elif first.code != Outcome.ONE_ROUND.code:
                yield first

    def next_step(self) -> NextStep:
        return self.commands.survey()

    def scope(self) -> str:
        scope = self._seven.scope()
        if scope and self.commands.after_trouble():  # The next step is then about something else.
            scope += " `mdsbench survey` asks about your own data."
        return scope


def _lines_of(text: str) -> int:
    return len(textwrap.wrap(text, _COLUMNS, break_on_hyphens=False))


def _server_ms(figures: Figures) -> str:
    ends = filter(None, (figures.server_cpu_ci_low, figures.server_cpu_ci_high))
    interval = " to ".join(f"{two_digits(end):,g}" for end in ends)
    return f"{number(figures.server_cpu_ms_per_read)} ms{interval and f' ({interval})'}"
