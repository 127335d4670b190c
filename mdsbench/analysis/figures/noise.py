"""How much the CPU time of a read varies from round to round."""

import math
from collections.abc import Callable, Iterable, Sequence
from statistics import variance

from mdsbench.analysis.stats import Variance
from mdsbench.model.result import CaseResult, Result, Round

Cost = Callable[[Round], float]
"""Gives what a read cost in a round, or 0 if that was not seen."""


def server_cpu_s(one: Round) -> float:
    reads = sum(host.tally.all_reads for host in one.hosts)
    return (one.server.cpu_s or 0) / reads if one.server and reads else 0


def client_cpu_s(one: Round) -> float:
    tallies = [host.tally for host in one.hosts]
    reads = sum(each.all_reads for each in tallies)
    return sum(each.user_s + each.system_s for each in tallies) / reads if reads else 0


def noise_of(cost: Cost, groups: Iterable[Sequence[Round]]) -> Variance | None:
    """The variance of one round, pooled over groups of rounds that are alike."""
    squares = freedom = 0.0
    for rounds in groups:
        if (costs := list(map(cost, rounds)))[1:] and min(costs) > 0:
            squares += variance(map(math.log, costs)) * (len(costs) - 1)
            freedom += len(costs) - 1
    return Variance(squares / freedom, freedom) if freedom else None


def borrowed_noise(cost: Cost, result: Result, record: CaseResult) -> Variance | None:
    """For a case with too few rounds to show its own: that of the cases with as many clients.

    CPU time varies because the machine does, and that is the same for all of them.
    """
    if not result.plan.settles:  # No case then has more rounds than another.
        return None
    alike = [c for c in result.cases if c.case.clients == record.case.clients and not c.failure]
    kinds = ((each.rounds, is_warm) for each in alike for is_warm in (True, False))
    return noise_of(cost, ([r for r in rounds if r.has_warm_up is w] for rounds, w in kinds))
