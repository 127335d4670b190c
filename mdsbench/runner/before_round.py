"""Runs the command of `--before-round`, which no error may quote."""

import sys
import tempfile
from contextlib import suppress

import psutil

from mdsbench.errors import MdsbenchError, explaining_process_limit
from mdsbench.inputs.secrets.commands import without_echoes
from mdsbench.model.budget import Budget

_MOST_SECONDS = 600


def run_before_round(command: str, budget: Budget) -> None:
    # A pipe would keep us waiting for whatever the command leaves in the background, and our own
    # streams would kill it once their reader had gone.
    with tempfile.TemporaryFile("w+", errors="replace") as output, explaining_process_limit():
        shell = psutil.Popen(command, shell=True, stdout=output, stderr=output)
        try:
            with budget.enforced():
                status = shell.wait(_MOST_SECONDS)
        except psutil.TimeoutExpired:
            status = None
        finally:
            _end_with_its_children(shell)
        output.seek(0)
        if said := output.read():
            print(without_echoes(said, [command]), end="", file=sys.stderr)
    if status is None:
        raise MdsbenchError(f"--before-round took over {_MOST_SECONDS} s. Mend the command")
    if status:
        how = f"signal {-status}" if status < 0 else f"exit status {status}"
        raise MdsbenchError(f"--before-round ended with {how}. Mend the command")


def _end_with_its_children(process: psutil.Process) -> None:
    with suppress(psutil.Error):  # It has ended already, unless it was interrupted.
        process.suspend()  # Now it can start no other.
        for child in process.children():
            _end_with_its_children(child)
        process.kill()
