"""YAML as text with line numbers. Nothing is constructed, so `on` and `010` stay as typed."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from mdsbench.inputs.source import Source, shown

MOST_VALUES = 1_500_000
MOST_DEPTH = 20
_SURROGATES = re.compile(r"(?<!\\)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}", re.I)
"""How JSON escapes a character such as an emoji. YAML lacks this form."""
_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "seq", "map", "null")}


@dataclass(slots=True)
class Node:
    line: int
    kind: str  # "text", "escaped", "list" or "map"
    text: str = ""
    children: list["Node"] = field(default_factory=list)  # a map's keys and values alternate
    size: int = 1  # with aliases expanded
    depth: int = 1

    def items(self) -> list["Node"]:
        """A list's items. One value may stand for a list of one."""
        if self.kind == "list":
            return self.children
        return [self] if self.kind == "map" or self.text else []

    def pairs(self) -> Iterator[tuple["Node", "Node"]]:
        """A map's entries, repeats included, with `<<` merged in."""
        own = list(zip(self.children[::2], self.children[1::2], strict=False))
        if self.kind != "map":
            return
        seen = {key.text for key, _ in own}
        for key, value in own:
            if key.text != "<<":
                yield key, value
                continue
            for base in value.items():
                merged = [pair for pair in base.pairs() if pair[0].text not in seen]
                seen |= {name.text for name, _ in merged}
                yield from merged

    def get(self, name: str) -> list["Node"]:
        return [value for key, value in self.pairs() if key.text.lower() == name]


def load(source: Source) -> list[Node]:
    """The file's documents."""
    import yaml

    text = _SURROGATES.sub(lambda pair: json.loads(f'"{pair[0].lower()}"'), source.text)
    try:
        loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
        return _build(source, yaml.parse(text, Loader=loader))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error).split("\n")[0]
        remedy = "Check the indentation, and put expressions in single quotes"
        raise source.fault(mark.line + 1 if mark else 0, f"not YAML: {problem}. {remedy}") from None


def _build(source: Source, events: Iterator[Any]) -> list[Node]:
    stack: list[tuple[Node, str | None]] = [(Node(0, "list"), None)]
    anchors: dict[str, Node] = {}
    total = 0
    for event in events:
        kind, line = type(event).__name__, event.start_mark.line + 1
        anchor = None
        if (tag := getattr(event, "tag", None)) and tag not in _TAGS:
            raise source.fault(line, f"the YAML tag {shown(tag)} is not read. Write plain values")
        if kind == "ScalarEvent":
            empty = not event.style and event.value in ("~", "null")
            node, anchor = Node(line, "text", "" if empty else event.value), event.anchor
            if event.style == '"' and not node.text.isprintable():
                node.kind = "escaped"  # "\top" has become a tab and "op"
            total += 1
        elif kind in ("SequenceStartEvent", "MappingStartEvent"):
            stack.append((Node(line, "list" if kind[0] == "S" else "map"), event.anchor))
            if len(stack) > MOST_DEPTH:
                raise source.fault(line, f"nested over {MOST_DEPTH} deep. Is it the right file?")
            continue
        elif kind in ("SequenceEndEvent", "MappingEndEvent"):
            node, anchor = stack.pop()
            total += 1
        elif kind == "AliasEvent":
            if event.anchor not in anchors:
                raise source.fault(
                    line, f"*{event.anchor} is not defined above. Define or quote it"
                )
            node = anchors[event.anchor]
            total += node.size
        else:
            continue
        if total > MOST_VALUES or node.depth > MOST_DEPTH:
            raise source.fault(
                line,
                f"over {MOST_VALUES:,} values or {MOST_DEPTH} levels, with aliases expanded. "
                "Use a plain list",
            )
        if anchor:
            anchors[anchor] = node
        parent = stack[-1][0]
        parent.children.append(node)
        parent.size += node.size
        parent.depth = max(parent.depth, node.depth + 1)
    return stack[0][0].children
