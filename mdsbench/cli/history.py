"""`mdsbench history`"""

import argparse
import sys

from mdsbench.analysis.history.history import history_of
from mdsbench.errors import printable
from mdsbench.inputs.nights.archive import load_some
from mdsbench.inputs.results import load_result
from mdsbench.model.night import SavedNights
from mdsbench.report.formats import write
from mdsbench.report.history import history_report


def main(arguments: argparse.Namespace) -> int:
    archive = load_some(arguments.paths, arguments.since)
    details = arguments.details or arguments.format == "html"
    history = history_of(archive, load_result, arguments.threshold, arguments.details)
    write(history_report(history, details), arguments.format, sys.stdout)
    if arguments.format == "csv":  # It has no row for them.
        tell_of_unread(archive)
    return 0


def tell_of_unread(archive: SavedNights) -> None:
    for file, why in archive.unread.items():
        print(printable(f"mdsbench: {file} was left out: {why}"), file=sys.stderr)
