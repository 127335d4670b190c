"""`mdsbench show`"""

import argparse
import sys

from mdsbench.cli.diagnosing import diagnose_file
from mdsbench.cli.output import print_result
from mdsbench.inputs.results import load_result
from mdsbench.recording.events import is_recording
from mdsbench.report.diagnosis import program_report
from mdsbench.report.formats import write


def main(arguments: argparse.Namespace) -> int:
    path = arguments.result
    if is_recording(path):
        diagnosis = diagnose_file(path, arguments.allowed)
        write(program_report(diagnosis, path, arguments.details), arguments.format, sys.stdout)
        return 0
    return print_result(load_result(path), path, arguments)
