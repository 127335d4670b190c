"""`watch` beside real processes and sockets."""

import ast
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from mdsbench.hosts import on_server
from mdsbench.hosts.on_server.server_processes import Finder, Process
from mdsbench.hosts.on_server.watching import looks
from tests.support import background, cli, rows_of, words
from tests.watch.staged import SPINNER, Users

LOCAL = ("--server-host", "mds1", "--launcher", "env HOST={host}")
LARGE = '"' + "x" * 30_000 + '"'


@pytest.fixture
def users(tmp_path):
    (tmp_path / "access").touch()
    command = [sys.executable, Path(__file__).with_name("staged.py"), tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as site:
        try:
            with closing(Users(int(site.stdout.readline()))) as users:
                users.flags = ("--port", users.port, "--log", tmp_path / "access")
                users.site = site.pid
                yield users
        finally:
            os.killpg(site.pid, signal.SIGKILL)


def answer_of(running, after_s=3):
    time.sleep(after_s)
    running.process.send_signal(signal.SIGINT)
    status, out, _ = running.finish()
    assert status == 0
    return json.loads(out)


@pytest.mark.parametrize("where", [(), LOCAL], ids=["here", "from a desk"])
def test_each_user_is_counted_exactly_and_only_bad_habits_are_named(users, where, tmp_path):
    early = users.log_in("early")
    users.bytes.clear(), users.logins.clear()
    saved = tmp_path / "watch.json"
    with background(
        "watch", *where, *users.flags, "--format", "json", "--output", saved
    ) as running:
        assert "Watching" in running.process.stderr.readline()
        users.log_in(SPINNER)
        for _ in range(6):
            users.log_in("leaker")
        for _ in range(60):
            users.leave(users.log_in("storm"))
            users.ask(early, LARGE)
            time.sleep(0.05)
        answer = answer_of(running, 6)
    clients = {each["user"]: each for each in answer["clients"]}
    assert clients.keys() == {"early", SPINNER, "leaker", "storm"}
    held = Counter(user for user, _ in users.open)
    for user, client in clients.items():
        assert (client["connections"], client["logins"]) == (held[user], users.logins[user])
        assert client["mb_s"] * answer["seconds"] * 1e6 == pytest.approx(
            users.bytes[user], rel=0.03
        )
    assert clients["early"]["trees"] == ["tok 1001"]
    found = {(each["code"], each["user"]) for each in answer["findings"]}
    assert found == {("spinning", SPINNER), ("idle", "leaker"), ("login-storm", "storm")}
    assert json.loads(cli("show", saved, "--format", "json").stdout) == answer


def test_users_of_one_host_are_told_apart_with_no_right_to_see_their_files(users, monkeypatch):
    monkeypatch.setattr(Process, "read_files", lambda self: None)
    # The servers of the tests that run beside this one would then seem to be ours.
    monkeypatch.setattr(Finder, "_serves", lambda self, process: process.parent == users.site)
    sessions = {user: users.log_in(user) for user in ("ann", "bob", "idle")}
    users.bytes.clear()
    moved = Counter()
    with closing(looks([users.port], [str(users.flags[-1])], None)) as watching:
        for user in [None, *["ann"] * 4, *["bob"] * 4, None]:
            if user:
                users.ask(sessions[user], LARGE)
            for client in next(watching)["clients"]:
                moved[client["user"]] += client.get("bytes", 0)
    assert +moved == users.bytes


@pytest.mark.parametrize("how", ["renamed", "emptied"])
def test_a_rotated_log_is_followed(users, how):
    log = users.flags[-1]
    users.log_in("before" * 10)
    with background("watch", *users.flags, "--format", "json") as running:
        running.process.stderr.readline()
        log.rename(log.with_suffix(".1")) if how == "renamed" else os.truncate(log, 0)
        users.log_in("after")
        answer = answer_of(running, 6)
    logins = {each["user"]: each["logins"] for each in answer["clients"] if each["connections"]}
    assert logins == {"before" * 10: 0, "after": 1}


def test_a_wrong_log_or_port_gives_no_false_calm(users, tmp_path):
    users.log_in("ann")
    (tmp_path / "errors").touch()
    wrong_log = cli("watch", "--port", users.port, "--log", tmp_path / "errors", "--duration", 2)
    assert "lacks the login of 1 connection" in words(wrong_log.stdout)
    with socket.create_server(("127.0.0.1", 0)) as other:
        flags = ("--port", other.getsockname()[1], *users.flags[2:], "--duration", 2)
        said = words(cli("watch", *flags).stdout)
    assert "1 connection on other ports" in said and "stands out" not in said


def test_a_watch_that_is_cut_off_is_kept_and_says_so(users, tmp_path):
    saved = tmp_path / "watch.json"
    with background("watch", *LOCAL, *users.flags, "--output", saved) as running:
        running.process.stderr.readline()
        (remote,) = (each for each in running.processes() if each.pid != running.process.pid)
        remote.kill()
        status, _, errors = running.finish()
    assert status == 2 and "mds1 stopped answering" in errors
    assert "ended early" in words(cli("show", saved).stdout)


def test_a_claimed_name_stays_text(users):
    name = "=1+[bold]\x1b[2J<b>"
    users.log_in(name)
    screen = cli("watch", *users.flags, "--duration", 1).stdout
    assert "[bold]" in screen and "\x1b" not in screen
    (row,) = rows_of(cli("watch", *users.flags, "--duration", 1, "--format", "csv").stdout)
    assert row["user"].startswith("'=1+")


def test_it_finds_our_own_server_and_connects_to_nothing(engine):
    serve = ("serve", "--listen", "127.0.0.1:0", "--samples", 1000, "--engine", engine)
    with background(*serve, prefix=["env"]) as server:  # A fork has another command line.
        port = int(re.search(r"127.0.0.1:(\d+)", server.process.stdout.readline())[1])
        found = json.loads(cli("watch", "--duration", 1, "--format", "json").stdout)
        ports = {each["number"]: each["peak"] for each in found["server"]["ports"]}
        assert ports[port] == 0
        with (
            background("watch", "--port", port, "--format", "json") as running,
            closing(Users(port)) as users,
        ):
            running.process.stderr.readline()
            users.ask(users.log_in("ann"), LARGE)
            answer = answer_of(running)
    assert sum(each["connections"] for each in answer["clients"]) == 1
    moved = sum(each["mb_s"] for each in answer["clients"]) * answer["seconds"] * 1e6
    assert moved == pytest.approx(users.bytes["ann"], rel=0.01)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--port", "1"], "nothing listens on port 1"),
        (["--log", "absent"], "absent is no file that this user can read"),
        (["--server-host", "mds1", "--launcher", "false {host}"], "cannot look at mds1"),
        (["access", "--duration", "1"], "are for a live server"),
    ],
)
def test_bad_input_names_its_cause(flags, said):
    done = cli("watch", *flags)
    assert done.returncode == 2
    assert said in words(done.stderr)


@pytest.mark.no_server
@pytest.mark.parametrize(
    "file", sorted(Path(on_server.__file__).parent.glob("*.py")), ids=lambda file: file.stem
)
def test_what_is_sent_to_a_server_needs_only_python_3_6(file):
    tree = ast.parse(file.read_text(), feature_version=(3, 6))
    modules = [each.module for each in ast.walk(tree) if isinstance(each, ast.ImportFrom)]
    modules += [
        a.name for each in ast.walk(tree) if isinstance(each, ast.Import) for a in each.names
    ]
    later = {"dataclasses", "__future__", "contextvars", "tomllib"}
    for name in modules:
        is_standard = name.partition(".")[0] in sys.stdlib_module_names - later
        assert is_standard or name.startswith(on_server.__name__)


def test_python_3_6_watches(users):
    python = shutil.which("python3.6")
    if not python or subprocess.run([python, "-V"], capture_output=True).returncode:
        pytest.skip("there is no python3.6")
    users.log_in("ann")
    path = f"{Path(python).resolve().parent}:{os.environ['PATH']}"
    done = cli("watch", *LOCAL, *users.flags, "--duration", 1, PATH=path)
    assert "ann@localhost" in done.stdout
