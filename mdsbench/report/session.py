"""The report of a pytest session, which follows pytest-benchmark's table of seconds."""

from collections import defaultdict
from dataclasses import dataclass

from mdsbench.analysis.answers.table import Table, with_bound, with_interval
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.judge.comparable import Columns, mismatches
from mdsbench.analysis.judge.verdicts import Change, Comparison
from mdsbench.analysis.words import BLANK, number, percent
from mdsbench.report.report import Report
from mdsbench.report.run import comparison_table


@dataclass(frozen=True)
class Entry:
    name: str
    row: Row
    baselines: list[Columns]
    """The case's columns in each saved run, with the oldest first."""
    change: Change | None
    """How `--mdsbench-gate` judged it."""


def session_report(entries: list[Entry], comparisons: list[Comparison]) -> Report:
    heading = [_origin(each.row.columns) for each in entries]
    heading += [f"baseline: {_origin(then)}" for each in entries for then in each.baselines[-1:]]
    names = {each.row: each.name for each in entries}
    verdicts = comparison_table("Cases that took turns, by total MB/s", comparisons, names)
    tables = [_rates(entries), verdicts, _gate(entries)]
    return Report(
        list(dict.fromkeys(heading)), [t for t in tables if t.rows], notes=_notes(entries)
    )


def _origin(columns: Columns) -> str:
    engine, version, testbed = map(columns.get, ("engine", "engine_version", "testbed"))
    return f"engine {engine} {version}, testbed {testbed}"


def _rates(entries: list[Entry]) -> Table:
    headers = ["Case", "Per client", "Total", "Baseline", "Change"]
    shown = len(headers) if any(each.baselines for each in entries) else 3
    rows = [_rate(each)[:shown] for each in entries]
    return Table("MB/s, with 95% intervals", headers[:shown], "lrrrr"[:shown], rows)


def _rate(entry: Entry) -> list[str]:
    figures = entry.row.figures
    now = figures.mb_s_total
    then = entry.baselines[-1].get("mb_s_total") if entry.baselines else None
    return [
        entry.name,
        number(figures.mb_s_per_client),
        figures.status if now is None else with_interval(now, figures.ci_high),
        number(then),
        f"{now / then - 1:+.1%}" if now and then else BLANK,
    ]


def _gate(entries: list[Entry]) -> Table:
    rows = [
        [
            each.name,
            number(change.old.rate.mb_s),
            str(len(change.old.nights)),
            percent(change.old.noise),
            with_interval(change.ratio.value, change.ratio.high) if change.ratio else BLANK,
            with_bound(change),
        ]
        for each in entries
        if (change := each.change)
    ]
    title = "The gate; the ratio is this run over its baseline, and noise is from night to night"
    return Table(title, ["Case", "Baseline", "Nights", "Noise", "Ratio", "Verdict"], "lrrrrl", rows)


def _notes(entries: list[Entry]) -> list[str]:
    """Each remark stands once, after the cases that it concerns."""
    concerned: dict[str, list[str]] = defaultdict(list)
    for each in entries:
        details = [remark.text for remark in each.row.remarks if remark.detail]
        details += [
            str(m) for then in each.baselines[-1:] for m in mismatches(then, each.row.columns)
        ]
        for detail in details:
            concerned[detail].append(each.name)
    return [
        f"{'every case' if len(names) == len(entries) > 2 else '; '.join(names)}: {detail}."
        for detail, names in concerned.items()
    ]
