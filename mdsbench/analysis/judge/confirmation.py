"""How `advise` judges a set-up: it must beat the current one, and need each of its changes."""

from dataclasses import dataclass, replace
from functools import cached_property

from mdsbench.analysis.figures.limits.bottleneck import is_noticeable, own_time_in_the_rate
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.judge.verdicts import Comparison, judge_turns
from mdsbench.analysis.summary import Summary, summarize
from mdsbench.model.axes import AXES, Case
from mdsbench.model.result import CaseResult, HostRound, Result

ADVISED_AXES = [axis.name for axis in AXES.values() if axis.is_advised]
CONFIRMATION = "confirmation"
"""Starts the name of the experiment in which a search's best set-up is measured afresh."""
LEAST_ROUNDS_TO_CONFIRM = 3


def changes(current: Case, other: Case) -> list[str]:
    """The axes on which `other` would change the current set-up."""
    return [axis for axis in current.differing_axes(other) if axis in ADVISED_AXES]


def with_one_change_less(current: Case, other: Case) -> list[Case]:
    return [replace(other, **{axis: getattr(current, axis)}) for axis in changes(current, other)]


def beats(row: Row, simpler: Row) -> bool:
    """Whether the change between the two was shown to help, or `simpler` cannot run at all."""
    if simpler.record.skipped or simpler.record.failure:
        return True
    if not simpler.is_ok:
        return False
    axis = row.case.differing_axes(simpler.case)[0]
    return judge_turns([(axis, simpler, row)])[0].helps


@dataclass(frozen=True)
class Confirmation:
    rows: list[Row]
    """The current set-up, the candidate, and the candidate without each of its changes."""

    @cached_property
    def gains(self) -> dict[Row, Comparison]:
        """Each against the current one. There are none until all have had enough rounds."""
        current, *others = self.rows
        working = [row for row in self.rows if not (row.record.skipped or row.record.failure)]
        if not current.is_ok or any(r.figures.rounds < LEAST_ROUNDS_TO_CONFIRM for r in working):
            return {}
        pairs = [(changes(current.case, r.case)[0], current, r) for r in others if r in working]
        return {each.other: each for each in judge_turns(pairs)}

    @property
    def advised(self) -> Comparison | None:
        """The fastest set-up whose every change was shown to help."""
        return next((each for each in self._helping if self._needs_all(each.other)), None)

    @property
    def next_candidate(self) -> Case | None:
        """A simpler set-up than the candidate that also helped, but has several changes left."""
        for each in [] if self.advised else self._helping:
            if not self._has_all_simpler(each.other):
                return each.other.case
        return None

    @property
    def _helping(self) -> list[Comparison]:
        helping = [each for each in self.gains.values() if each.helps]
        return sorted(helping, key=lambda each: -each.ratio.value)

    def _simpler(self, row: Row) -> list[Row]:
        cases = with_one_change_less(self.rows[0].case, row.case)
        return [each for each in self.rows if each.case in cases]

    def _has_all_simpler(self, row: Row) -> bool:
        return len(self._simpler(row)) == len({*with_one_change_less(self.rows[0].case, row.case)})

    def _needs_all(self, row: Row) -> bool:
        return self._has_all_simpler(row) and all(beats(row, each) for each in self._simpler(row))


def timed_at_work(result: Result) -> tuple[Summary, bool]:
    """The summary, with each pass that our safeguards held back timed by its average client.

    That is the best that such a case could do, so a gain over it is a lower bound. The second
    value says whether there was any such pass.
    """
    cases = [_at_work(each) if _was_held(each) else each for each in result.cases]
    return summarize(replace(result, cases=cases)), any(map(_was_held, result.cases))


def _was_held(record: CaseResult) -> bool:
    is_crowd = record.work.is_pass and record.reconnects and record.case.clients > 1
    return is_crowd and not record.failure and is_noticeable(own_time_in_the_rate(record), record)


def _at_work(record: CaseResult) -> CaseResult:
    def host_at_work(host: HostRound) -> HostRound:
        idle_s = host.tally.safeguard_s / host.clients
        tally = replace(host.tally, held_s=0, unloaded_s=idle_s, reads_by_client=[])
        return replace(host, window_s=tally.working_s / host.clients, tally=tally)

    rounds = [each.with_hosts(list(map(host_at_work, each.hosts))) for each in record.rounds]
    return replace(record, rounds=rounds)
