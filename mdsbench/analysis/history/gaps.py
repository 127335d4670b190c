"""What a history lacks: missing nights, failed cases, changed plans and damaged files."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path
from statistics import median_low

from mdsbench.analysis.history.series import Series
from mdsbench.analysis.judge.comparable import mismatches
from mdsbench.analysis.words import counted
from mdsbench.model.night import Night, SavedNights

_LEAST_SCHEDULE = timedelta(minutes=50)
"""Runs that are closer than this follow no schedule, so none of them can be missed."""


@dataclass(frozen=True)
class Gap:
    kind: str
    """The kind of gap: damaged, missing, failed, skipped, cut-short or plan-changed."""
    detail: str
    started: datetime | None = None
    file: Path | None = None
    series: tuple[Series, ...] = ()
    """The cases that it concerns. There are none if it concerns a whole file."""
    nights: int = 1


def gaps_in(archive: SavedNights, found: Sequence[Series]) -> list[Gap]:
    """Damaged files come first, and then the rest by date. What several cases share stands once."""
    concerned: dict[Gap, list[Series]] = defaultdict(list)
    for series in found:
        for gap in (*_without_rates(series), *_missing(series)):
            concerned[gap].append(series)
    for series, gap in _changed_plans(archive.nights, found):
        concerned[gap].append(series)
    gaps = [replace(gap, series=tuple(series)) for gap, series in concerned.items()]
    gaps += [
        Gap("cut-short", "the run was cut short", night.started, night.file)
        for night in archive.nights
        if not night.finished
    ]
    damaged = [Gap("damaged", why, file=file) for file, why in archive.unread.items()]
    return damaged + sorted(gaps, key=lambda gap: gap.started or archive.nights[0].started)


def _without_rates(series: Series) -> Iterator[Gap]:
    for night, measurement in series.points:
        if not measurement.rate:
            kind = measurement.reason.partition(":")[0]
            yield Gap(kind, measurement.reason, night.started, night.file)


def _usual_wait(series: Series) -> timedelta:
    waits = [b.night.started - a.night.started for a, b in pairwise(series.points)]
    return median_low(waits) if waits else timedelta()


def _missing(series: Series) -> Iterator[Gap]:
    usual = _usual_wait(series)
    if usual < _LEAST_SCHEDULE:
        return
    for before, after in pairwise(each.night.started for each in series.points):
        if (missed := round((after - before) / usual) - 1) > 0:
            # Cases of one night start at different times, and must still share their gap.
            first = (before + usual).replace(minute=0, second=0, microsecond=0)
            first = first.replace(hour=0) if usual > timedelta(hours=18) else first
            yield Gap("missing", f"{counted(missed, 'night')} missing", first, nights=missed)


def _changed_plans(
    nights: Sequence[Night], found: Sequence[Series]
) -> Iterator[tuple[Series, Gap]]:
    """The cases that were added, dropped, or replaced by a like one, as when the shots changed."""
    # The tests of one night run one after another, so they may be most of a night apart.
    slack = 0.75 * max(map(_usual_wait, found), default=timedelta())
    forerunners = _forerunners(nights, found)
    replaced = set(forerunners.values())
    for series in found:
        first, last = series.points[0].night, series.points[-1].night
        if earlier := forerunners.get(series):
            terms = mismatches(earlier.latest.columns, series.latest.columns)
            changed = "; ".join(
                f"{x.column} {x.now or 'none'}, not {x.then or 'none'}" for x in terms[:3]
            )
            yield series, _plan_changed(first, f"not comparable with earlier nights ({changed})")
        elif slack and first.started - nights[0].started > slack:
            yield series, _plan_changed(first, "first measured")
        has_ended = slack and nights[-1].started - last.started > slack
        if has_ended and series not in replaced and first is not last:
            yield series, _plan_changed(last, "last measured")


def _plan_changed(night: Night, detail: str) -> Gap:
    return Gap("plan-changed", detail, night.started, night.file)


def _forerunners(nights: Sequence[Night], found: Sequence[Series]) -> dict[Series, Series]:
    """For each case that took another's place, the most similar one that its run no longer had."""
    cases_of: dict[Night, list[Series]] = defaultdict(list)
    for series in found:
        for point in series.points:
            cases_of[point.night].append(series)
    previous: dict[object, list[Series]] = {}
    forerunners = {}
    for night in filter(cases_of.__contains__, nights):
        cases = cases_of[night]
        source = (night.plan, night.is_result and cases[0].latest.test)
        gone = [each for each in previous.get(source, []) if each not in cases]
        for new in (each for each in cases if each.points[0].night is night):
            distances = {
                old: len(mismatches(old.latest.columns, new.latest.columns))
                for old in gone
                if old.latest.test == new.latest.test
            }
            if distances and min(distances.values()):
                forerunners[new] = min(distances, key=distances.__getitem__)
        previous[source] = cases
    return forerunners
