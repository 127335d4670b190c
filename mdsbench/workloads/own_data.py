"""A site's own signals, read over its own shots."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial

from mdsbench.clients import probes
from mdsbench.clients.checks import SignalChecker, as_array, gap_in, is_explained
from mdsbench.clients.job import StopRule, Task
from mdsbench.clients.pool import NoAnswerError
from mdsbench.clients.probes import opens, valueless_among
from mdsbench.clients.reader import value_or_error
from mdsbench.clients.requests import ClientIndex, EveryShot, ReadRequest
from mdsbench.engines.base import ANY_TREE, Engine, EngineSession, Target, data_of
from mdsbench.engines.installation import HOW_TO_GET_IT
from mdsbench.errors import MdsbenchError
from mdsbench.inputs.shots import read_shots
from mdsbench.inputs.signals import read_signals, sample_to_pick
from mdsbench.model.axes import EXTRAS, Case
from mdsbench.model.modes import MODES
from mdsbench.model.plan import Plan, Signal
from mdsbench.model.recording import Shot
from mdsbench.model.result import Work
from mdsbench.model.settings import Settings
from mdsbench.model.spans import Span
from mdsbench.model.tally import Tally
from mdsbench.tdi.reads import function_names
from mdsbench.workloads.base import Dataset, Probe, Workload, probe_each
from mdsbench.workloads.spans import WayFinder, why_no_part

ANY_SIGNAL = "\\TOP"
"""Stands for the signals of `doctor --tree`, when it is given none."""

MOST_SHOTS_CHECKED = 50
"""`doctor` looks at no more than these."""

_MODEL = -1
_MOST_SHOTS_TRIED, _MOST_SIGNALS_TRIED = 10, 20
_MOST_BAD_SHOTS_SOUGHT = 3


class OwnData(Workload):
    kind = "own data"
    chosen_by = "signals"
    settings = ("shots", "tree", "allow_functions")
    uses_own_paths = True

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self._finder = WayFinder(plan)

    @classmethod
    def names(cls) -> list[str]:
        return ["signals"]

    @classmethod
    def chosen_through(cls, settings: Settings) -> str | None:
        """A tree or an archive with nothing else to read asks for a sample."""
        names = ["signals"] if settings.replay else ["signals", "tree", "archive"]
        return next((name for name in names if getattr(settings, name)), None)

    def with_inputs(self) -> Plan:
        settings = self.plan.settings
        function_names(settings.allow_functions or "")
        found = sample_to_pick(settings.tree)
        if settings.signals:
            found = read_signals(settings.signals, settings.tree)
        shots, notes = found.shots, found.notes
        if settings.shots:
            listed = read_shots(settings.shots)
            shots, notes = listed.shots, notes + listed.notes
        has_a_tree = found.picks.is_sample or settings.tree or any(s.tree for s in found.signals)
        if not (shots or has_a_tree):
            raise MdsbenchError(
                "signals with no tree need --shots, such as 100-120,130, or a --tree whose newest "
                "shots to take"
            )
        is_due = bool(found.picks.wildcards or not shots)
        picks = replace(found.picks, is_due=is_due, takes_newest=not shots)
        return replace(self.plan, signals=found.signals, shots=shots, notes=notes, picks=picks)

    @property
    def trees(self) -> list[str]:
        return sorted({each.tree for each in self.plan.signals if each.tree})

    def shots_to_open(self, case: Case, numbers: Sequence[int]) -> list[Shot]:
        return [Shot(tree, number) for number in numbers for tree in self.trees]

    def work(self, case: Case) -> Work:
        return Work(self.kind, is_pass=True, may_fetch_more=True)

    def reads_in_a_round(self, case: Case) -> int:
        return len(self.plan.signals) * len(self.plan.shots)

    def unsupported(self, case: Case, engine: Engine) -> str | None:
        if self.plan.settings.archive and EXTRAS[case.include] and ANY_TREE not in engine.features:
            return f"--include {case.include} needs real MDSplus. {HOW_TO_GET_IT}"
        is_ours = self.plan.settings.archive and ANY_TREE not in engine.features
        if is_ours and self.plan.reads_parts(case):
            return f"a time range or resampling needs real MDSplus. {HOW_TO_GET_IT}"
        return why_no_own_trees(case, engine, self.plan.settings)

    def why_other_work(self, case: Case, tally: Tally) -> str | None:
        return why_no_part(self.plan.signals, case, tally)

    def find(self, mode: str, target: Target, probe: Probe) -> Dataset:
        if MODES[mode].batches:
            probe(partial(probes.try_get_many, target))
        return _OwnShots(self.plan.signals, self.plan.shots, self._finder)


def why_no_own_trees(case: Case, engine: Engine, settings: Settings) -> str | None:
    """Why the engine cannot read a site's tree files in this case's mode, or None if it can.

    With --archive the built-in engine may try. It then runs the server too, so every mode lacks the
    same signals.
    """
    if case.traits.reads_files and ANY_TREE not in engine.features and not settings.archive:
        return f"mode {case.mode} needs real MDSplus to read a site's own trees. {HOW_TO_GET_IT}"
    return None


@dataclass
class _OwnShots(Dataset):
    signals: list[Signal]
    shots: list[int]
    finder: WayFinder
    _valueless: dict[tuple[str, Span], dict[int, set[int]]] = field(default_factory=dict)
    """The signals that may not enter a getMany, by what is asked of them and then by the shot."""

    def task(
        self, case: Case, target: Target, shots: Sequence[int], machines: Mapping[str, Probe]
    ) -> Task:
        probe = next(iter(machines.values()))
        requests = EveryShot(
            self.signals, shots, 1, ways=self.finder.ways(case, target, shots, probe)
        )
        if case.traits.batches:
            known = self._valueless.setdefault((case.include, case.span), {})
            look = partial(_valueless_signals, target, requests, EXTRAS[case.include])
            self._look_for_values(known, look, shots, probe)
            valueless = {(shot, n) for shot in shots for n in known[shot]}
            requests = replace(requests, batch=case.batch or len(self.signals), valueless=valueless)
        return Task(requests, StopRule(is_pass=True), SignalChecker())

    def _look_for_values(
        self,
        known: dict[int, set[int]],
        look: Callable[[list[int], Engine], Iterator[set[int]]],
        shots: Sequence[int],
        probe: Probe,
    ) -> None:
        new = [shot for shot in shots if shot not in known]
        try:
            known.update(probe_each(probe, look, new))
        except NoAnswerError:
            if not new[1:]:  # The round will name it as a bad shot.
                known[new[0]] = set(range(len(self.signals)))
            for shot in new:  # One of them hangs, and the others must still be read in batches.
                self._look_for_values(known, look, [shot], probe)

    def samples(
        self, mode: str, target: Target, probe: Probe, unread: Container[int]
    ) -> Iterator[Callable[[], str]]:
        shots = [each for each in self.shots[:MOST_SHOTS_CHECKED] if each not in unread]
        for tree in dict.fromkeys(signal.tree for signal in self.signals) if shots else ():
            yield partial(replace(self, shots=shots)._sample, mode, target, probe, tree)

    def _sample(self, mode: str, target: Target, probe: Probe, tree: str | None) -> str:
        absent = self._absent_shots(mode, target, probe, tree)
        shots = [each for each in self.shots if each not in absent] or self.shots
        shot, gaps = shots[0], ""
        if tree:
            shot = probe(partial(_open_some_shot, mode, target, tree, shots[:_MOST_SHOTS_TRIED]))
        if absent:
            listed = ", ".join(map(str, sorted(absent)))
            gaps = (
                f"; tree {tree} lacks {len(absent)} of the {len(self.shots)} shots tried: {listed}"
            )
        signals = [each for each in self.signals if each.tree == tree][:_MOST_SIGNALS_TRIED]
        if signals[0].expression == ANY_SIGNAL:
            return f"opens shot {shot} of tree {tree}{gaps}. Give --signals to have one read too"
        requests = _requests(signals, [shot])
        expression, size, passed_over = probe(partial(_read_a_signal, mode, target, requests))
        gaps += f"; it got no value for {passed_over[0]}" if passed_over else ""
        return f"reads {expression} of shot {shot}: {size:,} bytes{gaps}"

    def _absent_shots(self, mode: str, target: Target, probe: Probe, tree: str | None) -> set[int]:
        """Reads one signal of each shot, and raises if any is bad.

        Some damage shows only after another tree was open.
        """
        first = next(each for each in self.signals if each.tree == tree)
        if first.expression == ANY_SIGNAL:  # The search for a name goes through the tree's nodes.
            first = replace(first, expression="MDSBENCH")
        absent = set()

        def survive(requests: list[ReadRequest]) -> bool:
            is_there = probe(partial(_survive_shots, mode, target, requests))
            if not is_there:
                absent.add(requests[-1].shot)
            return is_there

        if bad := _bad_shots(_requests([first], [*self.shots, self.shots[0]]), survive):
            raise MdsbenchError(about_bad_shots(bad))
        return absent


def about_bad_shots(reasons: Mapping[int, object]) -> str:
    return (
        f"cannot read shot {', '.join(map(str, reasons))} ({next(iter(reasons.values()))}). "
        "A run leaves such a shot out, and measures the rest"
    )


def _requests(signals: list[Signal], shots: list[int]) -> list[ReadRequest]:
    """One for each tree of each shot, and one for each signal that must be read alone."""
    return list(EveryShot(signals, shots, len(signals)).dealt_to(ClientIndex(0, 1)))


def _bad_shots(
    requests: list[ReadRequest], survive: Callable[[list[ReadRequest]], bool]
) -> dict[int, MdsbenchError]:
    """Reads each shot after the last good one. If that fails, a third shot shows which is bad."""

    def fails(*some: ReadRequest) -> bool:
        try:
            survive(list(some))
        except MdsbenchError:
            return True
        return False

    bad: dict[int, MdsbenchError] = {}
    good: list[ReadRequest] = []
    for position, request in enumerate(requests):
        try:
            if request.shot not in bad and survive([*good[-1:], request]):
                good.append(request)
        except MdsbenchError as error:
            culprit, third = request, good[-2:-1] or requests[position + 1 : position + 2]
            if good and third and fails(good[-1], *third) and not fails(*third, request):
                culprit, good[-1] = good[-1], request
            bad[culprit.shot] = error
        if len(bad) == _MOST_BAD_SHOTS_SOUGHT:
            break
    return bad


# The rest runs on a client host, as probes.


def _open_some_shot(mode: str, target: Target, tree: str, shots: list[int], engine: Engine) -> int:
    """The first of the shots that opens. If none does, says whether the tree exists at all."""
    with closing(engine.connect(mode, target)) as session:
        for shot in shots:
            if opens(session, tree, shot):
                return shot
        has_path = not MODES[mode].reads_files and probes.text_of(session, f'getenv("{tree}_path")')
        if has_path or opens(session, tree, _MODEL):
            listed = ", ".join(map(str, shots))
            raise MdsbenchError(f"no such shot: tree {tree} is known, but has no shot {listed}")
    raise MdsbenchError(
        f"no such tree: {tree} has no model and none of these shots. Check {tree}_path"
    )


def _survive_shots(mode: str, target: Target, requests: list[ReadRequest], engine: Engine) -> bool:
    """Whether the last of the shots is there. Raises on any error that is not the data's."""
    with closing(engine.connect(mode, target)) as session:
        for request in requests:
            if request.tree and not opens(session, request.tree, request.shot):
                return False
            value = value_or_error(session, request.expressions[0])
            if isinstance(value, Exception) and not is_explained(value):
                raise value
    return True


