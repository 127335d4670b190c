"""What `advise --from` says."""

from dataclasses import asdict
from typing import Any

from mdsbench.analysis.answers.table import Table
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.judge.verdicts import WORTH_IT
from mdsbench.analysis.questions.prediction import (
    Model,
    Prediction,
    crossing_delay,
    crossing_rate,
    fits_of,
    met_loss,
    stays_limited_by_this_machine,
)
from mdsbench.analysis.summary import Summary, by_mode
from mdsbench.analysis.words import BLANK, number, two_digits
from mdsbench.model.link import Link
from mdsbench.model.loss import RENO
from mdsbench.report.report import Report
from mdsbench.report.run import engine_line


def prediction_report(summary: Summary, links: list[Link], loss: float = 0) -> Report:
    fits, labels = fits_of(summary, loss), summary.labels
    models = {row: fit.models[0] for row, fit in fits.items() if fit.is_explained}
    cells = [
        [
            labels.of(row.case),
            number(row.figures.mb_s_per_client),
            *(_cell(fit.at(link)) for link in links),
        ]
        for row, fit in fits.items()
    ]
    crossings = [
        [
            labels.without_mode(case),
            str(link),
            *_places([modes["thin"], modes["distributed"]], models, link),
        ]
        for case, modes in by_mode(models).items()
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
            ["Case", "Link", "Faster", "Break-even\nround trip", "Break-even\nrate"],
            "lllrr",
            crossings,
        ),
    ]
    path = f"{100 * loss:g}% loss under Reno" if loss else "no loss"
    notes = [
        f"These are predictions, not measurements: for the same hosts and buffers, with {path}.",
        "Each break-even point keeps the link's other figure as it is.",
    ]
    if loss:
        notes.append("A new connection is faster until it has lost a few packets, and so is BBR.")
    if lossy := [row.case for row in summary.rows if row.is_ok and met_loss(row)]:
        notes.append(f"There is no prediction from {labels.of_all(lossy)}, which lost packets.")
    if udt := [row.case for row in summary.rows if row.is_ok and row.case.uses_udt]:
        notes.append(f"There is no prediction from {labels.of_all(udt)}: nothing counts its wire.")
    if len(models) < len(fits):
        notes.append(
            "Where most of a read is unexplained, a case has a range and no break-even point."
        )
    if any(row.figures.server_cpu_ms_per_read is None for row in fits):
        notes.append(
            "The server's CPU time and send buffer were not seen; --server-host shows them."
        )
    return Report(
        [engine_line(summary.result)],
        [table for table in tables if table.rows],
        notes=notes,
        document=lambda: _document(summary, links, loss),
    )


def _document(summary: Summary, links: list[Link], loss: float) -> dict[str, Any]:
    predictions = []
    for row, fit in fits_of(summary, loss).items():
        for link in links:
            predicted = fit.at(link)
            predictions.append(
                asdict(row.case)
                | ({"loss": f"{100 * loss:g}%", "congestion": RENO} if loss else {})
                | {
                    "link": str(link),
                    "predicted_mb_s_per_client": predicted.value,
                    "predicted_low": predicted.low,
                    "predicted_high": predicted.high,
                }
            )
    return {
        "engine": summary.result.engine,
        "engine_version": summary.result.engine_version,
        "predictions": predictions,
    }


def _cell(predicted: Prediction) -> str:
    if predicted.value is None:
        return f"{number(predicted.low)} to {number(predicted.high)}"
    return number(predicted.value)


def _places(rows: list[Row], models: dict[Row, Model], link: Link) -> list[str]:
    if all(stays_limited_by_this_machine(row, models[row], link) for row in rows):
        return ["no verdict", BLANK, BLANK]
    thin, distributed = (models[row] for row in rows)
    ratio = distributed.mb_s_per_client(link) / thin.mb_s_per_client(link)
    faster = "distributed" if ratio > 1 else "thin"
    if 1 / WORTH_IT < ratio < WORTH_IT:
        faster = "neither"
    delay, rate = crossing_delay(thin, distributed, link), crossing_rate(thin, distributed, link)
    return [
        faster,
        f"{two_digits(delay * 1000):g} ms" if delay else "never",
        str(Link(two_digits(rate))) if rate else "never",
    ]
