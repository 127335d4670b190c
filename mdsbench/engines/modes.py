"""The modes: each is a way to make a session out of what an engine provides."""

from collections.abc import Callable
from dataclasses import dataclass

from mdsbench.engines.base import Engine, Session, Target


@dataclass(frozen=True)
class Mode:
    connect: Callable[[Engine, Target], Session]
    reads_files: bool
    """Whether the client takes the stored bytes, and decompresses and evaluates them itself."""


MODES = {
    "thin": Mode(lambda engine, target: engine.thin(target), reads_files=False),
    "distributed": Mode(lambda engine, target: engine.files(target), reads_files=True),
}
