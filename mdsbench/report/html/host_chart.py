"""The host matrix: each client host against each server."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from matplotlib import colormaps
from matplotlib.patches import Rectangle

from mdsbench.analysis.figures.hosts import HostFigures
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.summary import Summary
from mdsbench.analysis.words import BLANK, Labels, number
from mdsbench.model.axes import Case
from mdsbench.model.settings import ON_REAL_HOSTS
from mdsbench.report.html.drawing import INK, MARGIN, WIDTH, Canvas, Chart, pages, shortened

_LEFT, _TOP, _ROW = 110, 26, 22
_MOST_HOSTS, _MOST_SERVERS = 20, 3
_NOTE = "MB/s per client; darker is faster. The hosts of a column read at the same time."


def charts(summary: Summary) -> list[Chart]:
    if summary.result.testbed not in ON_REAL_HOSTS:  # the lab's hosts are all alike
        return []
    groups: dict[Case, list[Row]] = defaultdict(list)
    for row in summary.rows:
        groups[replace(row.case, server="")].append(row)
    labels, found = Labels(summary.rows, ignoring="server"), []
    for case, rows in groups.items():
        cells = {(each.host, row): each for row in rows for each in row.hosts}
        hosts = list(dict.fromkeys(host for host, _ in cells))
        title = f"Client host against server: {labels.of(case)}"
        found += [
            Chart(title, partial(_draw, cells, some_hosts, some_rows), _NOTE)
            for some_rows in pages(rows, _MOST_SERVERS)
            for some_hosts in pages(hosts, _MOST_HOSTS)
            if len(cells) > 1
        ]
    return found


def _draw(
    cells: dict[tuple[str, Row], HostFigures], hosts: Sequence[str], rows: Sequence[Row]
) -> Canvas:
    height, width = _ROW * len(hosts), WIDTH - _LEFT - MARGIN
    canvas = Canvas(_TOP + height + MARGIN)
    axes = canvas.rows(_LEFT, _TOP, width, height)
    axes.set_xlim(0, len(rows))
    axes.set_axis_off()
    best = max(each.mb_s_per_client for each in cells.values())
    for line, host in enumerate(hosts):
        canvas.text(MARGIN, _TOP + _ROW * (line + 0.5), shortened(host, 17))
    for column, row in enumerate(rows):
        middle = _LEFT + width * (column + 0.5) / len(rows)
        server = shortened(row.case.server or "server", 45 // len(rows))
        canvas.text(middle, _TOP - 10, server, ha="center", size=9)
        for line, host in enumerate(hosts):
            top, cell = _TOP + _ROW * line, cells.get((host, row))
            share = cell.mb_s_per_client / best if cell and best else 0
            shade = colormaps["Blues"](0.85 * share)
            axes.add_patch(Rectangle((column, top), 1, _ROW, facecolor=shade, edgecolor="white"))
            text = number(cell.mb_s_per_client) if cell else BLANK
            if cell and cell.slow:
                text += " (slow)"
            colour = "white" if share > 0.7 else INK
            canvas.text(middle, top + _ROW / 2, text, ha="center", color=colour)
    return canvas
