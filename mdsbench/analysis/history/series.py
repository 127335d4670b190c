"""Which measurements of different nights are of the same case, and what that case is called."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from mdsbench.analysis.judge.comparable import terms_of
from mdsbench.analysis.words import Labels
from mdsbench.model.axes import AXES
from mdsbench.model.night import Measurement, Night, Rate
from mdsbench.model.result import CaseResult

FREE_AXES = [name for name, axis in AXES.items() if axis.may_differ_between_runs]
"""A series goes on when one of these changes, since that may be the very change to be found."""
_MOST_MARKS = 3


class Point(NamedTuple):
    night: Night
    measurement: Measurement


@dataclass(eq=False)
class Series:
    """One case's nights, the oldest first. All are comparable, by the judge's rule."""

    points: list[Point]
    own_axes: list[str] = field(default_factory=list)
    """Those of the free axes on which another series has another value."""
    name: str = ""

    @cached_property
    def measured(self) -> list[Point]:
        return [each for each in self.points if each.measurement.rate]

    @cached_property
    def rates(self) -> list[Rate]:
        return [each.measurement.rate for each in self.points if each.measurement.rate]

    @property
    def latest(self) -> Measurement:
        return (self.measured or self.points)[-1].measurement

    @property
    def unit(self) -> str:
        return "MB/s" if self.latest.case else "ops/s"


def series_in(nights: Sequence[Night]) -> list[Series]:
    found = [series for points in _comparable(nights) for series in _told_apart(points)]
    _name(found)
    return found


def _comparable(nights: Sequence[Night]) -> Iterable[list[Point]]:
    groups: dict[object, list[Point]] = defaultdict(list)
    last_terms: dict[object, object] = {}
    for night in nights:
        for each in night.measurements:
            case = (each.test, each.case, each.columns.get("own_data"))
            # A case with no rate does not say which data was missing, so it joins its last night.
            if each.rate or case not in last_terms:
                last_terms[case] = tuple(terms_of(each.columns).values())
            groups[night.is_result, each.test, last_terms[case]].append(Point(night, each))
    return groups.values()


def _told_apart(points: list[Point]) -> list[Series]:
    """Two profiles that one run compared are two series. One that changed between nights is one.

    The same holds for servers, links, and every other axis that may differ between runs.
    """

    def values(name: str) -> list[object]:
        return [each.measurement.columns.get(name) for each in points]

    choices = {name: values(name) for name in ["experiment", *FREE_AXES]}
    choices["plan"] = [each.night.plan for each in points]
    apart = [name for name, each in choices.items() if _are_side_by_side(points, each)]
    groups: dict[object, list[Point]] = defaultdict(list)
    for position, point in enumerate(points):
        groups[tuple(choices[name][position] for name in apart)].append(point)
    return [Series(each, [name for name in apart if name in AXES]) for each in groups.values()]


def _are_side_by_side(points: list[Point], values: list[object]) -> bool:
    """Whether one run has several of the values, or the runs keep going back to earlier ones."""
    nights = [each.night for each in points]
    if len(set(zip(nights, values, strict=True))) > len(set(nights)):
        return True
    returns = len(list(groupby(values))) - len(set(values))
    return returns >= 2 and returns > len(values) / 3


def _name(found: list[Series]) -> None:
    """A case is named as in its own run. Where names clash, what differs is added."""
    tests = {each.latest.test for each in found}
    short = {test: test.rpartition("::")[2] for test in tests}
    if len(set(short.values())) < len(tests):
        short = {test: test for test in tests}
    namesakes: dict[str, list[Series]] = defaultdict(list)
    for series in found:
        night, measurement = series.points[-1]
        cases = [x.case for x in night.measurements if x.case and x.test == measurement.test]
        parts = [short[measurement.test]]
        if measurement.case and (len(cases) > 1 or not measurement.test):
            parts.append(Labels(list(map(CaseResult, cases))).of(measurement.case))
        namesakes[", ".join(filter(None, parts))].append(series)
    for name, alike in namesakes.items():
        for series, marks in zip(alike, _marks(alike), strict=True):
            series.name = ", ".join([name, *marks])


def _marks(alike: list[Series]) -> list[list[str]]:
    """The few values that tell some cases apart, or else a number for each."""
    columns = [each.latest.columns for each in alike]
    marks: list[list[str]] = [[] for _ in alike]

    def distinct(lists: list[list[str]]) -> int:
        return len(set(map(tuple, lists)))

    for name in [*AXES, *terms_of({})]:
        words = (f"{name.replace('_', ' ')} {each.get(name) or 'none'}" for each in columns)
        longer = [[*own, word] for own, word in zip(marks, words, strict=True)]
        if distinct(longer) > distinct(marks):
            marks = longer
    if distinct(marks) < len(alike) or len(marks[0]) > _MOST_MARKS:
        return [[f"no. {number}"] for number in range(1, len(alike) + 1)]
    return marks
