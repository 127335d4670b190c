"""A distributed client's work on files, gathered into opens, closes and reads of nodes."""

import os
import re
from typing import NamedTuple

from mdsbench.builtin import Status, layout
from mdsbench.builtin.descriptors import Dtype
from mdsbench.builtin.framing import Io, join_offset
from mdsbench.model.recent import Recent
from mdsbench.model.recording import FileOperation, Request, RequestKind, Shot, TreeFile
from mdsbench.model.statuses import status_in_words
from mdsbench.recording import limits
from mdsbench.recording.messages import Exchange, Seen
from mdsbench.recording.names import TreeFiles

_FILE_NAME = re.compile(r"(\w{1,64})_(model|[0-9]{1,10})(\.[a-z]+)", re.ASCII)
_RECORD = layout.CHARACTERISTICS_RECORD
_KEPT_OF_RECORD = 24
_SHARED, _EXCLUSIVE = 1, 2
_FLAGS_THAT_READ = (os.O_RDONLY, 0x4000)
_CURRENT_SHOT = "/shotid.sys"
_WORDS = {Io.CLOSE: 0, Io.LSEEK: 3, Io.READ: 1, Io.LOCK: 4, Io.READ_X: 3}
"""The operations on an open file that only read, each with how many numbers follow the handle."""
_REFERS = layout.HOLDS_NID | layout.HOLDS_PATH


class _File(NamedTuple):
    shot: Shot | None = None
    suffix: str = ""
    is_written: bool = False

    @property
    def is_only_read(self) -> bool:
        """Whether it is one of a tree's files, and is open only to read."""
        is_of_a_tree = self.suffix in layout.SUFFIXES if self.shot else self.suffix == _CURRENT_SHOT
        return is_of_a_tree and not self.is_written


