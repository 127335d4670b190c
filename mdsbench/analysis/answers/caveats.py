"""What a reader must know before acting on an answer, and how far the answer holds."""

from collections import defaultdict
from collections.abc import Iterator

from mdsbench.analysis.answers.findings import Finding, Topic
from mdsbench.analysis.answers.question import values_of, work_of
from mdsbench.analysis.figures.budget import what_is_needed
from mdsbench.analysis.figures.remarks.remark import HELD_BACK, Kind
from mdsbench.analysis.figures.replay import what_was_left_out
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.summary import Summary
from mdsbench.analysis.words import counted, joined, number
from mdsbench.model.axes import Case
from mdsbench.model.questions import why_no_versions

_NOTEWORTHY = Kind.NOTE | Kind.BUSY_CLIENTS | HELD_BACK
"""The other kinds of remark are told by a finding, by the verdict or by the table."""
_FAR_SLOWER = 0.8


def caveats_of(summary: Summary, findings: list[Finding], said: str) -> list[str]:
    """`said` is the answer so far, which needs no repeating."""
    problems = list(_problems(summary, findings, said))
    if reason := why_no_versions(summary.result.plan):
        problems.append(f"{reason}.")
    gaps = (
        what_was_left_out(summary.result.plan) if summary.result.plan.replay else _missing(summary)
    )
    return [*problems, *_unfinished(summary), *gaps, *_remarks(summary, said)]


def scope_of(summary: Summary, best: Row | None) -> str:
    """One sentence on what the figures hold for."""
    result = summary.result
    if best is None:
        return ""
    stand_in = ", with the built-in engine" if result.engine == "builtin" else ""
    if not result.plan.signals:
        links = values_of("link", summary.rows)
        where = " with no network" if result.testbed == "loopback" else ""
        if result.testbed == "lab" and len(links) == 1:
            where = " on an unlimited link" if links == ["none"] else f" at {links[0]}"
            if len(values_of("loss", summary.rows)) == 1 and best.case.loss_share:
                where += f" and {best.case.label('loss')}"
        return f"This holds for {work_of(summary)}{where}{stand_in}."
    first, later = best.figures.first_pass_mb_s, best.figures.mb_s_total
    if first and later and first < _FAR_SLOWER * later and not result.plan.settings.before_round:
        return (
            f"This holds for shots that were read before{stand_in}: on first reading, "
            f"{summary.labels.of(best.case)} made {number(first)} MB/s, not {number(later)}."
        )
    return "This holds for the built-in engine, which stands in for MDSplus." if stand_in else ""


def _problems(summary: Summary, findings: list[Finding], said: str) -> Iterator[str]:
    blamed = {pair.rows[fault.task] for pair in summary.pairs for fault in pair.faults}
    for each in findings:
        if each.topic is not Topic.PROBLEM or each.claim.rstrip(".") in said:
            continue
        if each.code in ("failed", "skipped") and blamed.issuperset(each.rows):
            continue  # These cases are told with their pair of versions.
        if each.code == "skipped" and not any(row.record.skipped for row in each.rows):
            continue  # The run was cut short, which is a caveat of its own.
        example = [] if each.code == "bad-shots" else each.evidence[:1]
        if len(each.evidence) > 1 and example:
            example = [*example, "--details has the rest."]
        if not (each.rows and each.rows[0].figures.reason and each.rows[0].figures.reason in said):
            yield " ".join(filter(None, [each.claim, *example, each.remedy]))


def _unfinished(summary: Summary) -> Iterator[str]:
    if summary.result.needed_s and summary.result.plan.name != "advice":
        yield f"{what_is_needed(summary.result)}."
    for row in summary.rows:
        if (read := row.figures.unfinished_shots_read) is not None:
            rate = row.figures.unfinished_mb_s
            yield (
                f"The interrupted pass, which is in no comparison ({summary.labels.of(row.case)}), "
                f"read {counted(read, 'shot')}{f' at {number(rate)} MB/s' if rate else ''} "
                f"and has {row.figures.unfinished_shots_left:,} to go."
            )


def _missing(summary: Summary) -> Iterator[str]:
    figures = next((row.figures for row in summary.of_readers.rows if row.is_ok), None)
    parts = []
    if figures and figures.missing_shots:
        parts.append(f"{counted(figures.missing_shots, 'shot')} that would not open")
    if figures and figures.missing_reads:
        parts.append(f"{counted(figures.missing_reads, 'read')} that found no value")
    if parts:
        yield f"The job has {joined(parts)}; --details lists what is missing."


def _remarks(summary: Summary, said: str) -> Iterator[str]:
    """Remarks that are alike stand once, in the words of the first."""
    cases: dict[str, list[Case]] = defaultdict(list)
    details: dict[str, str] = {}
    compared = {(row, c.axis) for c in summary.comparisons for row in (c.base, c.other)}
    for row in summary.rows:
        for remark in row.remarks_of(_NOTEWORTHY):
            if (
                remark.short
                and remark.detail not in said
                and (row, remark.untested) not in compared
            ):
                cases[details.setdefault(remark.short, remark.detail)].append(row.case)
    for detail, its_cases in cases.items():
        yield f"In {summary.labels.of_all(its_cases)}: {detail}."
