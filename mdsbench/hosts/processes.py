"""Child processes that cannot outlive their parent."""

import ctypes
import gc
import os
import resource
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from mdsbench.errors import explaining_process_limit

_libc = ctypes.CDLL(None, use_errno=True)
_PR_SET_PDEATHSIG = 1


def libc_call(name: str, *arguments: Any) -> None:
    """Make a system call that Python 3.11 does not wrap."""
    if getattr(_libc, name)(*arguments) != 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{name}: {os.strerror(code)}")


def die_with_parent() -> None:
    """Have the kernel kill this process when its parent ends, even after an exec."""
    libc_call("prctl", _PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))


def fork(work: Callable[..., object], *arguments: object) -> int:
    """Run `work` in a child that dies with us, and return its process id."""
    parent = os.getpid()
    with explaining_process_limit():
        pid = os.fork()
    if pid:
        return pid
    status = 1
    try:
        die_with_parent()
        if os.getppid() == parent:
            work(*arguments)
            status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def end(pid: int) -> int:
    """Kill a child unless it has ended already, and return its exit code."""
    os.kill(pid, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


@contextmanager
def importing() -> Iterator[None]:
    """Imports leave no garbage that is worth searching for, then or later."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def allow_most_descriptors() -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def prepare_for_many_threads() -> None:
    threading.stack_size(1 << 20)
    # Every thread that waits for the GIL wakes once in each interval. At the usual 5 ms, a thousand
    # of them leave no CPU for the one that holds it. Ours all give it up at their next socket call.
    sys.setswitchinterval(1)


def describe_exit(code: int) -> str:
    if code >= 0:
        return f"exited with status {code}"
    return f"was killed by signal {-code} ({signal.strsignal(-code)})"


def cpu_seconds(pid: int) -> float:
    """A live process's CPU time. Its clock counts nanoseconds, where /proc counts 10 ms ticks."""
    clock = ctypes.c_int()
    if _libc.clock_getcpuclockid(pid, ctypes.byref(clock)) != 0:
        raise ProcessLookupError(pid)
    return time.clock_gettime(clock.value)
