"""TDI text to descriptors, shaped as MDSplus's compiler shapes them."""

import re
from collections.abc import Sequence
from typing import cast

import numpy as np

from . import arithmetic, limits
from .descriptors import Descriptor, Ident, NodePath, Opcode, call
from .errors import BuiltinError, Status, too_big, too_deep, unsupported

_TOKEN = re.compile(
    r"""
      (?P<number> (?:\d+\.?\d*|\.\d+) (?:[ed][+-]?\d+)? (?:[bwlq]u?)? ) (?![\w.])
    | (?P<text> "(?:[^"\\]|\\.)*" | '(?:[^'\\]|\\.)*' )
    | (?P<routine> [a-z]\w* -> [a-z]\w* ) (?::[a-z]+)?
    | (?P<variable> _\w* )
    | (?P<dollar> \$\w* )
    | (?P<name> (?:\\(?:[a-z]\w*::)?|[.:])? [a-z]\w* (?:[.:][a-z]\w*)* )
    | (?P<foreign> \+\+ | -- | \*\* | // | /\* | [-+*/=!<>]= | \.\. | [][{}<>!&|?:^%~@] )
    | (?P<mark> [-+*/=,;()`] )
    | \s+
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII | re.DOTALL,
)
_INTEGER = re.compile(r"(\d+)([bwlq]?)(u?)")
_INTEGER_BYTES = {"b": 1, "w": 2, "l": 4, "": 4, "q": 8}
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", '"': '"', "'": "'"}
_FUNCTIONS = {"sin": Opcode.SIN, "cos": Opcode.COS, "tan": Opcode.TAN, "data": Opcode.DATA}
_CONSTANTS = {"$SHOT": Opcode.SHOT, "$VALUE": Opcode.VALUE}
_SUMS = {"+": Opcode.ADD, "-": Opcode.SUBTRACT}
_PRODUCTS = {"*": Opcode.MULTIPLY, "/": Opcode.DIVIDE}


def parse(text: str, arguments: Sequence[Descriptor] = ()) -> Descriptor:
    """Compile `text`, with `arguments` in place of its `$` marks. Nodes are left as paths."""
    if len(text) > limits.TEXT_BYTES:
        raise too_big("the length of an expression", limits.TEXT_BYTES)
    return _Parser(text, arguments).whole()


def _syntax(detail: str) -> BuiltinError:
    return BuiltinError(Status.TdiSYNTAX, detail)


def _tokenize(text: str) -> list[tuple[str, str]]:
    """(kind, text) pairs. A punctuation mark is its own kind."""
    tokens, at = [], 0
    while at < len(text):
        match = _TOKEN.match(text, at)
        if match is None:
            raise _syntax(f"cannot read {text[at : at + 20]!r}")
        at = match.end()
        if match.lastgroup == "foreign":
            raise unsupported(f"TDI's {match[0]!r}")
        if kind := match.lastgroup:
            tokens.append((match[0] if kind == "mark" else kind, match[kind]))
    return [*tokens, ("end", "the end")]


def _number(word: str) -> np.generic:
    word = word.lower()
    if len(word) > 64:
        raise too_big("the length of a number", 64)
    if integer := _INTEGER.fullmatch(word):
        digits, size, unsigned = integer.groups()
        if len(digits) > 1 and digits[0] == "0":
            raise unsupported(f"octal numbers such as {word}")
        dtype = np.dtype(f"{unsigned or 'i'}{_INTEGER_BYTES[size]}")
        if int(digits) > np.iinfo(dtype).max:
            raise too_big(word, np.iinfo(dtype).max)
        return cast(np.generic, dtype.type(int(digits)))
    if word[-1] in "bwlqu":
        raise _syntax(f"{word} is not a number")
    with np.errstate(over="ignore"):
        number = (np.float64 if "d" in word else np.float32)(float(word.replace("d", "e")))
    if not np.isfinite(number):
        raise BuiltinError(Status.TdiTOO_BIG, f"{word} overflows {number.dtype}")
    return number


def _unescape(match: re.Match[str]) -> str:
    if match[1] not in _ESCAPES:
        raise unsupported(f"the escape {match[0]} in text")
    return _ESCAPES[match[1]]


class _Parser:
    """Recursive descent: one method for each level of precedence, loosest first."""

    def __init__(self, text: str, arguments: Sequence[Descriptor]) -> None:
        self._tokens = _tokenize(text)[::-1]
        self._arguments = arguments
        self._used = 0
        self._depth = 0

    def whole(self) -> Descriptor:
        if self._next == "end":
            return None
        result = self._statements()
        self._expect("end")
        return result

    @property
    def _next(self) -> str:
        return self._tokens[-1][0]

    def _accept(self, kind: str) -> bool:
        found = self._next == kind
        if found:
            self._tokens.pop()
        return found

    def _expect(self, kind: str) -> None:
        if not self._accept(kind):
            raise _syntax(f"did not expect {self._tokens[-1][1][:20]}")

    def _descend(self) -> None:
        self._depth += 1
        if self._depth > limits.DEPTH:
            raise too_deep("an expression", limits.DEPTH)

    def _statements(self) -> Descriptor:
        items = [self._commas()]
        while self._accept(";") and self._next not in ("end", ")"):
            items.append(self._commas())
        return items[0] if len(items) == 1 else call(Opcode.STATEMENT, *items)

    def _commas(self) -> Descriptor:
        items = [self._assignment()]
        while self._accept(","):
            items.append(self._assignment())
        return items[0] if len(items) == 1 else call(Opcode.COMMA, *items)

    def _assignment(self) -> Descriptor:
        self._descend()
        result = self._sum()
        if self._accept("="):
            if not isinstance(result, Ident):
                raise _syntax("only a variable such as _x can be assigned to")
            result = call(Opcode.EQUALS, result, self._assignment())
        self._depth -= 1
        return result

    def _sum(self) -> Descriptor:
        result = self._product()
        while self._next in _SUMS:
            result = call(_SUMS[self._tokens.pop()[0]], result, self._product())
        return result

    def _product(self) -> Descriptor:
        result = self._unary()
        while self._next in _PRODUCTS:
            result = call(_PRODUCTS[self._tokens.pop()[0]], result, self._unary())
        return result

    def _unary(self) -> Descriptor:
        if not self._accept("-"):
            return self._primary()
        self._descend()
        operand = self._unary()
        self._depth -= 1
        if isinstance(operand, np.generic):  # MDSplus stores -1 as one number
            return arithmetic.unary(Opcode.UNARY_MINUS, operand)
        return call(Opcode.UNARY_MINUS, operand)

    def _primary(self) -> Descriptor:
        kind, word = self._tokens.pop()
        match kind:
            case "number":
                return _number(word)
            case "text":
                return re.sub(r"\\(.)", _unescape, word[1:-1], flags=re.DOTALL)
            case "variable":
                return Ident(word)
            case "dollar":
                return self._dollar(word.upper())
            case "name" if not (word[0].isalpha() and self._next == "("):
                return NodePath(word.upper())
            case "name" | "routine":
                return self._call(word)
            case "(":
                result = self._statements()
                self._expect(")")
                return result
            case "`":
                raise unsupported("TDI's '`' outside SerializeOut")
        raise _syntax(f"did not expect {word}")

    def _dollar(self, word: str) -> Descriptor:
        if word in _CONSTANTS:
            return call(_CONSTANTS[word])
        if word != "$" and not re.fullmatch(r"\$[1-9]\d{0,2}", word):
            raise unsupported(word[:20])
        self._used = self._used + 1 if word == "$" else int(word[1:])
        if self._used > len(self._arguments):
            raise BuiltinError(Status.TdiMISS_ARG, f"no value was given for ${self._used}")
        return self._arguments[self._used - 1]

    def _call(self, word: str) -> Descriptor:
        self._expect("(")
        if word.lower() == "serializeout":
            self._accept("`")  # "evaluate this first", which our SerializeOut always does
        operands = []
        if not self._accept(")"):
            operands.append(self._assignment())
            while self._accept(","):
                operands.append(self._assignment())
            self._expect(")")
        if word.lower() not in _FUNCTIONS:
            library, _, name = word.rpartition("->")
            return call(Opcode.EXT_FUNCTION, library or None, name, *operands)
        if len(operands) != 1:
            status = Status.TdiEXTRA_ARG if operands else Status.TdiMISS_ARG
            raise BuiltinError(status, f"{word} takes one argument")
        return call(_FUNCTIONS[word.lower()], *operands)
