"""Whether the same work took a client longer at the end of its pass than at the start."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

_MOST_READINGS = 64
"""With this many readings of a shot, every other one is dropped, so a long pass stays small."""
_MOST_RATIOS = 32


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
