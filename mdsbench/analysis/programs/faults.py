"""The findings about a program: which habits are worth a rewrite, and how each is put."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mdsbench.analysis.answers.findings import Topic
from mdsbench.analysis.programs.examples import example_for
from mdsbench.analysis.programs.habit import (
    LEAST_COUNT,
    LONGEST_QUOTE,
    BadHabit,
    costing,
    is_worthwhile,
)
from mdsbench.analysis.programs.savings import Habit, Instance
from mdsbench.analysis.programs.shapes import shape_of
from mdsbench.analysis.programs.signals import SignalReads
from mdsbench.analysis.programs.waste import Waste
from mdsbench.analysis.words import counted, duration, number
from mdsbench.errors import shortened
from mdsbench.model.recording import RequestKind
from mdsbench.model.statuses import status_in_words

_MOST_OVERLAP = 0.25


class _Wording(NamedTuple):
    code: str
    """The code of the finding that the habit comes under."""
    noun: str
    """What is counted."""
    claim: str
    remedy: str


_HABITS = {
    Habit.RECONNECTS: _Wording(
        "reconnects", "login", "It connects again {times}", "Open one connection before the loop"
    ),
    Habit.TREE_RECONNECTS: _Wording(
        "reconnects",
        "login",
        "It connects again {times}, since closing its last tree disconnects",
        "Open the next tree before you close the last",
    ),
    Habit.PROCESSES: _Wording(
        "reconnects",
        "start",
        "It starts a short process {times}, and each logs in anew",
        "Have one process, or a few workers, loop over the work",
    ),
    Habit.REOPENS: _Wording(
        "reopens",
        "open",
        "It opens a shot again {times}",
        "Open each shot once, and read all of its signals then",
    ),
    Habit.REPEATS: _Wording(
        "repeats",
        "read",
        "It fetches an answer again {times}",
        "Fetch each signal once, and keep it",
    ),
    Habit.EVALUATES_AGAIN: _Wording(
        "repeats",
        "evaluation",
        "It has the server evaluate a signal again {times}",
        "Evaluate it once, into a variable, and ask that for the rest",
    ),
    Habit.UNBATCHED: _Wording(
        "unbatched",
        "round trip",
        "It waits {times} for a round trip that a batch would spare",
        "Fetch each shot's signals with one getMany",
    ),
    Habit.WRONG_MODE: _Wording(
        "wrong-mode",
        "read",
        "It reads a node {times} as a distributed client",
        "Use a thin client, which takes one round trip for a signal",
    ),
    Habit.FAILURES: _Wording(
        "failures",
        "failure",
        "It asks for something that fails {times}",
        "Leave out what is not there, or ask in a getMany, where a miss costs little",
    ),
}
_REMEDIES_FOR_FAILED = {
    RequestKind.CONNECT: (
        "Take that server out of the program or the tree path, or try `mdsbench doctor`"
    ),
    RequestKind.OPEN: (
        "Leave out the shots that are not there, and put the right folder first in the path"
    ),
}


@dataclass(frozen=True)
class Evidence:
    waste: Waste
    saved: dict[Habit, float]
    leaked: int
    signals: Sequence[SignalReads]
    wall_s: float
    paused_s: float
    """The part of what failures cost that went in pauses before retries."""


def finding_code_of(fix: str) -> str:
    """The code of the finding that a value of `--fix` answers, such as repeats for evaluations."""
    return _HABITS[Habit(fix)].code


def codes_seen(waste: Waste) -> set[str]:
    """Those of the habits that a program has, however little they cost."""
    counts = {**waste.counts, Habit.REOPENS: waste.opened_again}
    return {_HABITS[habit].code for habit, count in counts.items() if count >= LEAST_COUNT}


def faults_in(evidence: Evidence, others: Iterable[BadHabit]) -> list[BadHabit]:
    """The faults that are worth mending, among the `others`, in the order to mend them."""
    by_code: dict[str, list[tuple[Habit, float]]] = {}
    for habit, seconds in sorted(evidence.saved.items(), key=lambda pair: -pair[1]):
        if evidence.waste.counts[habit]:
            by_code.setdefault(_code_of(habit, evidence), []).append((habit, seconds))
    faults = [
        _fault(code, [habit for habit, _ in parts], sum(s for _, s in parts), evidence)
        for code, parts in by_code.items()
    ]
    return _in_order(
        sorted([*filter(None, faults), *others], key=lambda fault: -fault.saves_s), evidence
    )


def _in_order(faults: list[BadHabit], evidence: Evidence) -> list[BadHabit]:
    """What a thin client saves is counted once the distributed client's other habits are mended.
    Where those are large, its figure would not hold if it were mended first, so it follows them."""
    firsts = evidence.waste.first
    overlapping = [
        habit.value
        for habit in (Habit.REOPENS, Habit.REPEATS)
        if habit in firsts and firsts[habit].connection.mode == "distributed"
    ]
    earlier = [each for each in faults if each.code in overlapping]
    thin = next((each for each in faults if each.code == Habit.WRONG_MODE), None)
    if thin and sum(each.saves_s for each in earlier) > _MOST_OVERLAP * thin.saves_s:
        place = max(faults.index(thin), faults.index(earlier[-1]))
        faults.remove(thin)
        faults.insert(place, thin)
    return faults


def _code_of(habit: Habit, evidence: Evidence) -> str:
    is_reconnecting = habit in (Habit.RECONNECTS, Habit.TREE_RECONNECTS)
    if is_reconnecting and evidence.leaked >= LEAST_COUNT:
        return "leaks"
    thin_saves_s = evidence.saved.get(Habit.WRONG_MODE, 0)
    if habit is Habit.TREE_RECONNECTS and is_worthwhile(thin_saves_s, evidence.wall_s):
        return Habit.WRONG_MODE.value  # A thin client keeps its connection too.
    return _HABITS[habit].code


def _fault(code: str, habits: list[Habit], saves_s: float, evidence: Evidence) -> BadHabit | None:
    """`habits` are those that come under the code, with the costliest first."""
    habit = Habit.WRONG_MODE if Habit.WRONG_MODE in habits else habits[0]
    count, instance = evidence.waste.counts[habit], evidence.waste.first[habit]
    # A leak harms the server whatever it saves, and one dead server can cost a whole timeout.
    is_common = count >= LEAST_COUNT or habit is Habit.FAILURES
    if code != "leaks" and not (is_common and is_worthwhile(saves_s, evidence.wall_s)):
        return None
    saves_s = min(saves_s, evidence.wall_s)
    claim = _HABITS[habit].claim.format(times=counted(count, "time"))
    remedy = _HABITS[habit].remedy
    if habit is Habit.FAILURES:
        remedy = _REMEDIES_FOR_FAILED.get(instance.request.kind, remedy)
    is_in_pauses = habit is Habit.FAILURES and evidence.paused_s > saves_s / 2
    if is_in_pauses:
        claim += ", and pauses before retries that fail too"
        remedy = "Do not retry what is not there"
    if habit is Habit.REPEATS and instance.request.kind is RequestKind.NODE:
        remedy = "A node's data(), dim_of() and units each read it, so keep its record and ask that"
    if code == "leaks":
        claim = f"It leaves {counted(evidence.leaked, 'connection')} open and unused, each "
        claim += "holding on to the server, and makes new ones"
        remedy = "Keep to one connection, or tree, and close it when you are done"
    return BadHabit(
        Topic.PROBLEM,
        code,
        f"{claim}. {costing(saves_s, evidence.wall_s)}",
        [_evidence_of(each, evidence) for each in habits],
        f"{remedy}.",
        saves_s=saves_s,
        is_in_pauses=is_in_pauses,
        example=example_for(habit, instance, evidence.signals),
    )


def _evidence_of(habit: Habit, evidence: Evidence) -> str:
    count, seconds = evidence.waste.counts[habit], max(evidence.saved[habit], 0)
    first = evidence.waste.first[habit]
    return (
        f"{counted(count, _HABITS[habit].noun)} at {number(1000 * seconds / count)} ms each. "
        f"The first, {duration(first.request.started)} in: {_described(habit, first)}"
    )


def _described(habit: Habit, instance: Instance) -> str:
    connection, request = instance
    if habit in (Habit.RECONNECTS, Habit.TREE_RECONNECTS) or request.kind is RequestKind.CONNECT:
        what = connection.server
    elif request.kind is RequestKind.OPEN and request.shot:
        what = f"shot {request.shot.number} of {shortened(request.shot.tree, LONGEST_QUOTE)}"
    else:
        text = request.expression if request.kind is RequestKind.GET else shape_of(request)
        what = shortened(text, LONGEST_QUOTE) + (
            f" in shot {request.shot.number}" if request.shot else ""
        )
    if habit is Habit.FAILURES:
        what += (
            f": {shortened(request.error, LONGEST_QUOTE) or status_in_words(request.status or 0)}"
        )
    return what
