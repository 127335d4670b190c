"""What a run asks. A subclass in a module of this package is found by its `name`."""

import importlib
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any, ClassVar

from mdsbench.analysis import questions
from mdsbench.analysis.answers import copies, observations, picks, problems, spans
from mdsbench.analysis.answers.charts import ChartData, bars_along, usual_measure
from mdsbench.analysis.answers.commands import Commands
from mdsbench.analysis.answers.findings import Answer, Finding, NextStep, Topic
from mdsbench.analysis.answers.rate_tables import rates_along
from mdsbench.analysis.answers.scope import scope_of, subject_of, values_in_words
from mdsbench.analysis.answers.table import Table
from mdsbench.analysis.answers.winners import findings_on
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.judge.contest import Contest, contests_of
from mdsbench.analysis.judge.curves import settings_compared
from mdsbench.analysis.judge.verdicts import Comparison
from mdsbench.analysis.summary import Summary
from mdsbench.errors import unknown
from mdsbench.model.questions import axis_in_question

_ADVISING = (Topic.ADVICE, Topic.UPGRADE, Topic.MODE, Topic.SETTING)
_MOST_COPIES = 2


class Question(ABC):
    """A subclass must give `findings`. All else has a default that suits a plain table of rates."""

    name: ClassVar[str]
    """What a plan stores."""
    choices: ClassVar[Sequence[str]] = ("mode", "batch")
    """The axes in which a local copy's rival may differ from it."""

    def __init__(self, summary: Summary, saved: Path | None = None) -> None:
        """`saved` is the result's file, which the next command may have to name."""
        self.summary, self.commands = summary, Commands(summary, saved)

    @abstractmethod
    def findings(self) -> Iterable[Finding]:
        """Those that answer the question, the weightiest first. Some case has a rate."""

    def title(self) -> str:
        values = values_in_words(self.summary, self.axis)
        return ": ".join(filter(None, [subject_of(self.summary), values]))

    def table(self) -> Table:
        return rates_along(self.summary, self.axis)

    def table_so_far(self) -> Table:
        """For a run that goes on. It has no verdicts, which a later round may undo."""
        return type(self)(replace(self.summary, comparisons=[])).table()

    def chart(self) -> ChartData:
        return bars_along(self.summary, self.axis or "mode", usual_measure(self.summary))

    def next_step(self) -> NextStep | None:
        """For a run that ended well. There is none unless a command could help."""
        return None

    def scope(self) -> str:
        return scope_of(self.summary)

    def caveats(self) -> Iterable[Finding]:
        return problems.caveats_of(self.summary)

    def further_findings(self) -> Iterable[Finding]:
        """The rest of what the run shows, for `--details`, JSON and a page's evidence."""
        summary = self.summary
        yield from (finding for _, findings in self.contests for finding in findings)
        for observe in (observations.rates, observations.agreement, observations.steadiness):
            yield from observe(summary)
        yield from self.limits

    def further_tables(self) -> list[Table]:
        return []

    def document(self) -> dict[str, Any]:
        """The keys that this question adds to the JSON."""
        return {}

    def csv_rows(self) -> Iterable[Mapping[str, Any]]:
        return [row.columns for row in self.summary.rows]

    @cached_property
    def axis(self) -> str | None:
        return axis_in_question(self.summary.result.plan)

    @property
    def choice(self) -> str | None:
        """The value of the axis that the answer recommends, if it recommends one."""
        return None

    @property
    def advises_on_contests(self) -> bool:
        """Otherwise a contest's findings only state its outcome, and leave advice to the answer."""
        return True

    @property
    def failed(self) -> bool:
        """Whether the command must exit with 1."""
        return self.summary.failed

    @property
    def deciding(self) -> list[Comparison]:
        """The comparisons that the answer rests on, which get more rounds while in doubt."""
        return self.summary.comparisons

    @property
    def explained(self) -> set[Row]:
        """The cases without a rate that `findings` has accounted for."""
        return set()

    @cached_property
    def contests(self) -> list[tuple[Contest, list[Finding]]]:
        """Each contest with its findings. Those on the axis in question come first."""
        summary = self.summary
        modes = [each for each in summary.comparisons if each.axis == "mode"]
        compared = modes + settings_compared(summary)
        if not all(row.case.traits.reads_a_copy for row in summary.measured):
            # A local copy has a finding of its own, which gives its cost.
            compared = [each for each in compared if not each.other.case.traits.reads_a_copy]
        found = contests_of(compared)
        found.sort(key=lambda contest: contest.axis != self.axis)
        firsts = {contest.axis: contest for contest in reversed(found) if self.advises_on_contests}
        return [(each, findings_on(summary, each, each is firsts.get(each.axis))) for each in found]

    @cached_property
    def paybacks(self) -> list[copies.Payback]:
        return list(copies.paybacks(self.summary, self.choices))

    @cached_property
    def on_copies(self) -> list[Finding]:
        is_alone = len(self.paybacks) == 1
        return [copies.finding_on(self.summary, each, is_alone) for each in self.paybacks]

    def with_copies(self, findings: Iterable[Finding]) -> list[Finding]:
        """What a local copy costs comes after any advice with its cause, and before the rest."""
        found = list(findings)
        advice = list(
            takewhile(lambda each: each.topic in _ADVISING or each.code == "cause", found)
        )
        return [*advice, *self.on_copies[:_MOST_COPIES], *found[len(advice) :]]

    @cached_property
    def limits(self) -> list[Finding]:
        return list(observations.limits(self.summary))

    @cached_property
    def problems(self) -> list[Finding]:
        return list(problems.problems_in(self.summary))

    @cached_property
    def answer(self) -> Answer:
        leading = [each for each in self.problems if each.code == problems.MISSING_EVERYWHERE]
        leading += self.leading_findings()
        untold = [each for each in self.problems if each not in leading and self._is_news(each)]
        caveats = [*untold, *spans.not_ranged(self.summary), *self.caveats()]
        caveats += picks.picks_of(self.summary.result.plan, self.commands.file)
        return Answer(self.title(), leading, caveats, self.scope(), self.step_after_the_run())

    @cached_property
    def all_findings(self) -> list[Finding]:
        found: list[Finding] = []
        for each in (
            *self.answer.findings,
            *self.problems,
            *self.further_findings(),
            *self.on_copies,
        ):
            if each not in found:
                found.append(each)
        found += [each for each in self.answer.caveats if each.topic is Topic.CAVEAT]
        return sorted(found, key=lambda each: list(Topic).index(each.topic))

    def leading_findings(self) -> list[Finding]:
        """A run with no rate, or with values that disagree, can answer no question."""
        by_code = {each.code: each for each in self.problems}
        if not self.summary.measured:
            claim = "There is no answer, since no case has a rate."
            cause = by_code.get(problems.FAILED) or by_code[problems.SKIPPED]
            return [Finding(Topic.RATE, "no-answer", claim), cause]
        return (
            [by_code[problems.DISAGREE]]
            if problems.DISAGREE in by_code
            else self.with_copies(self.findings())
        )

    def step_after_the_run(self) -> NextStep | None:
        return self.commands.after_trouble() or self.next_step() or self.commands.report()

    def _is_news(self, problem: Finding) -> bool:
        if problem.code == problems.SKIPPED and not any(r.record.skipped for r in problem.rows):
            return False  # The run was cut short, which is a problem of its own.
        is_about_status = problem.code in (problems.FAILED, problems.SKIPPED)
        return not (is_about_status and self.explained.issuperset(problem.rows))


def question_in(summary: Summary, saved: Path | None = None) -> Question:
    return question_named(summary.result.plan.question)(summary, saved)


def question_named(name: str) -> type[Question]:
    _import_all()
    known, kinds = {}, Question.__subclasses__()
    for kind in kinds:  # The list grows by each one's subclasses.
        known[kind.name] = kind
        kinds += kind.__subclasses__()
    if name not in known:
        raise unknown("question", name, known)
    return known[name]


@cache
def _import_all() -> None:
    for module in pkgutil.iter_modules(questions.__path__, f"{questions.__name__}."):
        importlib.import_module(module.name)
