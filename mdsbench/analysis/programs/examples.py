"""A few lines of Python that show a fix, with the program's own trees and costliest nodes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from operator import eq

from mdsbench.analysis.examples import literal
from mdsbench.analysis.programs.savings import Habit, Instance
from mdsbench.analysis.programs.signals import Aspect, Home, SignalReads
from mdsbench.model.recording import RequestKind
from mdsbench.model.spans import Span
from mdsbench.tdi.ranges import CLEAR_CONTEXT, time_context

_MOST_SIGNALS, _MOST_TREES, _MOST_SHOTS, _WIDTH = 3, 2, 2, 80
_ONE_BY_ONE = ["kept = {name: connection.get(name) for name in signals}"]
_IN_A_BATCH = [
    "batch = GetMany(connection)",
    "for name in signals:",
    '    batch.append(name, f"data({name})")',
    "batch.execute()  # Now batch.get(name) has each value.",
]
_TIMES_IN_A_BATCH = ['    batch.append(f"{name} times", f"data(dim_of({name}))")']
_FROM_A_VARIABLE = [
    "for name in signals:",
    '    values = connection.get(f"_signal = ({name})")',
    '    times = connection.get("dim_of(_signal)")',
    '    units = connection.get("units_of(_signal)")',
]
_BY_A_TREE = ["kept = {name: tree.getNode(name).record for name in signals}"]


@dataclass(frozen=True)
class Example:
    """The reads that an example makes. Each of them worked in each of its shots."""

    server: str
    signals: Mapping[str, list[str]]
    """By tree."""
    shots: list[int]
    context: Span
    is_distributed: bool
    is_batched: bool
    has_times: bool
    """Whether the program fetches time bases too."""
    among: int
    """How many signals these were chosen from."""

    @classmethod
    def of(cls, ranked: Sequence[SignalReads], texts: Mapping[str, str] = {}) -> "Example":
        """The first signal, and the next that can be read with it. `texts` may stand for some."""
        first, signals, shots = ranked[0], dict[str, list[str]](), ranked[0].shots
        for each in ranked:
            together = [shot for shot in shots if shot in each.shots]
            is_alike = each.home._replace(tree="") == first.home._replace(tree="")
            is_alike &= (each.context, bool(each.home.tree)) == (
                first.context,
                bool(first.home.tree),
            )
            has_room = each.home.tree in signals or len(signals) < _MOST_TREES
            if is_alike and has_room and len(together) >= min(len(shots), _MOST_SHOTS):
                shots = together
                text = texts.get(each.expression, each.expression)
                signals.setdefault(each.home.tree, []).append(text)
            if sum(map(len, signals.values())) == _MOST_SIGNALS:
                break
        server, _, is_distributed = first.home
        ways = is_distributed, first.is_batched, Aspect.TIMES in first.aspects
        among = len({(each.home.tree, each.expression) for each in ranked})
        return cls(server, signals, shots[:_MOST_SHOTS], first.context, *ways, among)

    def as_it_reads(self) -> list[str]:
        """With one connection and one open for each shot, in the program's own way of reading."""
        if self.is_distributed:
            return self.by_a_tree(_BY_A_TREE)
        if self.is_batched:
            return self.thin(
                [*_IN_A_BATCH[:-1], *_TIMES_IN_A_BATCH * self.has_times, _IN_A_BATCH[-1]]
            )
        return self.thin(_FROM_A_VARIABLE[:-1] if self.has_times else _ONE_BY_ONE)

    def thin(self, reading: Sequence[str], imports: Sequence[str] = ()) -> list[str]:
        names = "Connection, GetMany" if _IN_A_BATCH[0] in reading else "Connection"
        if self.context:
            setting, clearing = map(literal, (time_context(self.context), CLEAR_CONTEXT))
            reading = [f"connection.get({setting})", *reading, f"connection.get({clearing})"]
        return [
            *imports,
            f"from MDSplus.connection import {names}  # or mdsthin.connection",
            *self._listed(),
            f"connection = Connection({literal(self.server)})",
            *self._loop("connection.openTree({}, shot)", reading),
        ]

    def by_a_tree(self, reading: Sequence[str]) -> list[str]:
        # The earlier tree closes only once the next is open, so the connection stays.
        opening = 'tree = Tree({}, shot, "READONLY")'
        return ["from MDSplus import Tree", *self._listed(), *self._loop(opening, reading)]

    def _listed(self) -> list[str]:
        shown = sum(map(len, self.signals.values()))
        note = [f"# A sample: {shown} of {self.among:,} such signals."] * (shown < self.among)
        if len(self.signals) > 1:
            pairs = [f"{literal(tree)}: {literal(names)}" for tree, names in self.signals.items()]
            return note + _wrapped("trees = {", pairs, "}")
        return note + _wrapped("signals = [", list(map(literal, *self.signals.values())), "]")

    def _loop(self, opening: str, reading: Sequence[str]) -> list[str]:
        first, *others = self.signals
        if not first:
            return list(reading)
        body = [opening.format("which" if others else literal(first)), *reading]
        if others:
            body = ["for which, signals in trees.items():", *(f"    {each}" for each in body)]
        return [f"for shot in {self.shots}:", *(f"    {each}" for each in body)]


def in_batches(ranked: Sequence[SignalReads]) -> list[str]:
    """With one connection, one open and one getMany for each shot."""
    useful = [each for each in ranked if each.aspects.keys() - {Aspect.SIZE}]
    if not useful:
        return []
    return replace(Example.of(useful), is_batched=True, is_distributed=False).as_it_reads()


def example_for(habit: Habit, instance: Instance, ranked: Sequence[SignalReads]) -> list[str]:
    """It is empty for a program that read nothing which may be shown."""
    wanted = Home.of(*instance)
    useful = [each for each in ranked if each.aspects.keys() - {Aspect.SIZE}]
    if habit is Habit.EVALUATES_AGAIN:
        useful = [each for each in useful if len(each.aspects) > 1] or useful
    if not useful:
        return []
    # The same server matters most, and then the same kind of client.
    useful.sort(key=lambda each: [not same for same in map(eq, each.home[::2], wanted[::2])])
    example = Example.of(useful)
    if habit is Habit.EVALUATES_AGAIN:
        return example.thin(_FROM_A_VARIABLE)
    # A batch is no cure for a missing server or shot. The loop over those that worked is.
    is_missing = instance.request.kind in (RequestKind.CONNECT, RequestKind.OPEN)
    if habit is Habit.UNBATCHED or (habit is Habit.FAILURES and not is_missing):
        example = replace(example, is_batched=True, is_distributed=False)
    if habit is Habit.WRONG_MODE:
        example = replace(example, is_distributed=False)
    return example.as_it_reads()


def _wrapped(opening: str, words: list[str], closing: str) -> list[str]:
    if len(line := f"{opening}{', '.join(words)}{closing}") <= _WIDTH:
        return [line]
    lines = [f"{opening if not n else ' ' * len(opening)}{each}," for n, each in enumerate(words)]
    return [*lines[:-1], lines[-1][:-1] + closing]
