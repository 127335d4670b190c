"""Will the upgrade be slower? How each pair of versions stands against the present one."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

from mdsbench.analysis.answers.charts import ChartData, Ratios
from mdsbench.analysis.answers.findings import Finding, NextStep, Topic
from mdsbench.analysis.answers.problems import caveat
from mdsbench.analysis.answers.scope import subject_of
from mdsbench.analysis.answers.table import Table, no_rate, with_interval
from mdsbench.analysis.answers.winners import interval, times
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.judge.differences import cause_of_slowdown
from mdsbench.analysis.judge.pairs import Pair, PairFault, UpgradeTask
from mdsbench.analysis.judge.verdicts import MARGIN, TESTED, Comparison
from mdsbench.analysis.questions.contest import WhichIsFaster
from mdsbench.analysis.summary import Summary
from mdsbench.analysis.words import BLANK, counted, factor, joined, number
from mdsbench.model.questions import UPGRADE, compared_axes, why_no_versions

_MOST_NAMED = 2


class Grade(Enum):
    """How a pair came out at its worst. The value is its code for programs."""

    SLOWER = "slower"
    IN_DOUBT = "in-doubt"
    """No slowdown is clear, but noise leaves room for one that would matter."""
    NO_SLOWER = "no-slower"
    NO_VERDICT = "no-verdict"


@dataclass(frozen=True)
class Standing:
    """One pair against the first."""

    pair: Pair
    comparisons: dict[UpgradeTask, Comparison]

    @property
    def tested(self) -> dict[UpgradeTask, Comparison]:
        return {task: each for task, each in self.comparisons.items() if each.outcome in TESTED}

    @property
    def losses(self) -> list[UpgradeTask]:
        """The largest comes first."""
        lost = [task for task, each in self.tested.items() if each.winner is each.base]
        return sorted(lost, key=lambda task: self.comparisons[task].ratio.value)

    @property
    def doubts(self) -> list[UpgradeTask]:
        return [
            t for t, each in self.tested.items() if each.is_noisy and _room(each) > 100 * MARGIN
        ]

    @property
    def worst(self) -> UpgradeTask | None:
        """The largest clear slowdown, or else the task that has room for the largest."""
        roomiest = max(
            self.doubts or self.tested, key=lambda t: _room(self.tested[t]), default=None
        )
        return next(iter(self.losses), roomiest)

    @property
    def grade(self) -> Grade:
        if self.losses or self.doubts:
            return Grade.SLOWER if self.losses else Grade.IN_DOUBT
        return Grade.NO_SLOWER if self.tested else Grade.NO_VERDICT

    @property
    def untested(self) -> list[UpgradeTask]:
        return [task for task in self.pair.rows if task not in self.tested]


def standings(summary: Summary) -> list[Standing]:
    """Every pair but the first. The last has the newest version at both ends."""
    compared = {each.other: each for each in summary.upgrades}
    return [
        Standing(pair, {task: compared[row] for task, row in pair.rows.items() if row in compared})
        for pair in summary.pairs[1:]
    ]


class Upgrade(WhichIsFaster):
    """Given no versions to compare, the run is a plain contest."""

    name = UPGRADE

    @cached_property
    def standings(self) -> list[Standing]:
        return standings(self.summary)

    @cached_property
    def axis(self) -> str | None:
        result = self.summary.result
        return next(reversed(compared_axes(result.plan, result.server_versions)), super().axis)

    @property
    def choice(self) -> str | None:
        return None if self.standings else super().choice

    @property
    def advises_on_contests(self) -> bool:
        return not self.standings

    @property
    def deciding(self) -> list[Comparison]:
        return self.summary.upgrades if self.standings else super().deciding

    @property
    def explained(self) -> set[Row]:
        return {pair.rows[fault.task] for pair in self.summary.pairs for fault in pair.faults}

    def title(self) -> str:
        if not (pairs := self.summary.pairs):
            return super().title()
        return f"{subject_of(self.summary)}: {pairs[0].name} against {pairs[-1].name}"

    def leading_findings(self) -> list[Finding]:
        """Other values are the fault of a pair here, and leave the other pairs their verdicts."""
        faults = list(self._faults())[:1]
        return [*faults, *self.findings()] if faults else super().leading_findings()

    def findings(self) -> Iterator[Finding]:
        if not self.standings:
            yield from super().findings()
            return
        *stages, whole = self.standings
        yield self._verdict(whole)
        if wins := [task for task, each in whole.tested.items() if each.helps]:
            gain = times([whole.tested[task] for task in wins])
            yield Finding(
                Topic.ACROSS, "gains", f"The upgrade is {gain} as fast on {_a_few(wins)}."
            )
        if whole.grade is not Grade.SLOWER:
            yield from [self._verdict(each) for each in stages if each.grade is Grade.SLOWER][:1]
        if all(row.is_ok and not row.fault for row in self.summary.rows):
            yield Finding(Topic.ACROSS, "same-values", "Every pair returned the same values.")

    def further_findings(self) -> Iterable[Finding]:
        verdicts = map(self._verdict, reversed(self.standings))
        return [*self._faults(), *verdicts, *super().further_findings()]

    def caveats(self) -> Iterable[Finding]:
        reason = why_no_versions(self.summary.result.plan)
        return [*([caveat("no-versions", f"{reason}.")] if reason else []), *super().caveats()]

    def table(self) -> Table:
        if not self.standings:
            return super().table()
        first = self.summary.pairs[0]
        cells = {(first.client, first.server): _fault_in_brief(first) or "the baseline"}
        for each in self.standings:
            cells[each.pair.client, each.pair.server] = _fault_in_brief(each.pair) or _brief(each)
        clients, servers = (list(dict.fromkeys(ends)) for ends in zip(*cells, strict=True))
        return Table(
            "Each pair at its worst task, against the first pair",
            ["Client", *(f"Server {server}".rstrip() for server in servers)],
            "l" * (1 + len(servers)),
            [[c or BLANK, *(cells.get((c, server), BLANK) for server in servers)] for c in clients],
        )

    def table_so_far(self) -> Table:
        return self._task_by_task() if self.standings else super().table_so_far()

    def further_tables(self) -> list[Table]:
        return [self._task_by_task()] if self.standings else []

    def chart(self) -> ChartData:
        if not (self.standings and self.standings[-1].comparisons):
            return super().chart()
        whole = self.standings[-1]
        named = [(str(task), each) for task, each in whole.comparisons.items()]
        return Ratios(f"{whole.pair.name} against {self.summary.pairs[0].name}", named)

    def step_after_the_run(self) -> NextStep | None:
        is_ruled_out = self.explained and not any(row.record.failure for row in self.explained)
        if is_ruled_out and self.summary.result.finished:
            return self.commands.details("For every case")
        return super().step_after_the_run()

    def next_step(self) -> NextStep | None:
        if not self.standings:
            return super().next_step()
        plan = self.summary.result.plan
        for each in reversed(self.standings):
            if each.grade is Grade.SLOWER:  # What matters now is whether the user's work suffers.
                break
            if step := self.commands.settle([each.tested[task] for task in each.doubts]):
                return step
        if any(each.grade is Grade.NO_VERDICT for each in self.standings):
            purpose = "To try again, once the cause is gone"
            return NextStep("start-again", purpose, self.commands.in_full())
        if plan.signals:
            return None
        ports = ["HOST:OLD", "HOST:NEW"] if plan.values("server_mdsplus")[1:] else ["HOST:PORT"]
        clients, servers = plan.values("client_mdsplus"), plan.values("server") or ports
        return self.commands.own_data(UPGRADE, client_mdsplus=clients, server=servers)

    def _verdict(self, standing: Standing) -> Finding:
        change = f"With {standing.pair.name} in place of {self.summary.pairs[0].name}"
        worst, remedy = standing.worst, ""
        if worst is None:
            claim = f"{change}, there is no verdict on speed: {_why_untested(standing)}."
        elif standing.grade is Grade.SLOWER:
            claim, remedy = f"{change}, {self._slowdown(standing, worst)}", self._way_out(standing)
        elif standing.grade is Grade.IN_DOUBT:
            room = f"{_room(standing.tested[worst])}%, on {worst}"
            claim = f"{change}, nothing was seen to be slower, but noise leaves room for {room}."
        else:
            room = f"{_room(standing.tested[worst])}%"
            bound = f": at worst by {room}, on {worst}" if _room(standing.tested[worst]) else ""
            claim = f"{change}, no slowdown is large enough to matter{bound}."
        if worst and standing.untested:
            claim += f" That leaves out {_a_few(standing.untested)}: {_why_untested(standing)}."
        rows = list(standing.pair.rows.values())
        return Finding(Topic.UPGRADE, standing.grade.value, claim, remedy=remedy, rows=rows)

    def _slowdown(self, standing: Standing, task: UpgradeTask) -> str:
        loss = standing.tested[task]
        has_tasks = len({each.name for each in standing.pair.rows}) > 1
        where = f' in the task "{task.name}"' if has_tasks else ""
        longer = f"{factor(loss.gain.value)} times as long{where}{interval(loss.gain)}"
        cause = cause_of_slowdown(self.summary.result, loss.base, loss.other)
        also = f"It is also slower on {_a_few(standing.losses[1:])}." if standing.losses[1:] else ""
        return " ".join(filter(None, [f"{task.mode} reads take {longer}.", cause, also]))

    def _way_out(self, standing: Standing) -> str:
        """Another mode avoids the slowdown, or else leaving one end as it is."""
        ways, lost = [], standing.losses
        for mode in dict.fromkeys(task.mode for task in standing.pair.rows):
            instead = [task._replace(mode=mode) for task in lost]
            if all(task in standing.tested and task not in lost for task in instead):
                is_sure = not set(instead) & set(standing.doubts)
                seen = f"Reads of a {mode} client were not seen to be slower."
                ways.append(f"A {mode} client avoids that." if is_sure else seen)
                break
        first = self.summary.pairs[0]
        for other in self.standings:
            has_them = all(task in other.tested and task not in other.losses for task in lost)
            if has_them and standing.pair.client != first.client == other.pair.client:
                ways.append("The slowdown comes with the new client, and not with the new server.")
            elif has_them and standing.pair.server != first.server == other.pair.server:
                ways.append("The slowdown comes with the new server, and not with the new client.")
        return " ".join(ways[:2])

    def _faults(self) -> Iterator[Finding]:
        for pair in self.summary.pairs:
            for code, are_values in (("other-values", True), ("incompatible", False)):
                if faults := [each for each in pair.faults if each.is_about_values == are_values]:
                    yield _finding_of(code, pair, faults)

    def _task_by_task(self) -> Table:
        pairs = self.summary.pairs
        rows = [
            [
                str(task),
                number(base.figures.reads_per_s) if base.is_ok else no_rate(base),
                *(_ratio(each, task) for each in self.standings),
            ]
            for task, base in pairs[0].rows.items()
        ]
        headers = [f"{pair.client or BLANK} / {pair.server or BLANK}" for pair in pairs]
        title = "Client / server: the first pair's reads/s, and the others' rates over that"
        return Table(title, ["Task", *headers], "l" * (1 + len(headers)), rows)


def _room(comparison: Comparison) -> int:
    """The largest loss of rate that its interval allows, in percent."""
    return max(0, math.ceil(100 * (1 - (comparison.ratio.low or 0))))


def _finding_of(code: str, pair: Pair, faults: list[PairFault]) -> Finding:
    """`faults` are all about values, or none is."""
    what = "returns other values" if faults[0].is_about_values else "does not work"
    where = f" on {_a_few([each.task for each in faults])}" if len(faults) < len(pair.rows) else ""
    claim = f"The pair of {pair.both_ends} {what}{where}: {faults[0].what.rstrip('.')}."
    evidence = [f"{each.task}: {each.what.rstrip('.')}." for each in faults]
    return Finding(Topic.PROBLEM, code, claim, evidence, rows=[pair.rows[f.task] for f in faults])


def _why_untested(standing: Standing) -> str:
    reasons = [each.reason for each in standing.comparisons.values() if each.reason]
    return next(iter(reasons), "one of the two has no rate").rstrip(".")


def _fault_in_brief(pair: Pair) -> str:
    if any(each.is_about_values for each in pair.faults):
        return "returns other values"
    if len(pair.faults) == len(pair.rows):
        return "does not work"
    return f"fails on {_a_few([each.task for each in pair.faults])}" if pair.faults else ""


def _brief(standing: Standing) -> str:
    if standing.worst is None:
        return "no verdict"
    worst = standing.tested[standing.worst]
    if standing.grade is Grade.SLOWER:
        return f"{factor(worst.gain.value)} times as long: {standing.worst}"
    word = "unclear" if standing.grade is Grade.IN_DOUBT else "no slower"
    text = f"{word}, at worst {_room(worst)}%" if _room(worst) else word
    return f"{text}; {len(standing.untested)} untested" if standing.untested else text


def _ratio(standing: Standing, task: UpgradeTask) -> str:
    if comparison := standing.comparisons.get(task):
        return with_interval(comparison.ratio.value, comparison.ratio.high)
    row = standing.pair.rows.get(task)
    return no_rate(row) if row and not row.is_ok else BLANK


def _a_few(tasks: Sequence[UpgradeTask]) -> str:
    return (
        joined(list(map(str, tasks))) if len(tasks) <= _MOST_NAMED else counted(len(tasks), "task")
    )
