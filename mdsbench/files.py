"""Reading the files that users bring or that we ship, and writing ours safely."""

import codecs
import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mdsbench.errors import MdsbenchError

_PARTIAL = ".mdsbench-partial"


def shipped(folder: str) -> Path:
    """A data folder: inside the package once installed, beside it in a checkout."""
    package = Path(__file__).parent
    installed = package / "data" / folder
    return installed if installed.is_dir() else package.parent / folder


def read_text(path: Path, limit: int = 1_000_000) -> str:
    """The text of a file, however an editor or a spreadsheet encoded it."""
    try:
        with path.open("rb") as file:
            raw = file.read(limit + 1)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise MdsbenchError(f"cannot read {path}: {cause}. Check the path") from None
    if len(raw) > limit:
        raise MdsbenchError(
            f"{path} is over the limit of {limit // 10**6} MB. Is it the right file?"
        )
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = raw.decode("utf-16", errors="replace")
    else:
        try:
            text = raw.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = raw.decode("cp1252", errors="replace")
    if "\0" in text:
        raise MdsbenchError(f"{path} is not a text file. Save it as UTF-8 text")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` whole, or leave it as it was."""
    partial = path.with_name(f".{os.urandom(6).hex()}{_PARTIAL}")
    try:
        with partial.open("xb") as file:
            with suppress(OSError):  # some network file systems have no locks
                fcntl.flock(file, fcntl.LOCK_EX)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def clear_partial_files(folder: Path) -> None:
    """Remove what killed writers left. A live writer holds its file's lock."""
    for partial in folder.glob(f".*{_PARTIAL}"):
        with suppress(OSError), partial.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            partial.unlink()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Wait until no other mdsbench is working in `folder`."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
