"""Signals in a machine mapping of OMAS, with those of the mappings that it includes."""

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from mdsbench.inputs.signal_entries import Signals
from mdsbench.inputs.signal_yaml import expression_key, read_definitions
from mdsbench.inputs.source import Source, names_a_file, shown
from mdsbench.inputs.yaml_nodes import Node, load

MOST_INCLUDES = 50
_SETTINGS = ("__include__", "__options__", "__cocos_rules__", "__mdsserver__")
_NOT_TDI = ("PYTHON", "eval2TDI", "EVAL", "ENVIRON", "VALUE")
"""The keys of the entries that OMAS works out for itself."""
_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{(\w+)(!r)?\}")


def is_omas_mapping(document: Node) -> bool:
    return any(key.text in _SETTINGS or _is_not_tdi(entry) for key, entry in document.pairs())


def read_omas_mapping(signals: Signals, document: Node) -> None:
    top, mapping = signals.source, _Mapping()
    mapping.merge(top, document, [])
    others = [name for name, (_, _, entry) in mapping.entries.items() if _is_not_tdi(entry)]
    if others:
        what = "the entry" if len(others) == 1 else f"{len(others)} entries such as"
        why = "OMAS gets that from Python or a constant, not from TDI"
        top.note(0, f"left out {what} {shown(others[0])}: {why}", urgent=True)
    for source, key, entry in mapping.entries.values():
        if not _is_not_tdi(entry):
            signals.source = source  # Notes point into the file that holds the entry.
            with source.leaving_out(key.text):
                read_definitions(signals, Node(key.line, "map", "", [key, mapping.filled(entry)]))
    signals.source = top


def _is_not_tdi(entry: Node) -> bool:
    return any(key.text in _NOT_TDI for key, _ in entry.pairs()) and not expression_key(entry)


@dataclass
class _Mapping:
    entries: dict[str, tuple[Source, Node, Node]] = field(default_factory=dict)
    """Each entry's file, key and value, by its name."""
    options: dict[str, str] = field(default_factory=dict)
    includes: int = 0

    def merge(self, source: Source, document: Node, including: list[str]) -> None:
        """As in OMAS, a later include overrides an earlier one, and the file itself both."""
        including = [*including, os.path.realpath(source.path)]
        for line, path in _included_files(source, document):
            if os.path.realpath(path) in including:
                continue  # A cycle adds nothing, since that file is being read already.
            self.includes += 1
            if self.includes > MOST_INCLUDES:
                raise source.fault(line, f"more than {MOST_INCLUDES} includes. Use fewer")
            included = source.included(path)
            for each in load(included):
                if each.kind != "map":
                    raise included.fault(each.line, "this is no mapping of OMAS. Check the file")
                self.merge(included, each, including)
        for key, value in document.pairs():
            if key.text == "__options__":
                self.options |= {name.text: option.text for name, option in value.pairs()}
            elif key.text not in _SETTINGS:
                self._put(source, key, value)

    def _put(self, source: Source, key: Node, entry: Node) -> None:
        if key.text in self.entries:
            old_source, old_key, old = self.entries[key.text]
            if expression_key(old) and (old_source.name, old) != (source.name, entry):
                why = f"{source.name} defines it again in line {key.line}"
                old_source.note(old_key.line, f"dropped {shown(key.text)}: {why}")
        self.entries[key.text] = (source, key, entry)

    def filled(self, node: Node) -> Node:
        """The node with the options in its `{placeholders}`."""

        def value(match: re.Match[str]) -> str:
            if not match[1]:
                return match[0][0]
            if not (option := self.options.get(match[1])):
                return f"{{{match[1]}}}"
            return f'"{option}"' if match[2] else option

        text = _PLACEHOLDER.sub(value, node.text)
        return replace(node, text=text, children=list(map(self.filled, node.children)))


def _included_files(source: Source, document: Node) -> list[tuple[int, Path]]:
    if not document.get("__include__"):
        # OMAS then includes _common. Its own holds no TDI, so nothing is lost without it.
        common = source.path.with_name("_common.json")
        return [(0, common)] if names_a_file(str(common)) else []
    names = document.get("__include__")[-1].items()
    files = [(name.line, source.path.parent / f"{name.text}.json") for name in names]
    for line, path in files:
        if not names_a_file(str(path)):
            raise source.fault(
                line,
                f"it includes {shown(path.name)}, which is not in {path.parent.absolute()}. "
                "Copy that file there, or take it out of `__include__`",
            )
    return files
