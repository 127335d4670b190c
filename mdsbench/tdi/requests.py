"""What a request is, such as an open of which shot, and its shape without what it quotes."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mdsbench.model.recording import Argument, RequestKind, Shot
from mdsbench.tdi import syntax
from mdsbench.tdi.loops import CLOSE_ALL
from mdsbench.tdi.names import STORES
from mdsbench.tdi.syntax import Call, Token

TREE_OPEN = "treeopen"

_KINDS = {
    TREE_OPEN: RequestKind.OPEN,
    "treeclose": RequestKind.CLOSE,
    "getmanyexecute": RequestKind.GET_MANY,
}
_GIVE_A_STATUS = (TREE_OPEN, "treeopenedit", "treeopennew", "treeclose", "treesetdefault")
_BEFORE_THE_LAST_CALL = re.compile(r"^(_[\w$]*\s*=\s*)?(treeshr->)?", re.IGNORECASE)
_ASPECTS = ("data", "dim_of", "units_of", "units", "error_of", "raw_of")
_LONGEST_SUBJECT = 1000
_PLACEHOLDER = re.compile(r"\$([1-9][0-9]?)?")
_LITERAL = re.compile(r""""[^"]*"|'[^']*'|-?[0-9]{1,10}""")
_LIST_OF_LITERALS = re.compile(r"\[[-?, ]*+\]")
_NAME = re.compile(r"[\w$]+", re.ASCII)
_CALLING = re.compile(r"\s*\(|->")
_HOLDS_A_NUMBER = re.compile(r"^\d|[.:][\d$]")
_FIRST_CALL = re.compile(r"\s*([A-Za-z]\w*(?:->\w+)?)\(", re.ASCII)


class Command(NamedTuple):
    """A request that is nothing but one open, close or getMany."""

    kind: RequestKind
    operands: list[str | None]
    """Each is a string, a whole number or a `$`, as written. It is None if it is computed."""

    @property
    def is_plain_open(self) -> bool:
        """Whether it does nothing but open the shot that it names."""
        return self.kind is RequestKind.OPEN and len(self.operands) in (2, 3) and all(self.operands)

    def shot(self, arguments: Sequence[Argument]) -> Shot | None:
        """The tree and the shot may each be written out, or be an argument."""
        found: list[object] = []
        unnumbered = iter(arguments)
        for word in self.operands[:2]:
            if word is None:
                return None
            if word == "$":
                found.append(next(unnumbered, None))
            elif word.startswith("$"):
                found += arguments[int(word[1:]) - 1 :][:1]
            else:
                found.append(word[1:-1].removesuffix("\\0") if word[0] in "\"'" else int(word))
        match found:
            case [str() as tree, int() | np.integer() as number]:
                return Shot(tree.strip("\0 ").lower(), int(number))
            case [str() as tree, np.floating() as number] if number.is_integer():  # as from MATLAB
                return Shot(tree.strip("\0 ").lower(), int(number))
        return None


@lru_cache(maxsize=4096)
def command_in(text: str) -> Command | None:
    """The open, close or getMany that the text is, once any library's wrapper is off."""
    if text[:9].lower() == "treeshr->":
        text = text[9:]
    call = syntax.sole_call(text.rstrip(" ;"), _KINDS)
    # With statements or nested calls in it, it is an expression like any other.
    if not call or any(";" in each or each.count("(") > 1 for each in call.arguments):
        return None
    return Command(_KINDS[call.name], [_plain_operand(each) for each in call.arguments])


def _plain_operand(text: str) -> str | None:
    if passing := syntax.sole_call(text, ("ref", "val")):
        text = ",".join(passing.arguments)
    return text if _LITERAL.fullmatch(text) or _PLACEHOLDER.fullmatch(text) else None


@lru_cache(maxsize=4096)
def gives_a_status(text: str) -> bool:
    """Whether its value is the status of its last statement, such as a write. keep.c agrees."""
    last = [each for each in ["", *syntax.split(text, ";")] if each][-1:]
    call = syntax.whole_call(_BEFORE_THE_LAST_CALL.sub("", "".join(last)))
    return bool(call and (call.name in _GIVE_A_STATUS or STORES.fullmatch(call.name)))


def closes_all_trees(text: str) -> bool:
    return text.lower() in (CLOSE_ALL.lower(), CLOSE_ALL.lower().replace(" ", ""))


