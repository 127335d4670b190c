"""The command line keeps the names and the exit statuses that its manual has shown."""

import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from tests.released.support import BRIEF, COMMAND, NAMES, call, document, flags_in, table

STATUSES = {
    "--version": 0,
    "show study.json": 0,
    "show study.json --format markdown": 0,
    "compare study.json study.json": 0,
    "compare slow.json fast.json": 0,
    "compare fast.json slow.json --threshold 99%": 0,
    "advise --from format-1.json --link 1gbit@40ms": 0,
    "report format-1.json --output page.html": 0,
    "history 0.2.0/nights": 0,
    "trees verify trees --engine builtin": 0,
    "tuning list": 0,
    "tuning show site.conf --format sysctl": 0,
    "tuning diff site.conf 10g": 0,
    "show failed.json": 1,
    "compare fast.json slow.json": 1,
    "compare fast.json failed.json": 1,
    "": 2,
    "no-such-command": 2,
    "run --no-such-flag": 2,
    "run no-such-plan": 2,
    "run --clients 0 --dry-run": 2,
    "run --workload raw --output site.toml": 2,
    "show absent.json": 2,
    "show site.toml": 2,
    "compare own-data.json study.json": 2,
    "advise --from study.json": 2,
    "trees verify absent --engine builtin": 2,
    "tuning show no-such-profile": 2,
}


def keys_in(value):
    if isinstance(value, dict):
        return {*value, *keys_in(list(value.values()))}
    return set().union(*map(keys_in, value)) if isinstance(value, list) else set()


@pytest.mark.parametrize(("command", "status"), STATUSES.items())
@pytest.mark.no_server
def test_exit_statuses(command, status):
    assert call(command)[0] == status


@pytest.mark.parametrize("command", NAMES["flags"])
@pytest.mark.no_server
def test_every_command_and_action_still_lists_its_flags(command):
    status, text = call(f"{command} --help")
    assert status == 0
    if "--help-all" in text:
        text += call(f"{command} --help-all")[1]
    assert set(NAMES["flags"][command].split()) - flags_in(text) == set()


@pytest.mark.parametrize("command", NAMES["columns"])
@pytest.mark.no_server
def test_the_csv_still_has_its_columns(command, monkeypatch):
    monkeypatch.chdir("0.2.0")
    assert set(NAMES["columns"][command].split()) - table(command)[0].keys() == set()


@pytest.mark.parametrize("command", NAMES["keys"])
@pytest.mark.no_server
def test_the_json_still_has_its_keys(command, monkeypatch):
    monkeypatch.chdir("0.2.0")
    assert set(NAMES["keys"][command].split()) - keys_in(document(command)) == set()


def test_doctor_exits_with_1_when_it_finds_a_fault():
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        port = not_listening.getsockname()[1]
        assert call(f"doctor --engine builtin --server 127.0.0.1:{port}")[0] == 1


def test_trees_verify_exits_with_1_when_it_finds_a_fault():
    Path("trees/mdsbench_001.datafile").write_bytes(b"damaged")
    assert call("trees verify trees --engine builtin")[0] == 1


def test_a_closed_standard_output_exits_with_141():
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing) as closed:
        done = subprocess.run([*COMMAND, "show", "format-1.json", "--format=csv"], stdout=closed)
    assert done.returncode == 141


def test_an_interrupted_run_exits_with_130():
    # The command interrupts its parent, so the signal surely arrives in the middle of the run.
    interrupt = f"--before-round=kill -{signal.SIGINT.value} $PPID"
    arguments = ["run", "--workload=raw", "--trees=trees", interrupt, *BRIEF.split()]
    assert subprocess.run([*COMMAND, *arguments], timeout=100).returncode == 130
