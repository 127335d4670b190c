"""A client's part in a replay: it takes the steps of whole recorded connections, in order."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

from mdsbench.clients import failures, replay_checks
from mdsbench.clients.checks import enter_way, is_explained, is_missing_shot
from mdsbench.clients.connection import CalledOffError
from mdsbench.clients.failures import GaveUpError
from mdsbench.clients.pass_client import PassClient
from mdsbench.clients.reader import value_or_error
from mdsbench.clients.replay_checks import ReplayedAnswer
from mdsbench.clients.requests import ReadRequest
from mdsbench.clients.script import (
    Batch,
    Close,
    Connect,
    Hands,
    KeepExtremes,
    Open,
    Pause,
    Read,
    Step,
    reads_in,
)
from mdsbench.engines.base import EngineSession
from mdsbench.model.modes import MODES
from mdsbench.model.recording import Shot
from mdsbench.model.replay import NEW_ERROR
from mdsbench.model.tally import DISCONNECTED, Ledger, SignalTotal
from mdsbench.tdi.wrappers import KEEP_EXTREMES


class ReplayClient(PassClient):
    """A replay does not go on after a lost connection, since that held its variables and trees."""

    def _prepare(self) -> None:
        self._hands = cast(Hands, self._job.task.requests)
        self._reads_files = MODES[self._job.mode].reads_files
        self._unopened: dict[Shot, Exception] = {}
        """The shots that the program could open and we could not, each with the error."""
        self._retrying(self._log_in)
        self._is_fresh = True
        self._head_start_s = self._tally.working_s

    def _read_hand(self, is_again: bool) -> None:
        self._is_extra = is_again or self._hands.is_spare(self._index)
        for step in self._hands.dealt_to(self._index):
            if self._timer.called_off:
                raise CalledOffError
            try:
                self._take(step)
            except (GaveUpError, CalledOffError):
                raise
            except Exception as error:
                raise GaveUpError(failures.kind_of(error), failures.describe(error)) from None
            self._report_if_due()

    @property
    def _ledger(self) -> Ledger:
        """The ledger has each request of the recording once."""
        return Ledger() if self._is_extra else self._unreported.tally.ledger

    def _take(self, step: Step) -> None:
        match step:
            case Connect():
                self._connect()
            case Pause(seconds):
                self._tally.paused_s += seconds
                if not self._timer.pace_until(time.monotonic() + seconds):
                    raise CalledOffError
            case Open():
                self._open(step)
            case Close(expression, arguments):
                # A client that reads files closes each tree after opening the next.
                if not self._reads_files:
                    session = self._connection.connect()
                    with self._connection.step("close"):
                        value_or_error(session, expression.text, *arguments)
            case KeepExtremes() if self._is_alone_in_its_process:
                session = self._connection.connect()
                with self._connection.step("open"):
                    value_or_error(session, KEEP_EXTREMES)
            case Read() | Batch():
                self._read(step)

    @property
    def _is_alone_in_its_process(self) -> bool:
        is_shared = self._job.target.shared_server and not self._hands.has_own_process
        return self._reads_files or not is_shared

    def _connect(self) -> None:
        if not self._is_fresh:
            self._log_out()
            self._retrying(self._log_in)
        self._is_fresh = False

    def _log_in(self) -> None:
        self._connection.connect()

    def _log_out(self) -> None:
        self._connection.leave()

    def _open(self, step: Open) -> None:
        tree, number = step.shot
        try:
            if step.closes_a_tree_first:
                self._connection.connect().close_with_next_open()
            self._connection.open(tree, number)
            self._unopened.pop(step.shot, None)
        except CalledOffError:
            raise
        except Exception as error:
            if not is_missing_shot(error):
                self._give_up_if_lost(error, f"opening {tree} {number}")
            if not step.failed:
                self._unopened[step.shot] = error
                self._ledger.add_missing_shot(tree, number)
                reason = failures.describe(error)
                self._tally.add_error(NEW_ERROR, f"opening {tree} {number}: {reason}")

    def _read(self, step: Read | Batch) -> None:
        reads = reads_in(step)
        shot = reads[0].shot
        if shot in self._unopened:  # The server would answer from the tree that was open before.
            for read in reads:
                entry = self._enter(read, ReplayedAnswer(error=self._unopened[shot]))
                entry.other_bytes += read.received_bytes if read.failed is None else 0
            return
        session = self._connection.connect()
        if shot and self._reads_files:  # A thin client's close may have led back to this shot.
            with suppress(Exception):
                self._connection.visit(ReadRequest(shot.tree, shot.number, ()))
        round_trips = self._connection.round_trips
        before, began = round_trips.value, self._timer.begin_step()
        check = self._fetch(session, step)
        ended = self._timer.end_step()
        seconds, trips = (ended - began) / len(reads), round_trips.value - before
        for read, outcome in zip(reads, check(), strict=True):
            if outcome.error and not read.failed and not is_explained(outcome.error):
                self._give_up_if_lost(outcome.error, read.expression.text[:60])
            entry = self._enter(read, outcome)
            self._tally.add_step("read" if outcome.size else "missing", seconds, round_trips=trips)
            if outcome.size:
                self._count(entry, outcome.size, began, ended, seconds, trips * (len(reads) == 1))
            trips = 0  # The rest of a batch came with its first read.
        self._due = self._wait_until_due()

    def _count(
        self, entry: SignalTotal, size: int, began: float, ended: float, seconds: float, trips: int
    ) -> None:
        entry.seconds += seconds
        entry.round_trips += trips
        # A read is late only for --rate. The program's pauses and opens are no latency.
        self._recorder.count(self._due if self._is_paced else began, ended, size)
        self._reads += 1

    @property
    def _is_paced(self) -> bool:
        return self._job.pacing.interval_s(self._index, 0) is not None

    def _fetch(
        self, session: EngineSession, step: Read | Batch
    ) -> Callable[[], list[ReplayedAnswer]]:
        """Make the request. Checking its answer is left for when the clock has stopped."""
        if isinstance(step, Batch):
            self._tally.batches += 1
            values = session.read_many(*zip(*(each.sent for each in step.reads), strict=True))
            return lambda: list(map(replay_checks.outcome_of, step.reads, values))
        if step.items and self._reads_files:
            parts = [_value(session, item) for item in step.items]
            return lambda: [replay_checks.outcome_of_parts(step, parts)]
        value = _value(session, step)
        return lambda: [replay_checks.outcome_of(step, value)]

    def _enter(self, read: Read, outcome: ReplayedAnswer) -> SignalTotal:
        entry = self._ledger.signals.setdefault(read.signal, SignalTotal())
        replay_checks.enter(read, outcome, entry, self._tally)
        for part in read.items or [read]:
            if part.way and read.shot and not outcome.error:
                own = self._ledger.signals.setdefault(part.signal, SignalTotal())
                enter_way(own, read.shot.number, part.way)
        return entry

    def _give_up_if_lost(self, error: Exception, doing: str) -> None:
        if isinstance(error, ConnectionError) or self._connection.is_lost():
            reason = f"the connection was lost in {doing} ({failures.describe(error)})"
            raise GaveUpError(DISCONNECTED, reason)


def _value(session: EngineSession, read: Read) -> Any:
    text, arguments = read.sent
    return value_or_error(session, text, *arguments)
