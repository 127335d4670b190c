"""The preloaded library. It is compiled on first use, so that it suits this host's C library."""

import ctypes
import functools
import hashlib
import os
import platform
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mdsbench.errors import MdsbenchError
from mdsbench.files import cache_folder

_SOURCES = sorted(Path(__file__).parent.glob("*.[ch]"))
_FOR_STREAMS = ("follow.c", "keep.c", "withhold.c", "inflate.c", "capture/streams.c")
_FLAGS = ["-std=gnu99", "-O2", "-shared", "-fPIC", "-fvisibility=hidden"]
# Linking to glibc would tie each symbol to this host's version, and an older host would then refuse
# to start any worker. Every program has glibc loaded already, but before 2.34 not always libdl.
_FOR_ANY_GLIBC = ["-nostdlib", "-Wl,--no-as-needed", "-l:libdl.so.2", "-lgcc"]


@functools.cache
def stream_library() -> ctypes.CDLL:
    """The part that follows a stream, for captures. It wraps no call."""
    with preloadable_library([Path(__file__).parent / each for each in _FOR_STREAMS]) as library:
        return ctypes.CDLL(str(library))


@contextmanager
def preloadable_library(sources: list[Path] = _SOURCES) -> Iterator[Path]:
    """The library in the cache, or in a temporary folder if the cache cannot serve."""
    texts = (each.read_bytes() for each in [*_SOURCES, *sources])
    digest = hashlib.sha256(b"".join(texts)).hexdigest()[:12]
    # Hosts of several kinds may share one home folder.
    name = f"record-{platform.machine()}-{''.join(platform.libc_ver())}-{digest}.so"
    try:
        cached = _built(cache_folder().absolute() / name, sources)
    except (OSError, MdsbenchError):
        cached = None
    if cached:
        yield cached
        return
    with tempfile.TemporaryDirectory(prefix="mdsbench-") as folder:
        try:
            library = _built(Path(folder, name), sources)
        except OSError as error:
            raise MdsbenchError(
                f"cannot build or load the recording library: {error}. Set XDG_CACHE_HOME to a "
                "folder that you can write, and from which programs may run"
            ) from None
        yield library


def _built(library: Path, sources: list[Path]) -> Path:
    if re.search(r"[\s:$]", str(library)):
        raise OSError(f"LD_PRELOAD cannot hold the path {library}")
    with suppress(OSError):
        ctypes.CDLL(str(library))
        return library
    library.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=library.parent) as folder:
        fresh = Path(folder, library.name)
        _compile(fresh, [each for each in sources if each.suffix == ".c"])
        fresh.replace(library)
    ctypes.CDLL(str(library))  # If it cannot load, every process of the program would complain.
    return library


def _compile(target: Path, sources: list[Path]) -> None:
    compilers = [shlex.split(os.environ.get("CC", "")), ["cc"], ["gcc"], ["clang"]]
    compiler = next((each for each in compilers if each and shutil.which(each[0])), None)
    if compiler is None:
        raise MdsbenchError(
            "`mdsbench record` needs a C compiler on its first use, and found none. Install gcc "
            "and the C library's headers (libc6-dev or glibc-devel), or name a compiler in CC"
        )
    libraries = _FOR_ANY_GLIBC if platform.libc_ver()[0] == "glibc" else ["-ldl"]
    done = subprocess.run(
        [*compiler, *_FLAGS, *sources, *libraries, "-o", target],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        said = next((line for line in done.stderr.splitlines() if "error" in line), done.stderr)
        reason = said.strip()[:300] or "it gave no reason"
        raise MdsbenchError(
            f"{compiler[0]} could not compile the recording library: {reason}. "
            "It needs a working C compiler, and the C library's headers (libc6-dev or glibc-devel)"
        )
