"""Something that a reader must know about a case before trusting its figures."""

from dataclasses import dataclass
from enum import Flag, auto


class Kind(Flag):
    """Code acts on a remark's kind, so that it never depends on the remark's words."""

    NOTE = auto()
    STAND_IN = auto()
    AMPLE_BUFFERS = auto()
    """No profile could have helped, since TCP's buffers were large enough without it."""
    MISSING = auto()
    """A tree was missing in every shot."""
    RESIZED = auto()
    """Answers have another size than when they were recorded."""
    ERRORS = auto()
    DROPPED = auto()
    DRIFT = auto()
    LEAK = auto()
    FELL_BEHIND = auto()
    SLOW_HOST = auto()
    STARVED = auto()
    DISAGREE = auto()
    PACED = auto()
    """One of our safeguards set the rate."""
    GENERATOR = auto()
    """Our clients could do no more."""
    MACHINE = auto()
    """Our reads used up the CPUs that server and clients share."""
    OTHER_WORK = auto()
    """Other work used up the CPUs that server and clients share."""
    BUSY_CLIENTS = auto()
    """Other work used up the clients' CPUs. That is fair only to cases that take turns."""
    BUSY_MACHINE = auto()
    """The same, for a case that needs little CPU. It still gets that, but waits for it."""


HELD_BACK = Kind.PACED | Kind.GENERATOR | Kind.OTHER_WORK
"""A case with a remark of these kinds may have a higher true rate than was measured."""


@dataclass(frozen=True)
class Remark:
    short: str
    """A few words for the case's row in a table. They may be left empty."""
    detail: str
    kind: Kind = Kind.NOTE
    untested: str | None = None
    """An axis whose setting never took effect in this case."""
    remedy: str = ""
    """What to do about a fault. The finding that reports the fault gives it too."""
    is_other_work: bool = False
    """The case failed at reads that other cases made, so it did not do the same job."""

    @property
    def text(self) -> str:
        return f"{self.detail}. {self.remedy}" if self.remedy else self.detail

    @property
    def blocks_verdict(self) -> bool:
        """Whether the case's rate says nothing about the server and the network."""
        return self.is_other_work or self.kind in HELD_BACK | Kind.MACHINE | Kind.DISAGREE
