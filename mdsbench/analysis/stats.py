"""Intervals and tests. The samples are rounds, never reads, and are taken on a log scale."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

ALPHA = 0.05


@dataclass(frozen=True)
class Estimate:
    """A geometric mean. With one sample it has no interval."""

    value: float
    low: float | None = None
    high: float | None = None
    p: float | None = None
    """Two-sided, against a true value of 1."""


def estimate(samples: Sequence[float]) -> Estimate:
    logs = [math.log(sample) for sample in samples]
    mean = statistics.fmean(logs)
    if len(logs) < 2:
        return Estimate(samples[0])
    return from_log_scale(mean, statistics.stdev(logs) / math.sqrt(len(logs)), len(logs) - 1)


def paired_ratio(numerators: Sequence[float], denominators: Sequence[float]) -> Estimate:
    """Rounds of the same pass are paired, so that a slow minute cancels out."""
    return estimate([a / b for a, b in zip(numerators, denominators, strict=False)])


def from_log_scale(mean: float, error: float, freedom: float) -> Estimate:
    """A 95% t interval."""
    from scipy.special import stdtr, stdtrit  # slow to load, and one round never needs it

    margin = min(float(stdtrit(freedom, 1 - ALPHA / 2)) * error, 100)
    t = abs(mean) / max(error, 1e-12)
    p = 2 * float(stdtr(freedom, -t))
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
