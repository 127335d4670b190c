"""What a result shows across its cases, in sentences."""

from collections.abc import Iterator
from dataclasses import replace

from mdsbench.analysis import endurance, site_data
from mdsbench.analysis.remark import Kind
from mdsbench.analysis.scaling import Curve, curves
from mdsbench.analysis.summary import Summary, obstacle_in, setting
from mdsbench.report.words import Labels, number


def findings(summary: Summary, labels: Labels) -> list[str]:
    return [*_agreement(summary), *_scaling(summary), *_endurance(summary, labels)]


def _agreement(summary: Summary) -> Iterator[str]:
    result = summary.result
    good = [row for row in summary.rows if row.figures.status == "ok"]
    if not (result.plan.signals and good):
        return
    modes = dict.fromkeys(row.case.mode for row in good)
    if len(modes) == 1:
        yield "Only one mode ran, so its values were checked against no other."
    elif not any(site_data.disagreements(result, row.record) for row in good):
        yield f"The modes agree on every value: {', '.join(modes)}."


def _scaling(summary: Summary) -> Iterator[str]:
    found = [curve for curve in curves(summary) if any(row.record.rounds for row in curve.rows)]
    labels = Labels(list(dict.fromkeys(replace(row.case, clients=1) for row in summary.rows)))
    for curve in found:
        yield f"{labels.of(curve.rows[0].case)}: {_knee(curve)}; {_failure(curve)}."


def _knee(curve: Curve) -> str:
    if (knee := curve.knee) is None:
        return "no level was measured"
    level = f"{setting('clients', knee.case)} and {number(knee.figures.reads_per_s)} reads/s"
    if knee is curve.measured[-1]:
        return f"still scaling at {level}"
    beyond = curve.measured[curve.measured.index(knee) :]
    limit = obstacle_in(*beyond)
    return f"the knee is at {level}" + (
        f" ({limit.short}, not by the server alone)" if limit else ""
    )


def _failure(curve: Curve) -> str:
    if (row := curve.first_failure) is None:
        return f"no level up to {curve.measured[-1].case.clients:,} fails"
    return f"the first level that fails is {row.case.clients:,}"


def _endurance(summary: Summary, labels: Labels) -> Iterator[str]:
    steady = [
        row.case
        for row in summary.rows
        if row.figures.status == "ok"
        and any(map(endurance.is_long, row.record.rounds))
        and not row.remarks_of(Kind.DRIFT | Kind.LEAK)
    ]
    if steady:
        yield f"{labels.of_all(steady)}: no drift and no leak was seen."
