"""Comparisons, each as a ratio with its interval."""

from collections.abc import Sequence
from functools import partial

from mdsbench.analysis.answers.charts import Ratios
from mdsbench.analysis.answers.table import with_bound
from mdsbench.analysis.judge.verdicts import Comparison
from mdsbench.analysis.words import factor
from mdsbench.report.html.drawing import (
    BLUE,
    GREY,
    MARGIN,
    MUTED,
    WIDTH,
    Canvas,
    Chart,
    pages,
    plain_ticks,
    shortened,
)

_ROW, _FOOT = 46, 42
_NOTE = "The upright mark is no change, and right of it is faster. Grey has no winner."


def charts(ratios: Ratios) -> list[Chart]:
    return [
        Chart(ratios.title, partial(_draw, page), _NOTE) for page in pages(ratios.comparisons, 8)
    ]


def _draw(comparisons: Sequence[tuple[str, Comparison]]) -> Canvas:
    height = _ROW * len(comparisons) + 4
    canvas = Canvas(height + _FOOT)
    axes = canvas.rows(MARGIN, 0, WIDTH - 2 * MARGIN, height)
    values = [1, *(each.ratio.value for _, each in comparisons)]
    axes.set_xscale("log")
    axes.set_xlim(min(values) / 1.5, max(values) * 1.5)
    for n, (name, each) in enumerate(comparisons):
        top, ratio, colour = _ROW * n, each.ratio, BLUE if each.winner else GREY
        canvas.heading(top + 12, name)
        canvas.text(MARGIN, top + 24, shortened(_in_words(each), 74), size=9, color=MUTED)
        y = top + 37
        axes.plot([1, 1], [y - 6, y + 6], color=MUTED, linewidth=1)
        axes.plot([1, ratio.value], [y, y], ":", color=GREY, linewidth=0.8)
        axes.plot([ratio.low or ratio.value, ratio.high or ratio.value], [y, y], color=colour)
        axes.plot([ratio.value], [y], "o", color=colour, markersize=5)
    plain_ticks(axes.xaxis)
    axes.set_xlabel("Ratio of total MB/s (log scale), 95% intervals")
    return canvas


def _in_words(comparison: Comparison) -> str:
    gain = factor(comparison.gain.value)
    if comparison.winner:
        return f"{gain} times as fast" if comparison.helps else f"takes {gain} times as long"
    return with_bound(comparison)
