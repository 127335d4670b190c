"""The command line: parse, hand over to a command, and report errors in one place."""

import logging
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

from mdsbench.cli.guide import GUIDE
from mdsbench.cli.parser import build_parser
from mdsbench.cli.streams import lasting_streams
from mdsbench.errors import MdsbenchError
from mdsbench.hosts.processes import importing
from mdsbench.tuning.journal import StillTunedError, abandoned

FAILED = 1
BAD_INPUT = 2
INTERRUPTED = 130
PIPE_CLOSED = 141


def main(argv: Sequence[str] | None = None) -> int:
    with lasting_streams() as out:
        try:
            status = _main(list(sys.argv[1:] if argv is None else argv))
        except SystemExit:  # This is how argparse ends, after --help or a mistake.
            out.flush()
            if not out.has_dropped:
                raise
            status = 0
    # A verdict that nobody has read must pass neither for a success nor for a regression.
    return PIPE_CLOSED if out.has_dropped and status in (0, FAILED) else status


def _main(words: list[str]) -> int:
    if words[:1] != ["record"]:  # A recorded program must inherit the signals that we ignore.
        _interrupt_on_signals()
    # Importing numpy would start a thread for each CPU, which `ulimit -u` may not allow.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")
    progress = logging.getLogger("mdsbench.progress")
    progress.handlers, progress.propagate = [logging.StreamHandler(sys.stderr)], False
    progress.setLevel(logging.INFO)
    if words[:1] == ["help"]:
        words = [*words[1:], "--help"]
    try:
        if not words:
            print(GUIDE, end="", flush=True)
            return BAD_INPUT  # A script that lost its command must not seem to succeed.
        arguments = build_parser().parse_args(words)
        if notice := abandoned():
            print(f"mdsbench: {notice}", file=sys.stderr)
        try:
            status: int = _load(arguments.command).main(arguments)
        finally:
            sys.stdout.flush()
    except (MdsbenchError, OSError) as error:
        print(f"mdsbench: {error}", file=sys.stderr)
        return FAILED if isinstance(error, StillTunedError) else BAD_INPUT
    except KeyboardInterrupt:
        print("mdsbench: interrupted", file=sys.stderr)
        return INTERRUPTED
    return status


def _interrupt_on_signals() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # nohup ignores it.
        signal.signal(signal.SIGHUP, signal.default_int_handler)


def _load(command: str) -> ModuleType:
    """Imports a command only when it runs, which keeps --help quick."""
    with importing():
        return import_module(f"mdsbench.cli.{command}")
