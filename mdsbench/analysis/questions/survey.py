"""What is slow in this site's data? The cases read a sample, and the trees were looked through."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from functools import cached_property
from typing import Any

from mdsbench.analysis.answers import problems
from mdsbench.analysis.answers.findings import Finding, NextStep, Topic
from mdsbench.analysis.answers.table import Table
from mdsbench.analysis.figures.group import total_tally
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.figures.steps import figures_by_signal, job_s
from mdsbench.analysis.questions.question import Question
from mdsbench.analysis.storage import costs, sample
from mdsbench.analysis.storage.advice import Advice, advice_on
from mdsbench.analysis.storage.costs import name_of, why_costly
from mdsbench.analysis.words import a_few, counted, duration, joined, number, ranges, size
from mdsbench.errors import shortened
from mdsbench.model.link import Link
from mdsbench.model.questions import SURVEY
from mdsbench.model.survey import Danger, Kind, Node, Survey
from mdsbench.model.tally import ORDINARY_GAPS

_NODES_ON_A_SCREEN, _NODES_IN_DETAIL, _FAULTS_ON_A_SCREEN = 4, 30, 3
_FAILURES = (problems.FAILED, problems.DISAGREE, problems.BAD_SHOTS)


class WhatIsSlowHere(Question):
    name = SURVEY

    @cached_property
    def survey(self) -> Survey:
        return self.summary.result.survey or Survey()

    @cached_property
    def advice(self) -> list[Advice]:
        return advice_on(self.survey)

    @cached_property
    def link(self) -> Link:
        return Link.parse(self.survey.link)

    @property
    def failed(self) -> bool:
        """A node that gives an error, or a sample that cannot run, is only something learnt."""
        return any(each.code in _FAILURES for each in self.problems)

    @cached_property
    def problems(self) -> list[Finding]:
        found = problems.problems_in(self.summary)
        return [each for each in found if each.code not in (problems.MISSING_EVERYWHERE, "errors")]

    @property
    def choice(self) -> str | None:
        return next((each.choice for each, _ in self.contests), None)

    def title(self) -> str:
        survey, settings = self.survey, self.summary.result.plan.settings
        trees = joined(list(dict.fromkeys(each.main_tree for each in survey.datafiles)))
        place = self.summary.rows[0].case.server or settings.archive
        shots = f"shot{'s' * (len(survey.shots) > 1)} {ranges(survey.shots)}"
        return f"Survey of {trees} on {place}: {counted(len(survey.nodes), 'node')}, {shots}"

    def table(self) -> Table:
        return self._costliest(_NODES_ON_A_SCREEN)

    def further_tables(self) -> list[Table]:
        rows = [
            [name_of(each.path), each.refusal.reason, name_of(each.refusal.path)]
            for each in self._unread[:_NODES_IN_DETAIL]
            if each.refusal
        ]
        unread = Table("Nodes that were never read", ["Node", "Why", "Where"], "lll", rows)
        return [self._kinds(), unread, self._costliest(_NODES_IN_DETAIL)]

    def leading_findings(self) -> list[Finding]:
        disagreeing = [each for each in self.problems if each.code == problems.DISAGREE]
        return disagreeing or list(self.findings())

    def findings(self) -> Iterator[Finding]:
        yield self._client()
        if not self.advice:
            is_whole = all(each.kind is not Kind.UNSEEN for each in self.survey.nodes)
            where = "how the nodes are stored" if is_whole else "the nodes that were looked at"
            yield Finding(Topic.ADVICE, "no-fault", f"No fault was found in {where}.")

    def caveats(self) -> Iterator[Finding]:
        yield from (each.finding for each in self.advice[:_FAULTS_ON_A_SCREEN])
        if others := [each.in_brief for each in self.advice[_FAULTS_ON_A_SCREEN:]]:
            yield problems.caveat(
                "more-faults", f"Also: {a_few(others, _FAULTS_ON_A_SCREEN, '; ')}."
            )
        yield from self._never_read()
        yield from self._errors()
        for row in self.summary.rows if self.summary.measured[1:] else ():
            if why := row.record.skipped:  # Its remedy would be a flag of `run`.
                claim = f"No {row.case.mode} client was tried: {why.partition('. ')[0]}."
                yield problems.caveat(problems.SKIPPED, claim)
        yield from (problems.caveat("not-learnt", f"{gap}.") for gap in self.survey.gaps)

    def further_findings(self) -> Iterator[Finding]:
        yield from (each.finding for each in self.advice)
        yield from super().further_findings()

    @property
    def explained(self) -> set[Row]:
        return {row for row in self.summary.rows if row.record.skipped}

    def scope(self) -> str:
        return "Try each cure on a copy first." if self.advice else ""

    def step_after_the_run(self) -> NextStep:
        if any(each.finding.example for each in self.advice):
            return self.commands.details("For its evidence and its Python")
        return self.commands.report()

    def csv_rows(self) -> Iterable[Mapping[str, Any]]:
        """Only the nodes that are safe to read, since `--signals` takes this as its list."""
        nodes = [each for each in self.survey.nodes if each.is_readable]
        for node in nodes or [Node("", "", 0)]:
            columns = {"tree": node.tree, "expression": node.path, "kind": str(node.kind)}
            yield columns | {n: getattr(node, n) for n in ("bytes", "stored_bytes", "segments")}

    def document(self) -> dict[str, Any]:
        return {
            "shots": sorted(self.survey.shots),
            "link": self.survey.link,
            "nodes": list(map(_node_document, self.survey.nodes)),
            "datafiles": list(map(asdict, self.survey.datafiles)),
            "findings": list(map(_advice_document, self.advice)),
        }

    def _client(self) -> Finding:
        rows = sorted(self.summary.measured, key=lambda row: job_s(row.record))
        count = counted(len(self.summary.result.plan.signals), "node")
        if len(rows) < 2:
            why = next(filter(None, (row.figures.reason for row in self.summary.rows)), "")
            claim = f"No client can be named, since {why.rstrip('.') or 'the time ran out'}."
            return Finding(Topic.MODE, "no-client", claim)
        times = joined([f"{duration(job_s(row.record))} with {row.case.mode}" for row in rows])
        advice = f"Use {self.choice}" if self.choice else "No client is clearly the best"
        if self.choice == "thin" and rows[0].case.traits.batches:  # It leads, but not clearly.
            advice += f" or {rows[0].case.mode}"
        claim = f"{advice}: a sample of {count} takes {times}."
        return Finding(Topic.MODE, "client", claim, remedy=self._beyond_the_sample(), rows=rows)

    def _beyond_the_sample(self) -> str:
        """The costliest nodes are the likeliest to want another client than the sample does."""
        heavy = [
            each
            for each in self.survey.nodes
            if each.is_readable and sample.cost_s(each, self.link) > self.survey.most_node_s
        ]
        if not heavy:
            return ""
        seconds = {mode: sum(of(n, self.link) for n in heavy) for mode, of in costs.BY_MODE.items()}
        (best, quick), (other, slow) = sorted(seconds.items(), key=lambda pair: pair[1])
        nodes = f"{counted(len(heavy), 'node')} too costly to sample"
        is_reversed = self.choice and (self.choice == "distributed") != (best == "distributed")
        opening = f"But use {best} for {nodes}:" if is_reversed else f"For {nodes},"
        return f"{opening} {best} should take {duration(quick)}, and {other} {duration(slow)}."

    @cached_property
    def _unread(self) -> list[Node]:
        unread = [each for each in self.survey.nodes if each.refusal]
        return sorted(unread, key=lambda each: each.refusal.danger if each.refusal else "")

    def _never_read(self) -> Iterator[Finding]:
        by_danger = defaultdict(list)
        for node in self._unread:
            if node.refusal:
                by_danger[node.refusal.danger].append((name_of(node.path), node.refusal))
        for danger, found in by_danger.items():
            (name, refusal), names = found[0], [name for name, _ in found]
            culprit = "it" if name_of(refusal.path) == name else name_of(refusal.path)
            culprit = name if names[1:] and culprit == "it" else culprit
            claim = f"Not read: {a_few(names, 1)}, since {culprit} {refusal.reason}."
            functions = sorted({name for _, each in found for name in each.functions})
            remedy = "A larger --budget would help." if danger is Danger.NO_TIME else ""
            if danger is Danger.FUNCTION:
                remedy = f"If that only reads, add --allow-functions {','.join(functions)}"
            yield Finding(Topic.CAVEAT, danger, claim, remedy=remedy)

    def _errors(self) -> Iterator[Finding]:
        signals = self.summary.result.plan.signals
        errors = {
            name_of(signals[position].expression): reason
            for row in self.summary.measured
            for position, entry in total_tally(row.record).ledger.signals.items()
            for reason in entry.gaps
            if reason not in ORDINARY_GAPS
        }
        if errors:
            reason = next(iter(errors.values())).rstrip(".")
            yield problems.caveat("errors", f"No value from {a_few(list(errors), 1)}: {reason}.")

    def _costliest(self, most: int) -> Table:
        """Nodes that are stored alike share a row."""
        alike = defaultdict(list)
        for node in self.survey.nodes:
            if node.bytes and node.reach.records:
                alike[why_costly(node)].append(node)

        def cost_s(node: Node) -> float:
            return max(of(node, self.link) for of in costs.BY_MODE.values())

        worst = [(max(nodes, key=cost_s), len(nodes) - 1) for nodes in alike.values()]
        rows = [
            [
                shortened(name_of(node.path), 26) + f" +{others:,}" * bool(others),
                why_costly(node),
                *(self._milliseconds(node, mode) for mode in costs.BY_MODE),
            ]
            for node, others in sorted(worst, key=lambda pair: -cost_s(pair[0]))[:most]
        ]
        title = "Costliest nodes, in ms a read; ~ is an estimate, and +N counts similar nodes"
        title += f" ({most} kinds)" * (most > _NODES_ON_A_SCREEN)
        return Table(title, ["Node", "Why", "Thin", "Distributed"], "llrr", rows)

    def _milliseconds(self, node: Node, mode: str) -> str:
        signals = [each.expression for each in self.summary.result.plan.signals]
        for row in self.summary.measured:
            if row.case.mode == mode and node.path in signals:
                timed = figures_by_signal(row.record).get(signals.index(node.path))
                if timed:
                    return number(timed.ms_per_read)
        return f"~{float(f'{1000 * costs.BY_MODE[mode](node, self.link):.2g}'):,.10g}"

    def _kinds(self) -> Table:
        kinds = defaultdict(list)
        for node in self.survey.nodes:
            kinds[str(node.kind)].append(node)
        rows = [
            [
                kind,
                f"{len(nodes):,}",
                size(sum(each.bytes for each in nodes)),
                size(sum(each.stored_bytes for each in nodes)),
            ]
            for kind, nodes in kinds.items()
        ]
        return Table("What a shot holds", ["Kind", "Nodes", "Values", "Stored"], "lrrr", rows)


def _node_document(node: Node) -> dict[str, Any]:
    refusal = node.refusal
    return {
        "path": node.path,
        "kind": node.kind,
        "bytes": node.bytes,
        "stored_bytes": node.stored_bytes,
        "segments": node.segments,
        "refers_to": node.refers_to,
        "not_read": refusal and {"code": refusal.danger, "why": f"{refusal.path} {refusal.reason}"},
    }


def _advice_document(advice: Advice) -> dict[str, Any]:
    finding, gains = advice.finding, advice.gains
    return {
        "code": finding.code,
        "nodes": advice.fault.paths,
        "gain": advice.gain,
        "gain_in": "disk" if advice.fault.datafile else gains[0].mode if gains else None,
        "gains": {each.mode: asdict(each.ratio) for each in gains},
        "disk_gain": advice.disk_gain,
        "proved_on": advice.proof.nodes if advice.proof and advice.gain else [],
        "claim": finding.claim,
        "evidence": finding.evidence,
        "remedy": finding.remedy,
        "example": "\n".join(finding.example),
    }
