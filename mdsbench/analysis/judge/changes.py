"""A run against an earlier one or a history, case by case, and whether it passes."""

import math
import shlex
from bisect import bisect_right
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from statistics import NormalDist

from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.history.causes import SavedCase, what_differs
from mdsbench.analysis.judge.baseline import Baselines, rate_of
from mdsbench.analysis.judge.comparable import OWN_DATA
from mdsbench.analysis.judge.culprits import Culprit, Suspect
from mdsbench.analysis.judge.differences import Difference, what_grew
from mdsbench.analysis.judge.machine import met_other_work
from mdsbench.analysis.judge.runs import Change, judge_runs
from mdsbench.analysis.judge.signals import with_signals_judged
from mdsbench.analysis.judge.verdicts import Outcome
from mdsbench.analysis.stats import ALPHA, Estimate
from mdsbench.analysis.summary import Summary
from mdsbench.errors import MdsbenchError
from mdsbench.model.night import Measurement, Night, WritesMade, speed_from
from mdsbench.model.options import moment

_MOST_BY_CHANCE = 0.1
"""However noisy a case is, it cannot pass if it looks slower than the threshold by this much."""
_REMEDIES = {
    Outcome.NO_DIFFERENCE: "Run both again with more --rounds or a longer --duration",
    Outcome.ONE_ROUND: "Run both with --rounds 5 or more, and without --quick",
}


@dataclass(frozen=True)
class Changes:
    new: Summary
    changes: list[Change]
    only_new: list[Row]
    now_skipped: list[Row]
    differences: list[Difference]
    """What differs around the runs."""
    threshold: float
    drift: float
    old: Summary | None = None
    only_old: list[Row] = field(default_factory=list)
    """If the baseline is one result: that, and its cases that the new run lacks."""

    @property
    def regressed(self) -> bool:
        return any(each.is_worse for each in self.changes)

    @property
    def doubt(self) -> str | None:
        """Why a new run that has not regressed cannot pass either, with the remedy."""
        if self.regressed:
            return None
        if not self.new.result.finished:
            return "the new run was cut short. Run it again"
        if self.now_skipped:
            reason = self.now_skipped[0].figures.reason
            return f"a case that the old run measured is now skipped: {reason}"
        for change in self.changes:
            if doubt := self.doubt_about(change):
                has_one_round = change.machine.of_one_round and change.outcome in _REMEDIES
                outcome = Outcome.ONE_ROUND if has_one_round else change.outcome
                remedy = _REMEDIES.get(outcome, "Run both on equal terms")
                remedy = self.how_to_repeat(change, "--signals") or remedy
                return f"{doubt}. {remedy}"
        return None

    def how_to_repeat(self, change: Change, flag: str) -> str | None:
        """The remedy where the runs read other signals or shots, as the newest may be."""
        plan, night = self.new.result.plan, change.old.nights[-1]
        then, now = (each.columns.get(OWN_DATA) for each in (change.old.latest, change.new))
        if not (then and now) or then == now or plan.replay:
            return None
        is_known = night.is_result and night.file.name
        file = shlex.quote(str(night.file)) if is_known else "with the result that it saved"
        return f"To read the same as the earlier run, give {flag} {file}, and no shots"

    def doubt_about(self, change: Change) -> str | None:
        """Why a case that has not regressed cannot pass either."""
        name = self.new.labels.of(change.new.case)
        if change.outcome is Outcome.NOT_COMPARABLE:
            return f"{name} cannot be compared: {change.reason}"
        if change.outcome is Outcome.REGRESSION or change.is_usual:
            return None
        if change.ratio and change.net and self._looks_slower_than_by_chance(change):
            why = change.reason or "that is within the noise"
            ratio = change.ratio if self.looks_slower(change) else change.net
            return f"{name} looks {1 - ratio.value:.0%} slower, but {why}"
        loss = change.both.capacity_lost if change.both else 0
        if self._is_too_noisy(change) and loss > self.threshold:
            return (
                f"the path that limits {name} carries {loss:.0%} less than it did, and the rounds "
                "are too noisy to show what that costs"
            )
        return None

    @property
    def too_noisy(self) -> list[Change]:
        """The cases with no clear difference whose interval has room for a regression."""
        return list(filter(self._is_too_noisy, self.changes))

    def looks_slower(self, change: Change) -> bool:
        """Whether the best estimate is past the threshold, however sure that is."""
        ratios = (change.ratio, change.net)
        return all(each and each.value < 1 - self.threshold for each in ratios)

    def culprit(self, change: Change) -> Suspect | None:
        """What made a case slower, if it looks so and something that was measured explains it."""
        if change.outcome is Outcome.SLOWER_MACHINE:
            return Suspect(Culprit.MACHINE, change.machine.evidence or "it was a little slower")
        if change.outcome is Outcome.OBSTRUCTED and self.looks_slower(change):
            is_busy = met_other_work(change.new)
            return Suspect(Culprit.MACHINE, "other work kept its CPUs busy") if is_busy else None
        return change.both.blame() if change.both and self._is_explicable(change) else None

    def grew(self, change: Change) -> list[Difference]:
        """The costs that rose in a case that looks slower."""
        old = change.old.latest.row
        return what_grew(old, change.new) if self._is_explicable(change) and old else []

    def _is_explicable(self, change: Change) -> bool:
        return self.looks_slower(change) and change.outcome is not Outcome.NOT_COMPARABLE

    def _looks_slower_than_by_chance(self, change: Change) -> bool:
        """The worst of many cases look slower than they are, each by what its rank suggests."""
        if change.net is None or change.net.value >= 1 - self.threshold:
            return False
        if change.outcome is not Outcome.NO_DIFFERENCE:
            return change.outcome is Outcome.SLOWER or self.looks_slower(change)
        rank, normal = bisect_right(self._ranked, _in_reaches(change.net)), NormalDist()
        expected = normal.inv_cdf((rank - 3 / 8) / (len(self._ranked) + 1 / 4))
        reaches = max(0, expected / normal.inv_cdf(ALPHA / 2))
        by_chance = min(_MOST_BY_CHANCE, reaches * change.net.reach)
        return self.looks_slower(change) and change.net.value + by_chance < 1 - self.threshold

    @cached_property
    def _ranked(self) -> list[float]:
        return sorted(_in_reaches(each.net) for each in self.changes if each.net)

    def _is_too_noisy(self, change: Change) -> bool:
        if change.ratio is None or change.outcome is not Outcome.NO_DIFFERENCE:
            return False
        return (change.ratio.low or 0) < 1 - self.threshold


