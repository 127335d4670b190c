"""What a case is judged against: its level in some earlier nights. One night is a history too."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile
from statistics import fmean, geometric_mean, median

from mdsbench.analysis.figures.group import MB
from mdsbench.analysis.figures.remarks.remark import Kind, Remark
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.history.causes import Opener, SavedCase, SavedCases
from mdsbench.analysis.history.history import fit
from mdsbench.analysis.history.levels import Level, Trend, odd_limit
from mdsbench.analysis.history.series import FREE_AXES, Point, Series, series_in
from mdsbench.analysis.judge.comparable import Columns, mismatches
from mdsbench.analysis.judge.machine import MachineEffect
from mdsbench.analysis.stats import Estimate, Variance, of_rounds, ratio_from
from mdsbench.model.night import Night, Rate
from mdsbench.model.result import Round

_ESTABLISHED_NIGHTS = 7
"""A faster level that has ended counts only if it lasted this long. A lucky spell does not."""
_NIGHTS_TO_KNOW_THE_NOISE = 5
_NONE = MachineEffect()


def rate_of(rounds: Sequence[Round]) -> Rate:
    return Rate.of([each.bytes_per_s / MB for each in rounds])


@dataclass(frozen=True)
class UsualRate:
    mb_s: float
    in_rounds: Variance | None
    """Its own error, as its rounds show it. One round shows none."""
    between: Variance
    """What two runs differ by beyond their rounds."""

    def ratio_of(self, new: Rate, share: float = 1, machine: MachineEffect = _NONE) -> Estimate:
        """The new run's rate over this one, as it would be on an equal machine."""
        ratio, own = new.value / self.mb_s / machine.ratio, of_rounds(new) or machine.of_one_round
        in_rounds = self.in_rounds or machine.of_one_round
        if not (own and in_rounds):
            return Estimate(ratio)
        # What a history's nights differ by holds what their machine did, so it is not added twice.
        between = max(self.between, Variance(machine.variance), key=lambda each: each.value)
        return ratio_from(ratio, [in_rounds, between, own], share)


@dataclass(frozen=True)
class Baseline:
    rate: UsualRate
    nights: Sequence[Night]
    """The nights that it is the mean of."""
    latest: SavedCase
    """The case on the last of those nights."""
    columns: Columns
    noise: float | None
    """The standard deviation of the nights, as a share of the rate."""
    least_usual_mb_s: float | None
    """A night slower than this is unusual for the site. A short history cannot say."""
    writers: UsualRate | None
    late_share: float | None
    """The writers' rate, and the share of their writes that were late on a typical night."""
    saved_nights: Callable[[], Iterator[SavedCase]]
    """Opens the case on each of `nights` in turn."""

    def remarks_of(self, kinds: Kind) -> list[Remark]:
        """What held one night back says nothing of the mean of several."""
        row = self.latest.row
        return row.remarks_of(kinds) if row and len(self.nights) == 1 else []


