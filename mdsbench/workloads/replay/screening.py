"""Turns one connection's recorded requests into steps, and refuses all that is not a read."""

import re
from collections.abc import Container
from dataclasses import replace

import numpy as np

from mdsbench.builtin import BuiltinError, serial
from mdsbench.builtin.descriptors import Descriptor
from mdsbench.clients.script import Close, Open, Read
from mdsbench.inputs import tdi_reads
from mdsbench.inputs.tdi_reads import Expression, NotAReadError
from mdsbench.model.recording import Argument, Item, Request, RequestKind, Shot

_GET_MANY = "GetManyExecute($)"
# The name goes into the text of a request, so it may hold nothing that ends a string.
_TREE = re.compile(r"[\w$]+(,[\w$]+)*", re.ASCII)
_OPERAND = r"""\s*(?:(?:ref|val)\()?(?:\$\d*|-?\d+|"[^"]*"|'[^']*')\)?\s*"""
_AVERAGE = "\"average\"|'average'"
_OPENING = rf"(?:treeshr->)?treeopen\({_OPERAND}(?:,{_OPERAND}){{1,2}}\)"
# The C library wraps its open in a conversion.
_PLAIN_OPEN = re.compile(rf"{_OPENING}[ ;]*|long\(\({_OPENING}\)\)", re.IGNORECASE)
_OTHER_OPEN = re.compile(r"(tree_?|java)open", re.IGNORECASE)
_WITHHELD = re.compile(r"dblogin\(_\)", re.IGNORECASE)
"""All that a recording keeps of a database login that named a variable."""
_SETS_DEFAULT = re.compile(r"set_?default", re.IGNORECASE)
_SETS_TIME = re.compile(r"settimecontext", re.IGNORECASE)
_RESAMPLES = re.compile(
    rf"(\s*settimecontext\((?:[^(),;]*,){{2}}[^(),;]*),\s*(\$|\$4|{_AVERAGE})\s*\)[ ;]*",
    re.IGNORECASE,
)
_MOST_ARGUMENTS_OF_AN_ITEM = 15
"""The server evaluates no item of a getMany that has more, and then uses a stray pointer."""

Refusal = tuple[Request | Item, NotAReadError]
"""A request or a getMany's item, and why it is not sent."""


