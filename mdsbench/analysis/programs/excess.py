"""The findings about data that a program fetches and may not need.

Reading a part saves the transfer of the rest, and for a segmented node most of the server's time.
Asking for a length in place of a size saves the server's time, or a distributed client's fetching.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from mdsbench.analysis.answers.findings import Topic
from mdsbench.analysis.programs.examples import Example
from mdsbench.analysis.programs.habit import LONGEST_QUOTE, BadHabit, costing, is_worthwhile
from mdsbench.analysis.programs.signals import Aspect, SignalReads
from mdsbench.analysis.storage.costs import why_costly
from mdsbench.analysis.storage.faults import RANGE_SHARE
from mdsbench.analysis.words import a_few, counted, duration, joined, size
from mdsbench.errors import shortened
from mdsbench.model.recording import RecordedSignal, SignalFacts
from mdsbench.model.spans import CONTEXT, Span
from mdsbench.tdi import ranges, syntax

WHOLE_SIGNAL, IGNORED_CONTEXT, SIZE_ONLY = "whole-signal", "ignored-context", "size-only"

_LONG_BYTES, _LONG_TIMES_BYTES = 2_000_000, 100_000
_MOST_LOOKED_AT = 30
_SERVERS_SHARE = 0.1
"""A range takes this share of the server's time on a segmented node: its index, and the edges."""
_RESAMPLED_VALUES = 1000
_EVEN_TIMES = [
    "for name in signals:",
    '    values = connection.get(f"_signal = ({name})").data()',
    '    ends = connection.get("_t = data(dim_of(_signal)); [_t[0], _t[size(_t) - 1]]")',
    "    times = numpy.linspace(*ends.data(), len(values))",
]
_THIN_SIZES = [
    """sizes = {name: connection.get(f'getnci({name}, "length")') for name in signals}"""
]
_TREE_SIZES = ["sizes = {name: tree.getNode(name).length for name in signals}"]
_BY_LENGTH = "A node's length gives its bytes, and fetches nothing."


