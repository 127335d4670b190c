"""Decides whether a TDI expression only reads. Whatever is not known to be a read is refused.

TDI runs code in only a few ways, and each shows in the text: a call, `lib->routine()`, a loop, a
function's definition, an assignment to a name, or a variable that holds code. No function that is
allowed here compiles a string, so strings and `$` arguments stay data. What a node holds is the
tree's own affair.
"""

import functools
import re
from dataclasses import dataclass

from mdsbench.errors import MdsbenchError
from mdsbench.inputs import tdi
from mdsbench.inputs.tdi_names import CONSTANTS, CONTEXT, NEVER, READS, VARYING

MOST_CHARACTERS = 32_000
"""A message states its text's length in 16 bits, so a far longer one would be read in part."""
CLOSE_ALL = "_i=0;WHILE(IAND(TreeClose(),1)) _i++;_i"
"""What closeAllTrees sends. It is the one loop that is known to end."""

_TOKEN = re.compile(r"[\w$]+|->|[=!<>]=|\S")
_BRACKETS = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
_KEYWORDS = {
    "public": "uses a public variable, which other users may share",
    "fun": "defines a function",
    "goto": "has a loop, which may never end",
}
_WAITS = frozenset(["wait"])
_LOOPS = ("while", "for")
_BEFORE_AN_EQUALS_SIGN = frozenset("+-*/%^&|")
# A fourth argument sets a variable for the server's whole process, and the others assign to theirs.
_MOST_ARGUMENTS = {"settimecontext": 3, "getsegmentlimits": 2, "getsegmentinfo": 2}


class NotAReadError(Exception):
    """An expression is not a plain read. The error's text says why, as in "calls spawn"."""


class UnknownFunctionError(NotAReadError):
    """The expression would be a read if the user vouched for these functions."""

    def __init__(self, names: list[str]) -> None:
        super().__init__(f"calls {', '.join(names)}, which may do anything")
        self.names = names


@dataclass(frozen=True)
class Expression:
    """An expression that only reads."""

    text: str
    """What to send: it has no comments, and opens any tree read-only."""
    calls: frozenset[str]
    uses: frozenset[str]
    """The variables that it needs from earlier requests. All names here are in lower case."""
    sets: frozenset[str]

    @property
    def changes_context(self) -> bool:
        """Whether it changes what later requests mean: the tree, default node or time range."""
        return not self.calls.isdisjoint(CONTEXT)

    @property
    def varies(self) -> bool:
        """Whether its value may differ between two readings of the same data."""
        return not self.calls.isdisjoint(VARYING)

    @property
    def calls_own_function(self) -> bool:
        return not self.calls <= READS


def function_names(text: str) -> frozenset[str]:
    """The site's own functions that the user vouches for, from a comma list."""
    names = frozenset(filter(None, (name.strip().lower() for name in text.split(","))))
    for name in sorted(names):
        if not re.fullmatch(r"[a-z][\w$]*", name, re.ASCII):
            raise MdsbenchError(f"allow-functions: {name!r} is no function's name. Write a,b,c")
        if _is_never_allowed(name):
            raise MdsbenchError(
                f"allow-functions: {name} writes or runs code, so it is never replayed. Drop it"
            )
    return names - READS


@functools.lru_cache(maxsize=4096)
def examine(text: str, allowed: frozenset[str] = frozenset()) -> Expression:
    """Raises `NotAReadError` unless the text only reads. `allowed` has the site's own functions."""
    if text == CLOSE_ALL:
        return Expression(text, frozenset(["treeclose"]), frozenset(), frozenset())
    if len(text) > MOST_CHARACTERS:
        raise NotAReadError(f"is longer than {MOST_CHARACTERS:,} characters")
    # Releases differ on where a comment ends. With none left, the server sees what we judged.
    text = tdi.without_comments(text.rstrip("\0"))
    code = tdi.masked(text)
    is_plain = re.fullmatch(r"[ -~\t\r\n§]*", code) and not re.search(r"[\0§]|\\[\r\n]", text)
    is_plain = is_plain and "*/" not in code  # It ends a comment that held another.
    if not (is_plain and code.strip() and tdi.is_balanced(text)) or re.search(r"\\(?![\w$])", code):
        raise NotAReadError("is not TDI that can be classed")
    tokens = list(_TOKEN.finditer(code))
    calls = _checked_calls(tokens, allowed)
    _check_assignments(tokens)
    return Expression(_read_only(text, tokens), calls, *_variables(tokens))


def examine_signal(text: str, set_by_others: frozenset[str]) -> Expression:
    """Holds a listed signal to a replay's rules, except that it may call the site's functions.

    No signal may depend on another, such as on the variables `set_by_others`.
    """
    if why := tdi.harm(text):
        raise NotAReadError(why)
    try:
        expression = examine(text, _WAITS)
    except UnknownFunctionError as unknown:
        expression = examine(text, _WAITS | frozenset(unknown.names))
    # A site's function may set the variables that it is given.
    if (
        unset := expression.uses & set_by_others
        if expression.calls_own_function
        else expression.uses
    ):
        raise NotAReadError(
            f"uses {min(unset)} without setting it, and so depends on other signals"
        )
    return expression


