"""A result as rows of figures, and the comparisons between them."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

from mdsbench.analysis.bottleneck import Diagnosis, diagnose
from mdsbench.analysis.figures import Figures, figures_of
from mdsbench.analysis.hosts import HostFigures, figures_by_host
from mdsbench.analysis.remark import Remark
from mdsbench.analysis.remarks import remarks_on
from mdsbench.analysis.site_data import DISAGREE
from mdsbench.analysis.stats import Estimate, holm, paired_ratio
from mdsbench.plan.axes import AXES, Case
from mdsbench.result.model import CaseResult, Result

NO_DIFFERENCE = "no clear difference"
NOT_TESTED = "not tested"
ONE_ROUND = "one round, no verdict"
_CIRCUMSTANCES = ("workload", "link", "data", "samples", "clients", "rate", "requests", "include")
"""Axes that set the scene. They are compared only in an experiment that varies nothing else."""


@dataclass(frozen=True, eq=False)
class Row:
    record: CaseResult
    figures: Figures
    remarks: list[Remark]
    hosts: list[HostFigures]
    diagnosis: Diagnosis
    columns: dict[str, Any]
    """The case's row of the CSV."""

    @property
    def case(self) -> Case:
        return self.record.case


@dataclass(frozen=True)
class Comparison:
    """Two cases that differ on one axis. The ratio is `other`'s total MB/s over `base`'s."""

    axis: str
    base: Row
    other: Row
    ratio: Estimate
    verdict: str
    winner: Row | None


@dataclass(frozen=True)
class Summary:
    result: Result
    rows: list[Row]
    comparisons: list[Comparison]

    @property
    def failed(self) -> bool:
        return any(row.figures.status == "failed" for row in self.rows)


def summarize(result: Result) -> Summary:
    """Every case's figures, and a verdict on every pair that the plan compares."""
    rows = [_row(result, record) for record in result.cases]
    pairs = list(_pairs(result, [row for row in rows if row.figures.status == "ok"]))
    ratios = [paired_ratio(_rates(other), _rates(base)) for _, base, other in pairs]
    clear = holm([ratio.p for ratio in ratios])
    comparisons = [_judge(*p, r, c) for p, r, c in zip(pairs, ratios, clear, strict=True)]
    return Summary(result, rows, comparisons)


def judge_pair(axis: str, base: Row, other: Row) -> Comparison:
    """A comparison that stands alone, and so needs no correction."""
    ratio = paired_ratio(_rates(other), _rates(base))
    return _judge(axis, base, other, ratio, *holm([ratio.p]))


def setting(axis: str, case: Case) -> str:
    """One axis of a case, in words."""
    value = getattr(case, axis)
    if axis in ("mode", "workload", "profile", "link", "habit") and value not in (
        "default",
        "none",
    ):
        return str(value)
    if axis in ("cache", "server_model") or value == "default":
        return f"{value} {axis.removesuffix('_model')}"
    if axis == "clients":
        return f"{value} client{'s' * (value != 1)}"
    if axis == "samples":
        return f"{4 * value / 1e6:g} MB" if value >= 250_000 else f"{4 * value / 1e3:g} KB"
    if axis == "batch" and not value:
        return "whole batches"
    return (
        f"{axis.replace('_', ' ')} {value:g}"
        if axis == "rate"
        else f"{axis.replace('_', ' ')} {value}"
    )


def _row(result: Result, record: CaseResult) -> Row:
    figures = figures_of(result, record)
    remarks = remarks_on(result, record, figures)
    diagnosis = diagnose(result, record, figures, remarks)
    columns = {
        "experiment": record.case.experiment,
        "engine": result.engine,
        "engine_version": result.engine_version,
        "testbed": result.testbed,
        **{axis: getattr(record.case, axis) for axis in AXES},
        **asdict(figures),
        "bottleneck": diagnosis.bottleneck,
        "evidence": diagnosis.evidence,
        "ceiling_share": diagnosis.ceiling_share,
        "remarks": "; ".join(each.detail for each in remarks if each.detail)
        if figures.status == "ok"
        else "",
    }
    return Row(record, figures, remarks, figures_by_host(record), diagnosis, columns)


def _pairs(result: Result, rows: list[Row]) -> Iterator[tuple[str, Row, Row]]:
    """Each value of an axis against the first, and each experiment against the one it names."""
    by_case = {row.case: row for row in rows}
    experiments = {each.name: each for each in result.plan.experiments}
    for row in rows:
        if (experiment := experiments.get(row.case.experiment)) is None:
            continue  # `advise` adds cases of its own
        for axis, values in experiment.axes.items():
            if axis in _CIRCUMSTANCES and experiment.varies_more_than(_CIRCUMSTANCES):
                continue
            base = by_case.get(replace(row.case, **{axis: values[0]}))
            if base and base is not row:
                yield axis, base, row
        for base in rows if experiment.against else ():
            differing = [a for a in AXES if getattr(base.case, a) != getattr(row.case, a)]
            apart = len(differing) == 1 and len(experiment.axes.get(differing[0], ())) <= 1
            if base.case.experiment == experiment.against and apart:
                yield differing[0], base, row


def _rates(row: Row) -> list[float]:
    return [each.bytes_per_s for each in row.record.rounds]


def _judge(axis: str, base: Row, other: Row, ratio: Estimate, clear: bool) -> Comparison:
    remarks = base.remarks + other.remarks
    winner = None
    if any(remark.untested == axis for remark in remarks):
        verdict = NOT_TESTED
    elif base.case.rate and base.case.rate == other.case.rate:
        verdict = "same offered rate; compare latency"
    elif limits := [remark.short for remark in remarks if remark.blocks_verdict]:
        verdict = DISAGREE if DISAGREE in limits else limits[0]
    elif ratio.p is None:
        verdict = ONE_ROUND
    elif not clear:
        verdict = NO_DIFFERENCE
    else:
        winner = other if ratio.value > 1 else base
        verdict = f"{setting(axis, winner.case)} faster"
    return Comparison(axis, base, other, ratio, verdict, winner)
