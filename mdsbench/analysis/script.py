"""A Python script that reads a user's own signals in the way that a case did."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from mdsbench.analysis.figures.row import Row
from mdsbench.model.axes import EXTRAS
from mdsbench.model.result import Result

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
    for signal in result.plan.signals[:_MOST_LISTED]:
        extras = [f"{of}({_operand(signal.expression)})" for of in EXTRAS[winner.case.include]]
        signals[signal.tree or ""] += [signal.expression, *extras]
        if "settimecontext" in signal.expression.lower():  # It would bound the signals after it.
            signals[signal.tree or ""].append("SetTimeContext(*,*,*)")
    lines = [*_imports(result, winner, list(signals)), "", *_shots(shots), "signals = {"]
    for tree, expressions in signals.items():
        lines += _listed(f"    {tree!a}: [", list(map(ascii, expressions)), "],")
    lines.append("}" + _note_on_the_rest(len(result.plan.signals), "signals"))
    if not winner.case.traits.reads_files:
        lines.append(f"connection = MDSplus.Connection({winner.case.address!a})")
    return lines + (_LOOP + _indented(_visit(winner, signals), 2)).splitlines()


def _imports(result: Result, winner: Row, trees: list[str]) -> Iterator[str]:
    case, paths = winner.case, winner.record.tree_paths
    library = "MDSplus" if result.engine == "mdsplus" else "mdsthin"
    has_a_path = case.traits.reads_files and len(paths) == 1
    if has_a_path:
        yield "import os"
    yield "import MDSplus" if library == "MDSplus" else "import mdsthin as MDSplus"
    if case.traits.batches:  # Connection.getMany() is broken from 7.46 to 7.139.
        yield f"from {library}.connection import GetMany"
    if has_a_path:
        yield ""
        for name in [*(f"{tree}_path" for tree in trees if tree), "default_tree_path"]:
            yield f"os.environ[{name!a}] = {paths[0]!a}"
    elif case.traits.reads_files:
        yield "# Keep the <tree>_path variables that you have."


def _visit(winner: Row, signals: dict[str, list[str]]) -> str:
    """What is done for each tree of each shot."""
    case = winner.case
    is_compound = any(re.search("[;,]", each) for own in signals.values() for each in own)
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


def _operand(expression: str) -> str:
    return f"({expression};)" if re.search("[;,]", expression) else expression


def _shots(shots: Sequence[int]) -> list[str]:
    # Along a run, a number and its position rise together.
    grouped = groupby(enumerate(sorted(shots)), key=lambda pair: pair[1] - pair[0])
    runs = [[shot for _, shot in run] for _, run in grouped]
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
