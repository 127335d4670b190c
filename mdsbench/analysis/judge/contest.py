"""How two values of an axis came out over all their comparisons, in sentences."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.judge.verdicts import Comparison, Outcome
from mdsbench.analysis.words import number


@dataclass(frozen=True)
class Contest:
    """All the comparisons of one value, `other`, with the value `base`."""

    base: str
    other: str
    comparisons: list[Comparison]

    @property
    def wins(self) -> list[Comparison]:
        """Where `other` was faster, unless the gain is known to be too small to change for."""
        return [each for each in self._decided if each.outcome is Outcome.FASTER]

    @property
    def losses(self) -> list[Comparison]:
        return [each for each in self._decided if each.outcome is Outcome.SLOWER]

    @property
    def ties(self) -> list[Comparison]:
        """Where the two are known to be close."""
        return [each for each in self.comparisons if _is_close(each)]

    @property
    def unsettled(self) -> list[Comparison]:
        settled = self._decided + self.ties
        return [each for each in self.comparisons if each not in settled]

    @property
    def _decided(self) -> list[Comparison]:
        return [each for each in self.comparisons if each.winner and not _is_close(each)]

    @property
    def promise(self) -> tuple[bool, bool, bool, float]:
        """Orders contests by how much they give a reader to act on."""
        ratio = geometric_mean(each.ratio.value for each in self.wins or self.comparisons)
        return bool(self.wins and not self.losses), bool(self.wins), bool(self.losses), ratio

    def in_brief(self) -> str:
        """The outcome as one clause."""
        if self.wins and self.losses:
            return f"{self.other} won some and lost some against {self.base}"
        if found := self.wins or self.losses:
            fast, slow = (self.other, self.base) if self.wins else (self.base, self.other)
            total = len(self.comparisons)
            where = f" in {len(found)} of {total}" if len(found) < total else ""
            return f"{fast} beat {slow}{where} ({times(found)})"
        if not self.unsettled:
            return f"{self.other} changed the rate by under 5%"
        if noisy := [each for each in self.unsettled if each.bound]:
            worst = min(noisy, key=lambda each: each.ratio.low or 0)
            return f"{self.other} made no clear difference ({worst.bound})"
        if all(each.outcome is Outcome.NOT_TESTED for each in self.unsettled):
            return f"{self.other} never took effect"
        return f"{self.other} got no verdict"


def contests_of(comparisons: Iterable[Comparison]) -> list[Contest]:
    """The contests among the comparisons, with the most promising first."""
    groups: dict[tuple[str, str], list[Comparison]] = defaultdict(list)
    for each in comparisons:
        groups[each.base.case.label(each.axis), each.other.case.label(each.axis)].append(each)
    found = [Contest(base, other, alike) for (base, other), alike in groups.items()]
    return sorted(found, key=lambda contest: contest.promise, reverse=True)


def sides(comparison: Comparison) -> tuple[Row, Row]:
    """The case that had the higher rate, and then the other."""
    pair = comparison.other, comparison.base
    return pair if comparison.ratio.value >= 1 else (pair[1], pair[0])


def gain(comparison: Comparison) -> float:
    """The higher rate over the lower."""
    return max(comparison.ratio.value, 1 / comparison.ratio.value)


def gain_interval(comparison: Comparison) -> tuple[float, float]:
    """The 95% interval of the gain of a comparison that has a winner."""
    ratio = comparison.ratio
    low, high = ratio.low or ratio.value, ratio.high or ratio.value
    return (low, high) if ratio.value >= 1 else (1 / high, 1 / low)


def _is_close(comparison: Comparison) -> bool:
    return comparison.is_tie


def times(comparisons: Sequence[Comparison]) -> str:
    return f"{span(map(gain, comparisons))} times"


def span(values: Iterable[float]) -> str:
    """The lowest and the highest value, or one number if they read alike."""
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(map(number, (ordered[0], ordered[-1]))))
