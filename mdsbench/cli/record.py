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
from mdsbench.recording.program import NotStartedError, check_program, keep, record, recording_to

_SLOW_TO_READ_BYTES = 20_000_000


def main(arguments: argparse.Namespace) -> int:
    command = arguments.program[arguments.program[:1] == ["--"] :]
    if command and arguments.capture:
        raise MdsbenchError("--capture reads a file, and runs no program. Give one or the other")
    if not (command or arguments.capture):
        raise MdsbenchError("name the program to record, as in `mdsbench record -- python x.py`")
    stamp = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"
    path = arguments.output or Path(f"results/recording-{stamp}.mdsrec")
    if arguments.capture:
        return _from_capture(path, arguments)
    try:
        check_program(command[0])
        with recording_to(path) as file:
            if file != path:
                _tell(f"recording in {file}, which replaces {path} if the program makes a request")
            status = record(command, file)
            is_kept = _conclude(file, path, arguments)
    except NotStartedError as error:
        _tell(str(error))
        return error.status
    if status == 0 and not is_kept:
        return 1  # A script would otherwise go on with the earlier recording.
    return status if status >= 0 else _end_by_signal(-status)


def _from_capture(path: Path, arguments: argparse.Namespace) -> int:
    # These start threads, which would take the signals of a program.
    from mdsbench.cli.show import diagnose_file
    from mdsbench.recording.capture.reading import record_capture
    from mdsbench.report.diagnosis import program_report
    from mdsbench.report.formats import write

    record_capture(arguments.capture, path)
    diagnosis = diagnose_file(path, arguments.allowed)
    write(program_report(diagnosis, path, arguments.details), "table", sys.stdout)
    return 0


def _conclude(file: Path, path: Path, arguments: argparse.Namespace) -> bool:
    """Prints the diagnosis, and returns whether the recording is now at `path`."""
    try:
        if file != path:
            keep(file, path)
    except MdsbenchError as error:
        _print_diagnosis(file, arguments)
        _tell(f"{path} stays as it was: {error}")
        return False
    _print_diagnosis(path, arguments)
    return True


def _print_diagnosis(path: Path, arguments: argparse.Namespace) -> None:
    """Print to stderr, since stdout is the program's. No fault here changes the exit status."""
    try:
        # These are slow to import, and start threads that would take the program's signals.
        from mdsbench.cli.show import diagnose_file
        from mdsbench.report.diagnosis import program_report
        from mdsbench.report.formats import write

        print(file=sys.stderr)
        if path.stat().st_size > _SLOW_TO_READ_BYTES:
            print(f"Reading {path}. Ctrl-C skips this, and keeps the file.", file=sys.stderr)
        diagnosis = diagnose_file(path, arguments.allowed)
        if signals := diagnosis.worth_a_look:
            from mdsbench.runner.recorded_signals import SECONDS, add_facts

            print(f"Asking the server about its signals, for up to {SECONDS} s", file=sys.stderr)
            with suppress(KeyboardInterrupt):
                add_facts(path, signals, arguments.allowed)
            diagnosis = diagnose_file(path, arguments.allowed)
        write(program_report(diagnosis, path, arguments.details), "table", sys.stderr)
    except (Exception, KeyboardInterrupt) as error:
        with suppress(OSError):
            cause = str(error) or "interrupted"
            _tell(f"no diagnosis: {cause}. Try `mdsbench show {path}`")


def _tell(text: str) -> None:
    print(f"mdsbench: {text}", file=sys.stderr)


def _end_by_signal(number: int) -> int:
    """A shell stops a loop only if the command died of the signal, so we do as the program did."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Our core file would replace the program's.
    with suppress(OSError):  # SIGKILL needs no help.
        signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
    return 128 + number
