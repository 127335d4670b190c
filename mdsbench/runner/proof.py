"""Replays a recording with its own habits and with each fix, by turns and within a time budget."""

import bisect
import itertools
import random
from dataclasses import replace

from mdsbench.analysis.figures.budget import ample_budget
from mdsbench.analysis.figures.steps import length_s
from mdsbench.analysis.judge.confirmation import LEAST_ROUNDS_TO_CONFIRM
from mdsbench.analysis.programs.diagnosis import diagnose
from mdsbench.analysis.questions.proof import WhichFix, changes_in_words
from mdsbench.analysis.summary import summarize
from mdsbench.errors import MdsbenchError
from mdsbench.model.axes import AXES, Case
from mdsbench.model.plan import Experiment, Plan
from mdsbench.model.questions import PROOF
from mdsbench.model.replay import FIXES, NO_FIX, as_one_fix, fixes_in
from mdsbench.model.result import CaseResult
from mdsbench.model.spans import WHOLE
from mdsbench.runner.planning import load_plan
from mdsbench.runner.run import Observer
from mdsbench.runner.runner import Runner
from mdsbench.runner.search import (
    SECONDS_TO_START_A_ROUND,
    check_one_situation,
)
from mdsbench.runner.stopwatch import Allowance
from mdsbench.runner.turns import Turn
from mdsbench.workloads.replay.workload import MOST_REQUESTS, Replay

_TRIED = ("mode", "fix", "time_range", "resample")
_TRIAL_REQUESTS, _FEWEST_REQUESTS = 30, 5
_TRIAL_SHARE = 0.05
"""The trial is shorter if, at the recorded pace, it would take more of the budget than this."""
_ROUND_TRIPS_OF_A_FILE_READ = 5
"""A distributed client is tried only if the average read took longer than this many."""
_SLOW_TO_EVALUATE = 2
_LEAST_SHARE_SPARED = 0.02
"""A fix is tried only if it spares this share of the round trips and evaluations."""
_CLEAR_LOSER = 1.5
"""A fix that takes this many times as long as the recorded habits has no further rounds."""
_PASSES_IN_A_LOOK = 2
_MOST_FOR_THE_RECORDED = 0.8
"""The share of the budget that the recorded habits may take, to reach their costliest reads."""


def plan_to_prove(options: dict[str, object]) -> Plan:
    """A case for the recorded habits, and one for each fix that changes anything."""
    check_one_situation(options, may_vary=_TRIED)
    modes, fixes, ranges, steps = (
        AXES[axis].parse_list(options[axis]) if axis in options else None for axis in _TRIED
    )
    given = {name: value for name, value in options.items() if name not in _TRIED}
    plan = load_plan(**{"requests": MOST_REQUESTS, **given})
    replay, [experiment] = Replay(plan), plan.experiments
    if replay.program.recording.capture:
        raise MdsbenchError(
            "`advise` mends one program, and this recording is of a capture. Use `run --replay`, "
            "or record that user's program"
        )
    [recorded] = plan.cases()
    cases = [recorded, *_candidates(replay, replace(recorded, requests=0), modes, fixes)]
    cases += _in_part(cases, ranges or [WHOLE], steps or [WHOLE])
    experiments = [
        Experiment(
            _name(recorded, case),
            experiment.axes | {axis: [getattr(case, axis)] for axis in _TRIED},
            against=_name(recorded, recorded) if case is not recorded else None,
        )
        for case in cases
    ]
    plan = replace(plan, name="advice", question=PROOF, experiments=experiments, settles=False)
    return Replay(plan).with_inputs()  # A time range adds the signals that it is tried on.


def _in_part(cases: list[Case], ranges: list[str], steps: list[str]) -> list[Case]:
    """Each range and step with as little else as it needs, and on top of all other changes.

    A thin client is tried if there is one, since a distributed one may still fetch everything.
    """
    able = [each for each in cases if not each.traits.reads_files] or cases
    bases = [min(able, key=lambda each: len(changes_in_words(cases[0], each))), able[-1]]
    found = (
        replace(base, time_range=times, resample=step)
        for base, times, step in itertools.product(bases, ranges, steps)
    )
    return [each for each in dict.fromkeys(found) if each.span]


