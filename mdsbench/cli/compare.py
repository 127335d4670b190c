"""`mdsbench compare`"""

import argparse
import sys

from mdsbench.analysis.judge.baseline import Baselines
from mdsbench.analysis.judge.changes import Changes, compare, compare_with_nights
from mdsbench.analysis.summary import summarize
from mdsbench.cli.history import tell_of_unread
from mdsbench.errors import MdsbenchError
from mdsbench.inputs.nights.archive import is_history, load_some
from mdsbench.inputs.results import load_result
from mdsbench.report.changes import changes_report
from mdsbench.report.formats import write


def main(arguments: argparse.Namespace) -> int:
    found = _compare(arguments)
    write(changes_report(found), arguments.format, sys.stdout)
    if found.doubt:
        raise MdsbenchError(found.doubt)
    return int(found.regressed)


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
