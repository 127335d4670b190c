"""The Python that we write for the user, with their own server, shots and signals in it.

`script_lines` gives a whole script that reads a list of signals in the way that won a run, and
`lines_for_parts` shows how a part of a signal is read.
"""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence

from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.words import a_few, runs_in
from mdsbench.model.axes import EXTRAS, Case
from mdsbench.model.plan import Signal
from mdsbench.model.result import Result
from mdsbench.model.spans import SUBSCRIPT, WAYS
from mdsbench.tdi.ranges import CLEAR_CONTEXT, Way, parts_of
from mdsbench.tdi.requests import sets_time_context
from mdsbench.tdi.syntax import operand

_MOST_SIGNALS, _MOST_WAYS = 2, 4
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
        lines += _listed(f"    {literal(tree)}: [", list(map(literal, expressions)), "],")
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
            opened, which = (signal.tree, shot), f"{literal(signal.tree)}, {shot}"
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
        f"{name} = {get}({literal(text)}).data()"
        for name, text in zip(("values", "times", "units"), texts, strict=False)
    ]
    if way.name == SUBSCRIPT:
        return reading
    clearing = f"{get}({literal(CLEAR_CONTEXT)})  # Or it bounds later reads."
    return [f"{get}({literal(way.tdi)})", *reading, clearing]


def _address(row: Row) -> str:
    """A server that the run started has gone, so the user's own must stand in for it."""
    return literal(row.case.address or "HOST:PORT")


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
            yield f"os.environ[{literal(name)}] = {literal(paths[0])}"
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


def literal(value: str | list[str]) -> str:
    """A literal that holds nothing but printable ASCII."""
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    return ascii(value) if re.search("['\"]", value) else ascii(value).replace("'", '"')
