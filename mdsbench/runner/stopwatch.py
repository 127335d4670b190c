"""Times a turn, and cuts it short when it is hopeless or has had its time."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from mdsbench.model.axes import Case
from mdsbench.model.budget import Budget
from mdsbench.model.result import Cut

_HOPELESS = 2.5
"""A trial is hopeless once it has taken this many times as long as a rival for the same work."""
_LEAST_SECONDS_TO_JUDGE, _LEAST_SHARE_TO_JUDGE = 2, 1 / 4
"""A stall or a slow start says little, so a trial gets this long, and this share of the time
that its rival took for the whole round."""
_LEAST_SLOWDOWN_TO_TELL = 1.5
_LEAST_RIVAL_SECONDS = 0.5
_GRACE_SHARE, _LEAST_GRACE_SECONDS, _MOST_GRACE_SECONDS = 0.02, 0.5, 10
"""The requests in hand get this share of the time that is left, so that they can finish."""


class StoppedError(Exception):
    """The run cannot go on. The testbed's `stop_reason` says why."""


class CutError(Exception):
    """The turn has had its time, which is no fault of the server or of a shot."""


@dataclass(frozen=True)
class Allowance:
    """How long a turn may take, within the budget."""

    most_s: float = math.inf
    rivals: tuple[Case, ...] = ()
    """The cases that do the same work. A turn that falls hopelessly behind one is cut short."""
    least_s: float = 0
    """The turn gets this long even if it is hopeless."""


@dataclass
class Pace:
    """How a round went. Its clients are looked at twice a second, so each time is a little late."""

    seconds: float = 0
    begun_at: dict[int, float] = field(default_factory=dict)
    """When the clients were first seen to have begun each number of shots."""

    def seconds_to_pass(self, shots_begun: int) -> float:
        later = (at for count, at in self.begun_at.items() if count > shots_begun)
        return max(_LEAST_RIVAL_SECONDS, min(later, default=self.seconds))


class Stopwatch:
    def __init__(self, budget: Budget, allowance: Allowance, rivals: Mapping[Case, Pace]) -> None:
        """`rivals` has the pace of each rival that has finished a round of the same work."""
        self._budget, self._allowance, self._rivals = budget, allowance, rivals
        self._began = self._launched = time.monotonic()
        self._launches = self._shots_begun = 0
        self._slowdown: tuple[float, Case] | None = None
        self._pace = Pace()

    @property
    def pace(self) -> Pace | None:
        """A pass that a failure broke off has none, since its time is not that of its reads."""
        return self._pace if self._launches == 1 else None

    @property
    def grace_s(self) -> float:
        share_s = _GRACE_SHARE * self._budget.left_s
        return min(_MOST_GRACE_SECONDS, max(_LEAST_GRACE_SECONDS, share_s))

    def clients_start(self) -> None:
        self._launches += 1
        self._launched = time.monotonic()

    def look(self, shots_begun: int, imposed_s: float) -> None:
        """Raises if the turn must end. `imposed_s` is time that we have made the clients spend."""
        now = time.monotonic()
        self._slowdown, is_hopeless = None, False
        if pace := self.pace:
            pace.seconds, self._shots_begun = now - self._launched, shots_begun
            pace.begun_at.setdefault(shots_begun, pace.seconds)
            is_hopeless = self._judge(pace.seconds - imposed_s)
        if is_hopeless and now - self._began > self._allowance.least_s:
            raise CutError
        self.check_allowance()

    def check_allowance(self) -> None:
        """Raises if the turn has had its time, which includes the untimed looks before a round."""
        if time.monotonic() - self._began > self._allowance.most_s or not self._budget.left_s:
            raise CutError

    def cut(self, shots: int, all_shots: int) -> Cut:
        """What a turn that was cut has shown. It was to read `shots` of a round's `all_shots`."""
        if not self._launches:
            return Cut(time.monotonic() - self._began)
        round_s = self._pace.seconds
        if shots:
            round_s *= all_shots / min(shots, self._shots_begun or shots)
        if self._slowdown and self._slowdown[0] >= _LEAST_SLOWDOWN_TO_TELL:
            return Cut(round_s, *self._slowdown)
        return Cut(round_s)

    def _judge(self, seconds: float) -> bool:
        for case, pace in self._rivals.items():
            if seconds > max(_LEAST_SECONDS_TO_JUDGE, _LEAST_SHARE_TO_JUDGE * pace.seconds):
                slowdown = seconds / pace.seconds_to_pass(self._shots_begun)
                if self._slowdown is None or slowdown > self._slowdown[0]:
                    self._slowdown = slowdown, case
        return bool(self._slowdown and self._slowdown[0] > _HOPELESS)