def _name(recorded: Case, fixed: Case) -> str:
    return " + ".join(changes_in_words(recorded, fixed))


def _candidates(
    replay: Replay, recorded: Case, modes: list[str] | None, fixes: list[str] | None
) -> list[Case]:
    """Each change alone, and then all of them together."""
    slowness = replay.program.round_trips_in_a_read
    if modes is None:
        modes = ["thin", "getmany"]
        # A distributed client cannot gain on reads that take less than its own round trips.
        if slowness > _ROUND_TRIPS_OF_A_FILE_READ:
            modes.append("distributed")
    together = fixes
    if fixes is None:
        # Evaluating less cannot gain on reads that take little more than their round trip.
        codes = [code for code in FIXES if code != "evaluations" or slowness > _SLOW_TO_EVALUATE]
        fixes = [code for code in codes if _gains(replay, recorded, [], code)]
        for code in reversed(codes[:]):
            if not _gains(replay, recorded, others := [c for c in codes if c != code], code):
                codes = others
        together = [as_one_fix(codes)]
    cases = [replace(recorded, fix=fix) for fix in fixes]
    cases += [replace(recorded, mode=mode) for mode in modes]
    for fix in together or []:
        # A fix that changes nothing alone can be shown to help only on top of the others.
        for code in (code for code in fixes_in(fix) if code not in fixes):
            others = [each for each in fixes_in(fix) if each != code]
            cases.append(replace(recorded, fix=as_one_fix(others)))
        cases += [replace(recorded, mode=mode, fix=fix) for mode in [recorded.mode, *modes]]
    return [case for case in dict.fromkeys(cases) if case != recorded and not replay.why_idle(case)]


def _gains(replay: Replay, recorded: Case, others: list[str], code: str) -> bool:
    """Whether the fix spares enough to be worth measuring, once the others are made."""
    before, after = (replace(recorded, fix=as_one_fix(each)) for each in (others, [*others, code]))
    return replay.effort(after) <= (1 - _LEAST_SHARE_SPARED) * replay.effort(before)


def typical_requests(costs_s: list[float]) -> int:
    """The shortest start with a request like those on which half of the waiting went."""
    ranked = sorted(costs_s)
    usual_s = ranked[bisect.bisect_left(list(itertools.accumulate(ranked)), sum(ranked) / 2)]
    return next(n for n, each in enumerate(costs_s, 1) if each >= usual_s / 2)


