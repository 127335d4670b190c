"""A run against an earlier one or a history, case by case, and whether it passes."""

from dataclasses import dataclass

from mdsbench.analysis.figures.limits.bottleneck import Limit
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.judge.baseline import Baseline
from mdsbench.analysis.judge.differences import Difference, around_the_runs, what_grew
from mdsbench.analysis.judge.verdicts import Change, Outcome, judge_runs
from mdsbench.analysis.summary import Summary
from mdsbench.errors import MdsbenchError
from mdsbench.model.axes import AXES

_REMEDIES = {
    Outcome.NO_DIFFERENCE: "Run both again with more --rounds or a longer --duration",
    Outcome.ONE_ROUND: "Run both with --rounds 5 or more, and without --quick",
}


@dataclass(frozen=True)
class Changes:
    old: Summary | None
    """The earlier run. It is None if the baselines come from a history."""
    new: Summary
    changes: list[Change]
    only_old: list[Row]
    only_new: list[Row]
    now_skipped: list[Row]
    differences: list[Difference]
    """What differs around the runs."""
    threshold: float
    drift: float

    @property
    def regressed(self) -> bool:
        return any(each.outcome in (Outcome.REGRESSION, Outcome.NOW_FAILS) for each in self.changes)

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
                remedy = _REMEDIES.get(change.outcome, "Run both on equal terms")
                return f"{doubt}. {remedy}"
        return None

    def doubt_about(self, change: Change) -> str | None:
        """Why a case that has not regressed cannot pass either."""
        name = self.new.labels.of(change.new.case)
        if change.outcome is Outcome.NOT_COMPARABLE:
            return f"{name} cannot be compared: {change.reason}"
        if change.outcome is Outcome.REGRESSION or change.is_usual:
            return None
        if change.ratio and self.looks_slower(change):
            why = change.reason or "that is within the noise"
            return f"{name} looks {1 - change.ratio.value:.0%} slower, but {why}"
        if self._is_too_noisy(change) and (loss := self._capacity_lost(change)) > self.threshold:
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
        return change.ratio is not None and change.ratio.value < 1 - self.threshold

    def grew(self, change: Change) -> list[Difference]:
        """The costs that rose in a case that looks slower."""
        is_explicable = self.looks_slower(change) and change.outcome is not Outcome.NOT_COMPARABLE
        return what_grew(change.old.row, change.new) if is_explicable and change.old.row else []

    def _is_too_noisy(self, change: Change) -> bool:
        if change.ratio is None or change.outcome is not Outcome.NO_DIFFERENCE:
            return False
        return (change.ratio.low or 0) < 1 - self.threshold

    def _capacity_lost(self, change: Change) -> float:
        """The share by which the link or path got slower, for a case that the network limits."""
        if change.old.row is None:
            return 0
        rows = (change.old.row, change.new)
        before, after = (row.figures.link_ceiling_mb_s for row in rows)
        limits = {row.diagnosis.limit for row in rows}
        return 1 - after / before if before and after and Limit.NETWORK in limits else 0


def compare(old: Summary, new: Summary, threshold: float, drift: float = 0) -> Changes:
    once_measured = [(a, b) for a, b in _matched(old.rows, new.rows) if a.is_ok]
    pairs = [(a, b) for a, b in once_measured if b.figures.status != "skipped"]
    if not pairs:
        raise MdsbenchError(
            "the results have no measured case in common. Run the same plan for both"
        )
    matched = {row for pair in pairs for row in pair}
    return Changes(
        old,
        new,
        judge_runs([(Baseline.of(a, drift), b) for a, b in pairs], threshold),
        only_old=[row for row in old.rows if row not in matched],
        only_new=[row for row in new.rows if row not in matched],
        now_skipped=[b for _, b in once_measured if b.figures.status == "skipped"],
        differences=around_the_runs(old.result, new.result, pairs),
        threshold=threshold,
        drift=drift,
    )


def _matched(old: list[Row], new: list[Row]) -> list[tuple[Row, Row]]:
    """Pairs of rows with the same key. Among equal cases, the same experiment is preferred."""
    # An axis may be the change between the runs only if each of them has one value of it.
    ignored = {
        name
        for name, axis in AXES.items()
        if axis.may_differ_between_runs
        if all(len({getattr(row.case, name) for row in rows}) == 1 for rows in (old, new))
    }
    waiting: dict[str, list[Row]] = {}
    for row in old:
        waiting.setdefault(row.case.key(ignored), []).append(row)
    matches: dict[Row, Row] = {}
    for any_experiment in (False, True):
        for row in new:
            alike = waiting.get(row.case.key(ignored), [])
            fitting = [
                a for a in alike if any_experiment or a.case.experiment == row.case.experiment
            ]
            if fitting and row not in matches:
                matches[row] = fitting[0]
                alike.remove(fitting[0])
    return [(matches[row], row) for row in new if row in matches]
