"""One client's part in a round: its stages, and what counts towards the window."""

import itertools
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from mdsbench.clients import failures
from mdsbench.clients.connection import CalledOffError, ClientConnection
from mdsbench.clients.failures import GaveUpError
from mdsbench.clients.reader import Reader
from mdsbench.clients.requests import ClientIndex, ReadRequest
from mdsbench.clients.shared_state import NONE, Stage, StepTimer
from mdsbench.model.modes import MODES
from mdsbench.model.tally import Tally

# Small enough that no array here is large to malloc, whose state must stay as the reads left it.
_BATCH = 1024
_LITTLE_OF_A_READ = 1 / 3
if TYPE_CHECKING:
    from mdsbench.clients.process import ClientProcess


class Recorder:
    """Folds reads into a tally in batches, so that each costs little and none is kept."""

    def __init__(self, tally: Tally | None = None) -> None:
        self._tally = tally or Tally()
        self._pending: list[float] = []
        self.start = 0.0
        """When the timed window opened, on the monotonic clock."""
        self.bytes_so_far = 0

    def count(self, due: float, ended: float, size: int) -> None:
        """A good read that lies wholly inside the window."""
        self.bytes_so_far += size
        self._pending += (due, ended, size)
        if len(self._pending) >= 3 * _BATCH:
            self._fold()

    def count_part(self, due: float, ended: float, size: int, share: float) -> None:
        """A good read of which only `share` lies inside the window."""
        self.count(due, ended, size)
        self._tally.window_reads -= 1 - share
        self._tally.window_bytes -= size * (1 - share)

    def count_outside_window(self, size: int) -> None:
        """A good read before or after the window, made to hold the load."""
        self.bytes_so_far += size
        self._tally.all_reads += 1
        self._tally.all_bytes += size

    def count_overdue(self, longest_s: float, interval_s: float, count: int, batch: int) -> None:
        """Requests that fell due one after another and never began. The first waited longest."""
        each = math.ceil(count / _BATCH)  # A long queue is sampled.
        waits = longest_s - interval_s * np.arange(0, count, each)
        self._tally.latency.add(waits, each * batch)
        self._tally.overdue_reads += len(waits) * each * batch

    @property
    def tally(self) -> Tally:
        self._fold()
        return self._tally

    def _fold(self) -> None:
        if not self._pending:
            return
        due, ended, sizes = np.array(self._pending).reshape(-1, 3).T
        self._pending.clear()
        tally, size = self._tally, int(sizes.sum())
        tally.window_reads += len(sizes)
        tally.all_reads += len(sizes)
        tally.window_bytes += size
        tally.all_bytes += size
        tally.latency.add(ended - due)
        tally.timeline.add(ended - self.start, ended - due, sizes)


class Client(ABC):
    """A client belongs to the thread that makes it."""

    def __init__(
        self, process: "ClientProcess", index: ClientIndex, timer: StepTimer, tally: Tally
    ) -> None:
        self._process, self._index, self._timer, self._tally = process, index, timer, tally
        self._job = job = process.job
        self._recorder = Recorder(tally)
        self._connection = ClientConnection(
            process.engine, job, index, timer, tally, process.own_meter
        )
        self._reader = Reader(job, self._connection, timer, tally)
        # An expression can make a distributed client fetch far more than it hands over.
        self._file_meter = process.own_meter if MODES[job.mode].reads_files else None
        self._stage = Stage.READY

    def run(self) -> None:
        try:
            self._prepare()
            self._tally.held_s = self._tally.batches = 0
            self._timer.idle()
            start = self._process.wait_for_start()
            time.sleep(max(0, start - time.monotonic()))
            self._tally.start_delay_s = time.monotonic() - start
            last = self._read_all(start)
            self._timer.idle()
            self._timer.enter_shot(NONE)
            self._reach(Stage.COUNTED)
            self._process.finish(last)
        except GaveUpError as failure:
            self._process.fail(*failure.args)
        finally:
            self._leave()
            self._timer.idle()

    @abstractmethod
    def _prepare(self) -> None:
        """Connect, and open the first tree."""

    @abstractmethod
    def _read_all(self, start: float) -> Tally:
        """Make the requests, and return whatever has not been reported yet."""

    def _leave(self) -> None:
        self._connection.drop()

    def _reach(self, stage: Stage) -> None:
        while self._stage < stage:
            self._stage = Stage(self._stage + 1)
            self._process.reach(self._stage)

    def _due_times(self, start: float) -> Iterator[float]:
        return self._job.pacing.due_times(start, self._index, self._bytes_read)

    def _bytes_read(self) -> int:
        fetched = self._file_meter.bytes_received() if self._file_meter else 0
        return max(self._recorder.bytes_so_far, fetched)


