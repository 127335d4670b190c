"""What a run measured, in words: for its title, and for how far its answer holds."""

import math
from collections.abc import Sequence

from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.summary import Summary
from mdsbench.analysis.words import counted, joined, number
from mdsbench.model.axes import AXES, array_size
from mdsbench.model.writes import NOT_NEEDED

_FAR_SLOWER = 0.8
_MOST_NAMED, _MOST_VALUES = 4, 5
_READS = {
    "raw": "one {size} array",
    "math": "arithmetic on one {size} array",
    "indirect": "one {size} array behind references",
    "ptdata": "one {size} array from a PTDATA stand-in",
    "segmented": "one {size} array in segments",
    "segments": "one signal in small segments",
    "nested": "one {size} array in nested records",
    "small": "one small signal",
    "nodes": "small signals of one shot",
    "newest": "the newest",
    "shots": "small signals of many shots",
}


def values_of(axis: str, rows: Sequence[Row]) -> list[object]:
    """The values that the rows have on an axis, in the order in which they come."""
    return list(dict.fromkeys(getattr(row.case, axis) for row in rows))


def subject_of(summary: Summary) -> str:
    """How a title starts, as in "Reading one 8 MB array from mds1"."""
    servers = values_of("server", summary.rows)
    verb, way = ("Writing", "on") if summary.has_writers else ("Reading", "from")
    where = f" {way} {servers[0]}" if len(servers) == 1 and servers[0] else ""
    return f"{verb} {work_of(summary)}{where}"


def values_in_words(summary: Summary, axis: str | None) -> str:
    """What a run varied, as in "thin against distributed". With no axis, it names the mode."""
    rows = [row for row in summary.rows if row.record.skipped != NOT_NEEDED]
    if axis == "workload":  # The subject has named them.
        return ""
    if axis == "clients":
        counts = sorted(row.case.clients for row in rows)
        return f"{counts[0]:,} to {counts[-1]:,} {'readers' if summary.has_writers else 'clients'}"
    names = list(dict.fromkeys(row.label(axis or "mode") for row in rows))
    if axis and len(names) > _MOST_VALUES:
        return f"{len(names)} values of {AXES[axis].flag}"
    return " against ".join(names) if axis and len(names) == 2 else joined(names)


def scope_of(summary: Summary) -> str:
    """One sentence on what the figures hold for."""
    result, best = summary.result, summary.fastest
    if best is None:
        return ""
    stand_in = ", with the built-in engine" if result.engine == "builtin" else ""
    if not result.plan.signals:
        links = values_of("link", summary.rows)
        where = " with no network" if result.testbed == "loopback" and not result.has_links else ""
        if result.has_links and len(links) == 1:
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


def work_of(summary: Summary) -> str:
    """What was read or written, as in "one 8 MB array" or "6 signals of 12 shots"."""
    writing = [row.case for row in summary.rows if row.case.writers]
    if not writing:
        return _what_was_read(summary)
    sizes = sorted({case.write_size for case in writing})
    size = " to ".join(dict.fromkeys(map(array_size, (sizes[0], sizes[-1]))))
    written = f"{size} {joined(list(dict.fromkeys(case.label('write') for case in writing)))}"
    readers = summary.readers
    return f"{written} beside reads of {_what_was_read(readers)}" if readers.rows else written


def _what_was_read(summary: Summary) -> str:
    plan, rows = summary.result.plan, summary.rows
    if plan.replay:
        parts = {min(row.case.requests or math.inf, plan.replay.requests) for row in rows}
        first = f"the first {min(parts):,} of " if max(parts) < plan.replay.requests else ""
        return f"{first}{counted(plan.replay.requests, 'recorded request')}"
    if plan.signals:
        return f"{counted(len(plan.signals), 'signal')} of {counted(len(plan.shots), 'shot')}"
    kinds = list(dict.fromkeys(row.case.workload for row in rows))
    sizes = [row for row in rows if "samples" not in row.record.work.unaffected_by]
    size = " or ".join(dict.fromkeys(row.case.label("samples") for row in sizes))
    if len(values_of("samples", sizes)) <= 2:
        if len(kinds) == 1:
            return _READS.get(kinds[0], "the workload {kind}").format(size=size, kind=kinds[0])
        if all("{size}" in _READS.get(kind, "") for kind in kinds):
            return f"one {size} array"
    return f"test data ({', '.join(kinds)})" if len(kinds) <= _MOST_NAMED else "test data"
