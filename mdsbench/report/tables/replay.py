"""Tables for a replay: the requests that were skipped, and the answers that changed in size."""

from mdsbench.analysis.answers.table import Table
from mdsbench.analysis.summary import Summary


def tables(summary: Summary) -> list[Table]:
    plan = summary.result.plan
    if not plan.replay:
        return []
    skipped = [[f"{each.count:,}", each.reason, each.example] for each in plan.replay.skipped]
    resized = [
        [summary.labels.of(row.case), f"{entry.resized:,}", entry.resizing]
        for row in summary.rows
        if row.is_ok
        for _, entry in sorted(row.record.rounds[0].tally.ledger.signals.items())
        if entry.resized
    ]
    return [
        Table("Skipped, and never sent", ["Count", "Because it", "Example"], "rll", skipped),
        Table("Answers that changed in size", ["Case", "Count", "Example"], "lrl", resized),
    ]