@dataclass(frozen=True)
class Excess:
    signals: Sequence[SignalReads]
    """The costliest first."""
    known: Sequence[SignalFacts]
    wall_s: float
    share: float
    """What a second of one thread counts for in the run."""

    def worth_a_look(self) -> list[RecordedSignal]:
        """The signals about which a finding may depend on how they are stored."""
        large = [each for each in self.signals if _is_long(each) or _has_long_times(each)]
        if not is_worthwhile(self.share * sum(map(_fetching_s, large)), self.wall_s):
            large = []
        cut = [each for each in self.signals if _range_of(each)]
        if is_worthwhile(self.share * sum(map(_server_s, cut)), self.wall_s):
            large += cut
        found: dict[tuple[str, str, str], RecordedSignal] = {}
        for each in self.signals:
            if each.home.tree and (each in large or _is_bounded(each)):
                server, tree, text = key = _key_of(each)
                found.setdefault(key, RecordedSignal(server, tree, each.shots[0], text))
        return list(found.values())[:_MOST_LOOKED_AT]

    def findings(self) -> Iterator[BadHabit]:
        found = (self._ignored_context(), self._whole_signal(), self._cut(), self._size_only())
        yield from filter(None, found)

    def _facts(self, signal: SignalReads) -> SignalFacts | None:
        key = _key_of(signal)
        return next((f for f in self.known if (*f.signal[:2], f.signal.expression) == key), None)

    def _whole_signal(self) -> BadHabit | None:
        long = [each for each in self.signals if _is_long(each) and self._has_a_time_base(each)]
        even = [each for each in self.signals if _has_long_times(each) and self._is_even(each)]
        ranged_s = self.share * sum(self._saved_by_a_part(each, RANGE_SHARE) for each in long)
        if not is_worthwhile(ranged_s, self.wall_s):
            return self._even_times(even)
        others = [each for each in even if each not in long]
        saves_s = min(self.wall_s, ranged_s + self._time_bases_s(others))
        whole_s = self.share * sum(_fetching_s(each) for each in long)
        resampled_s = whole_s - self.share * sum(_transfer_s(each) for each in long)
        evidence = [
            f"{RANGE_SHARE:.0%} of each would take {duration(whole_s - ranged_s)} in place of "
            f"{duration(whole_s)}, and {_RESAMPLED_VALUES:,} values of each {duration(resampled_s)}"
        ]
        if even:
            evidence.append(self._about_time_bases(even))
        span, example = self._part_of(long)
        return BadHabit(
            Topic.PROBLEM,
            WHOLE_SIGNAL,
            f"It fetches {self._named(long)} whole, {size(_bytes(long[0]))} a read. If it needs "
            f"only a part, that costs {duration(saves_s)} of its {duration(self.wall_s)}.",
            evidence,
            "Ask for the times that you need.",
            saves_s=saves_s,
            example=example,
            flags={"time_range": f"{span.start:.15g}:{span.end:.15g}" if span else "START:END"},
        )

    def _even_times(self, even: list[SignalReads]) -> BadHabit | None:
        if not is_worthwhile(saves_s := self._time_bases_s(even), self.wall_s):
            return None
        return BadHabit(
            Topic.PROBLEM,
            WHOLE_SIGNAL,
            f"It fetches the evenly spaced times of {self._named(even)}. "
            f"{costing(saves_s, self.wall_s)}",
            [self._about_time_bases(even)],
            "Ask for the first and the last, and work out the rest.",
            saves_s=saves_s,
            example=Example.of(even).thin(_EVEN_TIMES, ["import numpy"]),
        )

    def _cut(self) -> BadHabit | None:
        """A server reads every segment before it applies a subscript."""
        spared_s = {
            each: (1 - _SERVERS_SHARE) * (1 - _kept(span, facts)) * _server_s(each)
            for each in self.signals
            if (span := replace(_range_of(each), step=None))
            if (facts := self._facts(each)) and facts.way == CONTEXT
        }
        if not is_worthwhile(saves_s := self.share * sum(spared_s.values()), self.wall_s):
            return None
        cut = sorted(spared_s, key=lambda each: -spared_s[each])
        nodes = [replace(each, expression=_key_of(each)[2]) for each in cut]
        span = _range_of(cut[0])
        alike = [node for node, each in zip(nodes, cut, strict=True) if _range_of(each) == span]
        return BadHabit(
            Topic.PROBLEM,
            WHOLE_SIGNAL,
            f"It has the server read all of {self._named(nodes)} for each subscript. "
            f"{costing(saves_s, self.wall_s)}",
            ["A time context reads only the segments in its range. Its ends may differ by a step"],
            "Set a time context in its place, and clear that after the read.",
            saves_s=min(saves_s, self.wall_s),
            example=replace(Example.of(alike), context=span).as_it_reads(),
        )

    def _ignored_context(self) -> BadHabit | None:
        """A context that works for other signals is no mistake, so it must then cost something."""
        bounded = [(s, facts) for s in self.signals if _is_bounded(s) and (facts := self._facts(s))]
        kept = {s: _kept(s.context, facts) for s, facts in bounded if facts.ignores_context}
        if not (ignored := [each for each, share in kept.items() if share < 0.9]):
            return None
        saves_s = self.share * sum(self._saved_by_a_part(each, kept[each]) for each in ignored)
        if len(kept) < len(bounded) and not is_worthwhile(saves_s, self.wall_s):
            return None
        first = ignored[0]
        texts = self._subscripted(ignored, first.context)
        usable = [each for each in ignored if each.expression in texts]
        return BadHabit(
            Topic.PROBLEM,
            IGNORED_CONTEXT,
            f"Its time context does nothing to {self._named(ignored)}, since only segments obey "
            f"one. It gets the whole of each. {costing(saves_s, self.wall_s)}",
            [f"{size(_bytes(first))} came, of which {kept[first]:.1%} was asked for"],
            "Use a subscript for those.",
            saves_s=min(saves_s, self.wall_s),
            example=replace(Example.of(usable, texts), context=Span()).as_it_reads()
            if usable
            else [],
        )

    def _size_only(self) -> BadHabit | None:
        asked = [s for s in self.signals if s.aspects.keys() == {Aspect.SIZE} and _is_a_node(s)]
        saves_s = self.share * sum(each.of(Aspect.SIZE).server_s for each in asked)
        if not is_worthwhile(saves_s, self.wall_s):
            return None
        reads = sum(each.of(Aspect.SIZE).reads for each in asked)
        return BadHabit(
            Topic.PROBLEM,
            SIZE_ONLY,
            f"It has the server read all of {self._named(asked)} only for a size or a shape, "
            f"{counted(reads, 'time')}. {costing(saves_s, self.wall_s)}",
            remedy=_BY_LENGTH,
            saves_s=saves_s,
            example=Example.of(asked).thin(_THIN_SIZES),
        )

    def whole_trees(self, trees: Sequence[str], saves_s: float) -> BadHabit | None:
        """On the wire, a distributed client's getShape() is the same as its data()."""
        nodes = [each for each in self.signals if each.home.is_distributed]
        if not (nodes and is_worthwhile(saves_s := self.share * saves_s, self.wall_s)):
            return None
        return BadHabit(
            Topic.PROBLEM,
            SIZE_ONLY,
            f"It fetches all the data of every node in {joined(trees)}, as getShape() does for a "
            f"size. If it needs only sizes, that costs {duration(saves_s)} of its "
            f"{duration(self.wall_s)}.",
            remedy=_BY_LENGTH,
            saves_s=saves_s,
            example=Example.of(nodes).by_a_tree(_TREE_SIZES),
        )

    def _has_a_time_base(self, signal: SignalReads) -> bool:
        facts = self._facts(signal)
        return facts.is_a_signal if facts else Aspect.TIMES in signal.aspects

    def _is_even(self, signal: SignalReads) -> bool:
        return bool((facts := self._facts(signal)) and facts.is_even)

    def _saved_by_a_part(self, signal: SignalReads, share: float) -> float:
        """A server still reads the whole of a node that has no segments."""
        facts, server_s = self._facts(signal), _server_s(signal)
        is_spared = facts and facts.way == CONTEXT
        return (1 - share) * (
            _transfer_s(signal) + (1 - _SERVERS_SHARE) * server_s * bool(is_spared)
        )

    def _time_bases_s(self, even: list[SignalReads]) -> float:
        return self.share * sum(each.of(Aspect.TIMES).transfer_s for each in even)

    def _about_time_bases(self, even: list[SignalReads]) -> str:
        times = even[0].of(Aspect.TIMES)
        return (
            f"Evenly spaced times, {size(times.largest_bytes)} a read, take "
            f"{duration(self._time_bases_s(even))}. Two numbers would do"
        )

    def _part_of(self, long: list[SignalReads]) -> tuple[Span, list[str]]:
        """A short time in the middle of the costliest signal, and the code that reads it."""
        known = [(each, facts) for each in long if (facts := self._facts(each)) and facts.way]
        if not known:
            return Span(), []
        span = ranges.middle_of(known[0][1].first, known[0][1].last, RANGE_SHARE)
        inside = [(each, facts) for each, facts in known if _kept(span, facts)]
        signals = [each for each, _ in inside]
        example = Example.of(signals, self._subscripted(signals, span))
        context = span if any(facts.way == CONTEXT for _, facts in inside) else Span()
        lines = replace(example, context=context, is_distributed=False).as_it_reads()
        remark = "  # Put your own times here."
        first = next(n for n, line in enumerate(lines) if ranges.time_in_tdi(span.start) in line)
        return span, [line + remark * (n == first) for n, line in enumerate(lines)]

    def _subscripted(self, signals: list[SignalReads], span: Span) -> dict[str, str]:
        """The text for each signal that a subscript was seen to work for."""
        ways = ((each.expression, facts.way) for each in signals if (facts := self._facts(each)))
        return {
            text: ranges.subscripted(text, ranges.SUBSCRIPTS[way](span))
            for text, way in ways
            if way in ranges.SUBSCRIPTS
        }

    def _named(self, signals: list[SignalReads]) -> str:
        names = list(dict.fromkeys(shortened(each.expression, LONGEST_QUOTE) for each in signals))
        if (facts := self._facts(signals[0])) and facts.node.reach.segments:
            names[0] += f" ({why_costly(facts.node)})"
        return joined(names) if len(names) <= 2 else a_few(names, 1)


