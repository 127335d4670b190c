"""Shares a run's budget among its turns, so that a slow case cannot starve the quick ones."""

import math
from statistics import fmean

from mdsbench.model.axes import AXES, Case
from mdsbench.model.result import CaseResult
from mdsbench.runner.runner import Runner
from mdsbench.runner.stopwatch import Allowance
from mdsbench.runner.turns import Turn

_CHOICES = [axis.name for axis in AXES.values() if not axis.sets_scene]
"""Cases that differ only in these do the same work."""
_FIRST_PASS_SHARES = 1.5
"""A first pass may take this many equal shares of the time that is left."""
_FIRST_ROUND_SHARE = 1 / 3
"""A case's first round may take this share of the budget while others wait for theirs."""
_LEAST_SECONDS_FOR_A_PASS = 1


class Rationing:
    """A case whose round was cut short waits until the others have had theirs, and then goes on."""

    def __init__(self, runner: Runner) -> None:
        self._runner, self._result, self._budget = runner, runner.result, runner.budget
        # Levels of load must come in their order, and a writer's round has its own length.
        self._may_cut = self._budget.seconds < math.inf and not self._result.plan.has_writers
        self._waiting: set[Case] = set()

    def in_order(self, due: list[Turn]) -> list[Turn]:
        """The turns that there is time to begin."""
        if self._budget.seconds == math.inf:
            return due
        turns = [turn for turn in due if self._least_s(turn) < self._budget.left_s]
        if self._may_cut and any(turn.record.cut for turn in turns):
            turns.sort(key=self._rank)
        return turns

    def allowance(self, turns: list[Turn]) -> Allowance:
        """For the first of the turns."""
        turn, record = turns[0], turns[0].record
        if not self._may_cut or record.rounds:
            return Allowance()
        share_s = self._budget.left_s / len(turns)
        if turn.is_first_pass:
            return Allowance(max(_LEAST_SECONDS_FOR_A_PASS, _FIRST_PASS_SHARES * share_s))
        alike = record.case.key(_CHOICES)
        rivals = tuple(c.case for c in self._result.cases if c.case.key(_CHOICES) == alike)
        others = [each.record for each in turns if each.record is not record]
        if record.case in self._waiting or all(each.case in self._waiting for each in others):
            return Allowance(rivals=rivals, least_s=math.inf)
        may_be_quicker = any(not each.cut for each in others)
        most_s = _FIRST_ROUND_SHARE * self._budget.seconds if may_be_quicker else math.inf
        return Allowance(most_s, rivals, share_s)

    def was_cut(self, turn: Turn) -> None:
        if not turn.is_first_pass:
            self._waiting.add(turn.record.case)
        elif self._budget.left_s:  # Its figure is only an aside, so it is not taken up again.
            turn.record.first_pass_shots, turn.record.unfinished = len(turn.shots), None

    def seconds_for(self, due: list[Turn]) -> float:
        """About the least that these turns take."""
        known = {each.case: s for each in self._result.cases if (s := self._round_s(each))}
        usual_s = fmean(known.values()) if known else self._result.plan.settings.duration
        shots = len(self._result.plan.shots)
        return sum(
            known.get(turn.record.case, usual_s) * (len(turn.shots) / shots if turn.shots else 1)
            for turn in due
        )

    def _rank(self, turn: Turn) -> tuple[bool, bool, float, float]:
        cut = turn.record.cut
        is_waiting, slowness = turn.record.case in self._waiting, cut.round_s if cut else 0
        if is_waiting:
            return True, True, slowness, turn.number
        return False, not turn.is_first_pass, turn.number, slowness

    def _least_s(self, turn: Turn) -> float:
        """A pass keeps the shots that it finishes. Any other round is of use only when whole."""
        if not turn.shots:
            return self._round_s(turn.record)
        repeating_s = 0 if turn.is_first_pass else self._result.plan.least_pass_s
        return max(_LEAST_SECONDS_FOR_A_PASS, repeating_s)

    def _round_s(self, record: CaseResult) -> float:
        plan = self._result.plan
        if seconds := self._runner.round_s(record):
            return seconds
        if record.first_pass:
            return record.first_pass.tally.wall_s * len(plan.shots) / record.first_pass_shots
        if record.work.is_pass:
            return plan.least_pass_s
        return 0 if record.case.requests else plan.settings.duration
