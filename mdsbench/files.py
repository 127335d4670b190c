"""Reading the files that users bring or that we ship, and writing ours safely."""

import fcntl
import hashlib
import math
import os
import re
import shlex
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from mdsbench.errors import MdsbenchError

RECORDING_SIGNATURE = b"mdsbench recording "
_CAPTURE_SIGNATURES = tuple(
    map(bytes.fromhex, ["a1b2c3d4", "d4c3b2a1", "a1b23c4d", "4d3cb2a1", "0a0d0d0a"])
)
"""Those of pcap, in both byte orders and both units of time, and that of pcapng."""
_PARTIAL = ".mdsbench-partial"
_CHUNK_BYTES = 1 << 20
_FIRST_BYTES = 4096
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def shipped(folder: str) -> Path:
    """A data folder: inside the package once installed, beside it in a checkout."""
    package = Path(__file__).parent
    installed = package / "data" / folder
    return installed if installed.is_dir() else package.parent / folder


def cache_folder() -> Path:
    try:
        return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "mdsbench")
    except RuntimeError:
        raise MdsbenchError(
            "this user has no home folder for mdsbench's cache. Set XDG_CACHE_HOME"
        ) from None


def read_bytes(path: Path, limit: int = 1_000_000) -> bytes:
    """The content of a file or a pipe, which may hold at most `limit` bytes.

    Recordings are streamed, so one that arrives here was given in place of another file.
    """
    content = bytearray()
    try:
        with path.open("rb") as file:
            # One read of `limit` bytes would reserve that much memory, however small the file.
            while len(content) <= limit and (chunk := file.read(_CHUNK_BYTES)):
                content += chunk
                refuse_a_capture(content, str(path))
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise MdsbenchError(f"cannot read {path}: {cause}. Check the path") from None
    if content.startswith(RECORDING_SIGNATURE):
        raise MdsbenchError(f"{path} is a recording. Give it to `show`, `report` or --replay")
    if len(content) > limit:
        raise MdsbenchError(
            f"{path} is over the limit of {limit // 10**6} MB. Is it the right file?"
        )
    return bytes(content)


def refuse_a_capture(start: bytes | bytearray, name: str) -> None:
    if start.startswith(_CAPTURE_SIGNATURES):
        raise MdsbenchError(
            f"{name} is a capture of packets. Make a recording of it first, with "
            f"`mdsbench record --capture {shlex.quote(name)}`"
        )


def read_text(path: Path, limit: int = 1_000_000) -> str:
    """The text of a user's file, with every line ending as a newline."""
    from charset_normalizer import from_bytes  # Imported here, since few commands need it.

    # The library would rate encodings by how much the text looks like prose, which numbers and TDI
    # do not. With that switched off, it takes the first of ours in which every byte is valid.
    match = from_bytes(
        read_bytes(path, limit), steps=1, chunk_size=1, threshold=math.inf, cp_isolation=_ENCODINGS
    ).best()
    if match is None:
        raise MdsbenchError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8 text"
        )
    return str(match).replace("\r\n", "\n").replace("\r", "\n")


