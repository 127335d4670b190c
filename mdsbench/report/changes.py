"""What `compare` says."""

from mdsbench.analysis.answers.table import Table, with_bound, with_interval
from mdsbench.analysis.judge.changes import Changes
from mdsbench.analysis.judge.runs import Change
from mdsbench.analysis.questions.change import answer_of
from mdsbench.analysis.words import BLANK, number, percent
from mdsbench.model.axes import AXES
from mdsbench.report.report import Document, Report
from mdsbench.report.run import engine_line

_WORTH_SHOWING = 0.02


def changes_report(found: Changes) -> Report:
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
    answer = answer_of(found)
    return Report(
        heading,
        [table for table in tables if table.rows],
        answer,
        document=lambda: _document(found) | {"answer": answer.sentences, "codes": answer.codes},
        rows=lambda: _columns(found),
    )


def _baselines(found: Changes) -> Table:
    rows = [
        [
            found.new.labels.of(change.new.case),
            str(len(nights)),
            *(f"{night.started:%Y-%m-%d}" for night in (nights[0], nights[-1])),
            percent(change.old.noise),
        ]
        for change in found.changes
        if (nights := change.old.nights) and not found.old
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
            _machine(change),
            with_bound(change),
        ]
        for change in found.changes
    ]
    title = "Total MB/s; the ratio is new over old, with its 95% interval"
    if any(_machine(change) != BLANK for change in found.changes):
        title += ". Machine is the ratio that its speed alone would give"
    return Table(
        title, ["Case", "Old", "New", "Ratio", "Machine", "Verdict"], "lrrrrl", rows
    ).trimmed()


def _machine(change: Change) -> str:
    ratio = change.machine.ratio
    return f"{ratio:.2f}" if abs(ratio - 1) >= _WORTH_SHOWING else BLANK


def _growth(found: Changes) -> Table:
    rows = [
        ["" if index else found.new.labels.of(change.new.case), *cost]
        for change in found.changes
        for index, cost in enumerate(found.grew(change))
    ]
    title = "What grew in the cases that look slower"
    return Table(title, ["Case", "Cost", "Old", "New"], "llrr", rows)


def _document(found: Changes) -> Document:
    return {
        "cases": _columns(found),
        "only_old": [row.columns for row in found.only_old],
        "only_new": [row.columns for row in found.only_new],
        "differences": {name: {"old": old, "new": new} for name, old, new in found.differences},
        "doubt": found.doubt,
    }


def _columns(found: Changes) -> list[Document]:
    return [_change(found, change) for change in found.changes]


def _change(found: Changes, change: Change) -> Document:
    ratio, columns, suspect = change.ratio, change.new.columns, found.culprit(change)
    return {
        **{name: columns[name] for name in ("experiment", "engine", "engine_version", *AXES)},
        "old_mb_s_total": change.old.rate.mb_s,
        "new_mb_s_total": change.new.figures.mb_s_total,
        "ratio": ratio and ratio.value,
        "ci_low": ratio and ratio.low,
        "ci_high": ratio and ratio.high,
        "verdict": change.verdict,
        "case_key": columns["case_key"],
        "outcome": change.outcome.code,
        "bound": change.bound,
        "grew": "; ".join(f"{name}: {old} to {new}" for name, old, new in found.grew(change)),
        "cause": suspect and suspect.culprit.value,
        "machine_ratio": change.machine.ratio if change.machine.speed else None,
    }
