"""Starts a worker on a host, and talks to it over the launcher's standard input and output."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from mdsbench.errors import MdsbenchError, explaining_process_limit
from mdsbench.inputs.hosts import SLURM
from mdsbench.inputs.secrets.commands import without_echoes
from mdsbench.model.settings import Settings

SSH = "ssh -T -o BatchMode=yes -o ConnectTimeout=10 {host}"
# Slurm before 20.11 refuses --overlap. It ignores this variable, and lets steps overlap anyway.
SRUN = "env SLURM_OVERLAP=1 srun --unbuffered --cpu-bind=none -N1 -n1 -w {host}"

MARK = "mdsbench-worker "
"""Every line from the worker starts with this, since a login shell may print lines too."""
SILENCE_SECONDS = 10
"""Either end takes the other for dead after this long."""

_PASSED_ON = ("MDS", "PTDATA", "LD_LIBRARY_PATH", "PYTHONPATH")
_INSTALLATION = ("MDSPLUS_DIR", "MDS_PATH", "LD_LIBRARY_PATH", "PYTHONPATH")
"""These say where our MDSplus is. Beside a host's own, they would mix two installations."""


@dataclass(frozen=True)
class Place:
    name: str
    """The host's name in the result."""
    host: str
    launcher: str


def client_launcher(settings: Settings) -> str:
    return settings.launcher or (SRUN if settings.hosts == SLURM else SSH)


class Launch:
    def __init__(self, place: Place, settings: Settings) -> None:
        self.name, self.host = place.name, place.host
        self._messages: deque[Any] = deque()
        self._last_output: deque[str] = deque(maxlen=2)
        # mdsbench's own ssh and srun are no secret, and their errors are clearer whole.
        self._commands = {settings.launcher or "", settings.remote_setup or ""} - {SSH, SRUN}
        self._heard_at: float | None = None
        self._writing = threading.Lock()
        # The script goes in on standard input, so that no launcher can mangle its quoting.
        shell = ["bash", "-l", "-s"] if settings.remote_setup else ["sh", "-s"]
        prefix = [word.replace("{host}", self.host) for word in shlex.split(place.launcher)]
        command = prefix + shell
        self._listener = threading.Thread(target=self._listen, daemon=True)
        with explaining_process_limit():
            self._process = start(command)
            self._listener.start()
            threading.Thread(target=self._send_heartbeats, daemon=True).start()
        self._write(_script(settings))

    def receive(self, seconds: float) -> Any:
        deadline = time.monotonic() + seconds
        while not self._messages:
            if self.why_gone() or time.monotonic() > deadline:
                cause = self.why_gone() or "it never answered"
                raise MdsbenchError(
                    f"cannot start a worker on {self.host}: {cause}. It needs a login with no "
                    "prompt, and a Python with mdsbench[cluster]: see --remote-python, "
                    "--remote-setup and --control-port"
                )
            time.sleep(0.02)
        return self._messages.popleft()

    def send(self, message: object) -> None:
        self._write(json.dumps(message) + "\n")

    def why_gone(self) -> str | None:
        """Why the worker is gone, if it is."""
        if not self._listener.is_alive():
            return "; ".join(self._last_output) or "its worker ended"
        if self._heard_at and time.monotonic() - self._heard_at > SILENCE_SECONDS:
            return f"nothing was heard from it for {SILENCE_SECONDS} s"
        return None

    def hang_up(self) -> None:
        """The worker ends itself, and all that it started, when its input closes."""
        assert self._process.stdin
        with self._writing, suppress(OSError):
            self._process.stdin.close()

    def close(self) -> None:
        self.hang_up()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(0 if self.why_gone() else 3)
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def _write(self, text: str) -> None:
        assert self._process.stdin
        with self._writing, suppress(OSError, ValueError):  # `why_gone` tells of a closed pipe
            self._process.stdin.write(text.encode())

    def _listen(self) -> None:
        assert self._process.stdout
        for raw in self._process.stdout:
            before, mark, payload = raw.decode(errors="replace").partition(MARK)
            if not mark:
                if before.strip():
                    self._last_output.append(without_echoes(before.strip(), self._commands)[:200])
                continue
            self._heard_at = time.monotonic()
            if message := json.loads(payload):  # An empty one is a heartbeat.
                self._messages.append(message)

    def _send_heartbeats(self) -> None:
        while not self.why_gone():
            if self._heard_at:  # Until the worker has spoken, the shell is reading our input.
                self.send(None)
            time.sleep(1)


def start(command: list[str]) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            start_new_session=True,
        )
    except BlockingIOError:
        raise  # The launcher is there, but no process is to be had.
    except OSError as error:
        # A program's name is no secret, but a first word such as KEY=VALUE may be.
        is_a_name = re.fullmatch(r"[\w./+-]+", command[0])
        name = f" {command[0]}" if is_a_name else "'s first word as a program"
        raise MdsbenchError(
            f"cannot run the launcher{name}: {error.strerror}. Install it, or give --launcher"
        ) from None


def _script(settings: Settings) -> str:
    """ssh loses conda and modules, so the worker gets our interpreter and MDSplus settings."""
    variables = {
        name: value
        for name, value in os.environ.items()
        if name.isidentifier() and (name.startswith(_PASSED_ON) or name.endswith("_path"))
        if not (settings.remote_setup and name in _INSTALLATION)
    }
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
    setup = f"{{ {settings.remote_setup}\n}} </dev/null || exit\n" if settings.remote_setup else ""
    python = shlex.quote(settings.remote_python or sys.executable)
    exports += "export OPENBLAS_NUM_THREADS=1\n"  # Or importing numpy starts a thread for each CPU.
    return f"{{\n{exports}{setup}exec {python} -P -m mdsbench.hosts.cluster.worker\n}}\n"
