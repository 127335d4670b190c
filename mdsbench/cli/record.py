"""`mdsbench record`"""

import argparse
import os
import resource
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

from mdsbench.errors import MdsbenchError
from mdsbench.recording.program import NotStartedError, record

_SLOW_TO_READ_BYTES = 20_000_000


def main(arguments: argparse.Namespace) -> int:
    command = arguments.program[arguments.program[:1] == ["--"] :]
    if not command:
        raise MdsbenchError("name the program to record, as in `mdsbench record -- python x.py`")
    stamp = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"
    path = arguments.output or Path(f"results/recording-{stamp}.mdsrec")
    try:
        status = record(command, path)
    except NotStartedError as error:
        print(f"mdsbench: {error}", file=sys.stderr)
        return error.status
    _print_diagnosis(path, arguments.allowed, arguments.details)
    return status if status >= 0 else _end_by_signal(-status)


def _print_diagnosis(path: Path, allowed: frozenset[str], details: bool) -> None:
    """Print to stderr, since stdout is the program's. No fault here changes the exit status."""
    try:
        # These are slow to import, and start threads that would take the program's signals.
        from mdsbench.cli.diagnosing import diagnose_file
        from mdsbench.report.diagnosis import write_diagnosis

        print(file=sys.stderr)
        if path.stat().st_size > _SLOW_TO_READ_BYTES:
            print(f"Reading {path}. Ctrl-C skips this, and keeps the file.", file=sys.stderr)
        write_diagnosis(diagnose_file(path, allowed), "table", sys.stderr, details, path)
    except (Exception, KeyboardInterrupt, SystemExit) as error:  # rich exits on a closed pipe.
        with suppress(OSError):
            cause = str(error) or "interrupted"
            print(f"mdsbench: no diagnosis: {cause}. Try `mdsbench show {path}`", file=sys.stderr)


def _end_by_signal(number: int) -> int:
    """A shell stops a loop only if the command died of the signal, so we do as the program did."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Our core file would replace the program's.
    with suppress(OSError):  # SIGKILL needs no help.
        signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
    return 128 + number
