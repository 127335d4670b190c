"""The order of a run's rounds."""

import random
from dataclasses import dataclass

from mdsbench.plan.model import Plan
from mdsbench.result.model import CaseResult


@dataclass(frozen=True)
class Turn:
    record: CaseResult
    shots: list[int]
    is_first_pass: bool = False

    def __str__(self) -> str:
        case = self.record.case
        return f"{case.experiment}, {case.mode}{', first pass' * self.is_first_pass}"


def turns_of(plan: Plan, cases: list[CaseResult]) -> list[Turn]:
    """Every case has a turn in every pass, in shuffled order.

    A site's shots are first dealt among the cases, so that each case meets shots that no other
    has warmed, and the later passes then find all of them equally warm.
    """
    chance = random.Random(plan.settings.seed)
    shots = chance.sample(plan.shots, len(plan.shots))
    first = [
        Turn(case, sorted(block), is_first_pass=True)
        for number, case in enumerate(chance.sample(cases, len(cases)) if shots else ())
        if (block := shots[number :: len(cases)])
    ]
    passes = (chance.sample(cases, len(cases)) for _ in range(plan.settings.rounds))
    return first + [Turn(case, plan.shots) for order in passes for case in order]
