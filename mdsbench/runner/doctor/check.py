"""One row of what `doctor` prints."""

import enum
from dataclasses import dataclass


class State(enum.Enum):
    OK = "ok"
    MISSING = "missing"
    """Runs work without it, and do less."""
    WARNING = "warning"
    """It works, but costs the server's users time, or will stop them one day."""
    BROKEN = "broken"

    @property
    def blocks_runs(self) -> bool:
        return self is State.BROKEN


@dataclass(frozen=True)
class Check:
    subject: str
    state: State
    detail: str
    comes_first: bool = False
    """Users get wrong data, which matters more than all else."""
