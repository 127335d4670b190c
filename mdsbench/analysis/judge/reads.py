"""Whether two recorded programs read the same things, however each of them asked."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from math import prod
from typing import NamedTuple

from mdsbench.errors import shortened
from mdsbench.model.recording import ExpressionEffect, Item, Request, RequestKind, Shot, Traffic
from mdsbench.tdi.reads import effect_of
from mdsbench.tdi.spelling import Spelling, is_tag, names_of, sources_of, spelling_of
from mdsbench.tdi.wrappers import unwrapped

MOST_READS = 100_000
BY_ANOTHER = "follows from another read"
_MOST_PARTS, _LONGEST = 8, 120
_PACKAGING_BYTES = 256
"""What a getMany or a library's wrapper may add to a value."""
_LARGEST_NUMBER_BYTES = 16
_WHOLE = ""


class Fate(StrEnum):
    """What became of a read, with the worst first."""

    FAILS = "now fails"
    GONE = "no longer read"
    RESIZED = "another size"
    UNKNOWN = "cannot tell"
    PART = "now read in part"
    NEW = "newly read"
    SAME = "the same"


class _Size(NamedTuple):
    packaging: str
    """Sizes are exact only among answers that were packed alike."""
    bytes: int
    values: int | None = None


@dataclass(slots=True)
class Fetched:
    """All of a program's reads of one thing in one shot."""

    name: str
    """It may be shown."""
    shot: Shot | None
    spelling: Spelling
    aliases: tuple[str, ...] = ()
    """The names of a node whose record a distributed client fetched. Other reads have none."""
    may_be_nested: bool = False
    """Whether the client may have fetched it only because another node refers to it."""
    is_obscure: bool = False
    """Whether its meaning is not known, so that only its text stands for it."""
    sources: tuple[Spelling, ...] = ()
    """Other reads that would serve in its place, as a whole node does for one of its segments."""
    sizes: dict[str, _Size | None] = field(default_factory=dict)
    """The largest answer for each part that was read. It is empty if every read failed."""

    @property
    def number(self) -> int | None:
        return self.shot and self.shot.number


class Reads:
    """What one program read, each thing once."""

    def __init__(self, traffic: Traffic, masked: Callable[[Request], Request]) -> None:
        self.fetched: dict[object, Fetched] = {}
        self.unread = 0
        """The requests that write or run code."""
        self.is_cut_short = False
        self._referring: set[int | None] = set()
        for _, request in traffic:
            if request.kind is RequestKind.NODE:
                self._add_node(request)
            elif request.kind in (RequestKind.GET, RequestKind.GET_MANY):
                shown = masked(request)
                for item, safe in zip(request.items, shown.items, strict=True):
                    self._add(request, item, safe)
                if not request.items:
                    self._add(request, request, shown)

    def _add(self, request: Request, asked: Request | Item, safe: Request | Item) -> None:
        effect = effect_of(asked.expression) if isinstance(asked, Item) else asked.effect
        if not asked.meaning and effect not in (ExpressionEffect.READS, ExpressionEffect.DEPENDS):
            self.unread += effect is ExpressionEffect.OTHER
            return
        text = asked.meaning or asked.expression
        is_obscure = not asked.meaning and (
            effect is ExpressionEffect.DEPENDS or bool(asked.arguments)
        )
        tree = request.shot.tree if request.shot else ""
        spelling, subscript = spelling_of(text, tree)
        if spelling.is_constant and not is_obscure:
            return
        name = shortened(safe.expression if safe.is_masked else text, _LONGEST)
        new = Fetched(name, request.shot, spelling, is_obscure=is_obscure)
        entry = self._entry(replace(new, sources=sources_of(text, tree)))
        if entry and not (request.failed or asked.failed):
            part = subscript or (str(request.time_context) if request.time_context else _WHOLE)
            _enter(entry, part, _size_of(asked))

    def _add_node(self, request: Request) -> None:
        if not request.shot:
            return
        shot, tree = request.main_shot or request.shot, request.shot.tree
        spelling, _ = spelling_of(request.expression, tree)
        aliases = (*spelling.nodes, *(f"\\{tree}::{tag.lower()}" for tag in request.tags))
        name, is_after = shortened(request.expression, _LONGEST), shot.number in self._referring
        if entry := self._entry(Fetched(name, shot, spelling, aliases or (name,), is_after)):
            if request.refers:
                self._referring.add(shot.number)
            if not request.failed:
                _enter(entry, _WHOLE, _Size("stored", request.answer_bytes))

    def _entry(self, new: Fetched) -> Fetched | None:
        key = new.number, new.spelling, bool(new.aliases)
        if key not in self.fetched and len(self.fetched) >= MOST_READS:
            self.is_cut_short = True
            return None
        return self.fetched.setdefault(key, new)


