"""What each fix of a recorded program saved when it was replayed, in seconds."""

from collections.abc import Mapping
from dataclasses import dataclass

from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.figures.steps import job_s
from mdsbench.analysis.judge.verdicts import Comparison, Outcome, judge_turns
from mdsbench.analysis.programs.faults import BadHabit
from mdsbench.analysis.questions.advice import WORTH_IT, unheld
from mdsbench.analysis.summary import Summary
from mdsbench.model.axes import Case
from mdsbench.model.replay import Replayed, fix_in_words, fixes_in
from mdsbench.model.result import Result


@dataclass(frozen=True)
class Saving:
    """The seconds that a fix saves over the whole recording. They are negative if it costs time."""

    comparison: Comparison
    seconds: float
    low: float | None
    high: float | None

    @property
    def row(self) -> Row:
        return self.comparison.other

    @property
    def codes(self) -> list[str]:
        return codes_of(self.comparison.base.case, self.row.case)

    @property
    def is_proved(self) -> bool:
        return self.comparison.outcome is Outcome.FASTER and self.comparison.ratio.value >= WORTH_IT

    @property
    def is_open(self) -> bool:
        """Whether it seemed worth making, and more rounds could prove that."""
        check = self.comparison
        return check.outcome is Outcome.NO_DIFFERENCE and check.ratio.value >= WORTH_IT


@dataclass(frozen=True)
class Proof:
    tried: Summary
    """The cases that were replayed. The first has the recorded habits."""
    facts: Replayed
    recorded_s: float
    """How long the whole replay takes with the recorded habits."""
    savings: list[Saving]
    """What each fix saved, with the largest saving first."""
    was_held: bool
    """Whether clients waited for their turns to connect while others read."""
    predicted: list[BadHabit]
    """What the recording alone says."""

    @property
    def winner(self) -> Saving | None:
        """Of the fixes that save about as much as the best, the one with the fewest changes."""
        proved = [each for each in self.savings if each.is_proved]
        if not proved or self.tried.result.needed_s:
            return None
        good = [each for each in proved if each.seconds * WORTH_IT >= proved[0].seconds]
        return min(good, key=lambda each: len(each.codes))

    @property
    def rival(self) -> Saving | None:
        """The fix that seemed to save clearly more than the winner, and is not proved."""
        least_s = self.winner.seconds * WORTH_IT if self.winner else 0
        return next((s for s in self.savings if s.is_open and s.seconds > least_s), None)

    @property
    def example(self) -> list[str]:
        """The diagnosis's code for the last change that won. Each such keeps its connection."""
        examples = {f.code.replace("leaks", "reconnects"): f.example for f in self.predicted}
        codes = self.winner.codes if self.winner else []
        shown = next((code for code in reversed(codes) if code in examples), None)
        return [f"# An example of the fix for {shown}:", *examples[shown]] if shown else []


def prove(
    result: Result, facts: Replayed, scales: Mapping[Case, float], predicted: list[BadHabit]
) -> Proof:
    """`scales` turn each case's part of the recording into the whole."""
    tried, was_held = unheld(result)
    base, *others = tried.rows
    part_s = job_s(base.record)
    whole_s = part_s * scales[base.case]
    pairs = [("fix", base, row) for row in others if row.is_ok]

    def saving(comparison: Comparison) -> Saving:
        def seconds(ratio: float) -> float:
            return min(whole_s, part_s * (1 - 1 / ratio) * scales[comparison.other.case])

        ratio = comparison.ratio
        low, high = (end and seconds(end) for end in (ratio.low, ratio.high))
        return Saving(comparison, seconds(ratio.value), low, high)

    savings = sorted(map(saving, judge_turns(pairs)), key=lambda each: -each.seconds)
    return Proof(tried, facts, whole_s, savings, was_held, predicted)


def codes_of(recorded: Case, fixed: Case) -> list[str]:
    """The codes of the findings that the case's changes answer."""
    codes = list(dict.fromkeys(fixes_in(fixed.fix.replace("evaluations", "repeats"))))
    if fixed.traits.reads_files != recorded.traits.reads_files:
        codes.append("wrong-mode")
    if fixed.traits.batches:
        codes.append("unbatched")
    return codes


def in_words(recorded: Case, fixed: Case) -> str:
    parts = [fix_in_words(code) for code in fixes_in(fixed.fix)]
    if fixed.mode != recorded.mode:
        batching = "use a thin client's getMany" if recorded.traits.reads_files else "use getMany"
        parts.append(batching if fixed.traits.batches else f"use a {fixed.mode} client")
    return " + ".join(parts) or fix_in_words(fixed.fix)
