"""What `compare` says."""

from mdsbench.analysis.compare import Changes
from mdsbench.analysis.summary import Summary
from mdsbench.report.layout import engine_line
from mdsbench.report.table import Layout, Table
from mdsbench.report.words import BLANK, Labels, number, with_interval


def lay_out_changes(found: Changes, old: Summary, new: Summary) -> Layout:
    labels = Labels([row.case for row in new.rows])
    rows = [
        [
            labels.of(change.new.case),
            *(number(row.figures.mb_s_total) for row in (change.old, change.new)),
            with_interval(change.ratio.value, change.ratio.high) if change.ratio else BLANK,
            change.verdict,
        ]
        for change in found.changes
    ]
    tables = [
        Table(
            "Total MB/s; the ratio is new over old, with its 95% interval",
            ["Case", "Old", "New", "Ratio", "Verdict"],
            "lrrrl",
            rows,
        ),
        Table(
            "What differs around the runs",
            ["What", "Old", "New"],
            "lll",
            [list(each) for each in found.differences],
        ),
    ]
    notes = [
        f"Not compared, from the {age} run: {names.of(row.case)} ({row.figures.status})."
        for age, names, unmatched in (
            ("old", Labels([row.case for row in old.rows]), found.only_old),
            ("new", labels, found.only_new),
        )
        for row in unmatched
    ]
    if noisy := [change.new.case for change in found.too_noisy]:
        slowdown = f"a slowdown of over {100 * found.threshold:g}%"
        notes.append(f"{labels.of_all(noisy)}: too noisy to rule out {slowdown}.")
    heading = [
        f"Old: {engine_line(old.result)}, {old.result.started}",
        f"New: {engine_line(new.result)}, {new.result.started}",
    ]
    return Layout(heading, [table for table in tables if table.rows], notes)
