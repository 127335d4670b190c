"""What several results say together, such as one taken on site and one at a distance.

Verdicts come only from cases that took turns within one result. No rate of one result is ever
divided by a rate of another: that is the work of `compare`.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path

from mdsbench.analysis.answers.answer import Answer, answer_to
from mdsbench.analysis.answers.question import values_of, work_of
from mdsbench.analysis.figures.remarks.remark import Kind
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.judge.comparable import mismatches
from mdsbench.analysis.judge.contest import Contest, contests_of
from mdsbench.analysis.judge.differences import Difference, around_the_runs
from mdsbench.analysis.summary import Summary
from mdsbench.analysis.words import joined, number
from mdsbench.model.axes import AXES


@dataclass(frozen=True, eq=False)
class Part:
    """One result of a report."""

    name: str
    summary: Summary
    answer: Answer

    @property
    def measured(self) -> list[Row]:
        return [row for row in self.summary.rows if row.is_ok]

    @property
    def lead(self) -> Contest | None:
        """The comparisons that the result's recommendation rests on."""
        asked = (each for each in self.summary.comparisons if each.axis == self.answer.axis)
        return next(iter(contests_of(asked)), None)

    @property
    def label(self) -> str:
        """The name, with how far the clients were from the server if that has one value."""
        result, links = self.summary.result, values_of("link", self.summary.rows)
        if result.testbed == "lab" and len(links) == 1:
            return f"{self.name} ({AXES['link'].label(links[0])})"
        trips = [path.round_trip_s for path in result.paths.values()]
        if len(trips) == 1 and trips[0]:
            return f"{self.name} (round trip {number(1000 * trips[0])} ms)"
        return self.name


@dataclass(frozen=True)
class JointAnswer:
    title: str
    recommendation: str
    is_comparable: bool
    """Whether the results asked the same question about the same work."""
    caveats: list[str]
    """The results' own caveats are among them, each after the names of those that have it."""
    scopes: list[str]


def parts_of(summaries: dict[Path, Summary]) -> list[Part]:
    """Each result is named after its file, or after its whole path if two files are alike."""
    are_distinct = len({path.stem for path in summaries}) == len(summaries)
    return [
        Part(path.stem if are_distinct else str(path), summary, answer_to(summary, path))
        for path, summary in summaries.items()
    ]


def joint_answer(parts: Sequence[Part]) -> JointAnswer:
    caveats = _once_each({part: part.answer.caveats for part in parts})
    scopes = _once_each({part: [part.answer.scope] for part in parts})
    if obstacle := next(_obstacles(parts), None):
        works = list(dict.fromkeys(work_of(part.summary) for part in parts))
        title = f"{len(parts)} separate results, reading {'; '.join(works)}"
        refusal = f"These results are not comparable, so each has its own answer: {obstacle}."
        return JointAnswer(title, refusal, False, caveats, scopes)
    titles = {part.answer.title for part in parts}
    title = titles.pop() if len(titles) == 1 else f"Reading {work_of(parts[0].summary)}"
    return JointAnswer(
        f"{title}, in {len(parts)} runs",
        _recommendation(parts),
        True,
        [*_unmeasured(parts), *caveats],
        scopes,
    )


def differences_between(first: Part, other: Part) -> list[Difference]:
    """What differs in the software, hosts and network of two comparable results."""
    ignored = _under_test(first) | {n for n, axis in AXES.items() if axis.may_differ_between_runs}
    alike = {row.case.key(ignored): row for row in first.measured}
    pairs = [(alike[row.case.key(ignored)], row) for row in other.measured]
    return around_the_runs(first.summary.result, other.summary.result, pairs)


def _under_test(part: Part) -> set[str]:
    """One result may try more values on these axes than another, and still be comparable."""
    axis = part.answer.axis
    return {"mode", "batch"} if axis == "mode" else {axis or ""}


def _obstacles(parts: Sequence[Part]) -> Iterator[str]:
    """The reasons why the results cannot share an answer, with the gravest first."""
    for part in parts:
        if not part.measured:
            yield f"no case of {part.name} has a rate"
        if any(row.remarks_of(Kind.DISAGREE) for row in part.measured):
            yield f"the cases of {part.name} did not read the same values"
    for one, other in permutations(parts, 2):
        under_test = _under_test(one) | _under_test(other)
        for row in other.measured:
            found = (mismatches(each.columns, row.columns, under_test) for each in one.measured)
            if nearest := min(found, key=len, default=None):
                yield f"{other.name} differs from {one.name} ({nearest[0].short})"
        if one.answer.axis != other.answer.axis:
            yield f"{one.name} varies {_varied(one)} and {other.name} varies {_varied(other)}"


def _varied(part: Part) -> str:
    return AXES[part.answer.axis].flag if part.answer.axis else "nothing"


def _recommendation(parts: Sequence[Part]) -> str:
    axis = parts[0].answer.axis
    if axis is None or AXES[axis].sets_scene:
        return "These runs tried no setting to choose from. Each found the following."
    names: dict[str | None, list[str]] = defaultdict(list)
    for part in parts:
        names[_choice(part)].append(part.name)
    undecided = names.pop(None, [])
    if not names:
        return "None of these runs has a single winner."
    if len(names) == 1 and not undecided:
        everywhere = "both runs" if len(parts) == 2 else f"all {len(parts)} runs"
        return f"Use {next(iter(names))}: it wins in {everywhere}."
    advice = "; ".join(f"{choice} for {joined(where)}" for choice, where in names.items())
    rest = f" There is no single winner for {joined(undecided)}." if undecided else ""
    return f"{'It depends: use' if len(names) > 1 else 'Use'} {advice}.{rest}"


def _choice(part: Part) -> str | None:
    """The value that the result's own answer recommends, if there is one."""
    lead = part.lead
    if lead is None or bool(lead.wins) == bool(lead.losses):
        return None
    return lead.other if lead.wins else lead.base


def _unmeasured(parts: Sequence[Part]) -> Iterator[str]:
    """A value cannot win where it has no rate."""
    if axis := parts[0].answer.axis:
        every = values_of(axis, [row for part in parts for row in part.measured])
        for part in parts:
            own = values_of(axis, part.measured)
            if absent := [AXES[axis].label(value) for value in every if value not in own]:
                yield f"{part.name} has no rate for {joined(absent)}."


def _once_each(lines: dict[Part, list[str]]) -> list[str]:
    """Each line once, after the names of the results that have it unless all of them do."""
    names: dict[str, list[str]] = defaultdict(list)
    for part, own in lines.items():
        for line in dict.fromkeys(filter(None, own)):
            names[line].append(part.name)
    return [
        line if len(having) == len(lines) else f"{joined(having)}: {line}"
        for line, having in names.items()
    ]
