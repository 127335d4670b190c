"""One case through the nights: its rates, its levels, and the nights that stand out."""

from datetime import datetime
from functools import partial
from typing import Any

import matplotlib.dates

from mdsbench.analysis.history.history import History
from mdsbench.analysis.history.series import Series
from mdsbench.analysis.questions.history import size_of
from mdsbench.report.html.drawing import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    RED,
    WIDTH,
    Canvas,
    Chart,
    plain_ticks,
)
from mdsbench.report.report import PageParts

_HOW_TO_READ = (
    "A night is one saved run, and a level is the mean of the nights between two changes. A change "
    "is named only if it lasts three nights, and is beyond the case's noise after allowing for the "
    "number of nights and cases. The shaded span shows where it may lie. An odd night is far from "
    "its level, and counts towards none. Scales do not start at zero, and times are in UTC."
)
_MOST_CHARTS = 30
_LEFT = 62
_MOST_TOLD = 3
_LEAST_MARGIN = 0.05
"""The scale reaches this far beyond the nights, so that a steady case looks steady."""


def page_parts(history: History, origin: str) -> PageParts:
    charts = _charts(history)
    lead, left_out = next(iter(charts), None), len(charts[_MOST_CHARTS:])
    return PageParts(lead, charts[1:_MOST_CHARTS], (), left_out, origin, how_to_read=_HOW_TO_READ)


def _charts(history: History) -> list[Chart]:
    """The cases that changed most come first."""

    def largest_change(series: Series) -> float:
        return max((abs(x.ratio.value - 1) for x in history.trends[series].steps), default=0)

    return [
        Chart(series.name, partial(_draw, history, series), _note(history, series))
        for series in sorted(history.trends, key=largest_change, reverse=True)
    ]


def _note(history: History, series: Series) -> str:
    told = [
        f"{size_of([change.step.ratio.value])} from {history.when(change.night.started)}"
        for change in history.changes
        if change.series is series
    ]
    earlier = "Latest changes: " if len(told) > _MOST_TOLD else ""
    return f"{earlier}{'; '.join(told[-_MOST_TOLD:]) or 'No change is shown'}."


def _draw(history: History, series: Series) -> Canvas:
    trend, rates = history.trends[series], [each.value for each in series.rates]
    days = _days([each.night.started for each in series.measured])
    canvas = Canvas(220)
    axes = canvas.panel(_LEFT, 28, WIDTH - _LEFT - 16, 152)
    key = {"night": BLUE, "level": INK}
    axes.plot(days, rates, "o", color=BLUE, markersize=3.5 if len(days) < 150 else 1.5, mew=0)
    for level in trend.levels:
        ends = [days[level.nights[0]], days[level.nights[-1]]]
        axes.plot(ends, [level.rate] * 2, color=INK, linewidth=1.2)
    for step in trend.steps:
        axes.axvspan(
            days[step.plausible[0] - 1], days[step.plausible[-1]], color=RED, alpha=0.2, lw=0
        )
        key["change"] = f"{RED}33"
    if trend.odd:
        odd = [days[each] for each in trend.odd], [rates[each] for each in trend.odd]
        axes.plot(*odd, "D", color=ORANGE, markersize=4.5)
        key["odd"] = ORANGE
    if lacking := [night.started for night, each in series.points if not each.rate]:
        bottom = axes.get_xaxis_transform()
        axes.plot(_days(lacking), [0.04] * len(lacking), "X", color=GREY, transform=bottom)
        key["no rate"] = GREY
    canvas.key(key, columns=len(key))
    margin = max(_LEAST_MARGIN * max(rates), 0.12 * (max(rates) - min(rates)))
    axes.set(ylim=(max(0, min(rates) - margin), max(rates) + margin), ylabel=series.unit)
    if len(set(days)) == 1 and not lacking:
        axes.set_xlim(days[0] - 2, days[0] + 2)
    axes.grid(axis="y")
    plain_ticks(axes.yaxis)
    _date_ticks(axes.xaxis)
    return canvas


def _days(moments: list[datetime]) -> list[float]:
    """Days since 1970, which is how matplotlib counts dates."""
    return [each.timestamp() / 86_400 for each in moments]


def _date_ticks(axis: Any) -> None:
    dates: Any = matplotlib.dates
    locator = dates.AutoDateLocator(minticks=3, maxticks=7)
    axis.set_major_locator(locator)
    axis.set_major_formatter(dates.ConciseDateFormatter(locator))
