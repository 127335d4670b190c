"""What a result shows, as statements with their evidence and remedy. Every format gives these."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum

from mdsbench.analysis.answers.writers import deadline_verdicts
from mdsbench.analysis.figures import endurance
from mdsbench.analysis.figures.limits.bottleneck import LIMITS, Limit
from mdsbench.analysis.figures.missing import missing_in_every_shot
from mdsbench.analysis.figures.remarks.remark import Kind, Remark
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.judge.verdicts import Comparison, Outcome, obstacle_in
from mdsbench.analysis.questions.scaling import Curve, curves, settings_compared
from mdsbench.analysis.questions.upgrade import faults_in_words, standings, verdict_on
from mdsbench.analysis.summary import Summary
from mdsbench.analysis.words import Labels, a_few, counted, number, ranges
from mdsbench.model.writes import NOT_NEEDED


class Topic(Enum):
    PROBLEM = "What went wrong"
    DEADLINE = "Whether the writers were in time"
    UPGRADE = "Whether the upgrade is slower"
    MODE = "Which mode is faster"
    SETTING = "Which settings mattered"
    RATE = "What was measured"
    ACROSS = "Across the cases"
    LIMIT = "What set the limit"


@dataclass(frozen=True)
class Finding:
    topic: Topic
    code: str
    """Names the kind of finding for programs. Unlike the sentences, it never changes."""
    claim: str
    evidence: Sequence[str] = ()
    remedy: str = ""
    rows: Sequence[Row] = ()
    """The cases that it is about."""


MISSING_EVERYWHERE = "missing-everywhere"
_MOST_NAMED = 3
_STATUSES = {
    "failed": "{} failed.",
    "skipped": "{} did not run.",
}
_ALARMS = {
    Kind.ERRORS: ("errors", "Some reads failed in {}."),
    Kind.DROPPED: ("dropped", "A connection was dropped in {}."),
    Kind.DRIFT: ("drift", "{} slowed as time went on."),
    Kind.LEAK: ("leak", "Memory or descriptors kept growing in {}."),
    Kind.FELL_BEHIND: ("fell-behind", "{} fell behind the offered rate."),
    Kind.SLOW_HOST: ("slow-host", "A client host was slow in {}."),
    Kind.STARVED: ("starved", "A client was starved in {}."),
    Kind.DISAGREE: ("disagree", "In {}, values disagree."),
}


def findings_of(summary: Summary) -> list[Finding]:
    """The findings in the order of their topics."""
    modes = [each for each in summary.comparisons if each.axis == "mode"]
    return [
        *_faults_of_pairs(summary),
        *_faults_of_the_run(summary),
        *_cases_without_rates(summary),
        *_alarms(summary),
        *_deadlines(summary),
        *_upgrade(summary),
        *_verdicts(Topic.MODE, modes, summary.labels),
        *_verdicts(Topic.SETTING, settings_compared(summary), summary.labels),
        *_rates(summary),
        *_agreement(summary),
        *_scaling(summary),
        *_steadiness(summary),
        *_limits(summary),
    ]


def _faults_of_pairs(summary: Summary) -> Iterator[Finding]:
    for pair in summary.pairs:
        for code, are_values in (("other-values", True), ("incompatible", False)):
            if faults := [each for each in pair.faults if each.is_about_values == are_values]:
                evidence = [f"{each.task}: {each.what.rstrip('.')}." for each in faults]
                rows = [pair.rows[each.task] for each in faults]
                yield Finding(
                    Topic.PROBLEM, code, f"{faults_in_words(pair, faults)}.", evidence, rows=rows
                )


def _upgrade(summary: Summary) -> Iterator[Finding]:
    for each in reversed(standings(summary)):
        rows = list(each.pair.rows.values())
        yield Finding(Topic.UPGRADE, each.grade.value, verdict_on(each), rows=rows)


def _faults_of_the_run(summary: Summary) -> Iterator[Finding]:
    result = summary.result
    if claim := missing_in_every_shot(result):
        yield Finding(Topic.PROBLEM, MISSING_EVERYWHERE, claim)
    if not result.finished:
        claim = "This run was cut short. The figures are from the rounds that it finished."
        yield Finding(Topic.PROBLEM, "cut-short", claim)
    if bad := result.bad_shots:
        first = min(bad)
        what = bad[first].rstrip(".")
        if len(bad) == 1:
            claim = f"Shot {first} is bad, and is left out of every rate: {what}."
        else:
            shots = ranges(bad, most=len(bad))
            claim = f"Shots {shots} are bad, and are left out of every rate. In {first}: {what}."
        evidence = [f"Shot {shot}: {bad[shot].rstrip('.')}." for shot in sorted(bad)]
        remedy = "Restore the files of a bad shot from a backup, or leave it out of --shots."
        yield Finding(Topic.PROBLEM, "bad-shots", claim, evidence if len(bad) > 1 else (), remedy)


def _cases_without_rates(summary: Summary) -> Iterator[Finding]:
    for status, claim in _STATUSES.items():
        rows = [row for row in summary.rows if row.record.skipped != NOT_NEEDED]
        found = [(row, row.figures.reason or "") for row in rows if row.figures.status == status]
        if found:
            yield _problem(status, claim, found, summary.labels)


def _alarms(summary: Summary) -> Iterator[Finding]:
    for kind, (code, claim) in _ALARMS.items():
        remarks: list[tuple[Row, Remark]] = [
            (row, remark) for row in summary.rows for remark in row.remarks_of(kind)
        ]
        if remarks:
            remedies = dict.fromkeys(f"{each.remedy}." for _, each in remarks if each.remedy)
            found = [(row, remark.detail) for row, remark in remarks]
            yield _problem(code, claim, found, summary.labels, " ".join(remedies))


def _problem(
    code: str, claim: str, found: list[tuple[Row, str]], labels: Labels, remedy: str = ""
) -> Finding:
    """`found` has each case with what happened to it, and `claim` has a gap for their number."""
    names: dict[str, list[str]] = defaultdict(list)
    for row, what in found:
        names[what.rstrip(".")].append(labels.of(row.case))
    evidence = [f"{a_few(cases, _MOST_NAMED, '; ')}: {what}." for what, cases in names.items()]
    rows = list(dict.fromkeys(row for row, _ in found))
    claim = claim.format(counted(len(rows), "case"))
    return Finding(Topic.PROBLEM, code, claim, evidence, remedy, rows)


def _deadlines(summary: Summary) -> Iterator[Finding]:
    for ladder, claim in deadline_verdicts(summary):
        code = "late-writes" if ladder.rejected else "in-time"
        yield Finding(Topic.DEADLINE, code, claim, rows=ladder.rows)


def _verdicts(topic: Topic, comparisons: list[Comparison], labels: Labels) -> Iterator[Finding]:
    """One finding for each pair of values and each way that it came out, with winners first."""
    contests: dict[frozenset[str], list[Comparison]] = defaultdict(list)
    for each in comparisons:
        contests[frozenset(_sides(each))].append(each)
    for contest in contests.values():
        groups: dict[tuple[Outcome, tuple[str, ...], str], list[Comparison]] = defaultdict(list)
        for each in sorted(contest, key=lambda each: each.winner is None):
            outcome = Outcome.FASTER if each.winner else each.outcome
            groups[outcome, _sides(each), each.verdict].append(each)
        for (outcome, _, _), alike in groups.items():
            alike.sort(key=lambda each: -_ratio(each)[0])
            where = f" in {len(alike)} of {len(contest)} comparisons" if len(contest) > 1 else ""
            evidence = [_evidence(each, labels) for each in alike]
            rows = list(dict.fromkeys(row for each in alike for row in _ordered(each)))
            yield Finding(topic, outcome.code, _claim(alike, where), evidence, rows=rows)


def _ordered(comparison: Comparison) -> tuple[Row, Row]:
    """The two cases, with the winner first, or else the one that was tried."""
    if comparison.outcome is Outcome.SLOWER:
        return comparison.base, comparison.other
    return comparison.other, comparison.base


def _sides(comparison: Comparison) -> tuple[str, ...]:
    return tuple(row.record.label(comparison.axis) for row in _ordered(comparison))


def _ratio(comparison: Comparison) -> list[float]:
    """The first side's rate over the second's, followed by the interval's ends if it has any."""
    ratio = comparison.ratio
    power = -1 if comparison.outcome is Outcome.SLOWER else 1
    return [ratio.value**power, *sorted(end**power for end in (ratio.low, ratio.high) if end)]


