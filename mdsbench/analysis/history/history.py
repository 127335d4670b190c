"""A history: each case's trend, the nights on which it changed, and the odd nights."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from statistics import median

from mdsbench.analysis.history.causes import Opener, SavedCases, what_else_changed
from mdsbench.analysis.history.gaps import Gap, gaps_in
from mdsbench.analysis.history.levels import LEAST_NIGHTS, Step, Trend, trend_of
from mdsbench.analysis.history.series import Point, Series, series_in
from mdsbench.analysis.judge.differences import Difference
from mdsbench.model.night import Night, Rate, SavedNights

_MOST_EXPLAINED = 20
"""Explaining a change means opening two whole results, so only the latest are explained."""
_MOST_ODD_EXPLAINED = 5


@dataclass(frozen=True, eq=False)
class LevelChange:
    series: Series
    step: Step
    differences: list[Difference] | None
    """What else changed then. It is None if that was not looked for."""

    @property
    def night(self) -> Night:
        """The first night at the new level."""
        return self.series.measured[self.step.after.usual[0]].night

    @property
    def plausible(self) -> list[Night]:
        """The nights that may be the first at the new level, for all that the noise shows."""
        return [self.series.measured[each].night for each in self.step.plausible]


@dataclass(frozen=True)
class OddNight:
    series: Series
    night: Night
    ratio: float
    """The night's rate, divided by its level's."""
    is_latest: bool
    """No usual night has followed, so it may yet prove to be the start of a change."""
    differences: list[Difference] | None


@dataclass(frozen=True)
class History:
    nights: list[Night]
    series: list[Series]
    trends: dict[Series, Trend]
    """A case that was never measured has none."""
    changes: list[LevelChange]
    odd_nights: list[OddNight]
    gaps: list[Gap]

    def when(self, moment: datetime) -> str:
        """A night's date, with as much of its time as tells it from the others."""
        return moment.isoformat(" ")[: self._time_length]

    @cached_property
    def _time_length(self) -> int:
        times = [[x.night.started.isoformat() for x in each.points] for each in self.series]
        date, minute, second = (
            len("2026-01-01"),
            len("2026-01-01 00:00"),
            len("2026-01-01 00:00:00"),
        )
        for length in (date, minute):
            if all(len({time[:length] for time in each}) == len(each) for each in times):
                return length
        return second


def history_of(
    archive: SavedNights, open_result: Opener, threshold: float = 0, explain_all: bool = False
) -> History:
    """The levels and changes of every case in an archive.

    Of 20 steady histories, at most one shows a change, however many cases each has.
    """
    found = series_in(archive.nights)
    share = 1 / max(1, sum(len(each.rates) >= 2 * LEAST_NIGHTS for each in found))
    trends = {each: fit(each.rates, share, threshold) for each in found if each.rates}
    records = SavedCases(open_result)
    return History(
        archive.nights,
        found,
        trends,
        _changes(trends, records, math.inf if explain_all else _MOST_EXPLAINED),
        _odd_nights(trends, records, math.inf if explain_all else _MOST_ODD_EXPLAINED),
        gaps_in(archive, found),
    )


def fit(rates: Sequence[Rate], share: float = 1, threshold: float = 0) -> Trend:
    # Nights cannot be steadier than their rounds, though a few may seem so by chance. Only half
    # counts, since rounds also differ in ways that are the same each night, as a cold first one.
    least_noise = math.sqrt(median(each.variance or 0 for each in rates)) / 2
    return trend_of([each.value for each in rates], least_noise, share, threshold)


def _changes(trends: dict[Series, Trend], records: SavedCases, most: float) -> list[LevelChange]:
    bare = [LevelChange(each, step, None) for each in trends for step in trends[each].steps]
    bare.sort(key=lambda each: each.night.started)
    changes = []
    for position, change in enumerate(bare):
        series, step, differences = change.series, change.step, None
        if len(bare) - position <= most:
            # These two usual nights are surely on either side of the change.
            before, after = step.before.usual, step.after.usual
            last = max((n for n in before if n < step.plausible[0]), default=before[0])
            first = min((n for n in after if n >= step.plausible[-1]), default=after[-1])
            points = series.measured[last], series.measured[first]
            differences = _between(records, *points, step.ratio.value)
        changes.append(LevelChange(series, step, differences))
    return changes


def _odd_nights(trends: dict[Series, Trend], records: SavedCases, most: float) -> list[OddNight]:
    places = [(series, position) for series in trends for position in trends[series].odd]
    places.sort(key=lambda each: each[0].measured[each[1]].night.started)
    found = []
    for number, (series, position) in enumerate(places):
        point, level = series.measured[position], trends[series].level_at(position)
        ratio, differences = series.rates[position].value / level.rate, None
        if len(places) - number <= most:
            nearest = min(level.usual, key=lambda each: abs(each - position))
            differences = _between(records, series.measured[nearest], point, ratio)
        is_latest = position > trends[series].levels[-1].usual[-1]
        found.append(OddNight(series, point.night, ratio, is_latest, differences))
    return found


def _between(records: SavedCases, old: Point, new: Point, ratio: float) -> list[Difference]:
    return what_else_changed(records.of(old), records.of(new), got_slower=ratio < 1)
