"""What `compare` says."""

from collections.abc import Iterator

from mdsbench.analysis.judge.changes import Changes
from mdsbench.analysis.words import BLANK, number, percent
from mdsbench.report.layout import engine_line
from mdsbench.report.table import Layout, Table
from mdsbench.report.words import with_bound, with_interval


def lay_out_changes(found: Changes) -> Layout:
    heading = [
        f"{age}: {engine_line(summary.result)}, {summary.result.started}"
        for age, summary in (("Old", found.old), ("New", found.new))
        if summary
    ]
    around = [list(each) for each in found.differences]
    tables = [
        _baselines(found),
        _rates(found),
        _growth(found),
        Table("What differs around the runs", ["What", "Old", "New"], "lll", around),
    ]
    return Layout(heading, [table for table in tables if table.rows], list(_notes(found)))


def _baselines(found: Changes) -> Table:
    rows = [
        [
            found.new.labels.of(change.new.case),
            str(len(nights)),
            *(f"{night.started:%Y-%m-%d}" for night in (nights[0], nights[-1])),
            percent(change.old.noise),
        ]
        for change in found.changes
        if (nights := change.old.nights)
    ]
    title = "Old: each case's level in the history, with its noise from night to night"
    return Table(title, ["Case", "Nights", "From", "To", "Noise"], "lrllr", rows)


def _rates(found: Changes) -> Table:
    rows = [
        [
            found.new.labels.of(change.new.case),
            number(change.old.rate.mb_s),
            number(change.new.figures.mb_s_total),
            with_interval(change.ratio.value, change.ratio.high) if change.ratio else BLANK,
            with_bound(change),
        ]
        for change in found.changes
    ]
    title = "Total MB/s; the ratio is new over old, with its 95% interval"
    return Table(title, ["Case", "Old", "New", "Ratio", "Verdict"], "lrrrl", rows)


def _growth(found: Changes) -> Table:
    rows = [
        ["" if index else found.new.labels.of(change.new.case), *cost]
        for change in found.changes
        for index, cost in enumerate(found.grew(change))
    ]
    title = "What grew in the cases that look slower"
    return Table(title, ["Case", "Cost", "Old", "New"], "llrr", rows)


def _notes(found: Changes) -> Iterator[str]:
    for age, summary, unmatched in (
        ("old", found.old, found.only_old),
        ("new", found.new, found.only_new),
    ):
        for row in unmatched:
            name = (summary or found.new).labels.of(row.case)
            yield f"Not compared, from the {age} run: {name} ({row.figures.status})."
    if noisy := [change.new.case for change in found.too_noisy]:
        slowdown = f"a slowdown of over {100 * found.threshold:g}%"
        yield f"{found.new.labels.of_all(noisy)}: too noisy to rule out {slowdown}."
    if found.drift:
        yield f"The intervals include a drift of {100 * found.drift:g}% between runs."
    elif all(change.old.noise for change in found.changes):
        yield "The intervals include the history's own noise from night to night."
    else:
        yield (
            "The intervals come from these runs' rounds. If two runs of an unchanged site differ "
            "by more, as they may where CPUs set the rate, state that with --drift."
        )
