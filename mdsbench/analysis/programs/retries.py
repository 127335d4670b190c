"""The pauses in which a program waits to ask again for something that fails again."""

from dataclasses import dataclass

from mdsbench.model.recent import Recent
from mdsbench.model.recording import Request, RequestKind

_FOLLOWED = 20_000
_LEAST_PAUSE_S = 0.01
"""A shorter one is the client library's work."""
_READS = (RequestKind.GET, RequestKind.GET_MANY, RequestKind.NODE)


@dataclass(slots=True)
class _Failed:
    asked: int
    ended: float
    pause_s: float = 0
    """Since it last failed."""
    wasted_s: float = 0
    """Before each of its earlier retries."""


class Retries:
    def __init__(self) -> None:
        self._failed: Recent[int, _Failed] = Recent(_FOLLOWED)

    def add(self, request: Request, asked: int) -> float:
        """Returns the seconds of pauses that this request shows to be wasted.

        A retry that works takes them back, since the program was waiting for its data to come.
        A retry may connect and open again, but a pause around another read may hold real work.
        """
        last = self._failed.get(request.thread)
        if last and (pause_s := request.started - last.ended) >= _LEAST_PAUSE_S:
            last.pause_s += pause_s
        if last:
            last.ended = request.ended
        if last and last.asked == asked:
            if not request.failed:
                del self._failed[request.thread]
                return -last.wasted_s
            pause_s, last.pause_s = last.pause_s, 0
            last.wasted_s += pause_s
            return pause_s
        if request.failed and not request.writes and request.kind is not RequestKind.CLOSE:
            self._failed[request.thread] = _Failed(asked, request.ended)
        elif request.kind in _READS:
            self._failed.pop(request.thread, None)
        return 0