@dataclass(frozen=True)
class Output:
    """A file that we write where the user points. It replaces only a file of its own kind."""

    path: Path
    kind: str
    """What the user calls it, such as "an mdsbench result"."""
    action: str
    """What a failure keeps us from, such as "save the result"."""
    signature: bytes
    """A regular expression for how such a file starts."""

    @property
    def target(self) -> Path:
        """The file itself, however it was spelled. A link to it stays a link."""
        return Path(os.path.realpath(self.path))

    @property
    def is_vacant(self) -> bool:
        """Whether there is nothing to lose: no file, or the empty one that mktemp leaves."""
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return True
        return stat.S_ISREG(status.st_mode) and not status.st_size

    def check(self) -> None:
        """Raises if `claimed` would, and changes nothing."""
        with self.explaining():
            self._check_replaceable()
            folder = next(each for each in self.target.parents if each.exists())
            if not os.access(folder, os.W_OK | os.X_OK, effective_ids=True):
                raise PermissionError(0, "Permission denied")
            if is_locked(_lock_of(self.target)):
                raise _busy(self.path)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keeps every other command from writing the file meanwhile."""
        self.check()
        with ExitStack() as claim:
            with self.explaining():
                claim.enter_context(sole_writer(self.target))
                clear_partial_files(self.target.parent)
            yield

    def write(self, content: bytes) -> None:
        with self.explaining():
            self._check_replaceable()
            write_atomically(self.target, content)

    def take(self, draft: Path) -> None:
        """Puts a finished file of the same folder in this one's place."""
        with self.explaining(), draft.open("rb") as file:
            self._check_replaceable()
            _copy_access(self.target, file.fileno())
            draft.replace(self.target)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise MdsbenchError(
                f"cannot {self.action} to {self.path}: {error.strerror}. "
                "Give --output a place that you can write, with room to spare"
            ) from None

    def _check_replaceable(self) -> None:
        if not (self.is_vacant or self._is_of_our_kind()):
            raise MdsbenchError(
                f"{self.path} exists and is not {self.kind}. Choose another --output"
            )
        # Root may write any file, so it is the mode that shows what the owner wants.
        if self.path.exists() and not (
            self.path.stat().st_mode & stat.S_IWUSR
            and os.access(self.path, os.W_OK, effective_ids=True)
        ):
            raise MdsbenchError(
                f"{self.path} is read-only. Choose another --output, or make it writable"
            )

    def _is_of_our_kind(self) -> bool:
        if not self.path.is_file():
            return False
        with self.path.open("rb") as file:
            return bool(re.match(self.signature, file.read(_FIRST_BYTES)))


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """Refuses at once if another command is writing `path`. A killed one holds no lock.

    The lock is a file beside it, since `path` may not exist yet, and is replaced as it is written.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = _lock_of(path)
    while True:
        with os.fdopen(os.open(lock, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666), "rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise _busy(path) from None
            except OSError:  # Some network file systems have no locks.
                pass
            if not _leads_to(lock, file.fileno()):  # Its last holder has just removed it.
                continue
            with suppress(OSError):  # If we are killed, the next command may be another user's.
                os.fchmod(file.fileno(), 0o666)
            try:
                yield
            finally:
                with suppress(OSError):
                    lock.unlink()
            return


def is_locked(path: Path) -> bool:
    """Whether a live process holds the file's lock."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _leads_to(path: Path, descriptor: int) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(descriptor))
    except FileNotFoundError:
        return False


def _lock_of(path: Path) -> Path:
    digest = hashlib.sha256(os.fsencode(path.name)).hexdigest()  # The name may have no room left.
    return path.with_name(f".{digest[:16]}.mdsbench-lock")


def _busy(path: Path) -> MdsbenchError:
    return MdsbenchError(
        f"another mdsbench command is writing {path}. Wait for it, or choose another --output"
    )


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` whole, or leave it as it was. It keeps its mode."""
    partial = path.with_name(f".{os.urandom(6).hex()}{_PARTIAL}")
    try:
        with partial.open("xb") as file:
            with suppress(OSError):  # some network file systems have no locks
                fcntl.flock(file, fcntl.LOCK_EX)
            _copy_access(path, file.fileno())
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _copy_access(old: Path, descriptor: int) -> None:
    """Gives the open file the mode of the one that it replaces, and its owners where we may."""
    if not old.exists():
        return
    status = old.stat()
    for owners in ((-1, status.st_gid), (status.st_uid, -1)):
        with suppress(OSError):
            os.fchown(descriptor, *owners)
    with suppress(PermissionError):  # Some file systems have one mode for every file.
        os.fchmod(descriptor, stat.S_IMODE(status.st_mode))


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
