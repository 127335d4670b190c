"""The main table of the plan `distance`: each set-up on each path."""

from mdsbench.analysis.figures.steps import job_s
from mdsbench.analysis.questions.distance import choices, varied_settings
from mdsbench.analysis.summary import Row, Summary
from mdsbench.analysis.words import BLANK, number
from mdsbench.report.table import Table
from mdsbench.report.words import no_rate


def set_ups_by_path(summary: Summary) -> Table:
    axes = varied_settings(summary) or ["mode"]
    chosen = [row for each in choices(summary).values() if each.reasons for row in each.rows]
    paths = {row.case.experiment: row.case for row in summary.rows}
    cells: dict[str, dict[str, str]] = {}
    for row in summary.rows:
        set_up = ", ".join(map(row.case.label, axes))
        mark = "* " if row in chosen else ""
        cells.setdefault(set_up, {})[row.case.experiment] = mark + _figure(row)
    # In the headers, the links would squeeze the set-ups onto three lines each.
    links = ", ".join(
        f"{name} is {case.link}" + (f" with {case.label('loss')}" if case.loss_share else "")
        for name, case in paths.items()
    )
    unit = "Seconds for the job" if summary.result.plan.signals else "MB/s per client"
    return Table(
        f"{unit}; {links}" + ("; * is recommended; gains are 95% intervals" if chosen else ""),
        ["Set-up", *paths],
        "l" + "r" * len(paths),
        [[set_up, *(on.get(path, BLANK) for path in paths)] for set_up, on in cells.items()],
    )


def _figure(row: Row) -> str:
    if not row.is_ok:
        return no_rate(row)
    return number(job_s(row.record) if row.record.work.is_pass else row.figures.mb_s_per_client)
