"""Calling the methods of an object in another process, with a limit on every wait.

A service is one object in a process of its own. The first call on its socket constructs it.
"""

import os
import pickle
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from multiprocessing.connection import Connection
from typing import Any

from mdsbench.errors import LostError, MdsbenchError, explaining_process_limit
from mdsbench.hosts.processes import describe_exit, importing

_STALL_SECONDS = 30


def pack(function: Callable[..., Any], *arguments: object, **keywords: object) -> bytes:
    return pickle.dumps((function, arguments, keywords))


def unpack(answer: bytes) -> Any:
    error, value = pickle.loads(answer)
    if error:
        raise error
    return value


def serve(descriptor: int) -> None:
    """Answer calls until the caller hangs up, then close the service if it has a `close`."""
    connection = Connection(descriptor)
    service: list[Any] = []
    with suppress(EOFError, ConnectionError):
        while True:
            serial, request = connection.recv()
            connection.send((serial, _answer(request, service)))
    if service and hasattr(service[0], "close"):
        service[0].close()


def _answer(request: bytes, service: list[Any]) -> bytes:
    try:
        with nullcontext() if service else importing():  # The first call loads the service's code.
            function, arguments, keywords = pickle.loads(request)
        value = function(*service, *arguments, **keywords)
        if not service:
            service.append(value)
            value = None
        return pickle.dumps((None, value))
    except (MdsbenchError, OSError) as error:
        return pickle.dumps((error, None))
    except Exception as error:
        traceback.print_exc()
        return pickle.dumps((LostError(f"unexpected {type(error).__name__}: {error}"), None))


class RpcChannel:
    """The caller's end of a service's socket."""

    def __init__(self, end: socket.socket, name: str) -> None:
        self.name = name
        for direction in (socket.SO_SNDTIMEO, socket.SO_RCVTIMEO):
            end.setsockopt(socket.SOL_SOCKET, direction, struct.pack("ll", _STALL_SECONDS, 0))
        self._connection = Connection(end.detach())
        self._lock = threading.Lock()
        self._serial = 0

    def exchange(self, request: bytes, timeout: float) -> bytes:
        with self._lock:
            self._serial += 1
            try:
                self._connection.send((self._serial, request))
                while self._connection.poll(timeout):
                    serial, answer = self._connection.recv()
                    if serial == self._serial:  # else it answers a call that was interrupted
                        return bytes(answer)
            except (EOFError, OSError):
                raise LostError(f"{self.name} {self._why_gone()}") from None
            raise LostError(f"{self.name} did not answer within {timeout:.0f} s")

    def close(self) -> None:
        self._connection.close()

    def _why_gone(self) -> str:
        return "has gone"


class Child(RpcChannel):
    """A service in a new Python process, with a process group of its own."""

    def __init__(
        self, name: str, environment: Mapping[str, str], inherit: Sequence[int] = ()
    ) -> None:
        ours, theirs = socket.socketpair()
        # MDSplus prints as it pleases. Its output is kept only to explain a crash.
        self._output = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts as long as the child)
        with theirs, explaining_process_limit():
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "mdsbench.hosts", str(theirs.fileno())],
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1", **environment},
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                pass_fds=[theirs.fileno(), *inherit],
                start_new_session=True,
            )
        self.pid = self._process.pid
        super().__init__(ours, name)

    def close(self, grace: float = 0) -> None:
        super().close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(grace)
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self._process.wait()
        self._output.close()

    def _why_gone(self) -> str:
        try:
            ending = describe_exit(self._process.wait(1))
        except subprocess.TimeoutExpired:
            return "stopped answering"
        output = self._output.fileno()
        start = max(0, os.fstat(output).st_size - 300)
        last = os.pread(output, 300, start).decode(errors="replace").strip()
        return f"{ending}: {last.splitlines()[-1]}" if last else ending