def _key_of(signal: SignalReads) -> tuple[str, str, str]:
    """Every range of a node is stored as the node is."""
    return *signal.home[:2], ranges.range_in(signal.expression)[0]


def _range_of(signal: SignalReads) -> Span:
    """The times that its subscript asks a server for, where no context bounds them already."""
    is_left = signal.context or signal.home.is_distributed
    return Span() if is_left else ranges.range_in(signal.expression)[1]


def _bytes(signal: SignalReads) -> int:
    return signal.of(Aspect.VALUES).largest_bytes


def _is_whole(signal: SignalReads) -> bool:
    return not signal.context and "[" not in signal.expression


def _is_long(signal: SignalReads) -> bool:
    return _is_whole(signal) and _bytes(signal) >= _LONG_BYTES


def _has_long_times(signal: SignalReads) -> bool:
    return _is_whole(signal) and signal.of(Aspect.TIMES).largest_bytes >= _LONG_TIMES_BYTES


def _is_bounded(signal: SignalReads) -> bool:
    return bool(signal.context) and "[" not in signal.expression and Aspect.VALUES in signal.aspects


def _is_a_node(signal: SignalReads) -> bool:
    return [each.kind for each in syntax.tokens_in(signal.expression)] == ["node"]


def _transfer_s(signal: SignalReads) -> float:
    return sum(signal.of(each).transfer_s for each in (Aspect.VALUES, Aspect.TIMES))


def _server_s(signal: SignalReads) -> float:
    return sum(signal.of(each).server_s for each in (Aspect.VALUES, Aspect.TIMES))


def _fetching_s(signal: SignalReads) -> float:
    return _transfer_s(signal) + _server_s(signal)


def _kept(span: Span, facts: SignalFacts) -> float:
    """The share of a signal's samples that the span leaves."""
    if (length := facts.last - facts.first) <= 0:
        return 1
    start = facts.first if span.start is None else max(facts.first, span.start)
    end = facts.last if span.end is None else min(facts.last, span.end)
    inside = max(0, end - start) / length
    return min(inside, inside * length / span.step / facts.samples if span.step else math.inf)
