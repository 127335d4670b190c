"""Which value of an axis should I use? A run with nothing to compare is told by its rates."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from mdsbench.analysis.answers import observations, spans
from mdsbench.analysis.answers.charts import (
    RATE,
    ChartData,
    Lines,
    bars_along,
    usual_measure,
)
from mdsbench.analysis.answers.findings import Finding, NextStep, Topic
from mdsbench.analysis.answers.scope import values_of
from mdsbench.analysis.answers.winners import FASTER
from mdsbench.analysis.figures import endurance
from mdsbench.analysis.figures.limits.bottleneck import Limit
from mdsbench.analysis.figures.remarks.remark import Kind
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.figures.steps import figures_by_signal
from mdsbench.analysis.judge.contest import Contest
from mdsbench.analysis.judge.differences import cause_of_slowdown
from mdsbench.analysis.judge.verdicts import Outcome
from mdsbench.analysis.questions.question import Question
from mdsbench.analysis.questions.scaling import knees, of_readers_only
from mdsbench.analysis.shipped import study_figure
from mdsbench.model.axes import AXES
from mdsbench.model.loss import BBR
from mdsbench.model.profile import DEFAULT
from mdsbench.model.questions import CONTEST
from mdsbench.model.spans import WHOLE

_MOST_ON_THE_LEAD, _MOST_ASIDES, _FEW_CASES = 2, 2, 3
_LONG_MB = 0.1
_WORTH_BATCHING = 0.2
"""Batches spare only round trips, so those must take this share of a read."""


def _per_client(row: Row) -> tuple[float | None, list[float | None]]:
    figures = row.figures
    ends = [end and end / row.case.clients for end in (figures.ci_low, figures.ci_high)]
    return figures.mb_s_per_client, ends


_PER_CLIENT = replace(RATE, unit="MB/s per client", of=_per_client)


class WhichIsFaster(Question):
    name = CONTEST

    @property
    def lead(self) -> Contest | None:
        """The contest that the answer opens with."""
        return next((each for each, _ in self.contests if each.axis == self.axis), None)

    @property
    def choice(self) -> str | None:
        return self.lead.choice if self.lead else None

    def findings(self) -> Iterator[Finding]:
        summary = self.summary
        yield from self.verdicts()
        yield from observations.left_behind(summary)
        yield from observations.rates(summary)
        yield from spans.ways_used(summary)
        yield from self._costliest()
        yield from observations.steadiness(summary)
        yield from self.limits[: 2 if len(summary.measured) <= _FEW_CASES else 1]
        if self.axis in (None, "mode"):
            yield from observations.on_separate_hosts(summary)

    def verdicts(self) -> list[Finding]:
        """How the first contest came out, and then the gist of the next ones."""
        if not self.contests:
            return []
        (_, first), *others = self.contests
        gists = [found[0] for _, found in others if found[0].code != Outcome.ONE_ROUND.code]
        gists.sort(key=lambda each: each.code != FASTER)
        return first[:_MOST_ON_THE_LEAD] + gists[:_MOST_ASIDES]

    def _costliest(self) -> Iterator[Finding]:
        """For the user's own work: where the loser loses its time, or else where the time goes."""
        plan, lead = self.summary.result.plan, self.lead
        won = [each for each in lead.comparisons if each.winner] if lead and plan.signals else []
        won = [each for each in won if not AXES[each.axis].sets_scene]
        if won and AXES[won[0].axis].changes_values:  # The cause is plain: it reads less.
            return
        if not won and (fastest := self.summary.fastest):
            yield from observations.opening(fastest)
            yield from observations.slowest_signal(self.summary)
        elif cause := cause_of_slowdown(self.summary.result, *won[0].sides):
            yield Finding(Topic.ACROSS, "cause", cause, rows=won[0].sides)

    def further_findings(self) -> Iterable[Finding]:
        return [*super().further_findings(), *knees(self.summary)]

    def scope(self) -> str:
        is_about_load = self.axis in (None, "clients")
        return of_readers_only(self.summary, super().scope()) if is_about_load else super().scope()

    def chart(self) -> ChartData:
        summary, axis = self.summary, self.axis or "mode"
        is_long = any(
            endurance.is_long(one) for row in summary.measured for one in row.record.rounds
        )
        if is_long and not any(each.ratio.high for each in summary.comparisons):
            return Lines.OVER_TIME
        deciding = (
            {each.other for each in self.lead.comparisons if each.winner} if self.lead else ()
        )
        bars = bars_along(summary, axis, usual_measure(summary), deciding)
        rows = [row for _, names in bars.groups for row in names if self.axis == "mode"]
        quotes = {row: text for row in rows if (text := study_figure(row.case))}
        return replace(bars, measure=_PER_CLIENT, quotes=quotes) if quotes else bars

    def next_step(self) -> NextStep | None:
        lead, step = self.lead, None
        if lead and (lead.wins or lead.losses):
            step = self._adopt_the_profile(lead)
        elif lead:
            step = self._own_cpus(lead) or self.commands.settle(lead.unsettled)
        return step or self._against_loss() or self._look_further()

    def _adopt_the_profile(self, lead: Contest) -> NextStep | None:
        profile = lead.wins[0].other.case.profile if lead.wins and lead.choice else DEFAULT
        if lead.axis != "profile" or profile == DEFAULT:
            return None
        command = self.commands.line("tuning show", {"format": "sysctl"}, profile)
        return NextStep("adopt", "For the profile as a file for /etc/sysctl.d", command)

    def _own_cpus(self, lead: Contest) -> NextStep | None:
        summary = self.summary
        if summary.result.testbed != "lab" or any(row.case.server_cpus for row in summary.rows):
            return None
        for each in lead.unsettled:
            for row in each.sides:
                cpus = row.diagnosis.busy_cpus
                if row.remarks_of(Kind.MACHINE) and cpus and cpus.count >= 2:
                    rows, half = [each.base, each.other], int(cpus.count) // 2
                    purpose = "For a verdict, give the server CPUs of its own"
                    return NextStep(
                        "own-cpus", purpose, self.commands.again(rows, server_cpus=half)
                    )
        return None

    def _against_loss(self) -> NextStep | None:
        summary, best = self.summary, self.summary.fastest
        if best is None or best.diagnosis.limit is not Limit.LOSS:
            return None
        if values_of("congestion", summary.rows)[1:] or best.figures.congestion_in_effect == BBR:
            return None
        flags: dict[str, Any] = {"congestion": [best.case.congestion, BBR]}
        if summary.result.testbed == "site":
            host = summary.result.plan.settings.server_host or "HOST"
            flags |= {"server_host": host, "tune_hosts": "server"}
        command = self.commands.again([best], **flags)
        return NextStep("try-bbr", "To try BBR, which loss slows less", command)

    def _look_further(self) -> NextStep | None:
        plan, best = self.summary.result.plan, self.summary.fastest
        if not (plan.signals and best):
            return self.commands.own_data()
        if plan.replay:
            command = self.commands.line(
                "advise", {"server": best.case.server, **self.commands.settings}
            )
            return NextStep("advise", "To measure what each fix would save", command)
        parts = best.diagnosis.time_ms
        is_worth_it = parts.get(Limit.ROUND_TRIPS.value, 0) > _WORTH_BATCHING * sum(parts.values())
        can_batch = plan.signals[1:] and (best.case.server or plan.settings.archive)
        if is_worth_it and can_batch and "getmany" not in values_of("mode", self.summary.rows):
            command = self.commands.again([best], mode=[best.case.mode, "getmany"])
            return NextStep("try-batches", "To try batched reads", command)
        return self._try_a_range(best)

    def _try_a_range(self, best: Row) -> NextStep | None:
        result = self.summary.result
        is_tried = any(result.plan.reads_parts(row.case) for row in self.summary.rows)
        is_real = result.engine == "mdsplus" or result.testbed == "site"
        if is_tried or not is_real or best.diagnosis.limit is not Limit.NETWORK:
            return None
        if all(each.mb_per_read < _LONG_MB for each in figures_by_signal(best.record).values()):
            return None
        command = self.commands.again([best], time_range=[WHOLE, "START:END"])
        return NextStep("try-range", "If you need only some seconds of each shot", command)