def _claim(alike: list[Comparison], where: str) -> str:
    (first, second), example = _sides(alike[0]), alike[0]
    if example.winner:
        gains = dict.fromkeys(number(_ratio(each)[0]) for each in (alike[-1], alike[0]))
        return f"{first} was {' to '.join(gains)} times as fast as {second}{where}."
    if example.outcome is Outcome.NO_DIFFERENCE:
        bound = min(alike, key=lambda each: each.ratio.low or 0).bound
        return f"{first} and {second} showed no clear difference{where}: {first} is {bound}."
    if example.outcome is Outcome.WITHIN:
        return f"{first} and {second} were within 5% of each other{where}."
    if example.outcome is Outcome.NOT_TESTED:
        return f"{first} against {second} was not tested{where}."
    why = example.reason if example.outcome is Outcome.ONE_ROUND else example.verdict
    return f"{first} against {second} has no verdict{where}: {why}."


def _evidence(comparison: Comparison, labels: Labels) -> str:
    # The claim has named both values, so this names only what the two cases have in common.
    name = labels.of(comparison.other.case, leaving_out=comparison.axis)
    if comparison.other.record.work.stand_in:
        name += " (a stand-in)"
    if comparison.outcome is Outcome.NOT_TESTED:
        return f"{name}: {comparison.reason}."
    ratio, *ends = map(number, _ratio(comparison))
    rates = " against ".join(number(row.figures.mb_s_total) for row in _ordered(comparison))
    interval = f" (95% interval {' to '.join(ends)})" if ends else ""
    return f"{name}: {rates} MB/s, ratio {ratio}{interval}."


