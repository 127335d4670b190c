"""The chart that stands with an answer, as data. `report/html` draws it."""

from collections import defaultdict
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.figures.steps import job_s, job_s_in
from mdsbench.analysis.judge.verdicts import Comparison
from mdsbench.analysis.summary import Summary

MOST_BARS = 18


@dataclass(frozen=True)
class Measure:
    """What the length of a bar stands for."""

    title: str
    unit: str
    spread: str
    of: Callable[[Row], tuple[float | None, Sequence[float | None]]]
    """Gives a case's value, and the two ends of its spread."""


def _job(row: Row) -> tuple[float, list[float]]:
    rounds = list(map(job_s_in, row.record.rounds))
    return job_s(row.record), [min(rounds), max(rounds)] if rounds[1:] else []


JOB = Measure(
    "Time for the job: less is faster", "Seconds for the job", "with the range of the rounds", _job
)
RATE = Measure(
    "Throughput: more is faster",
    "MB/s in all",
    "95% intervals",
    lambda row: (row.figures.mb_s_total, (row.figures.ci_low, row.figures.ci_high)),
)


@dataclass(frozen=True)
class Bars:
    measure: Measure
    groups: Sequence[tuple[str, Mapping[Row, str]]]
    """Each group has a heading, which may be empty, and its cases with their names."""
    left_out: int = 0
    quotes: Mapping[Row, str] = field(default_factory=dict)
    """What the DIII-D study reported for such cases."""


@dataclass(frozen=True)
class Ratios:
    title: str
    comparisons: Sequence[tuple[str, Comparison]]
    """Each has its name."""


class Lines(Enum):
    """The charts that are drawn from a whole summary."""

    BY_CLIENTS = auto()
    WRITE_LATENCY = auto()
    OVER_TIME = auto()


ChartData = Bars | Ratios | Lines


def usual_measure(summary: Summary) -> Measure:
    return JOB if summary.result.plan.signals else RATE


def bars_along(
    summary: Summary, axis: str, measure: Measure, deciding: Container[Row] = ()
) -> Bars:
    """Cases that differ only on the axis stand together. The `deciding` ones get room first."""
    ignored = {axis, "batch"} if axis == "mode" else {axis}
    alike: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in summary.rows:
        alike[row.case.experiment, row.case.key(ignored)].append(row)

    def rank(rows: list[Row]) -> tuple[bool, bool]:
        return not any(row in deciding for row in rows), sum(row.is_ok for row in rows) < 2

    first, *others = sorted(alike.values(), key=rank)
    shown = first[:MOST_BARS]
    for rows in others:
        if len(shown) + len(rows) <= MOST_BARS:
            shown += rows
    groups = [
        (summary.labels.of(rows[0].case, leaving_out=axis) if others else "", names)
        for rows in alike.values()
        if (names := {row: _name(row, axis) for row in rows if row in shown})
    ]
    return Bars(measure, groups, len(summary.rows) - len(shown))


def _name(row: Row, axis: str) -> str:
    batch = f", {row.case.label('batch')}" if axis == "mode" and row.case.batch else ""
    return row.label(axis) + batch
