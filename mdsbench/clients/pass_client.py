"""A client's part in a pass over shots.

It reports its finished shots as it goes, so that they outlive its crash. An error in a shot that
costs the connection ends its part, and `runner/passes.py` decides what to make of that.
"""

import itertools
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from mdsbench.clients import failures
from mdsbench.clients.client import Client
from mdsbench.clients.connection import CalledOffError
from mdsbench.clients.failures import GaveUpError
from mdsbench.clients.report import ClientReport
from mdsbench.clients.requests import ClientIndex, ReadRequest
from mdsbench.clients.shared_state import PassTimer
from mdsbench.model.tally import Ledger, Tally

_MOST_READINGS = 64
"""With this many readings of a shot, every other one is dropped, so a long pass stays small."""
_MOST_RATIOS = 32
if TYPE_CHECKING:
    from mdsbench.clients.process import ClientProcess

R = TypeVar("R")

_REPORT_EVERY_SECONDS = 0.2
"""A report after every small shot would keep the clients from loading the server."""


class ShotTimes:
    """Signals differ in cost, so only whole shots are compared, and only shots that are alike."""

    def __init__(self) -> None:
        self._seconds: dict[int, list[float]] = defaultdict(list)
        self._readings: dict[int, int] = defaultdict(int)
        self._strides: dict[int, int] = defaultdict(lambda: 1)
        self._work: dict[int, int] = {}

    def add(self, shot: int, work: Hashable, seconds: float) -> None:
        """Shots are alike if their `work` is equal."""
        self._work.setdefault(shot, hash(work))
        if self._readings[shot] % self._strides[shot] == 0:
            self._seconds[shot].append(seconds)
        self._readings[shot] += 1
        if len(self._seconds[shot]) == _MOST_READINGS:
            del self._seconds[shot][1::2]
            self._strides[shot] *= 2

    def slowdowns(self) -> list[float]:
        """Late times over early ones: of the same shot if any was read again, else of its like."""
        series = [times for times in self._seconds.values() if len(times) > 1]
        if not series:
            alike: dict[int, list[float]] = defaultdict(list)
            for shot, times in self._seconds.items():
                alike[self._work[shot]] += times
            series = list(alike.values())
        ratios = [ratio for times in series for ratio in _last_third_over_first(times)]
        return [round(each, 4) for each in ratios[:: len(ratios) // _MOST_RATIOS + 1]]


def _last_third_over_first(times: Sequence[float]) -> Iterator[float]:
    if len(times) > 1:
        third = max(1, len(times) // 3)
        yield from (late / early for early, late in zip(times, times[-third:], strict=False))


class PassClient(Client):
    _timer: PassTimer

    def __init__(self, process: "ClientProcess", index: ClientIndex, slot: int) -> None:
        tally = Tally()
        super().__init__(process, index, PassTimer(process.shared, slot, tally), tally)
        self._unreported = ClientReport()
        self._reported_round_trips = self._connection.round_trips.value
        self._reads = 0
        self._working_s = 0.0
        self._shot_times = ShotTimes()

    def _prepare(self) -> None:
        if first := next(self._hand(), None):
            self._retrying(partial(self._reader.visit, first))
        self._head_start_s = self._tally.working_s

    def _read_all(self, start: float) -> Tally:
        # The pass is timed as if it had begun just in time to connect and open before the start.
        self._began, self._reported_at = start - self._head_start_s, start
        self._timer.rested_at, self._timer.resting_cpu_s = start, 0
        self._recorder.start = start - self._job.earlier_s
        self._schedule = self._due_times(start)
        try:
            self._due = self._wait_until_due()
            self._read_hand(is_again=False)
            while self._reads and time.monotonic() - self._recorder.start < self._job.least_s:
                self._read_hand(is_again=True)
        except CalledOffError:
            return Tally()  # The shot in hand is unfinished, and the tally cannot give it back.
        self._report()
        last = Tally(wall_s=self._timer.rested_at - self._began)
        last.slowdowns = self._shot_times.slowdowns()
        if self._reads:
            last.reads_by_client = [self._reads / self._working_s]
        return last

    def _leave(self) -> None:
        """The last close comes after the server's side has been read, so only its count is kept."""
        before = self._connection.round_trips.value
        super()._leave()
        self._process.send(
            ClientReport(Tally(round_trips=self._connection.round_trips.value - before))
        )

    def _hand(self) -> Iterator[ReadRequest]:
        return self._job.task.requests.dealt_to(self._index)

    def _read_hand(self, is_again: bool) -> None:
        shots = itertools.groupby(self._hand(), lambda each: (each.shot, each.is_repeat))
        for (shot, is_repeat), requests in shots:
            ledger = self._read_shot(requests)
            self._time_the_shot(shot, ledger)
            fingerprint = sum(entry.fingerprint for entry in ledger.signals.values())
            self._unreported.values.add((shot, fingerprint))
            if not (is_repeat or is_again):
                self._unreported.tally.ledger.merge(ledger)
                self._unreported.finished.add(shot)
            self._report_if_due()

    def _read_shot(self, requests: Iterable[ReadRequest]) -> Ledger:
        for request in requests:
            if self._timer.called_off:
                raise CalledOffError
            held_s = self._connection.held_s
            ended, sizes = self._retrying(partial(self._make_request, request))
            for size in filter(None, sizes):
                self._recorder.count(self._due + self._connection.held_s - held_s, ended, size)
                self._reads += 1
            self._due = self._wait_until_due()
        ledger, self._tally.ledger = self._tally.ledger, Ledger()
        return ledger

    def _make_request(self, request: ReadRequest) -> tuple[float, list[int]]:
        return self._reader.read(request)

    def _time_the_shot(self, shot: int, ledger: Ledger) -> None:
        entries = ledger.signals
        if seconds := sum(each.seconds for each in entries.values()):
            work = tuple((n, each.data_bytes, each.round_trips) for n, each in entries.items())
            self._shot_times.add(shot, work, seconds)

    def _wait_until_due(self) -> float:
        """Waiting after each read, not before the next, makes a pass pay for its last one too."""
        due = next(self._schedule)
        if (wait_s := due - time.monotonic()) > 0:
            self._tally.paced_s += wait_s
            if not self._timer.pace_until(due):
                raise CalledOffError
        return due

    def _retrying(self, action: Callable[[], R]) -> R:
        """A login that fails is tried again here. A shot that fails is not: it may do harm."""
        while True:
            try:
                return action()
            except (GaveUpError, CalledOffError):
                raise
            except Exception as error:
                if self._timer.is_in_a_shot:
                    raise GaveUpError(failures.kind_of(error), failures.describe(error)) from None
                self._reader.back_off(error)

    def _report_if_due(self) -> None:
        if time.monotonic() > self._reported_at + _REPORT_EVERY_SECONDS:
            self._report()

    def _report(self) -> None:
        report, self._unreported = self._unreported, ClientReport()
        ledger, report.tally = report.tally.ledger, self._recorder.tally.take()
        tally, round_trips = report.tally, self._connection.round_trips.value
        tally.ledger = ledger
        tally.wall_s = self._timer.rested_at - self._began
        tally.round_trips = round_trips - self._reported_round_trips
        self._working_s += tally.working_s
        self._process.report(report, self._timer.resting_cpu_s, self._working_s)
        self._reported_round_trips, self._reported_at = round_trips, time.monotonic()
        self._timer.resting_cpu_s = 0
