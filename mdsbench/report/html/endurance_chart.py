"""Throughput and memory through a long round."""

from functools import partial

from mdsbench.analysis.figures import endurance
from mdsbench.analysis.figures.group import MB
from mdsbench.analysis.figures.remarks.remark import Kind
from mdsbench.analysis.summary import Summary
from mdsbench.analysis.words import Labels
from mdsbench.model.result import Round
from mdsbench.report.html.drawing import BLUE, GREEN, PURPLE, WIDTH, Canvas, Chart, plain_ticks

_LEFT = 62
_UNITS = (("Hours", 3600), ("Minutes", 60), ("Seconds", 1))
_NOTE = "A line that sags is drift. Memory that keeps rising may be a leak."


def charts(summary: Summary, labels: Labels) -> list[Chart]:
    found = []
    # The first chart may lead the page, so a case that drifted or leaked comes first.
    for row in sorted(summary.rows, key=lambda row: not row.remarks_of(Kind.DRIFT | Kind.LEAK)):
        name, rounds = labels.of(row.case), row.record.rounds
        for n, one in enumerate(rounds, 1):
            if row.is_ok and endurance.is_long(one) and endurance.whole_buckets(one)[1]:
                title = f"{name}, round {n}" if len(rounds) > 1 else name
                found.append(Chart(f"Over time: {title}", partial(_draw, one), _NOTE))
    return found


def _draw(one: Round) -> Canvas:
    width_s, buckets = endurance.whole_buckets(one)
    length_s = width_s * len(buckets)
    unit, unit_s = next((each for each in _UNITS if length_s >= 5 * each[1]), _UNITS[-1])
    canvas = Canvas(270)
    rates = canvas.panel(_LEFT, 28, WIDTH - _LEFT - 16, 115)
    memory = canvas.panel(_LEFT, 157, WIDTH - _LEFT - 16, 73)
    times = [(n + 0.5) * width_s / unit_s for n in range(len(buckets))]
    rates.plot(times, [each.data_bytes / width_s / MB for each in buckets], color=BLUE)
    key = {"throughput": BLUE}
    samples = endurance.samples_under_load(one)
    for name, colour, usages in (
        ("server's memory", GREEN, {s.after_s: s.server for s in samples if s.server}),
        ("clients' memory", PURPLE, {s.after_s: s.clients for s in samples}),
    ):
        if sizes := {
            at: each.memory_bytes / MB for at, each in usages.items() if each.memory_bytes
        }:
            memory.plot([at / unit_s for at in sizes], list(sizes.values()), color=colour)
            key[name] = colour
    canvas.key(key)
    rates.set_ylabel("MB/s in all")
    rates.tick_params(labelbottom=False)
    memory.set(ylabel="MB", xlabel=unit)
    for axes in (rates, memory):
        # From zero, so that noise does not look like drift.
        axes.set(xlim=(0, length_s / unit_s), ylim=(0, 1.15 * max(0, axes.dataLim.ymax) or 1))
        axes.grid(axis="y")
        plain_ticks(axes.xaxis)
        plain_ticks(axes.yaxis, 4)
    return canvas
