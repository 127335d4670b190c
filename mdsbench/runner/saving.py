"""A result's file: one JSON document, replaced whole after every round."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec

from mdsbench.errors import MdsbenchError
from mdsbench.files import clear_partial_files, write_atomically
from mdsbench.inputs.results import Heading
from mdsbench.inputs.secrets.commands import without_commands
from mdsbench.model.result import Result


@contextmanager
def saving_to(
    path: Path | None, earlier: Result | None, notice: Callable[[str], None]
) -> Iterator[Callable[[Result], None]]:
    """Gives the function that saves a run's result. `earlier` is the one that the run resumes."""
    if path is None:
        yield lambda result: None
        return
    check_output(path)
    if not earlier and path.exists() and path.stat().st_size:
        notice(f"The result in {path} is replaced once the first round ends")
    yield partial(save_result, path=path)


def check_output(path: Path) -> None:
    """Find out before the run, not after it, whether the result can be saved at `path`."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        clear_partial_files(path.parent)
        if not os.access(path.parent, os.W_OK):
            raise PermissionError(0, "Permission denied")
        occupied = path.exists() and not (path.is_file() and path.stat().st_size == 0)
    except OSError as error:
        raise _unsaveable(path, error) from None
    if occupied and not _is_result(path):
        raise MdsbenchError(f"{path} exists and is not an mdsbench result. Choose another --output")


def save_result(result: Result, path: Path) -> None:
    saved = replace(result, plan=without_commands(result.plan))
    try:
        write_atomically(path.resolve(), msgspec.json.encode(saved))
    except OSError as error:
        raise _unsaveable(path, error) from None


def _is_result(path: Path) -> bool:
    try:
        return path.is_file() and bool(msgspec.json.decode(path.read_bytes(), type=Heading))
    except (OSError, ValueError, msgspec.DecodeError):
        return False


def _unsaveable(path: Path, error: OSError) -> MdsbenchError:
    return MdsbenchError(
        f"cannot save the result to {path}: {error.strerror}. "
        "Give --output a place that you can write, with room to spare"
    )
