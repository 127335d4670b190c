"""What a run asked: the axis that it is about, and a title that says what it measured."""

import math
from collections import defaultdict
from collections.abc import Sequence

from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.questions.distance import is_about_distance
from mdsbench.analysis.questions.scaling import curves
from mdsbench.analysis.questions.study import is_the_study
from mdsbench.analysis.summary import Summary
from mdsbench.analysis.words import counted, joined
from mdsbench.model.axes import AXES, array_size
from mdsbench.model.questions import compared_axes
from mdsbench.model.writes import NOT_NEEDED

_MOST_NAMED, _MOST_VALUES = 4, 5
_READS = {
    "raw": "one {size} array",
    "math": "arithmetic on one {size} array",
    "indirect": "one {size} array behind references",
    "ptdata": "one {size} array from a PTDATA stand-in",
    "segmented": "one {size} array in segments",
    "nested": "one {size} array in nested records",
    "small": "one small signal",
    "nodes": "small signals of one shot",
    "newest": "the newest",
    "shots": "small signals of many shots",
}


def axis_in_question(summary: Summary) -> str | None:
    """The axis that most experiments vary. A case that failed was still part of the question."""
    if summary.pairs:
        return compared_axes(summary.result.plan, summary.result.server_versions)[-1]
    experiments: dict[str, set[str]] = defaultdict(set)
    for experiment in summary.result.plan.experiments:
        rows = [row for row in summary.rows if row.case.experiment == experiment.name]
        varied = [axis for axis in AXES if len(values_of(axis, rows)) > 1]
        for axis in [axis for axis in varied if not AXES[axis].sets_scene] or varied:
            experiments[axis].add(experiment.name)
    for each in summary.comparisons:
        experiments[each.axis] |= {each.base.case.experiment, each.other.case.experiment}
    swept = {curve.rows[0].case.experiment for curve in curves(summary)}
    if swept:
        experiments["clients"] |= swept

    def weight(axis: str) -> tuple[int, bool, bool, bool]:
        # Two modes run unasked, so a setting or a sweep that was asked for comes before them.
        is_setting = axis not in ("mode", "batch") and not AXES[axis].sets_scene
        return len(experiments[axis]), is_setting, axis == "clients" and bool(swept), axis == "mode"

    return max(experiments, key=weight, default=None)


def values_of(axis: str, rows: Sequence[Row]) -> list[object]:
    """The values that the rows have on an axis, in the order in which they come."""
    return list(dict.fromkeys(getattr(row.case, axis) for row in rows))


def title_of(summary: Summary, axis: str | None) -> str:
    rows, work = summary.rows, work_of(summary)
    servers = values_of("server", rows)
    verb, way = ("Writing", "on") if summary.has_writers else ("Reading", "from")
    where = f" {way} {servers[0]}" if len(servers) == 1 and servers[0] else ""
    if is_about_distance(summary):
        return f"Reading {work}{where}: on site and far away"
    if axis is None:
        return f"{verb} {work}{where}: {joined(list(map(str, values_of('mode', rows))))}"
    if pairs := summary.pairs:
        return f"Reading {work}{where}: {pairs[0].name} against {pairs[-1].name}"
    values = values_of(axis, rows)
    names = [AXES[axis].label(value) for value in values]
    if axis == "clients":
        counts = sorted(row.case.clients for row in rows if row.record.skipped != NOT_NEEDED)
        contest = (
            f"{counts[0]:,} to {counts[-1]:,} {'readers' if summary.has_writers else 'clients'}"
        )
    elif len(names) > _MOST_VALUES:
        contest = f"{len(names)} values of {AXES[axis].flag}"
    else:
        contest = " against ".join(names) if len(names) == 2 else joined(names)
    if is_the_study(summary.result.plan) and not summary.has_writers:
        return f"The DIII-D study: {contest}, reading {work}{where}"
    if axis == "workload":
        return f"{verb} {work}{where}"
    return f"{verb} {work}{where}: {contest}"


def work_of(summary: Summary) -> str:
    """What was read or written, as in "one 8 MB array" or "6 signals of 12 shots"."""
    writing = [row.case for row in summary.rows if row.case.writers]
    if not writing:
        return _what_was_read(summary)
    sizes = sorted({case.write_size for case in writing})
    size = " to ".join(dict.fromkeys(map(array_size, (sizes[0], sizes[-1]))))
    written = f"{size} {joined(list(dict.fromkeys(case.label('write') for case in writing)))}"
    readers = summary.of_readers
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
