"""Writing the events of many connections in the order of their times."""

import heapq
import itertools
import struct
from collections import defaultdict
from dataclasses import dataclass
from typing import BinaryIO

from mdsbench.model.recent import Recent
from mdsbench.recording import limits
from mdsbench.recording.events import THREAD_AT, Happened, pack_event

_WINDOW_NS = 2 * 10**9
_BYTES_OF_AN_EVENT = 400
_HEAD_OF_A_TREE_FILE = 48 + 4


@dataclass(slots=True)
class Entry:
    kind: Happened
    connection: int
    started: int
    ended: int
    body: bytes = b""
    fingerprint: int = 0


@dataclass(slots=True)
class Login:
    user: bytes
    started: int
    last_used: int
    position: int = 0


class Writer:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._waiting: list[tuple[int, int, Entry]] = []
        self._waiting_bytes, self._order = 0, itertools.count()
        self._tree_files: Recent[int, None] = Recent(16)
        self.logins: dict[int, Login] = {}
        self.latest_ns = 0

    @property
    def is_full(self) -> bool:
        return len(self.logins) >= limits.LOGINS or self._file.tell() > limits.CAPTURED_BYTES

    def add(self, entry: Entry) -> None:
        heapq.heappush(self._waiting, (entry.ended, next(self._order), entry))
        self._waiting_bytes += len(entry.body) + _BYTES_OF_AN_EVENT
        self.latest_ns = max(self.latest_ns, entry.ended)
        while self._waiting_bytes > limits.HELD_BYTES or (
            self._waiting[0][0] < entry.ended - _WINDOW_NS
        ):
            self._write()
            if not self._waiting:
                break

    def finish(self, ended_ns: int, gaps: list[str]) -> None:
        while self._waiting:
            self._write()
        ended_ns = max(ended_ns, self.latest_ns)
        self._file.writelines(pack_event(Happened.GAP, ended_ns, each.encode()) for each in gaps)
        self._file.write(pack_event(Happened.ENDED, ended_ns, bytes(4)))
        self._name_threads()

    def _write(self) -> None:
        entry = heapq.heappop(self._waiting)[2]
        self._waiting_bytes -= len(entry.body) + _BYTES_OF_AN_EVENT
        body, number, fingerprint = entry.body, entry.connection, entry.fingerprint
        if entry.kind == Happened.CONNECTED:
            self.logins[number].position = self._file.tell()
        if fingerprint >> 16:  # Only a .tree file has so long a fingerprint. It is stored once.
            body = body[:_HEAD_OF_A_TREE_FILE] if fingerprint in self._tree_files else body
            self._tree_files[fingerprint] = None
        self._file.write(
            pack_event(entry.kind, entry.ended, body, number, fingerprint, entry.started)
        )

    def _name_threads(self) -> None:
        """Packets name no thread. So a connection is taken to go on from the latest of its user's
        that was never used again, which only the end of the capture shows."""
        busy: dict[bytes, list[tuple[int, int]]] = defaultdict(list)
        free: dict[bytes, list[int]] = defaultdict(list)
        numbers = itertools.count(1)
        for login in sorted(self.logins.values(), key=lambda each: each.started):
            own, spare = busy[login.user], free[login.user]
            while own and own[0][0] <= login.started:
                spare.append(heapq.heappop(own)[1])
            thread = spare.pop() if spare else next(numbers)
            heapq.heappush(own, (login.last_used, thread))
            self._file.seek(login.position + THREAD_AT)
            self._file.write(struct.pack("<I", thread))
