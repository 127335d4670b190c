"""Each user's load on a server, over time."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

from mdsbench.model.watch import Client, Span, Watch
from mdsbench.report.html import drawing
from mdsbench.report.html.drawing import MARGIN, WIDTH, Canvas, Chart
from mdsbench.report.report import PageParts

_HOW_TO_READ = (
    "Users are named as their clients claim. Rates are means over the whole watch, and count both "
    "directions. Connections, memory and idle time are as they were at its end."
)
_LEFT, _KEY_ROW, _HEIGHT, _FOOT = 50, 15, 130, 42
_UNITS = {"Days": 86400, "Hours": 3600, "Minutes": 60}
_MEASURES: dict[str, tuple[Callable[[Span], float], bool]] = {
    "MB/s": (lambda each: each.bytes / 1e6, True),
    "Logins a second": (lambda each: each.logins, True),
    "CPUs in use": (lambda each: each.cpu_s, True),
    "Open connections": (lambda each: each.connections, False),
    "Memory, in MB": (lambda each: each.memory / 1e6, False),
}
"""Each chart's figure, and whether it is summed over time, so that it is shown as a rate."""


def page_parts(watch: Watch, origin: str) -> PageParts:
    charts = [
        Chart(title, partial(_draw, watch, of, is_summed), "The users are stacked.")
        for title, (of, is_summed) in _MEASURES.items()
        if any(_total(each, of) for each in watch.clients)
    ]
    return PageParts(next(iter(charts), None), charts[1:], origin=origin, how_to_read=_HOW_TO_READ)


def _total(client: Client, of: Callable[[Span], float]) -> float:
    return sum(map(of, client.spans.values()))


def _draw(watch: Watch, of: Callable[[Span], float], is_summed: bool) -> Canvas:
    ranked = sorted((c for c in watch.clients if _total(c, of)), key=lambda c: -_total(c, of))
    named = len(drawing.COLOURS)
    layers = {f"{n}. {drawing.shortened(c.name, 50)}": [c] for n, c in enumerate(ranked[:named], 1)}
    layers |= {"The rest": ranked[named:]} if ranked[named:] else {}
    colours = dict(zip(layers, [*drawing.COLOURS, drawing.GREY], strict=False))
    top = 16 + _KEY_ROW * len(layers)
    canvas = Canvas(top + _HEIGHT + _FOOT)
    canvas.key(colours, columns=1)
    axes = canvas.panel(_LEFT, top, WIDTH - _LEFT - MARGIN, _HEIGHT)
    unit, unit_s = next((u for u in _UNITS.items() if watch.seconds > 3 * u[1]), ("Seconds", 1))
    steps = range(max(1, round(watch.seconds / watch.step_s)))  # A sliver has no fair rate.
    end_s = min(watch.seconds, len(steps) * watch.step_s)
    edges = [*(step * watch.step_s / unit_s for step in steps), end_s / unit_s]
    floor = [0.0 for _ in steps]
    for name, clients in layers.items():
        held = [sum(of(c.spans[step]) for c in clients if step in c.spans) for step in steps]
        per = [(end - start) * unit_s if is_summed else 1 for start, end in pairwise(edges)]
        roof = [floor[step] + held[step] / per[step] for step in steps]
        axes.stairs(roof, edges, baseline=floor, fill=True, color=colours[name])
        floor = roof
    axes.set(
        xlim=(0, edges[-1]), ylim=(0, None), xlabel=f"{unit} from {watch.time_at(0):%Y-%m-%d %H:%M}"
    )
    axes.grid(axis="y")
    drawing.plain_ticks(axes.xaxis)
    drawing.plain_ticks(axes.yaxis)
    return canvas
