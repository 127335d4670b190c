"""Holds a run at a site to the time and the bytes that it has stated.

Limits that follow from a budget are final. Others rest on a guess until each case has had one whole
round. Until then the run raises a limit that it comes near, and says so first. Later it stops.
"""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from mdsbench.model.axes import Case
from mdsbench.model.plan import Plan
from mdsbench.model.result import CaseResult, Round
from mdsbench.model.roles import Role
from mdsbench.testbeds.base import PlannedRound
from mdsbench.testbeds.site.costs import Cost, largest
from mdsbench.testbeds.site.forecast import (
    MARGIN_THAT_VARIES,
    USABLE_SHARE,
    Forecast,
    in_words,
    volume,
)
from mdsbench.workloads.writes.amounts import write_bytes

_MARGIN_THAT_IS_FIXED = 1.5


class Limits:
    def __init__(
        self,
        plan: Plan,
        cases: list[Case],
        notice: Callable[[str], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """The run's time counts from now. Its first limits must have been stated."""
        self._notice, self._clock = notice, clock
        self._forecast = Forecast(plan, cases)
        self._has_budget = self._is_final = bool(plan.settings.budget)
        self.limit = self._forecast.first_limit()
        self.stop_reason: str | None = None
        self._began = self._round_began = clock()
        self._bytes_before_round = self._forecast.first_look().bytes
        self._earlier_starts = self._latest_start = 0
        """The round's bytes. After an error, a pass starts its clients again."""
        self._to_come: Counter[PlannedRound] = Counter()
        self._current: PlannedRound | None = None
        self._measured: dict[Case, Cost] = {}
        """What the first whole round of each case has cost."""

    @property
    def spent(self) -> Cost:
        size = self._bytes_before_round + self._earlier_starts + self._latest_start
        return Cost(self._clock() - self._began, size)

    def expect(self, rounds: Sequence[PlannedRound]) -> None:
        """The first of these rounds is about to be played."""
        if self._has_budget:
            return
        if len(rounds) > self._to_come.total():  # A bad shot may have voided rounds.
            self._is_final = False
            self._measured.clear()
        self._to_come, self._current = Counter(rounds), rounds[0]
        self._round_began = self._clock()
        if not self._is_final and all(each.case in self._measured for each in self._to_come):
            bounds = (self._bound(each) * count for each, count in self._to_come.items())
            self._make_room(sum(bounds, Cost()), margin=1)
            self._is_final = True

    def clients_start(self) -> None:
        self._earlier_starts += self._latest_start
        self._latest_start = 0

    def looked(self, received_bytes: int) -> None:
        """Another look may follow, and read as much."""
        self._bytes_before_round += received_bytes
        self._make_room(Cost(0, received_bytes))

    def round_progressed(self, received_bytes: int) -> None:
        before, self._latest_start = self._latest_start, received_bytes
        # The next look must come in time, even if the round goes twice as fast until then.
        size = 2.0 * (received_bytes - before)
        if self._current and self._current.case in self._measured:
            # A round that keeps to its own bound has that much left at most.
            left = self._bound(self._current).bytes - self._earlier_starts - received_bytes
            size = min(size, left) if left >= 0 else size
        self._make_room(Cost(0, size))

    def round_ended(self, record: CaseResult, measured: Round) -> None:
        case, tally = record.case, measured.of_group(Role.READERS).tally
        received = tally.traffic.bytes_received if tally.traffic else None
        if received is None:
            received = tally.all_bytes if case.traits.uses_server else 0
        received += measured.checked_writes * write_bytes(case)  # They were read back.
        counted = self._earlier_starts + self._latest_start
        self._bytes_before_round += max(counted, received)
        self._earlier_starts = self._latest_start = 0
        if self._current:
            if not self._current.is_first_pass:
                seconds = max(self._clock() - self._round_began, tally.wall_s)
                self._measured.setdefault(case, Cost(seconds, max(counted, received)))
            self._to_come -= Counter([self._current])
        if self._to_come and not record.failure:
            self._make_room(largest(self._measured.get(r.case, Cost()) for r in self._to_come))

    def _make_room(self, upcoming: Cost, margin: float = 2) -> None:
        """Raise the limits or stop the run, if what comes next would bring it near one."""
        soon, near = self.spent + upcoming, self.limit * USABLE_SHARE
        if soon.seconds > near.seconds and not self._has_budget:  # The runner keeps to a budget.
            name, cause = in_words(self.limit.seconds), "reads take longer"
        elif soon.bytes > near.bytes:
            name, cause = volume(self.limit.bytes), "rounds read more"
        else:
            return
        if self._is_final:
            self.stop_reason = (
                f"the run stopped short of its limit of {name}, because {cause} than was "
                "expected. See whether the server is busy or failing"
            )
        else:
            self.limit = largest([self.limit, self._forecast.limit(soon * margin)])
            self._notice(f"{self._forecast.describe(self.limit)} (raised, since {cause})")

    def _bound(self, planned: PlannedRound) -> Cost:
        seen, is_timed = self._measured[planned.case], self._forecast.model.is_timed(planned)
        amount = seen * (MARGIN_THAT_VARIES if is_timed else _MARGIN_THAT_IS_FIXED)
        return replace(amount, seconds=seen.seconds * MARGIN_THAT_VARIES)
