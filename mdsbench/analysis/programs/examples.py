"""A few lines of Python for each fix, written with the program's own server, shots and signals."""

import re
from dataclasses import dataclass, field, replace
from operator import eq

import numpy as np

from mdsbench.analysis.programs.savings import Habit, Instance
from mdsbench.model.recent import Recent
from mdsbench.model.recording import (
    Argument,
    Connection,
    ExpressionEffect,
    Item,
    Request,
    RequestKind,
    subject_of,
)

_MOST_SIGNALS = 2
_LONGEST = 300
_STAND_IN = "1"
_PLACEHOLDER = re.compile(r"""("[^"]*"|'[^']*')|\$(?![\w$])|\$([1-9])(?![\w$])""")


@dataclass
class Sample:
    """Some of what the program read from one tree of one server, without fail."""

    server: str
    tree: str
    is_distributed: bool = False
    shots: list[int] = field(default_factory=list)
    signals: list[str] = field(default_factory=list)
    context: str = ""
    """What the program asked first that gave the signals their meaning, such as a default node."""
    _takes_signals: bool = True

    def add(self, request: Request) -> None:
        number = request.shot.number if request.shot else 0
        if request.effect is ExpressionEffect.SETS_CONTEXT and (self.signals or request.is_masked):
            self._takes_signals = False
        elif request.effect is ExpressionEffect.SETS_CONTEXT and not request.items:
            self.context = _written_out(request)
        elif request.effect is not ExpressionEffect.READS:
            return
        elif self._takes_signals and self.shots[:1] in ([], [number]):
            self.signals = list(dict.fromkeys(self.signals + _texts_of(request)))[:_MOST_SIGNALS]
            if self.signals and not self.shots:
                self.shots.append(number)
            self._takes_signals = len(self.signals) < _MOST_SIGNALS
        elif len(self.shots) == 1 and number != self.shots[0] and self._knows(request):
            self.shots.append(number)

    def _knows(self, request: Request) -> bool:
        return self.signals[0] in _texts_of(request)


class Samples:
    def __init__(self) -> None:
        self._samples: Recent[tuple[str, str, bool], Sample] = Recent(1000)
        self._was_referring = False

    def add(self, connection: Connection, request: Request) -> None:
        is_read = request.kind in (RequestKind.GET, RequestKind.GET_MANY, RequestKind.NODE)
        # The program itself would not name a node that it reached through another.
        is_referred_to, self._was_referring = self._was_referring, request.refers
        if is_referred_to or not is_read or request.failed or not request.is_whole:
            return
        key = _key(Instance(connection, request))
        if key not in self._samples:
            self._samples[key] = Sample(*key)
        self._samples[key].add(request)

    def near(self, instance: Instance) -> Sample:
        """The sample of a request's tree if there is one, or else the nearest that there is."""
        wanted = _key(instance)
        keys = [key for key, each in self._samples.items() if each.signals]
        nearest = max(keys, key=lambda key: list(map(eq, key, wanted)), default=None)
        if nearest:
            return self._samples[nearest]
        # Nothing was read without fail, so the request itself has to do.
        request = instance.request
        if request.kind is not RequestKind.GET or request.effect is not ExpressionEffect.READS:
            return Sample(wanted[0], "", signals=[_STAND_IN])
        shots = [request.shot.number] if request.shot else []
        return Sample(*wanted, shots, [_written_out(request) or _STAND_IN])


def _key(instance: Instance) -> tuple[str, str, bool]:
    connection, shot = instance.connection, instance.request.shot
    return connection.server, shot.tree if shot else "", connection.mode == "distributed"


def _texts_of(request: Request) -> list[str]:
    parts: list[Item | Request] = [*request.items[:20]] or [request]
    return [text for each in parts if not each.failed and (text := _written_out(each))]


def _written_out(read: Item | Request) -> str:
    """The expression with its arguments in it. It is empty if that would not do for an example."""
    if read.is_masked or len(read.expression) > _LONGEST or read.expression.startswith("node "):
        return ""
    literals = [_literal(each) for each in read.arguments]
    unnumbered = iter(literals)

    def fill(found: re.Match[str]) -> str:
        numbered = literals[int(found[2]) - 1 :] if found[2] else []
        return found[1] or next(iter(numbered) if found[2] else unnumbered, "")

    return _PLACEHOLDER.sub(fill, read.expression) if all(literals) else ""


def _literal(argument: Argument) -> str:
    if isinstance(argument, str):
        is_plain = re.fullmatch(r"[ !#-~]{0,100}", argument)
        return '"{}"'.format(argument.replace("\\", "\\\\")) if is_plain else ""
    is_number = isinstance(argument, np.integer | np.floating) and abs(float(argument)) < 2**31
    return str(argument) if is_number else ""


def example_for(habit: Habit, sample: Sample, instance: Instance) -> list[str]:
    if habit is Habit.EVALUATES_AGAIN:
        subject = subject_of(_written_out(instance.request)) or sample.signals[0]
        return _thin(
            replace(sample, signals=[subject]),
            "for name in signals:",
            '    values = connection.get(f"_signal = ({name})")',
            '    times = connection.get("dim_of(_signal)")',
            '    units = connection.get("units_of(_signal)")',
        )
    # A batch is no cure for a missing server or shot. The loop over those that worked is.
    is_missing = instance.request.kind in (RequestKind.CONNECT, RequestKind.OPEN)
    if habit is Habit.FAILURES and is_missing and not sample.shots:
        return []
    if habit is Habit.UNBATCHED or (habit is Habit.FAILURES and not is_missing):
        return _thin(
            sample,
            "batch = GetMany(connection)",
            "for name in signals:",
            "    batch.append(name, name)",
            'answers = batch.execute()  # Each has a "value" or an "error".',
            imports="Connection, GetMany",
        )
    if habit is Habit.WRONG_MODE or not sample.is_distributed:
        return _thin(sample, "kept = {name: connection.get(name) for name in signals}")
    # The earlier tree closes only once the next is open, so the connection stays.
    return [
        "from MDSplus import Tree",
        f"signals = {_python(sample.signals)}",
        f"for shot in {sample.shots}:",
        f'    tree = Tree({_python(sample.tree)}, shot, "READONLY")',
        "    kept = {name: tree.getNode(name).record for name in signals}",
    ]


def _thin(sample: Sample, *reading: str, imports: str = "Connection") -> list[str]:
    remark = "  # Put your own here." if sample.signals == [_STAND_IN] else ""
    opening = [
        f"from MDSplus.connection import {imports}  # or mdsthin.connection",
        f"signals = {_python(sample.signals)}{remark}",
        f"connection = Connection({_python(sample.server)})",
    ]
    if sample.context:
        reading = (f"connection.get({_python(sample.context)})", *reading)
    if not sample.tree:
        return [*opening, *reading]
    return [
        *opening,
        f"for shot in {sample.shots}:",
        f"    connection.openTree({_python(sample.tree)}, shot)",
        *(f"    {line}" for line in reading),
    ]


def _python(value: str | list[str]) -> str:
    """A literal that holds nothing but printable ASCII."""
    if isinstance(value, list):
        return f"[{', '.join(map(_python, value))}]"
    return ascii(value) if re.search("['\"]", value) else ascii(value).replace("'", '"')
