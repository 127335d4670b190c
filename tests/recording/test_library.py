"""What the preloaded library sees in real programs, and what it leaves alone."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from mdsbench.builtin import Status
from mdsbench.model.recording import ExpressionEffect, RequestKind, Shot
from mdsbench.recording.loading import load_recording
from tests.builtin import small
from tests.recording.support import CONVERSATIONS, FILE, python, record, totals


def recorded(source, **keywords):
    done = record(*python(source), **keywords)
    assert done.returncode == 0, done.stderr
    return load_recording(FILE)


def expressions(connection):
    return [each.expression for each in connection.requests if each.kind is RequestKind.GET]


@pytest.mark.parametrize("wire_level", [0, 5])
def test_requests_are_kept_with_their_arguments_and_outcomes_but_no_data(site, wire_level):
    site.wire_level = wire_level
    recording = recorded("""
        import mdsthin, numpy, contextlib
        from mdsbench.builtin import Tree
        connection = mdsthin.Connection(SERVER)
        connection.openTree("small", 1)
        connection.get("GRID * $ + $", numpy.int16(3), numpy.ones((20, 30), "i2"))
        connection.get("$", numpy.zeros(20_000, "f4"))
        connection.get("SENTENCE"), connection.get("NUMBER")
        with contextlib.suppress(Exception):
            connection.get("ABSENT")
        with contextlib.suppress(Exception):
            connection.openTree("small", 9)
        batch = connection.getMany()
        for name in ["LONG", "ABSENT", "SENTENCE"]:
            batch.append(name.lower(), name)
        batch.execute()
        connection.disconnect()
        for _ in range(2):
            tree = Tree("small", 1, TREE_PATH)
            tree.evaluate("WORD"), tree.evaluate("REF9"), tree.evaluate("SENTENCE")
            tree.close()
    """)
    assert totals(recording) == site.counts
    thin, *distributed = recording.connections
    _, opened, sums, large, _, _, absent, no_shot, batch, end = thin.requests
    assert (thin.server, thin.mode, end.kind) == (site.address, "thin", RequestKind.DISCONNECT)
    assert (opened.kind, opened.shot, opened.failed) == (RequestKind.OPEN, Shot("small", 1), False)
    assert (sums.shot, sums.answer_bytes, sums.arguments[0]) == (Shot("small", 1), 1200, 3)
    assert np.array_equal(sums.arguments[1], np.ones((20, 30))) and sums.is_whole
    assert (large.is_whole, large.answer_bytes) == (False, 80_000)
    assert (absent.status, absent.error[:11]) == (Status.TreeNNF, "%TREE-W-NNF")
    assert (no_shot.status, batch.shot) == (Status.TreeFOPENR, Shot("small", 1))
    assert [item.expression for item in batch.items] == ["LONG", "ABSENT", "SENTENCE"]
    if not wire_level:
        assert [item.error[:11] for item in batch.items] == ["", "%TREE-W-NNF", ""]
        assert 36_000 < batch.items[0].answer_bytes < 36_100
    for connection in distributed:
        nodes = [each for each in connection.requests if each.kind is RequestKind.NODE]
        assert [(each.expression, each.round_trips, each.refers) for each in nodes] == [
            ("\\SMALL::TOP:WORD", 4, False),
            ("\\SMALL::TOP:REF9", 4, True),
            ("\\SMALL::TOP:RAW", 5, False),
            ("\\SMALL::TOP:SENTENCE", 5, False),
        ]
    content = FILE.read_bytes()
    assert content.count(b"DANGLING") == 1  # The .tree file is stored once.
    for data in (b"eleven", b"ten char", small.wave(3).tobytes(), np.int32(-7).tobytes() + b"4"):
        assert data not in content
    assert FILE.stat().st_mode & 0o777 == 0o600


def test_an_older_client_that_reads_records_without_locks_gets_its_names(site):
    recording = recorded("""
        from mdsbench.builtin import Tree, remote
        remote.RemoteFiles.read_locked = remote.RemoteFiles.read
        tree = Tree("small", 1, TREE_PATH)
        tree.evaluate("REF9"), tree.evaluate("WORD"), tree.evaluate("WORD")
    """)
    nodes = [each for _, each in recording.traffic() if each.kind is RequestKind.NODE]
    found = [(each.expression.split(":")[-1], each.round_trips, each.refers) for each in nodes]
    assert found == [("REF9", 1, True), ("RAW", 2, False), ("WORD", 1, False), ("WORD", 1, False)]
    assert b"ten char" not in FILE.read_bytes()


def test_real_conversations_read_the_same_however_their_bytes_are_split(listen, monkeypatch):
    def answer(sock):
        name = CONVERSATIONS[next(order) // 2]
        for sender, message in small.load(name):
            if sender == b"<":
                sock.sendall(message)
            else:
                assert small.receive(sock) == message

    order = iter(range(2 * len(CONVERSATIONS)))
    monkeypatch.setenv("SERVER", listen(answer).address)
    recording = recorded(f"""
        import gzip, random
        random.seed(1)
        def send(sock, data):
            half = len(data) // 2
            return random.choice([
                lambda: sock.send(data), lambda: sock.sendmsg([data[:half], b"", data[half:]]),
                lambda: os.write(sock.fileno(), data), lambda: os.writev(sock.fileno(), [data]),
            ])()
        def receive(sock, size):
            sock.recv(size, socket.MSG_PEEK)
            parts = [bytearray(size // 2), bytearray(size - size // 2)]
            return random.choice([
                lambda: len(sock.recv(size)), lambda: len(sock.recvfrom(size)[0]),
                lambda: len(os.read(sock.fileno(), size)), lambda: os.readv(sock.fileno(), parts),
                lambda: sock.recvmsg_into(parts)[0],
            ])()
        for name in {CONVERSATIONS}:
            for sizes in [10**6], [1, 3, 17, 47, 500]:
                rest = gzip.open(f"{small.GOLDEN}/{{name}}.traffic.gz").read()
                with dial() as sock:
                    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    while rest:
                        size = struct.unpack_from("<I", rest, 1)[0]
                        is_ours, data, rest = rest[:1] == b">", rest[1:1 + size], rest[1 + size:]
                        while data:
                            piece = data[:random.choice(sizes)]
                            moved = send(sock, piece) if is_ours else receive(sock, len(piece))
                            data = data[moved:]
    """)

    def facts(connection):
        return [
            (r.kind, r.expression, repr(r.arguments), repr(r.items), r.status, r.fingerprint)
            for r in connection.requests
        ]

    wholes, splits = recording.connections[::2], recording.connections[1::2]
    for name, whole, split in zip(CONVERSATIONS, wholes, splits, strict=True):
        answers = [message for sender, message in small.load(name) if sender == b"<"]
        assert sum(each.round_trips for each in split.requests) == len(answers)
        assert sum(each.received_bytes for each in split.requests) == sum(map(len, answers))
        assert facts(split) == facts(whole)
    items = [item for _, request in recording.traffic() for item in request.items]
    assert items and all(item.answer_bytes for item in items)
    assert recording.gaps == []


def test_threads_forks_pools_and_new_programs_are_all_seen(site):
    recording = recorded("""
        import multiprocessing, subprocess, threading
        kept = []
        def work(number):
            kept.append(sock := log_in())
            for step in range(20):
                ask(sock, b"%d + %d" % (number, step))
        if sys.argv[1:]:
            sys.exit(work(9))
        with multiprocessing.get_context("fork").Pool(2) as pool:  # It ends them with a signal.
            pool.map(work, range(4))
        shared = log_in()
        may_go_on, tell = os.pipe()
        if not (child := os.fork()):
            os.read(may_go_on, 1)
            ask(shared, b"_child = 1"), ask(shared, b"_child")
            os._exit(0)
        shared.close(), os.write(tell, b"."), os.waitpid(child, 0)
        threads = [threading.Thread(target=work, args=(n,)) for n in range(4, 8)]
        [each.start() for each in threads], [each.join() for each in threads]
        subprocess.run([sys.executable, __file__, "again"], check=True)
    """)
    assert totals(recording) == site.counts
    found = sorted(map(expressions, recording.connections))
    assert found.pop() == ["_child = 1", "_child"]
    assert found == [[f"{n} + {step}" for step in range(20)] for n in (*range(8), 9)]
    assert {each.host for each in recording.connections} == {"localhost"}
    assert [r.effect for _, r in recording.traffic() if r.expression == "_child"] == [
        ExpressionEffect.DEPENDS
    ]


def test_a_c_program_is_seen_with_a_preload_of_its_own(site):
    Path("own.c").write_text("int preloaded(void) { return 7; }")
    Path("client.c").write_text(r"""
        #include <arpa/inet.h>
        #include <stdlib.h>
        #include <unistd.h>
        extern int preloaded(void) __attribute__((weak));
        int main(int count, char **words) {
            struct sockaddr_in to = {AF_INET, htons(atoi(words[1])), {htonl(INADDR_LOOPBACK)}};
            char asked[49] = {49, [8] = 1, [13] = 14, 2, [48] = '5'}, answer[52];
            int sock = socket(AF_INET, SOCK_STREAM, 0);
            if (connect(sock, (void *)&to, sizeof to)) return 1;
            for (int turn = 0; turn < 3; turn++, asked[10] = 1)
                if (write(sock, asked, 49) < 0 ||
                    recv(sock, answer, 24 * count + 4 * !!turn, MSG_WAITALL) < 0)
                    return 1;
            return preloaded();
        }
    """)
    subprocess.run(["cc", "-shared", "-fPIC", "own.c", "-o", "own.so"], check=True)
    subprocess.run(["cc", "-O2", "-D_FORTIFY_SOURCE=2", "-fPIC", "client.c"], check=True)
    port = site.address.split(":")[1]
    assert record("./a.out", port, LD_PRELOAD=str(Path("own.so").resolve())).returncode == 7
    recording = load_recording(FILE)
    assert totals(recording) == site.counts
    assert expressions(recording.connections[0]) == ["5", "5"]
    assert list(recording.processes.values()) == ["a.out"]


def test_a_big_endian_client_is_understood():
    recording = recorded("""
        listener = socket.create_server(("127.0.0.1", 0))
        sock = socket.create_connection(listener.getsockname())
        server = listener.accept()[0]
        for text in b"somebody", b"RAW":
            sock.sendall(message(text, order=">", flags=0xC3))
            server.sendall(struct.pack(">IiHBBBBBB32x4x", 52, 1, 4, 0, 0, 1, 8, 0xC3, 0))
            sock.recv(52, socket.MSG_WAITALL)
    """)
    request = recording.connections[0].requests[1]
    assert (request.expression, request.status, request.answer_bytes) == ("RAW", 1, 4)


def test_other_protocols_and_the_programs_own_files_are_left_alone(site):
    recording = recorded("""
        listener = socket.create_server(("127.0.0.1", 0))
        web = socket.create_connection(listener.getsockname())
        web.sendall(b"GET /private HTTP/1.1\\r\\n" * 9)
        sock = log_in()
        # The program takes over the socket's number, and every number that might be ours.
        with open("own", "wb", buffering=0) as own:
            for number in [sock.fileno(), *range(40, 70)]:
                os.dup2(own.fileno(), number)
        os.write(sock.fileno(), message(b"private"))
        ask(log_in(), b"2")
    """)
    assert len(Path("own").read_bytes()) == 48 + len("private")
    assert b"private" not in FILE.read_bytes()
    assert [expressions(each) for each in recording.connections] == [[], ["2"]]


def test_a_server_that_has_gone_is_a_failed_connect():
    recording = recorded("""
        listener = socket.create_server(("127.0.0.1", 0))
        sock = socket.create_connection(address := listener.getsockname())
        sock.sendall(message(b"somebody", 0))
        listener.close(), sock.close()
        with socket.socket() as again:
            assert again.connect_ex(address)
    """)
    errors = [each.requests[0].error for each in recording.connections]
    assert errors == ["the login was refused or dropped", "the server was not reached"]


@pytest.mark.skipif(not shutil.which("prlimit"), reason="needs prlimit")
def test_without_room_the_program_goes_on_and_the_recording_owns_up(site):
    recording = recorded(
        """
        import signal
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        sock = log_in()
        for _ in range(40):
            assert ask(sock, b"1" + b" " * 30_000) == struct.pack("<i", 1)
        """,
        prefix=["prlimit", f"--fsize={2**20 + 100_000}"],
    )
    assert 0 < totals(recording)["round_trips"] < site.counts["round_trips"] == 41
    assert "Some requests are missing" in recording.gaps[0]
