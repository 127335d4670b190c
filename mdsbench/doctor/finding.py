"""The outcome of one check."""

import enum
from dataclasses import dataclass


class State(enum.Enum):
    OK = "ok"
    MISSING = "missing"
    """Runs work without it, and do less."""
    BROKEN = "broken"

    @property
    def blocks_runs(self) -> bool:
        return self is State.BROKEN


@dataclass(frozen=True)
class Finding:
    subject: str
    state: State
    detail: str
