"""What a program asked of its mdsip servers: the model that a recording is loaded into.

Every time is in seconds since the program started.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Annotated, Any, NamedTuple, TypeAlias

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from mdsbench.model.spans import Span
from mdsbench.model.survey import Node

Argument: TypeAlias = NDArray[Any] | np.generic | str | None
"""A `$` argument, in the form in which a thin client takes it."""


class Sent(NamedTuple):
    """A thin request as it crosses the wire."""

    text: str
    arguments: tuple[Argument, ...] = ()


class RequestKind(StrEnum):
    """What a request was for. Thin and distributed clients share the first four kinds."""

    CONNECT = "connect"
    """The name lookup, the TCP handshake and the login. Any of them may have failed."""
    DISCONNECT = "disconnect"
    OPEN = "open"
    CLOSE = "close"
    GET = "get"
    """Any other expression. It may write, or run code."""
    GET_MANY = "getMany"
    NODE = "node"
    """A distributed client's read of one node's record."""
    OPEN_DATA = "open data"
    """The rest of a distributed open, which the client leaves until its first read."""
    FILE = "file"
    """Any other work of a distributed client on the server's files, such as a write."""
    EVENT = "event"
    """Asking to be told of an event, giving that up, or being told. None of them is a read."""


class ExpressionEffect(StrEnum):
    """What an expression does, as far as its text shows. A site's own function is taken to read,
    so this is a guide to advice, and says nothing of what is safe to send again."""

    READS = "reads"
    DEPENDS = "depends"
    """It reads, but its value also depends on a variable or on the moment."""
    SETS_CONTEXT = "sets context"
    """It changes what later requests mean, as a default node does."""
    OTHER = "other"
    """It writes or runs code, or its text was not kept."""


class Shot(NamedTuple):
    tree: str
    """The tree's name, in lower case."""
    number: int


class TreeFile(NamedTuple):
    shot: Shot | None
    """It is None for shotid.sys, which holds a tree's current shot."""
    suffix: str


class FileOperation(NamedTuple):
    """One round trip of a distributed client that only reads."""

    opcode: int
    file: TreeFile
    words: tuple[int, ...]
    """Its numbers, such as an offset and a size, without the file's handle."""
    place: str
    """The path of a file that it opens, or the folder in which the server is to find it."""
    answer_bytes: int
    failed: bool = False


@dataclass(slots=True)
class Item:
    """One expression of a getMany."""

    name: str
    expression: str
    arguments: tuple[Argument, ...] = ()
    answer_bytes: int | None = None
    """The size of its serialized answer. It is unknown when the server compressed the answer."""
    failed: bool = False
    error: str = ""
    """The start of the server's text, if it failed."""
    is_masked: bool = False
    """Whether what may be secret was taken out. Its text then shows only what kind it is."""
    meaning: str = ""
    is_from_a_variable: bool = False
    """These two are as for a request."""


@dataclass(slots=True)
class Request:
    """One thing that the program waited for. It may have taken several round trips."""

    kind: RequestKind
    started: float
    ended: float
    thread: int = 0
    """The kernel's number for the thread that asked. No two live processes share one."""
    expression: str = ""
    """A thin program's own text, or the path of the node that a distributed one read or wrote."""
    arguments: tuple[Argument, ...] = ()
    sent: Sent | None = None
    """What its client library sent for those two, if it wrapped them."""
    items: tuple[Item, ...] = ()
    """The expressions of a getMany, which has no `arguments` of its own."""
    effect: ExpressionEffect = ExpressionEffect.READS
    meaning: str = ""
    """What a read gives, in TDI that needs nothing of the connection but its shot and its time
    context. So `_sig=X` means `X`, and a later `dim_of(_sig)` means `dim_of(X)`. Arguments are
    written out, and relative paths start from the top. It is empty where that is not known."""
    is_from_a_variable: bool = False
    """Whether the server answered from a variable, and so evaluated no node anew."""
    time_context: Span = field(default_factory=Span)
    """The one in which the server evaluated it."""
    writes: bool = False
    """Whether it stores data in a tree. Its `status` is then that of the write."""
    is_whole: bool = True
    """False if an argument or an item was too large to keep, or is of a type that we cannot read.
    Such a request cannot be sent again."""
    shot: Shot | None = None
    """The shot that it opened, closed or read from, where that is known."""
    main_shot: Shot | None = None
    """The shot that the program opened, if a distributed client's `shot` is a subtree of it."""
    operations: list[FileOperation] = field(default_factory=list)
    """A distributed client's round trips, other than those that may write."""
    status: int | None = 1
    """MDSplus's status, which is odd for success. That of a thin open or close is the value that
    it returned. It is None if no answer came."""
    error: str = ""
    """The server's text for a failure, or else its status in words."""
    tags: tuple[str, ...] = ()
    """Those of the node that a distributed client read."""
    tree_nodes: int = 0
    """How many nodes that can hold data the tree has, if this is a distributed client's open."""
    refers: bool = False
    """Whether the node's record names other nodes, which the client is likely to read next."""
    round_trips: int = 1
    sent_bytes: int = 0
    received_bytes: int = 0
    """The bytes that came over the wire, with mdsip's headers."""
    answer_bytes: int = 0
    """The size of the answer without headers, and before the wire's compression."""
    answer_shape: tuple[int, ...] = ()
    """Of a thin answer's array, with the slowest dimension first. A wrapped answer hides it."""
    value_bytes: int = 0
    """The size of a node's value once the client has expanded it, where that is known."""
    fingerprint: int = 0
    """Equal answers within one recording have equal fingerprints."""
    waiting_s: float = 0.0
    """The time inside its round trips. Between them, the client was at work."""
    transfer_s: float = 0.0
    """The part of `waiting_s` in which an answer was arriving, or a large request leaving."""
    bookkeeping_trips: int = 0
    """A distributed client's locks, seeks and closes, for which the server reads nothing."""
    bookkeeping_s: float = 0.0
    """The part of `waiting_s` in those."""
    is_masked: bool = False
    """Whether what may be secret was taken out. Its text then shows only what kind it is."""

    @property
    def as_sent(self) -> Sent:
        return self.sent or Sent(self.expression, self.arguments)

    @property
    def seconds(self) -> float:
        return self.ended - self.started

    @property
    def failed(self) -> bool:
        return self.status is None or not self.status & 1


