"""How long reads took: a histogram for each case, on one scale."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from mdsbench.analysis.figures.group import total_tally
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.summary import Summary
from mdsbench.analysis.words import Labels, number
from mdsbench.report.html.drawing import (
    GREY,
    MARGIN,
    MODE_COLOURS,
    WIDTH,
    Canvas,
    Chart,
    pages,
    plain_ticks,
)

_LEAST_READS = 20
_ROW, _PEAK, _FOOT = 44, 22, 42
_BINS, _NARROWEST_BIN = 90, 1.02**2
"""A bin spans whole buckets of the histogram, or its bars would form a comb."""
_NOTE = "Each case is scaled to its own peak. Cases with few reads are left out."


def charts(summary: Summary, labels: Labels) -> list[Chart]:
    rows = [r for r in summary.rows if r.figures.status == "ok" and r.figures.reads >= _LEAST_READS]
    return [
        Chart("How long reads took", partial(_draw, page, labels), _NOTE) for page in pages(rows, 8)
    ]


def _draw(rows: Sequence[Row], labels: Labels) -> Canvas:
    height = _ROW * len(rows) + 4
    canvas = Canvas(height + _FOOT)
    axes = canvas.rows(MARGIN, 0, WIDTH - 2 * MARGIN, height)
    buckets = [np.array(total_tally(row.record).latency.buckets()) * (1000, 1) for row in rows]
    low = min(each[0, 0] for each in buckets) / 1.3
    high = max(each[-1, 0] for each in buckets) * 1.3
    step = np.log(_NARROWEST_BIN) * np.ceil(np.log(high / low) / np.log(_NARROWEST_BIN) / _BINS)
    edges = np.exp(np.arange(np.log(low), np.log(high) + step, step))
    for n, (row, each) in enumerate(zip(rows, buckets, strict=True)):
        figures, floor = row.figures, _ROW * (n + 1)
        marks = (("p50", figures.p50_ms), ("p99", figures.p99_ms))
        aside = ", ".join(f"{name} {number(ms)} ms" for name, ms in marks if ms)
        canvas.heading(floor - _PEAK - 9, labels.of(row.case), aside)
        counts, _ = np.histogram(each[:, 0], edges, weights=each[:, 1])
        # A single slow read is still seen.
        heights = np.where(counts, np.maximum(_PEAK * counts / counts.max(), 1.5), 0)
        colour = MODE_COLOURS[row.case.mode]
        axes.stairs(floor - heights, edges, baseline=floor, fill=True, color=colour, linewidth=0)
        axes.axhline(floor, color=GREY, linewidth=0.4)
    axes.set(xscale="log", xlim=(low, high), xlabel="ms for a read (log scale)")
    axes.spines["bottom"].set_visible(False)
    plain_ticks(axes.xaxis)
    return canvas
