"""What a replay left out of its recording, and what came out otherwise than it was recorded."""

from collections.abc import Iterator
from dataclasses import dataclass

from mdsbench.analysis.figures.group import total_tally
from mdsbench.analysis.figures.limits.bottleneck import is_noticeable, own_time_in_the_rate
from mdsbench.analysis.figures.remarks.remark import Kind, Remark
from mdsbench.analysis.words import counted
from mdsbench.model.plan import Plan
from mdsbench.model.replay import NEW_ERROR, how_to_allow
from mdsbench.model.result import CaseResult, Result

_MOST_NAMED = 3


@dataclass
class ReplayFigures:
    """Each field is a CSV column, which is blank unless the case is a replay."""

    skipped_requests: int | None = None
    """The recorded requests, and items of a getMany, that were not sent."""
    new_errors: int | None = None
    changed_sizes: int | None = None
    """`new_errors` and `changed_sizes` count the requests of the round that had the most."""


def replay_figures(result: Result, record: CaseResult) -> ReplayFigures:
    if not result.plan.replay:
        return ReplayFigures()
    figures = ReplayFigures(sum(each.count for each in result.plan.replay.skipped))
    if record.rounds and not record.failure:
        tallies = [each.tally for each in record.rounds]
        errors = [each.errors[NEW_ERROR].count for each in tallies if NEW_ERROR in each.errors]
        figures.new_errors = max(errors, default=0)
        figures.changed_sizes = max(
            sum(entry.resized for entry in each.ledger.signals.values()) for each in tallies
        )
    return figures


def remarks(result: Result, record: CaseResult) -> Iterator[Remark]:
    if not record.work.is_recorded:
        return
    own_s = min(total_tally(record).safeguard_s, own_time_in_the_rate(record))
    if record.reconnects and is_noticeable(own_s, record):
        detail = (
            "several clients reconnect, so the time includes some of the two requests that we add "
            "to each connection as a safeguard. One client, or `advise`, leaves them out"
        )
        yield Remark("", detail)
    if count := replay_figures(result, record).changed_sizes:
        entries = (entry for one in record.rounds for entry in one.tally.ledger.signals.values())
        example = next(entry.resizing for entry in entries if entry.resized)
        detail = f"{counted(count, 'answer')} changed in size since the recording: {example}"
        yield Remark("changed sizes", detail, Kind.RESIZED)


def what_was_left_out(plan: Plan) -> Iterator[str]:
    """The caveats that hold for every case of a replay."""
    if not (facts := plan.replay):
        return
    if facts.skipped:
        total = sum(each.count for each in facts.skipped)
        kinds = [f"{each.reason} ({each.count:,})" for each in facts.skipped[:_MOST_NAMED]]
        rest = " --details has the rest." if len(facts.skipped) > _MOST_NAMED else ""
        remedy = f" {how_to_allow(facts.unknown_functions)}".rstrip()
        yield (
            f"Only reads are replayed, so the figures leave out {counted(total, 'request')}. "
            f"The reasons: {'; '.join(kinds)}.{rest}{remedy}"
        )
    if facts.mode == "distributed" and not all(facts.plays_files(c.traits) for c in plan.cases()):
        yield (
            "A recording does not show whether a distributed program wanted a node's values, times "
            "or units, so other modes ask for the values of each node that it fetched."
        )
