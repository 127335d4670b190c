"""What `advise` and `compare` say."""

from collections import defaultdict
from dataclasses import replace

from mdsbench.advice.search import WORTH_IT, Advice, changes
from mdsbench.analysis.compare import Changes
from mdsbench.analysis.prediction import Model, crossing_delay, crossing_rate, model_of
from mdsbench.analysis.summary import Row, Summary, setting
from mdsbench.errors import MdsbenchError
from mdsbench.plan.axes import Case
from mdsbench.plan.link import Link
from mdsbench.report.layout import engine_line
from mdsbench.report.table import Layout, Table
from mdsbench.report.words import BLANK, Labels, number, with_interval

_MOST_SHOWN = 10


def lay_out_advice(advice: Advice) -> Layout:
    current = advice.current
    rows = [row for row in advice.tried.rows if row.figures.mb_s_total]
    rows.sort(key=lambda row: -(row.figures.mb_s_total or 0))
    cells = [
        [
            _changed(current, row),
            str(row.figures.rounds),
            number(row.figures.mb_s_total),
            row.diagnosis.bottleneck or "",
        ]
        for rank, row in enumerate(rows)
        if rank < _MOST_SHOWN or row is current
    ]
    title = f"The search: the best of {len(rows)} set-ups tried, in total MB/s"
    untried = sum(not (row.record.rounds or row.record.skipped) for row in advice.tried.rows)
    notes = [
        f"The current set-up: {current.diagnosis.bottleneck}, as {current.diagnosis.evidence}."
    ]
    notes += [f"The budget left {untried} set-ups untried. Raise --budget to try them."] * bool(
        untried
    )
    notes += dict.fromkeys(
        f"Not tried: {row.figures.reason}."
        for row in advice.tried.rows
        if row.record.skipped or row.record.failure
    )
    table = Table(title, ["Change", "Rounds", "MB/s", "Bottleneck"], "lrrl", cells)
    return Layout([engine_line(advice.tried.result), recommendation(advice)], [table], notes)


def recommendation(advice: Advice) -> str:
    check = advice.confirmation
    if not any(row.figures.status == "ok" for row in advice.tried.rows[1:]):
        return "No advice: nothing but the current set-up could be tried. See the notes."
    if check is None:
        return f"Keep what you have: nothing tried was {WORTH_IT - 1:.0%} faster."
    ratio, change = check.ratio, _changed(advice.current, check.other)
    gain = (
        f"{ratio.value:.2f} times as fast (95% interval {ratio.low:.2f} to {ratio.high:.2f}): "
        f"{number(check.other.figures.mb_s_total)} MB/s against "
        f"{number(check.base.figures.mb_s_total)}, on {check.other.figures.rounds} fresh rounds"
    )
    if advice.winner:
        return f"Change to {change}. It is {gain}."
    why = check.verdict if check.winner is None else "too little to change for"
    return f"Keep what you have. The best candidate, {change}, was {gain}: {why}."


def _changed(current: Row, other: Row) -> str:
    return (
        ", ".join(setting(axis, other.case) for axis in changes(current.case, other.case))
        or "none (current)"
    )


def models_of(summary: Summary) -> dict[Row, Model]:
    models = {row: model for row in summary.rows if (model := model_of(summary.result, row))}
    if not models:
        raise MdsbenchError(
            "no case in that result has wire bytes to predict from. "
            "Use a thin or distributed run over TCP, not paced"
        )
    return models


def lay_out_prediction(summary: Summary, links: list[Link]) -> Layout:
    models, labels = models_of(summary), Labels([row.case for row in summary.rows])
    pairs: dict[Case, dict[str, Model]] = defaultdict(dict)
    for row, model in models.items():
        pairs[replace(row.case, mode="")][row.case.mode] = model
    cells = [
        [
            labels.of(row.case),
            number(row.figures.mb_s_per_client),
            *(number(model.mb_s_per_client(link)) for link in links),
        ]
        for row, model in models.items()
    ]
    crossings = [
        [labels.without_mode(case), str(link), *_places(modes["thin"], modes["distributed"], link)]
        for case, modes in pairs.items()
        if {"thin", "distributed"} <= modes.keys()
        for link in links
    ]
    tables = [
        Table(
            "MB/s per client",
            ["Case", "Measured", *(f"Predicted at\n{link}" for link in links)],
            "lr" + "r" * len(links),
            cells,
        ),
        Table(
            "Predicted: the faster mode, and where thin and distributed change places",
            [
                "Case",
                "Link",
                "Faster",
                "At this rate,\nat a round trip of",
                "At this round trip,\nat a rate of",
            ],
            "lllrr",
            crossings,
        ),
    ]
    notes = [
        "These are predictions, not measurements: for the same hosts and buffers, with no loss."
    ]
    if any(row.figures.server_cpu_ms_per_read is None for row in models):
        notes.append(
            "The server's CPU time was not seen, so they flatter thin clients on fast links."
        )
    return Layout([engine_line(summary.result)], [table for table in tables if table.rows], notes)


def _places(thin: Model, distributed: Model, link: Link) -> list[str]:
    ratio = distributed.mb_s_per_client(link) / thin.mb_s_per_client(link)
    faster = (
        "neither" if 1 / WORTH_IT < ratio < WORTH_IT else "distributed" if ratio > 1 else "thin"
    )
    delay, rate = crossing_delay(thin, distributed, link), crossing_rate(thin, distributed, link)
    return [
        faster,
        f"{_two_digits(delay * 1000):g} ms" if delay else "never",
        str(Link(_two_digits(rate))) if rate else "never",
    ]


def _two_digits(value: float) -> float:
    return float(f"{value:.2g}")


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
    heading = [
        f"Old: {engine_line(old.result)}, {old.result.started}",
        f"New: {engine_line(new.result)}, {new.result.started}",
    ]
    return Layout(heading, [table for table in tables if table.rows], notes)
