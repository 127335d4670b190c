"""Tables of a run's writers. The readers' rate stands beside theirs, and is never added to it."""

from mdsbench.analysis.questions.deadline import late_share_text
from mdsbench.analysis.summary import Row, Summary
from mdsbench.analysis.words import BLANK, count, number
from mdsbench.model.writes import NOT_NEEDED
from mdsbench.report.table import Table
from mdsbench.report.words import no_rate, with_interval


def tables(summary: Summary) -> list[Table]:
    """There are none for a run without writers."""
    return [lateness(summary), rates(summary), _costs(summary)] if summary.has_writers else []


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


def rates(summary: Summary) -> Table:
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
