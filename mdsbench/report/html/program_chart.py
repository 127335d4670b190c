"""Where a recorded program's time went."""

from functools import partial

from mdsbench.analysis.programs.diagnosis import ProgramDiagnosis
from mdsbench.analysis.words import brief
from mdsbench.report.html import drawing
from mdsbench.report.html.drawing import MARGIN, WIDTH, Canvas, Chart
from mdsbench.report.report import PageParts

_HOW_TO_READ = (
    "A saving is estimated from the recording, and the savings of several findings add up. The "
    "program's time includes the work of MDSplus's client library. While several threads or "
    "processes are at work, each second of one counts for its share of the run. A request's shape "
    "is its text without numbers and strings."
)
_OF_A_CAPTURE = (
    "Each user is judged alone, from their first request to their last, and their waits are added "
    "up. A request's shape is its text without numbers and strings."
)
_TOP, _ROW, _BAR, _FOOT = 4, 29, 10, 42
_NOTE = "The blue parts are waits for MDSplus. Opening includes closing."


def page_parts(diagnosis: ProgramDiagnosis, origin: str) -> PageParts:
    chart = Chart("Where the time went", partial(_draw, diagnosis), _NOTE)
    how_to_read = _OF_A_CAPTURE if diagnosis.recording.capture else _HOW_TO_READ
    return PageParts(chart if diagnosis.waiting_s else None, origin=origin, how_to_read=how_to_read)


def _draw(diagnosis: ProgramDiagnosis) -> Canvas:
    rest = "not seen" if diagnosis.recording.unseen else "program"
    parts = diagnosis.parts_s | ({} if diagnosis.users else {rest: diagnosis.program_s})
    whole_s, of = (
        (diagnosis.waiting_s, "waiting") if diagnosis.users else (diagnosis.wall_s, "the run")
    )
    height = _ROW * len(parts) + 6
    canvas = Canvas(_TOP + height + _FOOT)
    axes = canvas.rows(MARGIN, _TOP, WIDTH - 2 * MARGIN, height)
    for place, (part, seconds) in enumerate(parts.items(), 1):
        floor = _TOP + _ROW * place
        canvas.heading(floor - _BAR - 8, part, brief(seconds))
        colour = drawing.GREY if part == rest else drawing.BLUE
        axes.barh(floor - _BAR / 2, seconds, _BAR, color=colour)
    axes.set(xlim=(0, whole_s), xlabel=f"Seconds of {of}")
    drawing.plain_ticks(axes.xaxis)
    return canvas
