"""The report of a pytest session, which follows pytest-benchmark's table of seconds."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mdsbench.analysis.answers.table import Table, with_bound, with_interval
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.judge.comparable import Columns, mismatches
from mdsbench.analysis.judge.runs import Change
from mdsbench.analysis.judge.verdicts import Comparison, Outcome
from mdsbench.analysis.words import BLANK, a_few, counted, number, percent
from mdsbench.errors import printable
from mdsbench.model.objection import Objection
from mdsbench.report.report import Report
from mdsbench.report.run import comparison_table

_MOST_NAMED, _FEW_NIGHTS = 3, 3


@dataclass(frozen=True)
class Entry:
    test: str
    """The node id of the test that measured it."""
    name: str
    row: Row
    baselines: list[Columns]
    """The case's columns in each saved run, with the oldest first."""
    change: Change | None
    """How `--mdsbench-gate` judged it."""
    objections: Sequence[Objection]
    """Its test fails if there is any. The gate's table and its last line say only what these do."""


def session_report(
    entries: list[Entry], comparisons: list[Comparison], gated: Mapping[str, str] | None
) -> Report:
    """Under a gate, `gated` says what became of each test that did not pass for another reason."""
    heading = [_origin(each.row.columns) for each in entries]
    heading += [f"baseline: {_origin(then)}" for each in entries for then in each.baselines[-1:]]
    names = {each.row: each.name for each in entries}
    verdicts = comparison_table("Cases that took turns, by total MB/s", comparisons, names)
    tables = [_rates(entries), verdicts, *([] if gated is None else [_gate(entries, gated)])]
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


def _gate(entries: list[Entry], tests: Mapping[str, str]) -> Table:
    rows = [[each.name, *_against_baseline(each.change), _verdict(each)] for each in entries]
    rows += [[name, *_against_baseline(None), f"fails: {why}"] for name, why in tests.items()]
    title = "The gate; the ratio is this run over its baseline, and noise is from night to night"
    headers = ["Case", "Baseline", "Nights", "Noise", "Ratio", "Verdict"]
    return Table(title, headers, "lrrrrl", rows).trimmed()


def _against_baseline(change: Change | None) -> list[str]:
    if change is None:
        return [BLANK] * 4
    ratio = None if change.outcome is Outcome.NOT_COMPARABLE else change.ratio
    return [
        number(change.old.rate.mb_s),
        str(len(change.old.nights)),
        percent(change.old.noise),
        with_interval(ratio.value, ratio.high) if ratio else BLANK,
    ]


def _verdict(entry: Entry) -> str:
    if entry.objections:
        return f"fails: {entry.objections[0].verdict}"
    if not entry.row.is_ok:
        return entry.row.figures.status
    return f"passes: {with_bound(entry.change)}" if entry.change else "passes"


def gate_line(entries: list[Entry], tests: Mapping[str, str]) -> str:
    """The gate's table in one line, which the nightly recipe repeats as its last."""
    failed = {each.name: each.objections[0].verdict for each in entries if each.objections}
    if named := [f"{name}: {why}" for name, why in (failed | dict(tests)).items()]:
        return printable(f"The gate fails: {a_few(named, _MOST_NAMED, '; ')}.")
    passed = [each for each in entries if each.row.is_ok]
    changes = (each.change for each in passed if each.change and each.change.bound)
    worst = min(changes, key=lambda each: (each.ratio and each.ratio.low) or 0, default=None)
    room = f", which the noise leaves {worst.bound}" if worst else ""
    if worst and 1 < len(worst.old.nights) <= _FEW_NIGHTS:
        room += ". So few nights cannot show their noise: give it five or more"
    return f"The gate passes: {counted(len(passed), 'case')}{room}."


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
