"""The steps that a client takes to replay a recorded program."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from mdsbench.clients.requests import ClientIndex
from mdsbench.model.recording import Argument, FileOperation, Sent, Shot
from mdsbench.tdi.ranges import Way
from mdsbench.tdi.reads import Expression
from mdsbench.tdi.wrappers import Wrapper


@dataclass(frozen=True, slots=True)
class Connect:
    """Close the connection, if there is one, and make a new one."""

    is_part_of_open: bool = False
    """A distributed client connects only because it opens a tree after closing its last."""


@dataclass(frozen=True, slots=True)
class Pause:
    """The program was busy with its own work."""

    seconds: float


@dataclass(frozen=True, slots=True)
class Due:
    """A captured user took the next step this long after the capture's first."""

    seconds: float


@dataclass(frozen=True, slots=True)
class Open:
    shot: Shot
    failed: bool = False
    """Whether it failed when it was recorded."""
    closes_a_tree_first: bool = False
    """jScope's opens do, within the same request."""


@dataclass(frozen=True, slots=True)
class Close:
    expression: Expression
    arguments: tuple[Argument, ...] = ()


@dataclass(frozen=True, slots=True)
class KeepExtremes:
    """Have resampling give minima and maxima, as jScope does, where no other user would notice."""


@dataclass(frozen=True, slots=True)
class Read:
    """One recorded request for a value, with what became of it then."""

    expression: Expression
    arguments: tuple[Argument, ...]
    shot: Shot | None
    failed: bool | None
    size: int | None
    """Either of these two is None where the recording does not tell."""
    received_bytes: int = 0
    """What the program received for it, in whatever form. Forecasts go by this."""
    signal: int = 0
    """Where it stands among the plan's signals."""
    key: int = 0
    """Requests that asked the same and got the same answer have the same key."""
    is_repeat: bool = False
    """Whether another request of the round has its value entered in the ledger's fingerprint."""
    items: tuple["Read", ...] = ()
    """What a recorded getMany asks for."""
    wrapper: Wrapper | None = None
    """What the program's client library put around the expression."""
    meaning: str = ""
    has_time_context: bool = False
    """These two are as the recording has them. The rest is for a time range or a step."""
    is_cut: bool = False
    digest: str = ""
    """Of the part that was checked against the whole signal, if this read must give it."""
    way: Way | None = None
    """The first read of a signal in a shot enters its way in the ledger."""

    @property
    def sent(self) -> Sent:
        """It is wrapped in every mode, so that all give the same bytes."""
        if self.wrapper:
            return self.wrapper.around(self.expression.text, self.arguments)
        return Sent(self.expression.text, self.arguments)


@dataclass(frozen=True, slots=True)
class Batch:
    """Reads that the program made one by one, in a single getMany."""

    reads: tuple[Read, ...]


@dataclass(frozen=True, slots=True)
class FileWork:
    """The file operations with which a distributed program opened, read or closed something."""

    stage: str
    """It is open, read or close."""
    name: str
    shot: Shot | None
    operations: tuple[FileOperation, ...]
    failed: bool
    refers: bool
    """Whether the node that it reads names other nodes."""
    received_bytes: int
    signal: int = 0
    key: int = 0
    """These two are as in a `Read`."""


Step: TypeAlias = Connect | Pause | Due | Open | Close | KeepExtremes | Read | Batch | FileWork


@dataclass(frozen=True)
class Hands:
    """Each client's steps. Where there are more clients than hands, the spare ones repeat them."""

    hands: Sequence[Sequence[Step]]
    has_own_process: bool = False
    """Whether the server starts an mdsip for each connection. That needs no safeguard."""

    def dealt_to(self, index: ClientIndex) -> Iterator[Any]:
        return iter(self.hands[index.number % len(self.hands)])

    def is_spare(self, index: ClientIndex) -> bool:
        return index.number >= len(self.hands)


@dataclass(frozen=True)
class FileHands(Hands):
    """Hands of `FileWork`."""

    server: str = ""
    folders: str | None = None
    """The folders of a tree path. If it is None, the server looks where the program had it look."""


@dataclass(frozen=True)
class UserHands(FileHands):
    """A capture's hands, thin and distributed. Each has its user, and their wait in the capture."""

    users: Sequence[str] = ()
    captured_s: Sequence[float] = ()
    span_s: float = 0


def has_file_work(steps: Iterable[Step]) -> bool:
    return any(isinstance(step, FileWork) for step in steps)


def reads_in(step: Step) -> tuple[Read, ...]:
    if isinstance(step, Batch):
        return step.reads
    return (step,) if isinstance(step, Read) else ()
