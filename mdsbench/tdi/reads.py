"""Decides whether a TDI expression only reads. Whatever is not known to be a read is refused.

TDI runs code in only a few ways, and each shows in the text: a call, `lib->routine()`, a loop, a
function's definition, an assignment to a name, or a variable that holds code. No function that is
allowed here compiles a string, so strings and `$` arguments stay data. What a node holds is the
tree's own affair.
"""

import functools
import re
from dataclasses import dataclass
from itertools import pairwise

from mdsbench.errors import MdsbenchError
from mdsbench.model.recording import ExpressionEffect
from mdsbench.tdi import syntax
from mdsbench.tdi.loops import CLOSE_ALL
from mdsbench.tdi.names import CONSTANTS, CONTEXT, NEVER, OUTPUTS, READS, STORES, VARYING, WRITERS
from mdsbench.tdi.requests import TREE_OPEN, read_only
from mdsbench.tdi.syntax import Call, Token

MOST_CHARACTERS = 32_000
"""A message states its text's length in 16 bits, so a far longer one would be read in part."""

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
_CONTEXTS = {
    "tree": r"(tree_?|java|mds)open|\bset\s+tree\b",
    "time": r"settimecontext",
    "default": r"set_?default|\bset\s+def",
}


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
    def opens_tree(self) -> bool:
        return TREE_OPEN in self.calls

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
        if is_never_allowed(name):
            raise MdsbenchError(
                f"allow-functions: {name} writes or runs code, so it is never allowed. Drop it"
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
    text = syntax.without_comments(text.rstrip("\0"))
    if not _is_plain(text):
        raise NotAReadError("is not TDI that can be classed")
    tokens = syntax.tokens_in(text)
    _check_keywords(tokens)
    calls = _checked_calls(text, allowed)
    _check_assignments(tokens, text)
    if (to_send := read_only(text)) is None:
        raise NotAReadError("opens a tree in a way that cannot be made read-only")
    return Expression(to_send, calls, *_variables(tokens, text))


def examine_signal(text: str, set_by_others: frozenset[str]) -> Expression:
    """Holds a listed signal to a replay's rules, except that it may call the site's functions.

    No signal may depend on another, such as on the variables `set_by_others`.
    """
    if why := harm(text):
        raise NotAReadError(why)
    expression = _examine_trusting(text, _WAITS)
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


def harm(text: str) -> str | None:
    """Why the text would plainly change a server, even if it is too broken to be examined."""
    if "->" in syntax.masked(text):
        return "calls a shared library"
    writers = (call for call in syntax.calls_in(text) if WRITERS.fullmatch(call.name))
    return next((f"calls {call.function.text}" for call in writers), None)


@functools.lru_cache(maxsize=4096)
def read_in(text: str) -> Expression | None:
    """The text as a read, if a site's own functions are taken to read. This is only for advice."""
    try:
        return _examine_trusting(text)
    except NotAReadError:
        return None


@functools.lru_cache(maxsize=1024)
def writes(text: str) -> bool:
    """Whether it stores data in a tree."""
    return any(STORES.fullmatch(call.name) for call in syntax.calls_in(text))


def effect_of(text: str) -> ExpressionEffect:
    if not (expression := read_in(text)):
        return ExpressionEffect.OTHER
    if expression.changes_context:
        return ExpressionEffect.SETS_CONTEXT
    return (
        ExpressionEffect.DEPENDS if expression.uses or expression.varies else ExpressionEffect.READS
    )


def variables_in(text: str) -> frozenset[str]:
    """Every variable that the text could touch. Strings count, since they may be run as code."""
    return frozenset(re.findall(r"(?<![\w$])(?:_|\$[\w$])[\w$]*", text.lower()))


def outputs_of(call: Call) -> list[str]:
    """The arguments that a stock read sets."""
    return call.arguments[OUTPUTS[call.name] :] if call.name in OUTPUTS else []


def contexts_in(text: str) -> set[str]:
    """Which of "tree", "time" and "default" (the node) the text could set. Strings count too."""
    return {name for name, pattern in _CONTEXTS.items() if re.search(pattern, text, re.IGNORECASE)}


def _examine_trusting(text: str, allowed: frozenset[str] = frozenset()) -> Expression:
    """As `examine`, with every function that we do not know taken for a read."""
    try:
        return examine(text, allowed)
    except UnknownFunctionError as unknown:
        return examine(text, allowed | frozenset(unknown.names))


def _is_plain(text: str) -> bool:
    """Whether every release of MDSplus would find its strings and words where we do."""
    code = syntax.masked(text)
    # `*/` ends a comment that held another, and a backslash may only start a tag.
    is_odd = re.search(r"[^ -~\t\r\n§]|\*/|\\(?![\w$])", code) or re.search(r"[\0§]|\\[\r\n]", text)
    return bool(code.strip()) and syntax.is_balanced(text) and not is_odd


def is_never_allowed(name: str) -> bool:
    return name not in READS and (name in NEVER or bool(WRITERS.fullmatch(name)))


def _check_keywords(tokens: list[Token]) -> None:
    if any(token.text == "->" for token in tokens):
        raise NotAReadError("calls a shared library")
    for token, following in pairwise(tokens):
        # A path may end in PUBLIC, but then no name follows it.
        last_word = re.split(r"[^\w$]", token.word)[-1]
        if last_word in _KEYWORDS and re.match(r"[\w$(]", following.text):
            raise NotAReadError(_KEYWORDS[last_word])


def _checked_calls(text: str, allowed: frozenset[str]) -> frozenset[str]:
    calls = syntax.calls_in(text)
    for call in calls:
        if call.name in _LOOPS:
            raise NotAReadError(_KEYWORDS["goto"])
        if call.name not in allowed and is_never_allowed(call.name):
            raise NotAReadError(f"calls {call.function.text}")
        if call.name in _MOST_ARGUMENTS and len(call.arguments) > _MOST_ARGUMENTS[call.name]:
            raise NotAReadError(f"has {call.function.text} set a variable on the server")
        # Such a function assigns to whatever it is given, and a text would define a function.
        if not all(re.fullmatch(r"_[\w$]*", each) for each in outputs_of(call)):
            raise NotAReadError(f"has {call.function.text} assign to what is not a variable")
    names = dict.fromkeys(call.name for call in calls)
    if unknown := [name for name in names if name not in READS and name not in allowed]:
        raise UnknownFunctionError(unknown)
    return frozenset(names)


def _check_assignments(tokens: list[Token], text: str) -> None:
    """TDI takes "name" = "text" for a definition: from then on, name() calls Python's text()."""
    target = None
    for token in tokens:
        if token.text == "=" and not (target and is_variable(target, text)):
            raise NotAReadError("assigns to something that is not a variable")
        if token.text not in _BEFORE_AN_EQUALS_SIGN:
            target = token


def _variables(tokens: list[Token], text: str) -> tuple[frozenset[str], frozenset[str]]:
    """The variables that are used before the expression has set them, and those that it sets."""
    uses: set[str] = set()
    sets: set[str] = set()
    unfinished: list[tuple[str, int]] = []  # Each assignment in hand, with its depth in brackets.
    depth = 0
    calls = syntax.calls_in(text)
    # The search for tags also reads its last argument.
    outputs = {each.lower() for call in calls for each in outputs_of(call)}
    cursors = {
        c.arguments[-1].lower() for c in calls if c.name == "treefindtagwild" and c.arguments
    }
    for token, following in zip(tokens, [*(each.text for each in tokens[1:]), ""], strict=True):
        word = token.word
        depth += (word in syntax.OPENING) - (word in syntax.CLOSING)
        while unfinished and unfinished[-1][1] + (word in (",", ";")) > depth:
            sets.add(unfinished.pop()[0])
        if not is_variable(token, text):
            continue
        if following == "=":
            unfinished.append((word, depth))
        elif word in outputs - cursors and _is_an_output(token, calls):
            sets.add(word)
        elif word not in sets:
            uses.add(word)
    sets |= {name for name, _ in unfinished} | outputs
    # An assignment may also change a variable that it uses, as in _n++, _n += 1 and _a[0] = 1.
    if re.search(r"\+\+|--|=", syntax.masked(text)):
        sets |= uses
    return frozenset(uses), frozenset(sets)


def _is_an_output(token: Token, calls: list[Call]) -> bool:
    places = (call.bounds[OUTPUTS[call.name] :] for call in calls if call.name in OUTPUTS)
    return any(bounds and bounds[0] < token.start < bounds[-1] for bounds in places)


def is_variable(token: Token, text: str) -> bool:
    if token.kind != "variable" or syntax.is_in_a_path(token, text):
        return False
    return token.word not in CONSTANTS and not re.fullmatch(r"\$\d*", token.text)
