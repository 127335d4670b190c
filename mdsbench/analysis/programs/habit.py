"""A finding about a program, and when one is worth a rewrite."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from mdsbench.analysis.answers.findings import Finding
from mdsbench.analysis.words import duration

LEAST_SHARE = 0.1
LEAST_S = 0.1
LEAST_COUNT = 3
LONGEST_QUOTE = 60


@dataclass(frozen=True)
class BadHabit(Finding):
    saves_s: float = 0.0
    """The seconds of the program's run that the fix would save."""
    example: Sequence[str] = ()
    """Lines of Python that show the fix."""
    is_failure: bool = False
    """Whether the program lost data by it, which matters more than any seconds."""
    is_in_pauses: bool = False
    """Whether most of its cost is the program's pauses, which a replay leaves out."""
    flags: Mapping[str, str] = field(default_factory=dict)
    """For the command that follows it: `doctor` or `watch` after a failure, or else `advise`."""

    @property
    def fix_code(self) -> str:
        """Its code as `finding_code_of` gives it. Keeping one connection also mends a leak."""
        return "reconnects" if self.code == "leaks" else self.code


def is_worthwhile(seconds: float, wall_s: float) -> bool:
    return seconds >= max(LEAST_S, LEAST_SHARE * wall_s)


def costing(seconds: float, wall_s: float) -> str:
    return f"That costs {duration(min(seconds, wall_s))} of its {duration(wall_s)}."
