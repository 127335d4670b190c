"""Signals in the configuration files of MDSplus's own scopes, jScope and dwscope.

Both write lines of `Scope.plot_ROW_COLUMN.KEY: VALUE`, and keep the values that all plots share
under `Scope.global_1_1`. Neither escapes a backslash, and both write a line break as `|||`.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple

from mdsbench.inputs.shot_numbers import Shots
from mdsbench.inputs.signal_entries import Signals
from mdsbench.inputs.source import Source, shown
from mdsbench.tdi import syntax

_LINE = re.compile(r"Scope\.([\w.]+)\s*[:=]?\s*(.*)", re.ASCII)
_PLOT = re.compile(r"(plot_([0-9]{1,4})_([0-9]{1,4}))\.(\w+)")
_ANY_PLOT = re.compile(r"^[ \t]*Scope\.(?:plot|global)_[0-9]+_[0-9]+\.", re.M)
_CURVE = re.compile(r"y_expr_([0-9]{1,4})")
_PLAIN_SHOTS = re.compile(r"\[?\s*[1-9][0-9]{0,8}(?:\s*,\s*[1-9][0-9]{0,8})*\s*\]?")
_MAKES_NUMBERS = re.compile(
    r"(?:build|make)_\w+|zero|ramp|array|replicate|spread|data|d?float|dble|sin|cos|exp|sqrt", re.I
)
_GLOBAL_BITS = {"experiment": 7, "shot": 8, "default_node": 9, "y": 11}
"""The bit of a plot's `global_defaults` that makes it take the shared value of each key."""


class _Value(NamedTuple):
    line: int
    text: str


_ABSENT = _Value(0, "")


@dataclass(frozen=True)
class _Plot:
    name: str
    values: dict[str, _Value]
    """The whole file's values, by their keys without `Scope.`."""

    def own(self, key: str) -> _Value:
        return self.values.get(f"{self.name}.{key}", _ABSENT)

    def in_effect(self, key: str) -> _Value:
        """The plot's own value, unless it has none or asks for the shared one."""
        own, shared = self.own(key), self.values.get(f"global_1_1.{key}", _ABSENT)
        flags = _number(self.own("global_defaults")) or 0
        asks_for_shared = flags & (1 << _GLOBAL_BITS[key])
        return shared if shared.text and (asks_for_shared or not own.text) else own


def is_scope_file(source: Source) -> bool:
    if not source.is_file:
        return False
    return source.name.lower().endswith(".jscp") or bool(_ANY_PLOT.search(source.text))


def read_scope(signals: Signals, shots: Shots) -> None:
    """Adds the y expression of every curve, and the shots if the file gives them as numbers."""
    source = signals.source
    values = _values(source)
    shown_shots: dict[str, _Value] = {}
    for plot, key in _curves(source, values):
        line, text = plot.in_effect("y") if key == "y" else plot.own(key)
        if not text:
            continue
        if _is_constant(text):
            source.note(line, f"left out {shown(text)}: it is a constant, and reads no data")
            continue
        default_node = plot.in_effect("default_node").text
        if key != "y" and default_node[:1].isalpha():
            default_node = "\\" + default_node  # jScope takes it for a tag, and dwscope for a path.
        with source.leaving_out(f"{plot.name}.{key}"):
            signals.add(line, syntax.under(default_node, text), plot.in_effect("experiment").text)
            shot = plot.in_effect("shot")
            shown_shots[shot.text] = shot
    if all(map(_PLAIN_SHOTS.fullmatch, shown_shots)):
        lines = {n: line for line, text in shown_shots.values() for n in re.findall(r"\d+", text)}
        for number, line in lines.items():
            shots.add(line, number)
    _note_what_is_unused(source, values)


def _is_constant(text: str) -> bool:
    """Whether a curve names no node, and calls nothing that could read one, as a limit line."""
    calls = [call.name for call in syntax.calls_in(text)]
    return not ("\\" in text or syntax.nodes_in(text)) and all(map(_MAKES_NUMBERS.fullmatch, calls))


def _values(source: Source) -> dict[str, _Value]:
    """As in the scopes, the last line with a key counts, and an empty value is none."""
    values: dict[str, _Value] = {}
    for number, line in enumerate(map(str.strip, source.text.split("\n")), 1):
        if match := _LINE.fullmatch(line):
            text = " ".join(part.strip() for part in match[2].split("|||")).strip()
            old = values.get(match[1], _ABSENT)
            if old.text not in ("", text) and re.search(r"\.y(_expr_\d+)?$", match[1]):
                source.note(old.line, f"left out {shown(old.text)}: line {number} replaces it")
            values[match[1]] = _Value(number, text)
        elif line and not line.startswith(("#", "!")):
            source.note(number, f"ignored {shown(line)}: it is no setting of a scope", urgent=True)
    return values


def _curves(source: Source, values: dict[str, _Value]) -> list[tuple[_Plot, str]]:
    """Each curve that the scope would draw: its plot, and the key of its y expression."""
    curves: dict[tuple[str, str], None] = {}
    columns = _number(values.get("columns", _ABSENT))
    for whole_key, value in values.items():
        if not (match := _PLOT.fullmatch(whole_key)):
            continue
        name, row, column, key = match[1], int(match[2]), int(match[3]), match[4]
        rows = _number(values.get(f"rows_in_column_{column}", _ABSENT))
        count = _number(_Plot(name, values).own("num_expr"))
        curve = _CURVE.fullmatch(key)
        is_hidden = _exceeds(column, columns) or _exceeds(row, rows)
        if is_hidden or (curve and _exceeds(int(curve[1]), count)):
            if curve or key == "y":
                source.note(value.line, f"left out {shown(value.text)}: the scope does not draw it")
        elif curve:
            curves[name, key] = None
        elif f"{name}.y_expr_1" not in values:
            curves[name, "y"] = (
                None  # A plot of dwscope has one curve, which may be the shared one.
            )
    return [(_Plot(name, values), key) for name, key in curves]


def _note_what_is_unused(source: Source, values: dict[str, _Value]) -> None:
    server = values.get("data_server_argument", _ABSENT)
    if server.text:
        source.note(server.line, f"ignored the server {shown(server.text)}: only --server counts")
    if any(value.text and re.search(r"\.x(_expr_\d+)?$", key) for key, value in values.items()):
        source.note(0, "only y expressions are read. `--include time` adds their time bases")


def _number(value: _Value) -> int | None:
    return int(value.text) if re.fullmatch(r"-?[0-9]{1,10}", value.text) else None


def _exceeds(number: int, limit: int | None) -> bool:
    return limit is not None and number > limit
