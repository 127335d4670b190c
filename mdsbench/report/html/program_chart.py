"""Where a recorded program's time went."""

from functools import partial

from mdsbench.analysis.programs.diagnosis import ProgramDiagnosis
from mdsbench.report.diagnosis import brief
from mdsbench.report.html import drawing
from mdsbench.report.html.drawing import MARGIN, WIDTH, Canvas, Chart

_TOP, _ROW, _BAR, _FOOT = 4, 29, 10, 42
_NOTE = "The blue parts are waits for MDSplus. Opening includes closing."


def chart(diagnosis: ProgramDiagnosis) -> Chart | None:
    if not diagnosis.waiting_s:
        return None
    return Chart("Where the time went", partial(_draw, diagnosis), _NOTE)


def _draw(diagnosis: ProgramDiagnosis) -> Canvas:
    parts = diagnosis.parts_s | {"program": diagnosis.program_s}
    height = _ROW * len(parts) + 6
    canvas = Canvas(_TOP + height + _FOOT)
    axes = canvas.rows(MARGIN, _TOP, WIDTH - 2 * MARGIN, height)
    for place, (part, seconds) in enumerate(parts.items(), 1):
        floor = _TOP + _ROW * place
        canvas.heading(floor - _BAR - 8, part, brief(seconds))
        colour = drawing.GREY if part == "program" else drawing.BLUE
        axes.barh(floor - _BAR / 2, seconds, _BAR, color=colour)
    axes.set(xlim=(0, diagnosis.wall_s), xlabel="Seconds of the run")
    drawing.plain_ticks(axes.xaxis)
    return canvas
