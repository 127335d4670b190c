"""Tables for a user's own signals: where the time went, what was slowest, what was missing."""

from mdsbench.analysis.answers.table import Table
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.figures.steps import PASS_STEPS, figures_by_signal
from mdsbench.analysis.storage.reasons import why_slow
from mdsbench.analysis.summary import Summary
from mdsbench.analysis.words import Labels, count, number, ranges
from mdsbench.model.plan import Signal
from mdsbench.model.result import Result

_SLOWEST = 5
_MOST_GAPS = 12


def tables(summary: Summary) -> list[Table]:
    signals, labels = summary.result.plan.signals, summary.labels
    rows = [row for row in summary.rows if row.is_ok and row.record.work.is_pass]
    found = [
        _unfinished(summary.rows, labels),
        _time(rows, labels),
        _first_passes(summary.rows, labels),
        _slowest(rows, summary.result, labels),
    ]
    return [*found, _missing(rows[0], signals)] if rows else found


def _unfinished(rows: list[Row], labels: Labels) -> Table:
    cells = [
        [
            labels.of(row.case),
            f"{row.figures.unfinished_shots_read:,}",
            f"{row.figures.unfinished_shots_left:,}",
            number(row.figures.unfinished_mb_s),
        ]
        for row in rows
        if row.figures.unfinished_shots_read is not None
    ]
    title = "The pass that was interrupted, which is in no comparison"
    return Table(title, ["Case", "Shots read", "Shots left", "Total MB/s"], "lrrr", cells)


def _time(rows: list[Row], labels: Labels) -> Table:
    parts = [*PASS_STEPS, "idle"]
    cells = [
        [
            labels.of(row.case),
            number(row.steps.pass_s),
            *(number(round(row.columns[f"pass_{part}_s"], 6) or None) for part in parts),
        ]
        for row in rows
    ]
    title = "Seconds for a pass, and the average client's steps, which add up to it"
    if any(row.case.mode == "distributed" for row in rows):
        title += " (distributed connects in open)"
    return Table(title, ["Case", "Pass", *map(str.title, parts)], "lrrrrrrr", cells)


def _first_passes(rows: list[Row], labels: Labels) -> Table:
    cells = [
        [
            labels.of(row.case),
            str(row.record.first_pass_shots),
            number(row.figures.first_pass_mb_s),
            number(row.figures.mb_s_total),
        ]
        for row in rows
        if row.figures.first_pass_mb_s
    ]
    title = "Total MB/s on first meeting a block of shots of its own, and in later passes"
    return Table(title, ["Case", "Shots", "First pass", "Later"], "lrrr", cells)


def _slowest(rows: list[Row], result: Result, labels: Labels) -> Table:
    cells = []
    for row in rows:
        timed = {n: each for n, each in figures_by_signal(row.record).items() if each.ms_per_read}
        slowest = sorted(timed.items(), key=lambda pair: -(pair[1].ms_per_read or 0))
        for rank, (index, each) in enumerate(slowest[:_SLOWEST]):
            cells.append(
                [
                    "" if rank else labels.of(row.case),
                    result.plan.signals[index].name,
                    number(each.ms_per_read),
                    number(each.mb_per_read),
                    count(each.round_trips_per_read),
                    why_slow(result, index),
                ]
            )
    headers = ["Case", "Signal", "ms", "MB", "Round\ntrips", "Why"]
    shown = len(headers) - (not any(each[-1] for each in cells))
    cells = [each[:shown] for each in cells]
    return Table("The slowest signals, per read", headers[:shown], "llrrrl"[:shown], cells)


def _missing(row: Row, signals: list[Signal]) -> Table:
    ledger = row.record.rounds[0].tally.ledger
    absent = [
        (f"tree {tree}", "no such shot", shots) for tree, shots in ledger.missing_shots.items()
    ]
    gaps = [
        (signals[index].name, reason, shots)
        for index, entry in sorted(ledger.signals.items())
        for reason, shots in entry.gaps.items()
    ]
    gaps.sort(key=lambda gap: -gap[2].count)
    cells = [
        [name, reason, f"{shots.count:,}", ranges(shots.listed)]
        for name, reason, shots in absent + gaps[:_MOST_GAPS]
    ]
    if rest := gaps[_MOST_GAPS:]:
        more = sum(shots.count for _, _, shots in rest)
        cells.append([f"{len(rest)} more", "", f"{more:,}", "listed by --format json"])
    title = "Missing in a pass, and never timed as reads"
    return Table(title, ["What", "Why", "Count", "Shots"], "llrl", cells)
