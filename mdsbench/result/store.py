"""Result files: one JSON document, replaced whole after every round."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec

from mdsbench.errors import MdsbenchError
from mdsbench.files import clear_partial_files, read_text, write_atomically
from mdsbench.result.model import FORMAT, Result

_LARGEST_BYTES = 1_000_000_000
_SIGNS_OF_DAMAGE = (
    ArithmeticError,
    AttributeError,
    LookupError,
    TypeError,
    ValueError,
    StopIteration,
)


@dataclass
class _Heading:
    format: int
    mdsbench: str


def load_result(path: str | os.PathLike[str]) -> Result:
    """Open a result that this or any earlier mdsbench saved."""
    text = read_text(Path(path), _LARGEST_BYTES)
    try:
        heading = msgspec.json.decode(text, type=_Heading)
        if heading.format > FORMAT:
            raise MdsbenchError(
                f"{path} is in format {heading.format}, from mdsbench {heading.mdsbench}; "
                f"this one reads up to format {FORMAT}. Upgrade mdsbench"
            )
        return msgspec.json.decode(text, type=Result)
    except (msgspec.DecodeError, RecursionError) as error:
        raise MdsbenchError(
            f"{path} is not a whole mdsbench result ({error}). "
            "Give the file that `mdsbench run` saved, or copy it again"
        ) from None


@contextmanager
def suspecting_damage(*paths: Path) -> Iterator[None]:
    """A result can be well formed and still make no sense, as with a window of no length."""
    try:
        yield
    except _SIGNS_OF_DAMAGE as error:
        raise MdsbenchError(
            f"{' or '.join(map(str, paths))} holds figures that do not add up ({error!r}). "
            "If it was edited, use the original; if not, please report this"
        ) from None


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
    try:
        write_atomically(path.resolve(), msgspec.json.encode(result))
    except OSError as error:
        raise _unsaveable(path, error) from None


def _is_result(path: Path) -> bool:
    try:
        return path.is_file() and bool(msgspec.json.decode(path.read_bytes(), type=_Heading))
    except (OSError, ValueError, msgspec.DecodeError):
        return False


def _unsaveable(path: Path, error: OSError) -> MdsbenchError:
    return MdsbenchError(
        f"cannot save the result to {path}: {error.strerror}. "
        "Give --output a place that you can write, with room to spare"
    )
