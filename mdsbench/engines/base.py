"""What an engine provides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from mdsbench.engines.installation import HOW_TO_GET_IT
from mdsbench.model.modes import MODES, THICK
from mdsbench.tdi.syntax import operand

if TYPE_CHECKING:
    import socket
    from threading import Lock

    from mdsbench.engines.writing import Keeper, WritingSession
    from mdsbench.model.axes import Case

Records = dict[str, tuple[str, Sequence[Any]]]
"""Each node's record, by its name: TDI text, and the values that stand for each `$` in it."""
Trees = Path | str
"""What a server offers: the fixtures' folder, or the tree path of a site's archive."""
SEGMENTS = "segments"
"""Stands in place of a record's text, to say that each value is a segment."""
ANY_TREE = "any tree"
PTDATA_IN_THREADS = "PTDATA in threads"
WRITING = "writing"
"""Three features of an engine. `trees/mdsbench.toml` names the others."""
MODERN_PROTOCOL = 2
"""The version of mdsip's protocol that came with MDSplus 7.79."""


@dataclass(frozen=True)
class Target:
    """Where a client finds its data."""

    server: str = ""
    tree_path: str = ""
    local_path: str = ""
    """Where either is empty, the environment's own `<tree>_path` holds."""
    wire_level: int = 0
    ptdata_server: str | None = None
    shared_server: bool = False
    """The server may be `mdsip -m`, whose connections share an open tree unless told not to."""
    protocol: int = MODERN_PROTOCOL
    servers_down: frozenset[str] = frozenset()
    """The servers in the tree path that were down before the run, as its result says."""
    writes: bool = False
    """The client is a writer, and can open nothing but the scratch shot."""
    opens_with_arguments: bool = False
    """A thin client sends the tree and the shot as `$` arguments, as the libraries' openTree does.
    That costs enough to matter in a replay."""

    @property
    def is_old(self) -> bool:
        return self.protocol < MODERN_PROTOCOL


class EngineSession(ABC):
    """One client's way to the data. It belongs to the thread that made it."""

    @property
    def connects_to_open(self) -> bool:
        """Whether the next `open` makes a new connection."""
        return False

    @abstractmethod
    def open(self, tree: str, shot: int) -> None:
        """Read-only."""

    @abstractmethod
    def read(self, expression: str, *arguments: Any) -> Any:
        """Each argument stands for a `$` in the expression."""

    def read_many(
        self, expressions: Sequence[str], arguments: Sequence[Sequence[Any]] = ()
    ) -> list[Any]:
        """A value or an exception for each, in one request where the session has a way."""
        pairs = zip_longest(expressions, arguments, fillvalue=())
        return [self.read(str(expression), *values) for expression, values in pairs]

    def clear_time_context(self) -> None:
        """A time context bounds every later read of a segmented node."""
        with suppress(Exception):  # Where this fails, so did the setting of one.
            self.read("SetTimeContext(*,*,*)")

    def close_with_next_open(self) -> None:  # noqa: B027
        """Have the next `open` close the current tree first, where trees stay open otherwise."""

    def keep_apart(self) -> None:  # noqa: B027
        """Ask a server whose connections may share their open trees for trees of our own."""

    def tidy_up(self) -> None:  # noqa: B027
        """Close the trees that were kept apart. `close` does so too, if it is still to do."""

    @abstractmethod
    def close(self) -> None: ...


def data_of(expression: str) -> str:
    """Ask for the plain array, as a thin client's get does by itself."""
    return f"data({operand(expression)})"


class Engine(ABC):
    """Small and picklable: the coordinator never imports the library behind it."""

    name: ClassVar[str]
    features: ClassVar[frozenset[str]] = frozenset()
    """What a workload may need beyond plain arrays and expressions."""
    threads_listen_everywhere: ClassVar[bool] = False
    """The engine's threaded server takes no socket from us, so we cannot choose whom it admits."""

    def environment(self) -> dict[str, str]:
        """Variables that a process needs from its start in order to use this engine."""
        return {}

    def unsupported(self, case: Case) -> str | None:
        """Why this engine cannot measure the case, whatever is read."""
        return None

    def why_no_udt(self) -> str | None:
        """Why this engine cannot speak UDT, if it cannot."""
        return f"UDT needs real MDSplus. {HOW_TO_GET_IT}"

    def why_not_compressed(self, version: str, of_files: bool) -> str | None:
        """Why that version's clients cannot take file reads, or answers, compressed on the wire."""
        return None

    @abstractmethod
    def load(self) -> str:
        """Import the client library into this process, and return its version."""

    def check_loaded_by(self, pid: int) -> None:  # noqa: B027
        """Raises if a process that serves with this engine has loaded another's libraries."""

    def connect(self, mode: str, target: Target) -> EngineSession:
        """Make a client of the given mode."""
        if target.writes:
            return self.writer(mode, target)
        if not MODES[mode].reads_files:
            return self.thin(target)
        if not MODES[mode].uses_server:
            return self.files(target.local_path)
        path = f"{target.server}::" if mode == THICK else target.tree_path
        return self.files(path, target.wire_level)

    @abstractmethod
    def thin(self, target: Target) -> EngineSession:
        """Connect a client that has the server evaluate expressions."""

    @abstractmethod
    def files(self, tree_path: str, wire_level: int = 0) -> EngineSession:
        """Make a client that reads tree files, near or far, and evaluates them itself."""

    def writer(self, mode: str, target: Target) -> WritingSession:
        """Make a thin or a distributed writer, if the engine has the feature `WRITING`."""
        raise NotImplementedError

    def keeper(self, target: Target) -> Keeper:
        """Connect to a server to look after its scratch shot, if the engine has that feature."""
        raise NotImplementedError

    @abstractmethod
    def write_tree(
        self, folder: Path, tree: str, shot: int, records: Records, *, compress: bool
    ) -> dict[str, int]:
        """Write one shot, and return the stored size of each node, or 0 where it is unknown."""

    @abstractmethod
    def load_server(self) -> None:
        """Get this process ready to fork servers, or say why it cannot."""

    @abstractmethod
    def serve(
        self, connection: socket.socket, trees: Trees, wire_level: int, lock: Lock | None = None
    ) -> None:
        """Serve the trees on an accepted connection. Each answer takes `lock`."""

    def listen(self, port: int, trees: Trees, wire_level: int, transport: str) -> None:
        """Become the engine's own threaded server, if `threads_listen_everywhere`."""
        raise NotImplementedError
