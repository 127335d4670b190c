"""A client's part in the replay of a distributed program: it makes the recorded file operations.

Nothing is evaluated, here or on the server, so this needs no MDSplus library.
"""

import os
from collections import defaultdict
from contextlib import suppress
from typing import cast

from mdsbench.builtin import BuiltinError, layout
from mdsbench.builtin.descriptors import decode_text, encode_text
from mdsbench.builtin.framing import Io
from mdsbench.builtin.remote import RemoteFiles
from mdsbench.clients.replay_client import ReplayClient
from mdsbench.clients.script import FileHands, FileWork, Step
from mdsbench.engines.builtin import fix_buffers
from mdsbench.model.address import parse_address
from mdsbench.model.recording import FileOperation, Shot, TreeFile
from mdsbench.model.replay import NEW_ERROR
from mdsbench.model.tally import SignalTotal

_READS = (Io.READ, Io.READ_X)


class FileClient(ReplayClient):
    _files: "_OpenFiles | None" = None

    def _log_in(self) -> None:
        self._connection.wait_for_turn()
        with self._connection.step("connect"):
            self._files = _OpenFiles(cast(FileHands, self._hands))
        self._timer.note_connected()

    def _log_out(self) -> None:
        if self._files:
            with self._connection.step("close"):
                self._files.close()
            self._files = None

    def _leave(self) -> None:
        self._log_out()
        super()._leave()

    def _take(self, step: Step) -> None:
        if not isinstance(step, FileWork):
            super()._take(step)
        elif step.stage == "read":
            self._read_files(step)
        else:
            with self._connection.step(step.stage):
                sizes = self._play(step)
            self._check(step, sizes)

    def _play(self, work: FileWork) -> list[int | None]:
        assert self._files
        return list(map(self._files.play, work.operations))

    def _read_files(self, work: FileWork) -> None:
        round_trips = self._connection.round_trips
        before, began = round_trips.value, self._timer.begin_step()
        sizes = self._play(work)
        ended = self._timer.end_step()
        seconds, trips = ended - began, round_trips.value - before
        read = (n for n, each in zip(sizes, work.operations, strict=True) if each.opcode in _READS)
        size = 0 if work.failed else sum(filter(None, read))
        self._tally.add_step("read" if size else "missing", seconds, round_trips=trips)
        self._check(work, sizes)
        if size:
            entry = self._ledger.signals.setdefault(work.signal, SignalTotal())
            entry.add_read(size, 0)
            self._count(entry, size, began, ended, seconds, trips)
        self._due = self._wait_until_due()

    def _check(self, work: FileWork, sizes: list[int | None]) -> None:
        pairs = list(zip(work.operations, sizes, strict=True))
        if lost := next((each for each, size in pairs if size is None and not each.failed), None):
            shot = lost.file.shot
            name = f"{shot.tree} {shot.number}" if shot else "shotid.sys"
            self._tally.add_error(NEW_ERROR, f"a file of {name} does not open")
        reads = [(each.answer_bytes, size or 0) for each, size in pairs if each.opcode in _READS]
        if difference := sum(abs(then - now) for then, now in reads):
            then, now = map(sum, zip(*reads, strict=True))
            entry = self._ledger.signals.setdefault(work.signal, SignalTotal())
            entry.add_resized(f"{work.name} gave {then:,} bytes, and now gives {now:,}")
            entry.other_bytes += difference


class _OpenFiles:
    """One connection. Files go by their names, since the server numbers them anew."""

    def __init__(self, hands: FileHands) -> None:
        address = parse_address(hands.server)
        self._server = RemoteFiles(address.host, address.port, "", 0, fix_buffers)
        self._folders = hands.folders
        self._handles: dict[TreeFile, list[int]] = defaultdict(list)
        self._stems: dict[Shot | None, str] = {}
        """Where the server found each tree. A client looks for the tree's other files there."""

    def play(self, operation: FileOperation) -> int | None:
        """The size of the answer, or None if the file is not there."""
        opcode, file = Io(operation.opcode), operation.file
        with suppress(BuiltinError):
            if opcode is Io.EXISTS:
                return len(self._server.ask(opcode, payload=encode_text(f"{operation.place}\0")))
            if opcode in (Io.OPEN, Io.OPEN_ONE):
                return self._open(operation)
            if handles := self._handles[file]:
                handle = handles.pop() if opcode is Io.CLOSE else handles[-1]
                limit = operation.words[-1] if opcode in _READS else 0
                return len(self._server.ask(opcode, handle, *operation.words, limit=limit))
        return None

    def close(self) -> None:
        """Under `mdsip -m`, the files of a client that just leaves would stay open for good."""
        self._server.close([handle for each in self._handles.values() for handle in each])

    def _open(self, operation: FileOperation) -> int | None:
        (shot, suffix), place = operation.file, operation.place
        # What the program tried in vain, it must try in vain again.
        if shot and self._folders is not None and not operation.failed:
            place = self._moved(operation, shot, self._folders)
        if operation.opcode == Io.OPEN_ONE and shot:
            names, kind = encode_text(f"{shot.tree}\0{place}\0"), layout.SUFFIXES.index(suffix) + 1
            answer = self._server.ask(Io.OPEN_ONE, shot.number, kind, 0, 0, payload=names)
            number, path = answer[4:8], decode_text(answer[8:]).rstrip("\0")
        else:
            path = self._stems[shot] + suffix if shot in self._stems else place
            answer = number = self._server.ask(
                Io.OPEN, os.O_RDONLY, 0, payload=encode_text(f"{path}\0")
            )
        if len(number) != 4 or (handle := int.from_bytes(number, "little", signed=True)) < 0:
            return None
        self._handles[operation.file].append(handle)
        if suffix == layout.STRUCTURE and operation.opcode == Io.OPEN_ONE:
            self._stems[shot] = path.removesuffix(suffix)
        return len(answer)

    @staticmethod
    def _moved(operation: FileOperation, shot: Shot, folders: str) -> str:
        filled = layout.fill_in(folders, *shot)
        if operation.opcode == Io.OPEN_ONE:
            return filled
        name = layout.stem(*shot) + operation.file.suffix
        return f"{filled.partition(';')[0]}/{name}" if filled else operation.place
