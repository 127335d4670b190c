"""A new run against a history: the level that each case must keep, and the site's own noise."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import dropwhile
from statistics import fmean

from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.history.causes import Opener, Record, Records, what_differs
from mdsbench.analysis.history.history import fit
from mdsbench.analysis.history.levels import Level, Trend, odd_limit
from mdsbench.analysis.history.series import FREE_AXES, Point, Series, series_in
from mdsbench.analysis.judge.baseline import Baseline
from mdsbench.analysis.judge.changes import Changes
from mdsbench.analysis.judge.verdicts import judge_runs, mismatches
from mdsbench.analysis.stats import Variance
from mdsbench.analysis.summary import Summary
from mdsbench.model.night import Night, Rate

_ESTABLISHED_NIGHTS = 7
"""A faster level that has ended counts only if it lasted this long. A lucky spell does not."""
_NIGHTS_TO_KNOW_THE_NOISE = 5


class Baselines:
    """The baseline of each case in some nights. One night is a history too."""

    def __init__(self, nights: Sequence[Night], open_result: Opener, drift: float = 0) -> None:
        """`drift` is the least that two runs are taken to differ by, beyond their rounds."""
        self._series = [each for each in series_in(nights) if each.rates]
        self._records, self._drift = Records(open_result), drift
        self._known: dict[Series, tuple[Baseline, Record]] = {}

    def compare(self, new: Summary, threshold: float, share: float = 1) -> Changes:
        """`share` is the part of the error rate that other tests and other looks leave to this."""
        matched = {row: self._of(found) for row in new.rows if (found := self._match(row, new))}
        measured = {row: x for row, x in matched.items() if row.figures.status != "skipped"}
        differences = [
            difference
            for row, (_, record) in measured.items()
            for difference in what_differs(record, Record(row.columns, new.result, row))
        ]
        return Changes(
            None,
            new,
            judge_runs([(old, row) for row, (old, _) in measured.items()], threshold, share),
            only_old=[],
            only_new=[row for row in new.rows if row not in measured],
            now_skipped=[row for row in matched if row not in measured],
            differences=list(dict.fromkeys(differences)),
            threshold=threshold,
            drift=self._drift,
        )

    def _match(self, row: Row, new: Summary) -> Series | None:
        """The series of the same case. One that is not comparable serves only to say why not."""
        test, key = new.result.plan.test, row.case.key(FREE_AXES)
        alike = [x.case for x in new.rows if x.case.key(FREE_AXES) == key]
        varied = [axis for axis in FREE_AXES if len({getattr(x, axis) for x in alike}) > 1]
        ranks = {}
        for series in self._series:
            case, own_test = series.latest.case, series.latest.test
            if case is None or case.key(FREE_AXES) != key or not _may_be_one(own_test, test):
                continue
            differing = {a for a in FREE_AXES if getattr(case, a) != getattr(row.case, a)}
            if differing.isdisjoint([*varied, *series.own_axes]):
                ranks[series] = (
                    not mismatches(series.latest.columns, row.columns),
                    own_test == test,
                    case.experiment == row.case.experiment,
                    -len(differing),
                    series.measured[-1].night.started,
                    -len(own_test),
                )
        return max(ranks, key=ranks.__getitem__, default=None)

    def _of(self, series: Series) -> tuple[Baseline, Record]:
        if series not in self._known:
            self._known[series] = self._derive(replace(series, points=_accepted(series.measured)))
        return self._known[series]

    def _derive(self, series: Series) -> tuple[Baseline, Record]:
        trend = fit(series.rates, share=1 / len(self._series))
        level = _level_to_keep(trend)
        record = self._records.of(series.measured[level.usual[-1]])
        noise, count = trend.noise, len(level.usual)
        least_usual = None
        if noise and len(series.rates) - len(trend.odd) >= _NIGHTS_TO_KNOW_THE_NOISE:
            reach = odd_limit(noise.times(1 + 1 / count), len(series.rates))
            least_usual = level.rate * math.exp(-reach)
        baseline = Baseline(
            level.rate,
            _variances([series.rates[each] for each in level.usual], noise, self._drift),
            series.latest.columns,
            record.row,
            # What held one night back says nothing of the mean of several.
            record.row.remarks if record.row and count == 1 else (),
            [series.measured[each].night for each in level.usual],
            math.sqrt(noise.value) if noise else None,
            least_usual,
        )
        return baseline, record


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


def _variances(rates: list[Rate], noise: Variance | None, drift: float) -> list[Variance] | None:
    """The error of the level itself, and what a new night adds that its rounds do not show."""
    in_rounds = Variance(
        fmean(each.variance or 0 for each in rates), sum(each.rounds - 1 for each in rates) or 1
    )
    stated = Variance(drift**2)
    if noise is None:
        return None if rates[0].variance is None else [in_rounds, stated]
    between = Variance(max(0, noise.value - in_rounds.value), noise.freedom)
    measured = between.times(1 + 1 / len(rates))
    return [in_rounds.times(1 / len(rates)), max(measured, stated, key=lambda each: each.value)]
