"""TDI text as tokens, calls and nodes. Any text can be read, even if it is not valid TDI."""

import re
from collections.abc import Container
from itertools import pairwise
from typing import NamedTuple

OPERATORS = r"i?n?(?:and|or)(?:_not)?|ieor(?:_not)?|i?not|n?eqv|eq|ne|lt|le|gt|ge|mod|is_in"
"""A pattern for the operators that are written as words."""
OPENING, CLOSING = ("(", "[", "{"), (")", "]", "}")

_STRING_OR_COMMENT = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|/\*.*?(?:\*/|$)""", re.S)
# A word that is called is never part of a number or a path, so no call can hide in one.
_WORD = r"(?:[\w$]++(?!\s*\())"
_TOKEN = re.compile(
    rf"""
      (?P<string> §+ )
    | (?P<keyword> (?<![\\.:]) (?: {OPERATORS}
        | public | private | fun | in | out | inout | optional | as_is | return | if | else
        | elsewhere | where | for | while | do | break | continue | switch | case | default
        | goto | label ) (?![\w$.:]) )
    | (?P<function> [\w$]++ (?=\s*\() )
    | (?P<variable> [_$][\w$]*+ )
    | (?P<number> \.?(?=\d){_WORD} (?: \.(?!\.){_WORD}? | (?<=[de])[-+](?=\d){_WORD} )*+ )
    | (?P<node> (?: \\{_WORD}? | [.:]?(?![\d_$]){_WORD} ) (?: (?:::|[.:]){_WORD} | \.-(?!>) )*+ )
    | (?P<mark> -> | [=!<>]= | \.\. | \S )
    """,
    re.IGNORECASE | re.VERBOSE,
)
_SLIPS = {
    r"(?:[\w$§]|[0-9]\.)\s+[A-Za-z0-9\\]": "has two words with no operator between them",
    r"(?<![-+.])[-+]\s*(?:$|[,)\]])|[/<>=&|^?]\s*(?:$|[,)\]])|[\w)\]]\s*\*$": "lacks an operand",
    r"^(?:[/<>=&|^?]|\*\s*[\w\\])": "starts with an operator",
    r"://": "is an address",
    r"^[A-Za-z][\w.]*(?::\s|\s*=(?!=))": "starts with a label",
}


class Token(NamedTuple):
    kind: str
    """One of string, keyword, function, variable, number, node and mark. `$1` and `$SHOT` are
    variables here, and a bare word that is not called is a node's name."""
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def word(self) -> str:
        """The text in lower case, since TDI ignores case."""
        return self.text.lower()


class Call(NamedTuple):
    function: Token
    source: str
    """The whole text that the call is part of."""
    bounds: list[int]
    """Where its brackets are, and the commas between its arguments."""

    @property
    def name(self) -> str:
        return self.function.word

    @property
    def arguments(self) -> list[str]:
        found = [self.source[start + 1 : end].strip() for start, end in pairwise(self.bounds)]
        return [] if found == [""] else found


def masked(text: str) -> str:
    """The text at its own length, with strings as runs of `§` and comments as spaces."""
    return _STRING_OR_COMMENT.sub(lambda m: (" " if m[0][0] == "/" else "§") * len(m[0]), text)


def without_comments(text: str) -> str:
    return _STRING_OR_COMMENT.sub(lambda m: " " if m[0][0] == "/" else m[0], text)


def tokens_in(text: str) -> list[Token]:
    """All but spaces and comments. A quote that is never closed is a mark."""
    return [
        Token(str(found.lastgroup), text[found.start() : found.end()], found.start())
        for found in _TOKEN.finditer(masked(text))
    ]


def calls_in(text: str) -> list[Call]:
    """Every word that a bracket follows, such as `if` and `data` in if (x) data(y)."""
    calls: list[Call] = []
    unclosed: list[list[int]] = []  # The bounds so far of each bracket that is still open.
    for before, token in pairwise([Token("mark", "", 0), *tokens_in(text)]):
        if token.text in OPENING:
            unclosed.append([token.start])
            if token.text == "(" and before.kind in ("function", "keyword"):
                calls.append(Call(before, text, unclosed[-1]))
        elif token.text == "," and unclosed:
            unclosed[-1].append(token.start)
        elif token.text in CLOSING and unclosed:
            unclosed.pop().append(token.start)
    return calls


def sole_call(text: str, names: Container[str]) -> Call | None:
    """The call that is the whole text, if it is of one of these functions."""
    if text.partition("(")[0].lower() not in names or not text.endswith(")"):
        return None
    call = calls_in(text)[0]
    return call if call.bounds[-1] == len(text) - 1 else None


def whole_call(text: str) -> Call | None:
    """The call that is the whole text, of whatever function."""
    calls = calls_in(text) if text.endswith(")") else []
    is_whole = calls and calls[0].function.start == 0 and calls[0].bounds[-1] == len(text) - 1
    return calls[0] if is_whole else None


def inside_brackets(text: str) -> str | None:
    """What the round brackets hold, if one pair of them encloses the whole text."""
    is_enclosed = text.startswith("(") and text.endswith(")") and is_balanced(text[1:-1])
    return text[1:-1] if is_enclosed else None


def replaced(text: str, replacements: dict[Token, str]) -> str:
    """The text with other words in place of some of its tokens, which are given in order."""
    pieces, start = [], 0
    for token, words in replacements.items():
        pieces += [text[start : token.start], words]
        start = token.end
    return "".join([*pieces, text[start:]])


def is_balanced(text: str) -> bool:
    closers: list[str] = []
    for mark in re.findall(r"""[][(){}"']""", masked(text)):
        if mark in OPENING:
            closers.append(CLOSING[OPENING.index(mark)])
        elif not closers or closers.pop() != mark:
            return False
    return not closers


def split(text: str, delimiter: str) -> list[str]:
    """Splits the text at the delimiters that are outside brackets and quotes."""
    pieces, start, depth = [], 0, 0
    for match in re.finditer(rf"[][(){{}}{re.escape(delimiter)}]", masked(text)):
        if match[0] != delimiter:
            depth += 1 if match[0] in OPENING else -1
        elif depth == 0:
            pieces.append(text[start : match.start()].strip())
            start = match.end()
    return [*pieces, text[start:].strip()]


def operand(expression: str) -> str:
    """The expression in a form that a function takes as one argument."""
    if len(split(expression, ";")) > 1:
        return f"({expression.rstrip('; ')};)"
    return f"({expression})" if len(split(expression, ",")) > 1 else expression


def as_a_term(expression: str) -> str:
    """The expression in a form that an operator or a subscript takes whole."""
    expression = operand(expression)
    is_one = (
        len(tokens_in(expression)) == 1 or inside_brackets(expression) or whole_call(expression)
    )
    return expression if is_one else f"({expression})"


def nodes_in(text: str) -> list[Token]:
    """To TDI the :f of a:f(x) is a path too, though we also take it for a call, to be safe."""
    return [
        token
        for token in tokens_in(text)
        if token.kind == "node" or (token.kind == "function" and is_in_a_path(token, text))
    ]


def is_in_a_path(token: Token, text: str) -> bool:
    """Whether a dot or a colon comes straight before it, as in 0:_n. Two dots make a range."""
    return text.endswith((".", ":"), 0, token.start) and not text.endswith("..", 0, token.start)


def under(default_node: str, text: str) -> str:
    """The expression with each relative path made to start from `default_node`."""
    if not default_node:
        return text
    paths = {
        node: default_node + ("" if node.text[0] in ".:" else ":") + node.text
        for node in nodes_in(text)
        if not node.text.startswith("\\") and "::" not in node.text
    }
    return replaced(text, paths)


def slip(text: str) -> str | None:
    """Why the text cannot be TDI, if that is plain. Only the server can say that it is."""
    keywords = {token: "¤" for token in tokens_in(text) if token.kind == "keyword"}
    code = replaced(masked(text), keywords).strip()
    return next((why for pattern, why in _SLIPS.items() if re.search(pattern, code)), None)
