"""What several results say together, such as one taken on site and one at a distance.

Verdicts come only from cases that took turns within one result. No rate of one result is ever
divided by a rate of another: that is the work of `compare`.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import permutations

from mdsbench.analysis.answers.findings import Answer, Finding, Topic
from mdsbench.analysis.answers.problems import caveat
from mdsbench.analysis.answers.scope import values_of, work_of
from mdsbench.analysis.answers.table import Table
from mdsbench.analysis.figures.remarks.remark import Kind
from mdsbench.analysis.judge.comparable import mismatches
from mdsbench.analysis.judge.differences import around_the_runs
from mdsbench.analysis.questions.question import Question
from mdsbench.analysis.words import joined
from mdsbench.model.axes import AXES


def joint_answer(runs: Mapping[str, Question]) -> Answer | None:
    """There is one only if the runs asked the same question about the same work."""
    if len(runs) < 2 or not all(_are_alike(*pair) for pair in permutations(runs.values(), 2)):
        return None
    names: dict[str | None, list[str]] = defaultdict(list)
    for name, question in runs.items():
        names[question.choice].append(name)
    undecided = names.pop(None, [])
    if not names:
        return None
    if len(names) == 1 and not undecided:
        everywhere = "both runs" if len(runs) == 2 else f"all {len(runs)} runs"
        code, claim = "wins-everywhere", f"Use {next(iter(names))}: it wins in {everywhere}."
    else:
        advice = "; ".join(f"{choice} for {joined(where)}" for choice, where in names.items())
        rest = f" There is no single winner for {joined(undecided)}." if undecided else ""
        code, claim = "depends", f"{'It depends: use' if len(names) > 1 else 'Use'} {advice}.{rest}"
    title = f"Reading {work_of(next(iter(runs.values())).summary)}, in {len(runs)} runs"
    return Answer(title, [Finding(Topic.ADVICE, code, claim)], list(_unmeasured(runs)))


def differences_between(runs: Mapping[str, Question]) -> Iterator[Table]:
    """What differs in the software, hosts and network of runs that have a joint answer."""
    (first_name, first), *others = runs.items()
    ignored = _under_test(first) | {n for n, axis in AXES.items() if axis.may_differ_between_runs}
    alike = {row.case.key(ignored): row for row in first.summary.measured}
    for name, other in others:
        pairs = [(alike[row.case.key(ignored)], row) for row in other.summary.measured]
        if found := around_the_runs(first.summary.result, other.summary.result, pairs):
            headers = ["What", first_name, name]
            yield Table("What differs between the runs", headers, "lll", list(map(list, found)))


def _under_test(question: Question) -> set[str]:
    """One result may try more values on these axes than another, and still be comparable."""
    return {"mode", "batch"} if question.axis == "mode" else {question.axis or ""}


def _are_alike(one: Question, other: Question) -> bool:
    rows, under_test = one.summary.measured, _under_test(one)
    if one.axis != other.axis or not rows or any(row.remarks_of(Kind.DISAGREE) for row in rows):
        return False
    return all(
        any(not mismatches(row.columns, theirs.columns, under_test) for row in rows)
        for theirs in other.summary.measured
    )


def _unmeasured(runs: Mapping[str, Question]) -> Iterator[Finding]:
    """A value cannot win where it has no rate."""
    axis = next(iter(runs.values())).axis or "mode"
    every = values_of(axis, [row for each in runs.values() for row in each.summary.measured])
    for name, question in runs.items():
        own = values_of(axis, question.summary.measured)
        if absent := [AXES[axis].label(value) for value in every if value not in own]:
            yield caveat("not-measured", f"{name} has no rate for {joined(absent)}.")
