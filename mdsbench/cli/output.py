"""Where a command saves its result, and how it prints one."""

import argparse
import os
import sys
import time
from pathlib import Path

from mdsbench.analysis.questions.question import question_in
from mdsbench.analysis.summary import is_measured, summarize
from mdsbench.model.result import Result
from mdsbench.report.formats import write
from mdsbench.report.run import run_report
from mdsbench.runner.saving import is_saved


def output_path(arguments: argparse.Namespace, name: str) -> Path:
    stamp = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"
    path = Path(arguments.output or f"results/{name}-{stamp}.json")
    if path.suffix.lower() in (".csv", ".md", ".html"):
        print(
            f"{path} will hold the result, as JSON. `show --format` and `report` convert it",
            file=sys.stderr,
        )
    return path


def print_result(result: Result, saved: Path | None, arguments: argparse.Namespace) -> int:
    """Returns the exit status: 1 if nothing was measured, a case failed or a shot was bad."""
    question = question_in(summarize(result), saved)
    write(run_report(question, arguments.details), arguments.format, sys.stdout)
    if all(each.skipped for each in result.cases) and not result.survey:
        print("Nothing was measured: every case was skipped", file=sys.stderr)
    return int(question.failed)


def tell_where_saved(result: Result, output: Path) -> None:
    if is_saved(result, output):
        print(f"Saved to {output}", file=sys.stderr)
    elif not is_measured(result):
        print(f"Nothing was measured, so {output} stays as it was", file=sys.stderr)
