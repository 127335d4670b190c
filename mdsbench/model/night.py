"""What a history keeps of each saved run. It is little, so that thousands fit in memory."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from mdsbench.model.axes import Case


@dataclass(frozen=True, slots=True)
class Rate:
    """The geometric mean of a case's rounds, with what an interval needs."""

    value: float
    rounds: int
    variance: float | None
    """The variance of the logarithm of `value`, as the rounds show it. One round shows none."""

    @classmethod
    def of(cls, rates: Sequence[float]) -> "Rate":
        logs, count = [math.log(each) for each in rates], len(rates)
        mean = math.fsum(logs) / count
        squares = math.fsum((each - mean) ** 2 for each in logs)
        return cls(math.exp(mean), count, squares / (count - 1) / count if count > 1 else None)


def speed_from(yardstick_s: Sequence[float]) -> Rate | None:
    """A machine's speed, in yardsticks a second. One sample cannot show how sure it is."""
    return Rate.of([1 / each for each in yardstick_s]) if yardstick_s[1:] else None


@dataclass(frozen=True, slots=True)
class WritesMade:
    """What a case's writers did on one night."""

    rate: Rate
    late_share: float | None
    """The share of the writes that missed their deadline, if they had one."""


@dataclass(frozen=True, slots=True)
class Measurement:
    """One case on one night."""

    test: str
    """The pytest test or the pytest-benchmark record that it belongs to, if any."""
    case: Case | None
    """It is None for a pytest-benchmark record that mdsbench did not measure."""
    rate: Rate | None
    """Total MB/s, or operations a second if there is no `case`. None if it was not measured."""
    columns: Mapping[str, Any] = field(default_factory=dict)
    """Some of its CSV columns: at least those that decide what it is comparable with."""
    reason: str = ""
    """Why it has no rate. It starts with "failed" or "skipped"."""
    failed_gate: bool = False
    writes: WritesMade | None = None


@dataclass(frozen=True, eq=False)
class Night:
    """One saved run: a result, or a run that pytest-benchmark saved."""

    file: Path
    started: datetime
    measurements: list[Measurement]
    is_result: bool
    plan: str = ""
    finished: bool = True
    surroundings: Mapping[str, str] = field(default_factory=dict)
    """What pytest-benchmark saved of the host. A result is opened again for its own."""
    speed: Rate | None = None
    """How fast the clients' machines were, if the run measured that."""


@dataclass(frozen=True)
class SavedNights:
    """All that was found in some files and folders."""

    nights: list[Night]
    """The oldest is first."""
    unread: dict[Path, str]
    """Why each of the other files could not be used."""
