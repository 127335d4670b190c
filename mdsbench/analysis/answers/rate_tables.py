"""The tables of a run's rates, laid out by the axis that its question is about."""

from collections import defaultdict

from mdsbench.analysis.answers.scope import values_of
from mdsbench.analysis.answers.table import Table, intervals_in, no_rate, with_interval
from mdsbench.analysis.figures.remarks.remark import Kind
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.figures.steps import job_s
from mdsbench.analysis.judge.curves import curves
from mdsbench.analysis.judge.verdicts import Comparison, Outcome
from mdsbench.analysis.summary import Summary
from mdsbench.analysis.words import BLANK, Labels, number

_SMALL_READ_BYTES = 100_000
_MOST_COLUMNS = 4
_WORDS = {
    Outcome.FASTER: "faster",
    Outcome.SLOWER: "slower",
    Outcome.NO_DIFFERENCE: "unclear",
    Outcome.NOT_TESTED: "not tested",
}


def rates_along(summary: Summary, axis: str | None) -> Table:
    is_own_data = bool(summary.result.plan.signals)
    is_about_load = axis is None or (axis == "clients" and curves(summary))
    is_about_waits = (is_about_load and not is_own_data) or any(r.case.rate for r in summary.rows)
    if is_about_waits and (found := latency(summary)).rows:
        return found.trimmed()
    table = None if is_own_data else in_columns(summary, axis)
    return table or _one_by_one(summary, axis, _compared(summary, axis)).trimmed()


def latency(summary: Summary) -> Table:
    """The table is empty unless latency is what the plan asks about."""
    rows = summary.rows if _is_about_latency(summary) else []
    headers = ["Case", "p50 ms", "p99 ms", "Max ms", "Reads/s", "MB/s", "Errors and remarks"]
    cells = [_latency(row, summary.labels) for row in rows]
    return Table(f"Latency and totals{intervals_in(rows)}", headers, "lrrrrrl", cells)


def _compared(summary: Summary, axis: str | None) -> dict[Row, Comparison]:
    return {each.other: each for each in summary.comparisons if each.axis == axis}


def in_columns(summary: Summary, axis: str | None) -> Table | None:
    """A column for each value of the axis, if there are few values and several rows of them."""
    if axis is None or axis == "clients":
        return None
    groups, values = _groups(summary.rows, axis), values_of(axis, summary.rows)
    if not (1 < len(groups) < len(summary.rows) and len(values) <= _MOST_COLUMNS):
        return None
    are_pairs = len(values) == 2 and all(len(group) == 2 for group in groups)
    lay = _side_by_side if are_pairs else _grid
    return lay(summary, axis, groups, _compared(summary, axis)).trimmed()


def _groups(rows: list[Row], axis: str) -> list[list[Row]]:
    """The rows that differ only on the axis."""
    groups: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in rows:
        groups[row.case.experiment, row.case.key({axis})].append(row)
    return list(groups.values())


def _side_by_side(
    summary: Summary, axis: str, pairs: list[list[Row]], compared: dict[Row, Comparison]
) -> Table:
    base, other = (row.label(axis) for row in pairs[0])
    cells = [
        [
            _name(summary, first, leaving_out=axis),
            *(_rate(row) for row in (first, second)),
            *_outcome(compared.get(second)),
        ]
        for first, second in pairs
    ]
    title = _unit(summary)
    if compared:
        title += f"; the ratio is {other} over {base}"
    if any(each.ratio.high for each in compared.values()):
        title += ", with its 95% interval"
    return Table(title, ["Case", base, other, "Ratio", "Verdict"], "lrrrl", cells)


def _grid(
    summary: Summary, axis: str, groups: list[list[Row]], compared: dict[Row, Comparison]
) -> Table:
    """With no room for ratios, each rate has its verdict in a word."""
    values, cells = values_of(axis, summary.rows), []
    for group in groups:
        found = {getattr(row.case, axis): _judged(row, compared.get(row)) for row in group}
        cells.append([_name(summary, group[0], axis), *(found.get(v, BLANK) for v in values)])
    headers = {getattr(row.case, axis): row.label(axis) for row in summary.rows}.values()
    title = _unit(summary) + (", each judged against the first in its row" if compared else "")
    return Table(title, ["Case", *headers], "l" * (1 + len(values)), cells)


def _one_by_one(summary: Summary, axis: str | None, compared: dict[Row, Comparison]) -> Table:
    has_crowds = axis in (None, "clients") and any(row.case.clients > 1 for row in summary.rows)
    cells = [
        [
            _name(summary, row),
            number(job_s(row.record)) if row.is_ok and row.record.work.is_pass else BLANK,
            _total(row),
            number(row.figures.mb_s_per_client) if has_crowds else BLANK,
            *_outcome(compared.get(row)),
        ]
        for row in summary.rows
    ]
    title = "Seconds for the job and total MB/s" if summary.result.plan.signals else "Total MB/s"
    title += intervals_in(summary.rows)
    if bases := dict.fromkeys(each.base.label(each.axis) for each in compared.values()):
        title += f"; ratios are over {' or '.join(bases)}"
    headers = ["Case", "Seconds", "MB/s", "Per client", "Ratio", "Verdict"]
    return Table(title, headers, "lrrrrl", cells)


def _name(summary: Summary, row: Row, leaving_out: str | None = None) -> str:
    name = summary.labels.of(row.case, leaving_out)
    if summary.result.plan.is_extra(row.case):
        return f"{name} (extra)"
    return f"{name} (stand-in)" if row.record.work.stand_in else name


def _unit(summary: Summary) -> str:
    return "MB/s written in all" if summary.has_writers else "MB/s per client"


def _rate(row: Row) -> str:
    rate = row.figures.mb_s_per_client if row.case.clients else row.writes.write_mb_s_total
    return number(rate) if row.is_ok else no_rate(row)


def _judged(row: Row, comparison: Comparison | None) -> str:
    word = _WORDS.get(comparison.outcome, "no verdict") if comparison else ""
    if comparison and comparison.is_tie:
        word = "within 5%" if comparison.outcome is Outcome.WITHIN else "about equal"
    return f"{_rate(row)} {word}".rstrip()


def _total(row: Row) -> str:
    total = row.figures.mb_s_total
    return no_rate(row) if total is None else with_interval(total, row.figures.ci_high)


def _outcome(comparison: Comparison | None) -> list[str]:
    if comparison is None:
        return [BLANK, ""]
    return [with_interval(comparison.ratio.value, comparison.ratio.high), comparison.verdict]


def _is_about_latency(summary: Summary) -> bool:
    return bool(curves(summary)) or any(
        row.case.rate
        or row.case.requests
        or (
            "samples" in row.record.work.unaffected_by
            and (row.record.work.read_bytes or 0) < _SMALL_READ_BYTES
        )
        for row in summary.rows
        if not summary.result.plan.is_extra(row.case)
    )


def _latency(row: Row, labels: Labels) -> list[str]:
    figures = row.figures
    words = ["" if row.is_ok else no_rate(row), figures.errors_by_kind]
    words += [remark.short for remark in row.remarks if remark.kind is not Kind.ERRORS]
    reads = BLANK
    if figures.reads_per_s and figures.mb_s_total:
        high = figures.ci_high and figures.reads_per_s * figures.ci_high / figures.mb_s_total
        reads = with_interval(figures.reads_per_s, high)
    return [
        labels.of(row.case),
        *map(number, (figures.p50_ms, figures.p99_ms, figures.max_ms)),
        reads,
        number(figures.mb_s_total),
        "; ".join(dict.fromkeys(filter(None, words))),
    ]