def _in_reaches(ratio: Estimate) -> float:
    """How far a ratio lies from 1, for the width of its interval."""
    return math.log(ratio.value) / ratio.reach if ratio.reach else 0


def compare_with_nights(
    baselines: Baselines, new: Summary, threshold: float, share: float = 1
) -> Changes:
    """`share` is the part of the error rate that other tests and other looks leave to this."""
    matched = baselines.of(new.rows, new.result.plan.test)
    measured = {row: old for row, old in matched.items() if row.figures.status != "skipped"}
    cases = [(old.latest, SavedCase(row.columns, new.result, row)) for row, old in measured.items()]
    judged = judge_runs([(old, row) for row, old in measured.items()], new.result, threshold, share)
    return Changes(
        new,
        [with_signals_judged(each, new.result, threshold, share / len(judged)) for each in judged],
        only_new=[row for row in new.rows if row not in measured],
        now_skipped=[row for row in matched if row not in measured],
        differences=what_differs(cases),
        threshold=threshold,
        drift=baselines.drift,
    )


def compare(
    old: Summary, new: Summary, threshold: float, drift: float = 0, file: str = ""
) -> Changes:
    """One earlier run is a history of one night. `file` is where that run is saved."""
    baselines = Baselines([_night_of(old, Path(file))], lambda _: old.result, drift)
    found = compare_with_nights(baselines, new, threshold)
    if not found.changes:
        raise MdsbenchError(
            "the results have no measured case in common. Run the same plan for both"
        )
    compared = {each.old.latest.row.case for each in found.changes if each.old.latest.row}
    return replace(found, old=old, only_old=[row for row in old.rows if row.case not in compared])


def _night_of(summary: Summary, file: Path) -> Night:
    def measurement(row: Row) -> Measurement:
        written = row.writing.record.rounds if row.writing and row.writes.writes else []
        writes = WritesMade(rate_of(written), row.writes.late_share) if written else None
        return Measurement("", row.case, rate_of(row.record.rounds), row.columns, writes=writes)

    measurements = [measurement(row) for row in summary.rows if row.is_ok]
    started, speed = moment(summary.result.started), speed_from(summary.result.yardsticks.clients)
    return Night(file, started, measurements, is_result=True, speed=speed)
