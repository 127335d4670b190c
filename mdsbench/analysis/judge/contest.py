"""How two values of an axis came out over all their comparisons."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import geometric_mean

from mdsbench.analysis.judge.verdicts import Comparison


@dataclass(frozen=True)
class Contest:
    """All the comparisons of one value, `other`, with the value `base`."""

    base: str
    other: str
    comparisons: list[Comparison]

    @property
    def axis(self) -> str:
        return self.comparisons[0].axis

    @property
    def wins(self) -> list[Comparison]:
        return [each for each in self.comparisons if each.winner is each.other]

    @property
    def losses(self) -> list[Comparison]:
        return [each for each in self.comparisons if each.winner is each.base]

    @property
    def unsettled(self) -> list[Comparison]:
        return [each for each in self.comparisons if not (each.winner or each.is_tie)]

    @property
    def choice(self) -> str | None:
        """The value to use, if only one of the two ever won."""
        if bool(self.wins) == bool(self.losses):
            return None
        return self.other if self.wins else self.base

    @property
    def promise(self) -> tuple[bool, bool, bool, float]:
        """Orders contests by how much they give a reader to act on."""
        ratio = geometric_mean(each.ratio.value for each in self.wins or self.comparisons)
        return bool(self.wins and not self.losses), bool(self.wins), bool(self.losses), ratio


def contests_of(comparisons: Iterable[Comparison]) -> list[Contest]:
    """The contests among the comparisons, with the most promising first."""
    groups: dict[tuple[str, str], list[Comparison]] = defaultdict(list)
    for each in comparisons:
        groups[each.base.label(each.axis), each.other.label(each.axis)].append(each)
    found = [Contest(base, other, alike) for (base, other), alike in groups.items()]
    return sorted(found, key=lambda contest: contest.promise, reverse=True)
