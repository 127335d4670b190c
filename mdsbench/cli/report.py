"""`mdsbench report`"""

import argparse
import os
import re
from itertools import combinations
from pathlib import Path

from mdsbench.analysis.history.history import history_of
from mdsbench.analysis.questions.joint import differences_between, joint_answer
from mdsbench.analysis.questions.question import question_in
from mdsbench.analysis.questions.rewrite import Rewrite
from mdsbench.analysis.summary import is_measured, summarize
from mdsbench.cli.compare import recorded_run
from mdsbench.cli.show import diagnose_file
from mdsbench.errors import MdsbenchError
from mdsbench.files import Output
from mdsbench.inputs.nights.archive import is_history, load_some
from mdsbench.inputs.results import load_result
from mdsbench.inputs.watches import is_watch, load_watch
from mdsbench.model.rules import RULES
from mdsbench.recording.events import is_recording
from mdsbench.recording.program import has_request
from mdsbench.report.diagnosis import program_report
from mdsbench.report.history import history_report
from mdsbench.report.html.page import SIGNATURE, render
from mdsbench.report.report import Report
from mdsbench.report.rewrite import rewrite_report
from mdsbench.report.run import run_report
from mdsbench.report.watch import watch_report


def main(arguments: argparse.Namespace) -> int:
    files: list[Path] = arguments.results
    _refuse_repeats(files)
    path = arguments.output or _beside(files)
    output = Output(path, "an mdsbench report", "write the report", re.escape(SIGNATURE.encode()))
    page, is_of_something = _page_of(files, arguments.allowed)
    with output.claimed():
        if not (is_of_something or output.is_vacant or _holds(path, page.encode())):
            raise MdsbenchError(
                f"{files[0]} holds no measurement, so {path} stays as it was. "
                "`mdsbench show` says what went wrong; for a page, choose another --output"
            )
        output.write(page.encode())
    print(path)
    return 0


def _page_of(files: list[Path], allowed: frozenset[str]) -> tuple[str, bool]:
    """The page, and whether any of the files holds a good round or a request."""
    if len(files) == 2 and all(map(is_recording, files)):
        return render(_reports_of_a_rewrite(files, allowed)), any(map(has_request, files))
    reports, runs, is_of_something = {}, {}, False
    for name, file in _named(files).items():
        if is_recording(file):
            reports[name] = program_report(diagnose_file(file, allowed), file, details=True)
            is_of_something |= has_request(file)
        elif is_watch(file):
            reports[name] = watch_report(load_watch(file), details=True)
            is_of_something = True
        elif is_history(file):
            reports[name] = history_report(history_of(load_some([file]), load_result), details=True)
            is_of_something = True
        else:
            runs[name] = question_in(summarize(load_result(file)), file)
            reports[name] = run_report(runs[name], details=True)
            is_of_something |= is_measured(runs[name].summary.result)
    joint = joint_answer(runs) if len(runs) == len(reports) else None
    return render(reports, joint, list(differences_between(runs)) if joint else []), is_of_something


def _reports_of_a_rewrite(files: list[Path], allowed: frozenset[str]) -> dict[str, Report]:
    """Two programs that read other things are not held against each other."""
    runs = {name: recorded_run(file, allowed) for name, file in _named(files).items()}
    reports = {name: program_report(r.diagnosis, r.path, details=True) for name, r in runs.items()}
    before, after = runs.values()
    rewrite = Rewrite(before, after, RULES["threshold"].default)
    lead = {" against ".join(runs): rewrite_report(rewrite)} if rewrite.reads_the_same else {}
    return lead | reports


def _named(files: list[Path]) -> dict[str, Path]:
    """Each is named after its file, or after its whole path if two files are alike."""
    by_stem = {file.resolve().name if file.is_dir() else file.stem: file for file in files}
    return by_stem if len(by_stem) == len(files) else {str(file): file for file in files}


def _holds(path: Path, content: bytes) -> bool:
    return path.stat().st_size == len(content) and path.read_bytes() == content


def _refuse_repeats(files: list[Path]) -> None:
    """A run that was given twice would seem to confirm itself."""
    for earlier, later in combinations(files, 2):
        if os.path.realpath(earlier) == os.path.realpath(later):
            raise MdsbenchError(f"{earlier} and {later} are the same result. Give each one once")


def _beside(files: list[Path]) -> Path:
    """A report of several results must not replace that of the first alone."""
    first, *others = files
    first = first if first.name not in ("", "..") else first.resolve() / "history"
    suffix = f"-and-{len(others)}-more" if others else ""
    return first.with_name(f"{first.stem}{suffix}.html")