def _enter(entry: Fetched, part: str, size: _Size | None) -> None:
    if part in entry.sizes or part == _WHOLE or len(entry.sizes) < _MOST_PARTS:
        sizes = filter(None, [entry.sizes.get(part), size])
        entry.sizes[part] = max(sizes, key=lambda each: each.bytes, default=None)


def _size_of(asked: Request | Item) -> _Size | None:
    if asked.answer_bytes is None:
        return None
    text = (asked.expression if isinstance(asked, Item) else asked.as_sent.text).lower()
    if isinstance(asked, Item) or unwrapped(asked.as_sent).is_serialized:
        # Without data(), a signal comes with its time base, and perhaps compressed.
        packaging = f"{type(asked).__name__} of {'data' if 'data(' in text else 'a record'}"
        return _Size(packaging, asked.answer_bytes)
    is_counted = asked.answer_shape or asked.answer_bytes <= _LARGEST_NUMBER_BYTES
    return _Size("array", asked.answer_bytes, prod(asked.answer_shape) if is_counted else None)


@dataclass(frozen=True)
class Verdict:
    fate: Fate
    read: Fetched
    detail: str = ""
    is_sized: bool = True
    """False if the two answers were packed so unlike that their sizes say nothing."""


def verdicts_on(before: Reads, after: Reads) -> Iterator[Verdict]:
    """One for each thing that `before` got, and one for each that only `after` got."""
    old, new = _Index(before), _Index(after)
    got = (read for read in after.fetched.values() if read.sizes)
    strangers = [read for read in got if not any(each.sizes for each in old.matches(read))]
    stand_ins = _StandIns(strangers)
    obscure = {read.number: read for read in strangers if read.is_obscure}
    for read in (each for each in before.fetched.values() if each.sizes):
        if matches := new.matches(read):
            yield _verdict(read, matches)
        elif new.has_a_source_of(read):
            yield Verdict(Fate.SAME, read, BY_ANOTHER, is_sized=False)
        elif other := stand_ins.take_for(read) or obscure.get(read.number):
            yield Verdict(Fate.UNKNOWN, read, f"may be {other.name}")
        elif read.is_obscure:
            yield Verdict(Fate.UNKNOWN, read, "what it read is not known")
        elif read.may_be_nested and new.has_expressions(read.number):
            yield Verdict(Fate.UNKNOWN, read, "another node may refer to it")
        elif not (read.aliases or read.spelling.nodes) and new.has_records(read.number):
            yield Verdict(Fate.UNKNOWN, read, "a distributed client would evaluate it unseen")
        else:
            yield Verdict(Fate.GONE, read)
    for read in strangers:
        is_nested = read.may_be_nested and old.has_expressions(read.number)
        if not (is_nested or id(read) in stand_ins.taken):
            yield Verdict(Fate.NEW, read)


def _verdict(read: Fetched, matches: list[Fetched]) -> Verdict:
    sizes = {part: size for each in matches for part, size in each.sizes.items()}
    if not sizes:
        return Verdict(Fate.FAILS, read)
    if bool(read.aliases) != bool(matches[0].aliases):  # Stored bytes say nothing of a value's.
        is_cut = _WHOLE in read.sizes and _WHOLE not in sizes
        return Verdict(Fate.PART if is_cut else Fate.SAME, read, is_sized=False)
    verdicts = []
    for part, old in read.sizes.items():
        if part != _WHOLE and part not in sizes and _WHOLE in sizes:
            verdicts.append(Verdict(Fate.SAME, read, is_sized=False))
            continue
        if part not in sizes and _is_the_same_range(part, old, sizes):
            verdicts.append(Verdict(Fate.SAME, read, is_sized=False))
            continue
        new = sizes.get(part, next(iter(sizes.values())))
        is_equal = _are_equal(old, new)
        change = f"{old.bytes:,} bytes, now {new.bytes:,}" if old and new and not is_equal else ""
        if part in sizes:
            fate = Fate.RESIZED if is_equal is False else Fate.SAME
        else:  # A time context leaves some nodes whole.
            fate = Fate.SAME if is_equal and part == _WHOLE else Fate.PART
        verdicts.append(Verdict(fate, read, change, is_sized=is_equal is not None))
    return min(verdicts, key=lambda each: list(Fate).index(each.fate))


