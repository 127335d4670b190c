"""Will the upgrade be slower? How each pair of versions stands against the present one."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum

from mdsbench.analysis.judge.contest import Contest, times
from mdsbench.analysis.judge.pairs import Fault, Pair
from mdsbench.analysis.judge.verdicts import TESTED, Comparison
from mdsbench.analysis.questions.advice import WORTH_IT
from mdsbench.analysis.summary import Summary
from mdsbench.analysis.words import counted, joined

_MOST_NAMED = 2


class Grade(Enum):
    """How a pair came out at its worst. The value is its code for programs."""

    SLOWER = "slower"
    IN_DOUBT = "in-doubt"
    """No slowdown is clear, but an interval has room for one of more than 5%."""
    NO_SLOWER = "no-slower"
    NO_VERDICT = "no-verdict"


@dataclass(frozen=True)
class Standing:
    """One pair against the first."""

    pair: Pair
    contest: Contest

    @property
    def worst(self) -> Comparison | None:
        """The largest clear slowdown, or else the comparison that has room for the largest."""
        if losses := self.contest.losses:
            return min(losses, key=lambda each: each.ratio.value)
        tested = [each for each in self.contest.comparisons if each.outcome in TESTED]
        return min(tested, key=lambda each: each.ratio.low or 0, default=None)

    @property
    def grade(self) -> Grade:
        if self.worst is None:
            return Grade.NO_VERDICT
        if self.contest.losses:
            return Grade.SLOWER
        return Grade.IN_DOUBT if self.room > round(100 * (WORTH_IT - 1)) else Grade.NO_SLOWER

    @property
    def room(self) -> int:
        """The largest slowdown in percent that the interval of `worst` allows."""
        low = self.worst.ratio.low if self.worst else None
        return max(0, math.ceil(100 * (1 - (low or 0))))

    @property
    def untested(self) -> list[str]:
        """The tasks that have no verdict."""
        tested = {each.other for each in self.contest.comparisons if each.outcome in TESTED}
        return [task for task, row in self.pair.rows.items() if row not in tested]

    def task(self, comparison: Comparison) -> str:
        return next(task for task, row in self.pair.rows.items() if row is comparison.other)


def standings(summary: Summary) -> list[Standing]:
    """Every pair but the first. The last has the newest version at both ends."""
    return [
        Standing(pair, Contest(summary.pairs[0].name, pair.name, _comparisons_of(summary, pair)))
        for pair in summary.pairs[1:]
    ]


def in_doubt(summary: Summary) -> Contest | None:
    """The comparison that most needs more rounds, in the form that the next step takes."""
    for each in reversed(standings(summary)):
        if each.grade is Grade.SLOWER:  # What matters now is whether the user's own work suffers.
            return None
        if each.worst and each.grade is Grade.IN_DOUBT:
            return Contest(each.contest.base, each.contest.other, [each.worst])
    return None


def upgrade_sentences(summary: Summary) -> list[str]:
    """Any pair that goes wrong, then the whole upgrade, and then the stages on the way to it."""
    *mixed, whole = standings(summary)
    speeds = [verdict_on(whole), _gains(whole), *_meanwhile(mixed)]
    if all(row.is_ok and not row.fault for row in summary.rows):
        speeds.append("Every pair returned the same values.")
    return [_first_fault(summary), *speeds]


def faults_in_words(pair: Pair, faults: list[Fault]) -> str:
    """`faults` are all about values, or none is."""
    what = "returns other values" if faults[0].is_about_values else "does not work"
    where = f" on {a_few([each.task for each in faults])}" if len(faults) < len(pair.rows) else ""
    return _sentence_case(f"{pair.both_ends} {what}{where}")


def verdict_on(standing: Standing) -> str:
    return _sentence_case(_verdict(standing))


def _first_fault(summary: Summary) -> str:
    for pair in summary.pairs:
        if pair.faults:
            faults = [each for each in pair.faults if each.is_about_values] or pair.faults
            return f"{faults_in_words(pair, faults)}: {faults[0].what.rstrip('.')}."
    return ""


def _sentence_case(text: str) -> str:
    """A sentence may open with a folder or an address, whose letters must stay as they are."""
    opens_with_a_word = text.startswith(("client ", "server ", "the "))
    return text[0].upper() + text[1:] if opens_with_a_word else text


def _comparisons_of(summary: Summary, pair: Pair) -> list[Comparison]:
    rows = set(pair.rows.values())
    return [each for each in summary.upgrades if each.other in rows]


def _verdict(standing: Standing) -> str:
    contest, worst = standing.contest, standing.worst
    if worst is None:
        return f"There is no verdict on the speed of {contest.other}: {_why_untested(standing)}."
    task = standing.task(worst)
    if standing.grade is Grade.SLOWER:
        ends = (f"{1 - (end or 0):.0%}" for end in (worst.ratio.high, worst.ratio.low))
        text = (
            f"{contest.other} is slower than {contest.base}: by {1 - worst.ratio.value:.0%} on "
            f"{task}, with a 95% interval of {' to '.join(ends)}."
        )
        if others := [standing.task(each) for each in contest.losses if each is not worst]:
            text += f" It is also slower on {a_few(others)}."
        return text
    if standing.grade is Grade.IN_DOUBT:
        text = (
            f"{contest.other} was not seen to be slower than {contest.base}, but noise leaves "
            f"room for {standing.room}%, on {task}."
        )
    else:
        bound = f": at worst {standing.room}%, on {task}" if standing.room else " on any task"
        text = f"{contest.other} is no slower than {contest.base}{bound}."
    if standing.untested:
        text += f" That leaves out {a_few(standing.untested)}: {_why_untested(standing)}."
    return text


def _why_untested(standing: Standing) -> str:
    reasons = [each.reason for each in standing.contest.comparisons if each.reason]
    return next(iter(reasons), f"it or {standing.contest.base} has no rate").rstrip(".")


def _gains(standing: Standing) -> str:
    wins = standing.contest.wins
    where = a_few([standing.task(each) for each in wins])
    return f"It is {times(wins)} as fast on {where}." if wins else ""


def _meanwhile(mixed: list[Standing]) -> Iterator[str]:
    slower = [(each, each.worst) for each in mixed if each.worst and each.grade is Grade.SLOWER]
    if slower:
        standing, worst = min(slower, key=lambda found: found[1].ratio.value)
        yield (
            f"Of the other pairs, {standing.pair.both_ends} is {1 - worst.ratio.value:.0%} slower "
            f"on {standing.task(worst)}."
        )
    elif mixed and all(each.worst and not each.pair.faults for each in mixed):
        yield "No other pair was seen to be slower."


def a_few(tasks: list[str]) -> str:
    return joined(tasks) if len(tasks) <= _MOST_NAMED else counted(len(tasks), "task")
