"""The Python that we write for the user, with their own server, shots and signals in it.

`example_for` shows the fix of a recorded program's habit in a few lines. `script_lines` gives a
whole script that reads a list of signals in the way that won a run, and `lines_for_parts`
shows how a part of a signal is read.
"""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from operator import eq

import numpy as np

from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.programs.savings import Habit, Instance
from mdsbench.analysis.words import a_few, runs_in
from mdsbench.model.axes import EXTRAS, Case
from mdsbench.model.plan import Signal
from mdsbench.model.recent import Recent
from mdsbench.model.recording import (
    Argument,
    Connection,
    ExpressionEffect,
    Item,
    Request,
    RequestKind,
)
from mdsbench.model.result import Result
from mdsbench.model.spans import SUBSCRIPT, WAYS
from mdsbench.tdi.ranges import CLEAR_CONTEXT, Way, parts_of
from mdsbench.tdi.requests import sets_time_context, subject_of, with_arguments
from mdsbench.tdi.syntax import operand

_MOST_SIGNALS, _MOST_WAYS = 2, 4
_LONGEST = 300
_STAND_IN = "1"
_MOST_LISTED = 40
"""The script lists this many signals, and this many runs of shots."""

_LOOP = """\
for shot in shots:
    for name, expressions in signals.items():
"""
_OPEN = """\
try:
    {}
except MDSplus.MdsException as error:
    print(name, shot, error)
    continue
"""
_NO_TREE = """\
else:
    expressions = [each.replace("$SHOT", str(shot)) for each in expressions]
"""
_READ = """\
for expression in {}:
    try:
        value = {}.data()
    except MDSplus.MdsException as error:
        print(expression, shot, error)
"""
_BATCH = """\
batch = GetMany(connection)
for expression in {}:
    batch.append(expression, {})
batch.execute()
"""


@dataclass
class SampledReads:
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
        self._samples: Recent[tuple[str, str, bool], SampledReads] = Recent(1000)
        self._was_referring = False

    def add(self, connection: Connection, request: Request) -> None:
        is_read = request.kind in (RequestKind.GET, RequestKind.GET_MANY, RequestKind.NODE)
        # The program itself would not name a node that it reached through another.
        is_referred_to, self._was_referring = self._was_referring, request.refers
        if is_referred_to or not is_read or request.failed or not request.is_whole:
            return
        key = _key(Instance(connection, request))
        if key not in self._samples:
            self._samples[key] = SampledReads(*key)
        self._samples[key].add(request)

    def near(self, instance: Instance) -> SampledReads:
        """The sample to show for a request. It is of the same server if one is, then of the same
        tree, and then of the same kind of client."""
        wanted = _key(instance)
        keys = [key for key, each in self._samples.items() if each.signals]
        nearest = max(keys, key=lambda key: list(map(eq, key, wanted)), default=None)
        if nearest:
            return self._samples[nearest]
        # Nothing was read without fail, so the request itself has to do.
        request = instance.request
        if request.kind is not RequestKind.GET or request.effect is not ExpressionEffect.READS:
            return SampledReads(wanted[0], "", signals=[_STAND_IN])
        shots = [request.shot.number] if request.shot else []
        return SampledReads(*wanted, shots, [_written_out(request) or _STAND_IN])


def _key(instance: Instance) -> tuple[str, str, bool]:
    # A subtree may have no path of its own, so the example opens the tree that the program did.
    connection, shot = instance.connection, instance.request.main_shot or instance.request.shot
    return connection.server, shot.tree if shot else "", connection.mode == "distributed"


def _texts_of(request: Request) -> list[str]:
    parts: list[Item | Request] = [*request.items[:20]] or [request]
    return [text for each in parts if not each.failed and (text := _written_out(each))]


def _written_out(read: Item | Request) -> str:
    """The expression with its arguments in it. It is empty if that would not do for an example."""
    if read.is_masked or len(read.expression) > _LONGEST or read.expression.startswith("node "):
        return ""
    literals = [_tdi_literal(each) for each in read.arguments]
    return with_arguments(read.expression, literals) if all(literals) else ""


