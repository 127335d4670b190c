"""The report of a recorded program."""

import shlex
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from mdsbench.analysis.answers.table import Table
from mdsbench.analysis.programs.diagnosis import ProgramDiagnosis
from mdsbench.analysis.programs.shapes import Shape
from mdsbench.analysis.questions.program import answer_of, caveats_of
from mdsbench.analysis.words import BLANK, brief, counted, duration, joined, number
from mdsbench.errors import shortened
from mdsbench.report.report import PageParts, Report

_SHAPES_ON_A_SCREEN = 3
_USERS_ON_A_SCREEN = 10
_SHAPES_IN_DETAIL = 50
_LONGEST = 200
_MOST_SERVERS = 3


def program_report(diagnosis: ProgramDiagnosis, saved: Path, details: bool = False) -> Report:
    """With `details`, every habit has its evidence and its example, and not only the first."""
    recording = diagnosis.recording
    # The manual explains each habit under its code.
    habits = [replace(each, claim=f"[{each.code}] {each.claim}") for each in diagnosis.findings]
    answer = answer_of(replace(diagnosis, findings=habits), saved)
    if details:
        answer = replace(answer, caveats=list(caveats_of(diagnosis)))
    program = shortened(shlex.join(recording.command), _LONGEST if details else 78)
    origin = f"{program}, on {recording.host} at {recording.started}."
    if recording.capture:
        program = f"Capture {shortened(recording.capture, _LONGEST)}"
        origin = f"{program}, from {recording.started}."
    heading = [program, f"Recorded in {saved}"]
    if diagnosis.shapes:
        heading += [_traffic(diagnosis), *_times(diagnosis)]

    def page() -> PageParts:
        from mdsbench.report.html.program_chart import page_parts  # matplotlib is slow to load.

        return page_parts(diagnosis, origin)

    return Report(
        heading,
        [_users_table(diagnosis, details)] * bool(diagnosis.users)
        + [_shapes_table(diagnosis, details)] * bool(diagnosis.shapes),
        answer,
        habits[1:] if details else [],
        document=lambda: _document(diagnosis),
        rows=lambda: _rows(diagnosis),
        page=page,
    )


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
    rest = "not seen" if diagnosis.recording.unseen else "in the program"
    wall, waiting = duration(diagnosis.wall_s), duration(diagnosis.waiting_s)
    return [
        f"In {wall}, {counted(len(diagnosis.users), 'user')} waited {waiting} for MDSplus:"
        if diagnosis.recording.capture
        else f"{wall} in all: {duration(diagnosis.program_s)} {rest}, "
        f"and {waiting} waiting for MDSplus:",
        ", ".join(f"{part} {brief(each)}" for part, each in diagnosis.parts_s.items()),
    ]


def _users_table(diagnosis: ProgramDiagnosis, details: bool) -> Table:
    rows = [
        [
            shortened(user, _LONGEST if details else 40),
            f"{own.connections:,}",
            f"{own.round_trips:,}",
            f"{own.failures:,}" if own.failures else BLANK,
            f"{own.bytes_received / 1e6:,.2f}",
            f"{own.waiting_s:,.2f}",
            shortened(own.shapes[0].text, _LONGEST if details else 24),
        ]
        for user, own in list(diagnosis.users.items())[: None if details else _USERS_ON_A_SCREEN]
    ]
    title = "Users"
    if len(diagnosis.users) > len(rows):
        title += f": the {len(rows)} of {len(diagnosis.users):,} who waited longest"
    headers = ["User", "Logins", "Trips", "Failed", "MB", "Seconds", "Mostly for"]
    return Table(title, headers, "lrrrrrl", rows).trimmed()


def _shapes_table(diagnosis: ProgramDiagnosis, details: bool) -> Table:
    most, width = (_SHAPES_IN_DETAIL, _LONGEST) if details else (_SHAPES_ON_A_SCREEN, 30)
    shapes, total_s = diagnosis.shapes, sum(each.seconds for each in diagnosis.shapes)
    rows = [
        [
            shortened(shape.text, width),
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
        **_figures(diagnosis),
        "unseen": recording.unseen,
        "caveats": [each.text for each in caveats_of(diagnosis)],
        "users": [{"user": user, **_figures(own)} for user, own in diagnosis.users.items()],
    }


def _figures(diagnosis: ProgramDiagnosis) -> dict[str, Any]:
    return {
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


def _rows(diagnosis: ProgramDiagnosis) -> list[dict[str, Any]]:
    users = diagnosis.users.items()
    by_user = [{"user": user, **_columns(each)} for user, own in users for each in own.shapes]
    return by_user or list(map(_columns, diagnosis.shapes or [Shape("")]))


def _columns(shape: Shape) -> dict[str, Any]:
    columns = asdict(shape)
    return {"shape": columns.pop("text"), **columns}
