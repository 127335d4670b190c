"""What `compare` says of two recordings."""

import shlex
from itertools import zip_longest
from typing import Any

from mdsbench.analysis.answers.table import Table
from mdsbench.analysis.judge.reads import Fate
from mdsbench.analysis.questions.rewrite import RecordedRun, Rewrite, answer_of
from mdsbench.errors import shortened
from mdsbench.report.report import Document, PageParts, Report

_LONGEST = 48
_HOW_TO_READ = (
    "A read is one expression, or one node of a distributed client, in one shot, however often and "
    "in whatever way it was asked for."
)


def rewrite_report(rewrite: Rewrite) -> Report:
    answer, runs = answer_of(rewrite), {"Before": rewrite.before, "After": rewrite.after}
    heading = [
        f"{age}: {run.path}, of {shortened(shlex.join(_command(run)), _LONGEST)}"
        for age, run in runs.items()
    ]
    origin = f"{rewrite.before.path} against {rewrite.after.path}."
    words = {"answer": answer.sentences, "codes": answer.codes}
    return Report(
        heading,
        [_table(rewrite)],
        answer,
        document=lambda: _document(rewrite) | words | {"caveats": [e.text for e in answer.caveats]},
        rows=lambda: _rows(rewrite),
        page=lambda: PageParts(None, origin=origin, how_to_read=_HOW_TO_READ),
    )


def _command(run: RecordedRun) -> list[str]:
    return run.diagnosis.recording.command


def _seconds(run: RecordedRun) -> dict[str, float]:
    return run.steps_s | {"in all": run.diagnosis.wall_s}


def _counts(run: RecordedRun) -> dict[str, int]:
    made = run.diagnosis
    return {
        "connections": made.connections,
        "round trips": made.round_trips,
        "expressions": made.modes.total(),
        "failures": made.failures,
        "bytes received": made.bytes_received,
    }


def _table(rewrite: Rewrite) -> Table:
    """The counts stand beside the seconds, so that the answer fits the same screen."""
    old, new = _seconds(rewrite.before), _seconds(rewrite.after)
    seconds = [
        [step, *(f"{round(s, 2) + 0:,.2f}" for s in (old[step], new[step], old[step] - new[step]))]
        for step in old
    ]
    then, now = _counts(rewrite.before), _counts(rewrite.after)
    counts = [[name, f"{then[name]:,}", f"{now[name]:,}"] for name in then]
    rows = [left + right for left, right in zip_longest(seconds, counts, fillvalue=[""] * 3)]
    headers = ["Step", "Before", "After", "Saved", "Count", "Before", "After"]
    return Table("Seconds by step, and counts", headers, "lrrrlrr", rows)


def _figures(run: RecordedRun) -> dict[str, float]:
    seconds = {f"{step}_s": each for step, each in run.steps_s.items()}
    figures = {"wall_s": run.diagnosis.wall_s, **seconds, **_counts(run)}
    return {name.replace(" ", "_"): each for name, each in figures.items()}


def _rows(rewrite: Rewrite) -> list[dict[str, Any]]:
    old, new = _figures(rewrite.before), _figures(rewrite.after)
    rows: list[dict[str, Any]] = [
        {"figure": name, "before": old[name], "after": new[name], "saved": old[name] - new[name]}
        for name in old
    ]
    return rows + [
        {"figure": f"reads_{fate.name.lower()}", "before": None, "after": len(found), "saved": None}
        for fate, found in rewrite.verdicts.items()
    ]


def _document(rewrite: Rewrite) -> Document:
    runs = {
        age: {"command": _command(run), **_figures(run)}
        | {"rtt_s": run.diagnosis.rtts_s, "findings": run.codes}
        for age, run in (("before", rewrite.before), ("after", rewrite.after))
    }
    differences = [
        {
            "fate": fate.name.lower(),
            "read": each.read.name,
            "tree": each.read.shot and each.read.shot.tree,
            "shot": each.read.number,
            "detail": each.detail,
        }
        for fate, found in rewrite.verdicts.items()
        for each in found
        if fate is not Fate.SAME
    ]
    return runs | {
        "saved_s": rewrite.saved_s,
        "counted_s": rewrite.counted_s,
        "reads": {fate.name.lower(): len(found) for fate, found in rewrite.verdicts.items()},
        "differences": differences,
        "doubt": rewrite.doubt,
    }
