"""The wall time that a command may take."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_CLOSING_SHARE, _MOST_CLOSING_SECONDS = 0.08, 5
"""Measuring ends this long before the budget does, to leave time for closing and for the answer."""


class OutOfTimeError(BaseException):
    """Like Ctrl-C, it passes the handlers that would take it for a fault of the server."""


class Budget:
    def __init__(self, seconds: float | None = None, began: float | None = None) -> None:
        """`began` is on the monotonic clock. With no `seconds`, the budget never ends."""
        self.seconds = seconds or math.inf
        self.began = time.monotonic() if began is None else began
        self._usable_s = self.seconds - min(_MOST_CLOSING_SECONDS, _CLOSING_SHARE * self.seconds)

    @property
    def spent_s(self) -> float:
        return time.monotonic() - self.began

    @property
    def left_s(self) -> float:
        """The time that is left for measuring."""
        return max(0, self._usable_s - self.spent_s)

    @contextmanager
    def enforced(self, extra_s: float = 0) -> Iterator[None]:
        """Interrupts work that cannot look at the clock itself, when the time is up."""
        if not self.left_s + extra_s:
            raise OutOfTimeError
        if self.seconds == math.inf or threading.current_thread() is not threading.main_thread():
            yield  # Only the main thread gets signals.
            return
        handler = signal.signal(signal.SIGALRM, _interrupt)
        # The caller may have an alarm of its own, as pytest-timeout does.
        theirs = signal.setitimer(signal.ITIMER_REAL, max(self.left_s + extra_s, 0.001))
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, handler)
            signal.setitimer(signal.ITIMER_REAL, *theirs)


def _interrupt(number: int, frame: object) -> None:
    raise OutOfTimeError
