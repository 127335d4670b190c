"""What `doctor --server` finds in how a server is run."""

import threading
import time

import numpy as np
import pytest

from mdsbench.builtin import framing
from mdsbench.builtin.framing import Io
from mdsbench.clients.login import Login
from mdsbench.model.settings import Settings
from mdsbench.runner.doctor import from_a_client
from tests.fragile_server import FragileServer
from tests.support import cli, words
from tests.testbeds.old_server import OldServer
from tests.workloads.test_harmless_reads import folder, mark_read_only, server  # noqa: F401


class Mdsip(OldServer):
    """Tells its process and its open tree's address, each either one for all or one for each."""

    def __init__(self, behind, one_process=False, one_tree=False, start_s=0, lock_s=0):
        super().__init__(behind, protocol=3)
        self._is_one = {b"MdsShr->getpid()": one_process, b"TreeShr->TreeDbid:Q()": one_tree}
        self._start_s, self._lock_s = start_s, lock_s

    def _serve(self, connection):
        time.sleep(self._start_s)
        super()._serve(connection)

    def _answer(self, request, behind):
        first = request[0]
        if (is_one := self._is_one.get(bytes(first.payload))) is not None:
            return framing.from_value(np.int64(7 if is_one else threading.get_native_id()))
        if not first.nargs and first.position == Io.READ_X:
            time.sleep(self._lock_s)
        return super()._answer(request, behind)


class Here:
    def probe(self, work):
        return work(None)


@pytest.fixture
def behind(server):  # noqa: F811
    return server


def doctor(mdsip, shots="1"):
    with mdsip.running() as address:
        own = ["--engine=builtin", "--mode=thin", "--tree=own", f"--shots={shots}"]
        done = cli("doctor", "--server", address, *own, COLUMNS="900")
    return done.returncode, [words(line) for line in done.stdout.strip().splitlines()[3:]]


def logins(mdsip):
    with mdsip.running() as address:
        return list(from_a_client.audit_logins(Here(), address, "7", Settings()))


def test_a_shared_tree_comes_first(behind):
    status, rows = doctor(Mdsip(behind, one_process=True, one_tree=True))
    assert status == 1
    assert rows[0].startswith("shared tree broken") and "get each other's data" in rows[0]


@pytest.mark.parametrize("alike", ["one_process", "one_tree"])
def test_one_process_or_equal_addresses_alone_are_no_shared_tree(behind, alike):
    assert [each.subject for each in logins(Mdsip(behind, **{alike: True}))] == ["  login"]


@pytest.mark.parametrize("is_shared", [True, False])
def test_an_old_server_is_asked_with_no_open_and_keeps_no_trace(behind, is_shared):
    old = OldServer(behind, protocol=0, one_context=is_shared)
    assert logins(old)[0].comes_first == is_shared
    assert not old.variables and not any("Open" in each for each in old.expressions)


def test_a_slow_start_and_slow_locks_are_warnings(behind):
    status, rows = doctor(Mdsip(behind, start_s=0.3, lock_s=0.05))
    [login], [locks] = ([r for r in rows if r.startswith(name)] for name in ("login", "locks"))
    assert login.startswith("login warning") and "start of mdsip and its reverse DNS" in login
    assert (status, locks.startswith("locks warning locking a tree's file")) == (0, True)


def test_a_slow_handshake_is_not_blamed_on_the_servers_start(behind, monkeypatch):
    def retried(address):
        login = Login(address)
        login.connect_s, login.login_s = 1, 0
        return login

    monkeypatch.setattr(from_a_client, "Login", retried)
    [found] = logins(Mdsip(behind))
    assert "TCP's handshake" in found.detail and "reverse DNS" not in found.detail


def test_absent_shots_are_said_even_if_the_first_ten_are_among_them(behind):
    status, rows = doctor(Mdsip(behind), shots="11-21,3")
    assert status == 0
    assert "opens shot 3 of tree own; tree own lacks 11 of the 12 shots tried: 11, 12," in rows[-1]


def test_a_mode_with_a_bad_shot_has_one_row(behind, folder):  # noqa: F811
    mark_read_only(folder / "own_002.tree")
    _, rows = doctor(FragileServer(behind), shots="1-3")
    [row] = [each for each in rows if each.startswith("thin")]
    assert row.startswith("thin broken cannot read shot 2") and "it opens shot 1" in row


def test_a_site_without_fixtures_is_not_broken_unless_a_path_names_them(behind):
    with Mdsip(behind).running() as address:
        flags = "doctor", "--engine=builtin", "--server", address
        done, named = (
            cli(*flags, COLUMNS="900"),
            cli(*flags, f"--tree-path={address}::/absent", "--mode=distributed"),
        )
    [row] = (words(line) for line in done.stdout.splitlines() if "fixtures" in line)
    assert row.startswith("fixtures missing") and "--tree TREE" in row
    assert (done.returncode, named.returncode) == (0, 1)
