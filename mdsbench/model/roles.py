"""What a group of clients does in a round, and the words that describe it."""

from dataclasses import dataclass
from enum import Enum


@dataclass(frozen=True)
class Nouns:
    client: str
    request: str
    did: str
    """What a host's clients did, as in "node2 wrote"."""
    sender: str
    """The end of a connection that sends the data."""
    pace_flag: str


class Role(Enum):
    """Each value is a key of a stored round's `groups`."""

    READERS = "readers"
    WRITERS = "writers"

    @property
    def nouns(self) -> Nouns:
        if self is Role.READERS:
            return Nouns("client", "read", "read", "server", "--rate")
        return Nouns("writer", "write", "wrote", "writer", "--write-every")
