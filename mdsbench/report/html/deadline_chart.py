"""The writers' latency against the number of readers, beside their deadline."""

from functools import partial

from mdsbench.analysis.questions.deadline import ON_TIME, ReaderLevels, levels_in
from mdsbench.analysis.summary import Summary
from mdsbench.analysis.words import Labels
from mdsbench.report.html.drawing import (
    BLUE,
    ORANGE,
    RED,
    SKY,
    WIDTH,
    Canvas,
    Chart,
    plain_ticks,
)

_LEFT, _TOP, _HEIGHT = 62, 30, 150
_LINES = {
    "median": ("write_p50_ms", SKY),
    "p99": ("write_p99_ms", BLUE),
    "slowest": ("write_max_ms", ORANGE),
}
_NOTE = f"The writers keep their deadline while {ON_TIME} of their writes stay under the red line."


def charts(summary: Summary) -> list[Chart]:
    found = [each for each in levels_in(summary.rows) if sum(row.is_ok for row in each.rows) > 1]
    labels = Labels([series.rows[0] for series in found], ignoring="clients")
    names = [f": {labels.of(series.rows[0].case)}" if found[1:] else "" for series in found]
    return [
        Chart(f"Write latency by readers{name}", partial(_draw, series), _NOTE)
        for series, name in zip(found, names, strict=True)
    ]


def _draw(series: ReaderLevels) -> Canvas:
    canvas = Canvas(_TOP + _HEIGHT + 40)
    canvas.key({name: colour for name, (_, colour) in _LINES.items()} | {"deadline": RED})
    axes = canvas.panel(_LEFT, _TOP, WIDTH - _LEFT - 16, _HEIGHT)
    for column, colour in _LINES.values():
        known = {n: ms for n, row in enumerate(series.rows) if (ms := row.columns[column])}
        axes.plot(list(known), list(known.values()), "o-", color=colour, markersize=4)
    axes.axhline(1000 * series.rows[0].case.deadline_s, color=RED, linestyle="--", linewidth=1)
    levels = [f"{row.case.clients:,}" + ("" if row.is_ok else "\nfailed") for row in series.rows]
    axes.set(yscale="log", ylabel="Latency, ms", xlabel="Readers", xlim=(-0.4, len(levels) - 0.6))
    axes.set_xticks(range(len(levels)), levels)
    axes.grid(axis="y")
    plain_ticks(axes.yaxis, 4)
    return canvas
