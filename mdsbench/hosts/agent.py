"""The service that runs on every host and acts there for the coordinator."""

import os
import shutil
import time
from collections.abc import Iterable, Mapping

from mdsbench.errors import LostError
from mdsbench.hosts import machine, private_folder, sockets, usage
from mdsbench.hosts.rpc import Child
from mdsbench.inputs import tuned
from mdsbench.model.counters import Facts, Usage
from mdsbench.tuning.sysctl import Sysctls


class Agent:
    def __init__(self) -> None:
        self._children: dict[int, Child] = {}
        self._cpus_at_start = os.sched_getaffinity(0)
        self._private: private_folder.PrivateFolder | None = None
        private_folder.sweep()

    def start(self, name: str, environment: Mapping[str, str]) -> int:
        child = Child(name, environment)
        self._children[child.pid] = child
        return child.pid

    def relay(self, pid: int, request: bytes, timeout: float) -> bytes:
        """Pass a call to a child unopened, so that the agent never imports numpy or an engine."""
        if pid not in self._children:
            raise LostError("a process was stopped while still in use")
        return self._children[pid].exchange(request, timeout)

    def stop(self, pid: int) -> None:
        if child := self._children.pop(pid, None):
            child.close()

    def close(self) -> None:
        for pid in list(self._children):
            self.stop(pid)
        if self._private:
            self._private.close()

    def new_folder(self) -> str:
        """A place for a site's data, which goes when this agent does."""
        self._private = self._private or private_folder.PrivateFolder()
        return self._private.new_folder()

    def remove_folder(self, folder: str) -> None:
        shutil.rmtree(folder, ignore_errors=True)

    def read_sysctls(self, keys: Iterable[str]) -> dict[str, str]:
        return Sysctls().read(keys)

    def set_sysctls(self, values: Mapping[str, str]) -> None:
        Sysctls().write(values)

    def facts(self) -> Facts:
        return machine.facts()

    def identity(self) -> dict[str, str]:
        return tuned.identity()

    def counters(self) -> machine.Counters:
        return machine.counters(self._cpus_at_start)

    def yardstick_s(self) -> float:
        return machine.yardstick_s()

    def connections(self, port: int) -> sockets.Snapshot | None:
        return sockets.accepted_on(port)

    def usage_of_owners(self, ours: set[int], others: set[int]) -> Usage | None:
        return usage.usage_of_owners(ours, others)

    def clock(self) -> float:
        return time.monotonic()
