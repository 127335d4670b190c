"""What each setting did, as a ratio with its interval."""

from collections.abc import Sequence
from functools import partial

from mdsbench.analysis.questions.scaling import settings_compared
from mdsbench.analysis.summary import Comparison, Summary
from mdsbench.analysis.words import Labels, number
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
from mdsbench.report.words import with_bound

_ROW, _FOOT = 46, 42
_NOTE = "The upright mark is no change, and right of it is faster. Grey has no winner."


def charts(summary: Summary, labels: Labels) -> list[Chart]:
    found = [each for each in settings_compared(summary) if each.ratio.high]
    return [
        Chart("What each setting did", partial(_draw, page, labels), _NOTE)
        for page in pages(found, 8)
    ]


def _draw(comparisons: Sequence[Comparison], labels: Labels) -> Canvas:
    height = _ROW * len(comparisons) + 4
    canvas = Canvas(height + _FOOT)
    axes = canvas.rows(MARGIN, 0, WIDTH - 2 * MARGIN, height)
    values = [1, *(each.ratio.value for each in comparisons)]
    axes.set_xscale("log")
    axes.set_xlim(min(values) / 1.5, max(values) * 1.5)
    for n, each in enumerate(comparisons):
        top, ratio, colour = _ROW * n, each.ratio, BLUE if each.winner else GREY
        canvas.heading(top + 12, labels.of(each.other.case))
        against = f"{number(ratio.value)} times {each.base.record.label(each.axis)}"
        canvas.text(
            MARGIN, top + 24, shortened(f"{against}: {with_bound(each)}", 74), size=9, color=MUTED
        )
        y = top + 37
        axes.plot([1, 1], [y - 6, y + 6], color=MUTED, linewidth=1)
        axes.plot([1, ratio.value], [y, y], ":", color=GREY, linewidth=0.8)
        axes.plot([ratio.low or ratio.value, ratio.high or ratio.value], [y, y], color=colour)
        axes.plot([ratio.value], [y], "o", color=colour, markersize=5)
    plain_ticks(axes.xaxis)
    axes.set_xlabel("Ratio of total MB/s (log scale), 95% intervals")
    return canvas
