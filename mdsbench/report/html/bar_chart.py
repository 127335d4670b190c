"""A bar for each case, grouped so that the values in question stand together."""

from collections.abc import Mapping
from functools import partial
from itertools import cycle

from matplotlib.axes import Axes

from mdsbench.analysis.answers.charts import Bars, Measure
from mdsbench.analysis.answers.table import no_rate
from mdsbench.analysis.figures.remarks.remark import Kind
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.words import counted, number
from mdsbench.report.html.drawing import (
    BLUE,
    COLOURS,
    INK,
    MARGIN,
    MODE_COLOURS,
    MUTED,
    WIDTH,
    Canvas,
    Chart,
    plain_ticks,
    shortened,
)

_TITLE, _HEADING, _BAR, _FOOT = 22, 20, 14, 42
_LETTER, _LONGEST_NAME = 5.2, 27
_WIDEST_LINEAR = 50
"""Beyond this ratio of the longest to the shortest, short bars vanish."""


def chart(bars: Bars, title: str) -> Chart:
    notes = []
    if bars.quotes:
        notes.append(
            "The study ran on other machines, so its figures need not agree with these. "
            "Compare only the two modes within each."
        )
    if bars.left_out:
        notes.append(f"The tables have {counted(bars.left_out, 'more case')}.")
    return Chart(bars.measure.title, partial(_draw, bars, title), " ".join(notes))


def _caveats(rows: Mapping[Row, str]) -> str:
    """A chart is often copied without the notes that go with it."""
    remarks = (remark for row in rows for remark in row.remarks)
    words = dict.fromkeys(r.short for r in remarks if r.blocks_verdict or r.kind is Kind.STAND_IN)
    return f"({'; '.join(words)})" if words else ""


def _draw(bars: Bars, title: str) -> Canvas:
    groups = [(f"{heading} {_caveats(rows)}".strip(), rows) for heading, rows in bars.groups]
    names = {
        row: shortened(name, _LONGEST_NAME) for _, rows in groups for row, name in rows.items()
    }
    height = _HEADING * sum(bool(heading) for heading, _ in groups) + _BAR * len(names) + 6
    canvas = Canvas(_TITLE + height + _FOOT)
    canvas.text(MARGIN, 12, title, weight="bold")
    longest = max(map(len, names.values()), default=0)
    left = min(MARGIN + _LETTER * longest + 6 * bool(longest), 0.7 * WIDTH)
    places, y = {}, float(_TITLE)
    for heading, rows in groups:
        if heading:
            canvas.heading(y + _HEADING - 7, heading)
            y += _HEADING
        for row in rows:
            places[row] = y + _BAR / 2
            canvas.text(left - 6, places[row], names[row], ha="right", size=9, color=MUTED)
            y += _BAR
    width = WIDTH - MARGIN - left
    axes = canvas.rows(left, _TITLE, width * (0.58 if bars.quotes else 1), height)
    _bars(axes, bars.measure, places, _colours(names))
    if bars.quotes:
        start = left + width * 0.66
        canvas.text(start, _TITLE - 10, "The DIII-D study", weight="bold", color=MUTED)
        _study(canvas.rows(start, _TITLE, width * 0.34, height), places, bars.quotes)
    return canvas


def _colours(names: Mapping[Row, str]) -> dict[Row, str]:
    """Bars of one name share a colour, and a mode has the same one in every chart."""
    every = list(dict.fromkeys(names.values()))
    palette = dict(zip(every, cycle(COLOURS if len(every) <= len(COLOURS) else [BLUE])))
    return {row: MODE_COLOURS.get(name, palette[name]) for row, name in names.items()}


def _bars(axes: Axes, measure: Measure, places: dict[Row, float], colours: dict[Row, str]) -> None:
    figures = {row: measure.of(row) for row in places if row.is_ok}
    found = {row: (value, [*filter(None, ends)]) for row, (value, ends) in figures.items() if value}
    values = [value for value, _ in found.values() if value] or [1]
    ends = [end for _, both in found.values() for end in both]
    # Two rounds can give an interval so long that it would flatten every bar.
    reach = min(max(values + ends), 2 * max(values))
    logarithmic = max(values) > _WIDEST_LINEAR * min(values)
    start = min(values) / 2 if logarithmic else 0
    if logarithmic:
        axes.set_xscale("log")
    axes.set_xlim(start, reach * (reach / start) ** 0.2 if logarithmic else reach * 1.2)
    for row, y in places.items():
        if row not in found:
            _value(axes, start, y, no_rate(row))
            continue
        value, spread = found[row]
        if logarithmic:  # There a bar's length would mean nothing.
            axes.plot([value], [y], "o", color=colours[row], markersize=7)
        else:
            axes.barh(y, value, _BAR - 3, color=colours[row])
        end = value
        if spread:
            low, end = spread[0], min(spread[-1], reach)
            axes.plot([low, end], [y, y], color=INK, linewidth=1)
            axes.plot([low], [y], "|", color=INK, markersize=5)
            axes.plot([end], [y], ">" if spread[-1] > reach else "|", color=INK, markersize=5)
        _value(axes, end, y, number(value))
    plain_ticks(axes.xaxis, 4)
    scale, spread_is = " (log scale)" if logarithmic else "", f", {measure.spread}" if ends else ""
    axes.set_xlabel(f"{measure.unit}{scale}{spread_is}")


def _study(axes: Axes, places: dict[Row, float], quotes: Mapping[Row, str]) -> None:
    rates = {row: float(text) for row, text in quotes.items() if text[0].isdigit()}
    for row, text in quotes.items():
        colour = MODE_COLOURS[row.case.mode]
        axes.barh(places[row], rates.get(row, 0), _BAR - 3, color=colour, alpha=0.45)
        _value(axes, rates.get(row, 0), places[row], text)
    axes.set_xlim(0, 1.3 * max(rates.values(), default=1))
    plain_ticks(axes.xaxis, 3)
    axes.set_xlabel("MB/s, on its own scale")


def _value(axes: Axes, x: float, y: float, text: str) -> None:
    axes.annotate(text, (x, y), (5, -0.5), textcoords="offset points", va="center", size=9)
