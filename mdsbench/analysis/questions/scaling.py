"""How many clients can the server take?"""

from collections.abc import Iterable, Iterator

from mdsbench.analysis.answers.charts import ChartData, Lines
from mdsbench.analysis.answers.findings import Finding, NextStep, Topic
from mdsbench.analysis.figures.limits.bottleneck import LIMITS
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.figures.steps import job_s
from mdsbench.analysis.judge.curves import Curve, curves
from mdsbench.analysis.judge.verdicts import Outcome, obstacle_in
from mdsbench.analysis.questions.question import Question
from mdsbench.analysis.summary import Summary
from mdsbench.analysis.words import Labels, counted, duration, number
from mdsbench.model.questions import SCALING

_MOST_CURVES = 3
_MOST_CLIENTS_UNASKED = 32
_SMALL_READ_MB = 0.1


class HowManyClients(Question):
    name = SCALING

    def findings(self) -> Iterator[Finding]:
        yield from list(knees(self.summary))[:_MOST_CURVES]
        gists = [found[0] for _, found in self.contests if found[0].code != Outcome.ONE_ROUND.code]
        yield from gists[:1]

    def further_findings(self) -> Iterable[Finding]:
        return [*super().further_findings(), *knees(self.summary)]

    def scope(self) -> str:
        return of_readers_only(self.summary, super().scope())

    def chart(self) -> ChartData:
        has_a_line = any(curve.measured[1:] for curve in curves(self.summary))
        return Lines.BY_CLIENTS if has_a_line else super().chart()

    def next_step(self) -> NextStep | None:
        for curve in curves(self.summary):
            last = curve.rows[-1]
            most = last.case.clients
            if curve.knee is last and not curve.first_failure and 2 * most <= _MOST_CLIENTS_UNASKED:
                levels = [n for n in (most, 2 * most, 4 * most) if n <= _MOST_CLIENTS_UNASKED]
                levels = levels if len(levels) == 3 else [most // 2, *levels]
                command = self.commands.again([last], clients=levels)
                return NextStep("more-clients", "To find where it stops", command)
        return None if self.summary.result.plan.signals else self.commands.own_data()


def knees(summary: Summary) -> Iterator[Finding]:
    """For each series of clients: where throughput stops growing, why, and where reads fail."""
    found = [curve for curve in curves(summary) if curve.measured]
    labels = Labels(summary.rows, ignoring="clients")
    for curve in found:
        whose = f"For {labels.of(curve.rows[0].case)}, throughput" if found[1:] else "Throughput"
        claim = f"{whose} {_knee(curve)}{_limit(curve)}; {_failures(curve)}."
        yield Finding(Topic.ACROSS, "scaling", claim, rows=curve.rows)


def of_readers_only(summary: Summary, scope: str) -> str:
    """A server that bears so many readers may still fail its writers."""
    if not any(row.case.clients > 1 for row in summary.measured):
        return scope
    return f"{scope} It judged only readers; the plan `operations` adds writers.".lstrip()


def _knee(curve: Curve) -> str:
    knee = curve.knee or curve.measured[-1]
    trend = "still grows" if knee is curve.measured[-1] else "stops growing"
    if not curve.measured[1:]:
        trend = "was measured only"
    return f"{trend} at {knee.case.label('clients')} and {_rate(knee)}"


def _rate(row: Row) -> str:
    figures = row.figures
    if row.record.work.is_pass:
        return f"{duration(job_s(row.record))} for the job"
    if (figures.mb_s_total or 0) < _SMALL_READ_MB * (figures.reads_per_s or 0):
        return f"{number(figures.reads_per_s)} reads/s"
    return f"{number(figures.mb_s_total)} MB/s"


def _limit(curve: Curve) -> str:
    rows = curve.measured
    if obstacle := obstacle_in(*rows[rows.index(curve.knee or rows[-1]) :]):
        return f" ({obstacle.short}, so the server may take more)"
    limit = rows[-1].diagnosis.limit
    cause = f", limited by {LIMITS[limit]}" if limit in LIMITS else ""
    is_one_round = all(row.figures.rounds == 1 for row in rows)
    return f"{cause} (in one round, so noise may move that point)" if is_one_round else cause


def _failures(curve: Curve) -> str:
    if row := curve.first_failure:
        return f"reads first fail at {counted(row.case.clients, 'client')}"
    return f"no read failed up to {counted(curve.measured[-1].case.clients, 'client')}"
