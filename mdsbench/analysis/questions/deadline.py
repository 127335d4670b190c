"""How many readers can the writers bear? Whether each case kept its deadline, and why not."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from mdsbench.analysis.answers.charts import ChartData, Lines
from mdsbench.analysis.answers.findings import Finding, NextStep, Topic
from mdsbench.analysis.answers.table import Table
from mdsbench.analysis.figures.limits.cpus import Side
from mdsbench.analysis.figures.paths import FULL_LINK
from mdsbench.analysis.figures.remarks.remark import Kind
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.judge.verdicts import obstacle_in
from mdsbench.analysis.questions.writing import HowFastToWrite, late_share_text, lateness
from mdsbench.analysis.words import Labels, count, counted, number, sentence
from mdsbench.model.axes import Case
from mdsbench.model.questions import DEADLINE
from mdsbench.model.result import CaseResult
from mdsbench.model.writes import MOST_LATE, in_milliseconds

_MOST_TOLD = 3
_FAR_SLOWER = 2
ON_TIME = f"{1 - MOST_LATE:.0%}"
_ENOUGH_WRITES = round(1 / MOST_LATE)
"""Fewer writes than this say nothing about the share that may be late."""
_WHOSE_CPUS = {
    Side.SERVER: "the server's CPUs are used up",
    Side.CLIENTS: "the client hosts' CPUs are used up",
    Side.SHARED: "this machine's CPUs, which server and clients share, are used up",
}


def has_missed(record: CaseResult, all_rounds: int) -> bool:
    """Whether the case has failed, or has more late writes than all its rounds could make good."""
    tallies = [host.tally for each in record.rounds for host in each.writers]
    if record.failure or not tallies:
        return bool(record.failure)
    expected = sum(each.latency.count for each in tallies) * max(1, all_rounds / len(record.rounds))
    return sum(each.late for each in tallies) > MOST_LATE * expected


def keeps_deadline(row: Row) -> bool:
    share = row.writes.late_share
    return share is not None and share <= MOST_LATE


def without_readers(case: Case) -> Case:
    """What the cases of one series of readers have in common."""
    return replace(case, clients=0)


@dataclass(frozen=True)
class ReaderLevels:
    """The cases with a deadline that ran and differ only in their readers, fewest first."""

    rows: list[Row]

    @property
    def rejected(self) -> Row | None:
        """The first level at which the writers were late, or the case failed."""
        return next((row for row in self.rows if not keeps_deadline(row)), None)

    @property
    def kept(self) -> list[Row]:
        """The levels below that one. A higher level that was in time has been lucky."""
        return self.rows[: self.rows.index(self.rejected)] if self.rejected else self.rows

    @property
    def is_thin_on_writes(self) -> bool:
        return any((row.writes.writes or 0) < _ENOUGH_WRITES for row in self.kept)

    def verdict(self) -> str:
        """It is in lower case, and has no full stop."""
        rejected, deadline = self.rejected, in_milliseconds(self.rows[0].case.deadline_s)
        if not self.kept:
            first = self.rows[0]
            where = _beside(first) if first.case.clients or not self.rows[1:] else "even alone"
            return f"{where}, {_trouble(first, f'of writes take over {deadline}')}"
        kept = self._what_was_kept(deadline)
        if rejected is None:
            return f"{kept}, and no more were tried" if self.rows[1:] else kept
        level = f"at {rejected.case.clients}" if self.kept[-1].case.clients else _beside(rejected)
        return f"{kept}; {level}, {_trouble(rejected, 'are late')}"

    def _what_was_kept(self, deadline: str) -> str:
        allowed = self.kept[-1]
        readers = allowed.case.clients
        if self.is_thin_on_writes:
            where = _beside(allowed, "up to " if self.kept[1:] else "")
            return f"{where}, writes took under {deadline}, but were too few to vouch for {ON_TIME}"
        if not (readers and self.rows[1:]):
            return f"{_beside(allowed)}, {ON_TIME} of writes finish within {deadline}"
        keep = "keeps" if readers == 1 else "keep"
        return f"up to {counted(readers, 'reader')} {keep} {ON_TIME} of writes within {deadline}"


def levels_in(rows: Sequence[Row]) -> list[ReaderLevels]:
    groups: dict[Case, list[Row]] = defaultdict(list)
    for row in rows:
        if row.case.writers and (row.writes.late_share is not None or row.record.failure):
            groups[without_readers(row.case)].append(row)
    return [
        ReaderLevels(sorted(levels, key=lambda row: row.case.clients))
        for case, levels in groups.items()
        if case.deadline_s
    ]


class Deadline(HowFastToWrite):
    name = DEADLINE

    @cached_property
    def series(self) -> list[ReaderLevels]:
        return levels_in(self.summary.rows)

    @property
    def choice(self) -> None:
        return None

    @property
    def explained(self) -> set[Row]:
        return {each.rejected for each in self.series[:_MOST_TOLD] if each.rejected}

    def findings(self) -> Iterator[Finding]:
        yield from list(self._verdicts())[:_MOST_TOLD] or super().findings()
        if len(self.series) == 1 and (claim := _connecting(self.series[0])):
            yield Finding(Topic.ACROSS, "slow-to-connect", claim)

    def further_findings(self) -> Iterable[Finding]:
        return [*self._verdicts(), *super().further_findings()]

    def table(self) -> Table:
        return lateness(self.summary).trimmed()

    def chart(self) -> ChartData:
        has_a_line = any(sum(row.is_ok for row in each.rows) > 1 for each in self.series)
        return Lines.WRITE_LATENCY if has_a_line else super().chart()

    def next_step(self) -> NextStep | None:
        if not self.summary.readers.rows:
            return super().next_step()
        if self.summary.result.testbed == "site":
            return None
        command = self.commands.line(
            "run", {"server": "HOST:PORT", "allow_writes": True}, "operations"
        )
        return NextStep("own-server", "To ask your own server", command)

    def _verdicts(self) -> Iterator[Finding]:
        labels = Labels([each.rows[0] for each in self.series], ignoring="clients")
        for each in self.series:
            if self.series[1:]:
                claim = f"For {labels.of(each.rows[0].case)}: {each.verdict()}."
            else:
                claim = f"{sentence(each.verdict())} {_certainty(each)}".rstrip()
            code = "late-writes" if each.rejected else "in-time"
            yield Finding(Topic.DEADLINE, code, claim, rows=each.rows)


def why_late(row: Row) -> str | None:
    """What made the case's writes late, if the evidence shows it."""
    if row.writing is None:
        return None
    own, case = row.writing.figures, row.case
    # A writer connects under load, so even its shortest round trip may have been in a queue.
    rtt_ms = min(filter(None, [own.rtt_ms, row.figures.rtt_ms]), default=0)
    trips = row.writes.round_trips_per_write or 0
    allowed_ms = 1000 * min(case.deadline_s, case.write_every or case.deadline_s)
    if trips * rtt_ms > allowed_ms:
        if trips < 1.5:
            return f"the round trip alone takes {number(rtt_ms)} ms"
        return f"a write makes {count(trips)} round trips of {number(rtt_ms)} ms"
    if own.wire_mb_per_read and own.link_ceiling_mb_s:
        sending_ms = 1000 * case.writers * own.wire_mb_per_read / own.link_ceiling_mb_s
        if sending_ms + trips * rtt_ms > allowed_ms:
            whose = "a write" if case.writers == 1 else f"a write from each of {case.writers}"
            return f"the link needs {number(sending_ms + trips * rtt_ms)} ms to carry {whose}"
    if (cpus := row.diagnosis.busy_cpus) and cpus.slowed_the_case:
        return "other work kept the CPUs busy" if cpus.by_other_work else _WHOSE_CPUS[cpus.side]
    if (row.figures.ceiling_share or 0) >= FULL_LINK:
        return "the link is full"
    return None


