"""Node paths with wildcards, as getnci takes them, and how they differ from arithmetic."""

import re
from typing import NamedTuple

EVERY_NODE = "***"
SEARCHES = {EVERY_NODE: ".:", "...": ".", ":::": ":"}
"""Each reaches any depth, along these marks."""

_NAME = r"(?:[\w?%]|\*(?!\*\*))++"
_STEP = re.compile(rf"\*\*\*|\.\.\.|:::|[.:~]?{_NAME}|[.:](?=\*\*\*)", re.ASCII)
_PATH = re.compile(
    rf"(?:\\(?:(?P<tree>{_NAME})::(?!:))?(?P<tag>{_NAME})|(?![\d_]|\.\d))"
    rf"(?P<steps>(?:{_STEP.pattern})*+)",
    re.ASCII,
)
_OPERATOR = re.compile(r"\*\*?|[%?]")
_NODE = re.compile(r"(?:\\\w+(?:::\w+)?|[.:]?[A-Za-z]\w*)(?:[.:]\w+)*", re.ASCII)
_OTHER_OPERAND = re.compile(r"(?:\.?\d|_)[\w.:]*", re.ASCII)


class Wildcard(NamedTuple):
    tree: str
    tag: str
    """The path starts at the nodes with this tag, in this tree or in any."""
    steps: list[str]
    """Each is one of `SEARCHES`, or a mark and a name. The mark ~ stands for either."""
    operands: list[str] | None
    """The nodes that it needs if it is arithmetic, as A*B is. It is None if it cannot be."""


def wildcard_in(text: str) -> Wildcard | None:
    """None unless the whole text can be read as a path with a wildcard."""
    parts = _PATH.fullmatch(text.upper())
    if not (parts and re.search(r"[*%?]|\.\.\.|:::", text)):
        return None
    steps = [each for each in _STEP.findall(parts["steps"]) if each not in (".", ":")]
    steps = [each if each in SEARCHES or each[0] in ".:~" else f":{each}" for each in steps]
    words = _OPERATOR.split(text)
    nodes = list(filter(_NODE.fullmatch, words))
    is_tdi = all(each in nodes or _OTHER_OPERAND.fullmatch(each) for each in words)
    is_tdi &= "?" not in text.rpartition(":")[2]  # A choice is written A?B:C.
    return Wildcard(parts["tree"] or "", parts["tag"] or "TOP", steps, nodes if is_tdi else None)