def _read_a_signal(
    mode: str, target: Target, requests: list[ReadRequest], engine: Engine
) -> tuple[str, int, list[str]]:
    """The first expression that gives a value, its size in bytes, and why any before gave none."""
    tree, shot = requests[0][:2]
    with closing(engine.connect(mode, target)) as session:
        if tree:
            session.open(tree, shot)
        gaps = list[str]()
        for expression in (text for each in requests for text in each.expressions):
            value = value_or_error(session, expression)
            if (gap := gap_in(expression, [value])) is None:
                # Only now that it has given a value may it enter a getMany.
                return expression, as_array(probes.fetch(session, mode, expression)).nbytes, gaps
            gaps.append(f"{expression}: {gap}")
    raise MdsbenchError(f"no signal has a value in shot {shot} ({'; '.join(gaps[:3])})")


def _valueless_signals(
    target: Target, asked: EveryShot, extras: Sequence[str], shots: list[int], engine: Engine
) -> Iterator[set[int]]:
    """For each shot, the signals that were not seen to give a value or an error."""
    session = engine.thin(target)
    try:
        for shot in shots:
            unseen = set(range(len(asked.signals)))
            in_batches = replace(asked, shots=[shot], batch=len(unseen))
            try:
                for request in in_batches.dealt_to(ClientIndex(0, 1)):
                    unseen -= _fit_for_a_batch(session, request, extras)
            except Exception:  # A damaged shot ends the connection. The round will name it.
                yield unseen
                return
            yield unseen
    finally:
        with suppress(Exception):
            session.close()


def _fit_for_a_batch(
    session: EngineSession, request: ReadRequest, extras: Sequence[str]
) -> set[int]:
    if request.is_alone or (request.tree and not opens(session, request.tree, request.shot)):
        return set()
    parts = [
        (n, part)
        for n, texts in zip(request.signals, request.parts(extras), strict=True)
        for part in texts
    ]
    found = valueless_among(session, [data_of(part) for _, part in parts])
    return set(request.signals) - {n for (n, _), is_so in zip(parts, found, strict=True) if is_so}
