"""The diagnosis of a recorded program, as a screen, as Markdown, as CSV and as JSON."""

import shlex
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TextIO

from mdsbench.analysis.programs.diagnosis import ProgramDiagnosis
from mdsbench.analysis.programs.faults import BadHabit
from mdsbench.analysis.programs.shapes import Shape
from mdsbench.analysis.programs.verdict import caveats_of, next_command, verdict_on
from mdsbench.analysis.words import BLANK, counted, duration, joined, number
from mdsbench.report.formats import write_csv, write_json, write_layout
from mdsbench.report.table import Ending, Layout, Table

_SHAPES_ON_A_SCREEN = 3
_SHAPES_IN_DETAIL = 50
_LONGEST = 200
_MOST_SERVERS = 3


def write_diagnosis(
    diagnosis: ProgramDiagnosis, format: str, out: TextIO, details: bool, saved: Path
) -> None:
    """The finding to mend first stands last, with its example. `details` adds the others'."""
    if format == "json":
        write_json(_document(diagnosis), out)
        return
    if format == "csv":
        write_csv(map(_columns, diagnosis.shapes or [Shape("")]), out)
        return
    layout, endings = lay_out_diagnosis(diagnosis, details, saved)
    for ending in reversed(endings):
        write_layout(replace(layout, ending=ending), format, out)
        layout = Layout([], [])
        if format == "markdown":
            print(file=out)


def lay_out_diagnosis(
    diagnosis: ProgramDiagnosis, details: bool, saved: Path
) -> tuple[Layout, list[Ending]]:
    """The evidence, and an ending for each finding to give in full, in the findings' order."""
    endings = [
        Ending(_titled(each), each.evidence, example=each.example) for each in diagnosis.findings
    ] or [Ending(*verdict_on(diagnosis))]
    notes = caveats_of(diagnosis)
    if not details:
        notes += [f"Also {each.text}" for each in endings[1:]]
        del endings[1:]
    lead_in, command = next_command(diagnosis, saved)
    endings[0] = replace(endings[0], lead_in=lead_in, command=command)
    program = _cut(shlex.join(diagnosis.recording.command), _LONGEST if details else 78)
    heading = [program, f"Recorded in {saved}"]
    if not diagnosis.shapes:
        return Layout(heading, [], notes), endings
    heading += [_traffic(diagnosis), *_times(diagnosis)]
    return Layout(heading, [_shapes_table(diagnosis, details)], notes), endings


def _titled(fault: BadHabit) -> str:
    return f"[{fault.code}] {fault.claim} {fault.remedy}"


def _traffic(diagnosis: ProgramDiagnosis) -> str:
    servers = [f"{name} ({number(1000 * rtt)} ms away)" for name, rtt in diagnosis.rtts_s.items()]
    if len(servers) > _MOST_SERVERS:
        servers = [counted(len(servers), "server")]
    return (
        f"{counted(diagnosis.connections, 'connection')}, "
        f"{counted(diagnosis.round_trips, 'round trip')}, "
        f"{number(diagnosis.bytes_received / 1e6)} MB from {joined(servers) or 'no server'}"
    )


def _times(diagnosis: ProgramDiagnosis) -> list[str]:
    return [
        f"{duration(diagnosis.wall_s)} in all: {duration(diagnosis.program_s)} in the program, "
        f"and {duration(diagnosis.waiting_s)} waiting for MDSplus:",
        ", ".join(f"{part} {brief(each)}" for part, each in diagnosis.parts_s.items()),
    ]


def _shapes_table(diagnosis: ProgramDiagnosis, details: bool) -> Table:
    most, width = (_SHAPES_IN_DETAIL, _LONGEST) if details else (_SHAPES_ON_A_SCREEN, 30)
    shapes, total_s = diagnosis.shapes, sum(each.seconds for each in diagnosis.shapes)
    rows = [
        [
            _cut(shape.text, width),
            f"{shape.requests:,}",
            f"{shape.round_trips:,}",
            f"{shape.failures:,}" if shape.failures else BLANK,
            f"{shape.bytes_received / 1e6:,.2f}",
            f"{shape.seconds:,.2f}",
            f"{shape.seconds / total_s:.0%}" if total_s else BLANK,
        ]
        for shape in shapes[:most]
    ]
    title = "Requests by shape"
    if len(shapes) > most:
        title += f": the {most} slowest of {len(shapes):,}"
    if total_s > 1.05 * diagnosis.waiting_s:
        title += ", summed over threads"
    headers = ["Request", "Count", "Trips", "Failed", "MB", "Seconds", "Share"]
    return Table(title, headers, "lrrrrrr", rows).trimmed()


def _document(diagnosis: ProgramDiagnosis) -> dict[str, Any]:
    recording = diagnosis.recording
    return {
        "command": recording.command,
        "started": recording.started,
        "host": recording.host,
        "exit_status": recording.exit_status,
        "connections": diagnosis.connections,
        "round_trips": diagnosis.round_trips,
        "bytes_received": diagnosis.bytes_received,
        "failures": diagnosis.failures,
        "reads": dict(diagnosis.modes),
        "wall_s": diagnosis.wall_s,
        "waiting_s": diagnosis.waiting_s,
        "parts_s": {part.replace(" ", "_"): each for part, each in diagnosis.parts_s.items()},
        "rtt_s": diagnosis.rtts_s,
        "shapes": [_columns(each) for each in diagnosis.shapes],
        "caveats": caveats_of(diagnosis),
        "findings": [
            {
                "code": each.code,
                "saves_s": each.saves_s,
                "claim": each.claim,
                "evidence": each.evidence,
                "remedy": each.remedy,
                "example": "\n".join(each.example),
            }
            for each in diagnosis.findings
        ],
    }


def _columns(shape: Shape) -> dict[str, Any]:
    columns = asdict(shape)
    return {"shape": columns.pop("text"), **columns}


def brief(seconds: float) -> str:
    """A part of a run, without digits that would not matter."""
    return duration(seconds) if seconds >= 1 else f"{seconds:.2f} s"


def _cut(text: str, most: int) -> str:
    """A node's path is told by its end, and a function by its start, so the middle goes."""
    half = (most - 1) // 2
    return text if len(text) <= most else f"{text[:half]}…{text[-half:]}"