class Baselines:
    """The baseline of each case in some nights."""

    def __init__(self, nights: Sequence[Night], open_result: Opener, drift: float = 0) -> None:
        """`drift` is the least that two runs are taken to differ by, beyond their rounds."""
        self.drift, self._saved = drift, SavedCases(open_result)
        measured = [each for each in series_in(nights) if each.rates]
        self._share = 1 / max(1, len(measured))
        self._series: dict[str, list[Series]] = defaultdict(list)
        for series in measured:
            if case := series.latest.case:
                self._series[case.key(FREE_AXES)].append(series)
        self._known: dict[Series, Baseline] = {}

    def of(self, rows: Sequence[Row], test: str) -> dict[Row, Baseline]:
        """For those of a run's cases that have one. `test` is the pytest test that ran them."""
        alike: dict[str, list[Row]] = defaultdict(list)
        for row in rows:
            alike[row.case.key(FREE_AXES)].append(row)
        found = {}
        for row in rows:
            if series := self._match(row, alike[row.case.key(FREE_AXES)], test):
                if series not in self._known:
                    accepted = replace(series, points=_accepted(series.measured))
                    self._known[series] = self._derive(accepted)
                found[row] = self._known[series]
        return found

    def _match(self, row: Row, alike: list[Row], test: str) -> Series | None:
        """The series of the same case. One that is not comparable serves only to say why not."""
        varied = [axis for axis in FREE_AXES if len({getattr(x.case, axis) for x in alike}) > 1]
        ranks = {}
        for series in self._series[row.case.key(FREE_AXES)]:
            case, own_test = series.latest.case, series.latest.test
            differing = {a for a in FREE_AXES if getattr(case, a) != getattr(row.case, a)}
            is_same = _may_be_one(own_test, test) and differing.isdisjoint(varied + series.own_axes)
            if case and is_same:
                ranks[series] = (
                    not mismatches(series.latest.columns, row.columns),
                    own_test == test,
                    case.experiment == row.case.experiment,
                    -len(differing),
                    series.measured[-1].night.started,
                    -len(own_test),
                )
        return max(ranks, key=ranks.__getitem__, default=None)

    def _derive(self, series: Series) -> Baseline:
        trend = fit(series.rates, self._share)
        level, noise = _level_to_keep(trend), trend.noise
        points = [series.measured[each] for each in level.usual]
        least_usual = None
        if noise and len(series.rates) - len(trend.odd) >= _NIGHTS_TO_KNOW_THE_NOISE:
            reach = odd_limit(noise.times(1 + 1 / len(points)), len(series.rates))
            least_usual = level.rate * math.exp(-reach)
        writes = [each.measurement.writes for each in points if each.measurement.writes]
        write_rates = [each.rate for each in writes]
        late_shares = [each.late_share for each in writes if each.late_share is not None]
        return Baseline(
            self._usual([series.rates[each] for each in level.usual], noise),
            [each.night for each in points],
            self._saved.of(points[-1]),
            series.latest.columns,
            math.sqrt(noise.value) if noise else None,
            least_usual,
            self._usual(write_rates, fit(write_rates).noise) if writes else None,
            median(late_shares) if late_shares else None,
            lambda: map(self._saved.of, points),
        )

    def _usual(self, rates: list[Rate], noise: Variance | None) -> UsualRate:
        """Its error is the level's own, and what a new night adds that its rounds do not show."""
        mb_s, stated = geometric_mean(each.value for each in rates), Variance(self.drift**2)
        in_rounds = Variance(
            fmean(each.variance or 0 for each in rates), sum(each.rounds - 1 for each in rates) or 1
        )
        if noise is None:
            return UsualRate(mb_s, None if rates[0].variance is None else in_rounds, stated)
        between = Variance(max(0, noise.value - in_rounds.value), noise.freedom)
        added = max(between.times(1 + 1 / len(rates)), stated, key=lambda each: each.value)
        return UsualRate(mb_s, in_rounds.times(1 / len(rates)), added)


def _may_be_one(saved: str, test: str) -> bool:
    """A run outside pytest names no test. pytest-benchmark's records add their case to the name."""
    return not saved or not test or saved == test or saved.startswith(f"{test}[")


def _accepted(points: list[Point]) -> list[Point]:
    """A night that failed the gate never joins the baseline, or a slowdown would come to pass.

    A history that the user has cut to start with such nights accepts those.
    """
    rest = list(dropwhile(lambda each: each.measurement.failed_gate, points))
    first = points[: len(points) - len(rest)]
    return first + [each for each in rest if not each.measurement.failed_gate]


def _level_to_keep(trend: Trend) -> Level:
    """The fastest level, so that neither one slowdown nor many small ones become the rule."""
    established = [each for each in trend.levels if len(each.usual) >= _ESTABLISHED_NIGHTS]
    return max([trend.levels[0], *established, trend.levels[-1]], key=lambda each: each.rate)
