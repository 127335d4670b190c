"""Findings, and the answer that the leading ones make. Code acts on codes, and never on words."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from mdsbench.analysis.figures.row import Row


class Topic(Enum):
    """In the order in which findings are listed."""

    PROBLEM = "What went wrong"
    ADVICE = "What to change"
    CHANGE = "What changed"
    DEADLINE = "Whether the writers were in time"
    UPGRADE = "Whether the upgrade is slower"
    MODE = "Which mode is faster"
    SETTING = "Which settings mattered"
    RATE = "What was measured"
    ACROSS = "Across the cases"
    LIMIT = "What set the limit"
    CAVEAT = "What to keep in mind"


@dataclass(frozen=True)
class Finding:
    topic: Topic
    code: str
    """Names the kind of finding for programs. Unlike the sentences, it never changes."""
    claim: str
    evidence: Sequence[str] = ()
    remedy: str = ""
    rows: Sequence[Row] = ()
    """The cases that it is about."""
    example: Sequence[str] = ()
    """Lines to copy, which put the remedy into practice."""

    @property
    def text(self) -> str:
        return f"{self.claim} {self.remedy}".rstrip()


@dataclass(frozen=True)
class NextStep:
    code: str
    purpose: str
    """What the command is for, as in "To settle it"."""
    command: str
    """One line for a shell. Words in capitals stand for what only the reader knows."""


@dataclass(frozen=True)
class Answer:
    title: str
    findings: Sequence[Finding]
    """The first says what to do, unless something went so wrong that it must come before that."""
    caveats: Sequence[Finding] = ()
    """What went wrong or held a case back, where that may change the answer."""
    scope: str = ""
    """What the figures hold for."""
    next_step: NextStep | None = None

    @property
    def sentences(self) -> list[str]:
        return [each.text for each in self.findings]

    @property
    def codes(self) -> list[str]:
        return [each.code for each in self.findings]