class Prover:
    def __init__(self, runner: Runner, observer: Observer) -> None:
        self._runner, self._observer, self._budget = runner, observer, runner.budget
        self._set_up_s = self._budget.spent_s
        self._result, self._plan = runner.result, runner.result.plan
        self._replay, self._chance = Replay(self._plan), random.Random(self._plan.settings.seed)
        self._facts = self._replay.program.facts
        self._warm_requests, self._trial_s = 0, 0.0
        self._costs_s = self._replay.recorded_seconds(self._result.cases[0].case)
        self._elapsed_s = list(itertools.accumulate(self._costs_s, initial=1e-6))
        """What the program's first requests cost it, by their number."""

    def run(self) -> None:
        self._cut_to(self._requests_that_fit())
        recorded, *others = self._result.cases
        # No case may find the caches cold.
        if (recorded.case.requests or self._facts.requests) > self._warm_requests:
            self._play(self._replay.record_for(recorded.case), Allowance())
        self._take_turns(recorded, others)
        self._try_on_top_of_the_proved(recorded)
        program = self._replay.program
        diagnosis = diagnose(program.recording, program.secrecy)
        examples = {each.fix_code: list(each.example) for each in diagnosis.findings}
        # Batches may win once other habits are mended, though they were too small for a finding.
        examples.setdefault("unbatched", diagnosis.in_batches)
        self._result.plan = replace(self._result.plan, examples=examples)
        self._result.finished = True

    def _try_on_top_of_the_proved(self, recorded: CaseResult) -> None:
        """A small change may show its worth only once a large one has been made."""
        cases = WhichFix(summarize(self._result)).second_stage()
        tried = {each.case.key(): each for each in self._result.cases}
        field = [tried.get(case.key()) or self._record_of(recorded.case, case) for case in cases]
        round_s, rounds = self._runner.round_s, max(LEAST_ROUNDS_TO_CONFIRM, len(recorded.rounds))
        usual_s = round_s(field[0]) if field and field[0].rounds else round_s(recorded)
        if not field or rounds * (round_s(recorded) + len(field) * usual_s) > self._budget.left_s:
            return
        self._result.cases += [each for each in field if each.case.key() not in tried]
        first_turn = len(recorded.rounds)
        for turn in range(first_turn, first_turn + rounds):
            for record in self._chance.sample([recorded, *field], len(field) + 1):
                self._play(record, Allowance(), turn)

    def _record_of(self, recorded: Case, fixed: Case) -> CaseResult:
        record = self._replay.record_for(replace(fixed, experiment=_name(recorded, fixed)))
        record.scale, record.skipped = self._scale(recorded, fixed), self._replay.why_idle(fixed)
        return record

    def _take_turns(self, recorded: CaseResult, others: list[CaseResult]) -> None:
        settings, round_s = self._plan.settings, self._runner.round_s
        field, chance = [recorded, *others], self._chance
        least = min(LEAST_ROUNDS_TO_CONFIRM, settings.rounds)
        for number in range(settings.rounds):
            if number >= least and sum(map(round_s, field)) > self._budget.left_s:
                break
            order = chance.sample(field, len(field))
            if number == 0:  # A fix is hopeless only against the recorded habits.
                order.sort(key=lambda each: each is not recorded)
            for record in order:
                # Once a mode is hopeless, its other fixes get only the time that is to spare.
                if any(c.cut and c.cut.rival and c.case.mode == record.case.mode for c in others):
                    owed_s = least * len(field) * round_s(recorded)
                    if not record.rounds and self._budget.left_s < owed_s:
                        field = [each for each in field if each is not record]
                        continue
                self._play(record, Allowance(rivals=() if record.rounds else (recorded.case,)))
            if not self._budget.left_s:
                break
            limit_s = _CLEAR_LOSER * max(map(length_s, recorded.rounds))
            field = [each for each in field if each.rounds and not each.failure]
            field = [each for each in field if min(map(length_s, each.rounds)) <= limit_s]
        field = [each for each in field if not (each.skipped or each.failure)]
        if any(len(c.rounds) < least for c in field if not (c.cut and c.cut.rival)):
            usual_s = max(round_s(recorded), self._trial_s) or self._budget.spent_s
            turn_s = sum(round_s(each) or usual_s for each in field)
            self._result.needed_s = max(self._budget.seconds, self._set_up_s + (least + 1) * turn_s)
        if not recorded.rounds:
            raise MdsbenchError(
                f"the budget of {self._budget.seconds:g} s ended before the recorded habits were "
                f"measured. Give --budget {ample_budget(self._result.needed_s or 0)} or more"
            )

    def _requests_that_fit(self) -> int:
        """A brief trial shows how much slower than in the recording the server is now."""
        recorded, settings, facts = self._result.cases[0], self._plan.settings, self._facts
        self._check(recorded)
        most = min(recorded.case.requests, facts.requests)
        fewest = self._fewest_requests(most)
        pace = 1 / recorded.case.clients
        affordable = self._requests_in(_TRIAL_SHARE * self._budget.left_s / pace)
        self._warm_requests = max(fewest, min(most, _TRIAL_REQUESTS, affordable))
        trial = self._replay.record_for(replace(recorded.case, requests=self._warm_requests))
        self._runner.play(Turn(trial, []))
        self._trial_s = self._runner.round_s(trial)
        if trial.rounds and not trial.failure:
            pace = max(pace, length_s(trial.rounds[0]) / self._elapsed_s[trial.case.requests])
        whole_s = pace * self._elapsed_s[most]
        rounds_s, effort = 0.0, self._replay.effort
        for record in (each for each in self._result.cases if not each.skipped):
            demands = self._replay.demands(record.case)
            waits_s = sum(each.connections for each in demands) / settings.connect_rate
            share = effort(record.case) / effort(recorded.case)
            if record.case.traits.reads_files != recorded.case.traits.reads_files:
                share = _CLEAR_LOSER  # Its time is unknown, but it is dropped if it takes more.
            rounds_s += whole_s * share + waits_s + max(each.pause_s for each in demands)
        has_many = any(len(fixes_in(each.case.fix)) > 1 for each in self._result.cases)
        turns = settings.rounds + 1 + 2 * has_many  # Some of them may be tried together later.
        left_s = self._budget.left_s
        left_s -= turns * len(self._result.cases) * SECONDS_TO_START_A_ROUND
        spans = {each.case.span for each in self._result.cases if each.case.span}
        share = left_s / (turns * rounds_s + _PASSES_IN_A_LOOK * len(spans) * whole_s)
        typical = typical_requests(self._costs_s)
        typical_s = (LEAST_ROUNDS_TO_CONFIRM + 1) * pace * self._elapsed_s[typical]
        if typical_s <= _MOST_FOR_THE_RECORDED * self._budget.left_s:
            fewest = max(fewest, typical)
        return min(most, max(fewest, self._requests_in(share * self._elapsed_s[most])))

    def _requests_in(self, seconds: float) -> int:
        return bisect.bisect(self._elapsed_s, seconds) - 1

    def _fewest_requests(self, most: int) -> int:
        """A part that is too short may hold nothing for a fix to change."""

        def idle(requests: int) -> list[bool]:
            cases = (replace(each.case, requests=requests) for each in self._result.cases)
            return [bool(self._replay.why_idle(case)) for case in cases]

        usual = min(most, _TRIAL_REQUESTS)
        shorter = range(_FEWEST_REQUESTS, usual, _FEWEST_REQUESTS)
        return next((requests for requests in shorter if idle(requests) == idle(usual)), usual)

    def _cut_to(self, requests: int) -> None:
        axes = {"requests": [requests if requests < self._facts.requests else 0]}
        experiments = [replace(each, axes=each.axes | axes) for each in self._plan.experiments]
        self._result.plan = replace(self._plan, experiments=experiments)
        for record in self._result.cases:
            record.case = replace(record.case, requests=axes["requests"][0])
            record.work = self._replay.work(record.case)
            record.skipped = record.skipped or self._replay.why_idle(record.case)
            record.scale = self._scale(self._result.cases[0].case, record.case)

    def _scale(self, recorded_part: Case, fixed_part: Case) -> float:
        """A fix's saving grows with the effort that it spares, where that can be counted. All
        else grows with the program's own seconds, since its requests may differ widely in cost.
        """
        effort = self._replay.effort
        recorded, fixed = (replace(each, requests=0) for each in (recorded_part, fixed_part))
        spared = effort(recorded_part) - effort(fixed_part)
        if spared and not fixed.span and fixed.traits.reads_files == recorded.traits.reads_files:
            return (effort(recorded) - effort(fixed)) / spared
        return self._elapsed_s[-1] / self._elapsed_s[recorded_part.requests or -1]

    def _play(self, record: CaseResult, allowance: Allowance, turn: int | None = None) -> None:
        if not self._budget.left_s:
            return
        self._observer.progress(self._result, 0, 0, record.case.experiment)
        self._runner.play(Turn(record, [], shared_as=turn), allowance=allowance)
        self._check(record)

    def _check(self, record: CaseResult) -> None:
        if reason := self._runner.stop_reason:
            raise MdsbenchError(f"no advice: {reason}")
        is_recorded = record.case.fix == NO_FIX and record.case.mode == self._facts.mode
        is_recorded = is_recorded and not record.case.span
        if is_recorded and (reason := record.failure or record.skipped):
            raise MdsbenchError(
                f"cannot measure a fix without replaying the recorded habits: {reason}. "
                "`mdsbench show` predicts each saving from the recording alone"
            )
