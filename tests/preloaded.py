"""Runs `python -m MODULE` in a fork of a Python that has imported our libraries already.

Importing is most of what a short command costs. A fork is still a process of its own, with its own
streams, folder, environment, signals and exit status.
"""

import atexit
import ctypes
import functools
import gc
import importlib
import json
import os
import runpy
import select
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

# `cli.progress` is not among them, since it notes on import when its command began.
_LIBRARIES = """
    mdsbench.cli mdsbench.cli.compare mdsbench.cli.doctor mdsbench.cli.history mdsbench.cli.record
    mdsbench.cli.report mdsbench.cli.show mdsbench.cli.watch mdsbench.runner.checking
    mdsbench.runner.proof mdsbench.runner.run mdsbench.runner.search mdsbench.runner.survey
    mdsbench.report.html.page mdsbench.analysis.questions.advice mdsbench.analysis.questions.proof
    mdsbench.analysis.questions.survey mdsbench.analysis.questions.upgrade
    charset_normalizer pytest rich.progress scipy.special yaml
"""
_READ_AT_START = ("PYTHON", "LD_", "MALLOC_", "GLIBC_", "LANG", "LC_", "TZ")
_ROOM_BYTES = 50_000
_parents = {}


def preload():
    """From now on, commands are forks whenever the environment is like the present one."""
    on_first_use = functools.cache(functools.partial(_Parent, dict(os.environ)))
    _parents.setdefault(_read_at_start(os.environ), on_first_use)


def parent_for(environment):
    parent = _parents.get(_read_at_start(environment))
    return parent and parent()


def _read_at_start(environment):
    """These variables act only as a process starts, so a fork would not heed a change."""
    return frozenset(each for each in environment.items() if each[0].startswith(_READ_AT_START))


class _Parent:
    def __init__(self, environment):
        self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-m", __name__, str(theirs.fileno())],
                cwd=Path(__file__).parents[1],
                env={**environment, "ROOM_FOR_A_FORKS_VARIABLES": " " * _ROOM_BYTES},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,  # Its `sys.stdout` must be made for a pipe, as a fork's is.
                pass_fds=[theirs.fileno()],
            )
        atexit.register(self.close)

    def start(self, module, arguments, environment):
        request = json.dumps([module, arguments, environment, str(Path.cwd())])
        ours, theirs = zip(os.pipe(), os.pipe(), os.pipe(), strict=True)
        socket.send_fds(self._control, [request.encode()], theirs)
        for descriptor in theirs:
            os.close(descriptor)
        return Fork(*ours)

    def close(self):
        self._control.close()
        self._process.stdout.close()
        self._process.wait()


class Fork:
    """What tests use of a `subprocess.Popen` that has text pipes and no input."""

    def __init__(self, stdout, stderr, news):
        """`news` brings a line with the process's id, and later one with its exit status."""
        self.stdout, self.stderr = os.fdopen(stdout), os.fdopen(stderr)
        self._news = os.fdopen(news, "rb", buffering=0)
        self.pid, self.returncode = int(self._news.readline()), None

    def poll(self):
        with suppress(TimeoutError):
            return self.wait(0)

    def wait(self, timeout=None):
        if self.returncode is None:
            if not select.select([self._news], [], [], timeout)[0]:
                raise TimeoutError
            with self._news:
                self.returncode = int(self._news.readline())
        return self.returncode

    def communicate(self, timeout):
        threads = ThreadPoolExecutor()
        try:
            out, errors = threads.map(_all_of, [self.stdout, self.stderr], timeout=timeout)
        finally:
            threads.shutdown(wait=False)
        self.wait(timeout)
        return out, errors

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _all_of(pipe):
    with pipe:
        return pipe.read()


def _serve(control):
    """Returns in each fork, with the module that it is to run."""
    while True:
        request = None
        with suppress(KeyboardInterrupt):
            request, descriptors, _, _ = socket.recv_fds(control, 2 * _ROOM_BYTES, 3)
        if not request:
            os._exit(0)
        if not os.fork():
            control.close()
            *streams, news = descriptors
            _fork_and_tell(news, streams)
            return _become(streams, *json.loads(request))
        for descriptor in descriptors:
            os.close(descriptor)
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass


def _fork_and_tell(news, streams):
    """Only the child returns. Its parent stays to say how it ends."""
    if not (pid := os.fork()):
        os.close(news)
        return
    for descriptor in streams:
        os.close(descriptor)
    with suppress(BrokenPipeError):
        os.write(news, b"%d\n" % pid)
        os.write(news, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    os._exit(0)


def _become(streams, module, arguments, environment, folder):
    for number, descriptor in enumerate(streams, start=1):
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    _show_the_environment_in_proc()
    sys.path[0] = folder
    sys.argv[1:] = arguments
    return module


def _show_the_environment_in_proc():
    """`record` reads it there, and so do the tests that look for a command's processes."""
    start, end = map(int, Path("/proc/self/stat").read_text().rpartition(")")[2].split()[47:49])
    entries = b"\0".join(b"=".join(each) for each in os.environb.items())
    assert len(entries) < end - start
    ctypes.memmove(start, entries.ljust(end - start, b"\0"), end - start)


def _leave(status):
    """The last thing at exit. Taking the modules apart would copy all of the parent's memory."""
    if status:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(*status)


if __name__ == "__main__":
    status = []
    atexit.register(_leave, status)
    gc.disable()
    for name in _LIBRARIES.split():
        importlib.import_module(name)
    gc.freeze()
    gc.enable()
    try:
        module = _serve(socket.socket(fileno=int(sys.argv[1])))
        runpy.run_module(module, run_name="__main__", alter_sys=True)
    except SystemExit as stop:
        status.append(int(stop.code or 0))
