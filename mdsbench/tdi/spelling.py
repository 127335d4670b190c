"""One spelling for the many ways to write a read, so that two programs' reads can be matched."""

import re
from functools import lru_cache
from typing import NamedTuple

import xxhash

from mdsbench.tdi import syntax

_PATH = re.compile(r"\\(?:(?P<tree>[\w$]+)::)?(?P<tag>[\w$]+)(?P<steps>.*)")
_SYNONYMS = {"units": "units_of"}
_ASPECTS = ("dim_of", "units_of", "units", "error_of", "raw_of")
_LONGEST = 2000


class Spelling(NamedTuple):
    outline: str
    """Stands for the text without its nodes."""
    nodes: tuple[str, ...]
    """Each is `tree.a.b`, `\\tag.a` or `\\tree::tag.a`, in lower case."""
    is_constant: bool


@lru_cache(maxsize=4096)
def spelling_of(text: str, tree: str) -> tuple[Spelling, str]:
    """The spelling of the whole signal that the text reads in this tree, and its subscript."""
    subscript = ""
    if len(text) <= _LONGEST:
        text, subscript = _plain(text)
    tokens = syntax.tokens_in(text)
    nodes = tuple(_node(each.word, tree) for each in tokens if each.kind == "node")
    is_constant = not nodes and all(each.kind != "function" for each in tokens)
    words = ("\\" if t.kind == "node" else t.text if t.kind == "string" else t.word for t in tokens)
    return Spelling(_digest(" ".join(words)), nodes, is_constant), subscript and _digest(subscript)


def is_tag(node: str) -> bool:
    return node.startswith("\\")


def names_of(node: str) -> list[str]:
    """The node, and what it may be called with less said: a subtree's path, or a bare tag."""
    if is_tag(node):
        return [node, "\\" + node.rpartition("::")[2].lstrip("\\")]
    steps = node.split(".")
    return [".".join(steps[first:]) for first in range(max(1, len(steps) - 1))]


def _plain(text: str) -> tuple[str, str]:
    """The text without data(), spare brackets and a subscript, and that subscript."""
    text = text.strip().rstrip("; ")
    if call := syntax.sole_call(text, ["data", *_ASPECTS]):
        subject, *others = call.arguments or [""]
        subject, subscript = _plain(subject)
        if call.name == "data":
            return subject, subscript
        arguments = [subject, *(others if others != ["0"] else [])]
        return f"{_SYNONYMS.get(call.name, call.name)}({','.join(arguments)})", subscript
    if text.startswith("(") and text.endswith(")") and syntax.is_balanced(text[1:-1]):
        return _plain(text[1:-1])
    code = syntax.masked(text)
    for at in (found.start() for found in re.finditer(r"(?<=[\w)])\s*\[", code)):
        subject, brackets = text[:at], text[at:].strip()
        is_last = brackets.endswith("]") and syntax.is_balanced(brackets[1:-1])
        if is_last and _is_one_operand(subject):
            return _plain(subject)[0], "".join(brackets.lower().split())
    return text, ""


def _is_one_operand(text: str) -> bool:
    inside = re.fullmatch(r"[\w$]*\((.*)\)", text, re.DOTALL)
    return syntax.is_balanced(inside[1]) if inside else len(syntax.tokens_in(text)) == 1


def _node(path: str, tree: str) -> str:
    """MDSplus finds a node whether a dot or a colon stands before it."""
    start, steps = tree, path
    if found := _PATH.fullmatch(path):
        start, steps = found["tree"] or tree, found["steps"]
        if found["tag"] != "top":
            start = path.removesuffix(steps)
    return ".".join([start, *re.findall(r"[^.:]+", steps)])


def _digest(text: str) -> str:
    return xxhash.xxh3_64_hexdigest(text.encode(errors="replace"))
