"""The findings that any run may have, whatever it asked: its rates, limits and steadiness."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from mdsbench.analysis.answers.findings import Finding, Topic
from mdsbench.analysis.figures import endurance
from mdsbench.analysis.figures.budget import cut_sentences
from mdsbench.analysis.figures.group import total_tally
from mdsbench.analysis.figures.limits.bottleneck import LIMITS, Limit
from mdsbench.analysis.figures.limits.more_cpus import costs_of
from mdsbench.analysis.figures.remarks.remark import Kind
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.figures.steps import figures_by_signal, job_s
from mdsbench.analysis.storage.reasons import named_with_reason
from mdsbench.analysis.summary import Summary, by_mode, fastest_first
from mdsbench.analysis.words import count, counted, duration, number, span
from mdsbench.model.copies import source_of

PREDICTION, STEADY = "prediction", "steady"
_FEW_CASES = 3
_LARGE_SHARE = 1 / 4
_WAYS_OUT = {
    Limit.NETWORK: "Asking for less data, or a faster link, would help most.",
    Limit.ROUND_TRIPS: "Fewer and larger requests would help, and a faster link would not.",
    Limit.TCP_WINDOW: "Larger TCP buffers would help.",
}


def rates(summary: Summary) -> Iterator[Finding]:
    """A run that compares nothing is told by its rates."""
    rows = fastest_first(summary.readers.measured)
    if summary.comparisons or not rows or rows[0].case.traits.reads_a_copy:
        return
    best, figures = rows[0], rows[0].figures
    who = counted(best.case.clients, f"{best.case.mode} client")
    if summary.rows[1:]:
        who = f"The fastest, {summary.labels.of(best.case)},"
        who = who if cut_sentences(summary.result) else f"No two cases could be compared. {who}"
    sure = "That is one round, which cannot show how much it varies."
    if figures.ci_low and figures.ci_high:
        ends = span([figures.ci_low, figures.ci_high])
        sure = f"Over {figures.rounds} rounds, the 95% interval is {ends} MB/s."
    evidence = [f"{summary.labels.of(row.case)}: {_rate(row)}." for row in rows[1:]]
    yield Finding(Topic.RATE, "rates", f"{who} read {_rate(best)}. {sure}", evidence, rows=rows)


def left_behind(summary: Summary) -> Iterator[Finding]:
    for claim in cut_sentences(summary.result):
        yield Finding(Topic.RATE, "left-behind", claim)


def slowest_signal(summary: Summary, row: Row | None = None) -> Iterator[Finding]:
    """Names a signal that takes far more than its share of a case's job, by default the fastest."""
    row = row or summary.fastest
    if row is None or not row.is_ok or not row.record.work.is_pass or row.case.traits.batches:
        return
    signals = total_tally(row.record).ledger.signals
    seconds = {n: each.seconds for n, each in signals.items() if each.reads}
    slowest = max(seconds, key=seconds.__getitem__, default=0)
    share = seconds.get(slowest, 0) / (job_s(row.record) * row.figures.rounds * row.case.clients)
    if share > max(_LARGE_SHARE, 2 / max(1, len(seconds))):
        cost = figures_by_signal(row.record)[slowest]
        trips = (
            f" in {count(cost.round_trips_per_read)} round trips"
            if (cost.round_trips_per_read or 0) > 1.5
            else ""
        )
        name = named_with_reason(summary.result, slowest)
        size = f"{number(cost.mb_per_read)} MB a read"
        claim = f"The signal {name} takes {share:.0%} of the time, with {size}{trips}."
        yield Finding(Topic.ACROSS, "slowest-signal", claim, rows=[row])


def opening(row: Row) -> Iterator[Finding]:
    """Says so if connecting and opening take most of a pass."""
    steps = row.steps
    share = ((steps.pass_connect_s or 0) + (steps.pass_open_s or 0)) / (steps.pass_s or 1)
    if share > 1 / 2 and not row.case.traits.reads_a_copy:
        claim = f"Connecting and opening take {share:.0%} of the time."
        remedy = "" if row.case.habit == "reuse" else "Keep the connection and the tree open."
        yield Finding(Topic.ACROSS, "opening", claim, remedy=remedy, rows=[row])


