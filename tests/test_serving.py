import os
import socket

import pytest

from mdsbench.engines.builtin import BuiltinEngine
from mdsbench.errors import MdsbenchError
from mdsbench.serving.admission import SameUser
from mdsbench.serving.server import Server, ServerSpec

NOBODY = 65534


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can connect as another user")
def test_on_loopback_only_our_own_user_is_admitted():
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


def test_a_port_in_use_is_named(host, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(MdsbenchError, match=f"{port}: Address already in use. Choose a free"):
            host.start(
                {}, Server, BuiltinEngine(), ServerSpec(tmp_path, "127.0.0.1", SameUser(), port)
            )
