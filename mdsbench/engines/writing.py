"""What an engine that writes provides. Neither kind of session can be given another tree."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from mdsbench.engines.base import EngineSession
from mdsbench.errors import MdsbenchError
from mdsbench.model.writes import SCRATCH_SHOT, SCRATCH_TREE


class Write(NamedTuple):
    kind: str
    node: str
    number: int
    """Its place among its writer's writes, which also gives a segment or a row its time."""
    values: Any


class WritingSession(EngineSession):
    """One writer's way to the scratch shot."""

    def open(self, tree: str, shot: int) -> None:
        if (tree, shot) != (SCRATCH_TREE, SCRATCH_SHOT):
            raise MdsbenchError(f"mdsbench writes only to {SCRATCH_TREE}, and never to {tree}")
        self.open_scratch()

    @abstractmethod
    def open_scratch(self) -> None: ...

    @abstractmethod
    def write(self, write: Write) -> None:
        """Returns once the server has taken it, and raises if it has not."""


class Keeper(WritingSession):
    """Does the untimed work around a round, on the server: makes the shot, checks it, removes it.

    It acts on what it is told. `workloads/writes/shot.py` decides whether a folder may be used.
    """

    @abstractmethod
    def scratch_path(self) -> str:
        """The server's own path to the scratch tree. The default tree path does not count."""

    @abstractmethod
    def present(self, folder: str, names: Sequence[str]) -> list[str]:
        """Those of the files that the folder holds."""

    @abstractmethod
    def free_bytes(self, folder: str) -> int | None:
        """What the server's account may still write there, or None if the server cannot say."""

    @abstractmethod
    def create(self, nodes: Sequence[str], compress: bool) -> None:
        """Makes the scratch shot with these nodes. A node's parent comes before it."""

    @abstractmethod
    def stored(self, kind: str, nodes: Sequence[str], samples: int) -> Iterator[Write]:
        """Every write that the nodes hold, in order. A record has no time, so it is counted."""

    @abstractmethod
    def stored_bytes(self) -> int:
        """The size of the open shot's data on the server's disk."""

    @abstractmethod
    def remove(self, folder: str) -> None:
        """Removes those of the scratch shot's files that are there."""

    # The rest keep a small file on the server, by which a run claims the folder.

    @abstractmethod
    def open_file(self, path: str, is_new: bool = False) -> int | None:
        """Its descriptor on the server, or None. A new file is for writing, and any other not."""

    @abstractmethod
    def lock_file(self, descriptor: int) -> bool:
        """Takes the file's lock until it is closed, unless someone else holds that."""

    @abstractmethod
    def overwrite_file(self, descriptor: int, text: str) -> None: ...

    @abstractmethod
    def close_file(self, descriptor: int) -> None: ...

    @abstractmethod
    def read_file(self, path: str) -> str | None:
        """The start of its text, or None if there is no such file."""

    @abstractmethod
    def remove_file(self, path: str) -> None: ...
