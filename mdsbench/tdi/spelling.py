"""One spelling for the many ways to write a read, so that two programs' reads can be matched."""

import re
from functools import lru_cache
from typing import NamedTuple

import xxhash

from mdsbench.tdi import ranges, syntax

_PATH = re.compile(r"\\(?:(?P<tree>[\w$]+)::)?(?P<tag>[\w$]+)(?P<steps>.*)")
_SYNONYMS = {"units": "units_of"}
_ASPECTS = ("dim_of", "units_of", "units", "error_of", "raw_of")
_PIECES = ("getsegment", "getnumsegments", "getsegmentlimits")
SIZES = ("size", "shape", "rank", "ndims", "lbound", "ubound", "esize", "eshape", "sizeof")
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
    spelling = Spelling(_digest(" ".join(words)), nodes, is_constant)
    # A range is written as its Span is, in brackets, so that a time context can be matched to it.
    span = ranges.range_in(f"x{subscript}")[1]
    return spelling, f"[{span}]" if span else subscript and _digest(subscript)


@lru_cache(maxsize=4096)
def sources_of(text: str, tree: str) -> tuple[Spelling, ...]:
    """Other reads from which a program can work this one out, as X is for size(X)."""
    text = _plain(text)[0] if len(text) <= _LONGEST else ""
    outer = syntax.sole_call(text, _ASPECTS)
    inner = outer.arguments[0] if outer and outer.arguments else text
    if not ((call := syntax.sole_call(inner, _PIECES + SIZES)) and call.arguments):
        return ()
    whole = call.arguments[0]
    texts = [text.replace(inner, whole, 1)] + [f'getnci({whole},"length")'] * (call.name in SIZES)
    return tuple(spelling_of(each, tree)[0] for each in texts)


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
    if text.startswith("[") and text.endswith("]") and syntax.is_balanced(text[1:-1]):
        # A list of some elements of one array, such as its two ends, is a part of that array.
        subjects, subscripts = zip(*map(_plain, syntax.split(text[1:-1], ",")), strict=True)
        if len(set(subjects)) == 1 and all(subscripts):
            return subjects[0], "".join(subscripts)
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