def sets_time_context(text: str) -> bool:
    return bool(re.search(r"\bsettimecontext\s*\(", tdi.masked(text), re.IGNORECASE))


def variables_in(text: str) -> frozenset[str]:
    """Every variable that any expression could touch. A function may be given one's name."""
    return frozenset(re.findall(r"(?<![\w$])[_$][\w$]+", text.lower()))


def _is_never_allowed(name: str) -> bool:
    return name not in READS and (name in NEVER or bool(tdi.harm(f"{name}()")))


def _checked_calls(tokens: list[re.Match[str]], allowed: frozenset[str]) -> frozenset[str]:
    words = [token[0].lower() for token in tokens]
    calls: dict[str, None] = {}
    for place, (word, following) in enumerate(zip(words, [*words[1:], ""], strict=True)):
        if word == "->":
            raise NotAReadError("calls a shared library")
        # A node may be named PUBLIC, but then no name follows it.
        if word in _KEYWORDS and re.match(r"[\w$(]", following):
            raise NotAReadError(_KEYWORDS[word])
        if following != "(" or not re.match(r"[\w$]", word):
            continue
        if word in _LOOPS:
            raise NotAReadError(_KEYWORDS["goto"])
        if word not in allowed and _is_never_allowed(word):
            raise NotAReadError(f"calls {tokens[place][0]}")
        if word in _MOST_ARGUMENTS and len(_ends(tokens, place + 1)) > _MOST_ARGUMENTS[word]:
            raise NotAReadError(f"has {tokens[place][0]} set a variable on the server")
        calls[word] = None
    if unknown := [name for name in calls if name not in READS and name not in allowed]:
        raise UnknownFunctionError(unknown)
    return frozenset(calls)


def _check_assignments(tokens: list[re.Match[str]]) -> None:
    """TDI takes "name" = "text" for a definition: from then on, name() calls Python's text()."""
    target = None
    for token in tokens:
        if token[0] == "=" and not (target and _is_variable(target)):
            raise NotAReadError("assigns to something that is not a variable")
        if token[0] not in _BEFORE_AN_EQUALS_SIGN:
            target = token


def _ends(tokens: list[re.Match[str]], opening: int) -> list[int]:
    """Where in the text each argument ends, of the call whose bracket is token `opening`."""
    ends, depth = [], 0
    for place in range(opening, len(tokens)):
        token = tokens[place]
        depth += _BRACKETS.get(token[0], 0)
        if depth == 0 or (depth == 1 and token[0] == ","):
            ends.append(token.start())
        if depth == 0:
            break
    return ends


def _read_only(text: str, tokens: list[re.Match[str]]) -> str:
    """The text with a third argument in each TreeOpen, which asks for a read-only tree."""
    insertions = []
    for place, token in enumerate(tokens[:-1]):
        if token[0].lower() == "treeopen" and tokens[place + 1][0] == "(":
            ends = _ends(tokens, place + 1)
            if len(ends) == 2:
                insertions.append(ends[1])
            elif len(ends) != 3 or text[ends[1] + 1 : ends[2]].strip() != "1":
                raise NotAReadError("opens a tree in a way that cannot be made read-only")
    for at in sorted(insertions, reverse=True):
        text = f"{text[:at]},1{text[at:]}"
    return text


def _variables(tokens: list[re.Match[str]]) -> tuple[frozenset[str], frozenset[str]]:
    """The variables that are used before the expression has set them, and those that it sets."""
    uses: set[str] = set()
    sets: set[str] = set()
    unfinished: list[tuple[str, int]] = []  # Each assignment in hand, with its depth in brackets.
    depth = 0
    for token, following in zip(tokens, [*(each[0] for each in tokens[1:]), ""], strict=True):
        word = token[0].lower()
        depth += _BRACKETS.get(word, 0)
        while unfinished and unfinished[-1][1] + (word in (",", ";")) > depth:
            sets.add(unfinished.pop()[0])
        if not _is_variable(token) or following == "(":
            continue
        if following == "=":
            unfinished.append((word, depth))
        elif word not in sets:
            uses.add(word)
    sets |= {name for name, _ in unfinished}
    # An assignment may also change a variable that it uses, as in _n++, _n += 1 and _a[0] = 1.
    if re.search(r"\+\+|--|=", tokens[0].string):
        sets |= uses
    return frozenset(uses), frozenset(sets)


def _is_variable(token: re.Match[str]) -> bool:
    word, before = token[0].lower(), token.string[max(0, token.start() - 2) : token.start()]
    if before.endswith(("\\", ":", ".")) and before != "..":  # It is part of a node's path.
        return False
    return word[0] in "_$" and word not in CONSTANTS and not re.fullmatch(r"\$\d*", word)
