"""`mdsbench report`"""

import argparse
import os
import re
from itertools import combinations
from pathlib import Path

from mdsbench.analysis.answers.joint import parts_of
from mdsbench.analysis.summary import is_measured, summarize
from mdsbench.cli.diagnosing import diagnose_file
from mdsbench.errors import MdsbenchError
from mdsbench.files import Output
from mdsbench.inputs.results import load_result
from mdsbench.recording.events import is_recording
from mdsbench.recording.program import has_request
from mdsbench.report.html.page import SIGNATURE, render, render_programs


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
    recordings = list(filter(is_recording, files))
    if not recordings:
        summaries = {file: summarize(load_result(file)) for file in files}
        return render(parts_of(summaries)), any(is_measured(s.result) for s in summaries.values())
    if others := [file for file in files if file not in recordings]:
        raise MdsbenchError(
            f"{recordings[0]} is a recording, and {others[0]} is not. Report each kind by itself"
        )
    page = render_programs({file: diagnose_file(file, allowed) for file in files})
    return page, any(map(has_request, files))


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
    suffix = f"-and-{len(others)}-more" if others else ""
    return first.with_name(f"{first.stem}{suffix}.html")
