"""A thin client's round trips, as requests: opens, closes, expressions and getManys."""

from collections import defaultdict, deque
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from mdsbench.builtin import BuiltinError, Status, serial
from mdsbench.builtin.descriptors import Descriptor, decode_text, encode_text
from mdsbench.builtin.limits import TEXT_BYTES
from mdsbench.model.recording import (
    Argument,
    ExpressionEffect,
    Item,
    Request,
    RequestKind,
    Sent,
    Shot,
)
from mdsbench.model.spans import Span
from mdsbench.model.statuses import status_in_words, status_of
from mdsbench.recording.messages import Exchange, Seen
from mdsbench.tdi.literals import shot_in
from mdsbench.tdi.reads import effect_of, writes
from mdsbench.tdi.requests import Command, closes_all_trees, command_in, gives_a_status
from mdsbench.tdi.state import ConnectionState
from mdsbench.tdi.syntax import calls_in
from mdsbench.tdi.wrappers import Wrapper, unwrapped

# What keep.c keeps of a getMany's answer: a table of offsets, and the start of each child.
_TABLE_AT, _CHILD_BYTES, _TEXT_AT, _KEY_AT, _ERROR_AT = 16, 96, 8, 32, 45
_ARRAY_HEAD = 16  # Java has that answer serialized once more.
_ABOUT_EVENTS = ("---EVENTAST---REQUEST---", "---EVENTCAN---REQUEST---")


class ThinClient:
    """Follows one connection's state, as its server does."""

    def __init__(self) -> None:
        self._state = ConnectionState()

    def request_of(self, exchange: Exchange) -> Request:
        request, answer = exchange.as_request(RequestKind.GET), exchange.answer
        text = exchange.sent[0].value()
        if isinstance(text, str) and text in _ABOUT_EVENTS:
            return _about_an_event(request)
        values = [(each.value(), each.has_no_value) for each in exchange.sent[1:]]
        arguments = _arguments([v for v, is_none in values if is_none or v is not None])
        request.is_whole = isinstance(text, str) and len(arguments) == exchange.sent[0].nargs - 1
        sent = Sent(text if isinstance(text, str) else "", arguments)
        wrapper = unwrapped(sent)
        request.expression, request.arguments = wrapper.as_written, wrapper.arguments
        request.sent = sent if request.expression != sent.text else None
        request.writes = writes(request.expression)
        if answer and not request.failed:
            request.answer_shape = (
                () if wrapper.is_serialized or wrapper.span is not None else answer.shape
            )
            if gives_a_status(request.expression):
                _take_status(request, _value_of(answer, wrapper))
        command = command_in(request.expression)
        request.kind = command.kind if command else RequestKind.GET
        if request.kind is RequestKind.GET_MANY:
            self._get_many(request, answer)
        elif command:
            self._open_or_close(request, command, wrapper)
        else:
            self._get(request, wrapper)
        return request

    def _open_or_close(self, request: Request, command: Command, wrapper: Wrapper) -> None:
        request.shot = self._state.tree.shot
        if command.operands:
            request.shot = command.shot(request.arguments) or self._computed_shot(request)
        if wrapper.closes_a_tree_first:
            self._state.close()
        if not request.failed:
            change = self._state.open if request.kind is RequestKind.OPEN else self._state.close
            change(request.shot)

    def _computed_shot(self, request: Request) -> Shot | None:
        calls = calls_in(self._state.written_out(request.expression, request.arguments))
        return shot_in(calls[0].arguments) if calls else None

    def _get(self, request: Request, wrapper: Wrapper) -> None:
        if closes_all_trees(request.expression):
            request.kind, request.shot = RequestKind.CLOSE, self._state.tree.shot
            self._state.close_all()
            return
        request.effect, before = effect_of(request.expression), self._state.tree
        if wrapper.span is not None:
            before.time_context = wrapper.span
        self._follow(request, request.is_whole, request.failed)
        # An expression may open the tree that it reads, and close it too.
        request.shot = self._state.last_read.shot
        request.time_context = self._state.last_read.time_context or Span()
        if wrapper.span is not None:
            before.time_context = Span()

    def _get_many(self, request: Request, answer: Seen | None) -> None:
        _unpack_items(request, answer)
        request.shot = self._state.tree.shot
        request.time_context = self._state.tree.time_context or Span()
        for item in request.items:
            self._follow(item, request.is_whole, item.failed or request.failed)
        effects = (effect_of(each.expression) for each in request.items)
        request.effect = max(
            effects, key=list(ExpressionEffect).index, default=ExpressionEffect.OTHER
        )
        request.writes = any(writes(each.expression) for each in request.items)

    def _follow(self, part: Request | Item, is_whole: bool, failed: bool) -> None:
        # If one argument was not kept, we cannot tell which of the others goes where.
        arguments = part.arguments if is_whole else None
        meaning = self._state.follow(part.expression, arguments, failed)
        part.meaning, part.is_from_a_variable = meaning


