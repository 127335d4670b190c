"""A writer's part in a round. Any write that fails ends it, since acquisition would lose data."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from mdsbench.clients import failures
from mdsbench.clients.client import Client
from mdsbench.clients.connection import CalledOffError
from mdsbench.clients.failures import GaveUpError
from mdsbench.clients.job import Task
from mdsbench.clients.report import ClientReport
from mdsbench.clients.requests import ClientIndex
from mdsbench.clients.shared_state import Stage, StepTimer
from mdsbench.engines.writing import Write, WritingSession
from mdsbench.model.tally import NO_ROOM, Tally

if TYPE_CHECKING:
    from mdsbench.clients.process import ClientProcess


class WriteRequests(Protocol):
    def dealt_to(self, index: ClientIndex) -> Iterator[Write]:
        """All that one writer may write. Their end is what caps the use of the disk."""


@dataclass(frozen=True)
class WriteTask(Task):
    """The writers' task. Its one request names the shot, and writes are checked after the round."""

    writes: WriteRequests
    deadline_s: float
    """A write is late if it ends this long after it was due."""
    when_used_up: str
    """The reason to give if the writes run out before the window ends."""


class WriterClient(Client):
    def __init__(self, process: "ClientProcess", index: ClientIndex, slot: int) -> None:
        tally = Tally()
        super().__init__(process, index, StepTimer(process.shared, slot, tally), tally)
        assert isinstance(self._job.task, WriteTask)
        self._task = self._job.task
        self._writes = self._task.writes.dealt_to(index)
        self._stored = 0
        """How many writes the writer's nodes must hold by now."""

    def _prepare(self) -> None:
        first = next(self._writes)  # Its values are made before the server has to wait for them.
        try:
            session = self._connection.visit(next(self._task.requests.dealt_to(self._index)))
        except CalledOffError:
            raise
        except Exception as error:
            reason = f"a writer could not connect and open its shot: {failures.describe(error)}"
            raise GaveUpError(failures.kind_of(error), reason) from None
        assert isinstance(session, WritingSession)
        self._session = session
        with self._connection.step("warm-up"):
            self._write(first)

    def _read_all(self, start: float) -> Tally:
        round_trips = self._connection.round_trips.value
        self._write_until_stopped(start)
        self._tally.wall_s = time.monotonic() - start
        self._tally.round_trips = self._connection.round_trips.value - round_trips
        self._process.send(ClientReport(stored={self._index.number: self._stored}))
        return self._recorder.tally

    def _write_until_stopped(self, start: float) -> None:
        began = start
        for write, due in zip(self._writes, self._due_times(start), strict=False):
            self._tally.paced_s += max(0, due - time.monotonic())
            if not self._timer.pace_until(due):
                return
            ended = self._write(write)
            self._count(due, began, ended, write.values.nbytes)
            began = ended
        if self._stage < Stage.COUNTED:
            raise GaveUpError(NO_ROOM, self._task.when_used_up)

    def _write(self, write: Write) -> float:
        self._timer.begin_step()
        try:
            self._session.write(write)
        except Exception as error:
            reason = (
                f"a write failed ({failures.describe(error)}). Look in the server's log for an "
                "mdsip that ended, and at the disk of the scratch folder"
            )
            raise GaveUpError(failures.kind_of(error), reason) from None
        self._stored = write.number + 1
        return self._timer.end_step()

    def _count(self, due: float, began: float, ended: float, size: int) -> None:
        """A write's share of the window includes the wait before it, so a paced rate is exact."""
        start, end = self._timer.shared.window_start[0], self._timer.shared.window_end[0]
        share = max(0, (min(ended, end) - max(began, start)) / (ended - began))
        if ended > start and due < end and self._stage < Stage.COUNTED:
            self._recorder.start = start
            self._recorder.count_part(due, ended, size, share)
            self._tally.late += ended - due > self._task.deadline_s
        else:
            self._recorder.count_outside_window(size)
            self._tally.window_reads += share
            self._tally.window_bytes += share * size
        if ended <= end:
            self._reach(Stage.READ_ONCE if ended > start else Stage.LOADED)
        elif self._stage < Stage.COUNTED:
            self._settle_backlog(due, ended, end)

    def _settle_backlog(self, due: float, now: float, end: float) -> None:
        """Writes that were due in the window are still made, until all are certain to be late."""
        interval_s = self._job.pacing.interval_s(self._index, 0)
        if interval_s and (waiting := math.ceil((end - due) / interval_s) - 1) > 0:
            if now <= end + self._task.deadline_s:
                return
            self._recorder.count_overdue(now - due - interval_s, interval_s, waiting, 1)
            self._tally.late += self._tally.overdue_reads
        self._reach(Stage.COUNTED)