class WindowClient(Client):
    """Reads through a timed window, or makes a fixed number of requests."""

    def __init__(self, process: "ClientProcess", index: ClientIndex, slot: int) -> None:
        tally = Tally()
        super().__init__(process, index, StepTimer(process.shared, slot, tally), tally)
        task = self._job.task
        self._requests: Iterator[ReadRequest] = itertools.islice(
            task.requests.dealt_to(index), task.stop.share(index)
        )
        self._warm_up_bytes = 0

    def _prepare(self) -> None:
        if (first := next(self._requests, None)) is None:
            return
        self._requests = itertools.chain([first], self._requests)
        try:
            session = self._reader.visit(first)
            if session and self._job.task.stop.window_s and self._job.warms_up:
                self._warm_up_bytes = self._reader.warm_up(session, first)
        except (GaveUpError, CalledOffError):
            raise
        except Exception as error:
            reason = f"a {self._job.role.nouns.client} could not start: {failures.describe(error)}"
            raise GaveUpError(failures.kind_of(error), reason) from None

    def _read_all(self, start: float) -> Tally:
        round_trips = self._connection.round_trips.value
        self._read_until_stopped(start)
        self._tally.wall_s = time.monotonic() - start
        self._tally.round_trips = self._connection.round_trips.value - round_trips
        tally = self._recorder.tally
        if self._job.task.stop.window_s:
            tally.reads_by_client = [tally.window_reads]
        return tally

    def _read_until_stopped(self, start: float) -> None:
        shared, connection = self._timer.shared, self._connection
        window_end, count = shared.window_end, self._recorder.count
        inside = False
        # The last turn has no request, so that a finite job pays for its last read too.
        requests = itertools.chain(self._requests, [None])
        for request, due in zip(requests, self._due_times(start), strict=False):
            # A read's share of the window includes the wait before it, so a paced rate is exact.
            began, held_s = time.monotonic(), connection.held_s
            if due > began:
                self._tally.paced_s += due - began
                if not self._timer.pace_until(due):
                    break
            if request is None:
                break
            try:
                ended, sizes = self._read_or_back_off(request)
            except CalledOffError:
                break
            due += connection.held_s - held_s
            if inside and len(sizes) == 1 and sizes[0] and ended <= window_end[0]:
                count(due, ended, sizes[0])  # Nearly every read comes here, so it is kept short.
            elif sizes:
                self._count_near_an_edge(due, began, ended, sizes)
                if self._may_leave(began, ended):
                    break
                inside = self._stage is Stage.READ_ONCE
            if time.monotonic() > shared.stop_at[0]:
                break

    def _read_or_back_off(self, request: ReadRequest) -> tuple[float, list[int]]:
        try:
            return self._reader.read(request)
        except (GaveUpError, CalledOffError):
            raise
        except Exception as error:
            self._reader.back_off(error)
            return 0, []

    def _count_near_an_edge(self, due: float, began: float, ended: float, sizes: list[int]) -> None:
        """Counts a batch, or a read that is near or beyond an edge of the window."""
        start, end = self._timer.shared.window_start[0], self._timer.shared.window_end[0]
        share = (min(ended, end) - max(began, start)) / (ended - began)
        for size in filter(None, sizes):
            if share > 0:
                self._recorder.start = start
                self._recorder.count_part(due, ended, size, share)
            else:
                self._recorder.count_outside_window(size)
        if ended <= end:
            self._reach(Stage.READ_ONCE if ended > start else Stage.LOADED)
        elif self._stage < Stage.COUNTED:
            self._count_overdue(due, ended, sizes)
            self._reach(Stage.COUNTED)

    def _may_leave(self, began: float, ended: float) -> bool:
        """Whether the client need not read on to hold the load for those that end after it.

        Their reads would seem faster without it. If its own read had barely begun at the window's
        end, though, then so had theirs, and they hardly count.
        """
        end = self._timer.shared.window_end[0]
        if not began <= end < ended or self._job.has_writers_beside:
            return False
        return self._index.of == 1 or end - began < _LITTLE_OF_A_READ * (ended - began)

    def _count_overdue(self, due: float, ended: float, sizes: list[int]) -> None:
        """The window's last read may have held up others that were due inside it."""
        interval_s = self._job.pacing.interval_s(self._index, sum(sizes))
        if interval_s and (count := int((self._timer.shared.window_end[0] - due) / interval_s)) > 0:
            self._recorder.count_overdue(ended - due - interval_s, interval_s, count, len(sizes))

    def _bytes_read(self) -> int:
        return self._warm_up_bytes + super()._bytes_read()
