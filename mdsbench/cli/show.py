"""`mdsbench show`"""

import argparse
import sys
from functools import partial
from pathlib import Path

from mdsbench.analysis.programs.diagnosis import ProgramDiagnosis, diagnose
from mdsbench.analysis.programs.users import diagnose_users
from mdsbench.cli.output import print_result
from mdsbench.inputs.results import load_result
from mdsbench.inputs.secrets.requests import Secrecy
from mdsbench.inputs.watches import is_watch, load_watch
from mdsbench.recording.events import is_recording
from mdsbench.recording.loading import scanning, traffic_in
from mdsbench.report.diagnosis import program_report
from mdsbench.report.formats import write
from mdsbench.report.watch import watch_report


def main(arguments: argparse.Namespace) -> int:
    path = arguments.result
    if is_recording(path):
        diagnosis = diagnose_file(path, arguments.allowed)
        write(program_report(diagnosis, path, arguments.details), arguments.format, sys.stdout)
        return 0
    if is_watch(path):
        write(watch_report(load_watch(path), arguments.details), arguments.format, sys.stdout)
        return 0
    return print_result(load_result(path), path, arguments)


def diagnose_file(path: Path, allowed: frozenset[str]) -> ProgramDiagnosis:
    """Diagnose a recording in bounded memory, however long it is."""
    with scanning(path) as (recording, traffic):
        judge = diagnose_users if recording.capture else diagnose
        return judge(recording, Secrecy(partial(traffic_in, path), allowed), traffic)
