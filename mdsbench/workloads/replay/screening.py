"""Turns one connection's recorded requests into steps, and refuses all that is not a read."""

import re
from collections.abc import Container
from dataclasses import replace

import numpy as np

from mdsbench.builtin import BuiltinError, serial
from mdsbench.builtin.descriptors import Descriptor
from mdsbench.clients.script import Close, KeepExtremes, Open, Read, Step
from mdsbench.model.recording import Argument, Item, Request, RequestKind, Shot
from mdsbench.tdi.reads import Expression, NotAReadError, contexts_in, examine, variables_in
from mdsbench.tdi.requests import command_in, gives_a_status, without_usual_resampling
from mdsbench.tdi.syntax import calls_in, masked
from mdsbench.tdi.wrappers import KEEP_EXTREMES, Wrapper, is_housekeeping, unwrapped

_GET_MANY = "GetManyExecute($)"
# The name goes into the text of a request, so it may hold nothing that ends a string.
_TREE = re.compile(r"[\w$]+(,[\w$]+)*", re.ASCII)
_WITHHELD = "dblogin(_)"
"""All that a recording keeps of a database login that named a variable."""
_MOST_ARGUMENTS_OF_AN_ITEM = 15
"""The server evaluates no item of a getMany that has more, and then uses a stray pointer."""
_STATUS = 12
"""The size of a status, once it is serialized. An error's text is longer."""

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
        self._lost: set[str] = set()
        """The contexts that a skipped request may have set."""
        self._cursors: set[str] = set()
        """The variables that hold 0, or the place that a search for tags has come to."""

    def is_aside(self, request: Request) -> bool:
        """Whether the program's other reads are the same work without this request."""
        is_lost = request.status is None or request.shot in self._fatal_shots
        is_a_login = request.expression.lower().startswith("dblogin(")
        return is_lost or request.writes or is_a_login or is_housekeeping(request.expression)

    def step_for(self, request: Request, refusals: list[Refusal]) -> Step | None:
        """Adds to `refusals` whatever it leaves out."""
        try:
            return self._step_for(request, refusals)
        except NotAReadError as error:
            self._spoil(
                " ".join([request.expression, *(item.expression for item in request.items)])
            )
            if request.kind is RequestKind.OPEN:  # Its text may not have been kept.
                self._lost.add("tree")
            refusals.append((request, error))
            return None

    def _step_for(self, request: Request, refusals: list[Refusal]) -> Step | None:
        if request.status is None:
            raise NotAReadError("got no answer, and may have crashed the server")
        if request.shot in self._fatal_shots:
            raise NotAReadError("is of a shot in which the server stopped answering")
        if not request.is_whole:
            raise NotAReadError("has an argument that the recording could not keep")
        if request.as_sent.text == KEEP_EXTREMES:
            return KeepExtremes()
        wrapper = unwrapped(request.as_sent)
        command = command_in(wrapper.as_written)
        if request.kind is RequestKind.OPEN and request.shot and command and command.is_plain_open:
            return self._open(request, request.shot, wrapper)
        if request.kind is RequestKind.GET_MANY and wrapper.expression.lower() == _GET_MANY.lower():
            read = self._get_many(request, refusals)
            return read and replace(read, wrapper=wrapper if request.sent else None)
        text, arguments = without_usual_resampling(wrapper.expression, wrapper.arguments)
        expression = self._examine(text)
        if request.kind is RequestKind.CLOSE:
            return Close(expression, arguments)
        # A status that came as a value was no error to the client, and will be none to ours.
        failed = request.failed and not (gives_a_status(text) and request.answer_bytes <= _STATUS)
        size = None if failed else request.answer_bytes
        read = Read(expression, arguments, request.shot, failed, size)
        return replace(read, wrapper=wrapper) if wrapper.expression != wrapper.sent.text else read

    def _open(self, request: Request, shot: Shot, wrapper: Wrapper) -> Open:
        """Only the tree's name and the number are used, and never the recorded text."""
        if not (_TREE.fullmatch(shot.tree) and -(2**31) <= shot.number < 2**31):
            raise NotAReadError("opens a tree whose name or shot is not valid")
        if not request.failed:
            self._lost -= {"tree", "default"}
        return Open(shot, request.failed, wrapper.closes_a_tree_first)

    def _get_many(self, request: Request, refusals: list[Refusal]) -> Read | None:
        """The request is packed anew from the items that were judged, so it holds no other."""
        kept = [(item, read) for item in request.items if (read := self._item(item, refusals))]
        if not kept:
            return None
        items = tuple(read for _, read in kept)
        try:
            packed = packed_items(items)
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
        expression = examine(text, self._allowed)
        if "tree" in self._lost and not expression.opens_tree:
            raise NotAReadError("reads a tree that a skipped request opened")
        if "time" in self._lost and expression.calls.isdisjoint(["settimecontext", "treeclose"]):
            raise NotAReadError("depends on a time context that a skipped request set")
        if "default" in self._lost and not expression.changes_context:
            raise NotAReadError("depends on a default node that a skipped request set")
        if spoiled := expression.uses & self._spoiled:
            raise NotAReadError(f"needs {min(spoiled)} from a skipped request")
        self._follow_cursors(expression)
        unknown = expression.uses - self._known
        if expression.calls_own_function:  # It may set the variables that it is given.
            expression = replace(expression, sets=expression.sets | variables_in(text))
            self._has_hidden_variables = True
        elif unknown and not self._has_hidden_variables:
            # Under `mdsip -s` it could be another connection's variable, and hold code.
            raise NotAReadError(f"needs {min(unknown)}, which no replayed request sets")
        self._known |= expression.sets
        self._spoiled -= expression.sets
        self._lost -= contexts_in(text)
        return expression

    def _follow_cursors(self, expression: Expression) -> None:
        """TreeFindTagWild takes its third argument for an address, so no number may get there."""
        if not expression.uses and not expression.sets:
            return
        code = masked(expression.text).lower()
        searches = (call for call in calls_in(code) if call.name == "treefindtagwild")
        given = [name for call in searches for name in call.arguments[2:3]]
        for name in variables_in(code):
            uses = len(re.findall(rf"(?<![\w$]){re.escape(name)}(?![\w$])", code))
            zeroed = rf"(?:^|;)\s*{re.escape(name)}\s*=\s*0q?\s*(?=;|$)"
            if uses > given.count(name) + (resets := len(re.findall(zeroed, code))):
                self._cursors.discard(name)
            elif resets and name not in expression.uses:
                self._cursors.add(name)
        if not self._cursors.issuperset(given):
            raise NotAReadError("searches for tags from a place that may be no valid address")

    def _spoil(self, text: str) -> None:
        # A skipped request that only passes a variable on may still change it.
        self._spoiled |= variables_in(text)
        if _WITHHELD in text.lower():
            self._spoiled |= self._known
        self._lost |= contexts_in(text)


def packed_items(items: tuple[Read, ...]) -> Argument:
    queries: list[Descriptor] = [
        {"name": str(place), "exp": each.expression.text, "args": list(each.arguments)}
        for place, each in enumerate(items)
    ]
    return np.frombuffer(serial.pack(queries), np.uint8)


def can_be_an_item(arguments: tuple[Argument, ...]) -> bool:
    return len(arguments) <= _MOST_ARGUMENTS_OF_AN_ITEM


def _together(items: tuple[Read, ...]) -> Expression:
    calls: frozenset[str] = frozenset()
    uses: frozenset[str] = frozenset()
    sets: frozenset[str] = frozenset()
    for each in (item.expression for item in items):
        calls, uses, sets = calls | each.calls, uses | (each.uses - sets), sets | each.sets
    return Expression(_GET_MANY, calls, uses, sets)
