"""`mdsbench compare`"""

import argparse
import sys
from functools import partial
from pathlib import Path

from mdsbench.analysis.judge.baseline import Baselines
from mdsbench.analysis.judge.changes import Changes, compare, compare_with_nights
from mdsbench.analysis.judge.reads import Reads
from mdsbench.analysis.questions.rewrite import RecordedRun, Rewrite
from mdsbench.analysis.summary import summarize
from mdsbench.cli.history import tell_of_unread
from mdsbench.cli.show import diagnose_file
from mdsbench.errors import MdsbenchError
from mdsbench.inputs.nights.archive import is_history, load_some
from mdsbench.inputs.results import load_result
from mdsbench.inputs.secrets.requests import Secrecy
from mdsbench.recording.events import is_recording
from mdsbench.recording.loading import traffic_in
from mdsbench.report.changes import changes_report
from mdsbench.report.formats import write
from mdsbench.report.rewrite import rewrite_report


def main(arguments: argparse.Namespace) -> int:
    found: Changes | Rewrite
    if is_recording(arguments.old) or is_recording(arguments.new):
        found = _compare_recordings(arguments)
        write(rewrite_report(found), arguments.format, sys.stdout)
    else:
        found = _compare(arguments)
        write(changes_report(found), arguments.format, sys.stdout)
    if found.doubt:
        raise MdsbenchError(found.doubt)
    return int(found.regressed)


def recorded_run(path: Path, allowed: frozenset[str]) -> RecordedRun:
    secrecy = Secrecy(partial(traffic_in, path), allowed)
    if (diagnosis := diagnose_file(path, allowed)).recording.capture:
        raise MdsbenchError(f"{path} is of a capture, and not of one program. Give it to `show`")
    return RecordedRun(path, diagnosis, Reads(traffic_in(path), secrecy.masked))


def _compare_recordings(arguments: argparse.Namespace) -> Rewrite:
    paths = arguments.old, arguments.new
    for path, other in (paths, paths[::-1]):
        if path.exists() and not is_recording(path):
            raise MdsbenchError(
                f"{other} is a recording of a program, and {path} is not. "
                "Give two recordings, or two results"
            )
    before, after = (recorded_run(path, arguments.allowed) for path in paths)
    return Rewrite(before, after, arguments.threshold, arguments.drift)


def _compare(arguments: argparse.Namespace) -> Changes:
    if not is_history(arguments.old):
        old, new = (summarize(load_result(path)) for path in (arguments.old, arguments.new))
        return compare(old, new, arguments.threshold, arguments.drift, str(arguments.old))
    new = summarize(load_result(arguments.new))
    archive = load_some([arguments.old], arguments.since, apart_from=arguments.new)
    tell_of_unread(archive)
    baselines = Baselines(archive.nights, load_result, arguments.drift)
    found = compare_with_nights(baselines, new, arguments.threshold)
    if not found.changes:
        raise MdsbenchError(
            f"{arguments.old} has none of the cases that {arguments.new} measured. "
            "Run the same plan for both"
        )
    return found