class DistributedClient:
    """Follows the open files of one connection. A request is known to be over only when the next
    one starts, so `add` returns the one before."""

    def __init__(self, tree_files: TreeFiles) -> None:
        self._tree_files = tree_files
        self._files: Recent[int, _File] = Recent(limits.OPEN_FILES)
        self._fingerprints: Recent[Shot, int] = Recent(limits.OPEN_FILES)
        self._main_shots: Recent[Shot, Shot] = Recent(limits.OPEN_FILES)
        self._subtrees_to_come: dict[Shot, Shot] = {}
        """The subtrees of the trees that are being opened, each with its main tree's shot."""
        self._current: Request | None = None
        self._node: tuple[Shot | None, str] = None, ""
        """The node whose record was looked at last."""
        # A client looks at a node's record again for each segment, or after asking for its facts.
        self._lacks_more = False
        self._is_segmented = False
        self._is_locked = False
        self._writing: Shot | None = None
        """The shot in which a node's record is locked for a write."""

    def add(self, exchange: Exchange) -> Request | None:
        step, starts_anew = self._step(exchange)
        if step.status is not None and step.failed and not step.error:
            step.error = status_in_words(step.status)
        if step.kind is RequestKind.NODE and "::TOP" in step.expression:
            step.meaning = step.expression
        step.main_shot = self._main_shots.get(step.shot) if step.shot else None
        if step.kind is not RequestKind.OPEN:
            self._subtrees_to_come.clear()
        if step.kind is RequestKind.OPEN_DATA and self._writing:
            return step  # It comes in the middle of the write, which goes on.
        current = self._current
        if starts_anew or not current or (current.kind, current.shot) != (step.kind, step.shot):
            self._current = step
            return current
        current.ended = max(current.ended, step.ended)
        current.round_trips += step.round_trips
        current.sent_bytes += step.sent_bytes
        current.received_bytes += step.received_bytes
        current.answer_bytes += step.answer_bytes
        current.waiting_s += step.waiting_s
        current.transfer_s += step.transfer_s
        current.bookkeeping_trips += step.bookkeeping_trips
        current.bookkeeping_s += step.bookkeeping_s
        current.value_bytes = max(current.value_bytes, step.value_bytes)
        current.tree_nodes = max(current.tree_nodes, step.tree_nodes)
        current.refers |= step.refers
        current.writes |= step.writes
        current.expression = current.expression or step.expression
        if len(current.operations) < limits.OPERATIONS:
            current.operations += step.operations
        current.fingerprint = hash((current.fingerprint, step.fingerprint))
        if step.failed:
            current.status, current.error = step.status, step.error
        return None

    def finish(self) -> Request | None:
        current, self._current = self._current, None
        return current

    def _step(self, exchange: Exchange) -> tuple[Request, bool]:
        """One round trip as a request, and whether it cannot belong to the one before."""
        asked, step = exchange.sent[0], exchange.as_request(RequestKind.FILE)
        if asked.position not in (Io.READ, Io.READ_X):
            step.answer_bytes = step.fingerprint = 0
        if asked.position in (Io.LOCK, Io.LSEEK, Io.CLOSE):
            step.bookkeeping_trips, step.bookkeeping_s = step.round_trips, step.waiting_s
        if asked.position in (Io.OPEN, Io.OPEN_ONE):
            self._open(step, exchange)
            return step, step.kind is RequestKind.OPEN
        if asked.position == Io.EXISTS:
            path = asked.text().partition("\0")[0]
            _keep(step, exchange, _file_at(path, os.O_RDONLY), place=path)
            return step, False
        file = self._files.get(asked.words[0], _File())
        step.shot = file.shot
        locks_to_write = asked.position == Io.LOCK and asked.words[4] & _EXCLUSIVE
        if asked.position in _WORDS and not locks_to_write:
            _keep(step, exchange, file, asked.words[1 : 1 + _WORDS[Io(asked.position)]])
        if asked.position == Io.CLOSE:
            step.kind = RequestKind.CLOSE
            self._files.pop(asked.words[0], None)
        elif file.is_written or (file.shot and file.shot == self._writing):
            return step, self._write(step, file, asked, exchange.answer)
        elif not file.shot:
            pass
        elif file.suffix == layout.STRUCTURE:
            step.kind = (
                RequestKind.OPEN if self._is_at(RequestKind.OPEN, file) else RequestKind.FILE
            )
            if asked.position == Io.READ and exchange.answer:
                self._note_structure(file.shot, exchange.answer)
                step.tree_nodes = self._tree_files.data_nodes_in(exchange.answer.event.fingerprint)
        else:
            return step, self._read(step, file, asked, exchange.answer)
        return step, False

    def _is_at(self, kind: RequestKind, file: _File) -> bool:
        return bool(self._current and (self._current.kind, self._current.shot) == (kind, file.shot))

    def _open(self, step: Request, exchange: Exchange) -> None:
        asked, answer = exchange.sent[0], exchange.answer
        place, _, rest = asked.text().partition("\0")
        if asked.position == Io.OPEN_ONE:
            number, kind, new, edit = asked.words[:4]
            suffix = layout.SUFFIXES[kind - 1] if 1 <= kind <= len(layout.SUFFIXES) else ""
            file = _File(Shot(place[:64].lower(), number), suffix, bool(new or edit))
            place = rest.partition("\0")[0]
        else:
            file = _file_at(place, asked.words[0])
        step.shot, step.writes = file.shot, file.is_written
        if file.shot and not file.is_written:
            step.kind = (
                RequestKind.OPEN if file.suffix == layout.STRUCTURE else RequestKind.OPEN_DATA
            )
        handle = answer and answer.integer(4 if asked.position == Io.OPEN_ONE else 0)
        if handle is not None and handle >= 0:
            self._files[handle] = file
        elif not step.failed:
            step.status = Status.TreeFOPENW if file.is_written else Status.TreeFOPENR
        _keep(step, exchange, file, place=place)
        if step.kind is RequestKind.OPEN and file.shot:
            self._main_shots.pop(file.shot, None)
            if main := self._subtrees_to_come.get(file.shot):
                self._main_shots[file.shot] = main

    def _note_structure(self, shot: Shot, answer: Seen) -> None:
        self._tree_files.add(answer)
        self._fingerprints[shot] = answer.event.fingerprint
        main = self._subtrees_to_come.pop(shot, shot)
        for tree in self._tree_files.subtrees_of(answer.event.fingerprint)[: limits.OPEN_FILES]:
            self._subtrees_to_come[Shot(tree, shot.number)] = main

    def _read(self, step: Request, file: _File, asked: Seen, answer: Seen | None) -> bool:
        """A node's read starts at its record, whose place gives the node's number. MDSplus 7.145
        first locks the record, and 7.96 reads it straight away."""
        is_reading, starts_anew = self._is_at(RequestKind.NODE, file), False
        step.kind = RequestKind.NODE if is_reading else RequestKind.FILE
        if file.suffix != layout.CHARACTERISTICS or not file.shot:
            self._lacks_more = self._is_segmented
            if self._node[0] == file.shot:  # The client may have opened the datafile meanwhile.
                step.kind, step.expression = RequestKind.NODE, self._node[1]
            return False
        was_locked = self._is_locked
        if asked.position == Io.LOCK:
            self._is_locked = bool(asked.words[4] & _SHARED)
        if not was_locked and (self._is_locked or asked.position == Io.READ_X):
            step.kind, step.expression = RequestKind.NODE, self._path_at(file.shot, asked)
            nid = join_offset(*asked.words[1:3]) // _RECORD.size
            step.tags = self._tree_files.tags_of(self._fingerprints.get(file.shot, 0), nid)
            self._node = file.shot, step.expression
            is_same = is_reading and self._current and self._current.expression == step.expression
            starts_anew = not (is_same and self._lacks_more)
        if asked.position in (Io.READ, Io.READ_X) and answer:
            self._note_record(step, answer)
        return starts_anew

    def _write(self, step: Request, file: _File, asked: Seen, answer: Seen | None) -> bool:
        """A node's write lasts while its record is locked against all others. It also reads."""
        step.writes = asked.position == Io.WRITE
        written = answer.integer() if answer and step.writes else None
        if written is not None and written < asked.payload_bytes and not step.failed:
            step.status = Status.TreeFAILURE  # The disk is full, as a rule.
        is_of_a_record = asked.position == Io.LOCK and file.suffix == layout.CHARACTERISTICS
        if is_of_a_record:
            self._writing = file.shot if asked.words[4] & _EXCLUSIVE else None
        if not (is_of_a_record and file.shot and self._writing):
            return False
        step.writes, step.expression = True, self._path_at(file.shot, asked)
        return bool(self._current and self._current.expression)

    def _path_at(self, shot: Shot, asked: Seen) -> str:
        nid = join_offset(*asked.words[1:3]) // _RECORD.size
        return self._tree_files.path_of(self._fingerprints.get(shot, 0), shot.tree, nid)

    def _note_record(self, step: Request, answer: Seen) -> None:
        self._lacks_more = self._is_segmented = False
        if len(answer.kept) < _KEPT_OF_RECORD:  # The server compressed it.
            return
        record = layout.Characteristics(
            *_RECORD.unpack_from(answer.kept.ljust(_RECORD.size, b"\0"))
        )
        self._is_segmented = bool(record.flags & layout.SEGMENTED)
        self._lacks_more = bool(record.length) and not record.storage & layout.INLINE
        step.value_bytes = record.length
        step.refers = bool(record.flags & _REFERS) or record.dtype in (Dtype.NID, Dtype.PATH)
        if not record.length and not self._is_segmented:
            step.status = Status.TreeNODATA


def _file_at(path: str, flags: int) -> _File:
    is_written = flags not in _FLAGS_THAT_READ
    if parts := _FILE_NAME.fullmatch(path.rpartition("/")[2]):
        shot = Shot(parts[1].lower(), -1 if parts[2] == "model" else int(parts[2]))
        return _File(shot, parts[3], is_written)
    return _File(None, _CURRENT_SHOT if path.endswith(_CURRENT_SHOT) else "", is_written)


def _keep(
    step: Request, exchange: Exchange, file: _File, words: tuple[int, ...] = (), place: str = ""
) -> None:
    """Note the round trip for a replay, if it was answered and only reads a tree."""
    if exchange.answer and file.is_only_read:
        opcode, size = exchange.sent[0].position, exchange.answer.payload_bytes
        tree_file = TreeFile(file.shot, file.suffix)
        step.operations.append(FileOperation(opcode, tree_file, words, place, size, step.failed))
