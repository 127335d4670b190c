"""A result as rows of figures, and the comparisons between them that its plan asks for."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from mdsbench.analysis.figures.row import Row, row_of
from mdsbench.analysis.figures.steps import job_s
from mdsbench.analysis.judge.pairs import Pair, both_ends_changed, pairs_of, with_releases
from mdsbench.analysis.judge.verdicts import Comparison, judge_turns
from mdsbench.analysis.words import Labels
from mdsbench.model.axes import AXES, Case
from mdsbench.model.plan import Experiment
from mdsbench.model.questions import compared_axes
from mdsbench.model.result import Result
from mdsbench.model.writes import NOT_NEEDED


@dataclass(frozen=True)
class Summary:
    result: Result
    rows: list[Row]
    comparisons: list[Comparison]
    pairs: list[Pair] = field(default_factory=list)
    """Each client with each server, if versions took turns."""
    upgrades: list[Comparison] = field(default_factory=list)
    """Each case of a pair against that of the first pair. `comparisons` lacks those that change
    both ends, since each of its own is along one axis."""

    @property
    def failed(self) -> bool:
        """Whether nothing was measured, a case failed, values disagree, or a shot was bad."""
        if not is_measured(self.result) or any(pair.faults for pair in self.pairs):
            return True
        return bool(self.result.bad_shots) or any(row.fault for row in self.rows)

    @property
    def has_writers(self) -> bool:
        return self.result.plan.has_writers

    @cached_property
    def readers(self) -> "Summary":
        """The summary without the cases in which writers are alone, or that were not needed."""
        rows = [r for r in self.rows if r.case.clients and r.record.skipped != NOT_NEEDED]
        return Summary(self.result, rows, [c for c in self.comparisons if c.base.case.clients])

    @cached_property
    def measured(self) -> list[Row]:
        return [row for row in self.rows if row.is_ok]

    @property
    def fastest(self) -> Row | None:
        """A local copy's rate leaves out its making, so it counts only if there is no other."""
        rows = [row for row in self.measured if not row.case.traits.reads_a_copy] or self.measured
        return next(iter(fastest_first(rows)), None)

    @cached_property
    def labels(self) -> Labels:
        return Labels(self.rows, replayed=self.result.plan.replay)


def summarize(result: Result) -> Summary:
    """Every case's figures, and a verdict on every pair that the plan compares."""
    own_data = result.plan.own_data()
    rows = with_releases([row_of(result, record, own_data) for record in result.cases])
    # A rate of reading is never set against one of writing.
    groups = (
        [r for r in rows if r.is_ok and bool(r.case.clients) is reads] for reads in (True, False)
    )
    along_axes = [pair for group in groups for pair in _pairs(result, group)]
    versions = compared_axes(result.plan, result.server_versions)
    pairs = pairs_of(result, rows, versions)
    across = [(versions[-1], *each) for each in both_ends_changed(pairs)]
    judged = judge_turns(along_axes + across, result.plan)
    present = {row for pair in pairs[:1] for row in pair.rows.values()}
    upgrades = [each for each in judged if each.axis in versions and each.base in present]
    return Summary(result, rows, judged[: len(along_axes)], pairs, upgrades)


def fastest_first(rows: list[Row]) -> list[Row]:
    if len({row.case.span for row in rows}) > 1:  # Fewer bytes can end the job sooner.
        return sorted(rows, key=lambda row: job_s(row.record))
    return sorted(rows, key=lambda row: -(row.figures.mb_s_total or 0))


def is_measured(result: Result) -> bool:
    """Whether any case finished a round or a first pass without failing, or trees were surveyed."""
    rounds = (each for record in result.cases for each in (record.first_pass, *record.rounds))
    return any(each and not each.failure for each in rounds) or bool(result.survey)


def by_mode(rows: Iterable[Row]) -> dict[Case, dict[str, Row]]:
    """Rows that differ only in their mode, under the case that they have in common."""
    groups: dict[Case, dict[str, Row]] = defaultdict(dict)
    for row in rows:
        groups[replace(row.case, mode="")][row.case.mode] = row
    return groups


def _pairs(result: Result, rows: list[Row]) -> Iterator[tuple[str, Row, Row]]:
    """Each value of an axis against the first, and each experiment against the one it names."""
    for experiment in result.plan.experiments:
        own = [row for row in rows if row.case.experiment == experiment.name]
        varied = [axis for axis, values in experiment.axes.items() if len(values) > 1]
        settings = [axis for axis in varied if not AXES[axis].sets_scene]
        bases = {axis: _bases(axis, experiment.axes[axis], own) for axis in settings or varied}
        for row in own:
            yield from ((axis, of[row], row) for axis, of in bases.items() if row in of)
            yield from _against(experiment, row, rows)


def _bases(axis: str, values: list[Any], rows: list[Row]) -> dict[Row, Row]:
    """For each row, the one like it that has the first value to have been measured."""
    # Only getmany has a batch size, so that is no difference between modes.
    ignored = {axis, "batch"} if axis == "mode" else {axis}
    rank = {value: place for place, value in enumerate(values)}
    firsts: dict[str, Row] = {}
    bases = {}
    rows = sorted(rows, key=lambda row: rank.get(getattr(row.case, axis), 0))
    # A copy is never the base, or the modes that read from the server would not meet.
    for row in sorted(rows, key=lambda row: row.case.traits.reads_a_copy):
        first = firsts.setdefault(row.case.key(ignored), row)
        if getattr(first.case, axis) != getattr(row.case, axis):
            bases[row] = first
    return bases


def _against(experiment: Experiment, row: Row, rows: list[Row]) -> Iterator[tuple[str, Row, Row]]:
    for base in rows:
        if base.case.experiment != experiment.against:
            continue
        differing = base.case.differing_axes(row.case)
        if len(differing) == 1 and len(experiment.axes.get(differing[0], ())) <= 1:
            yield differing[0], base, row