def read_only(text: str) -> str | None:
    """The text with a third argument in each TreeOpen, which asks for a read-only tree.

    It is None if a TreeOpen may ask for more.
    """
    opens = [call for call in syntax.calls_in(text) if call.name == TREE_OPEN]
    if any(len(call.arguments) != 2 and call.arguments[2:] != ["1"] for call in opens):
        return None
    for end in sorted((call.bounds[2] for call in opens if len(call.arguments) == 2), reverse=True):
        text = f"{text[:end]},1{text[end:]}"
    return text


def sets_time_context(text: str) -> bool:
    return any(call.name == "settimecontext" for call in syntax.calls_in(text))


def without_usual_resampling(
    text: str, arguments: tuple[Argument, ...]
) -> tuple[str, tuple[Argument, ...]]:
    """A SetTimeContext without its fourth argument, if that only asks for averaging.

    That argument sets the mode for all the users of a server process, so it is never sent. A server
    averages unasked, and the answers' sizes show if it did not.
    """
    call = syntax.sole_call(text.lstrip().rstrip(" ;"), ["settimecontext"])
    if not call or len(call.arguments) != 4 or re.search("[(),;]", "".join(call.arguments)):
        return text, arguments
    mode, shorter = call.arguments[3].lower(), f"{call.source[: call.bounds[3]]})"
    if mode in ('"average"', "'average'"):
        return shorter, arguments
    is_average = arguments and isinstance(arguments[-1], str) and arguments[-1].lower() == "average"
    return (shorter, arguments[:-1]) if mode in ("$", "$4") and is_average else (text, arguments)


def subject_of(text: str) -> str:
    """The X of dim_of(X) and its like, or else the expression itself."""
    while len(text) <= _LONGEST_SUBJECT and (call := syntax.sole_call(text, _ASPECTS)):
        if not _asks_about_one(call):
            break
        text = call.arguments[0]
    return text


def _asks_about_one(call: Call) -> bool:
    """Whether it has one argument, or one and a dimension's number."""
    subject, *others = call.arguments or [""]
    return bool(subject) and len(others) <= 1 and all(map(str.isdigit, others))


def with_arguments(text: str, literals: Sequence[str]) -> str:
    """The text with a literal in place of each `$`, `$1` and so on."""
    unnumbered = iter(literals)
    filled = {
        token: next(iter(literals[int(found[1]) - 1 :]) if found[1] else unnumbered, "")
        for token in syntax.tokens_in(text)
        if (found := _PLACEHOLDER.fullmatch(token.text))
    }
    return syntax.replaced(text, filled)


@lru_cache(maxsize=4096)
def without_literals(text: str) -> str:
    """The text with `?` for each string and number, which like requests have in common."""
    tokens = syntax.tokens_in(text)
    # A text that was cut short may end inside a string.
    if quote := next((token for token in tokens if token.text in ("'", '"')), None):
        return without_literals(text[: quote.start] + '""')
    literals = {token: "?" for token in tokens if token.kind in ("string", "number")}
    return _LIST_OF_LITERALS.sub("[?]", _on_one_line(text, literals))


@lru_cache(maxsize=1024)
def outline(text: str, keeps_nodes: bool = False) -> str:
    """The text's functions, variables and operators, with `?` for all that may be secret."""
    text = text.rstrip("\0")
    code = syntax.masked(text)
    # With a stray quote, or a comment within a comment, nobody can tell where a literal ends.
    if not syntax.is_balanced(text) or "*/" in code:
        call = _FIRST_CALL.match(text)
        return f"{call[1]}(?)" if call else "?"
    hidden = {
        token: "?" for token in syntax.tokens_in(text) if not _is_shown(token, code, keeps_nodes)
    }
    return _on_one_line(text, hidden)


def _is_shown(token: Token, code: str, keeps_nodes: bool) -> bool:
    if token.kind == "mark":
        return token.text.isascii() and token.text.isprintable()
    before, after = code[token.start - 1 : token.start], code[token.end : token.end + 1]
    # A word that touches a string may be part of one whose quotes were not escaped.
    if token.kind == "string" or "§" in (before, after) or _HOLDS_A_NUMBER.search(token.text):
        return False
    is_code = token.kind == "variable" or _CALLING.match(code, token.end)
    is_name = _NAME.fullmatch(token.text) and before not in ("\\", ".", ":")
    return keeps_nodes or bool(is_code and is_name)


def _on_one_line(text: str, replacements: dict[Token, str]) -> str:
    return " ".join(syntax.replaced(syntax.masked(text), replacements).split())
