"""A connection that the server ends is told from one that the program ends."""

import subprocess
import textwrap
from pathlib import Path

import pytest

from mdsbench.model.recording import RequestKind, Shot
from tests.recording.test_library import recorded

pytestmark = pytest.mark.no_server

_LOGS_IN = """
listener = socket.create_server(("127.0.0.1", 0))
sock = socket.create_connection(listener.getsockname())
server = listener.accept()[0]
server.sendall(struct.pack("<IiHBBBBBB32x", 48, 1, 0, 0, 0, 0, 0, 2, 0))
ask(sock, b"somebody", 0), server.recv(99)
"""


def connection_of(source):
    (connection,) = recorded(_LOGS_IN + textwrap.dedent(source)).connections
    return connection


@pytest.mark.parametrize(("last_act", "verb"), [("server.recv(99)", "closed"), ("", "reset")])
def test_a_loss_fails_the_request_in_hand_and_each_later_one(last_act, verb):
    connection = connection_of(f"""
        for shot in 48, 49, 50, 51:
            try:
                sock.sendall(message(b'TreeOpen("lab", %d)' % shot))
                if shot == 48:
                    {last_act}
                    time.sleep(0.05), server.close()
                sock.recv(48)
            except OSError:
                pass
            time.sleep(0.02)
    """)
    first, *later = failed = [each for each in connection.requests if each.kind is RequestKind.OPEN]
    assert connection.is_lost
    assert connection.loss == first.error == f"the server {verb} the connection"
    assert [(each.shot, each.status) for each in failed] == [
        (Shot("lab", number), None) for number in (48, 49, 50, 51)
    ]
    assert first.ended == connection.lost_at and first.waiting_s >= 0.05
    assert {(each.error, each.seconds) for each in later} == {("the connection had been lost", 0)}


@pytest.mark.parametrize(
    "ending",
    [
        "sock.close()",
        "os.read(sock.fileno(), 0)",
        "sock.shutdown(socket.SHUT_RDWR), sock.recv(1)",
        "sock.shutdown(socket.SHUT_WR), server.close(), sock.recv(1)",
    ],
)
def test_a_connection_that_the_program_ends_is_not_lost(ending):
    assert not connection_of(ending).is_lost


def test_requests_that_the_clients_library_fails_by_itself_are_counted():
    Path("client.c").write_text("""
        int is_closed;
        void *FindConnectionWithLock(int id, char purpose) { return is_closed ? 0 : &is_closed; }
        int may_use(int id, int purpose) { return FindConnectionWithLock(id, purpose) != 0; }
    """)
    subprocess.run(["cc", "-shared", "-fPIC", "client.c", "-o", "client.so"], check=True)
    connection = connection_of("""
        import ctypes
        client = ctypes.CDLL("./client.so")
        assert client.may_use(7, 1)
        sock.sendall(message(b"1")), server.recv(99), server.close(), sock.recv(48), sock.close()
        ctypes.c_int.in_dll(client, "is_closed").value = 1
        assert not any(client.may_use(*use) for use in [(7, 1), (7, 2), (8, 1), (7, 1)])
    """)
    assert [each.error for each in connection.requests if each.failed] == [
        "the server closed the connection",
        *["the connection had been lost"] * 2,
    ]
