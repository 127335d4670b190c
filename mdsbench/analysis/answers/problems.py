"""What went wrong in a run, and what else a reader must know before acting on its answer."""

from collections import defaultdict
from collections.abc import Iterator

from mdsbench.analysis.answers.findings import Finding, Topic
from mdsbench.analysis.figures.budget import what_is_needed
from mdsbench.analysis.figures.missing import missing_in_every_shot
from mdsbench.analysis.figures.remarks.remark import HELD_BACK, Kind
from mdsbench.analysis.figures.replay import what_was_left_out
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.judge.verdicts import Outcome
from mdsbench.analysis.summary import Summary
from mdsbench.analysis.words import counted, joined, number, ranges
from mdsbench.model.writes import NOT_NEEDED

MISSING_EVERYWHERE, DISAGREE, BAD_SHOTS = "missing-everywhere", "disagree", "bad-shots"
FAILED, SKIPPED, MISSING_DATA = "failed", "skipped", "missing-data"
_STATUSES = {FAILED: "{} failed", SKIPPED: "{} did not run"}
_ALARMS = {
    Kind.ERRORS: ("errors", "Some reads failed in {}"),
    Kind.DROPPED: ("dropped", "A connection was dropped in {}"),
    Kind.DRIFT: ("drift", "{} slowed as time went on"),
    Kind.LEAK: ("leak", "Memory or descriptors kept growing in {}"),
    Kind.FELL_BEHIND: ("fell-behind", "{} fell behind the offered rate"),
    Kind.SLOW_HOST: ("slow-host", "A client host was slow in {}"),
    Kind.STARVED: ("starved", "A client was starved in {}"),
    Kind.DISAGREE: (DISAGREE, "Do not act on these figures, since values disagree in {}"),
}
_NOTEWORTHY = Kind.NOTE | Kind.RESIZED | Kind.BUSY_CLIENTS | Kind.BUSY_MACHINE | HELD_BACK
"""The other kinds of remark are told by a problem, by a verdict or by a table."""


def problems_in(summary: Summary) -> Iterator[Finding]:
    result = summary.result
    if claim := missing_in_every_shot(result):
        yield Finding(Topic.PROBLEM, MISSING_EVERYWHERE, claim)
    if not result.finished:
        claim = "This run was cut short. The figures are from the rounds that it finished."
        remedy = f"{what_is_needed(result)}." if result.needed_s else ""
        yield Finding(Topic.PROBLEM, "cut-short", claim, remedy=remedy)
    if result.bad_shots:
        yield _bad_shots(result.bad_shots)
    rows = [row for row in summary.rows if row.record.skipped != NOT_NEEDED]
    for status, claim in _STATUSES.items():
        if found := [(r, r.figures.reason or "") for r in rows if r.figures.status == status]:
            is_cut = all(row.record.cut for row, _ in found)
            yield _problem(summary, status, "{} finished no round" if is_cut else claim, found)
    for kind, (code, claim) in _ALARMS.items():
        if remarks := [(row, remark) for row in rows for remark in row.remarks_of(kind)]:
            remedies = dict.fromkeys(f"{each.remedy}." for _, each in remarks if each.remedy)
            found = [(row, remark.detail) for row, remark in remarks]
            yield _problem(summary, code, claim, found, " ".join(remedies))


def caveats_of(summary: Summary) -> Iterator[Finding]:
    yield from _interrupted_passes(summary)
    if summary.result.plan.replay:
        yield from (caveat("left-out", text) for text in what_was_left_out(summary.result.plan))
    else:
        yield from _missing_data(summary)
    yield from _remarks(summary)


def caveat(code: str, claim: str, *rows: Row) -> Finding:
    return Finding(Topic.CAVEAT, code, claim, rows=rows)


def _bad_shots(bad: dict[int, str]) -> Finding:
    evidence = [f"Shot {shot}: {bad[shot].rstrip('.')}." for shot in sorted(bad)]
    first, what = min(bad), bad[min(bad)].rstrip(".")
    claim = f"Shot {first} is bad, and is left out of every rate: {what}."
    if evidence[1:]:
        shots = ranges(bad, most=len(bad))
        claim = f"Shots {shots} are bad, and are left out of every rate. In {first}: {what}."
    remedy = "Mend it, or leave it out of --shots."
    return Finding(Topic.PROBLEM, BAD_SHOTS, claim, evidence if evidence[1:] else (), remedy)


def _problem(
    summary: Summary, code: str, claim: str, found: list[tuple[Row, str]], remedy: str = ""
) -> Finding:
    """`found` has each case with what happened to it, and `claim` has a gap for their number."""
    cases = defaultdict(list)
    for row, what in found:
        cases[what.rstrip(".")].append(row.case)
    evidence = [f"In {summary.labels.of_all(alike)}: {what}." for what, alike in cases.items()]
    rows = list(dict.fromkeys(row for row, _ in found))
    claim = f"{claim.format(counted(len(rows), 'case'))}. {evidence[0]}"
    return Finding(Topic.PROBLEM, code, claim, evidence, remedy, rows)


def _interrupted_passes(summary: Summary) -> Iterator[Finding]:
    for row in summary.rows:
        if (read := row.figures.unfinished_shots_read) is not None:
            rate = row.figures.unfinished_mb_s
            claim = (
                f"The interrupted pass, which is in no comparison ({summary.labels.of(row.case)}), "
                f"read {counted(read, 'shot')}{f' at {number(rate)} MB/s' if rate else ''} "
                f"and has {row.figures.unfinished_shots_left:,} to go."
            )
            yield caveat("interrupted-pass", claim, row)


def _missing_data(summary: Summary) -> Iterator[Finding]:
    figures = next((row.figures for row in summary.readers.rows if row.is_ok), None)
    parts = []
    if figures and figures.missing_shots:
        parts.append(f"{counted(figures.missing_shots, 'shot')} that would not open")
    if figures and figures.missing_reads:
        parts.append(f"{counted(figures.missing_reads, 'read')} that found no value")
    if parts:
        yield caveat(MISSING_DATA, f"The job has {joined(parts)}.")


def _remarks(summary: Summary) -> Iterator[Finding]:
    """Remarks that are alike stand once, in the words of the first."""
    # A comparison's finding already gives the remark that kept it from a verdict.
    told = {
        (row, remark)
        for each in summary.comparisons
        for row in each.sides
        for remark in row.remarks
        if remark.untested == each.axis
        or (each.outcome is Outcome.OBSTRUCTED and remark.blocks_verdict)
    }
    rows: dict[str, list[Row]] = defaultdict(list)
    details: dict[str, str] = {}
    for row in summary.rows:
        for remark in row.remarks_of(_NOTEWORTHY):
            if remark.short and (row, remark) not in told:
                rows[details.setdefault(remark.short, remark.detail)].append(row)
    for detail, alike in rows.items():
        names = summary.labels.of_all([row.case for row in alike])
        yield caveat("remark", f"In {names}: {detail}.", *alike)
