"""What made a case slower than its baseline: the machine, the path or the software."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from statistics import geometric_mean

from mdsbench.analysis.figures.limits.bottleneck import Limit
from mdsbench.analysis.figures.noise import Cost, client_cpu_s, server_cpu_s
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.history.causes import SavedCase
from mdsbench.analysis.judge.differences import LEAST_ADDED_DELAY_S, LEAST_GROWTH, ms_between_reads
from mdsbench.analysis.judge.machine import Speed, runs_the_server, speed_over
from mdsbench.analysis.stats import Variance, ratio_from
from mdsbench.analysis.words import count, number, percent
from mdsbench.model.night import Rate, speed_from
from mdsbench.model.result import Result

_LEAST_PART = 0.3
"""A cause is named if it accounts for this share of the time that a read lost."""
_LEAST_CASES = 3


class Culprit(Enum):
    """Each value is a word of the `cause` column."""

    MACHINE = "machine"
    PATH = "path"
    SERVER_MACHINE = "server-machine"
    SOFTWARE = "software"


@dataclass(frozen=True)
class Suspect:
    culprit: Culprit
    evidence: str
    added_ms: float = 0
    """What it adds to the time between one client's reads."""


@dataclass(frozen=True)
class ThenAndNow:
    """One case on the latest night of its baseline, and now."""

    old_result: Result
    old: Row
    new_result: Result
    new: Row

    @classmethod
    def of(cls, saved: SavedCase, result: Result, row: Row) -> "ThenAndNow | None":
        """A run that pytest-benchmark saved holds too little."""
        if not (saved.result and saved.row and row.is_ok):
            return None
        return cls(saved.result, saved.row, result, row)

    @property
    def capacity_lost(self) -> float:
        """The share by which the link or path got slower, for a case that the network limits."""
        rows = (self.old, self.new)
        before, after = (row.figures.link_ceiling_mb_s for row in rows)
        limits = {row.diagnosis.limit for row in rows}
        return 1 - after / before if before and after and Limit.NETWORK in limits else 0

    @property
    def share_on_the_server(self) -> float:
        """The share of a read's time that it spends on the server's CPUs, or waits for them."""
        return self._ms_on("server") / ms_between_reads(self.new)

    @property
    def share_beyond_doubt(self) -> float:
        """The share of a read's time that a slower path, or more to send over it, has added.

        Unlike CPU time, those are measured apart from the rate, and hardly vary.
        """
        added_ms = [each.added_ms for each in (*self._in_the_path(), *self._in_the_counts())]
        return max(added_ms, default=0) / ms_between_reads(self.new)

    def speed(self, of_the_server: bool) -> Speed | None:
        is_apart = of_the_server and not runs_the_server(self.new_result, self.new)
        old, new = (
            speed_from(each.yardsticks.server if is_apart else each.yardsticks.clients)
            for each in (self.old_result, self.new_result)
        )
        return speed_over([old], new)

    def growth(self, cost: Cost) -> float | None:
        old, new = (list(map(cost, row.record.rounds)) for row in (self.old, self.new))
        return geometric_mean(new) / geometric_mean(old) if min(old + new) > 0 else None

    def blame(self) -> Suspect | None:
        """The cause that adds the most, apart from our own machine, if it adds enough."""
        lost_ms = ms_between_reads(self.new) - ms_between_reads(self.old)
        found = [*self._in_the_path(), *self._in_the_counts(), *self._in_the_cpus()]
        worst = max(found, key=lambda each: each.added_ms, default=None)
        return worst if worst and worst.added_ms > _LEAST_PART * lost_ms > 0 else None

    def _in_the_path(self) -> list[Suspect]:
        old, new, found = self.old.figures, self.new.figures, []
        if (lost := self.capacity_lost) > 1 - 1 / LEAST_GROWTH:
            added_ms = lost * self.new.diagnosis.time_ms.get(Limit.NETWORK.value, 0)
            found.append(Suspect(Culprit.PATH, f"it carries {percent(lost)} less", added_ms))
        if old.rtt_ms and new.rtt_ms and new.rtt_ms > old.rtt_ms + 1000 * LEAST_ADDED_DELAY_S:
            waits = (Limit.ROUND_TRIPS.value, Limit.TCP_WINDOW.value)
            waiting_ms = sum(self.new.diagnosis.time_ms.get(name, 0) for name in waits)
            evidence = f"a round trip takes {number(new.rtt_ms)} ms, not {number(old.rtt_ms)}"
            found.append(
                Suspect(Culprit.PATH, evidence, waiting_ms * (1 - old.rtt_ms / new.rtt_ms))
            )
        return found

    def _in_the_counts(self) -> list[Suspect]:
        found = []
        for column, limit, unit in (
            ("round_trips_per_read", Limit.ROUND_TRIPS, "round trips"),
            ("wire_mb_per_read", Limit.NETWORK, "MB on the wire"),
        ):
            old, new = (row.columns[column] for row in (self.old, self.new))
            if old and new and new > LEAST_GROWTH * old:
                added_ms = self.new.diagnosis.time_ms.get(limit.value, 0) * (1 - old / new)
                evidence = f"a read needs {count(new)} {unit}, not {count(old)}"
                found.append(Suspect(Culprit.SOFTWARE, evidence, added_ms))
        return found

    def _in_the_cpus(self) -> list[Suspect]:
        found = []
        for cost, whose in ((client_cpu_s, "client"), (server_cpu_s, "server")):
            growth, speed = self.growth(cost), self.speed(of_the_server=whose == "server")
            if not (growth and speed):
                continue
            ms = self._ms_on(whose)
            if (net := growth * speed.ratio) > LEAST_GROWTH:
                evidence = f"at equal speed, a read takes {net - 1:.0%} more of the {whose}'s CPU"
                found.append(Suspect(Culprit.SOFTWARE, evidence, ms * (1 - 1 / net)))
            is_apart = whose == "server" and not runs_the_server(self.new_result, self.new)
            if is_apart and speed.is_changed:
                evidence = f"it was {percent(1 - speed.ratio)} slower at fixed work"
                found.append(Suspect(Culprit.SERVER_MACHINE, evidence, ms * (1 - speed.ratio)))
        return found

    def _ms_on(self, whose: str) -> float:
        """A read's time on one side's CPUs, with its wait for them if they were full."""
        diagnosis = self.new.diagnosis
        if (cpus := diagnosis.busy_cpus) and cpus.ms_per_read and diagnosis.is_full:
            ms: float = self.new.columns[f"{whose}_cpu_ms_per_read"] or 0
            return ms_between_reads(self.new) * min(1, ms / cpus.ms_per_read)
        return diagnosis.time_ms.get(f"{whose}-cpu", 0)


def more_work_on_the_server(cases: Sequence[ThenAndNow]) -> float:
    """The share of its CPU time that a read has gained at equal speed, if many cases show that."""
    speed = cases[0].speed(of_the_server=True) if cases else None
    growths = [each.growth(server_cpu_s) for each in cases]
    if speed is None or not _have_grown([g * speed.ratio for g in growths if g], speed.variance):
        return 0
    # On a shared machine, the clients' CPU time is a second yardstick, and a closer one.
    shared = [each for each in cases if runs_the_server(each.new_result, each.new)]
    pairs = [(each.growth(server_cpu_s), each.growth(client_cpu_s)) for each in shared]
    if pairs and not _have_grown([server / own for server, own in pairs if server and own], 0):
        return 0
    return 1 - 1 / (speed.ratio * geometric_mean(filter(None, growths)))


def _have_grown(growths: Sequence[float], common_variance: float) -> bool:
    if len(growths) < _LEAST_CASES:
        return False
    mean = Rate.of(growths)
    noise = [Variance(mean.variance or 0, len(growths) - 1), Variance(common_variance)]
    return (ratio_from(mean.value, noise).low or 0) > 1 and mean.value > LEAST_GROWTH
