"""Rewrites a program's reads to fetch only a time range or a step, each in its node's own way."""

from collections.abc import Iterator
from dataclasses import replace

from mdsbench.clients.script import Connect, Read, Step
from mdsbench.engines.base import Target
from mdsbench.model.axes import Case
from mdsbench.model.plan import Plan, Signal
from mdsbench.model.recording import Request, RequestKind, Shot
from mdsbench.model.spans import CONTEXT, NO_SAMPLES, SUBSCRIPT
from mdsbench.tdi import ranges, syntax
from mdsbench.tdi.ranges import Way
from mdsbench.tdi.requests import subject_of
from mdsbench.workloads.base import Probe
from mdsbench.workloads.replay.screening import packed_items
from mdsbench.workloads.spans import WayFinder, Ways

_LEAST_BYTES = 1000
"""A smaller answer fits one packet, so no part of it would come sooner."""
_LONGEST = 200


def with_meaning(read: Read, shown: Request) -> Read:
    """`shown` is its request with any secret masked, since a meaning may enter the result."""
    items = read.items
    if len(items) == len(shown.items):
        pairs = zip(items, shown.items, strict=True)
        items = tuple(replace(own, meaning=item.meaning) for own, item in pairs)
    meaning = shown.expression if shown.kind is RequestKind.NODE else shown.meaning
    return replace(read, meaning=meaning, items=items, has_time_context=bool(shown.time_context))


def long_reads(hands: list[list[Step]]) -> Iterator[tuple[int, Signal]]:
    """The shot and the signal of each read that may gain, such as X for dim_of(X)."""
    for step in (step for hand in hands for step in hand):
        if isinstance(step, Read) and step.shot and step.received_bytes >= _LEAST_BYTES:
            signals = (_signal_of(read, step.shot) for read in step.items or [step])
            yield from ((step.shot.number, each) for each in signals if each)


def _signal_of(read: Read, shot: Shot | None) -> Signal | None:
    if read.wrapper and read.wrapper.is_of_jscope:  # It has the server thin the signal out.
        return None
    subject = subject_of(read.meaning)
    if read.failed or read.expression.changes_context or not (shot and 0 < len(subject) < _LONGEST):
        return None
    return Signal(shot.tree, subject, subject)


class Parts:
    def __init__(self, plan: Plan) -> None:
        self._finder = WayFinder(plan)
        self._positions = {signal: n for n, signal in enumerate(plan.signals)}

    def applied(
        self, case: Case, target: Target, probe: Probe, hands: list[list[Step]]
    ) -> list[list[Step]]:
        if not case.span:
            return hands
        keys = dict.fromkeys((shot, self._positions[each]) for shot, each in long_reads(hands))
        cutter = Cutter(self._finder.ways_of(list(keys), case, target, probe), self._positions)
        return [list(map(cutter.cut, hand)) for hand in hands]


class Cutter:
    """Takes the steps in order, since a read may find in a variable what another has cut."""

    def __init__(self, ways: Ways, positions: dict[Signal, int]) -> None:
        self._ways, self._positions = ways, positions
        self._held: dict[str, Way] = {}
        self._entered: set[tuple[int, int]] = set()

    def cut(self, step: Step) -> Step:
        if isinstance(step, Connect):
            self._held.clear()
        if not isinstance(step, Read):
            return step
        if not step.items:
            return self._cut(step, step)
        items = tuple(self._cut(each, step) for each in step.items)
        if not any(each.is_cut for each in items):
            return replace(step, items=items)
        return replace(step, items=items, arguments=(packed_items(items),), size=None)

    def _cut(self, read: Read, request: Read) -> Read:
        expression, held = read.expression, self._held
        signal = _signal_of(read, request.shot)
        position = self._positions.get(signal) if signal else None
        if way := next((held[name] for name in sorted(expression.uses) if name in held), None):
            # A variable may hold an expression, which is evaluated only when it is used.
            text = expression.text if way.name == SUBSCRIPT else way.parts(expression.text)[0]
            held |= dict.fromkeys(expression.sets, way)
            return replace(
                _asking(read, text), signal=read.signal if position is None else position
            )
        for name in expression.sets:
            held.pop(name, None)
        if not (signal and request.shot) or position is None:
            return read
        key = request.shot.number, position
        if not (way := self._ways.get(key)):
            return read
        if way.name in (CONTEXT, NO_SAMPLES) and request.has_time_context:
            return read  # The program's own context bounds it, and ours would clear that.
        if way.name in (CONTEXT, SUBSCRIPT, NO_SAMPLES):
            if not (cut := _in_part(read, signal.expression, way)):
                return read
            read = cut
            held |= dict.fromkeys(expression.sets, way)
        is_first = key not in self._entered
        self._entered.add(key)
        return replace(read, signal=position, way=way if is_first else None)


def _in_part(read: Read, subject: str, way: Way) -> Read | None:
    """It is None if the text sets a variable, and the signal cannot be found in it."""
    # Only the program's own text says what its variables are to hold.
    text, arguments = read.meaning, read.arguments[:0]
    if read.expression.sets:
        text, arguments = read.expression.text, read.arguments
    if way.name == SUBSCRIPT:
        if not (place := _place_of(subject, text)):
            return None
        text = text[: place.start] + ranges.subscripted(subject, way.tdi) + text[place.stop :]
    else:
        text = way.parts(text)[0]
    is_the_value = read.meaning.lower() in (subject.lower(), f"data({subject.lower()})")
    cut = _asking(replace(read, arguments=arguments), text)
    return replace(cut, digest=way.digest if is_the_value else "")


def _place_of(subject: str, text: str) -> range | None:
    wanted, tokens = [each.word for each in syntax.tokens_in(subject)], syntax.tokens_in(text)
    for first in range(len(tokens)):
        some = tokens[first : first + len(wanted)]
        if [each.word for each in some] == wanted:
            return range(some[0].start, some[-1].end)
    return None


def _asking(read: Read, text: str) -> Read:
    """The new text leaves no context behind, so the read may go wherever the old one could."""
    return replace(read, expression=replace(read.expression, text=text), size=None, is_cut=True)
