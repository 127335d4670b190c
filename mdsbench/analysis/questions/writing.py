"""How fast can this be written? The readers' rate stands beside the writers', never added to it."""

from collections.abc import Iterator

from mdsbench.analysis.answers.charts import ChartData, Measure, bars_along
from mdsbench.analysis.answers.findings import Finding, NextStep, Topic
from mdsbench.analysis.answers.rate_tables import in_columns
from mdsbench.analysis.answers.scope import scope_of
from mdsbench.analysis.answers.table import Table, no_rate, with_interval
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.questions.contest import WhichIsFaster
from mdsbench.analysis.summary import Summary
from mdsbench.analysis.words import BLANK, count, counted, number
from mdsbench.model.questions import WRITING
from mdsbench.model.writes import NOT_NEEDED

_WRITTEN = Measure(
    "Throughput of the writers: more is faster",
    "MB/s written in all",
    "95% intervals",
    lambda row: (row.writes.write_mb_s_total, (row.writes.write_ci_low, row.writes.write_ci_high)),
)


class HowFastToWrite(WhichIsFaster):
    name = WRITING

    def findings(self) -> Iterator[Finding]:
        """Beside readers, a contest is between the readers' rates, and so it comes second."""
        rates, verdicts = list(self._rates()), self.verdicts()
        yield from rates + verdicts if self.summary.readers.measured else verdicts + rates
        yield from self.limits[:1]

    def scope(self) -> str:
        return scope_of(self.summary)

    def table(self) -> Table:
        table = None if self.summary.readers.rows else in_columns(self.summary, self.axis)
        return table or _rates(self.summary).trimmed()

    def further_tables(self) -> list[Table]:
        return [lateness(self.summary), _rates(self.summary), _costs(self.summary)]

    def chart(self) -> ChartData:
        return bars_along(self.summary, self.axis or "mode", _WRITTEN)

    def next_step(self) -> NextStep | None:
        flags = {"server": self.summary.rows[0].case.server, "deadline": "50ms"}
        command = self.commands.line("run", flags, "operations")
        return NextStep("add-readers", "To see how many readers a writer can bear", command)

    def _rates(self) -> Iterator[Finding]:
        """The highest rate of writing, and the lowest that readers brought the same writers to."""
        rows = [row for row in self.summary.rows if row.writes.write_mb_s_total]
        if not rows:
            return
        best = max(rows, key=lambda row: row.writes.write_mb_s_total or 0)
        writes, case = best.writes, best.case
        text = f"{number(writes.write_mb_s_total)} MB/s in all"
        text += f", at {number(writes.writes_per_s)} writes/s"
        if writes.round_trips_per_write:
            trips = count(writes.round_trips_per_write)
            text += f" of {trips} round trip{'' if trips == '1' else 's'} each"
        if rows[1:]:
            text = f"The most was written with {self.summary.labels.of(case)}: {text}"
        else:
            text = f"{counted(case.writers, f'{case.as_writers.mode} writer')} wrote {text}"
        if case.clients:
            text += f", while {_readers(best)}"
        alike = [row for row in rows if row.case.key({"clients"}) == case.key({"clients"})]
        if (crowded := max(alike, key=lambda row: row.case.clients)) is not best:
            rate = number(crowded.writes.write_mb_s_total)
            text += f". The same writers made {rate} MB/s while {_readers(crowded)}"
        yield Finding(Topic.RATE, "rates", f"{text}.", rows=rows)


def late_share_text(row: Row) -> str:
    """A share just over what is allowed never reads as if it were allowed."""
    percent = 100 * (row.writes.late_share or 0)
    return f"{percent:.0f}%" if percent >= 2 or not percent else f"{percent:.2f}%"


def _readers(row: Row) -> str:
    return f"{counted(row.case.clients, 'reader')} read {number(row.figures.mb_s_total)} MB/s"


def lateness(summary: Summary) -> Table:
    cells = [
        [
            summary.labels.of(row.case),
            _whole(row.writes.writes) if row.is_ok else no_rate(row),
            BLANK if row.writes.late_writes is None else late_share_text(row),
            *map(number, (row.writes.write_p50_ms, row.writes.write_p99_ms)),
            *map(number, (row.writes.write_max_ms, row.writes.write_connect_ms)),
            _read_rate(row),
        ]
        for row in _shown(summary)
    ]
    headers = ["Case", "Writes", "Late", "p50", "p99", "Max", "Connect", "Read MB/s"]
    title = "The writers' latency in ms"
    if any(row.case.write_every for row in summary.rows):
        title += ", counted from when each write was due"
    return Table(title, headers, "lrrrrrrr", cells)


def _rates(summary: Summary) -> Table:
    cells = [
        [
            summary.labels.of(row.case),
            _write_rate(row) if row.is_ok else no_rate(row),
            number(row.writes.writes_per_s),
            number(row.writes.write_p50_ms),
            count(row.writes.round_trips_per_write),
            _read_rate(row),
        ]
        for row in _shown(summary)
    ]
    headers = ["Case", "MB/s", "Writes/s", "p50 ms", "Round trips", "Read MB/s"]
    title = "What all writers wrote together"
    if any(row.writes.write_ci_high for row in summary.rows):
        title += ", with 95% intervals"
    return Table(title, headers, "lrrrrr", cells)


def _costs(summary: Summary) -> Table:
    cells = [
        [
            summary.labels.of(row.case),
            number(row.writes.wire_mb_per_write),
            number(row.writing.figures.client_cpu_ms_per_read),
            number(row.writing.figures.server_cpu_ms_per_read),
            f"{ratio:.2f}:1" if (ratio := row.writes.write_stored_ratio) else BLANK,
            _whole(row.writes.checked_writes),
        ]
        for row in summary.rows
        if row.writing and row.writes.writes
    ]
    headers = ["Case", "Wire\nMB", "Writer\nCPU ms", "Server\nCPU ms", "Stored\nratio", "Checked"]
    return Table("The cost of one write, and the writes read back", headers, "lrrrrr", cells)


def _shown(summary: Summary) -> list[Row]:
    return [row for row in summary.rows if row.record.skipped != NOT_NEEDED]


def _write_rate(row: Row) -> str:
    rate = row.writes.write_mb_s_total
    return with_interval(rate, row.writes.write_ci_high) if rate else BLANK


def _read_rate(row: Row) -> str:
    return number(row.figures.mb_s_total) if row.case.clients else BLANK


def _whole(amount: int | None) -> str:
    return BLANK if amount is None else f"{amount:,}"
