"""A listener that starts one process for each connection, as sites do."""

import gc
import mmap
import os
import signal
import socket
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from mdsbench.engines.base import Engine
from mdsbench.errors import MdsbenchError
from mdsbench.hosts import processes
from mdsbench.hosts.usage import Usage, usage_of
from mdsbench.serving.admission import REFUSAL, Admission


@dataclass(frozen=True)
class ServerSpec:
    folder: Path
    address: str
    admission: Admission
    port: int = 0
    wire_level: int = 0


class Server:
    """A service that starts the listener in a process of its own, and watches it."""

    def __init__(self, engine: Engine, spec: ServerSpec) -> None:
        engine.load_server()
        self._engine, self._spec = engine, spec
        self._fatal_signal = mmap.mmap(-1, 1)
        try:
            listener = socket.create_server((spec.address, spec.port), backlog=4096)
        except OSError as error:
            cause = str(error.strerror).partition(" (")[0]
            raise MdsbenchError(
                f"cannot listen on {spec.address}:{spec.port}: {cause}. "
                "Choose a free port, on an address of this host"
            ) from None
        with listener:
            self._port: int = listener.getsockname()[1]
            gc.freeze()
            self._listener = psutil.Process(processes.fork(self._accept, listener))

    def port(self) -> int:
        return self._port

    def is_listening(self) -> bool:
        return self._listener.status() != psutil.STATUS_ZOMBIE

    def usage(self) -> Usage:
        return usage_of([self._listener, *self._listener.children(recursive=True)])

    def crash(self) -> str | None:
        """How the listener, or a process that served a connection, came to a bad end."""
        if not self.is_listening():
            return "the server's listener died"
        fatal = self._fatal_signal[0]
        return f"a server process {processes.describe_exit(-fatal)}" if fatal else None

    def _accept(self, listener: socket.socket) -> None:
        signal.signal(signal.SIGCHLD, self._reap)
        while True:
            with suppress(OSError), listener.accept()[0] as connection:
                if self._spec.admission.admits(connection):
                    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    processes.fork(self._serve, listener, connection)
                else:
                    connection.send(REFUSAL)

    def _serve(self, listener: socket.socket, connection: socket.socket) -> None:
        listener.close()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        self._engine.serve(connection, self._spec.folder, self._spec.wire_level)

    def _reap(self, *_: object) -> None:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if os.WIFSIGNALED(ended[1]):
                    self._fatal_signal[0] = os.WTERMSIG(ended[1])
