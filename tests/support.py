"""Helpers that several test files share."""

import csv
import functools
import io
import os
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager, suppress

import psutil

import mdsbench
from mdsbench.engines.builtin import BuiltinEngine
from mdsbench.testbeds.base import Context
from mdsbench.testbeds.lab.lab import Lab, NoLabError
from tests.preloaded import parent_for

COMMAND = [sys.executable, "-m", "mdsbench"]
SAMPLES = 50_000
BRIEF = {"samples": SAMPLES, "rounds": 1, "duration": 0.05}


@functools.cache
def lab_problem():
    try:
        Lab(Context(mdsbench.load_plan(workload="raw"), BuiltinEngine(), print)).close()
    except NoLabError as error:
        return str(error)
    return None


def measure(plan=None, **options):
    """A brief run through the public interface, on the builtin engine unless told otherwise."""
    loaded = mdsbench.load_plan(plan, **{"engine": "builtin", **BRIEF, **options})
    return mdsbench.summarize(mdsbench.run(loaded))


def flags(**options):
    options = {"engine": "builtin", **BRIEF, **options}
    return [
        f"--{key.replace('_', '-')}={value}" for key, value in options.items() if value is not None
    ]


def start(module, *arguments, prefix=(), **variables):
    """Starts `python -m MODULE`. It is a fork, unless a prefix or variable needs a new Python."""
    arguments, environment = list(map(str, arguments)), os.environ | variables
    if not prefix and (parent := parent_for(environment)):
        return parent.start(module, arguments, environment)
    return subprocess.Popen(
        [*prefix, sys.executable, "-m", module, *arguments],
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def python_m(*command, **keywords):
    process = start(*command, **keywords)
    try:
        out, errors = process.communicate(timeout=200)
    finally:
        process.kill()
    return subprocess.CompletedProcess(command, process.returncode, out, errors)


def cli(*arguments, **keywords):
    done = python_m("mdsbench", *arguments, **{"COLUMNS": "80"} | keywords)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def words(text):
    """With line breaks and padding taken out, for text that a table may have wrapped."""
    return " ".join(text.split())


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


class Background:
    """A running command. Whatever it starts inherits a mark, by which it can be found."""

    def __init__(self, arguments, prefix=(), **environment):
        self.mark = uuid.uuid4().hex
        self.process = start(
            "mdsbench", *arguments, prefix=prefix, TEST_MARK=self.mark, **environment
        )

    def processes(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("TEST_MARK") == self.mark:
                    found.append(process)
        return found

    def finish(self):
        out, errors = self.process.communicate(timeout=100)
        assert "Traceback" not in errors, errors
        return self.process.returncode, out, errors


@contextmanager
def background(*arguments, **keywords):
    running = Background(arguments, **keywords)
    try:
        yield running
    finally:
        for process in running.processes():
            with suppress(psutil.Error):
                process.kill()
        running.process.kill()  # It may be too young to show its mark.
        running.process.wait()
