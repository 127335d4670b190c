"""Against recordings of real MDSplus: our server's answers, and our client's requests."""

import struct
import zlib
from pathlib import Path

import pytest

from mdsbench.builtin import Tree

from . import small
from .support import assert_same


def meaning(message):
    """An answer without what may differ from mdsip's."""
    size, status = struct.unpack_from("<Ii", message)
    header, payload = message[8:48], message[48:]
    if not status & 1:  # we add detail to MDSplus's text
        return status, header[2:], payload.rstrip(b".").split(b": ")[0]
    if header[6] & 0x20:  # the stream depends on the build of zlib
        (size,), payload = struct.unpack_from("<I", payload), zlib.decompress(payload[4:])
    if status == 3 and not header[4]:  # an open, where clients need this very status
        return size, status, header, payload
    return size, header, payload  # any odd status is success


def saves_too_little(message):
    """mdsip compresses some payloads into more bytes than they had. We do not."""
    return message[14] & 0x20 and len(message) > struct.unpack_from("<I", message, 48)[0]


@pytest.mark.parametrize(
    "name",
    [
        *("thin", "thin-mdsthin", "getmany", "getmany-mdsthin", "thin-level5"),
        *("distributed", "thick", "distributed-level5"),
    ],
)
def test_the_server_gives_the_recorded_answers(name, serve, monkeypatch):
    monkeypatch.chdir(small.GOLDEN.parent)
    server = serve(Path("golden"), wire_level=5 if name == "thin-level5" else 0)
    request = b""
    with server.connect() as sock:
        for sender, message in small.load(name):
            if sender == b">":
                sock.sendall(request := message)
                continue
            answer = small.receive(sock)
            if name == "thick" and request[11] == 12:  # OPEN_ONE: the server chooses the path
                assert answer[48:] == message[48:].replace(b"golden", bytes(small.GOLDEN.resolve()))
            elif saves_too_little(message):
                assert answer[48:] == zlib.decompress(message[52:])
            else:
                assert meaning(answer) == meaning(message), request[48:]


@pytest.mark.parametrize(
    ("name", "directory", "shot", "level", "reads"),
    [
        ("distributed", "golden", 1, 0, small.DISTRIBUTED_READS),
        ("thick", "", 2, 0, small.DISTRIBUTED_READS),
        ("distributed-level5", "golden", 2, 5, small.COMPRESSED_READS),
    ],
)
def test_the_client_sends_the_recorded_requests(name, directory, shot, level, reads, listen):
    conversation, sent = small.load(name), []

    def play_server(sock):
        for sender, message in conversation:
            if sender == b">":
                sent.append(small.receive(sock))
            else:
                sock.sendall(message)
        assert small.receive(sock) == b""

    server = listen(play_server)
    remote = Tree("small", shot, f"{server.address}::{directory}", wire_level=level)
    local = Tree("small", shot, str(small.GOLDEN))
    for node in reads:
        assert_same(remote.evaluate(node), local.evaluate(node))
    assert remote.stored_size("RAW") == local.stored_size("RAW")
    remote.close()
    local.close()
    server.wait()

    login, *requests = [message for sender, message in conversation if sender == b">"]
    assert sent[1:] == requests
    assert sent[0][4:8] + sent[0][10:48] == login[4:8] + login[10:48]  # all but the user's name


def test_round_trips(serve):
    class Counter:
        requests = 0

        def __enter__(self):
            self.requests += 1

        def __exit__(self, *_):
            pass

    counter, counts = Counter(), []
    tree = Tree("small", 1, serve(small.GOLDEN, request_lock=counter).address + "::")
    for node in "RAW", "RAW", "REF1", "NUMBER":
        counts.append(counter.requests - sum(counts))
        tree.evaluate(node)
    counts.append(counter.requests - sum(counts))
    tree.close()
    assert counts == [4, 2 + 5, 5, 41, 4]
