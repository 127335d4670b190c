"""A case's nights as one line of bars, for the console.

There are only eight heights, so they go to what matters. Noise is drawn flat, and the scale does
not follow it: a fall of a third looks the same on a steady site as on a noisy one.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from mdsbench.analysis.history.levels import Floats, Trend

_BARS = "▁▂▃▄▅▆▇█"
_TOP = 6
"""The height of the fastest level. The bar above it is left for a night that was faster still."""
_A_THIRD = math.log(3 / 2)
_NEVER_NOISE = 0.6 * _A_THIRD
"""A night this far from its level is drawn, however noisy the others are."""
_NOISE_REACH = 3
_MOST_BARS, _LATEST_NIGHTS = 24, 8


def bars(rates: Sequence[float], trend: Trend) -> str:
    """The latest nights have a bar each. In a long history, the earlier ones share theirs."""
    logs = np.log(rates)
    levels = np.concatenate([_levels_in(logs[each.nights]) for each in trend.levels])
    reach = min(_NEVER_NOISE, _NOISE_REACH * math.sqrt(trend.noise.value if trend.noise else 0))
    nights = np.where(np.abs(logs - levels) > reach, logs, levels)
    drawn = np.array([_middle(nights[a:b]) for a, b in pairwise(_edges(len(logs)))])
    return "".join(_BARS[round(each)] for each in _heights(drawn).clip(0, len(_BARS) - 1))


def _middle(logs: Floats) -> float:
    """A median that is one of the nights, and so never lies between two levels."""
    return float(np.sort(logs)[len(logs) // 2])


def _levels_in(logs: Floats) -> Floats:
    """Each night's level. A large step counts even with too few nights to be called a change."""
    if (count := len(logs)) > 1:
        before = np.arange(1, count)
        sums = np.cumsum(logs - logs.mean())[:-1]
        step = 1 + int(np.argmax(sums**2 / (before * (count - before))))
        parts = logs[:step], logs[step:]
        if abs(np.median(parts[0]) - np.median(parts[1])) > _NEVER_NOISE:
            return np.concatenate([np.full(len(each), np.median(each)) for each in parts])
    return np.full(count, np.median(logs))


def _edges(nights: int) -> list[int]:
    if nights <= _MOST_BARS:
        return list(range(nights + 1))
    earlier, count = nights - _LATEST_NIGHTS, _MOST_BARS - _LATEST_NIGHTS
    return [*(earlier * each // count for each in range(count)), *range(earlier, nights + 1)]


def _heights(logs: Floats) -> Floats:
    """A fall of a third takes the whole height, unless it must share that with other changes.

    Neither a lone outlier nor a far larger change may squeeze it flat. So only what lasts sets the
    scale, along with a last night that is slow, and no gap counts as more than a third.
    """
    lasting = [_middle(logs[max(0, at - 1) :][:3]) for at in range(max(1, len(logs) - 2))]
    marks = np.unique([*lasting, _middle(logs[-3:]), min(logs[-1], max(lasting))])
    rises = np.cumsum([0, *np.diff(marks).clip(max=_A_THIRD)])
    per_log = _TOP / max(_A_THIRD, rises[-1])
    beyond = logs - logs.clip(marks[0], marks[-1])
    heights: Floats = _TOP + per_log * (np.interp(logs, marks, rises) - rises[-1] + beyond)
    return heights
