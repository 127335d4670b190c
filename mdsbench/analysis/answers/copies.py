"""Whether a local copy pays. It is never simply the faster mode, since it must first be made."""

import math
from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import Any

from mdsbench.analysis.answers.findings import Finding, Topic
from mdsbench.analysis.figures.copy import CopyFigures, copy_figures
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.figures.steps import job_s, job_s_in
from mdsbench.analysis.judge.verdicts import Outcome, judge_turns
from mdsbench.analysis.summary import Summary
from mdsbench.analysis.words import counted, duration, number

REPAYS, NEVER_REPAYS, NOT_KNOWN = "copy-repays", "copy-never-repays", "copy-not-known"
_NOTICEABLE = 0.02
_BEYOND_DOUBT = 2
"""Even too few rounds for a verdict show a gain, if each is this many times as fast."""


@dataclass(frozen=True)
class Payback:
    row: Row
    cost: CopyFigures
    rival: Row | None
    """The case that does the same job soonest, of those that read from the server."""
    code: str
    readings: int | None = None
    doubt: str = ""

    def document(self, rows: list[Row]) -> dict[str, Any]:
        return {
            "case": rows.index(self.row),
            "against": rows.index(self.rival) if self.rival else None,
            "code": self.code,
            "seconds": self.cost.copy_s,
            "mb": self.cost.copy_mb,
            "readings": self.readings,
            "in_page_cache": self.cost.copy_in_page_cache,
        }


def paybacks(summary: Summary, choices: Container[str]) -> Iterator[Payback]:
    """A rival may differ from the copy's case in the axes `choices`."""
    servers = [row for row in summary.measured if row.case.traits.uses_server and not row.fault]
    for row in summary.measured:
        if row.case.traits.reads_a_copy and (cost := copy_figures(row.record)).copy_s is not None:
            alike = [each for each in servers if each.case.key(choices) == row.case.key(choices)]
            own = [each for each in alike if each.case.experiment == row.case.experiment]
            rival = min(own or alike, key=lambda each: job_s(each.record), default=None)
            yield Payback(row, cost, rival, *_verdict(summary, row, cost.copy_s, rival))


def _verdict(
    summary: Summary, row: Row, copy_s: float, rival: Row | None
) -> tuple[str, int | None, str]:
    if rival is None:
        return NOT_KNOWN, None, "no mode that reads from the server has a rate for the same job"
    if row.case.rate:
        return NOT_KNOWN, None, "--rate set the speed"
    if flags := rival.diagnosis.held_back_by:
        return NOT_KNOWN, None, f"{' and '.join(flags)} held {rival.case.mode} back"
    if (
        making := row.record.making
    ) and making.tally.paced_s > _NOTICEABLE * making.tally.working_s:
        return NOT_KNOWN, None, "--max-mb-s held back the making of the copy"
    [judged] = judge_turns([("mode", rival, row)], summary.result.plan)
    slowest_s = max(map(job_s_in, row.record.rounds))
    is_plain = _BEYOND_DOUBT * slowest_s < min(map(job_s_in, rival.record.rounds))
    is_unsure = judged.outcome in (Outcome.ONE_ROUND, Outcome.NO_DIFFERENCE)
    saving_s = job_s(rival.record) - job_s(row.record)
    if saving_s > 0 and (judged.helps or (is_unsure and is_plain)):
        return REPAYS, math.ceil(copy_s / saving_s), ""
    if judged.winner is rival or judged.is_tie:
        return NEVER_REPAYS, None, ""
    return NOT_KNOWN, None, judged.reason.rstrip(".") or "noise hides the difference"


def finding_on(summary: Summary, payback: Payback, is_alone: bool) -> Finding:
    """`is_alone` says that the run has no other copy to tell this one from."""
    row, rival, cost = payback.row, payback.rival, payback.cost
    name = "" if is_alone else f" for {summary.labels.without_mode(row.case)}"
    cache = " from the page cache" if cost.copy_in_page_cache else " from the disk"
    against = ""
    if rival:
        changed = [each for each in rival.case.differing_axes(row.case) if each != "batch"]
        way = ", ".join(map(rival.label, changed))
        against = f", against {duration(job_s(rival.record))} with {way}"
    verdict = {
        REPAYS: f"It repays its cost in {counted(payback.readings or 0, 'reading')} of these shots",
        NEVER_REPAYS: "It never repays its cost",
        NOT_KNOWN: f"How many readings repay it is not known, since {payback.doubt}",
    }
    claim = (
        f"A local HDF5 copy{name} takes {duration(cost.copy_s or 0)} to make and "
        f"{number(cost.copy_mb)} MB of disk. The job then takes {duration(job_s(row.record))}"
        f"{cache}{against}. {verdict[payback.code]}."
    )
    evidence = ["The copy was made once, by thin clients, and is not compressed."]
    if cost.copy_in_page_cache:
        evidence.append("A copy that has left the page cache is slower to read.")
    return Finding(Topic.MODE, payback.code, claim, evidence, rows=[row, *filter(None, [rival])])
