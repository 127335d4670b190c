"""Runs the command line as a user would.

Nothing in this folder may import a module of mdsbench other than `mdsbench.cli.main`, since users
were promised no other.
"""

import csv
import io
import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
import zlib
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from unittest import mock

from mdsbench.cli import main

COMMAND = [sys.executable, "-m", "mdsbench"]
BRIEF = "--engine=builtin --testbed=loopback --samples=100 --rounds=1 --duration=0.05"

NAMES = tomllib.loads(Path(__file__).with_name("names.toml").read_text())


def call(command):
    """Runs `mdsbench COMMAND` in this process, and returns its exit status and standard output."""
    # The command line would otherwise replace this process's signal handlers for good.
    with mock.patch("signal.signal"), redirect_stdout(io.StringIO()) as out:
        try:
            status = main(shlex.split(command))
        except SystemExit as stop:
            status = stop.code
    return status, out.getvalue()


def document(command):
    return json.loads(call(f"{command} --format json")[1])


def table(command):
    return list(csv.DictReader(io.StringIO(call(f"{command} --format csv")[1])))


def flags_in(help_text):
    return set(re.findall(r"--[\w-]+", help_text))


@contextmanager
def serving(trees):
    """Yields the address of `mdsbench serve`, which listens on a free port of loopback."""
    arguments = ["serve", "--engine=builtin", "--listen=127.0.0.1:0", f"--trees={trees}"]
    with subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"127\.0\.0\.1:\d+", server.stdout.readline())[0]
        finally:
            server.terminate()


def run_pytest(*arguments):
    """Runs a user's pytest in the current folder."""
    # A pytest that inherits xdist's variable turns its benchmarks off.
    environment = {k: v for k, v in os.environ.items() if k != "PYTEST_XDIST_WORKER"}
    return subprocess.run(
        [sys.executable, "-m", "pytest", "-pno:cacheprovider", "-pno:hypothesispytest", *arguments],
        env=environment,
        capture_output=True,
        text=True,
        timeout=200,
        check=False,
    )


def run_site_tests(*arguments):
    """Runs the user's tests in `test_site.py`, and one test of the shipped suite."""
    options = BRIEF.replace("--", "--mdsbench-").split()
    chosen = ["test_site.py", "--pyargs", "mdsbench.suite", "-k", "test_site or load"]
    return run_pytest("--rootdir=.", *chosen, *options, *arguments)


def journal_folder(state, sysctls):
    """Where 0.1.0 keeps the journal of a stand-in for /proc/sys, until the next boot."""
    boot = Path("/proc/sys/kernel/random/boot_id").read_text()[:8]
    return state / f"mdsbench-{boot}-stand-in-{zlib.crc32(os.fsencode(sysctls.resolve())):08x}"
