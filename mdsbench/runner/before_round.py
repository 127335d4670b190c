"""Runs the command of `--before-round`, which no error may quote."""

import subprocess
import sys
import tempfile

from mdsbench.errors import MdsbenchError, explaining_process_limit
from mdsbench.inputs.secrets.commands import without_echoes

_MOST_SECONDS = 600


def run_before_round(command: str) -> None:
    # A pipe would keep us waiting for whatever the command leaves in the background, and our own
    # streams would kill it once their reader had gone.
    with tempfile.TemporaryFile("w+", errors="replace") as output, explaining_process_limit():
        try:
            status = subprocess.call(
                command, shell=True, stdout=output, stderr=output, timeout=_MOST_SECONDS
            )
        except subprocess.TimeoutExpired:
            status = None
        output.seek(0)
        if said := output.read():
            print(without_echoes(said, [command]), end="", file=sys.stderr)
    if status is None:
        raise MdsbenchError(f"--before-round took over {_MOST_SECONDS} s. Mend the command")
    if status:
        how = f"signal {-status}" if status < 0 else f"exit status {status}"
        raise MdsbenchError(f"--before-round ended with {how}. Mend the command")
