"""What a distributed program's nodes would run, learnt from the server without evaluating them."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mdsbench.builtin import layout
from mdsbench.clients.checks import is_explained, is_missing_shot, reason_for
from mdsbench.clients.tree_files import TreeFileFinder
from mdsbench.engines.base import Engine, EngineSession, Target
from mdsbench.model.recording import Shot
from mdsbench.tdi import syntax
from mdsbench.tdi.reads import NotAReadError, UnknownFunctionError, examine

NOT_FETCHED = "was only asked for its facts, and not for its data"
INLINE_LENGTH = 8 + layout.INLINE_BYTES
"""Up to this length, a node's value comes with its facts."""

_FACTS = (
    '[getnci({0},"NID_NUMBER"),getnci({0},"CLASS"),getnci({0},"DTYPE"),getnci({0},"LENGTH"),'
    "GetNumSegments({0})]"
)
# The backquote has the record fetched while compiling, and decompile() evaluates nothing.
_RECORD, _SCALE = 'decompile(`getnci({},"RECORD"))', "decompile(`GetSegmentScale({}))"
_CLASS_OF_LISTS, _DTYPE_OF_DESCRIPTORS, _FIRST_COMPOUND_DTYPE = 196, 24, 128
_FIND_NODES_BY_TEXT = {"build_path", "getnci", "using", "treefindnodewild", "dscptr_of"}
_DEEPEST_REFERENCE = 100


class Fetch(NamedTuple):
    """One node of one shot, and where in its datafile the program read."""

    main_shot: Shot
    shot: Shot
    path: str
    offsets: frozenset[int]
    segment_index: int | None
    """Where the newest page of its index of segments is, if the program read that."""


@dataclass(frozen=True)
class NodeRecord:
    nid: int = -1
    refusal: str = ""
    """Why the node may not be evaluated. It is empty if it may."""
    unknown_functions: tuple[str, ...] = ()
    needs: frozenset[int] = frozenset()
    """The nodes that its value is made of."""
    reaches: Counter[int] = field(default_factory=Counter)
    """How often evaluating it may read each other node."""
    length: int = 0
    segments: int = 0


def records_of(
    mode: str, target: Target, allowed: frozenset[str], fetches: list[Fetch], engine: Engine
) -> Iterator[NodeRecord | None]:
    """It gives None where the built-in engine serves the node, since that can run no code."""
    with (
        closing(engine.connect(mode, target)) as session,
        closing(TreeFileFinder(mode, target)) as files,
    ):
        tree: _Tree | None = None
        for fetch in fetches:
            if tree is None or tree.shot != fetch.main_shot:
                tree = _Tree(session, fetch.main_shot, allowed)
            try:
                record = tree.record_of(fetch.path)
            except _IsBuiltinError:
                yield None
                continue
            why = _why_not_whole(fetch, record, files)
            yield NodeRecord(record.nid, why) if why else record


def _why_not_whole(fetch: Fetch, record: NodeRecord, files: TreeFileFinder) -> str | None:
    if record.length > INLINE_LENGTH and not fetch.offsets:
        return NOT_FETCHED
    if record.segments and len(_segment_offsets(fetch, files) & fetch.offsets) < record.segments:
        return "was read only in part"
    return None


def _segment_offsets(fetch: Fetch, files: TreeFileFinder) -> set[int]:
    offsets: set[int] = set()
    at, pages = fetch.segment_index, set()
    with files.opened(fetch.shot, layout.DATAFILE) as file:
        while file and at in fetch.offsets and at not in pages:
            pages.add(at)
            if len(page := file.read(at, layout.SEGMENT_INDEX_BYTES)) < layout.SEGMENT_INDEX_BYTES:
                break
            [at] = layout.SEGMENT_INDEX.unpack_from(page)
            entries = layout.SEGMENT_ENTRY.iter_unpack(page[layout.SEGMENT_INDEX.size :])
            offsets.update(offset for *_, offset, _rows in entries)
    return offsets


class _IsBuiltinError(Exception):
    """The built-in engine knows none of the functions that show a record."""


class _Tree:
    """One open shot."""

    def __init__(self, session: EngineSession, shot: Shot, allowed: frozenset[str]) -> None:
        self.shot, self._session, self._allowed = shot, session, allowed
        self._records: dict[str, NodeRecord] = {}
        self._is_open = True
        try:
            session.open(*shot)
        except Exception as error:
            if not is_missing_shot(error):
                raise
            self._is_open = False

    def record_of(self, path: str, depth: int = 0) -> NodeRecord:
        if not self._is_open:
            return NodeRecord(refusal="is of a shot that no longer opens")
        if depth > _DEEPEST_REFERENCE:
            return NodeRecord(refusal="refers to itself")
        if path not in self._records:
            self._records[path] = NodeRecord(refusal="refers to itself")
            try:
                self._records[path] = self._look_at(path, depth)
            except NotAReadError as error:
                self._records[path] = NodeRecord(refusal=str(error))
        return self._records[path]

    def _look_at(self, path: str, depth: int) -> NodeRecord:
        nid, kind, dtype, length, segments = self._ask(
            _FACTS.format(path), is_first=not depth
        ).tolist()
        is_plain = dtype < _FIRST_COMPOUND_DTYPE and dtype != _DTYPE_OF_DESCRIPTORS
        if kind == _CLASS_OF_LISTS:
            return NodeRecord(nid, "holds a list, which cannot be looked into")
        if not (segments or (length and not is_plain)):
            return NodeRecord(nid, length=length)
        text = str(self._ask((_SCALE if segments else _RECORD).format(path)))
        refusal, unknown = self._judge(text)
        reaches: Counter[int] = Counter()
        for name in _nodes_in(text):
            other = self.record_of(name, depth + 1)
            reaches += Counter([other.nid]) + other.reaches
            unknown += other.unknown_functions
            if other.refusal and not refusal:
                refusal = f"refers to a node that {other.refusal.rpartition('node that ')[2]}"
        signal = syntax.sole_call(text, ["build_signal"])
        value = ",".join(signal.arguments[:2]) if signal else text
        needs = frozenset(self.record_of(name, depth + 1).nid for name in _nodes_in(value))
        return NodeRecord(nid, refusal, unknown, needs, reaches, length, segments)

    def _judge(self, text: str) -> tuple[str, tuple[str, ...]]:
        try:
            expression = examine(text, self._allowed)
        except NotAReadError as error:
            return str(error), tuple(error.names if isinstance(error, UnknownFunctionError) else ())
        if expression.changes_context or expression.uses:
            return "depends on its connection's state, or changes it", ()
        if expression.calls & _FIND_NODES_BY_TEXT:
            return "finds other nodes only as it runs", ()
        return "", ()

    def _ask(self, question: str, is_first: bool = False) -> Any:
        try:
            return self._session.read(question)
        except Exception as error:
            if is_first and "NO_OPC" in str(error):
                raise _IsBuiltinError from None
            if not is_explained(error):
                raise
            raise NotAReadError(f"cannot be looked at ({reason_for(error)})") from None


def _nodes_in(text: str) -> list[str]:
    return [each.text for each in syntax.nodes_in(text)]
