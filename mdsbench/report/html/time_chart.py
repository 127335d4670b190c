"""Where the time of a read went."""

from collections.abc import Sequence
from functools import partial

from matplotlib.ticker import PercentFormatter

from mdsbench.analysis.figures.limits.time_spent import PARTS
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.summary import Summary
from mdsbench.analysis.words import Labels, number
from mdsbench.report.html import drawing
from mdsbench.report.html.drawing import MARGIN, WIDTH, Canvas, Chart, pages

_COLOURS = {
    "round-trips": drawing.PURPLE,
    "network": drawing.SKY,
    "tcp-window": drawing.RED,
    "loss": drawing.ORANGE,
    "server-cpu": drawing.GREEN,
    "client-cpu": "#f0e442",
    "disk": drawing.MUTED,
    "other": drawing.RULE,
}
_TOP, _ROW, _BAR, _FOOT = 36, 27, 9, 42
_NOTE = (
    "Estimated from round trips, wire bytes and CPU time. The parts overlap in fact, so each is "
    "given no more than those before it have left."
)


def charts(summary: Summary, labels: Labels) -> list[Chart]:
    rows = [row for row in summary.rows if row.diagnosis.time_ms]
    return [
        Chart("Where a read's time went", partial(_draw, page, labels), _NOTE)
        for page in pages(rows, 14)
    ]


def _draw(rows: Sequence[Row], labels: Labels) -> Canvas:
    height = _ROW * len(rows) + 6
    canvas = Canvas(_TOP + height + _FOOT)
    axes = canvas.rows(MARGIN, _TOP, WIDTH - 2 * MARGIN, height)
    seen = set()
    for n, row in enumerate(rows):
        parts, floor = row.diagnosis.time_ms, _TOP + _ROW * (n + 1)
        total = sum(parts.values())
        canvas.heading(floor - _BAR - 8, labels.of(row.case), f"{number(total)} ms")
        left = 0.0
        for part in filter(parts.get, PARTS):
            share = parts[part] / total
            axes.barh(floor - _BAR / 2, share, _BAR, left, color=_COLOURS[part])
            left += share
            seen.add(part)
    canvas.key({part: _COLOURS[part] for part in PARTS if part in seen})
    axes.set(xlim=(0, 1), xlabel="Share of the time between one client's reads")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.get_xticklabels()[-1].set_horizontalalignment("right")
    return canvas
