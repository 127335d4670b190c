"""Intervals and tests. The samples are rounds, never reads, and are taken on a log scale."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from mdsbench.model.night import Rate

ALPHA = 0.05
_MOST_FREEDOM = 1000
_MOST_BORROWED_FREEDOM = 20
_LEAST_VARIANCE = 1e-5


@dataclass(frozen=True)
class Estimate:
    """A geometric mean. With one sample it has no interval."""

    value: float
    low: float | None = None
    high: float | None = None
    p: float | None = None
    """The two-sided p-value against a true value of 1."""

    @property
    def reach(self) -> float:
        """How far its interval reaches to each side, on the log scale."""
        return math.log(self.high / self.value) if self.high else 0

    def times(self, factor: float) -> "Estimate":
        low, high = (end and end * factor for end in (self.low, self.high))
        return replace(self, value=self.value * factor, low=low, high=high)


@dataclass(frozen=True)
class Variance:
    """A variance on the log scale."""

    value: float
    freedom: float = math.inf
    """The degrees of freedom that it was estimated with. One that the user states has no limit."""

    def times(self, factor: float) -> "Variance":
        return Variance(self.value * factor, self.freedom)


def estimate(samples: Sequence[float], share: float = 1) -> Estimate:
    """`share` is the part of the error rate that is left to it by other looks at the samples."""
    logs = [math.log(sample) for sample in samples]
    mean = statistics.fmean(logs)
    if len(logs) < 2:
        return Estimate(samples[0])
    return _from_log_scale(
        mean, statistics.stdev(logs) / math.sqrt(len(logs)), len(logs) - 1, share
    )


def of_rounds(rate: Rate) -> Variance | None:
    return None if rate.variance is None else Variance(rate.variance, rate.rounds - 1)


def ratio_from(ratio: float, variances: Sequence[Variance], share: float = 1) -> Estimate:
    """Welch's test, for a ratio whose logarithm has these independent sources of error."""
    total = sum(each.value for each in variances)
    spread = sum(each.value**2 / each.freedom for each in variances)
    freedom = min(_MOST_FREEDOM, total**2 / spread) if spread else _MOST_FREEDOM
    return _from_log_scale(math.log(ratio), math.sqrt(total), freedom, share)


def moderated(variances: Iterable[float], freedom: int) -> list[Variance]:
    """Variances of several like things, each of which borrows from the rest (Smyth, 2004).

    The less they differ beyond chance, the more degrees of freedom each one borrows.
    """
    from scipy.special import digamma, polygamma

    def bias(count: int) -> float:
        """What the logarithm of a variance with this much freedom is off by, on average."""
        return float(digamma(count / 2)) - math.log(count / 2)

    values = [max(_LEAST_VARIANCE, each) for each in variances]
    logs = [math.log(each) for each in values]
    excess = statistics.variance(logs) - polygamma(1, freedom / 2)
    choices = range(1, min(_MOST_BORROWED_FREEDOM, len(values) - 1) + 1)
    borrowed = max((each for each in choices if polygamma(1, each / 2) >= excess), default=1)
    common = math.exp(statistics.fmean(logs) - bias(freedom) + bias(borrowed))
    total = freedom + borrowed
    return [Variance((freedom * each + borrowed * common) / total, total) for each in values]


def t_limit(freedom: float, share: float = 1) -> float:
    """How many standard errors a 95% interval reaches to each side."""
    from scipy.special import stdtrit  # It is slow to load, and one round never needs it.

    return float(stdtrit(freedom, 1 - share * ALPHA / 2))


def trend_p(series: Sequence[float]) -> float:
    """The two-sided p-value of a straight line's slope through three or more values."""
    from scipy.special import stdtr

    r, freedom = statistics.correlation(range(len(series)), series), len(series) - 2
    return 2 * float(stdtr(freedom, -abs(r) * math.sqrt(freedom / max(1 - r * r, 1e-12))))


def _from_log_scale(mean: float, error: float, freedom: float, share: float = 1) -> Estimate:
    """The estimate with its 95% t interval."""
    from scipy.special import stdtr

    margin = min(t_limit(freedom, share) * error, 100)
    t = abs(mean) / max(error, 1e-12)
    p = min(1, 2 * float(stdtr(freedom, -t)) / share)
    return Estimate(math.exp(mean), math.exp(mean - margin), math.exp(mean + margin), p)


def holm(p_values: Sequence[float | None]) -> list[bool]:
    """Which tests hold, with a 5% chance at most that any of them does so falsely."""
    tests = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    holds = [False] * len(p_values)
    for rank, (p, index) in enumerate(tests):
        if p > ALPHA / (len(tests) - rank):
            break
        holds[index] = True
    return holds
