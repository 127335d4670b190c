"""A bar for each case, grouped so that the values in question stand together."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle

from matplotlib.axes import Axes

from mdsbench.analysis.answers.joint import Part
from mdsbench.analysis.answers.question import values_of, work_of
from mdsbench.analysis.figures.remarks.remark import Kind
from mdsbench.analysis.figures.steps import job_s
from mdsbench.analysis.questions.study import study_figure
from mdsbench.analysis.summary import Row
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
_JOB, _RATE = "Time for the job: less is faster", "Throughput: more is faster"
_MOST_BARS = 16
_MOST_PANELS = 3
_WIDEST_LINEAR = 50
"""Beyond this ratio of the longest to the shortest, short bars vanish."""


@dataclass(frozen=True)
class _Panel:
    """The bars of one result. Each group has a heading, which is empty if it is the only one."""

    part: Part
    title: str
    groups: list[tuple[str, list[Row]]]
    quotes: dict[Row, str]
    """What the study reported for these cases."""

    @property
    def rows(self) -> list[Row]:
        return [row for _, rows in self.groups for row in rows]

    @property
    def is_job(self) -> bool:
        return bool(self.part.summary.result.plan.signals)

    @property
    def height(self) -> float:
        headings = sum(bool(heading) for heading, _ in self.groups)
        return _HEADING * headings + _BAR * len(self.rows) + 6


def chart(parts: Sequence[Part]) -> Chart | None:
    """One chart, with a panel for each of the first results that have a rate."""
    drawn = [part for part in parts if part.measured][:_MOST_PANELS]
    if not drawn:
        return None
    panels = [_panel(part, _MOST_BARS // len(drawn), len(parts) == 1) for part in drawn]
    notes = []
    if len(panels) > 1:
        notes.append("Each result has its own scale: compare bars only within one.")
    if any(panel.quotes for panel in panels):
        notes.append(
            "The study ran on other machines, so its figures need not agree with these. "
            "Compare only the two modes within each."
        )
    cases = sum(len(part.summary.rows) for part in parts)
    if left_out := cases - sum(len(panel.rows) for panel in panels):
        notes.append(f"The tables have {counted(left_out, 'more case')}.")
    measures = dict.fromkeys(_JOB if panel.is_job else _RATE for panel in panels)
    return Chart(". ".join(measures), partial(_draw, panels), " ".join(notes))


def _panel(part: Part, room: int, is_alone: bool) -> _Panel:
    axis, summary = part.answer.axis, part.summary
    ignored = {axis or "", "batch"} if axis == "mode" else {axis or ""}
    alike: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in summary.rows:
        alike[row.case.experiment, row.case.key(ignored)].append(row)
    # The comparisons that the recommendation rests on get room first.
    lead = part.lead
    cited = {each.other for each in lead.wins + lead.losses} if lead else set()
    ordered = sorted(
        alike.values(), key=lambda rows: (cited.isdisjoint(rows), sum(r.is_ok for r in rows) < 2)
    )
    shown = ordered[0][:room]
    for rows in ordered[1:]:
        if len(shown) + len(rows) <= room:
            shown += rows
    groups = []
    for rows in alike.values():
        if kept := [row for row in rows if row in shown]:
            name = summary.labels.of(rows[0].case, leaving_out=axis) if len(alike) > 1 else ""
            groups.append((f"{name} {_caveats(kept)}".strip(), kept))
    quoted = [row for _, rows in groups for row in rows if is_alone and axis == "mode"]
    quotes = {row: text for row in quoted if (text := study_figure(row.case))}
    title = f"Measured: {summary.result.engine}, {summary.result.testbed}"
    return _Panel(part, title if is_alone else f"{part.label}: {work_of(summary)}", groups, quotes)


def _caveats(rows: list[Row]) -> str:
    """A chart is often copied without the notes that go with it."""
    remarks = (remark for row in rows for remark in row.remarks)
    words = dict.fromkeys(r.short for r in remarks if r.blocks_verdict or r.kind is Kind.STAND_IN)
    return f"({'; '.join(words)})" if words else ""


def _draw(panels: Sequence[_Panel]) -> Canvas:
    canvas = Canvas(sum(_TITLE + panel.height + _FOOT for panel in panels))
    names, colours = _names_and_colours(panels)
    left = MARGIN + _LETTER * max(map(len, names.values())) + 6
    top = 0.0
    for panel in panels:
        canvas.text(MARGIN, top + 12, shortened(panel.title, 60), weight="bold")
        top += _TITLE
        places, y = {}, top
        for heading, rows in panel.groups:
            if heading:
                canvas.heading(y + _HEADING - 7, heading)
                y += _HEADING
            for row in rows:
                places[row] = y + _BAR / 2
                canvas.text(left - 6, places[row], names[row], ha="right", size=9, color=MUTED)
                y += _BAR
        width = WIDTH - MARGIN - left
        axes = canvas.rows(left, top, width * (0.58 if panel.quotes else 1), panel.height)
        _bars(axes, panel, places, colours)
        if panel.quotes:
            start = left + width * 0.66
            canvas.text(start, top - 10, "The DIII-D study", weight="bold", color=MUTED)
            _study(canvas.rows(start, top, width * 0.34, panel.height), places, panel.quotes)
        top += panel.height + _FOOT
    return canvas


def _names_and_colours(panels: Sequence[_Panel]) -> tuple[dict[Row, str], dict[Row, str]]:
    names, colours = {}, {}
    for panel in panels:
        axis = panel.part.answer.axis or "mode"
        every = values_of(axis, [row for each in panels for row in each.rows])
        palette = dict(zip(every, cycle(COLOURS if len(every) <= len(COLOURS) else [BLUE])))
        for row in panel.rows:
            name = row.case.label(axis)
            if axis == "mode" and row.case.batch:
                name += f", {row.case.label('batch')}"
            names[row] = shortened(name, _LONGEST_NAME)
            value = getattr(row.case, axis)
            colours[row] = MODE_COLOURS[value] if axis == "mode" else palette[value]
    return names, colours


def _figures(panel: _Panel, row: Row) -> tuple[float, list[float]]:
    """The length of a case's bar, and the ends of the line that shows its spread."""
    if panel.is_job:
        rounds = [job_s(replace(row.record, rounds=[one])) for one in row.record.rounds]
        return job_s(row.record), [min(rounds), max(rounds)] if len(rounds) > 1 else []
    figures, clients = row.figures, row.case.clients if panel.quotes else 1
    ends = [end / clients for end in (figures.ci_low, figures.ci_high) if end]
    return (figures.mb_s_total or 0) / clients, ends


def _bars(axes: Axes, panel: _Panel, places: dict[Row, float], colours: dict[Row, str]) -> None:
    found = {row: _figures(panel, row) for row in places if row.is_ok}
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
            _value(axes, start, y, row.figures.status)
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
    measure, lines = "MB/s per client" if panel.quotes else "MB/s in all", ", 95% intervals"
    if panel.is_job:
        measure, lines = "Seconds for the job", ", with the range of the rounds"
    axes.set_xlabel(f"{measure}{' (log scale)' if logarithmic else ''}{lines if ends else ''}")


def _study(axes: Axes, places: dict[Row, float], quotes: dict[Row, str]) -> None:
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
