"""A service that starts a server in a process of its own, and watches it."""

import gc
import mmap
import os
import socket
import threading
import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from mdsbench.engines.base import Engine, Trees
from mdsbench.errors import MdsbenchError
from mdsbench.hosts import processes
from mdsbench.hosts.usage import usage_of
from mdsbench.model.address import TCP
from mdsbench.model.counters import Usage
from mdsbench.testbeds.servers import listener
from mdsbench.testbeds.servers.admission import Admission, Anyone
from mdsbench.testbeds.servers.listener import Relay

if TYPE_CHECKING:
    from mdsbench.clients.login import Greeting

ONLY_IN_THE_LAB = (
    "mdsip -m listens on every interface and runs what clients send, "
    "so it is started only in the lab"
)
_START_SECONDS = 10
_FAULT_BYTES = 1000


@dataclass(frozen=True)
class ServerSpec:
    trees: Trees
    address: str
    admission: Admission
    port: int = 0
    wire_level: int = 0
    model: str = "process"
    scratch: Path | None = None
    """The folder that writers may use. Without one, the server offers none."""
    transport: str = TCP
    variables: Mapping[str, str] = field(default_factory=dict)
    """What its environment needs in order to find the trees."""


class Server:
    def __init__(self, engine: Engine | Relay, spec: ServerSpec) -> None:
        engine.load_server()
        processes.allow_most_descriptors()
        gc.freeze()
        self._fault = mmap.mmap(-1, _FAULT_BYTES)
        with _bound(spec) as bound:
            self._port: int = bound.getsockname()[1]
            if spec.model == "process" or isinstance(engine, Relay):
                serve = partial(engine.serve, trees=spec.trees, wire_level=spec.wire_level)
                pid = processes.fork(
                    listener.with_processes, bound, spec.admission, serve, self._note_fault
                )
            elif engine.threads_listen_everywhere:
                pid = self._start_engine_listener(engine, spec, bound)
            else:
                lock = threading.Lock() if spec.model == "serial" else None
                serve = partial(
                    engine.serve, trees=spec.trees, wire_level=spec.wire_level, lock=lock
                )
                pid = processes.fork(
                    listener.with_threads, bound, spec.admission, serve, self._note_fault
                )
        self._engine, self._listener = engine, psutil.Process(pid)

    def port(self) -> int:
        return self._port

    def greeting(self, address: str) -> "Greeting":
        """What the server shows of itself, once it is seen to run on its own libraries."""
        # The listener was forked without these, so they add nothing to the server's memory.
        from mdsbench.clients.login import Login, greet

        with closing(Login(address)):
            for child in self._listener.children():
                if isinstance(self._engine, Engine):
                    self._engine.check_loaded_by(child.pid)
        greeting = greet(address)
        assert greeting is not None
        return greeting

    def usage(self) -> Usage:
        return usage_of([self._listener, *self._listener.children(recursive=True)])

    def death(self) -> str | None:
        """How the listener ended, if it has."""
        if ended := os.waitid(os.P_PID, self._listener.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            code = ended.si_status if ended.si_code == os.CLD_EXITED else -ended.si_status
            return f"the server's listener died: it {processes.describe_exit(code)}"
        return None

    def crash(self) -> str | None:
        """How the listener died, or what went wrong with a process that served a connection."""
        return self.death() or self._fault[:].rstrip(b"\0").decode(errors="replace") or None

    def _note_fault(self, text: str) -> None:
        """This runs in the listener's process, which shares the memory with ours."""
        self._fault[:] = text.encode()[:_FAULT_BYTES].ljust(_FAULT_BYTES, b"\0")

    def _start_engine_listener(self, engine: Engine, spec: ServerSpec, bound: socket.socket) -> int:
        if not isinstance(spec.admission, Anyone):
            raise MdsbenchError(ONLY_IN_THE_LAB)
        bound.close()
        pid = processes.fork(engine.listen, self._port, spec.trees, spec.wire_level, spec.transport)
        deadline = time.monotonic() + _START_SECONDS
        while not _is_listening(pid, self._port):
            if time.monotonic() > deadline:
                raise MdsbenchError("mdsip -m did not start. Check it with `mdsbench doctor`")
            time.sleep(0.01)
        return pid


def _is_listening(pid: int, port: int) -> bool:
    """UDT's socket is one of UDP, which has no state."""
    return any(
        each.status in (psutil.CONN_LISTEN, psutil.CONN_NONE) and port in each.laddr
        for each in psutil.Process(pid).net_connections()
    )


def _bound(spec: ServerSpec) -> socket.socket:
    try:
        return socket.create_server((spec.address, spec.port), backlog=4096)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise MdsbenchError(
            f"cannot listen on {spec.address}:{spec.port}: {cause}. "
            "Choose a free port, on an address of this host"
        ) from None
