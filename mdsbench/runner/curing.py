"""Proves the survey's cures, on copies in a scratch folder of this machine."""

import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import islice, product
from pathlib import Path
from typing import Any

from mdsbench.analysis.storage import costs, faults
from mdsbench.analysis.storage.cures import cure_for
from mdsbench.analysis.storage.faults import Fault, faults_in, owner_of
from mdsbench.builtin import layout
from mdsbench.engines.base import WRITING
from mdsbench.engines.choice import engine_for
from mdsbench.errors import MdsbenchError
from mdsbench.files import cache_folder
from mdsbench.model.budget import Budget, OutOfTimeError
from mdsbench.model.link import UNSHAPED, Link
from mdsbench.model.plan import Plan
from mdsbench.model.recording import Shot
from mdsbench.model.survey import Node, Proof, Survey
from mdsbench.probes import trial
from mdsbench.probes.copy import Wanted, copy_nodes
from mdsbench.runner.exploring import Explorer
from mdsbench.runner.placement import Pools
from mdsbench.runner.planning import load_plan
from mdsbench.runner.run import open_testbed
from mdsbench.tdi import ranges
from mdsbench.testbeds.base import Context
from mdsbench.testbeds.pools import run_probe

_MOST_FAULTS, _MOST_NODES, _MOST_CHECKED = 12, 3, 10
_FURTHER_BYTES, _FURTHER_SEGMENTS = 20_000_000, 1000
"""A fault's second and third nodes are tried only while all stay within these."""
_MOST_BYTES = 400_000_000
_MOST_LINK_SECONDS = 0.6
"""A reading that should take longer over the link is timed without it, and its time is added."""
_SHARE_TO_COPY, _SHARE_TO_CURE = 0.3, 0.4
_NO_TIME = "that needs a larger --budget"


@dataclass
class _Trial:
    fault: Fault
    nodes: list[Node]
    proof: Proof
    before: Path
    reads: tuple[list[str], list[str]] = field(default_factory=lambda: ([], []))
    """What is timed before the cure, and after it."""

    def seconds(self, mode: str, link: Link) -> float:
        return sum(costs.BY_MODE[mode](node, link) for node in self.nodes)

    @property
    def after(self) -> Path:
        return self.before.with_suffix(".cured")

    @property
    def shot(self) -> Shot:
        home = self.fault.home
        return Shot(home.tree if isinstance(home, Node) else home.main_tree, home.shot)


def prove(
    survey: Survey, explorer: Explorer, plan: Plan, budget: Budget, notice: Callable[[str], None]
) -> None:
    """Adds a proof to the survey for each of its worst faults, or the reason why there is none."""
    found = faults_in(survey)
    # Each kind of fault gets its turn before any gets a second.
    firsts = list({each.code: each for each in reversed(found)}.values())[::-1]
    due = [*firsts, *(each for each in found if each not in firsts)][:_MOST_FAULTS]
    cache_folder().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="survey-", dir=cache_folder()) as scratch:
        trials = [_trial(each, survey, Path(scratch, str(n))) for n, each in enumerate(due)]
        survey.proofs = [each.proof for each in trials]
        why = _NO_TIME
        try:
            if trials and WRITING not in engine_for(plan).features:
                raise MdsbenchError("that takes real MDSplus on this machine")
            if trials:
                notice("Trying the cures on copies of a few nodes")
                with budget.enforced():
                    _copy(trials, explorer, _SHARE_TO_COPY * budget.left_s)
                    _cure(trials, survey, explorer, _SHARE_TO_CURE * budget.left_s)
                    _time(trials, survey, plan, budget, Path(scratch, "archive"))
        except (MdsbenchError, OSError) as error:
            why = str(error)
        except OutOfTimeError:
            pass
        for each in _going_on(trials):
            if not (each.proof.before or (each.fault.datafile and each.proof.bytes_after)):
                each.proof.failure = why


def _trial(fault: Fault, survey: Survey, folder: Path) -> _Trial:
    if datafile := fault.datafile:
        nodes = [
            n for n in (*fault.nodes, *survey.nodes) if n.is_readable and n.bytes < _FURTHER_BYTES
        ]
        nodes = list(
            islice((n for n in nodes if owner_of(n, survey) == datafile.tree), _MOST_CHECKED)
        )
        size = datafile.bytes - (datafile.dead_bytes or 0)
    else:
        # Copying takes a longer look, so a node that there was no time for may yet be read.
        first, *others = sorted(fault.nodes, key=lambda node: bool(node.refusal))
        nodes = [first]
        for node in others[: _MOST_NODES - 1]:
            stored = sum(each.reach.stored_bytes for each in (*nodes, node))
            segments = sum(each.reach.segments for each in (*nodes, node))
            if node.is_readable and stored <= _FURTHER_BYTES and segments <= _FURTHER_SEGMENTS:
                nodes.append(node)
        size = sum(each.reach.stored_bytes for each in nodes)
    proof = Proof(fault.code, fault.paths[0], list(dict.fromkeys(each.path for each in nodes)))
    proof.failure = "it is too large to copy" * (size > _MOST_BYTES)
    return _Trial(fault, nodes, proof, folder)


def _going_on(trials: list[_Trial]) -> list[_Trial]:
    return [each for each in trials if not each.proof.failure]


