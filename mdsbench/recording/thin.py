"""A thin client's round trips, as requests: opens, closes, expressions and getManys."""

from collections import defaultdict, deque
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from mdsbench.builtin import BuiltinError, serial
from mdsbench.builtin.descriptors import Descriptor, decode_text, encode_text
from mdsbench.builtin.limits import OPEN_TREES, TEXT_BYTES
from mdsbench.model.recording import Argument, ExpressionEffect, Item, Request, RequestKind, Shot
from mdsbench.recording.messages import Exchange, Seen
from mdsbench.tdi.reads import effect_of
from mdsbench.tdi.requests import Command, closes_all_trees, command_in

# What keep.c keeps of a getMany's answer: a table of offsets, and the start of each child.
_TABLE_AT, _CHILD_BYTES, _TEXT_AT, _KEY_AT, _ERROR_AT = 16, 96, 8, 32, 45


class ThinClient:
    """Follows which shot is open on one connection."""

    def __init__(self) -> None:
        self._shots: list[Shot | None] = []  # The last is the current one.

    def request_of(self, exchange: Exchange) -> Request:
        request = exchange.as_request(RequestKind.GET)
        text, *values = (each.value() for each in exchange.sent)
        request.expression = text if isinstance(text, str) else ""
        request.arguments = _arguments(values)
        request.is_whole = (
            isinstance(text, str) and len(request.arguments) == exchange.sent[0].nargs - 1
        )
        request.shot = self._shots[-1] if self._shots else None
        if command := command_in(request.expression):
            request.kind = command.kind
            if request.kind is RequestKind.GET_MANY:
                _unpack_items(request, exchange.answer)
            else:
                self._open_or_close(request, command, exchange.answer)
        elif closes_all_trees(request.expression):
            request.kind = RequestKind.CLOSE
            self._shots.clear()
        if request.kind is RequestKind.GET:
            request.effect = effect_of(request.expression)
        elif request.kind is RequestKind.GET_MANY:
            effects = (effect_of(each.expression) for each in request.items)
            request.effect = max(
                effects, key=list(ExpressionEffect).index, default=ExpressionEffect.OTHER
            )
        return request

    def _open_or_close(self, request: Request, command: Command, answer: Seen | None) -> None:
        if answer and not request.failed and (status := answer.integer()) is not None:
            request.status = status
        if command.operands:
            request.shot = command.shot(request.arguments)
        if request.failed:
            return
        if request.shot in self._shots:
            self._shots.remove(request.shot)
        if request.kind is RequestKind.OPEN:
            self._shots = [*self._shots, request.shot][-OPEN_TREES:]


def _arguments(values: Sequence[object]) -> tuple[Argument, ...]:
    return tuple(each for each in values if isinstance(each, np.ndarray | np.generic | str))


def _unpack_items(request: Request, answer: Seen | None) -> None:
    queries: Descriptor = None
    if len(request.arguments) == 1 and isinstance(request.arguments[0], np.ndarray):
        try:
            queries = serial.unpack(request.arguments[0].tobytes())
        except BuiltinError:
            queries = None
    request.arguments, request.is_whole = (), isinstance(queries, list)
    items = []
    for query in queries if isinstance(queries, list) else []:
        match query:
            case {"name": str() as name, "exp": str() as expression, **rest}:
                values = rest.get("args")
                values = values if isinstance(values, list) else [values] * (values is not None)
                items.append(Item(name, expression, _arguments(values)))
                request.is_whole &= len(items[-1].arguments) == len(values)
            case str():  # This is what withhold.c leaves of an item that logs in to a database.
                items.append(Item("", query.rstrip()))
                request.is_whole = False
            case _:
                request.is_whole = False
    request.items = tuple(items)
    if answer and not request.failed:
        _add_outcomes(items, answer)


def _add_outcomes(items: list[Item], answer: Seen) -> None:
    """Servers answer in the order asked or in any, so an item is found by the start of its name."""
    children = int.from_bytes(answer.kept[_TABLE_AT - 4 : _TABLE_AT], "little") // 4
    slots_at = _TABLE_AT + 4 * children
    if len(answer.kept) != slots_at + children * _CHILD_BYTES:
        return
    offsets = np.frombuffer(answer.kept[_TABLE_AT:slots_at], "<u4").tolist()
    sizes = [max(end - start, 0) for start, end in pairwise([*offsets, answer.payload_bytes])]
    slots = [
        answer.kept[at : at + _CHILD_BYTES]
        for at in range(slots_at, len(answer.kept), _CHILD_BYTES)
    ]
    outcomes: dict[bytes, deque[tuple[bytes, int]]] = defaultdict(deque)
    for name, value, size in zip(slots[::2], slots[1::2], sizes[1::2], strict=False):
        outcomes[name[_TEXT_AT:].rstrip(b"\0")].append((value, size))
    for item in items:
        name = encode_text(item.name[: TEXT_BYTES // 4])[: _CHILD_BYTES - _TEXT_AT]
        if found := outcomes[name] or outcomes[b""]:  # No name is kept beside a login.
            value, item.answer_bytes = found.popleft()
            item.failed = value.startswith(b"error", _KEY_AT)
            item.error = decode_text(value[_ERROR_AT:].rstrip(b"\0"))
