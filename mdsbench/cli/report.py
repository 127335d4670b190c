"""`mdsbench report`"""

import argparse
import os
from itertools import combinations
from pathlib import Path

from mdsbench.analysis.answers.joint import parts_of
from mdsbench.analysis.summary import summarize
from mdsbench.cli.diagnosing import diagnose_file
from mdsbench.errors import MdsbenchError
from mdsbench.files import clear_partial_files, write_atomically
from mdsbench.inputs.results import load_result
from mdsbench.recording.events import is_recording
from mdsbench.report.html.page import SIGNATURE, render, render_programs


def main(arguments: argparse.Namespace) -> int:
    files: list[Path] = arguments.results
    _refuse_repeats(files)
    page = _page_of(files, arguments.allowed)
    path = arguments.output or _beside(files)
    try:
        if path.exists() and not _is_replaceable(path):
            raise MdsbenchError(
                f"{path} exists and is not an mdsbench report. Choose another --output"
            )
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        clear_partial_files(target.parent)
        write_atomically(target, page.encode())
    except OSError as error:
        raise MdsbenchError(
            f"cannot write the report to {path}: {error.strerror}. "
            "Give --output a place that you can write, with room to spare"
        ) from None
    print(path)
    return 0


def _page_of(files: list[Path], allowed: frozenset[str]) -> str:
    recordings = list(filter(is_recording, files))
    if not recordings:
        return render(parts_of({file: summarize(load_result(file)) for file in files}))
    if others := [file for file in files if file not in recordings]:
        raise MdsbenchError(
            f"{recordings[0]} is a recording, and {others[0]} is not. Report each kind by itself"
        )
    return render_programs({file: diagnose_file(file, allowed) for file in files})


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


def _is_replaceable(path: Path) -> bool:
    """A report of ours, or the empty file that mktemp leaves."""
    if not path.is_file():
        return False
    signature = SIGNATURE.encode()
    with path.open("rb") as file:
        return file.read(len(signature)) in (signature, b"")
