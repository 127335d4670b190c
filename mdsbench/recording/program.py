"""Running a program under the preloaded library, as its shell would have run it."""

import errno
import itertools
import os
import secrets
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial
from pathlib import Path

from mdsbench.errors import MdsbenchError, printable
from mdsbench.files import RECORDING_SIGNATURE, Output
from mdsbench.inputs.secrets.commands import masked_command_line
from mdsbench.model import __version__
from mdsbench.recording.children import Children
from mdsbench.recording.events import Happened, Heading, pack_event, pack_heading
from mdsbench.recording.library import preloadable_library
from mdsbench.recording.passwords import remove_passwords

_PASSED_ON = {
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGALRM,
}


class NotStartedError(MdsbenchError):
    """The program could not be started. `status` is what a shell ends with in that case."""

    def __init__(self, program: str, error: OSError) -> None:
        name = printable(masked_command_line([program])[0])
        cause, remedy = error.strerror, "Check its name"
        if os.access(program, os.R_OK):
            if error.errno == errno.ENOENT and "/" not in program:
                cause = "it is not on the PATH"
            remedy = f"If it is a script, name its interpreter first, as in `python {name}`"
        super().__init__(f"cannot run {name}: {cause}. {remedy}")
        self.status = 127 if error.errno == errno.ENOENT else 126


def check_program(name: str) -> None:
    if not shutil.which(name):
        code = errno.EACCES if "/" in name and Path(name).exists() else errno.ENOENT
        raise NotStartedError(name, OSError(code, os.strerror(code)))


@contextmanager
def recording_to(path: Path, is_drafted: bool = False) -> Iterator[Path]:
    """Gives the file to record in: `path`, or a draft beside it if that would lose a recording."""
    output = _output(path)
    with output.claimed():
        if output.is_vacant and not is_drafted:
            yield path
            return
        # A draft that is there already may be all that a killed `record` left of its program.
        names = (Path(f"{output.target}.new{number or ''}") for number in itertools.count())
        draft = next(each for each in names if not os.path.lexists(each))
        with _output(draft).claimed():
            try:
                yield draft
            finally:
                with suppress(MdsbenchError):  # It is gone, if it has been kept.
                    if not has_request(draft):
                        draft.unlink()


def keep(draft: Path, path: Path) -> None:
    """Lets the draft replace the earlier recording, or raises."""
    if not has_request(draft):
        raise MdsbenchError("the program made no request")
    _output(path).take(draft)


def has_request(path: Path) -> bool:
    """Whether the program asked anything of a server, beyond trying to log in."""
    # These import numpy, whose threads would take the signals of a program that is yet to run.
    from mdsbench.model.recording import RequestKind
    from mdsbench.recording.loading import scanning

    with scanning(path) as (_, traffic):
        return any(
            each.kind not in (RequestKind.CONNECT, RequestKind.DISCONNECT) for _, each in traffic
        )


def record(command: list[str], path: Path) -> int:
    """Runs the program to its end. Returns its exit status, which is negative for a signal."""
    with preloadable_library() as library:
        descriptor = _create(path, command)
        try:
            environment = _environment(library, path.resolve())
            children = Children(library, environment[b"MDSBENCH_RECORDING_KEY"])
            status = _run(command, environment, children)
            with suppress(OSError):  # On a full disk, the recording says that it is unfinished.
                ended_ns, body = time.monotonic_ns(), status.to_bytes(4, "little", signed=True)
                os.write(descriptor, pack_event(Happened.ENDED, ended_ns, body))
                for sign, name, seconds in children.signs():
                    body, lasted_ns = bytes([sign]) + name, round(seconds * 1e9)
                    os.write(descriptor, pack_event(Happened.SIGN, ended_ns, body, 0, lasted_ns))
        finally:
            os.close(descriptor)
    with suppress(OSError, ValueError, MdsbenchError):  # The program may have removed the file.
        remove_passwords(path)
    return status


def _output(path: Path) -> Output:
    return Output(path, "a recording", "save the recording", RECORDING_SIGNATURE)


def create(path: Path, content: bytes) -> None:
    """The file is always new, so that nobody else has it open, and private unless it had a mode."""
    output = _output(path)
    with output.explaining():
        os.close(os.open(output.target, os.O_WRONLY | os.O_CREAT, 0o600))
        output.write(content)


def _create(path: Path, command: list[str]) -> int:
    output = _output(path)
    words = masked_command_line([os.fsencode(each).decode(errors="replace") for each in command])
    started = datetime.now().astimezone().isoformat(timespec="seconds")
    heading = Heading(words, started, socket.gethostname(), __version__, time.monotonic_ns())
    create(path, pack_heading(heading))
    with output.explaining():
        return os.open(output.target, os.O_WRONLY | os.O_APPEND)


def _environment(library: Path, path: Path) -> dict[bytes, bytes]:
    """Python and mdsbench have both added to ours, so this starts from what we were given."""
    try:
        entries = Path("/proc/self/environ").read_bytes().split(b"\0")
        given = {
            name: value for name, _, value in (each.partition(b"=") for each in entries) if name
        }
    except OSError:
        given = dict(os.environb)

    def before(ours: bytes, name: bytes) -> bytes:
        return b":".join(filter(None, [ours, given.get(name)]))

    return given | {
        b"LD_PRELOAD": before(bytes(library), b"LD_PRELOAD"),
        # A program that was built with AddressSanitizer would otherwise refuse to start.
        b"ASAN_OPTIONS": before(b"verify_asan_link_order=0", b"ASAN_OPTIONS"),
        b"MDSBENCH_RECORDING": bytes(path),
        b"MDSBENCH_RECORDING_KEY": secrets.token_hex(8).encode(),
        b"MDSBENCH_RECORDING_CLOCK": _clock(),
    }


def _clock() -> bytes:
    """What tells this monotonic clock from those of other hosts and containers."""
    text = b""
    with suppress(OSError):  # Older kernels have no time namespaces.
        text += Path("/proc/sys/kernel/random/boot_id").read_bytes()
        text += Path("/proc/self/timens_offsets").read_bytes()
    return b"".join(text.split())


def _run(command: list[str], environment: dict[bytes, bytes], children: Children) -> int:
    awaited = {*_PASSED_ON, signal.SIGCHLD}
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If it were ignored, the status would be lost.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)

    def start(words: list[str]) -> subprocess.Popen[bytes]:
        unblock = partial(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        return subprocess.Popen(words, env=environment, close_fds=False, preexec_fn=unblock)

    try:
        try:
            program = start(command)
        except OSError as error:
            if error.errno != errno.ENOEXEC:
                raise NotStartedError(command[0], error) from None
            program = start(["/bin/sh", shutil.which(command[0]) or command[0], *command[1:]])
        children.watch()  # Its thread starts here, so that it too has these signals blocked.
        while (status := program.poll()) is None:
            came = signal.sigwaitinfo(awaited)
            # A key such as Ctrl-C has the terminal signal the program itself, as well as us.
            is_from_a_key = came.si_code > 0 and came.si_signo != signal.SIGHUP
            if came.si_signo != signal.SIGCHLD and not is_from_a_key and came.si_pid != program.pid:
                with suppress(PermissionError):
                    program.send_signal(came.si_signo)
        while signal.sigtimedwait(awaited, 0):  # These were meant for the program too.
            pass
    finally:
        children.stop_watching()
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    return status
