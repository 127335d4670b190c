"""Something that a reader must know about a case before trusting its figures."""

from dataclasses import dataclass
from enum import Flag, auto


class Kind(Flag):
    """What code may act on, so that it never depends on a remark's words."""

    NOTE = auto()
    STAND_IN = auto()
    ERRORS = auto()
    DRIFT = auto()
    LEAK = auto()
    FELL_BEHIND = auto()
    SLOW_HOST = auto()
    DISAGREE = auto()
    PACED = auto()
    """One of our safeguards set the rate."""
    GENERATOR = auto()
    """Our clients could do no more."""
    MACHINE = auto()
    """Our reads used up the CPUs that server and clients share."""
    OTHER_WORK = auto()
    """Something else did."""


HELD_BACK = Kind.PACED | Kind.GENERATOR | Kind.OTHER_WORK
"""The true rate may be higher."""


@dataclass(frozen=True)
class Remark:
    short: str
    """For the table's row. It may be empty."""
    detail: str
    kind: Kind = Kind.NOTE
    untested: str | None = None
    """An axis whose setting never took effect in this case."""

    @property
    def blocks_verdict(self) -> bool:
        """The rate says nothing of the server and the network, so `short` is the verdict."""
        return self.kind in HELD_BACK | Kind.MACHINE | Kind.DISAGREE
