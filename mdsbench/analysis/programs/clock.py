"""Turning the seconds of several threads into seconds of the program's run."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from mdsbench.model.recording import Request

_MOST_THREADS = 10_000


@dataclass(slots=True)
class _Thread:
    first: float
    last: float
    waiting_s: float = 0.0
    accounts: dict[str, float] = field(default_factory=lambda: defaultdict(float))


class WallClock:
    """Adds up seconds by account. While four threads are at work, a second of each counts as a
    quarter. A thread is at work from its first request to its last."""

    def __init__(self) -> None:
        self._threads: dict[object, _Thread] = {}
        self._totals: dict[str, float] = defaultdict(float)

    def accounts_for(self, request: Request, is_captured: bool = False) -> dict[str, float]:
        """The accounts of the request's thread, for the caller to add to.

        Packets do not tell a second thread from a second connection of the first. So a captured
        request stands alone, and shares its seconds only with those that are under way too.
        """
        key = object() if is_captured else request.thread
        if (thread := self._threads.get(key)) is None:
            if len(self._threads) >= _MOST_THREADS:
                self._settle()
            thread = self._threads[key] = _Thread(request.started, request.ended)
        thread.first = min(thread.first, request.started)
        thread.last = max(thread.last, request.ended)
        thread.waiting_s += request.waiting_s
        return thread.accounts

    def totals(self) -> dict[str, float]:
        self._settle()
        return self._totals

    def _settle(self) -> None:
        threads = [each for each in self._threads.values() if each.last > each.first]
        self._threads = {}
        if not threads:
            return
        firsts, lasts = np.array([(each.first, each.last) for each in threads]).T
        edges = np.unique([firsts, lasts])
        begun, over = (np.searchsorted(np.sort(each), edges, "right") for each in (firsts, lasts))
        shared = np.cumsum([0, *(np.diff(edges) / np.maximum(begun - over, 1)[:-1])])
        own_s = np.interp(lasts, edges, shared) - np.interp(firsts, edges, shared)
        for thread, seconds in zip(threads, own_s.tolist(), strict=True):
            # One thread may wait on several connections at once, and so for longer than it ran.
            share = seconds / max(thread.last - thread.first, thread.waiting_s)
            for account, amount in thread.accounts.items():
                self._totals[account] += share * amount