@dataclass(slots=True, eq=False)
class Connection:
    number: int
    """Connections count from 0, in the order of their logins."""
    process: int
    """The id of the process that made it. A forked child may have used it too. A capture shows
    no process, so this is then a number for connections of one user that follow each other."""
    host: str
    """The server's name as the program gave it, or else its address."""
    port: int
    mode: str = "thin"
    """It becomes "distributed" with the first request for a file."""
    handshake_s: float | None = None
    """The round-trip time that the kernel measured while connecting."""
    is_loopback: bool = False
    lost_at: float | None = None
    """When the program found that the server, or the path to it, had ended the connection after
    its login. It is set before any request that failed for that reason is given."""
    loss: str = ""
    """How it was lost, as in "the server closed the connection"."""
    process_began: float | None = None
    """When its process loaded its program. It is None for one that was only forked."""
    user: str = ""
    """In a capture: the name that it claimed at login and its address, as name@address."""
    requests: list[Request] = field(default_factory=list)
    """The requests in order: a CONNECT first, and a DISCONNECT if the program closed it. After
    that come only those that MDSplus's client failed by itself for a loss, which have no text."""

    @property
    def is_lost(self) -> bool:
        return self.lost_at is not None

    @property
    def server(self) -> str:
        return f"{self.host}:{self.port}"


Traffic: TypeAlias = Iterator[tuple[Connection, Request]]
"""Requests one at a time, each connection's in order, so that they need not all be in memory."""


class RecordedSignal(NamedTuple):
    server: str
    tree: str
    shot: int
    expression: str


@dataclass(frozen=True)
class SignalFacts:
    """What the server said of a signal, once the program had ended."""

    signal: RecordedSignal
    node: Node
    """The costliest that it names."""
    first: float
    last: float
    samples: Annotated[int, Meta(ge=1)]
    """These three are of its times, or of its indices if it is a bare array."""
    is_a_signal: bool
    is_even: bool
    way: str
    """The way to read a part of it that was seen to work, if any was."""

    @property
    def ignores_context(self) -> bool:
        return not self.node.reach.segments


@dataclass
class Recording:
    command: list[str]
    started: str
    """When the program started, in ISO 8601."""
    host: str
    mdsbench: str
    wall_s: float = 0.0
    """How long the program ran, or failing that, the time of the last thing recorded."""
    exit_status: int | None = None
    """Negative for a signal. It is None if the recording ends before the program did."""
    processes: dict[int, str] = field(default_factory=dict)
    """The name of each process that logged in to a server, by its id."""
    watched_processes: int = 0
    """How many of the programs that were started loaded the recording library."""
    connections: list[Connection] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    """A sentence for each way in which the recording is known to be incomplete."""
    unseen: list[str] = field(default_factory=list)
    """A sentence for each sign that a part of the work was done where it could not be recorded."""

    signals: list[SignalFacts] = field(default_factory=list)
    capture: str = ""
    """The name of the capture of packets that it was made from, if it is of no one program."""

    def traffic(self) -> Traffic:
        pairs = ((each, request) for each in self.connections for request in each.requests)
        return iter(sorted(pairs, key=lambda pair: pair[1].ended))
