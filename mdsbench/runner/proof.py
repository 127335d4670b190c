"""Replays a recording with its own habits and with each fix, by turns and within a time budget."""

import random
import time
from dataclasses import replace

from mdsbench.analysis.programs.diagnosis import diagnose
from mdsbench.analysis.programs.proof import Proof, in_words, prove
from mdsbench.analysis.steps import length_s
from mdsbench.errors import MdsbenchError
from mdsbench.model.axes import AXES, Case
from mdsbench.model.plan import Experiment, Plan
from mdsbench.model.replay import FIXES, NO_FIX, as_one_fix
from mdsbench.model.result import CaseResult
from mdsbench.runner.planning import load_plan
from mdsbench.runner.run import Observer
from mdsbench.runner.runner import Runner
from mdsbench.runner.search import LEAST_ROUNDS_TO_CONFIRM, check_one_situation
from mdsbench.runner.turns import Turn
from mdsbench.workloads.replay.workload import MOST_REQUESTS, Replay

_TRIAL_REQUESTS = 30
_ROUND_TRIPS_OF_A_FILE_READ = 5
_SLOW_TO_EVALUATE = 2
_LEAST_SHARE_SPARED = 0.02
_CLEAR_LOSER = 1.5
"""A fix that takes this many times as long as the recorded habits has no further rounds."""
_SECONDS_TO_START_A_ROUND = 0.3


def plan_to_prove(options: dict[str, object]) -> Plan:
    """A case for the recorded habits, and one for each fix that changes anything."""
    check_one_situation(options, may_vary=("mode", "fix"))
    modes, fixes = (
        AXES[axis].parse_list(options[axis]) if axis in options else None
        for axis in ("mode", "fix")
    )
    given = {name: value for name, value in options.items() if name not in ("mode", "fix")}
    plan = load_plan(**{"requests": MOST_REQUESTS, **given})
    replay, [experiment] = Replay(plan), plan.experiments
    [recorded] = plan.cases()
    cases = [recorded, *_candidates(replay, replace(recorded, requests=0), modes, fixes)]
    experiments = [
        Experiment(
            in_words(recorded, case),
            experiment.axes | {"mode": [case.mode], "fix": [case.fix]},
            against=in_words(recorded, recorded) if case is not recorded else None,
        )
        for case in cases
    ]
    return replace(plan, name="advice", experiments=experiments, settles=False)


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
        cases += [replace(recorded, mode=mode, fix=fix) for mode in [recorded.mode, *modes]]
    return [case for case in dict.fromkeys(cases) if case != recorded and not replay.why_idle(case)]


def _gains(replay: Replay, recorded: Case, others: list[str], code: str) -> bool:
    """Whether the fix spares enough to be worth measuring, once the others are made."""
    before, after = (replace(recorded, fix=as_one_fix(each)) for each in (others, [*others, code]))
    return replay.effort(after) <= (1 - _LEAST_SHARE_SPARED) * replay.effort(before)


class Prover:
    def __init__(self, runner: Runner, observer: Observer, deadline: float) -> None:
        self._runner, self._observer, self._deadline = runner, observer, deadline
        self._result, self._plan = runner.result, runner.result.plan
        self._replay = Replay(self._plan)
        self._facts = self._replay.program.facts

    def run(self) -> Proof:
        whole = [replace(each.case, requests=0) for each in self._result.cases]
        self._cut_to(self._requests_that_fit())
        recorded, *others = self._result.cases
        self._play(self._replay.record_for(recorded.case))  # No case may find the caches cold.
        field, chance = [recorded, *others], random.Random(self._plan.settings.seed)
        for number in range(self._plan.settings.rounds):
            if number >= LEAST_ROUNDS_TO_CONFIRM and time.monotonic() > self._deadline:
                break
            for record in chance.sample(field, len(field)):
                self._play(record)
            limit_s = _CLEAR_LOSER * max(map(length_s, recorded.rounds))
            field = [each for each in field if each.rounds and not each.failure]
            field = [each for each in field if min(map(length_s, each.rounds)) <= limit_s]
        self._result.finished = True
        cases = [each.case for each in self._result.cases]
        scales = {
            part: self._scale(whole[0], full, recorded.case, part)
            for part, full in zip(cases, whole, strict=True)
        }
        program = self._replay.program
        predicted = diagnose(program.recording, program.secrecy).findings
        return prove(self._result, self._facts, scales, predicted)

    def _requests_that_fit(self) -> int:
        """A brief trial shows how much slower than in the recording the server is now."""
        recorded, settings, facts = self._result.cases[0], self._plan.settings, self._facts
        self._check(recorded)
        most = min(recorded.case.requests, facts.requests)
        trial = self._replay.record_for(replace(recorded.case, requests=min(most, _TRIAL_REQUESTS)))
        self._runner.play(Turn(trial, []))
        request_s = facts.waiting_s / facts.requests / recorded.case.clients
        if trial.rounds and not trial.failure:
            request_s = max(request_s, length_s(trial.rounds[0]) / trial.case.requests)
        rounds_s, effort = 0.0, self._replay.effort
        for record in (each for each in self._result.cases if not each.skipped):
            demands = self._replay.demands(record.case)
            waits_s = sum(each.connections for each in demands) / settings.connect_rate
            share = effort(record.case) / effort(recorded.case)
            if record.case.traits.reads_files != recorded.case.traits.reads_files:
                share = _CLEAR_LOSER  # Its time is unknown, but it is dropped if it takes more.
            rounds_s += most * request_s * share + waits_s + max(each.pause_s for each in demands)
        turns = settings.rounds + 1
        left_s = self._deadline - time.monotonic()
        left_s -= turns * len(self._result.cases) * _SECONDS_TO_START_A_ROUND
        return min(most, max(_TRIAL_REQUESTS, int(most * left_s / (turns * rounds_s))))

    def _cut_to(self, requests: int) -> None:
        axes = {"requests": [requests if requests < self._facts.requests else 0]}
        experiments = [replace(each, axes=each.axes | axes) for each in self._plan.experiments]
        self._result.plan = replace(self._plan, experiments=experiments)
        for record in self._result.cases:
            record.case = replace(record.case, requests=axes["requests"][0])
            record.work = self._replay.work(record.case)
            record.skipped = record.skipped or self._replay.why_idle(record.case)

    def _scale(self, recorded: Case, fixed: Case, recorded_part: Case, fixed_part: Case) -> float:
        """A fix's saving grows with the effort that it spares, where that can be counted."""
        effort = self._replay.effort
        spared = effort(recorded_part) - effort(fixed_part)
        if spared and fixed.traits.reads_files == recorded.traits.reads_files:
            return (effort(recorded) - effort(fixed)) / spared
        return effort(recorded) / effort(recorded_part)

    def _play(self, record: CaseResult) -> None:
        self._observer.progress(self._result, 0, 0, record.case.experiment)
        self._runner.play(Turn(record, []))
        self._check(record)

    def _check(self, record: CaseResult) -> None:
        reason = self._runner.stop_reason
        if record.case.fix == NO_FIX and record.case.mode == self._facts.mode:
            reason = reason or record.failure or record.skipped
        if reason:
            raise MdsbenchError(
                f"cannot measure a fix without replaying the recorded habits: {reason}. "
                "`mdsbench show` predicts each saving from the recording alone"
            )
