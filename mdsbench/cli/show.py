"""`mdsbench show`"""

import argparse
import sys

from mdsbench.analysis.summary import summarize
from mdsbench.report.formats import write_summary
from mdsbench.result.model import Result
from mdsbench.result.store import load_result, suspecting_damage


def main(arguments: argparse.Namespace) -> int:
    with suspecting_damage(arguments.result):
        return print_result(load_result(arguments.result), arguments.format)


def print_result(result: Result, format: str) -> int:
    """Returns the exit status: 1 if a case failed."""
    summary = summarize(result)
    write_summary(summary, format, sys.stdout)
    return int(summary.failed)
