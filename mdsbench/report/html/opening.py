"""The findings that open the page, for a reader who did not make the run."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mdsbench.analysis.bottleneck import UNCLEAR
from mdsbench.analysis.remark import Kind
from mdsbench.analysis.summary import (
    NO_DIFFERENCE,
    NOT_TESTED,
    ONE_ROUND,
    Comparison,
    Row,
    Summary,
    setting,
)
from mdsbench.report.findings import findings
from mdsbench.report.html.setting_chart import settings_compared
from mdsbench.report.words import CUT_SHORT, Labels, counted, number

_MOST_DETAILS, _MOST_NAMED = 6, 3
_STATUSES = {"failed": "{} failed, and a failed case has no rates.", "skipped": "{} did not run."}
_ALARMS = {
    Kind.ERRORS: "Some reads failed in {}.",
    Kind.DRIFT: "{} slowed as time went on.",
    Kind.LEAK: "Memory or descriptors kept growing in {}.",
    Kind.FELL_BEHIND: "{} fell behind the offered rate.",
    Kind.SLOW_HOST: "A client host was slow in {}.",
    Kind.DISAGREE: "In {}, values disagree.",
}
_LIMITS = {
    "network": "The network",
    "tcp-window": "TCP's buffers",
    "round-trips": "Round trips",
    "server-cpu": "The server's CPU",
    "client-cpu": "The clients' CPU",
    "shared-cpu": "The CPUs that server and clients share",
    "disk": "The disk",
}


@dataclass(frozen=True)
class Finding:
    claim: str
    details: Sequence[str] = ()


@dataclass(frozen=True)
class Topic:
    title: str
    findings: list[Finding]
    alarming: bool = False


def topics(summary: Summary, labels: Labels) -> list[Topic]:
    modes = [each for each in summary.comparisons if each.axis == "mode"]
    settings = settings_compared(summary)
    every = [
        Topic("What went wrong", list(_problems(summary, labels)), alarming=True),
        Topic("Which mode is faster", list(_verdicts(modes, labels))),
        Topic("Which settings mattered", list(_verdicts(settings, labels))),
        Topic("What was measured", [] if summary.comparisons else _rates(summary, labels)),
        Topic("Across the cases", [Finding(text) for text in findings(summary, labels)]),
        Topic("What set the limit", list(_bottlenecks(summary, labels))),
    ]
    return [topic for topic in every if topic.findings]


def _problems(summary: Summary, labels: Labels) -> Iterator[Finding]:
    if not summary.result.finished:
        yield Finding(CUT_SHORT)
    claims: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in summary.rows:
        if row.figures.status != "ok":
            claims[_STATUSES[row.figures.status]][row.figures.reason or ""].append(row)
        for remark in row.remarks:
            if remark.kind in _ALARMS:
                claims[_ALARMS[remark.kind]][remark.detail].append(row)
    for claim, reasons in sorted(claims.items(), key=lambda each: each[0] != _STATUSES["failed"]):
        cases = counted(len({row for rows in reasons.values() for row in rows}), "case")
        lines = [f"{_named(rows, labels)}: {why.rstrip('.')}." for why, rows in reasons.items()]
        yield Finding(claim.format(cases), _few(lines))


def _verdicts(comparisons: list[Comparison], labels: Labels) -> Iterator[Finding]:
    """One finding for each pair of values and each way that it came out, winners first."""
    contests: dict[frozenset[str], list[Comparison]] = defaultdict(list)
    for each in comparisons:
        contests[frozenset(_sides(each))].append(each)
    for contest in contests.values():
        outcomes: dict[str, list[Comparison]] = defaultdict(list)
        for each in sorted(contest, key=lambda each: each.winner is None):
            outcomes[each.verdict].append(each)
        for alike in outcomes.values():
            alike.sort(key=lambda each: -_ratio(each)[0])
            where = f" in {len(alike)} of {len(contest)} comparisons" * (len(contest) > 1)
            details = [_detail(each, labels) for each in alike]
            most = _MOST_DETAILS if alike[0].winner else _MOST_NAMED
            yield Finding(_claim(alike, where), _few(details, most))


def _sides(comparison: Comparison) -> tuple[str, str]:
    first, second = (setting(comparison.axis, row.case) for row in _ordered(comparison))
    return first, second


def _ordered(comparison: Comparison) -> tuple[Row, Row]:
    """The winner first, or else the case that was tried."""
    if comparison.winner is comparison.base:
        return comparison.base, comparison.other
    return comparison.other, comparison.base


def _ratio(comparison: Comparison) -> list[float]:
    """The first side's over the second's, and then the interval's ends if it has any."""
    ratio = comparison.ratio
    power = -1 if comparison.winner is comparison.base else 1
    return [ratio.value**power, *sorted(end**power for end in (ratio.low, ratio.high) if end)]


