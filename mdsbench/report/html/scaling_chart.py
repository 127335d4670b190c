"""Throughput and latency against the number of clients."""

import math
from collections.abc import Sequence
from functools import partial

from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from mdsbench.analysis.judge.curves import Curve, curves
from mdsbench.analysis.summary import Summary
from mdsbench.analysis.words import Labels
from mdsbench.report.html.drawing import (
    COLOURS,
    INK,
    RED,
    WIDTH,
    Canvas,
    Chart,
    pages,
    plain_ticks,
    shortened,
)

_LEFT, _KEY_LINE, _MOST_TICKS, _MOST_CURVES = 62, 15, 8, 4
_WIDEST_LINEAR = 20
"""Beyond this ratio of the highest curve to the lowest, the lowest lies on the axis."""
_NOTE = (
    "A ring marks the knee: the fewest clients that come near the highest rate. Upright lines are "
    "95% intervals. Latency is solid for the median, and dashed for the 99th percentile."
)


def charts(summary: Summary) -> list[Chart]:
    found = [curve for curve in curves(summary) if len(curve.measured) > 1]
    labels = Labels([curve.rows[0] for curve in found], ignoring="clients")
    return [
        Chart("Throughput and latency by clients", partial(_draw, page, labels), _NOTE)
        for page in pages(found, _MOST_CURVES)
    ]


def _draw(page: Sequence[Curve], labels: Labels) -> Canvas:
    failures = {row.case.clients for curve in page if (row := curve.first_failure)}
    key = {labels.of(c.rows[0].case): colour for c, colour in zip(page, COLOURS, strict=False)}
    if failures:
        key["first failures"] = RED
    top = 14 + _KEY_LINE * len(key)
    canvas = Canvas(top + 262)
    canvas.key({shortened(name, 60): colour for name, colour in key.items()}, columns=1)
    rates = canvas.panel(_LEFT, top, WIDTH - _LEFT - 16, 130)
    waits = canvas.panel(_LEFT, top + 144, WIDTH - _LEFT - 16, 78)
    for curve, colour in zip(page, COLOURS, strict=False):
        _rates(rates, curve, colour)
        for column, line in (("p50_ms", "o-"), ("p99_ms", ".--")):
            known = {r.case.clients: ms for r in curve.measured if (ms := r.columns[column])}
            waits.plot(list(known), list(known.values()), line, color=colour, markersize=4)
    peaks = [max(row.figures.mb_s_total or 0 for row in curve.measured) for curve in page]
    if max(peaks) > _WIDEST_LINEAR * min(peaks) > 0:
        rates.set(yscale="log", ylabel="MB/s in all (log scale)")
    else:
        rates.set(ylim=(0, 1.25 * max(peaks) or 1), ylabel="MB/s in all")
    waits.set(yscale="log", ylabel="Latency, ms", xlabel="Clients (log scale)")
    levels = sorted({row.case.clients for curve in page for row in curve.rows})
    ticks = levels[:: math.ceil(len(levels) / _MOST_TICKS)]
    for axes in (rates, waits):
        axes.set(xscale="log", xlim=(levels[0] / 1.3, levels[-1] * 1.3))
        axes.set_xticks(ticks, [f"{level:,}" if axes is waits else "" for level in ticks])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.grid(axis="y")
        plain_ticks(axes.yaxis, 4)
        for clients in failures:
            axes.axvline(clients, color=RED, linestyle="--", linewidth=1)
    return canvas


def _rates(axes: Axes, curve: Curve, colour: str) -> None:
    rates = {row.case.clients: row.figures.mb_s_total or 0 for row in curve.measured}
    axes.plot(list(rates), list(rates.values()), "o-", color=colour, markersize=4)
    for row in curve.measured:
        if (low := row.figures.ci_low) and (high := row.figures.ci_high):
            axes.plot([row.case.clients] * 2, [low, high], "_-", color=colour, linewidth=1)
    if (knee := curve.knee) and knee is not curve.measured[-1]:
        clients = knee.case.clients
        axes.plot(clients, rates[clients], "o", markersize=10, fillstyle="none", color=INK)
