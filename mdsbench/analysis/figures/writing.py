"""The writers' figures. They are derived as the readers' are, from a tally that is kept apart."""

import re
from dataclasses import dataclass, replace

from mdsbench.analysis.figures.group import Figures, figures_of, server_traffic, total_tally
from mdsbench.analysis.figures.limits.bottleneck import Diagnosis, diagnose
from mdsbench.analysis.figures.remarks.case import remarks_on
from mdsbench.analysis.figures.remarks.remark import Kind, Remark
from mdsbench.model.counters import over
from mdsbench.model.result import CaseResult, Result, Work
from mdsbench.model.tally import Step
from mdsbench.model.writes import ALONE

FOR_EITHER_GROUP = (
    *("status", "reason", "rounds", "errors", "errors_by_kind", "started", "connections"),
    *("rtt_ms", "link_ceiling_mb_s", "cpu_busy", "start_skew_ms", "server_memory_mb"),
    *("packets_sent", "packets_lost", "packets_overflowed", "client_retransmissions"),
)
"""The only fields of `Figures` that writers alone have in the CSV. The others describe reads."""

_FOR_WRITERS = {
    "read": "write",
    "reads": "writes",
    "read's": "write's",
    "client's": "writer's",
    "clients": "writers",
    "clients'": "writers'",
    "server's waiting": "writer's waiting",
    "--rate": "--write-every",
}
_READERS_WORDS = re.compile(rf"(?<![\w-])({'|'.join(_FOR_WRITERS)})(?![\w'-]| back)")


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


@dataclass(frozen=True)
class Writing:
    """A case's writers, as if they were its only clients and each write were a read."""

    record: CaseResult
    figures: Figures
    columns: WriteFigures

    def diagnosis(self, result: Result) -> Diagnosis:
        # A site's TCP window was measured from the server, which is the other direction.
        paths = {name: replace(path, window_bytes=None) for name, path in result.paths.items()}
        found = diagnose(replace(result, paths=paths), self.record, self._turned_round())
        return replace(found, evidence=found.evidence and _about_writers(found.evidence))

    def remarks(self, result: Result, diagnosis: Diagnosis) -> list[Remark]:
        found = remarks_on(result, self.record, self.figures, diagnosis)
        if self.figures.status != "ok":
            return found
        return [
            replace(
                each,
                # Rows and small writes never shrink, which is worth no more than a note.
                short="" if each.untested == "compression" else _about_writers(each.short),
                detail=_about_writers(each.detail),
            )
            for each in found
            if each.kind is not Kind.FELL_BEHIND  # That shows as late writes.
        ]

    def _turned_round(self) -> Figures:
        """The figures with the writer as TCP's sender, where a read has the server."""
        sender, receiver = total_tally(self.record).traffic, server_traffic(self.record)
        if self.figures.status != "ok" or sender is None:
            return self.figures
        writes = total_tally(self.record).all_reads
        return replace(
            self.figures,
            server_send_buffer=sender.send_buffer,
            client_receive_buffer=receiver.receive_buffer if receiver else None,
            window_limited_ms_per_read=over(sender.window_limited_s, writes / 1000),
            buffer_limited_ms_per_read=over(sender.buffer_limited_s, writes / 1000),
        )


def writing_of(result: Result, record: CaseResult) -> Writing:
    size = 4 * record.case.write_size
    rounds = [each for each in record.rounds if each.writers or each.failure]
    checked = sum(each.checked_writes for each in rounds)
    stored = sum(each.stored_bytes for each in rounds) / checked if checked else None
    own = replace(
        record,
        case=record.case.as_writers,
        rounds=[replace(each, hosts=each.writers, writers=[]) for each in rounds],
        first_pass=None,
        unfinished=None,
        work=Work(ALONE, read_bytes=size),
        data_bytes=size,
        # Small writes take more room than their values, which says nothing of compression.
        stored_bytes=min(size, round(stored)) if stored else None,
    )
    figures = figures_of(result, own)
    if figures.status != "ok":
        return Writing(own, figures, WriteFigures())
    tally = total_tally(own)
    connecting_s = sum(tally.steps.get(name, Step()).seconds for name in ("connect", "open"))
    columns = WriteFigures(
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
        write_connect_ms=1000 * connecting_s / (own.case.clients * len(rounds)),
        wire_mb_per_write=figures.wire_mb_per_read,
        write_stored_ratio=size / stored if stored else None,
        checked_writes=checked,
    )
    return Writing(own, figures, columns)


def _about_writers(text: str) -> str:
    """The account of limits is the same for both groups, and is worded for readers."""
    return _READERS_WORDS.sub(lambda word: _FOR_WRITERS[word[0]], text)