class Screen:
    """Follows a connection's variables and context, which a skipped request leaves unknown."""

    def __init__(self, allowed: frozenset[str], fatal_shots: Container[Shot | None]) -> None:
        self._allowed, self._fatal_shots = allowed, fatal_shots
        self._known: set[str] = set()
        """The variables that replayed requests have set."""
        self._spoiled: set[str] = set()
        """The variables that a skipped request may have set since."""
        self._has_hidden_variables = False
        """Whether one of the site's own functions has run, which may set any variable."""
        self._has_lost_tree = self._has_lost_default = self._has_lost_time = False

    def step_for(self, request: Request, refusals: list[Refusal]) -> Open | Close | Read | None:
        """Adds to `refusals` whatever it leaves out."""
        try:
            return self._step_for(request, refusals)
        except NotAReadError as error:
            self._spoil(
                " ".join([request.expression, *(item.expression for item in request.items)])
            )
            self._has_lost_tree |= request.kind is RequestKind.OPEN
            refusals.append((request, error))
            return None

    def _step_for(self, request: Request, refusals: list[Refusal]) -> Open | Close | Read | None:
        if request.status is None:
            raise NotAReadError("got no answer, and may have crashed the server")
        if request.shot in self._fatal_shots:
            raise NotAReadError("is of a shot in which the server stopped answering")
        if not request.is_whole:
            raise NotAReadError("has an argument that the recording could not keep")
        if (
            request.kind is RequestKind.OPEN
            and request.shot
            and _PLAIN_OPEN.fullmatch(request.expression)
        ):
            return self._open(request, request.shot)
        if request.kind is RequestKind.GET_MANY and request.expression.lower() == _GET_MANY.lower():
            return self._get_many(request, refusals)
        text, arguments = _without_usual_mode(request.expression, request.arguments)
        expression = self._examine(text)
        if request.kind is RequestKind.CLOSE:
            return Close(expression, arguments)
        size = None if request.failed else request.answer_bytes
        return Read(expression, arguments, request.shot, request.failed, size)

    def _open(self, request: Request, shot: Shot) -> Open:
        """Only the tree's name and the number are used, and never the recorded text."""
        if not (_TREE.fullmatch(shot.tree) and -(2**31) <= shot.number < 2**31):
            raise NotAReadError("opens a tree whose name or shot is not valid")
        self._has_lost_tree &= request.failed
        self._has_lost_default &= request.failed
        return Open(shot, request.failed)

    def _get_many(self, request: Request, refusals: list[Refusal]) -> Read | None:
        """The request is packed anew from the items that were judged, so it holds no other."""
        kept = [(item, read) for item in request.items if (read := self._item(item, refusals))]
        if not kept:
            return None
        items = tuple(read for _, read in kept)
        queries: list[Descriptor] = [
            {"name": str(place), "exp": each.expression.text, "args": list(each.arguments)}
            for place, each in enumerate(items)
        ]
        try:
            packed = np.frombuffer(serial.pack(queries), np.uint8)
        except (BuiltinError, KeyError):
            raise NotAReadError("has an argument that cannot be sent again") from None
        size = None
        if len(kept) == len(request.items) and not request.failed:
            # The answer repeats each item's name, and ours are numbers.
            names = (len(str(n)) - len(item.name.encode()) for n, (item, _) in enumerate(kept))
            size = request.answer_bytes + sum(names)
        return Read(_together(items), (packed,), request.shot, request.failed, size, items=items)

    def _item(self, item: Item, refusals: list[Refusal]) -> Read | None:
        try:
            if not can_be_an_item(item.arguments):
                raise NotAReadError(f"has over {_MOST_ARGUMENTS_OF_AN_ITEM} arguments in a getMany")
            return Read(self._examine(item.expression), item.arguments, None, item.failed, None)
        except NotAReadError as error:
            self._spoil(item.expression)
            refusals.append((item, error))
            return None

    def _examine(self, text: str) -> Expression:
        expression = tdi_reads.examine(text, self._allowed)
        if self._has_lost_tree and "treeopen" not in expression.calls:
            raise NotAReadError("reads a tree that a skipped request opened")
        if self._has_lost_time and expression.calls.isdisjoint(["settimecontext", "treeclose"]):
            raise NotAReadError("depends on a time context that a skipped request set")
        if self._has_lost_default and not expression.changes_context:
            raise NotAReadError("depends on a default node that a skipped request set")
        if spoiled := expression.uses & self._spoiled:
            raise NotAReadError(f"needs {min(spoiled)} from a skipped request")
        unknown = expression.uses - self._known
        if expression.calls_own_function:  # It may set the variables that it is given.
            expression = replace(expression, sets=expression.sets | tdi_reads.variables_in(text))
            self._has_hidden_variables = True
        elif unknown and not self._has_hidden_variables:
            # Under `mdsip -s` it could be another connection's variable, and hold code.
            raise NotAReadError(f"needs {min(unknown)}, which no replayed request sets")
        self._known |= expression.sets
        self._spoiled -= expression.sets
        self._has_lost_tree = False
        self._has_lost_time &= not _SETS_TIME.search(text)
        self._has_lost_default &= not _SETS_DEFAULT.search(text)
        return expression

    def _spoil(self, text: str) -> None:
        # A skipped request that only passes a variable on may still change it.
        self._spoiled |= tdi_reads.variables_in(text)
        if _WITHHELD.search(text):
            self._spoiled |= self._known
        self._has_lost_tree |= bool(_OTHER_OPEN.search(text))
        self._has_lost_time |= bool(_SETS_TIME.search(text))
        self._has_lost_default |= bool(_SETS_DEFAULT.search(text))


def _without_usual_mode(
    text: str, arguments: tuple[Argument, ...]
) -> tuple[str, tuple[Argument, ...]]:
    """SetTimeContext sets its resampling mode for all the users of a server process. Averaging is
    what a server does unasked, so that mode can be left out, and the sizes show if it was not."""
    if not (found := _RESAMPLES.fullmatch(text)):
        return text, arguments
    if not found[2].startswith("$"):
        return f"{found[1]})", arguments
    is_average = arguments and isinstance(arguments[-1], str) and arguments[-1].lower() == "average"
    return (f"{found[1]})", arguments[:-1]) if is_average else (text, arguments)


def can_be_an_item(arguments: tuple[Argument, ...]) -> bool:
    return len(arguments) <= _MOST_ARGUMENTS_OF_AN_ITEM


def _together(items: tuple[Read, ...]) -> Expression:
    calls: frozenset[str] = frozenset()
    uses: frozenset[str] = frozenset()
    sets: frozenset[str] = frozenset()
    for each in (item.expression for item in items):
        calls, uses, sets = calls | each.calls, uses | (each.uses - sets), sets | each.sets
    return Expression(_GET_MANY, calls, uses, sets)
