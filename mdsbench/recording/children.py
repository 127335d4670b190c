"""Looking at a program's processes from outside, for those that the library cannot tell of."""

import os
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mdsbench.recording.events import Sign

_SHORTEST_PAUSE_S = 0.04
_PAUSE_PER_WORK = 100  # So looking takes at most 1% of one core.
_GRACE_S = 0.5  # Helpers such as multiprocessing's tracker end just after their program.


class _Process(NamedTuple):
    id: int
    name: bytes
    parent: int
    stack: int
    """Where its stack starts, which changes when it runs another program."""


class Children:
    """Made before the program starts. `mark` is an entry that only its environment has."""

    def __init__(self, library: Path, mark: bytes) -> None:
        self._library, self._mark = os.fsencode(library.name), mark
        self._strangers = _process_ids()
        self._ours = {os.getpid()}
        self._recorded: set[_Process] = set()
        self._suspects: set[_Process] = set()
        self._unseen_s: dict[tuple[Sign, bytes], float] = defaultdict(float)
        self._sightings: Counter[tuple[Sign, bytes]] = Counter()
        self._stop = threading.Event()
        self._watcher = threading.Thread(target=self._look_until_stopped, daemon=True)

    def watch(self) -> None:
        with suppress(RuntimeError):  # At the limit on processes, the program still has to run.
            self._watcher.start()

    def stop_watching(self) -> None:
        self._stop.set()
        if self._watcher.is_alive():
            self._watcher.join()

    def _look_until_stopped(self) -> None:
        pause_s = _SHORTEST_PAUSE_S
        while not self._stop.wait(pause_s):
            work_began = time.thread_time()
            self._look(pause_s)
            pause_s = max(_SHORTEST_PAUSE_S, _PAUSE_PER_WORK * (time.thread_time() - work_began))

    def _look(self, pause_s: float) -> None:
        """Credits the pause since the last look to each process that is not being recorded."""
        processes, suspects = self._processes(), set()
        self._recorded.intersection_update(processes)
        for process in set(processes) - self._recorded:
            if not (sign := self._why_unrecorded(process)):
                continue
            suspects.add(process)
            # Any process lacks the library for a moment, as it starts and as it ends.
            if sign is Sign.CLEARED or process in self._suspects:
                self._unseen_s[sign, process.name] += pause_s
                self._sightings[sign, process.name] += 1
        self._suspects = suspects

    def signs(self) -> Iterator[tuple[Sign, bytes, float]]:
        """Once the program has ended: each sign, its process's name, and how long it lasted."""
        for (sign, name), seconds in self._unseen_s.items():
            if self._sightings[sign, name] > 1:  # One look may just have hit a brief helper.
                yield sign, name, seconds
        deadline = time.monotonic() + _GRACE_S
        while (left := self._processes()) and time.monotonic() < deadline:
            time.sleep(0.01)
        yield from ((Sign.OUTLIVED, name, 0) for name in {each.name for each in left})

    def _processes(self) -> list[_Process]:
        """The program's live ones. A daemon has lost its parent, but still has the mark."""
        ids, found = _process_ids(), []
        self._strangers &= ids
        self._ours &= ids
        for number in sorted(ids - self._strangers):
            if not (process := _process(number)):
                continue
            if number in self._ours or process.parent in self._ours or self._has_mark(number):
                self._ours.add(number)
                found.append(process)
            elif process.stack:  # In the middle of an exec it has no environment to judge by.
                self._strangers.add(number)
        return found

    def _has_mark(self, number: int) -> bool:
        with suppress(OSError):
            return self._mark in _read(number, "environ")
        return False

    def _why_unrecorded(self, process: _Process) -> Sign | None:
        try:
            maps, environment = _read(process.id, "maps"), _read(process.id, "environ")
        except PermissionError:
            return Sign.UNLOADED
        except OSError:
            return None
        if not process.stack or not maps or _process(process.id) != process:
            return None
        has_library, has_mark = self._library in maps, self._mark in environment
        # A process that sets its own title overwrites its environment, and is still recorded.
        if has_library and (has_mark or self._library not in environment):
            self._recorded.add(process)
            return None
        return Sign.UNLOADED if has_mark and self._library in environment else Sign.CLEARED


def _process_ids() -> set[int]:
    with suppress(OSError):
        return {int(each) for each in os.listdir("/proc") if each.isdigit()}  # noqa: PTH208
    return set()


def _read(number: int, name: str) -> bytes:
    with open(f"/proc/{number}/{name}", "rb", buffering=0) as file:  # noqa: PTH123
        return file.readall()


def _process(number: int) -> _Process | None:
    """It is None if the process has ended. proc_pid_stat(5) lists the fields."""
    try:
        start, _, rest = _read(number, "stat").rpartition(b") ")
    except OSError:
        return None
    fields = rest.split()
    if not fields or fields[0] in b"ZX":
        return None
    has_environment = fields[48:49] != [b"0"]
    name = start.partition(b" (")[2]
    return _Process(number, name, int(fields[1]), int(fields[25]) if has_environment else 0)
