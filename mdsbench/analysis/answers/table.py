"""A table of plain text, and the words of its cells. The formats only render it."""

from collections.abc import Sequence
from dataclasses import dataclass

from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.judge.verdicts import Judgement
from mdsbench.analysis.words import number, two_digits


@dataclass(frozen=True)
class Table:
    title: str
    headers: Sequence[str]
    align: str
    """A letter for each column: l for words, which may wrap, and r for figures."""
    rows: list[list[str]]

    def trimmed(self) -> "Table":
        """The same table without the columns that have nothing in them."""
        kept = [n for n in range(len(self.headers)) if any(row[n].strip("-") for row in self.rows)]
        return Table(
            self.title,
            [self.headers[n] for n in kept],
            "".join(self.align[n] for n in kept),
            [[row[n] for n in kept] for row in self.rows],
        )


def with_interval(value: float, high: float | None) -> str:
    """The value with the wider half of its interval, which is lopsided."""
    if high is None:
        return number(value)
    percent = 100 * (high / value - 1)
    if percent >= 100:  # Here ± would seem to reach below zero.
        return f"{number(value)} ({two_digits(value * value / high):g}-{two_digits(high):g})"
    decimals = 1 if percent < 0.95 else 0
    return f"{number(value)} ±{max(percent, 0.1):.{decimals}f}%"


def no_rate(row: Row) -> str:
    """What stands in place of the rate of a case that has none."""
    if row.record.cut:
        return "cut short"
    return row.figures.status if row.record.skipped or row.record.failure else "not yet"


def intervals_in(rows: Sequence[Row]) -> str:
    """What a table's title adds if any of its rows has an interval."""
    return ", with 95% intervals" if any(row.figures.ci_high for row in rows) else ""


def with_bound(judged: Judgement) -> str:
    """The verdict, followed by its bound if it has one."""
    return f"{judged.verdict}, {judged.bound}" if judged.bound else judged.verdict
