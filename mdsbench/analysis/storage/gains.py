"""What a cure gained on its copy, for a link like the site's."""

from dataclasses import dataclass
from statistics import geometric_mean

from mdsbench.analysis.judge.verdicts import WORTH_IT
from mdsbench.analysis.stats import Estimate, estimate
from mdsbench.analysis.storage.costs import bytes_per_s
from mdsbench.model.link import Link
from mdsbench.model.survey import Proof, Timing

_BEYOND_ANY_NOISE = 3
"""A node may be so slow that only one round fits, which then has no interval."""


@dataclass(frozen=True)
class Gain:
    mode: str
    before_s: float
    after_s: float
    ratio: Estimate
    is_over_the_link: bool

    @property
    def helps(self) -> bool:
        """The rule for any winner: the gain is beyond noise, and large enough to matter."""
        if self.ratio.low is None:
            return self.ratio.value >= _BEYOND_ANY_NOISE
        return self.ratio.value >= WORTH_IT and self.ratio.low > 1

    @property
    def hurts(self) -> bool:
        return self.ratio.value <= 1 / WORTH_IT and (self.ratio.high or 1) < 1


def gains_of(proof: Proof, link: Link) -> list[Gain]:
    """One for each mode that was timed, with any clear gain first, and then the largest."""
    found = []
    for mode, timing in proof.before.items():
        before, after = _seconds(timing, link), _seconds(proof.after[mode], link)
        ratio = estimate([old / new for old, new in zip(before, after, strict=True)])
        times = geometric_mean(before), geometric_mean(after)
        found.append(Gain(mode, *times, ratio, timing.is_over_the_link))
    return sorted(found, key=lambda each: (not each.helps, -each.ratio.value))


def _seconds(timing: Timing, link: Link) -> list[float]:
    """A client waits for each answer before it asks again, so a link's time simply adds."""
    added_s = timing.round_trips * link.round_trip_s
    added_s += timing.bytes_received / bytes_per_s(link) if link.bits_per_s else 0
    return [each + (0 if timing.is_over_the_link else added_s) for each in timing.seconds]