def agreement(summary: Summary) -> Iterator[Finding]:
    rows = [row for row in summary.measured if row.record.work.is_pass]
    modes = dict.fromkeys(case.mode for row in rows for case in (source_of(row.case), row.case))
    if len(modes) == 1:
        claim = "Only one mode ran, so its values were checked against no other."
        yield Finding(Topic.ACROSS, "unchecked", claim, rows=rows)
    elif rows and not any(row.remarks_of(Kind.DISAGREE) for row in rows):
        claim = f"The modes agree on every value: {', '.join(modes)}."
        yield Finding(Topic.ACROSS, "agree", claim, rows=rows)


def steadiness(summary: Summary) -> Iterator[Finding]:
    steady = [
        row
        for row in summary.measured
        if any(map(endurance.is_long, row.record.rounds))
        if not row.remarks_of(Kind.DRIFT | Kind.LEAK)
    ]
    if steady:
        names = summary.labels.of_all([row.case for row in steady])
        yield Finding(
            Topic.ACROSS, STEADY, f"No drift and no leak was seen in {names}.", rows=steady
        )


def limits(summary: Summary) -> Iterator[Finding]:
    """The limit that most cases met comes first."""
    limited: dict[Limit, list[Row]] = defaultdict(list)
    for row in summary.measured:
        limited[row.diagnosis.limit or Limit.UNCLEAR].append(row)
    for limit in sorted(limited, key=lambda each: (each is Limit.UNCLEAR, -len(limited[each]))):
        rows = limited[limit]
        what = f"The limit was {LIMITS[limit]}" if limit in LIMITS else "No single limit was clear"
        evidence = [f"{summary.labels.of(row.case)}: {row.diagnosis.evidence}." for row in rows]
        is_own_best = summary.fastest in rows and rows[0].record.work.is_pass
        remedy = _WAYS_OUT.get(limit, "") if is_own_best else ""
        if all(row.diagnosis.by_other_users for row in rows):
            what, remedy = f"The limit was other users' load on {LIMITS[limit]}", ""
        yield Finding(
            Topic.LIMIT, limit.value, f"{what}{_in(summary, rows)}.", evidence, remedy, rows
        )


def on_separate_hosts(summary: Summary) -> Iterator[Finding]:
    """Predicts the slowest of the cases that used up shared CPUs in every mode."""
    if predicted := Separated.slowest_in(summary):
        rows, rates = predicted.rows, predicted.mb_s_per_client
        is_alone = len(by_mode(summary.measured)) == 1
        name = "" if is_alone else f" for {summary.labels.without_mode(rows[0].case)}"
        listed = ", ".join(f"{row.case.mode} {number(rates[row])}" for row in rows)
        claim = (
            f"Predicted{name} with a {predicted.cpus}-CPU server and separate client hosts: "
            f"{listed} MB/s per client."
        )
        yield Finding(Topic.ACROSS, PREDICTION, claim, rows=rows)


@dataclass(frozen=True)
class Separated:
    """What a case would give in each mode, if its server had this machine's CPUs to itself."""

    cpus: int
    mb_s_per_client: dict[Row, float]

    @property
    def rows(self) -> list[Row]:
        return list(self.mb_s_per_client)

    @classmethod
    def slowest_in(cls, summary: Summary) -> "Separated | None":
        alike = by_mode(
            row
            for row in summary.measured
            if not (row.case.server_cpus or row.case.traits.reads_a_copy)
        )
        groups = [list(modes.values()) for modes in alike.values()]
        for rows in sorted(groups, key=lambda rows: rows[0].figures.mb_s_total or 0):
            costs = {r: c for r in rows if (c := costs_of(r.record, r.figures, r.diagnosis))}
            if len(costs) == len(rows) and (cpus := rows[0].diagnosis.busy_cpus):
                size = math.ceil(cpus.count)
                return cls(size, {r: c.mb_s_total(size) / c.clients for r, c in costs.items()})
        return None


def _rate(row: Row) -> str:
    figures = row.figures
    rate = f"{number(figures.mb_s_total)} MB/s in all, at {number(figures.reads_per_s)} reads/s"
    return f"the job in {duration(job_s(row.record))}: {rate}" if row.record.work.is_pass else rate


def _in(summary: Summary, rows: list[Row]) -> str:
    """Says which of the measured cases these are, or gives the evidence for the only one."""
    total = len(summary.measured)
    if len(rows) == total:
        every = "any" if rows[0].diagnosis.limit is Limit.UNCLEAR else "every"
        return f" in {every} case" if total > 1 else f": {rows[0].diagnosis.evidence}"
    if total <= _FEW_CASES:
        return f" for {summary.labels.of_all([row.case for row in rows])}"
    return f" in {len(rows)} of {total} cases"
