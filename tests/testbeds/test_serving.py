import os
import socket

import pytest

from mdsbench.hosts import sockets
from mdsbench.hosts.on_server import sock_diag
from mdsbench.testbeds.servers.admission import SameUser
from tests.support import SAMPLES, background

NOBODY = 65534


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can connect as another user")
@pytest.mark.parametrize("has_sock_diag", [True, False])
def test_on_loopback_only_our_own_user_is_admitted(monkeypatch, has_sock_diag):
    if has_sock_diag:
        monkeypatch.delattr(sockets, "Path")  # The slow table must not be read.
    else:
        monkeypatch.setattr(sock_diag, "_NETLINK_SOCK_DIAG", 31)
    ours = socket.socket()
    os.seteuid(NOBODY)
    try:
        theirs = socket.socket()
    finally:
        os.seteuid(0)
    admitted = []
    with socket.create_server(("127.0.0.1", 0)) as listener, ours, theirs:
        for client in (ours, theirs):
            client.connect(listener.getsockname())
            with listener.accept()[0] as connection:
                admitted.append(SameUser().admits(connection))
    assert admitted == [True, False]


def test_a_port_in_use_is_named_and_nothing_is_left(engine):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        options = (f"--listen={address}", f"--samples={SAMPLES}", f"--engine={engine}")
        with background("serve", *options) as running:
            status, _, errors = running.finish()
            assert not running.processes()
    assert status == 2
    assert f"{address}: Address already in use. Choose a free port" in errors
