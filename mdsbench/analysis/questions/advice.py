"""What a search for a faster set-up came to."""

from dataclasses import dataclass, field, replace

from mdsbench.analysis.figures.limits.bottleneck import is_noticeable, own_time_in_the_rate
from mdsbench.analysis.figures.remarks.remark import Remark
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.judge.verdicts import Comparison, Outcome, obstacle_in
from mdsbench.analysis.summary import Summary, summarize
from mdsbench.model.axes import AXES, Case
from mdsbench.model.result import CaseResult, HostRound, Result

ADVISED_AXES = [axis.name for axis in AXES.values() if axis.is_advised]
WORTH_IT = 1.05
"""The least gain for which a change is advised."""
HELD_CLIENTS = (
    "Clients that reconnect were timed only while at work, since our safeguards made them wait. "
    "Unhindered they would crowd the server more, so the true gain may be larger."
)


@dataclass(frozen=True)
class Advice:
    tried: Summary
    current: Row
    confirmation: Comparison | None
    """The best candidate against the current set-up, on fresh rounds."""
    shots: list[int] = field(default_factory=list)
    """All of the user's own shots, of which the search may have read only some."""
    was_held: bool = False
    """Whether clients waited for their turns to connect while others read."""
    unconfirmed: Row | None = None
    """The best candidate, if the budget ended before it was confirmed."""
    needed_s: float | None = None
    """About the least time for the whole search, if the budget was too short for that."""

    @property
    def winner(self) -> Row | None:
        check = self.confirmation
        if check and check.outcome is Outcome.FASTER and check.ratio.value >= WORTH_IT:
            return check.other
        return None

    @property
    def obstacle(self) -> Remark | None:
        """What makes the rates unfit to advise on."""
        check = self.confirmation
        return obstacle_in(check.base, check.other) if check else obstacle_in(self.current)


def changes(current: Case, other: Case) -> list[str]:
    """The axes on which `other` would change the current set-up."""
    return [axis for axis in ADVISED_AXES if getattr(current, axis) != getattr(other, axis)]


def unheld(result: Result) -> tuple[Summary, bool]:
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