def _is_the_same_range(part: str, old: _Size | None, sizes: dict[str, _Size | None]) -> bool:
    """A subscript and a time context may differ by a sample at each end."""
    ends = part.strip("[]").partition("step")[0]
    alike = (new for other, new in sizes.items() if other.strip("[]").partition("step")[0] == ends)
    return any(old and new and abs(old.bytes - new.bytes) <= _PACKAGING_BYTES for new in alike)


def _are_equal(old: _Size | None, new: _Size | None) -> bool | None:
    if not (old and new):
        return None
    if old.packaging == new.packaging:  # A library may have the server convert an array's type.
        return old.values == new.values if old.values and new.values else old.bytes == new.bytes
    return True if abs(old.bytes - new.bytes) <= _PACKAGING_BYTES else None


class _Index:
    """Finds a program's reads by any name that surely stands for the same node."""

    def __init__(self, reads: Reads) -> None:
        self._reads = reads.fetched
        self._by_node: dict[object, list[Fetched]] = defaultdict(list)
        self._kinds = {(each.number, bool(each.aliases)) for each in reads.fetched.values()}
        for read in reads.fetched.values():
            for name in {_shortest(node) for node in read.aliases or read.spelling.nodes}:
                self._by_node[read.number, name].append(read)

    def has_expressions(self, number: int | None) -> bool:
        return (number, False) in self._kinds

    def has_records(self, number: int | None) -> bool:
        return (number, True) in self._kinds

    def has_a_source_of(self, read: Fetched) -> bool:
        sources = (replace(read, spelling=each) for each in read.sources)
        return any(_WHOLE in found.sizes for each in sources for found in self.matches(each))

    def matches(self, read: Fetched) -> list[Fetched]:
        """Reads of its own kind come first. A record matches any expression that names its node."""
        if same := self._reads.get((read.number, read.spelling, bool(read.aliases))):
            return [same]
        nodes = read.aliases or read.spelling.nodes
        near = [e for node in nodes for e in self._by_node.get((read.number, _shortest(node)), ())]
        if read.aliases:
            return [e for e in near if not e.aliases and _share_a_node(nodes, e.spelling.nodes)]
        alike = (e for e in near if not e.aliases and e.spelling.outline == read.spelling.outline)
        if found := [e for e in alike if all(map(_is_one_node, nodes, e.spelling.nodes))]:
            return found
        records = [[e for e in near if _share_a_node([node], e.aliases)] for node in nodes]
        return [each for found in records for each in found] if all(records) else []


def _shortest(node: str) -> str:
    return names_of(node)[-1]


def _share_a_node(ours: Sequence[str], theirs: Sequence[str]) -> bool:
    return any(_is_one_node(one, other) for one in ours for other in theirs)


def _is_one_node(one: str, other: str) -> bool:
    return one in names_of(other) or other in names_of(one)


class _StandIns:
    """New reads that may be old ones by another name: only the tree knows what a tag stands for."""

    def __init__(self, strangers: list[Fetched]) -> None:
        self.taken: set[int] = set()
        self._waiting: dict[object, list[Fetched]] = defaultdict(list)
        for read in reversed(strangers):
            if not read.aliases:
                self._waiting[read.number, read.spelling.outline, _has_a_tag(read)].append(read)

    def take_for(self, read: Fetched) -> Fetched | None:
        found = self._waiting.get((read.number, read.spelling.outline, not _has_a_tag(read)))
        if read.aliases or not found:
            return None
        self.taken.add(id(found[-1]))
        return found.pop()


def _has_a_tag(read: Fetched) -> bool:
    return any(map(is_tag, read.spelling.nodes))
