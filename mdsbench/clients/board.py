"""What a pool and its client processes share, so that a read costs no message."""

import enum
import math
import mmap


class Stage(enum.IntEnum):
    """The points that every client passes in a round, in order."""

    STARTING = 0
    READY = 1
    LOADED = 2
    """It has finished a read since the common start, so the queues are full."""
    READ_ONCE = 3
    """It has finished a read inside the window."""
    COUNTED = 4
    """Its last read that counts is done. It reads on, to hold the load for the others."""
    STOPPED = 5
    CLOSED = 6


IDLE = math.inf


class Board:
    """Times on this host's monotonic clock, in memory that forked processes share."""

    def __init__(self, clients: int) -> None:
        times = memoryview(mmap.mmap(-1, 8 * (3 + clients))).cast("d")
        for index in range(len(times)):
            times[index] = math.inf
        self.window_start = times[0:1]
        self.window_end = times[1:2]
        self.stop_at = times[2:3]
        self.step_began = times[3:]
        """For the watchdog: when each client began what it is doing now, or IDLE."""
