"""The one screen that a run ends with: its main table, and then its answer."""

from collections import defaultdict
from dataclasses import replace

from mdsbench.analysis.answers.answer import Answer
from mdsbench.analysis.answers.question import values_of
from mdsbench.analysis.figures.steps import job_s
from mdsbench.analysis.judge.verdicts import Outcome
from mdsbench.analysis.questions.distance import is_about_distance
from mdsbench.analysis.questions.scaling import curves
from mdsbench.analysis.summary import Comparison, Row, Summary
from mdsbench.analysis.words import BLANK, number
from mdsbench.model.axes import AXES
from mdsbench.report.layout import conditions, lay_out
from mdsbench.report.table import Ending, Layout, Table
from mdsbench.report.tables import load, upgrade, writes
from mdsbench.report.tables.distance import set_ups_by_path
from mdsbench.report.words import intervals_in, no_rate, with_interval

_MOST_COLUMNS = 4
_WORDS = {
    Outcome.FASTER: "faster",
    Outcome.SLOWER: "slower",
    Outcome.WITHIN: "within 5%",
    Outcome.NO_DIFFERENCE: "unclear",
    Outcome.NOT_TESTED: "not tested",
}


def lay_out_screen(summary: Summary, answer: Answer, details: bool = False) -> Layout:
    """With `details`, every finding, table and note comes first, so that the answer stays last."""
    step = answer.next_step
    ending = Ending(
        " ".join([*answer.sentences, answer.prediction]).rstrip(),
        answer.caveats,
        f"{answer.scope} {step.purpose}:".lstrip(),
        step.command,
    )
    main = main_table(summary, answer.axis)
    if not details:
        return Layout([answer.title, conditions(summary)], [main], ending=ending)
    full = lay_out(summary)
    tables = [*(table for table in full.tables if table != main), main]
    return replace(full, heading=[answer.title, *full.heading], tables=tables, ending=ending)


def main_table(summary: Summary, axis: str | None) -> Table:
    """The cases, laid out by the axis that the run's question is about."""
    if summary.has_writers:
        return _of_writers(summary, axis)
    if summary.pairs:
        return upgrade.client_against_server(summary)
    if is_about_distance(summary):
        return set_ups_by_path(summary)
    is_own_data = bool(summary.result.plan.signals)
    is_about_load = axis is None or (axis == "clients" and curves(summary))
    if (is_about_load and not is_own_data) or any(row.case.rate for row in summary.rows):
        latency = load.latency(summary)
        if latency.rows:
            return latency.trimmed()
    table = None if is_own_data else _in_columns(summary, axis)
    return table or _one_by_one(summary, axis, _compared(summary, axis)).trimmed()


def _of_writers(summary: Summary, axis: str | None) -> Table:
    if any(row.case.deadline_s for row in summary.rows):
        return writes.lateness(summary).trimmed()
    table = None if summary.of_readers.rows else _in_columns(summary, axis)
    return table or writes.rates(summary).trimmed()


def _compared(summary: Summary, axis: str | None) -> dict[Row, Comparison]:
    return {each.other: each for each in summary.comparisons if each.axis == axis}


def _in_columns(summary: Summary, axis: str | None) -> Table | None:
    """A column for each value of the axis, if there are few values and several rows of them."""
    if axis is None or axis == "clients":
        return None
    groups, values = _groups(summary.rows, axis), values_of(axis, summary.rows)
    if not (1 < len(groups) < len(summary.rows) and len(values) <= _MOST_COLUMNS):
        return None
    are_pairs = len(values) == 2 and all(len(group) == 2 for group in groups)
    lay = _side_by_side if are_pairs else _grid
    return lay(summary, axis, groups, _compared(summary, axis)).trimmed()


def table_so_far(summary: Summary, axis: str | None) -> Table:
    """The main table of a run that goes on. It has no verdicts, which a later round may undo."""
    if summary.pairs:
        table = upgrade.task_by_task(summary)
    else:
        table = main_table(replace(summary, comparisons=[]), axis)
    return replace(table, title=f"So far: {table.title}")


def _groups(rows: list[Row], axis: str) -> list[list[Row]]:
    """The rows that differ only on the axis."""
    groups: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in rows:
        groups[row.case.experiment, row.case.key({axis})].append(row)
    return list(groups.values())


def _side_by_side(
    summary: Summary, axis: str, pairs: list[list[Row]], compared: dict[Row, Comparison]
) -> Table:
    base, other = (row.case.label(axis) for row in pairs[0])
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
    title = _unit(summary) + (", each judged against the first in its row" if compared else "")
    return Table(title, ["Case", *map(AXES[axis].label, values)], "l" * (1 + len(values)), cells)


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
    if bases := dict.fromkeys(each.base.case.label(each.axis) for each in compared.values()):
        title += f"; ratios are over {' or '.join(bases)}"
    headers = ["Case", "Seconds", "MB/s", "Per client", "Ratio", "Verdict"]
    return Table(title, headers, "lrrrrl", cells)


def _name(summary: Summary, row: Row, leaving_out: str | None = None) -> str:
    name = summary.labels.of(row.case, leaving_out)
    return f"{name} (stand-in)" if row.record.work.stand_in else name


def _unit(summary: Summary) -> str:
    return "MB/s written in all" if summary.has_writers else "MB/s per client"


def _rate(row: Row) -> str:
    rate = row.figures.mb_s_per_client if row.case.clients else row.writes.write_mb_s_total
    return number(rate) if row.is_ok else no_rate(row)


def _judged(row: Row, comparison: Comparison | None) -> str:
    word = _WORDS.get(comparison.outcome, "no verdict") if comparison else ""
    return f"{_rate(row)} {word}".rstrip()


def _total(row: Row) -> str:
    total = row.figures.mb_s_total
    return no_rate(row) if total is None else with_interval(total, row.figures.ci_high)


def _outcome(comparison: Comparison | None) -> list[str]:
    if comparison is None:
        return [BLANK, ""]
    return [with_interval(comparison.ratio.value, comparison.ratio.high), comparison.verdict]
