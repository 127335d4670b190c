"""Requests, grouped by what is left of them without their numbers and strings."""

from dataclasses import dataclass

from mdsbench.model.recording import Request, RequestKind
from mdsbench.tdi.requests import without_literals

_MOST_SHAPES = 5000
_LONGEST = 200
_OTHERS = "(other shapes)"


@dataclass(slots=True)
class Shape:
    text: str
    requests: int = 0
    round_trips: int = 0
    seconds: float = 0.0
    """The waits of all threads, added up."""
    bytes_received: int = 0
    failures: int = 0


class Shapes:
    def __init__(self) -> None:
        self._shapes: dict[str, Shape] = {}

    def add(self, request: Request) -> None:
        text = shape_of(request)
        if text not in self._shapes:
            text = text if len(self._shapes) < _MOST_SHAPES else _OTHERS
            self._shapes.setdefault(text, Shape(text))
        shape = self._shapes[text]
        shape.requests += request.kind is not RequestKind.OPEN_DATA
        shape.round_trips += request.round_trips
        shape.seconds += request.waiting_s
        shape.bytes_received += request.received_bytes
        shape.failures += request.failed

    def ranked(self) -> list[Shape]:
        return sorted(self._shapes.values(), key=lambda shape: -shape.seconds)


def shape_of(request: Request) -> str:
    match request.kind:
        case RequestKind.GET:
            return without_literals(request.expression[:_LONGEST]) or "(text not kept)"
        case RequestKind.NODE:
            return request.expression
        case RequestKind.GET_MANY if request.items:
            first, *others = request.items
            more = f" and {len(others)} more" if others else ""
            return f"getMany: {without_literals(first.expression[:_LONGEST])}{more}"
        case RequestKind.OPEN | RequestKind.OPEN_DATA | RequestKind.CLOSE if request.shot:
            verb = "close" if request.kind is RequestKind.CLOSE else "open"
            return f"({verb} {request.shot.tree[:_LONGEST]})"
        case RequestKind.FILE:
            return "(other work on files)"
    return f"({request.kind})"
