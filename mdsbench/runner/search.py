"""Tries settings within a time budget, then confirms the best against the current set-up."""

import math
import random
from collections.abc import Container
from dataclasses import replace

from mdsbench.analysis.figures.budget import ample_budget
from mdsbench.analysis.judge.confirmation import (
    ADVISED_AXES,
    CONFIRMATION,
    LEAST_ROUNDS_TO_CONFIRM,
    Confirmation,
    changes,
    timed_at_work,
    with_one_change_less,
)
from mdsbench.analysis.judge.verdicts import WORTH_IT
from mdsbench.errors import MdsbenchError
from mdsbench.model.axes import AXES, Case
from mdsbench.model.loss import AS_FOUND
from mdsbench.model.modes import MODES
from mdsbench.model.plan import Plan
from mdsbench.model.questions import ADVICE
from mdsbench.model.result import CaseResult
from mdsbench.model.writes import ALONE
from mdsbench.runner.planning import load_plan, names_own_work
from mdsbench.runner.run import Observer
from mdsbench.runner.runner import Runner
from mdsbench.runner.stopwatch import Allowance
from mdsbench.runner.turns import Turn
from mdsbench.runner.write_planning import WRITERS_AXES
from mdsbench.workloads.registry import kind_of

_CLEAR_LOSER = 0.8
_MOST_PASSES = 4
_WAY = ("mode", "batch")
_LOOKS_AT_WAYS = 3
_ROOM_TO_VARY = 1.1
_UNKNOWN_SHARE = 1 / 3
"""A set-up that has nothing to be compared with may take this share of the time that is left."""
SECONDS_TO_START_A_ROUND = 0.3


def check_one_situation(options: dict[str, object], may_vary: Container[str]) -> None:
    if "rate" in options:
        raise MdsbenchError("advice is about speed, which --rate would fix. Drop it")
    if options.keys() & {"writers", *WRITERS_AXES} or options.get("workload") == ALONE:
        raise MdsbenchError("advice is about readers. For writers, see `mdsbench run operations`")
    for axis, declared in AXES.items():
        if axis in options and axis not in may_vary and len(declared.parse_list(options[axis])) > 1:
            raise MdsbenchError(
                f"advice is for one situation at a time. Give {declared.flag} one value"
            )


def plan_to_search(options: dict[str, object]) -> Plan:
    """The first value on each axis is the current set-up. A comma list names all to try."""
    check_one_situation(options, ADVISED_AXES)
    own = names_own_work(options)
    may_tune = "tune_hosts" in options or "archive" in options or not ("server" in options or own)
    others: dict[str, list[object]] = {
        "mode": ["thin", "distributed", "getmany"] if own else ["thin", "distributed"],
        "compression": ["on"] if own else ["on", "off"],
        "wire_compression": [0, 5],
        "habit": ["reuse"],
        "malloc": ["default", "retain"],
        "profile": ["default", "large-buffers"] if may_tune else ["default"],
    }
    if may_tune and options.get("tune_hosts") != "clients":  # The server's governs reads.
        others["congestion"] = [*([] if "congestion" in options else [AS_FOUND]), "bbr", "cubic"]
    options = dict(options) if own else {"workload": "raw", **options}
    for axis, declared in AXES.items():
        given = declared.parse_list(options[axis]) if axis in options else []
        if axis in others and len(given) <= 1 and "," not in str(options.get(axis)):
            options[axis] = [*given, *others[axis]]
    if MODES[AXES["mode"].parse_list(options["mode"])[0]].reads_a_copy:
        raise MdsbenchError(
            "advice starts from a mode that reads trees. List hdf5 after yours: --mode thin,hdf5"
        )
    return replace(load_plan(**options), name="advice", question=ADVICE, settles=False)


