"""The order in which a plan's cases have their rounds."""

import random
from collections import Counter
from dataclasses import dataclass

from mdsbench.analysis.questions.deadline import has_missed, without_readers
from mdsbench.analysis.summary import summarize
from mdsbench.model.axes import Case
from mdsbench.model.copies import MAKING
from mdsbench.model.plan import Plan
from mdsbench.model.result import CaseResult, Result
from mdsbench.model.writes import NOT_NEEDED
from mdsbench.runner.settling import further_rounds, not_worth_repeating


@dataclass(frozen=True)
class Turn:
    """One round that a case is due."""

    record: CaseResult
    shots: list[int]
    is_first_pass: bool = False
    number: int = 0
    """How many rounds of its case come before it."""
    shared_as: int | None = None
    """Names the turn alike for all cases in it, where they have had different numbers of rounds."""

    @property
    def is_due(self) -> bool:
        record = self.record
        if record.failure or record.skipped:
            return False
        if self.is_first_pass:
            return not record.first_pass_shots
        return len(record.rounds) <= self.number

    def __str__(self) -> str:
        case = self.record.case
        if case.experiment == MAKING:
            return "hdf5, making the copy"
        name = case.mode if case.experiment == "custom" else f"{case.experiment}, {case.mode}"
        if case.writers:
            name += f", {case.label('writers')}, {case.label('clients')}"
        return f"{name}, first pass" if self.is_first_pass else name


def turns_of(plan: Plan, cases: list[CaseResult]) -> list[Turn]:
    """Every case has a turn in every pass, in shuffled order.

    A site's shots are first dealt among the cases, so that each case meets shots that no other
    has warmed, and the later passes then find all of them equally warm.
    """
    chance = random.Random(plan.settings.seed)
    first = []
    if shots := chance.sample(plan.shots, len(plan.shots)):
        # A copy is made in its case's first round, since it would warm every shot.
        readers = [c for c in cases if c.case.clients and not c.case.traits.reads_a_copy]
        for number, case in enumerate(chance.sample(readers, len(readers))):
            if block := shots[number :: len(readers)]:
                first.append(Turn(case, sorted(block), is_first_pass=True))
    passes = [chance.sample(cases, len(cases)) for _ in range(plan.first_rounds)]
    if plan.settings.until_late:  # No level may be tried before those below it.
        first = []
        passes[0].sort(key=lambda each: each.case.clients)
    return first + [
        Turn(case, _shots_for(case, plan), number=number)
        for number, order in enumerate(passes)
        for case in order
    ]


class Schedule:
    """The turns that are due, which depends on what the result holds so far."""

    def __init__(self, result: Result) -> None:
        self._earlier_s = result.elapsed_s
        """A run that is resumed has a budget of its own."""
        self._result, self._plan = result, result.plan
        self._cases = [each for each in result.cases if not each.skipped]
        self._first = turns_of(self._plan, self._cases)
        self._further: list[Turn] = []
        self._dropped: set[Case] | None = None

    def due(self) -> list[Turn]:
        """A bad shot makes turns due again, since it voids the rounds that read it."""
        if self._plan.settings.until_late:
            self._skip_levels_above_late_ones()
        first = _still_due(self._first)
        if not self._plan.settles or (first and first[0].number == 0):
            return first
        if self._dropped is None:
            self._dropped = not_worth_repeating(summarize(self._result))
        if first := [turn for turn in first if turn.record.case not in self._dropped]:
            self._further = []
            return first
        self._further = _still_due(self._further) or self._next_look()
        return self._further

    def possible(self, due: list[Turn]) -> list[Turn]:
        """The turns that are due, and then all that later looks could add."""
        taken = Counter(turn.record.case for turn in due if not turn.is_first_pass)
        later = [
            Turn(record, _shots_for(record, self._plan), number=number)
            for record in self._cases
            for number in range(len(record.rounds) + taken[record.case], self._plan.most_rounds)
        ]
        return due + _still_due(later)

    def _skip_levels_above_late_ones(self) -> None:
        for missed in self._cases:
            if missed.case.writers and has_missed(missed, self._plan.first_rounds):
                for each in self._cases:
                    is_alike = without_readers(each.case) == without_readers(missed.case)
                    if is_alike and each.case.clients > missed.case.clients and not each.rounds:
                        each.skipped = NOT_NEEDED

    def _next_look(self) -> list[Turn]:
        wanted = further_rounds(summarize(self._result), self._earlier_s)
        taken = [each.turn or 0 for record in self._cases for each in record.rounds]
        name = max([self._plan.first_rounds, *taken]) + 1
        chance, turns = random.Random(f"{self._plan.settings.seed}/{name}"), []
        for step in range(max(wanted.values(), default=0)):
            cases = [each for each in self._cases if wanted.get(each.case, 0) > step]
            turns += [
                Turn(
                    each,
                    _shots_for(each, self._plan),
                    number=len(each.rounds) + step,
                    shared_as=name + step,
                )
                for each in chance.sample(cases, len(cases))
            ]
        return turns


def _shots_for(record: CaseResult, plan: Plan) -> list[int]:
    return plan.shots if record.case.clients else []


def _still_due(turns: list[Turn]) -> list[Turn]:
    return [turn for turn in turns if turn.is_due]
