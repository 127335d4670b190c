"""Picks what the user left open: the newest shots, a sample of a tree, and a wildcard's nodes."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import TypeVar

from mdsbench.analysis.answers.picks import what_was_picked
from mdsbench.analysis.storage import sample
from mdsbench.analysis.storage.costs import name_of
from mdsbench.analysis.words import counted, joined, ranges
from mdsbench.engines.base import Target
from mdsbench.errors import MdsbenchError, printable
from mdsbench.inputs.signal_entries import MOST_SIGNALS
from mdsbench.inputs.source import shown
from mdsbench.model.axes import Case
from mdsbench.model.budget import Budget, OutOfTimeError
from mdsbench.model.copies import source_of
from mdsbench.model.modes import THICK
from mdsbench.model.plan import Plan, Signal
from mdsbench.model.survey import Danger, Node
from mdsbench.probes import picking
from mdsbench.probes.picking import ClientPaths, Look
from mdsbench.probes.walk import Source
from mdsbench.runner.exploring import Explorer, exploring
from mdsbench.tdi.wildcards import EVERY_NODE
from mdsbench.testbeds.site.forecast import in_words
from mdsbench.testbeds.site.paths import choose_local_path, choose_tree_path
from mdsbench.workloads.own_data import OwnData

R = TypeVar("R")

_SHARE_OF_A_BUDGET = 0.4
_SECONDS, _SECONDS_FOR_A_SHOT = 120, 10
"""The time that picking may take where there is no budget."""
_MORE_TIME = "Give a larger --budget, or name fewer --signals"
_NAME_THEM = "Name what to read in --signals, or give other --shots"
_DANGERS = {
    Danger.CODE: "that may run code",
    Danger.FUNCTION: "that may call your functions",
    Danger.UNKNOWN: "that could not be followed",
}


def picked(plan: Plan, budget: Budget, notice: Callable[[str], None]) -> Plan:
    """The plan with its shots and signals settled. Only tree files are read: nothing is run."""
    picks = plan.picks
    if not picks.is_due:
        return plan
    seconds = _SHARE_OF_A_BUDGET * budget.left_s
    if not plan.settings.budget:
        seconds = _SECONDS + _SECONDS_FOR_A_SHOT * len(plan.shots)
    notice(f"Looking through the trees' files for what to read, for at most {in_words(seconds)}")
    server = next((case.server for case in plan.cases() if case.server), "")
    try:
        with budget.enforced(), exploring(plan.settings, server, plan.shots) as explorer:
            plan = _Picker(plan, explorer, Budget(seconds)).plan()
    except OutOfTimeError:
        raise MdsbenchError(f"the budget ended while looking at the trees. {_MORE_TIME}") from None
    except MdsbenchError:
        if picks.needs_the_trees:
            raise
    return replace(plan, picks=replace(plan.picks, is_due=False))


class _Picker:
    def __init__(self, plan: Plan, explorer: Explorer, time: Budget) -> None:
        self._explorer, self._time, self._notes = explorer, time, list[str]()
        if plan.picks.is_sample and not plan.settings.tree:
            trees = explorer.main_trees(self._notes)
            plan = replace(plan, signals=[Signal(each, EVERY_NODE, EVERY_NODE) for each in trees])
        self._plan, self._picks, self._shots = plan, plan.picks, plan.shots
        self._trees = OwnData(plan).trees or [str(plan.settings.tree).strip().lower()]
        self._sources = self._places_read()

    def plan(self) -> Plan:
        self._shots = self._shots or self._newest_shots()
        wild = [each for each in self._plan.signals if each.expression in self._picks.wildcards]
        matches: dict[Signal, list[Node]] = {}
        for tree in dict.fromkeys(str(each.tree) for each in wild):
            own = [each for each in wild if each.tree == tree]
            matches |= self._sample(own[0]) if self._picks.is_sample else self._matches(tree, own)
        signals: dict[object, Signal] = {}
        for each in self._plan.signals:
            nodes = [self._signal_of(node, each) for node in matches.get(each, ())]
            for signal in nodes if each in matches else [each]:
                signals.setdefault((signal.tree, signal.expression), signal)
        if not signals:
            raise MdsbenchError(" ".join(["no node could be sampled.", *self._notes, _NAME_THEM]))
        if len(signals) > MOST_SIGNALS:
            raise MdsbenchError(f"the wildcards give over {MOST_SIGNALS:,} signals. Narrow them")
        paths = sorted({node.path for nodes in matches.values() for node in nodes})
        wildcards = [each.expression for each in matches]
        picks = replace(self._picks, wildcards=wildcards, nodes=paths, left_out=self._notes)
        plan = replace(self._plan, signals=list(signals.values()), shots=self._shots, picks=picks)
        news = filter(None, [what_was_picked(plan), *self._notes])
        return replace(plan, notes=[*plan.notes, *news])

    def _signal_of(self, node: Node, wildcard: Signal) -> Signal:
        name = node.path if self._trees[1:] else name_of(node.path)
        return replace(wildcard, expression=node.path, name=name)

    def _places_read(self) -> list[Source]:
        """Servers and tree paths may lead to different files, and a node must be safe in all."""
        explorer, plan = self._explorer, self._plan
        if plan.settings.archive:
            return [explorer.source]
        targets, errors = list[Target](), list[MdsbenchError]()
        for case in map(source_of, plan.cases()):
            try:
                targets.append(self._target_of(case))
            except MdsbenchError as error:  # The run skips that mode.
                errors.append(error)
        if not targets:
            raise errors[0]
        return [
            explorer.source_on(each.server)
            if each.server
            else ClientPaths(each, explorer.source.allowed)
            for each in sorted(dict.fromkeys(targets), key=lambda each: not each.server)
        ]

    def _target_of(self, case: Case) -> Target:
        if not case.traits.uses_server:
            return Target(tree_path=choose_local_path(self._plan, self._trees))
        if case.traits.reads_files and case.mode != THICK:
            path, _ = choose_tree_path(OwnData(self._plan), case.server)
            if path != f"{case.server}::":
                return Target(tree_path=path)
        return Target(case.server)

    def _newest_shots(self) -> list[int]:
        """Those that all trees have. Trees with none in common each give their own."""
        source, explorer = self._sources[0], self._explorer
        if server := explorer.source.target.server:  # A tree path may not let us list them.
            source = explorer.source_on(server)
        listed = {t: explorer.newest_shots(source, t, self._seconds(0.2)) for t in self._trees}

        def newest(trees: list[str]) -> list[int]:
            shots = sorted(set.intersection(*(set(listed[each]) for each in trees)))
            return self._look(picking.newest_that_open, 0.5, self._sources[0], shots, trees)

        if not (shots := newest(self._trees)) and self._trees[1:]:
            shots = [shot for tree in self._trees for shot in newest([tree])]
        if not shots:
            raise MdsbenchError(
                f"no shot of tree {joined(self._trees)} was found that opens in time. "
                "Check the tree's name, or give --shots"
            )
        return sorted(set(shots))

    def _sample(self, signal: Signal) -> dict[Signal, list[Node]]:
        tree = str(signal.tree)
        share = 0.6 / (len(self._trees) - self._trees.index(tree))
        found = self._look(picking.candidates, share, self._sources[0], tree, self._shots)
        if not found.shots:
            if self._trees[1:]:
                self._notes.append(f"No shot of tree {tree} was looked through.")
                return {signal: []}
            raise self._no_shot(tree)
        drawn = sample.sample_of(found.nodes.values(), sample.RUN_LINK, sample.RUN_SECONDS)
        checked = self._checked(tree, [each.path for each in drawn])
        nodes = list(filter(sample.suits_a_run, checked.values()))
        unfit = [n for n in (found.nodes | checked).values() if not sample.suits_a_run(n)]
        if left_out := _why_left_out([each for each in unfit if each.refusal or each.is_readable]):
            self._notes.append(f"The sample leaves out {left_out}")
        return {signal: nodes}

    def _matches(self, tree: str, signals: list[Signal]) -> dict[Signal, list[Node]]:
        """What may be arithmetic stays so, unless the tree lacks its nodes and has a match."""
        texts, sure = [each.expression for each in signals], self._picks.sure_wildcards
        found = self._look(picking.match, 0.5, self._sources[0], tree, self._shots, texts)
        texts = [t for t in texts if t in sure or (found.matches[t] and t not in found.arithmetic)]
        if texts and not found.shots:
            raise self._no_shot(tree)
        if unmatched := [each for each in texts if not found.matches[each]]:
            raise MdsbenchError(
                f"{shown(unmatched[0])} matches no node of tree {tree} in shot "
                f"{ranges(found.shots)}. Write :* for members, .* for children, *** for all "
                "below, and \\ before a tag. `mdsbench survey --format csv` lists the nodes"
            )
        checked = self._checked(tree, sorted({p for each in texts for p in found.matches[each]}))
        matches = {}
        for signal in (each for each in signals if each.expression in texts):
            text = signal.expression
            nodes = [checked[path] for path in sorted(found.matches[text] & checked.keys())]
            matches[signal] = [each for each in nodes if each.is_readable]
            left_out = _why_left_out([each for each in nodes if not each.is_readable])
            if not matches[signal]:
                raise MdsbenchError(
                    f"{shown(text)} gives nothing to read, since it leaves out {left_out} "
                    "Widen it, or give other --shots"
                )
            self._notes += [f"{shown(text)} leaves out {left_out}"] if left_out else []
        return matches

    def _checked(self, tree: str, paths: list[str]) -> dict[str, Node]:
        """The nodes as they are in all shots. A shot that was not looked at is not read either."""
        whole, shots = Look(), self._shots
        for done, source in enumerate(self._sources if paths else []):
            later = len(self._sources) * (len(self._trees) - self._trees.index(tree)) - done
            found = self._look(picking.check, 1 / later, source, tree, shots, paths)
            seen = set(found.shots)
            shots = [each for each in shots if each in seen]
            for node in found.nodes.values():
                whole.add(node)
        if paths and not (shots and whole.nodes):
            raise self._no_shot(tree)
        if unseen := set(self._shots) - set(shots):
            self._notes.append(
                f"Not read: {counted(len(unseen), 'shot')} ({ranges(unseen, 3)}), whose nodes were "
                "not seen to be safe. A larger --budget would help, unless their files are damaged."
            )
            self._shots = shots
        return whole.nodes

    def _look(self, work: Callable[..., R], share: float, *arguments: object) -> R:
        return self._explorer.look(partial(work, *arguments), self._seconds(share))

    def _seconds(self, share: float) -> float:
        return share * self._time.left_s

    def _no_shot(self, tree: str) -> MdsbenchError:
        return MdsbenchError(
            f"no shot of tree {tree} such as {max(self._shots)} could "
            f"be looked through in time. Check the tree and the shots. {_MORE_TIME}"
        )


def _why_left_out(nodes: Iterable[Node]) -> str:
    """As in 3 nodes: 2 with no data, 1 that may run code (RUN calls spawn)."""
    groups, functions = defaultdict[str, list[Node]](list), set[str]()
    for node in nodes:
        why = "too costly" if node.is_readable else "with no data"
        if node.refusal:
            why = _DANGERS[node.refusal.danger]
            functions.update(node.refusal.functions)
        groups[why].append(node)
    parts = []
    for why, (first, *rest) in groups.items():
        refusal = first.refusal
        example = f" ({name_of(refusal.path)} {refusal.reason})" if refusal else ""
        parts.append(f"{1 + len(rest):,} {why}{example}")
    allow = f" If they only read, add --allow-functions {','.join(sorted(functions))}."
    total = counted(sum(map(len, groups.values())), "node")
    return printable(f"{total}: {', '.join(parts)}.{allow * bool(functions)}") if parts else ""
