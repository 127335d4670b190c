"""The writers' own CSV columns, and their part of a case."""

from dataclasses import dataclass, replace

from mdsbench.analysis.figures.group import Figures, total_tally
from mdsbench.model.counters import over
from mdsbench.model.result import CaseResult, Work
from mdsbench.model.roles import Role
from mdsbench.model.tally import StepTotal
from mdsbench.model.writes import ALONE


@dataclass
class WriteFigures:
    """Each field is a CSV column. None is a blank, for what was not measured."""

    writes: int | None = None
    """The writes of the timed windows. Those that were due there but never began count too."""
    write_mb_s_total: float | None = None
    write_p50_ms: float | None = None
    write_p99_ms: float | None = None
    late_writes: int | None = None
    round_trips_per_write: float | None = None
    writes_per_s: float | None = None
    write_ci_low: float | None = None
    write_ci_high: float | None = None
    write_max_ms: float | None = None
    overdue_writes: int | None = None
    """The writes that never began. Each is late, with the time that it had waited so far."""
    write_connect_ms: float | None = None
    """How long a writer took to connect and open its shot."""
    wire_mb_per_write: float | None = None
    write_stored_ratio: float | None = None
    checked_writes: int | None = None
    """All that were read back and found right, with those before and after the windows."""

    @property
    def late_share(self) -> float | None:
        return over(self.late_writes, self.writes) if self.writes else None


def writers_part(record: CaseResult) -> CaseResult:
    """The case with only its writers, and with the axes and the work that describe them."""
    size = 4 * record.case.write_size
    rounds = [each.of_group(Role.WRITERS) for each in record.rounds if each.writers or each.failure]
    stored = _stored_bytes_per_write(record)
    return replace(
        record,
        case=record.case.as_writers,
        rounds=rounds,
        first_pass=None,
        unfinished=None,
        work=Work(ALONE, read_bytes=size),
        data_bytes=size,
        # Small writes take more room than their values, which says nothing of compression.
        stored_bytes=min(size, round(stored)) if stored else None,
    )


def write_figures(record: CaseResult, figures: Figures) -> WriteFigures:
    """`record` is the writers' part of a case, and `figures` are of that part."""
    if figures.status != "ok":
        return WriteFigures()
    tally, stored = total_tally(record), _stored_bytes_per_write(record)
    connecting_s = sum(tally.steps.get(name, StepTotal()).seconds for name in ("connect", "open"))
    return WriteFigures(
        writes=tally.latency.count,
        write_mb_s_total=figures.mb_s_total,
        write_p50_ms=figures.p50_ms,
        write_p99_ms=figures.p99_ms,
        late_writes=tally.late if record.case.deadline_s else None,
        round_trips_per_write=figures.round_trips_per_read if tally.round_trips else None,
        writes_per_s=figures.reads_per_s,
        write_ci_low=figures.ci_low,
        write_ci_high=figures.ci_high,
        write_max_ms=figures.max_ms,
        overdue_writes=tally.overdue_reads if record.case.write_every else None,
        write_connect_ms=1000 * connecting_s / (record.case.clients * figures.rounds),
        wire_mb_per_write=figures.wire_mb_per_read,
        write_stored_ratio=over(record.data_bytes, stored) if stored else None,
        checked_writes=sum(each.checked_writes for each in record.rounds),
    )


def _stored_bytes_per_write(record: CaseResult) -> float | None:
    checked = sum(each.checked_writes for each in record.rounds)
    return sum(each.stored_bytes for each in record.rounds) / checked if checked else None