def _claim(alike: list[Comparison], where: str) -> str:
    (first, second), verdict = _sides(alike[0]), alike[0].verdict
    if alike[0].winner:
        gains = dict.fromkeys(number(_ratio(each)[0]) for each in (alike[-1], alike[0]))
        return f"{first} was {' to '.join(gains)} times as fast as {second}{where}."
    if verdict == NO_DIFFERENCE:
        return f"{first} and {second} showed no clear difference{where}."
    if verdict == NOT_TESTED:
        return f"{first} against {second} was not tested{where}."
    why = "one round cannot tell a difference from noise" if verdict == ONE_ROUND else verdict
    return f"{first} against {second} has no verdict{where}: {why}."


def _detail(comparison: Comparison, labels: Labels) -> str:
    rows, case = _ordered(comparison), comparison.other.case
    # The claim has named both values, so this names only what the two cases have in common.
    common = [w for w in labels.of(case).split(", ") if w != setting(comparison.axis, case)]
    name = ", ".join(common) or case.workload
    name += " (a stand-in)" * (case.workload == "ptdata")
    if comparison.verdict == NOT_TESTED:
        reasons = (r.detail for row in rows for r in row.remarks if r.untested == comparison.axis)
        return f"{name}: {next(filter(None, reasons), 'the setting was not seen in effect')}."
    ratio, *ends = map(number, _ratio(comparison))
    rates = " against ".join(number(row.figures.mb_s_total) for row in rows)
    interval = f" (95% interval {' to '.join(ends)})" if ends else ""
    return f"{name}: {rates} MB/s, ratio {ratio}{interval}."


def _rates(summary: Summary, labels: Labels) -> list[Finding]:
    """For a run that compares nothing."""
    rows = [row for row in summary.rows if row.figures.mb_s_total]
    rows.sort(key=lambda row: -(row.figures.mb_s_total or 0))
    lines = [
        f"{labels.of(row.case)}: {number(row.figures.mb_s_total)} MB/s in all, "
        f"at {number(row.figures.reads_per_s)} reads/s."
        for row in rows
    ]
    return [Finding(f"{counted(len(rows), 'case')} gave figures.", _few(lines))] if rows else []


def _bottlenecks(summary: Summary, labels: Labels) -> Iterator[Finding]:
    limited: dict[str, list[Row]] = defaultdict(list)
    for row in summary.rows:
        if row.diagnosis.bottleneck:
            limited[row.diagnosis.bottleneck].append(row)
    for name, rows in sorted(limited.items(), key=lambda p: (p[0] == UNCLEAR, -len(p[1]))):
        cases = counted(len(rows), "case")
        claim = (
            f"No single limit was clear in {cases}."
            if name == UNCLEAR
            else f"{_LIMITS.get(name, name)} limited {cases}."
        )
        lines = [f"{labels.of(row.case)}: {row.diagnosis.evidence}." for row in rows]
        yield Finding(claim, _few(lines, _MOST_NAMED))


def _named(rows: list[Row], labels: Labels) -> str:
    more = f" and {len(rows) - _MOST_NAMED} more" * (len(rows) > _MOST_NAMED)
    return "; ".join(labels.of(row.case) for row in rows[:_MOST_NAMED]) + more


def _few(lines: list[str], most: int = _MOST_DETAILS) -> list[str]:
    if len(lines) <= most + 1:
        return lines
    return [*lines[:most], f"{len(lines) - most} more are in the tables and notes below."]
