"""Data that a program did not get, though its server was well."""

from collections.abc import Callable
from dataclasses import dataclass, field

from mdsbench.analysis.answers.findings import Topic
from mdsbench.analysis.programs.habit import LONGEST_QUOTE, BadHabit
from mdsbench.analysis.programs.shapes import shape_of
from mdsbench.analysis.words import counted, duration, ranges, size
from mdsbench.errors import shortened
from mdsbench.model.recent import Recent
from mdsbench.model.recording import Connection, Item, Request, RequestKind, Shot
from mdsbench.model.statuses import status_in_words

FAILED_READS, STALE_CONTEXT = "failed-reads", "stale-context"

_FOLLOWED, _REMEMBERED = 1000, 200
_READS = (RequestKind.GET, RequestKind.GET_MANY, RequestKind.NODE)


class FailedReads:
    """Most programs get over a miss. This is for one that got nothing, or that ended on one."""

    def __init__(self) -> None:
        self._reads = self._failed_reads = self._opened = 0
        self._last: Request | None = None
        """The last open or read, if it failed."""

    def add(self, request: Request) -> None:
        if request.status is None or request.kind not in (*_READS, RequestKind.OPEN):
            return
        failed = [request.failed or each.failed for each in request.items] or [request.failed]
        self._last = request if any(failed) else None
        if request.kind is RequestKind.OPEN:
            self._opened += not request.failed
        else:
            self._reads += len(failed)
            self._failed_reads += sum(failed)

    def finding(self, status: int | None, masked: Callable[[Request], Request]) -> BadHabit | None:
        got_nothing = self._failed_reads == self._reads if self._reads else not self._opened
        if not (self._last and (got_nothing or status)):
            return None
        claim = "The program failed, straight after a request that did."
        if got_nothing and self._reads:
            claim = f"It got no data: {self._reads:,} of {counted(self._reads, 'read')} failed."
        elif got_nothing:
            claim = "It got no data, since no shot would open."
        request = masked(self._last)
        item = next((each for each in request.items if each.failed), None)
        what = shortened(item.expression if item else shape_of(request), LONGEST_QUOTE)
        where = f" in shot {request.shot.number}" if request.shot else ""
        error = item.error if item else request.error or status_in_words(request.status or 0)
        evidence = f"The last, {duration(request.started)} in: {what}{where}"
        evidence += f": {shortened(error, LONGEST_QUOTE)}" if error else ""
        remedy = "Check the tree, the shot and the nodes that it asks for."
        return BadHabit(Topic.PROBLEM, FAILED_READS, claim, [evidence], remedy, is_failure=True)


@dataclass(slots=True)
class _SinceSet:
    """What a connection did since it last set a time context."""

    whole_bytes: Recent[str, int] = field(default_factory=lambda: Recent(_REMEMBERED))
    """The smallest answer to each read that had no context."""
    owners: Recent[Shot | None, None] = field(default_factory=lambda: Recent(_REMEMBERED))
    """The shots for which a context may have been meant."""


class StaleContexts:
    """A server keeps a context for each open shot, and hands it on to the eighth shot after.

    The sizes must bear that out, so a context that holds for every shot is never named.
    """

    def __init__(self) -> None:
        self._connections: Recent[int, _SinceSet] = Recent(_FOLLOWED)
        self._shots: Recent[int, None] = Recent(_FOLLOWED)
        self._evidence = ""

    def add(self, connection: Connection, request: Request) -> None:
        """It takes only masked requests, since it quotes one."""
        parts: list[Request | Item] = [*request.items] or [request]
        if any("settimecontext" in each.expression.lower() for each in parts):
            since = self._connections.setdefault(connection.number, _SinceSet())
            since.whole_bytes.clear()
            since.owners[request.shot] = None
        elif connection.number in self._connections and not request.failed:
            for each in parts:
                if each.meaning and each.answer_bytes and not each.failed:
                    self._read(connection, request, each.meaning, each.answer_bytes)

    def _read(self, connection: Connection, request: Request, text: str, got: int) -> None:
        since = self._connections[connection.number]
        whole = since.whole_bytes.get(text, 0)
        if not request.time_context:
            since.whole_bytes[text] = min(got, whole or got)
        elif not since.whole_bytes:
            since.owners[request.shot] = None
        elif request.shot and request.shot not in since.owners and got < whole / 2:
            self._shots[request.shot.number] = None
            self._evidence = self._evidence or (
                f"{shortened(text, LONGEST_QUOTE)} gave {size(got)} in shot "
                f"{request.shot.number}, and at least {size(whole)} in the shots before it"
            )

    def finding(self) -> BadHabit | None:
        if not self._shots:
            return None
        return BadHabit(
            Topic.PROBLEM,
            STALE_CONTEXT,
            f"A time context that it set for an earlier shot cut the data of "
            f"shot{'s' * (len(self._shots) > 1)} {ranges(self._shots)}, but not of those between.",
            [self._evidence],
            "Set it in each shot that needs it, and then clear it with SetTimeContext().",
            is_failure=True,
        )
