"""What may be shown of a recorded request. Only a known read is sure to hold no secret."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

from mdsbench.model.recording import Item, Request, RequestKind, Traffic
from mdsbench.model.statuses import status_in_words
from mdsbench.tdi.reads import NotAReadError, UnknownFunctionError, examine, variables_in
from mdsbench.tdi.requests import outline

_Part = TypeVar("_Part", Request, Item)

_ANY_VARIABLE = "_"
"""The recording library writes dblogin(_) for a login whose text may have named a variable."""
_MOST_VARIABLES = 100_000
_MOST_FUNCTIONS = 50
_IN_TDI = (RequestKind.GET, RequestKind.OPEN, RequestKind.CLOSE)


class Secrecy:
    """Masks the requests of one recording. `allowed` has the functions that the user vouches for.

    `traffic` gives all of its requests anew, and is called only if a read has a variable.
    """

    def __init__(self, traffic: Callable[[], Traffic], allowed: frozenset[str]) -> None:
        self._traffic, self.allowed = traffic, allowed
        self.unknown_functions: set[str] = set()
        """The functions whose calls were masked, and which the user could vouch for."""

    def masked(self, request: Request) -> Request:
        """The request as it may be shown. A getMany's items are judged one by one."""
        if request.kind is RequestKind.GET_MANY:
            items = tuple(map(self.masked_item, request.items))
            is_plain = request.is_whole and not any(each.is_masked for each in items)
            shown = replace(request if is_plain else self.masked_item(request), items=items)
        elif request.kind in _IN_TDI and (request.expression or request.kind is RequestKind.GET):
            shown = self.masked_item(request)
        else:
            return request
        if request.status is None:  # With no answer, the error is in our own words.
            return replace(shown, error=request.error)
        if (
            shown.is_masked
            and request.failed
            and (request.writes or request.kind is RequestKind.OPEN)
        ):
            return replace(shown, error=status_in_words(request.status))
        return shown

    def masked_item(self, part: _Part) -> _Part:
        """One expression as it may be shown. The server's error goes too, since it may quote it."""
        try:
            read = examine(part.expression, self.allowed)
        except NotAReadError as error:
            is_listed = len(self.unknown_functions) < _MOST_FUNCTIONS
            if is_listed and isinstance(error, UnknownFunctionError):
                self.unknown_functions.update(error.names)
            text = outline(part.expression)
        else:
            variables: frozenset[str] = read.uses | read.sets
            if not variables or self._secret_variables.isdisjoint({*variables, _ANY_VARIABLE}):
                return part
            text = outline(part.expression, keeps_nodes=True)
        shown = replace(part, expression=text, arguments=(), meaning="", error="", is_masked=True)
        if isinstance(shown, Item):  # Programs often name an item by its expression.
            shown.name = ""
        else:
            shown.sent = None
        return shown

    @cached_property
    def _secret_variables(self) -> set[str]:
        """The variables that reach anything but a read, directly or through other variables.

        Connections are not told apart, since those of `mdsip -s` share their variables.
        """
        secret: set[str] = set()
        beside: dict[str, set[str]] = defaultdict(set)
        for part in _parts_of(self._traffic()):
            try:
                read = examine(part.expression, self.allowed)
            except NotAReadError:
                texts = [part.expression, *(e for e in part.arguments if isinstance(e, str))]
                secret.update(variables_in(" ".join(texts)))
                if not part.expression:
                    return {_ANY_VARIABLE}
            else:
                names = read.uses | read.sets
                for name in names:
                    beside[name].add(min(names))
                    beside[min(names)].add(name)
            if len(secret) + len(beside) > _MOST_VARIABLES:
                return {_ANY_VARIABLE}
        unfollowed = list(secret)
        while unfollowed:
            found = beside.pop(unfollowed.pop(), set()) - secret
            secret |= found
            unfollowed += found
        return secret


def _parts_of(traffic: Traffic) -> Iterator[Request | Item]:
    """Every expression. One whose text was not kept is empty."""
    for _, request in traffic:
        if request.kind is RequestKind.GET_MANY:
            yield from request.items or [Item("", "")]
        elif request.kind is RequestKind.GET or (request.kind in _IN_TDI and request.expression):
            yield request