def _trouble(row: Row, predicate: str) -> str:
    if failure := row.record.failure:
        return f"the case fails: {failure.rstrip('.')}"
    cause = f"because {why}" if (why := why_late(row)) else "and no single cause is clear"
    return f"{late_share_text(row)} {predicate}, {cause}"


def _beside(row: Row, bound: str = "") -> str:
    readers = row.case.clients
    return f"beside {bound}{counted(readers, 'reader')}" if readers else "with no readers"


def _certainty(levels: ReaderLevels) -> str:
    if not levels.kept:
        return ""
    allowed = levels.kept[-1]
    writes = allowed.writes
    where = f"With {allowed.case.label('clients')}" if levels.rows[1:] else "In all"
    text = (
        f"{where}, {writes.late_writes:,} of {counted(writes.writes or 0, 'write')} were late, and "
        f"the slowest took {number(writes.write_max_ms)} ms"
    )
    if levels.is_thin_on_writes:
        return f"{text}; a longer --duration gives more."
    obstacle = obstacle_in(allowed)
    if obstacle and obstacle.kind is not Kind.DISAGREE and allowed.case.clients:
        return f"{text}, but readers elsewhere may press harder than these ({obstacle.short})."
    return f"{text}."


def _connecting(levels: ReaderLevels) -> str:
    """A writer that is slow to connect misses the start of its shot, though no write is late."""
    timed = [(row, ms) for row in levels.rows if (ms := row.writes.write_connect_ms)]
    if not timed[1:]:
        return ""
    (first, first_ms), (worst, worst_ms) = timed[0], max(timed, key=lambda pair: pair[1])
    if worst_ms < max(_FAR_SLOWER * first_ms, 1000 * worst.case.deadline_s):
        return ""
    return (
        f"A writer took {number(worst_ms)} ms to connect and open with "
        f"{worst.case.label('clients')}, against {number(first_ms)} ms with "
        f"{first.case.label('clients')}."
    )