def _rates(summary: Summary) -> Iterator[Finding]:
    """A run that compares nothing is told by its rates."""
    rows = [row for row in summary.rows if row.is_ok]
    rows = [row for row in rows if row.case.clients] or rows
    if summary.comparisons or not rows:
        return
    rows.sort(key=lambda row: -(row.figures.mb_s_total or 0))
    lines = [
        f"{summary.labels.of(row.case)}: {number(row.figures.mb_s_total)} MB/s in all, "
        f"at {number(row.figures.reads_per_s)} {'reads' if row.case.clients else 'writes'}/s."
        for row in rows
    ]
    claim = f"The fastest of {len(rows)} cases was {lines[0]}" if len(rows) > 1 else lines[0]
    yield Finding(Topic.RATE, "rates", claim, lines[1:], rows=rows)


def _agreement(summary: Summary) -> Iterator[Finding]:
    rows = [row for row in summary.rows if row.is_ok and row.record.work.is_pass]
    modes = dict.fromkeys(row.case.mode for row in rows)
    if len(modes) == 1:
        claim = "Only one mode ran, so its values were checked against no other."
        yield Finding(Topic.ACROSS, "unchecked", claim, rows=rows)
    elif rows and not any(row.remarks_of(Kind.DISAGREE) for row in rows):
        claim = f"The modes agree on every value: {', '.join(modes)}."
        yield Finding(Topic.ACROSS, "agree", claim, rows=rows)


def _scaling(summary: Summary) -> Iterator[Finding]:
    labels = Labels([row.record for row in summary.rows], ignoring="clients")
    for curve in curves(summary):
        if any(row.record.rounds for row in curve.rows):
            claim = f"{labels.of(curve.rows[0].case)}: {_knee(curve)}; {_failure(curve)}."
            yield Finding(Topic.ACROSS, "scaling", claim, rows=curve.rows)


def _knee(curve: Curve) -> str:
    if (knee := curve.knee) is None:
        return "no number of clients was measured"
    level = f"{knee.record.label('clients')} and {number(knee.figures.reads_per_s)} reads/s"
    if knee is curve.measured[-1]:
        return f"still scaling at {level}"
    if limit := obstacle_in(*curve.measured[curve.measured.index(knee) :]):
        return f"the knee is at {level} ({limit.short}, not by the server alone)"
    return f"the knee is at {level}"


def _failure(curve: Curve) -> str:
    if (row := curve.first_failure) is None:
        return f"no read fails up to {curve.measured[-1].record.label('clients')}"
    return f"reads first fail at {row.record.label('clients')}"


def _steadiness(summary: Summary) -> Iterator[Finding]:
    steady = [
        row
        for row in summary.rows
        if row.is_ok and any(map(endurance.is_long, row.record.rounds))
        if not row.remarks_of(Kind.DRIFT | Kind.LEAK)
    ]
    if steady:
        names = summary.labels.of_all([row.case for row in steady])
        claim = f"{names}: no drift and no leak was seen."
        yield Finding(Topic.ACROSS, "steady", claim, rows=steady)


def _limits(summary: Summary) -> Iterator[Finding]:
    limited: dict[Limit, list[Row]] = defaultdict(list)
    for row in summary.rows:
        if row.diagnosis.limit:
            limited[row.diagnosis.limit].append(row)
    for limit in sorted(limited, key=lambda each: (each is Limit.UNCLEAR, -len(limited[each]))):
        rows = limited[limit]
        cases = counted(len(rows), "case")
        if limit is Limit.UNCLEAR:
            claim = f"No single limit was clear in {cases}."
        else:
            claim = f"{LIMITS[limit][0].upper()}{LIMITS[limit][1:]} limited {cases}."
        evidence = [f"{summary.labels.of(row.case)}: {row.diagnosis.evidence}." for row in rows]
        yield Finding(Topic.LIMIT, limit.value, claim, evidence, rows=rows)