def _tdi_literal(argument: Argument) -> str:
    if isinstance(argument, str):
        is_plain = re.fullmatch(r"[ !#-~]{0,100}", argument)
        return '"{}"'.format(argument.replace("\\", "\\\\")) if is_plain else ""
    is_number = isinstance(argument, np.integer | np.floating) and abs(float(argument)) < 2**31
    return str(argument) if is_number else ""


def example_for(habit: Habit, sample: SampledReads, instance: Instance) -> list[str]:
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


def _thin(sample: SampledReads, *reading: str, imports: str = "Connection") -> list[str]:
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


def script_lines(result: Result, winner: Row, shots: Sequence[int]) -> list[str]:
    """The lines of a script that connects once, and opens each shot once."""
    signals: dict[str, list[str]] = defaultdict(list)
    for position, signal in enumerate(result.plan.signals[:_MOST_LISTED]):
        way = _usual_way(winner, position)
        signals[signal.tree or ""] += way.parts(signal.expression, EXTRAS[winner.case.include])
        if sets_time_context(signal.expression):  # It would bound the signals after it.
            signals[signal.tree or ""].append(CLEAR_CONTEXT)
    lines = [
        *_imports(result, winner, list(signals), winner.case.traits.batches),
        "",
        *_shots(shots),
        "signals = {",
    ]
    for tree, expressions in signals.items():
        lines += _listed(f"    {_python(tree)}: [", list(map(_python, expressions)), "],")
    lines.append("}" + _note_on_the_rest(len(result.plan.signals), "signals"))
    if not winner.case.traits.reads_files:
        lines.append(f"connection = MDSplus.Connection({_address(winner)})")
    return lines + (_LOOP + _indented(_visit(winner, signals), 2)).splitlines()


def _usual_way(row: Row, position: int) -> Way:
    """The way that the signal took in every shot. If that differed, a script reads it whole."""
    entry = row.record.rounds[0].tally.ledger.signals.get(position)
    ways = [Way(name, used.tdi) for name, used in entry.ways.items()] if entry else []
    return ways[0] if len(ways) == 1 else Way()


def lines_for_parts(result: Result, row: Row) -> list[str]:
    """A script that reads a part of one signal in each of the ways that the case used."""
    users: dict[Way, list[tuple[Signal, int]]] = defaultdict(list)
    for position, entry in sorted(row.record.rounds[0].tally.ledger.signals.items()):
        for name, used in entry.ways.items():
            if name in WAYS and used.shots:
                users[Way(name, used.tdi)].append((result.plan.signals[position], used.shots[0]))
    ways = sorted(users, key=lambda way: WAYS.index(way.name))[:_MOST_WAYS]
    trees = dict.fromkeys(signal.tree or "" for way in ways for signal, _ in users[way][:1])
    lines, opened = list(_imports(result, row, list(trees), batches=False)), None
    if not row.case.traits.reads_files:
        lines.append(f"connection = MDSplus.Connection({_address(row)})")
    for way in ways:
        (signal, shot), *alike = users[way]
        if signal.tree and opened != (signal.tree, shot):
            opened, which = (signal.tree, shot), f"{_python(signal.tree)}, {shot}"
            opening = f'tree = MDSplus.Tree({which}, "READONLY")'
            lines.append(
                opening if row.case.traits.reads_files else f"connection.openTree({which})"
            )
        if alike:
            names = a_few([each.name for each, _ in alike], _MOST_SIGNALS)
            lines.append(f"# Likewise for {_printable(names)}:")
        lines += _reading_a_part(row.case, way, signal.in_shot(shot))
    return lines


def _reading_a_part(case: Case, way: Way, signal: Signal) -> list[str]:
    whole = signal.expression
    texts = parts_of(whole, EXTRAS[case.include])
    if way.name == SUBSCRIPT:
        texts = way.parts(whole, EXTRAS[case.include])
    get = "connection.get"
    if case.traits.reads_files:
        get = "tree.tdiExecute" if signal.tree else "MDSplus.Data.execute"
        texts = [f"data({operand(each)})" for each in texts]
    reading = [
        f"{name} = {get}({_python(text)}).data()"
        for name, text in zip(("values", "times", "units"), texts, strict=False)
    ]
    if way.name == SUBSCRIPT:
        return reading
    clearing = f"{get}({_python(CLEAR_CONTEXT)})  # Or it bounds later reads."
    return [f"{get}({_python(way.tdi)})", *reading, clearing]


