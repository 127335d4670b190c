"""What a pool and its client processes share, so that a read costs no message."""

import enum
import math
import mmap
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from mdsbench.model.tally import Tally


class Stage(enum.IntEnum):
    """The points that every client passes in a round, in order."""

    STARTING = 0
    READY = 1
    LOADED = 2
    """The client has finished a read since the common start, so the queues are full."""
    READ_ONCE = 3
    """The client has finished a read inside the window."""
    COUNTED = 4
    """The client's last read that counts is done. It may read on, to hold the load."""
    STOPPED = 5
    CLOSED = 6


NONE = math.inf
"""Stands for a time or a shot where there is none."""
_NAP_SECONDS = 0.2


class SharedState:
    """Numbers in memory that forked processes share. Times are on this host's monotonic clock."""

    def __init__(self, clients: int) -> None:
        self.window_start, self.window_end, self.stop_at = (_shared(1) for _ in range(3))
        # Each of the others has one slot for every client of the host.
        self.step_began = _shared(clients)
        """When the client began its last step. The pool finds hangs by it."""
        self.resting_since = _shared(clients)
        """Since when the client has left the server alone, for reasons of our own."""
        self.shot = _shared(clients)
        """The shot that the client is opening or reading, which is a suspect if it fails."""
        self.shots_begun = _shared(clients)
        self.connected_at = _shared(clients)


def _shared(count: int) -> "memoryview[float]":
    numbers = memoryview(mmap.mmap(-1, 8 * max(1, count))).cast("d")
    for index in range(len(numbers)):
        numbers[index] = NONE
    return numbers


class StepTimer:
    """Tells the pool what one client is doing, and keeps our own waiting out of its time.

    A client's rest is no part of a rate only while every client of the host rests. At other times
    the link may be busy with the others' reads, and leaving that time out could give a rate that
    the link cannot carry.
    """

    def __init__(self, shared: SharedState, slot: int, tally: Tally) -> None:
        self.shared, self._slot, self._tally = shared, slot, tally
        self._step_began = shared.step_began[slot : slot + 1]
        self._last_shot, self._shots_begun = NONE, 0

    def begin_step(self) -> float:
        now = self._step_began[0] = time.monotonic()
        return now

    def end_step(self) -> float:
        return time.monotonic()

    def idle(self) -> None:
        self._step_began[0] = NONE

    @property
    def shot(self) -> float:
        return self.shared.shot[self._slot]

    @property
    def is_in_a_shot(self) -> bool:
        return self.shot != NONE

    def enter_shot(self, shot: float) -> None:
        self.shared.shot[self._slot] = shot
        if shot not in (NONE, self._last_shot):
            self._last_shot, self._shots_begun = shot, self._shots_begun + 1
            self.shared.shots_begun[self._slot] = self._shots_begun

    def note_connected(self) -> None:
        self.shared.connected_at[self._slot] = time.monotonic()

    @property
    def called_off(self) -> bool:
        return time.monotonic() > self.shared.stop_at[0]

    def pace_until(self, moment: float) -> bool:
        """Wait as the user asked, which is part of the rate. False means the round has ended."""
        return self._sleep_until(moment)

    def hold_until(self, moment: float) -> bool:
        """Wait for a reason of our own, which is no part of the rate."""
        self._rest()
        in_time = self._sleep_until(moment)
        self._resume()
        return in_time

    @contextmanager
    def own_request(self) -> Iterator[None]:
        """A request of our own is no part of the rate, but it may hang like any other."""
        self._step_began[0] = self._rest()
        try:
            yield
        finally:
            self._resume()

    def aside(self, work: Callable[[], None]) -> float:
        """Do bookkeeping of our own, which is no part of the rate. Returns how long it took."""
        began = self._rest()
        work()
        return self._resume() - began

    def _rest(self) -> float:
        now = self.shared.resting_since[self._slot] = time.monotonic()
        return now

    def _resume(self) -> float:
        resting, slot = self.shared.resting_since, self._slot
        # Our own slot changes first, so that two who resume at once cannot both count the rest.
        ours, resting[slot] = resting[slot], NONE
        all_since = max(ours, self.shared.window_start[0], *resting[:slot], *resting[slot + 1 :])
        now = time.monotonic()
        self._tally.unloaded_s += max(0, min(now, self.shared.window_end[0]) - all_since)
        return now

    def _sleep_until(self, moment: float) -> bool:
        self.idle()
        while (left := moment - time.monotonic()) > 0:
            if self.called_off:
                return False
            time.sleep(min(left, _NAP_SECONDS))
        return not self.called_off


class PassTimer(StepTimer):
    """In a pass a client rests whenever it is not in a step, so that the steps add up."""

    def __init__(self, shared: SharedState, slot: int, tally: Tally) -> None:
        super().__init__(shared, slot, tally)
        self.resting_cpu_s = 0.0
        """The CPU time that the client's thread has spent on our own bookkeeping."""
        self._cpu_at_rest: float | None = None
        self.rested_at = self._rest()

    def begin_step(self) -> float:
        if self._cpu_at_rest is not None:
            self.resting_cpu_s += time.thread_time() - self._cpu_at_rest
        now = self._step_began[0] = self._resume()
        return now

    def end_step(self) -> float:
        self.rested_at = self._rest()
        self.idle()
        self._cpu_at_rest = time.thread_time()
        return self.rested_at

    def pace_until(self, moment: float) -> bool:
        self.begin_step()
        in_time = self._sleep_until(moment)
        self.end_step()
        return in_time

    def hold_until(self, moment: float) -> bool:
        return self._sleep_until(moment)

    def aside(self, work: Callable[[], None]) -> float:
        work()
        return 0

    @contextmanager
    def own_request(self) -> Iterator[None]:
        self._step_began[0] = time.monotonic()
        try:
            yield
        finally:
            self.idle()
