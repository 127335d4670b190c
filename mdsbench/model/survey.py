"""What a survey learns of a site's trees, and what it measured of their cures."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct

MOST = 10**15
"""References that each use the next one twice would otherwise add up without bound."""
Amount = Annotated[int, Meta(ge=0, le=MOST)]


class Kind(StrEnum):
    EMPTY = "empty"
    NUMBER = "number"
    TEXT = "text"
    ARRAY = "array"
    SIGNAL = "signal"
    SEGMENTS = "segments"
    REFERENCE = "reference"
    EXPRESSION = "expression"
    SET_UP = "set-up"
    """A clock, a device, an action or the like, which is not data to read."""
    UNSEEN = "not looked at"


class Danger(StrEnum):
    """Why a node is never evaluated."""

    CODE = "runs-code"
    FUNCTION = "site-function"
    """It calls one that the user has not vouched for."""
    UNKNOWN = "not-followed"
    NO_TIME = "not-looked-at"


class Refusal(Struct, frozen=True):
    danger: Danger
    reason: str
    """What the node at fault does, as in "calls spawn"."""
    path: str
    """The node at fault, which may be one that this one refers to."""
    functions: tuple[str, ...] = ()


class Reach(Struct, frozen=True, omit_defaults=True):
    """All that must be fetched for a node's value, its references included."""

    records: Amount = 0
    segments: Amount = 0
    segment_bytes: Amount = 0
    stored_bytes: Amount = 0
    largest_bytes: Amount = 0
    """The largest of the values, which is about the size of the node's own."""
    depth: Amount = 0
    """The references in its longest chain."""


class NarrowForm(Struct, frozen=True):
    """A way to store the same values in fewer bytes."""

    step: float | None
    """The values are 16-bit counts times this. With None, they are stored as `dtype`."""
    dtype: str
    """The narrowest type of float that holds the values exactly."""
    stored_bytes: Amount


class Node(Struct, omit_defaults=True, gc=False):
    """A tree may have 100,000, so this is leaner than a dataclass, in memory and in JSON."""

    path: str
    tree: str
    """The main tree, which a client opens."""
    shot: int
    kind: Kind = Kind.EMPTY
    bytes: Amount = 0
    stored_bytes: Amount = 0
    segments: Amount = 0
    refers_to: tuple[str, ...] = ()
    reach: Reach = Reach()
    refusal: Refusal | None = None
    dtype: str = ""
    shape: tuple[Amount, ...] = ()
    """Of its main array or its newest segment, with time first."""
    time_bases: Amount = 0
    """How many dimensions it has, if it is a signal."""
    compressed_bytes: Amount | None = None
    """What it would take if its plain arrays were compressed, going by a sample of them."""
    narrow: NarrowForm | None = None
    dead_bytes: Amount = 0
    """What its earlier records still take in the datafile."""
    is_protected: bool = False
    """It is marked write-once, or not to be written in a shot."""

    @property
    def is_readable(self) -> bool:
        return not self.refusal and self.kind not in (Kind.EMPTY, Kind.SET_UP, Kind.UNSEEN)


@dataclass(frozen=True)
class Datafile:
    tree: str
    """The main tree, or the subtree, that it belongs to."""
    main_tree: str
    shot: int
    top: str
    """The path of that tree's top node."""
    bytes: int
    dead_bytes: int | None
    """It is None unless all of the tree's nodes were looked at."""


@dataclass(frozen=True)
class Timing:
    """One read of a few nodes in each round, and what such a read moved."""

    seconds: list[float]
    round_trips: int
    bytes_received: int
    is_over_the_link: bool
    """Otherwise the link would have made it too slow for the budget, so it had no link at all."""


@dataclass
class Proof:
    """A cure as it was tried on a copy."""

    code: str
    fault_at: str
    """The first path of the fault that it is for."""
    nodes: list[str]
    """Those that were read in the copy."""
    failure: str = ""
    """Why nothing was measured."""
    changes_values: bool = False
    before: dict[str, Timing] = field(default_factory=dict)
    after: dict[str, Timing] = field(default_factory=dict)
    """Both by mode."""
    bytes_before: int = 0
    bytes_after: int = 0


@dataclass
class Survey:
    shots: list[int] = field(default_factory=list)
    """Those that were walked, the newest first."""
    nodes: list[Node] = field(default_factory=list)
    """Each as the newest of those shots in which it has data holds it."""
    datafiles: list[Datafile] = field(default_factory=list)
    read_only: list[int] = field(default_factory=list)
    """The shots with a tree that TCL's SET READONLY has marked."""
    link: str = "1gbit"
    """One like the path to the server, which estimates and proofs hold for."""
    most_node_s: float = 0
    """A node that a distributed client would need longer for was kept out of the sample."""
    gaps: list[str] = field(default_factory=list)
    """What could not be learnt, and why."""
    proofs: list[Proof] = field(default_factory=list)
