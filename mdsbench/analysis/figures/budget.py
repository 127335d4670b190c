"""What a budget left unmeasured, and what would be needed to measure it."""

import math

from mdsbench.analysis.words import counted, duration
from mdsbench.model.axes import Case
from mdsbench.model.result import CaseResult, Cut, Result

_MARGIN = 1.3
"""A budget that we suggest has this much room, since it rests on few rounds."""


def ample_budget(needed_s: float) -> str:
    """A value for `--budget`."""
    seconds = _MARGIN * needed_s
    return f"{5 * math.ceil(seconds / 5)}s" if seconds <= 115 else f"{math.ceil(seconds / 60)}m"


def times_at_least(cut: Cut) -> str:
    """A lower bound is rounded down."""
    return f"at least {math.floor(10 * (cut.slowdown or 1)) / 10:g} times"


def unlike(case: Case, other: Case) -> str:
    """Names `case` by what tells it from `other`."""
    differing = case.differing_axes(other)
    return ", ".join(case.label(axis) for axis in differing or ["mode"])


def why_cut(case: Case, cut: Cut) -> str:
    if cut.rival:
        return (
            f"it was cut short, having taken {times_at_least(cut)} as long as "
            f"{unlike(cut.rival, case)} for the same reads"
        )
    return f"it was cut short by the budget, and a round takes {duration(cut.round_s)} or more"


def why_no_round(result: Result, record: CaseResult) -> str:
    if record.cut:
        return why_cut(record.case, record.cut)
    return f"the {'budget' if result.needed_s else 'run'} ended before its first round was done"


def what_is_needed(result: Result) -> str:
    """For a run whose budget ended while rounds were owed."""
    assert result.needed_s
    budget, shots = result.plan.settings.budget or 0, len(result.plan.shots)
    text = (
        f"The budget of {budget:g} s did not last for every round. To resume, the rest need "
        f"--budget {ample_budget(result.needed_s)} or more"
    )
    if shots < 2:
        return text
    fitting = int(shots * budget / (budget + _MARGIN * result.needed_s))
    fewer = f"about {counted(fitting, 'shot')}" if fitting else "fewer shots and signals"
    return f"{text}, or a new run of {fewer}"


def left_behind(result: Result) -> list[tuple[Case, Cut]]:
    """The cases that have no round, but were seen to be slower than a rival."""
    cuts = [(each.case, each.cut) for each in result.cases if not each.rounds]
    return [(case, cut) for case, cut in cuts if cut and cut.rival]


def cut_sentences(result: Result) -> list[str]:
    """Names the case that was furthest behind, and counts any others."""
    if not (cuts := left_behind(result)):
        return []
    case, cut = max(cuts, key=lambda each: each[1].slowdown or 0)
    assert cut.rival
    others = f", as with {counted(len(cuts) - 1, 'other case')}" if cuts[1:] else ""
    return [
        f"With {unlike(case, cut.rival)}, the same reads took {times_at_least(cut)} as long as "
        f"with {unlike(cut.rival, case)}, so the round was cut short{others}."
    ]
