"""Signals in a text or CSV file. The csv module would split TDI at its commas."""

import re

from mdsbench.inputs.cells import ERROR_CELL, filled_rows, is_error, without_comment
from mdsbench.inputs.signal_entries import (
    EXPRESSION_ROLES,
    MOST_CHARACTERS,
    PTDATA,
    TREE,
    Signals,
    role_of,
    tree_and_expression,
)
from mdsbench.inputs.source import shown
from mdsbench.tdi import syntax

# For each role, these are the headers that can fill it, with the surest first.
_EXPRESSION = (*EXPRESSION_ROLES, "name")
_TREE = ("tree", "experiment")
_NAME = ("name", "label", "alias", "signal")
_KNOWN = {*_EXPRESSION, *_TREE, *_NAME, "type"}
_QUOTED = re.compile(r' *"((?:[^"]|"")*+)" *')
_HEAD_IT = "Add a header such as `tree,expression`, or put # before text"


def read_signal_table(signals: Signals) -> None:
    whole = list(filled_rows(signals.source))
    for n, line in whole:
        if len(line) > 5 * MOST_CHARACTERS:
            raise signals.source.fault(n, "this line is too long. Write one signal a line")
    lines = [(n, _uncommented(line)) for n, line in whole]
    for index, (_, line) in enumerate(lines[:30]):
        if found := _header(line, [text for _, text in lines[index + 1 : index + 30]]):
            for n, title in lines[:index]:
                if "\\" in title:
                    raise signals.source.fault(n, "a signal is above the header. Move it below")
                signals.source.note(n, f"ignored the heading {shown(title.strip())}")
            _read_columns(signals, whole[index + 1 :], *found)
            return
    for n, line in lines:
        _read_line(signals, n, line.strip())


def _uncommented(line: str) -> str:
    if "#" not in line:
        return line
    code = without_comment(syntax.masked(line))
    # After a space, an error cell starts a comment too, unless only a tree comes before it.
    if (late := re.search(r"[^\s,;] +#", code)) and not TREE.fullmatch(code[: late.start() + 1]):
        return line[: late.start() + 1]
    return line[: len(code)]


def _cells(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        return [cell for cell in syntax.split(line.strip(), " ") if cell]
    cells: list[str] = []
    while True:
        quoted = _QUOTED.match(line)
        if quoted and line[quoted.end() : quoted.end() + 1] in ("", delimiter):
            cell, end = quoted[1].replace('""', '"'), quoted.end()
        else:
            cell = line.partition(delimiter)[0]
            if "(" in cell or "[" in cell or '"' in cell or "{" in cell:
                whole = syntax.split(line, delimiter)[0]
                # A remark's stray bracket must not swallow the cells after it.
                cell = whole if syntax.is_balanced(whole) else cell
            found = line.find(delimiter, line.find(cell) + len(cell))
            end = len(line) if found < 0 else found
        cells.append(cell.strip())
        if end >= len(line):
            return cells
        line = line[end + 1 :]


def _header(line: str, below: list[str]) -> tuple[str, list[str]] | None:
    for delimiter in [d for d in "\t;," if d in line] or [",", " "]:
        roles = [role_of(cell) for cell in _cells(line, delimiter)]
        known = [role for role in roles if role in _KNOWN]
        if not set(known) & set(_EXPRESSION):
            continue
        if len(known) > 1:
            return delimiter, roles
        # One known word may be a title, or the node of the row `magnetics,signal`.
        if any(_header(other, []) for other in below):
            return None
        if not any(roles[1:]):
            return "", roles
        if below and delimiter != " " and (roles[0] in _KNOWN or not roles[0]):
            return delimiter, roles
    return None


def _read_columns(
    signals: Signals, lines: list[tuple[int, str]], delimiter: str, roles: list[str]
) -> None:
    expression = next(role for role in _EXPRESSION if role in roles)
    tree = next((role for role in _TREE if role in roles), None)
    name = next((role for role in _NAME if role in roles and role != expression), None)
    for n, whole in lines:
        line = _uncommented(whole)
        if not delimiter:
            _read_line(signals, n, line.strip())
            continue
        if roles.count(expression) > 1 or (tree and roles.count(tree) > 1):
            raise signals.source.fault(n, "two columns above have the same header. Rename one")
        cells = _cells(line, delimiter)
        if delimiter != " " and len(cells) < len(roles) == len(_cells(whole, delimiter)):
            # The # is a cell's own text, as in `coil #3,lab,\b3`, unless it follows the signal.
            follows = len(cells) > roles.index(expression) and roles[len(cells) - 1] != name
            cells = cells if follows else _cells(whole, delimiter)
        if roles[-1] == expression and delimiter in " ;" and any(cells[len(roles) :]):
            # Spaces and semicolons are TDI's too.
            cells[len(roles) - 1 :] = [delimiter.join(cells[len(roles) - 1 :])]
        if any(cells[len(roles) :]):
            raise signals.source.fault(
                n,
                f"this row has {len(cells)} cells under a header of {len(roles)}. "
                "Put double quotes around a cell that holds the separator",
            )
        row: dict[str | None, str] = dict(zip(roles, cells, strict=False))
        if [role_of(cell) for cell in cells] == roles:
            signals.source.note(n, "ignored a repeated header")
        elif not row.get(expression):
            signals.source.note(n, f"ignored {shown(line.strip())}: its {expression} is empty")
        else:
            kind, own = row.get("type", ""), row.get(tree, "")
            if kind.lower() == PTDATA or (is_error(kind) and not own):
                own = kind
            signals.add(n, row[expression], own, row.get(name, ""))


def _read_line(signals: Signals, n: int, line: str) -> None:
    """Reads a line under no header: `expression`, `tree expression`, or several expressions."""
    if (error := ERROR_CELL.search(line)) and syntax.is_balanced(
        before := line[: error.start()].rstrip(" \"'")
    ):
        cell = error[0].strip(" \"'")
        if not set(before) & set("\\("):  # It may stand for the tree or for the expression.
            signals.add(n, cell)
            return
        signals.source.note(n, f"ignored the error cell {shown(cell)}")
        line = ERROR_CELL.sub("", line)
    cells = [line]
    for delimiter in "\t,;":
        split = _cells(line, delimiter)
        # `_x = \\ip; _x * 2` is one expression.
        if len(split) > 1 and (delimiter != ";" or TREE.fullmatch(split[0]) or not split[0]):
            cells = [cell for cell in split if cell]
            break
    else:
        cells = _cells(line, "\n")
        first_word, rest = tree_and_expression(cells[0])
        if first_word:
            cells = [first_word, *_cells(rest, "\n")]
    tree = cells.pop(0) if len(cells) > 1 and TREE.fullmatch(cells[0]) else ""
    if tree and len(cells) > 1 and delimiter == ";" and cells[0].startswith("_"):
        cells = ["; ".join(cells)]
    unsure = len(cells) > 1 and (tree or not all(set(cell) & set("\\(") for cell in cells))
    if tree and signals.tree and tree.lower() not in (signals.tree, PTDATA):
        unsure = unsure or bool(TREE.fullmatch(cells[0]))  # `ip,bt` may be two nodes
    if unsure:
        raise signals.source.fault(
            n, f"cannot tell the tree and the expression in {shown(line)}. {_HEAD_IT}"
        )
    for cell in cells:
        signals.add(n, cell, tree)
