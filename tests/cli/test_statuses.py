"""What cannot run is refused at once, and a closed pipe loses nothing."""

import os
import subprocess
from pathlib import Path

import pytest

import mdsbench
from tests.support import COMMAND, cli, flags

RUN = ["run", *flags(testbed="loopback", workload="small", mode="thin", rounds=2)]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("--client-mdsplus /nope", "no such folder"),
        ("--server-mdsplus empty", "has no bin/mdsip"),
        ("--mdsplus-dir /nope", "has no python/MDSplus"),
        ("--archive empty --tree t --signals A --shots 1", "has no file such as"),
        ("--writers 1 --server 127.0.0.1:1", "--allow-writes"),
        ("--writers 1 --engine builtin", "read-only"),
        ("--writers 1 --scratch full", "holds files"),
        ("--workload raw --clients 33 --server 127.0.0.1:1", "--yes"),
        ("--workload raw --congestion nope", "nope"),
        ("--workload raw --transport udt --engine builtin", "UDT needs real MDSplus"),
        ("--workload raw --trees empty", "empty"),
        ("--output full/notes", "is not an mdsbench result"),
        ("--output full/notes/x.json", "cannot save the result"),
    ],
)
def test_a_dry_run_refuses_what_a_run_refuses(options, reason):
    for name in ("empty", "full"):
        Path(name).mkdir()
    Path("full/notes").write_text("precious")
    before = set(Path().rglob("*"))
    dry = cli("run", "--dry-run", *options.split())
    assert set(Path().rglob("*")) == before
    for done in (dry, cli("run", *options.split())):
        assert (done.returncode, reason in done.stderr) == (2, True), done.stderr


def unread(*arguments, redirection):
    """Runs a command whose standard output is a pipe that nobody reads."""
    reader, writer = os.pipe()
    os.close(reader)
    shell = ["sh", "-c", f'exec "$@" {redirection}', "-", *COMMAND, *arguments]
    done = subprocess.run(shell, stdout=writer, stderr=subprocess.PIPE, text=True, timeout=100)
    os.close(writer)
    assert "Traceback" not in done.stderr and "Exception" not in done.stderr
    return done.returncode


@pytest.mark.parametrize(
    ("redirection", "status"),
    [("", 141), ("2>&1", 141), (">&-", 141), ("<&- >&- 2>&-", 141), ("2>&1 >out", 0)],
)
def test_a_closed_pipe_is_no_verdict_and_loses_nothing(redirection, status):
    assert unread(*RUN, "--output=a.json", redirection=redirection) == status
    assert mdsbench.load_result("a.json").finished
    assert unread("show", "absent.json", redirection=redirection) == 2
    if redirection in ("", ">&-"):
        for command in ("compare a.json a.json", "show a.json --format csv", "--help"):
            assert unread(*command.split(), redirection=redirection) == status


def test_notices_do_not_stray_into_the_output_when_standard_error_is_closed():
    assert unread(*RUN, "--format=csv", "--before-round=echo x", redirection=">out 2>&-") == 0
    assert len(Path("out").read_text().splitlines()) == 2