def _copy(trials: list[_Trial], explorer: Explorer, seconds: float) -> None:
    wanted: dict[Shot, dict[Path, Wanted]] = defaultdict(dict)
    for each in _going_on(trials):
        each.before.mkdir()
        whole = each.fault.datafile.tree if each.fault.datafile else ""
        wanted[each.shot][each.before] = Wanted(each.proof.nodes, whole)
    ration, failures = explorer.ration(seconds), dict[Path, str]()
    for shot, some in wanted.items():
        work = partial(copy_nodes, explorer.source, shot, some, ration)
        failures |= explorer.probe(work, max(0, ration.left_s))
    for each in _going_on(trials):
        each.proof.failure = failures.get(each.before, "")


def _cure(trials: list[_Trial], survey: Survey, explorer: Explorer, seconds: float) -> None:
    until = time.monotonic() + seconds
    for each in _going_on(trials):
        proof, datafile = each.proof, each.fault.datafile
        if (left_s := until - time.monotonic()) <= 0:
            proof.failure = _NO_TIME
            continue
        _copy_with_its_holes(each.before, each.after)
        script = "\n".join(cure_for(each.fault, survey, each.nodes))
        work = partial(trial.cure, script, each.shot, proof.nodes, each.before, each.after)
        try:
            outcome = run_probe(explorer.pool, work, left_s, at_a_site=False)
        except MdsbenchError as error:
            outcome = trial.Outcome(f"the cure failed on a copy ({error})")
        proof.failure, proof.changes_values, times = outcome
        if proof.failure:
            continue
        owners = {datafile.tree} if datafile else {owner_of(node, survey) for node in each.nodes}
        files = (f"{layout.stem(name, each.shot.number)}{layout.DATAFILE}" for name in owners)
        if each.fault.code != faults.LONG_CHAIN:  # The rest of a chain stays where it is.
            proof.bytes_after = sum((each.after / name).stat().st_size for name in files)
            proof.bytes_before = (
                datafile.bytes if datafile else sum(n.stored_bytes for n in each.nodes)
            )
        if not datafile:
            each.reads = proof.nodes, proof.nodes
        if each.fault.code == faults.UNSEGMENTED:
            each.reads = _parts_of(each.nodes, times)


def _copy_with_its_holes(source: Path, target: Path) -> None:
    subprocess.run(["cp", "-R", source, target], check=True)


def _parts_of(nodes: list[Node], times: Sequence[Any]) -> tuple[list[str], list[str]]:
    """The same short time of each node, read in the way that suits it before and after."""
    before, after = [], []
    for node, (first, last) in zip(nodes, times, strict=True):
        span = ranges.middle_of(first, last, faults.RANGE_SHARE)
        before.append(ranges.subscripted(node.path, ranges.subscript(span, len(node.shape) - 1)))
        after.append(ranges.within(ranges.time_context(span), node.path))
    return before, after


def _time(trials: list[_Trial], survey: Survey, plan: Plan, budget: Budget, archive: Path) -> None:
    """Serves each copy and its cured twin in the lab, as two shots of one archive."""
    if not (due := [each for each in _going_on(trials) if each.reads[0]]):
        return
    archive.mkdir()
    shots: list[Shot] = []
    for each in due:
        for folder in (each.before, each.after):
            shots.append(Shot(each.shot.tree, len(shots) + 1))
            for file in folder.iterdir():
                if named := layout.shot_of_file(file.name):
                    file.rename(archive / f"{layout.stem(named[0], len(shots))}{file.suffix}")
    for path in (*archive.iterdir(), archive):  # Some kernels have no other way to protect them.
        path.chmod(0o500)
    settings, link = plan.settings, Link.parse(survey.link)
    in_the_lab = load_plan(
        archive=str(archive),
        signals=",".join(dict.fromkeys(f"{each.tree} \\TOP" for each in shots)),
        shots=f"1-{len(shots)}",
        link=list({survey.link, UNSHAPED}),
        engine=settings.engine,
        mdsplus_dir=settings.mdsplus_dir,
    )
    context = Context(in_the_lab, engine_for(in_the_lab), lambda text: None, budget=budget)
    cases = {(case.mode, case.link): case for case in in_the_lab.cases()}
    with closing(open_testbed(context)) as lab:
        if why := next(filter(None, map(lab.unsupported, cases.values())), None):
            raise MdsbenchError(why)
        lab.prepare(list(cases.values()))
        pool = Pools(context, lab).on(lab.clients[0], {})
        # The quickest come first, so that one slow node cannot use up the others' time.
        turns = sorted(
            product(costs.BY_MODE, range(len(due))), key=lambda t: due[t[1]].seconds(t[0], link)
        )
        for done, (mode, n) in enumerate(turns):
            each = due[n]
            fits = each.seconds(mode, link) <= _MOST_LINK_SECONDS
            target = lab.arrange(cases[mode, survey.link if fits else UNSHAPED]).target
            sides = list(zip(shots[2 * n :], each.reads, strict=False))
            until = time.monotonic() + budget.left_s / (len(turns) - done)
            work = partial(trial.time_by_turns, mode, target, sides, fits, until)
            try:
                before, after = run_probe(pool, work, budget.left_s, at_a_site=False)
            except MdsbenchError as error:
                if not each.proof.before:  # What the other mode has shown still holds.
                    each.proof.failure = f"a {mode} client did not read its copy ({error})"
            else:
                each.proof.failure = ""
                each.proof.before[mode], each.proof.after[mode] = before, after
