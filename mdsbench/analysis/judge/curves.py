"""How throughput follows the number of clients."""

from collections import defaultdict
from dataclasses import dataclass, replace

from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.judge.verdicts import Comparison
from mdsbench.analysis.summary import Summary
from mdsbench.model.axes import Case
from mdsbench.model.questions import LEAST_LEVELS
from mdsbench.model.writes import NOT_NEEDED

_NEARLY_THE_PEAK, _WITHIN_NOISE = 0.9, 0.8


@dataclass(frozen=True)
class Curve:
    """Cases that differ only in their clients, fewest first."""

    rows: list[Row]

    @property
    def measured(self) -> list[Row]:
        return [row for row in self.rows if row.figures.reads_per_s]

    @property
    def peak(self) -> float:
        return max((row.figures.reads_per_s or 0 for row in self.rows), default=0)

    @property
    def knee(self) -> Row | None:
        """The fewest clients within 10% of the highest rate, or 20% if noise may explain it."""
        highest = max((row.figures.mb_s_total or 0 for row in self.rows), default=0)
        for row in self.measured:
            rate = row.figures.mb_s_total or 0
            may_be_near = (row.figures.ci_high or rate) >= _NEARLY_THE_PEAK * highest
            if may_be_near and rate >= _WITHIN_NOISE * highest:
                return row
        return None

    @property
    def first_failure(self) -> Row | None:
        return next(
            (r for r in self.rows if r.figures.errors or r.figures.status == "failed"), None
        )


def curves(summary: Summary) -> list[Curve]:
    groups: dict[Case, list[Row]] = defaultdict(list)
    for row in summary.rows:
        if row.case.clients and row.record.skipped != NOT_NEEDED:
            groups[replace(row.case, clients=1)].append(row)
    ordered = (sorted(rows, key=lambda row: row.case.clients) for rows in groups.values())
    return [Curve(rows) for rows in ordered if len(rows) >= LEAST_LEVELS]


def settings_compared(summary: Summary) -> list[Comparison]:
    """The comparisons other than of modes and of a curve's levels, which are told separately."""
    on_curves = {row for curve in curves(summary) for row in curve.rows}
    return [
        each
        for each in summary.comparisons
        if each.axis != "mode" and not (each.axis == "clients" and each.other in on_curves)
    ]