class Search:
    def __init__(self, runner: Runner, observer: Observer) -> None:
        self._runner, self._observer, self._budget = runner, observer, runner.budget
        self._result, self._plan = runner.result, runner.result.plan
        self._chance = random.Random(self._plan.settings.seed)
        self._current = runner.result.cases[0]
        # A copy is no set-up to change to, as it must first be made. It is measured once, aside.
        self._result.cases[:] = [
            each
            for each in self._result.cases
            if not each.case.traits.reads_a_copy
            or each.case.key(_WAY) == self._current.case.key(_WAY)
        ]
        self._copies = [each for each in self._result.cases if each.case.traits.reads_a_copy]
        self._searched = [each for each in self._result.cases if each not in self._copies]
        self._played: set[Case] = set()
        self._set_up_s = self._budget.spent_s

    def run(self) -> None:
        shots, current = self._plan.shots, self._current
        if shots:
            self._choose_shots()
        if not current.cut:
            self._play(current, self._allowance(current))
        for copy in self._copies * LEAST_ROUNDS_TO_CONFIRM:
            if not copy.cut:
                self._play(copy, Allowance(_UNKNOWN_SHARE * self._budget.left_s))
        best = self._best()
        self._runner.learn_why_slow()
        if not current.rounds:  # It may yet finish, and shows how far behind it is if not.
            self._play(current, Allowance(rivals=(best.case,), least_s=math.inf))
            best = self._favourite(self._result.cases) if current.rounds else best
        if not best.rounds:
            raise MdsbenchError(
                f"the budget of {self._budget.seconds:g} s ended before any set-up had finished a "
                f"round. Give --budget {ample_budget(self._needed_s(best))} or more"
                + (", or fewer signals" if shots else "")
            )
        is_short = any(map(self._is_untried, self._searched))
        candidate, number = None if best is current else best.case, 1
        while candidate:
            check = self._confirm(
                candidate, f"{CONFIRMATION} {number}" if number > 1 else CONFIRMATION
            )
            is_short |= not (check.gains or check.rows[1].record.failure)
            candidate, number = check.next_candidate, number + 1
        if is_short:
            self._result.needed_s = max(self._budget.seconds, self._needed_s(best))
        self._result.finished = True

    def _choose_shots(self) -> None:
        """Take as many shots as the budget allows, and read them, so that none is cold."""
        shots = self._chance.sample(self._plan.shots, len(self._plan.shots))
        count = self._current.case.clients
        while True:  # The first shots may be missing, or bad.
            began_s = self._budget.spent_s
            pilot = self._read_for_the_first_time(shots[:count])
            if pilot.first_pass or pilot.cut or count >= len(shots) or not self._budget.left_s:
                break
            count *= 2
        if pilot.first_pass:
            round_s = pilot.first_pass.tally.wall_s + SECONDS_TO_START_A_ROUND
            cases = sum(not each.skipped for each in self._result.cases)
            rounds: float = 2 * cases + 2 * self._plan.settings.rounds
            if self._plan.reads_parts(pilot.case):  # The whole signals are looked at beforehand.
                rounds += _LOOKS_AT_WAYS * (self._budget.spent_s - began_s) / round_s
            room = int(count * self._budget.left_s / rounds / round_s)
            if min(room, len(shots)) > count:
                count, pilot = room, self._read_for_the_first_time(shots[:room])
        self._plan = self._result.plan = replace(
            self._plan, shots=sorted(shots[:count]), sampled_from=self._plan.shots
        )
        if pilot.cut:  # Its estimate is for all of the user's shots.
            share = len(self._plan.shots) / len(shots)
            self._current.cut = replace(pilot.cut, round_s=pilot.cut.round_s * share)

    def _read_for_the_first_time(self, shots: list[int]) -> CaseResult:
        record = self._fresh(self._current.case)
        turn = Turn(record, sorted(shots), is_first_pass=True)
        self._take(turn, Allowance(_UNKNOWN_SHARE * self._budget.left_s))
        return record

    def _best(self) -> CaseResult:
        """Drops the clear losers after each pass, and the slower half of the rest."""
        current = self._current
        field = [each for each in self._searched[1:] if not each.skipped]
        order = list(field)
        for number in range(_MOST_PASSES):
            while order:
                record = min(order, key=self._promise) if number == 0 else order[0]
                order = [each for each in order if each is not record]
                if self._has_time_for(record):
                    self._play(record, self._allowance(record))
            self._play_what_was_voided([current, *field, *self._copies])
            rates = self._rates(field)
            enough = _CLEAR_LOSER * max(rates.values(), default=0)
            close = [each for each in field if rates.get(each.case, -1) >= enough]
            close.sort(key=lambda each: -rates[each.case])
            finalists, field = field, close[: max(2, len(field) // 2)]
            if len(field) <= 1 or not current.rounds:
                break
            order = self._chance.sample([current, *field], len(field) + 1)
        return self._favourite(finalists)

    def _favourite(self, field: list[CaseResult]) -> CaseResult:
        """Of those that are about as good as the best, the one that asks for the fewest changes."""
        current, rates = self._current, self._rates(field)
        enough = max(rates.values(), default=0) / WORTH_IT
        return min(
            (each for each in (current, *field) if rates.get(each.case, -1) >= enough),
            key=lambda each: (len(changes(current.case, each.case)), -rates[each.case]),
            default=current,
        )

    def _promise(self, record: CaseResult) -> tuple[bool, int, bool]:
        """Time may run out, so single changes go first, and a mode that was hopeless goes last."""
        is_doomed = any(c.cut and c.case.mode == record.case.mode for c in self._result.cases)
        return is_doomed, len(changes(self._current.case, record.case)), record.reconnects

    def _play_what_was_voided(self, records: list[CaseResult]) -> None:
        """Finding a bad shot voids every round so far, and no case may lose by that."""
        played = [each for each in records if each.case in self._played]
        while voided := [each for each in played if not (each.rounds or each.skipped or each.cut)]:
            if not self._play(voided[0], self._allowance(voided[0])):
                break

    def _rates(self, field: list[CaseResult]) -> dict[Case, float]:
        """The total MB/s of the cases that worked, and whose changed settings all took effect."""
        wanted = {each.case for each in (self._current, *field)}
        return {
            row.case: row.figures.mb_s_total
            for row in timed_at_work(self._result)[0].rows
            if row.case in wanted and row.figures.mb_s_total and not row.case.traits.reads_a_copy
            if not {remark.untested for remark in row.remarks}
            & {*changes(self._current.case, row.case)}
        }

    def _confirm(self, candidate: Case, name: str) -> Confirmation:
        """Measure the candidate on fresh rounds, since it won the search partly by luck."""
        searched = self._to_confirm(candidate)
        turn_s = self._turn_s(searched)
        field = [self._fresh(replace(each.case, experiment=name)) for each in searched]
        for record, before in zip(field, searched, strict=True):
            record.skipped = before.skipped or before.failure
        self._result.cases += field
        has_a_rate = bool(self._current.rounds)
        # A bad shot may void the rounds so far, so they are counted anew each time.
        while has_a_rate and not field[1].failure and self._budget.left_s:
            working = [each for each in field if not (each.skipped or each.failure)]
            done = min(len(each.rounds) for each in working)
            is_over = done >= self._plan.settings.rounds or turn_s > self._budget.left_s
            if done >= LEAST_ROUNDS_TO_CONFIRM and is_over:
                break
            for record in self._chance.sample(working, len(working)):
                if len(record.rounds) <= done:
                    self._play(record, Allowance())
        return Confirmation(timed_at_work(replace(self._result, cases=field))[0].rows)

    def _to_confirm(self, candidate: Case) -> list[CaseResult]:
        """The current set-up, the candidate, and the candidate without each of its changes."""
        current, by_key = self._current.case, {each.case.key(): each for each in self._searched}
        cases = [current, candidate, *with_one_change_less(current, candidate)]
        return [
            by_key.get(key) or self._fresh(case)
            for key, case in {c.key(): c for c in cases}.items()
        ]

    def _turn_s(self, field: list[CaseResult]) -> float:
        """A set-up that has not been timed is taken to be as slow as the current one."""
        round_s = self._runner.round_s
        return sum(round_s(each) or round_s(self._current) for each in field if not each.skipped)

    def _fresh(self, case: Case) -> CaseResult:
        return kind_of(case.workload)(self._plan).record_for(case)

    def _is_untried(self, record: CaseResult) -> bool:
        """Whether the budget left it without a rate, and without a sign that it is slower."""
        return not (record.rounds or record.skipped or (record.cut and record.cut.rival))

    def _kept_s(self, rounds: int) -> float:
        """The time that is kept for confirming the favourite so far, if there is one."""
        current, best = self._current, self._favourite(self._result.cases)
        if best is current:
            return 0
        if not current.rounds:
            return _UNKNOWN_SHARE * self._budget.seconds
        return rounds * self._turn_s(self._to_confirm(best.case))

    def _has_time_for(self, record: CaseResult) -> bool:
        """A first try comes before the later rounds of a confirmation, and a second does not."""
        rounds = max(LEAST_ROUNDS_TO_CONFIRM, self._plan.settings.rounds if record.rounds else 0)
        known = [self._runner.round_s(each) for each in self._result.cases if each.rounds]
        round_s = self._runner.round_s(record) or min(known, default=0)
        return self._budget.left_s > round_s + _ROOM_TO_VARY * self._kept_s(rounds)

    def _allowance(self, record: CaseResult) -> Allowance:
        if record.rounds:
            return Allowance()
        rivals = tuple(each.case for each in self._result.cases if each.rounds and not each.failure)
        if not rivals:
            return Allowance(_UNKNOWN_SHARE * self._budget.left_s)
        most_s = self._budget.left_s - self._kept_s(LEAST_ROUNDS_TO_CONFIRM)
        # The current set-up is what a gain is measured against, however slow it is.
        return Allowance(most_s, () if record is self._current else rivals)

    def _needed_s(self, best: CaseResult) -> float:
        """About the least time for a round of each set-up, and then a confirmation."""
        round_s = self._runner.round_s
        usual_s = round_s(best) or self._budget.spent_s
        searched = [each for each in self._searched if not each.skipped]
        once_s = sum(min(round_s(each) or usual_s, 3 * usual_s) for each in searched)
        turn_s = max(self._turn_s(self._to_confirm(best.case)), 2 * usual_s)
        return self._set_up_s + once_s + (LEAST_ROUNDS_TO_CONFIRM + 1) * turn_s

    def _play(self, record: CaseResult, allowance: Allowance) -> bool:
        """False if the round was cut short."""
        self._played.add(record.case)
        was_finished = self._take(Turn(record, self._plan.shots), allowance)
        record.unfinished = None  # A search is never resumed, and compares only whole passes.
        return was_finished

    def _take(self, turn: Turn, allowance: Allowance) -> bool:
        record = turn.record
        self._observer.progress(self._result, 0, 0, str(turn))
        was_finished = self._runner.play(turn, allowance=allowance)
        if reason := self._runner.stop_reason:
            raise MdsbenchError(f"no advice: {reason}")
        is_current = not changes(self._current.case, record.case)
        if is_current and (reason := record.failure or record.skipped):
            raise MdsbenchError(f"cannot advise without measuring the current set-up: {reason}")
        return was_finished