def told_of_an_event(message: Seen) -> Request:
    """Nothing asked for it, so the program waited for no round trip."""
    event = message.event
    request = Request(RequestKind.EVENT, event.ended, event.ended, event.thread)
    request.effect, request.round_trips = ExpressionEffect.OTHER, 0
    request.received_bytes = message.wire_bytes
    return request


def _about_an_event(request: Request) -> Request:
    request.kind, request.effect = RequestKind.EVENT, ExpressionEffect.OTHER
    request.answer_bytes = 0
    if request.status is None:  # A server does not answer these if the client is in Java.
        request.status, request.error = 1, ""
        request.ended, request.waiting_s, request.transfer_s = request.started, 0, 0
    return request


def _value_of(answer: Seen, wrapper: Wrapper) -> Descriptor:
    value = answer.value()
    return _deserialized(value) if wrapper.is_serialized else value


def _deserialized(value: Descriptor | Argument) -> Descriptor:
    try:
        return serial.unpack(value.tobytes()) if isinstance(value, np.ndarray) else None
    except BuiltinError:
        return None


def _take_status(request: Request, value: Descriptor) -> None:
    if isinstance(value, np.int32 | np.uint32):
        request.status = int(value)
        request.error = status_in_words(request.status) if request.failed else ""
    elif isinstance(outcomes := _deserialized(value), dict):  # A PutMany has a text for each node.
        errors = (each for each in outcomes.values() if isinstance(each, str) and each != "Success")
        if error := next(errors, None):
            request.status, request.error = status_of(error) or Status.MDSplusERROR, error
            request.status &= ~1


def _arguments(values: Sequence[object]) -> tuple[Argument, ...]:
    return tuple(each for each in values if isinstance(each, np.ndarray | np.generic | str | None))


def _unpack_items(request: Request, answer: Seen | None) -> None:
    queries = _deserialized(request.arguments[0]) if len(request.arguments) == 1 else None
    request.arguments, request.is_whole = (), isinstance(queries, list)
    request.sent, request.answer_shape = request.sent and Sent(request.sent.text), ()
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
        _add_outcomes(items, answer, answer.payload_bytes - _ARRAY_HEAD * bool(request.sent))


def _add_outcomes(items: list[Item], answer: Seen, size: int) -> None:
    """Servers answer in the order asked or in any, so an item is found by the start of its name."""
    children = int.from_bytes(answer.kept[_TABLE_AT - 4 : _TABLE_AT], "little") // 4
    slots_at = _TABLE_AT + 4 * children
    if len(answer.kept) != slots_at + children * _CHILD_BYTES:
        return
    offsets = np.frombuffer(answer.kept[_TABLE_AT:slots_at], "<u4").tolist()
    sizes = [max(end - start, 0) for start, end in pairwise([*offsets, size])]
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
