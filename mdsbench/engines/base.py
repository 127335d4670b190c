"""What an engine provides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

if TYPE_CHECKING:
    import socket

    from mdsbench.plan.axes import Case

Records = dict[str, tuple[str, Sequence[Any]]]
"""By node name: TDI text, and the values that stand for each `$` in it."""


@dataclass(frozen=True)
class Target:
    """Where a client finds its data."""

    server: str = ""
    tree_path: str = ""
    wire_level: int = 0
    ptdata_server: str | None = None
    shared_server: bool = False
    """It may be `mdsip -m`, where connections share their open tree unless told not to."""


class Session(Protocol):
    """One client's way to the data. It belongs to the thread that made it."""

    def open(self, tree: str, shot: int) -> None: ...

    def read(self, expression: str) -> Any: ...

    def close(self) -> None: ...


class Engine(ABC):
    """Small and picklable: the coordinator never imports the library behind it."""

    name: ClassVar[str]

    def environment(self) -> dict[str, str]:
        """Variables that a process needs from its start in order to use this engine."""
        return {}

    @abstractmethod
    def unsupported(self, case: Case) -> str | None:
        """Why this engine cannot measure the case, if it cannot."""

    @abstractmethod
    def load(self) -> str:
        """Import the client library into this process, and return its version."""

    @abstractmethod
    def thin(self, target: Target) -> Session:
        """Connect a client that has the server evaluate expressions."""

    @abstractmethod
    def files(self, target: Target) -> Session:
        """Make a client that reads tree files, near or far, and evaluates them itself."""

    @abstractmethod
    def write_tree(
        self, folder: Path, tree: str, shot: int, records: Records, *, compress: bool
    ) -> dict[str, int]:
        """Write one shot, and return the stored size of each node."""

    @abstractmethod
    def load_server(self) -> None:
        """Get this process ready to fork servers, or say why it cannot."""

    @abstractmethod
    def serve(self, connection: socket.socket, folder: Path, wire_level: int) -> None:
        """Serve the trees in `folder` on one accepted connection, in a process of its own."""
