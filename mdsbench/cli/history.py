"""`mdsbench history`"""

import argparse
import sys

from mdsbench.analysis.history.history import history_of
from mdsbench.errors import printable
from mdsbench.inputs.nights.archive import load_some
from mdsbench.inputs.results import load_result
from mdsbench.model.night import SavedNights
from mdsbench.report.formats import write_csv, write_json, write_layout
from mdsbench.report.history import lay_out_history
from mdsbench.report.history_documents import history_document, history_rows


def main(arguments: argparse.Namespace) -> int:
    archive = load_some(arguments.paths, arguments.since)
    history = history_of(archive, load_result, arguments.threshold, arguments.details)
    if arguments.format == "csv":
        write_csv(history_rows(history), sys.stdout)
        tell_of_unread(archive)  # The CSV has no row for them.
    elif arguments.format == "json":
        write_json(history_document(history), sys.stdout)
    elif arguments.format == "html":
        from mdsbench.report.html.page import render_history  # matplotlib is slow to load.

        # In ASCII, the page is right whatever the terminal's encoding.
        print(render_history(history).encode("ascii", "xmlcharrefreplace").decode(), end="")
    else:
        write_layout(lay_out_history(history, arguments.details), arguments.format, sys.stdout)
    return 0


def tell_of_unread(archive: SavedNights) -> None:
    for file, why in archive.unread.items():
        print(printable(f"mdsbench: {file} was left out: {why}"), file=sys.stderr)
