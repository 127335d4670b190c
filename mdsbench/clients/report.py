"""What clients tell their pool, and a pool the coordinator."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from mdsbench.model.tally import Tally, merged


class Failure(NamedTuple):
    kind: str
    reason: str


class Progress(NamedTuple):
    """How far one host's clients have come in a round."""

    has_reached_stage: bool
    failure: str | None
    shots: int
    connections: int
    bytes_received: int
    shots_begun: int


@dataclass
class ClientReport:
    tally: Tally = field(default_factory=Tally)
    finished: set[int] = field(default_factory=set)
    """The shots of a pass that have been read to their end."""
    values: set[tuple[int, int]] = field(default_factory=set)
    """Each shot with a fingerprint of all its values. One that read differently is here twice."""
    suspects: dict[int, Failure] = field(default_factory=dict)
    """The shots of a pass in which clients failed. Whose fault that was is not known yet."""
    connected: int = 0
    """How many of the clients had connected by the end."""
    stored: dict[int, int] = field(default_factory=dict)
    """How many writes the server has taken from each writer, by the writer's number."""
    abandoned: bool = False
    """Whether a client was killed in the middle of a request."""


def combined(reports: Sequence[ClientReport]) -> ClientReport:
    return ClientReport(
        merged(each.tally for each in reports),
        {shot for each in reports for shot in each.finished},
        {value for each in reports for value in each.values},
        {shot: failure for each in reports for shot, failure in each.suspects.items()},
        sum(each.connected for each in reports),
        {writer: count for each in reports for writer, count in each.stored.items()},
        any(each.abandoned for each in reports),
    )