def _address(row: Row) -> str:
    """A server that the run started has gone, so the user's own must stand in for it."""
    return _python(row.case.address or "HOST:PORT")


def _printable(text: str) -> str:
    """A name from the user's file must not end a comment."""
    return re.sub("[^ -~]", "?", text)


def _imports(result: Result, winner: Row, trees: list[str], batches: bool) -> Iterator[str]:
    case, paths = winner.case, winner.record.tree_paths
    library = "MDSplus" if result.engine == "mdsplus" else "mdsthin"
    has_a_path = case.traits.reads_files and len(paths) == 1
    if has_a_path:
        yield "import os"
    yield "import MDSplus" if library == "MDSplus" else "import mdsthin as MDSplus"
    if batches:  # Connection.getMany() is broken from 7.46 to 7.139.
        yield f"from {library}.connection import GetMany"
    if has_a_path:
        yield ""
        for name in [*(f"{tree}_path" for tree in trees if tree), "default_tree_path"]:
            yield f"os.environ[{_python(name)}] = {_python(paths[0])}"
    elif case.traits.reads_files:
        yield "# Keep the <tree>_path variables that you have."


def _visit(winner: Row, signals: dict[str, list[str]]) -> str:
    """What is done for each tree of each shot."""
    case = winner.case
    is_compound = any(operand(each) != each for own in signals.values() for each in own)
    data = 'f"data(({expression};))"' if is_compound else 'f"data({expression})"'
    if case.traits.reads_files:
        # The old tree closes only once the new one is open, which keeps the connection.
        opening = _OPEN.format('tree = MDSplus.Tree(name, shot, "READONLY")')
        source = "(tree.tdiExecute if name else MDSplus.Data.execute)" if "" in signals else ""
        reading = _READ.format("expressions", f"{source or 'tree.tdiExecute'}({data})")
    else:
        opening = _OPEN.format("connection.openTree(name, shot)")
        reading = _READ.format("expressions", "connection.get(expression)")
    if case.traits.batches:
        part = "part" if case.batch else "expressions"
        reading = _BATCH.format(part, data) + _READ.format(part, "batch.get(expression)")
        if size := case.batch * (1 + len(EXTRAS[case.include])):
            cutting = f"part = expressions[first : first + {size}]\n"
            reading = f"for first in range(0, len(expressions), {size}):\n" + _indented(
                cutting + reading
            )
    if "" in signals:
        opening = "if name:\n" + _indented(opening) + _NO_TREE
    return opening + reading


def _shots(shots: Sequence[int]) -> list[str]:
    runs = runs_in(shots)
    words = [f"*range({run[0]}, {run[-1] + 1})" if run[1:] else str(run[0]) for run in runs]
    ending = "]" + _note_on_the_rest(len(runs), "runs of shots")
    return _listed("shots = [", words[:_MOST_LISTED], ending)


def _listed(opening: str, words: list[str], ending: str) -> list[str]:
    """Lines of up to 80 columns, which break only between the words."""
    lines = [opening + words[0]]
    for word in words[1:]:
        if len(lines[-1]) + len(word) + len(", ],") > 80:
            lines[-1:] = [f"{lines[-1]},", f"        {word}"]
        else:
            lines[-1] += f", {word}"
    return [*lines[:-1], lines[-1] + ending]


def _note_on_the_rest(total: int, what: str) -> str:
    return f"  # Add your other {total - _MOST_LISTED:,} {what}." if total > _MOST_LISTED else ""


def _indented(text: str, levels: int = 1) -> str:
    return textwrap.indent(text, "    " * levels)


def _python(value: str | list[str]) -> str:
    """A literal that holds nothing but printable ASCII."""
    if isinstance(value, list):
        return f"[{', '.join(map(_python, value))}]"
    return ascii(value) if re.search("['\"]", value) else ascii(value).replace("'", '"')
