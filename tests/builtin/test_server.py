"""The server as its clients see it: mdsthin, and messages made by hand."""

import os
import socket
import struct
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import mdsthin
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdsbench.builtin import Status, Tree, framing, limits, serial, serve_connection, write_tree
from mdsbench.builtin.channel import Channel
from mdsbench.builtin.errors import TREE_SUCCESS
from mdsbench.builtin.framing import Io, Message

from . import small
from .support import assert_same, damaged, open_files, seeded


class Client:
    def __init__(self, server):
        self.socket = server.connect()
        self.channel = Channel(self.socket)
        self.ask(framing.from_value("me", status=0))

    def ask(self, *messages):
        for message in messages:
            self.channel.send(framing.encode(message))
        return self.channel.receive(limits.MESSAGE_BYTES)

    def reply(self, *values):
        parts = enumerate(map(framing.from_value, values))
        return self.ask(*(m._replace(nargs=len(values), position=i) for i, m in parts))

    def get(self, *values):
        reply = self.reply(*values)
        assert reply.status & 1, bytes(reply.payload)
        return framing.to_value(reply)

    def io(self, opcode, *words, text=""):
        payload = text.encode()
        return self.ask(Message(position=opcode, dims=(len(payload), *words), payload=payload))

    def open(self, path, flags=0):
        return framing.to_value(self.io(Io.OPEN, flags, 0, text=f"{path}\0"))

    def open_one(self, name, directory="", shot=1, new=0):
        reply = self.io(Io.OPEN_ONE, shot, 1, new, 0, text=f"{name}\0{directory}\0")
        return struct.unpack_from("<ii", reply.payload)[1]


@pytest.fixture
def folder(tmp_path):
    for shot in range(1, 12):
        nodes = {"RAW": ("$", [small.wave(100) + shot]), "CALL": ("f()", [])}
        write_tree(tmp_path / "served", "t", shot, nodes, compress=True)
    return tmp_path / "served"


@pytest.fixture
def server(serve, folder):
    return serve(folder)


@pytest.fixture
def client(server):
    client = Client(server)
    with client.socket:
        yield client


def test_mdsthin(server):
    with closing_connection(server) as connection:
        connection.openTree("t", 2)
        assert_same(connection.get("\\T::TOP:RAW").data(), small.wave(100) + 2)
        assert_same(connection.getObject("data(RAW)").data(), small.wave(100) + 2)
        assert connection.get("MdsShr->MdsRelease:T()").data() == "mdsbench builtin"
        with pytest.raises(mdsthin.exceptions.TreeNNF):
            connection.get("NOWHERE")
        with pytest.raises(mdsthin.exceptions.TreeFOPENR):
            connection.openTree("t", 99)

        request = connection.getMany()
        request.append("bad", "NOWHERE")
        request.append("good", "$SHOT + $", 1)
        answers = request.execute()
        assert answers["bad"]["error"].data().startswith("%TREE-W-NNF")
        assert answers["good"]["value"].data() == 3
        assert connection.closeAllTrees() == 1


@contextmanager
def closing_connection(server):
    connection = mdsthin.Connection(server.address)
    try:
        yield connection
    finally:
        connection.disconnect()


def test_open_and_read_in_one_request_leaks_nothing(client, folder):
    for shot in [1, 2] * 10:
        assert_same(client.get(f'TreeOpen("t", {shot}); data(RAW)'), small.wave(100) + shot)
    assert len(open_files(folder)) == 2 * 3


def test_connections_share_nothing(server):
    def talk(shot):
        client = Client(server)
        with client.socket:
            assert client.get(f"MdsSetCompression({shot})") == 0
            client.get(f'_mine = {shot}; TreeOpen("t", {shot})')
            return {client.get("RAW + _mine")[0] - small.wave(1)[0] for _ in range(30)}

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(talk, range(1, 9))) == [{2 * shot} for shot in range(1, 9)]


@pytest.mark.parametrize("level", [0, 1])
def test_large_arrays_pass_and_are_not_kept(tmp_path, serve, level):
    array = small.wave(1_000_000)
    write_tree(tmp_path, "t", 1, {"A": ("_d = $, _d", [array])}, compress=False)
    server = serve(tmp_path, wire_level=level)
    with closing(Tree("t", 1, server.address + "::", wire_level=level)) as tree:
        assert_same(tree.evaluate("A"), array)
    client = Client(server)
    with client.socket:
        tracemalloc.start()
        try:
            assert_same(client.get('TreeOpen("t", 1); A'), array)
            client.get("1")  # so that the server has finished with the array
            assert tracemalloc.get_traced_memory()[0] < array.nbytes / 10
        finally:
            tracemalloc.stop()


def test_functions_run_under_the_lock_and_may_fail(serve, folder):
    lock, held = threading.Lock(), []

    def f():
        held.append(lock.locked())
        raise ConnectionRefusedError("no database")

    client = Client(serve(folder, functions={"f": f}, request_lock=lock))
    with client.socket:
        reply = client.reply('TreeOpen("t", 1); CALL')
        assert reply.status == Status.MDSplusERROR
        assert "no database" in framing.to_value(reply)
        assert (held, lock.locked(), client.get("$SHOT")) == ([True], False, 1)


def test_nothing_outside_the_folder_is_read(client, folder, tmp_path):
    for place in tmp_path, folder / "inner", tmp_path / "served2":
        write_tree(place, "other", 1, {"A": ("1", [])}, compress=True)
    (folder / "link_001.tree").symlink_to(tmp_path / "other_001.tree")
    (folder / "up").symlink_to(tmp_path)
    (folder / "notes.txt").write_text("not a tree")
    (folder / "dir_001.tree").mkdir()
    os.mkfifo(folder / "pipe_001.tree")

    directories = [tmp_path, f"{folder}/..", f"{folder}/up", f"{folder}/inner", f"{folder}2", ".."]
    names = ["link", "dir", "pipe", "../other", "up/other", f"{tmp_path}/other", "", "t.x"]
    paths = [f"{directory}/other_001.tree" for directory in directories]
    paths += [f"{folder}/{name}_001.tree" for name in names] + [f"{folder}/notes.txt", folder]
    for path in paths:
        assert client.open(path) == -1, path
        assert framing.to_value(client.io(Io.EXISTS, text=f"{path}\0")) == 0, path
    for directory in directories:
        assert client.open_one("other", directory) == -1, directory
    for name in names:
        assert client.open_one(name) == -1, name
        assert client.get("TreeOpen($, 1)", name) == Status.TreeFOPENR
    assert not open_files(tmp_path)
    assert client.open(folder / "t_001.tree") > 0
    assert client.open_one("T", f"{folder}/") > 0


def test_a_linked_datafile_is_not_followed(client, folder, tmp_path):
    datafile = folder / "t_001.datafile"
    datafile.symlink_to(datafile.rename(tmp_path / "moved"))
    assert client.reply('TreeOpen("t", 1); RAW').status == Status.TreeFOPENR


def test_handles_belong_to_one_connection(server, client, folder):
    handle = client.open(folder / "t_001.tree")
    assert len(client.io(Io.READ_X, handle, 0, 0, 10).payload) == 10
    other = Client(server)
    with other.socket:
        assert not any(other.io(Io.READ_X, number, 0, 0, 10).payload for number in range(-1, 40))


def test_nothing_is_written(client, folder):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    for flags in os.O_RDWR, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, os.O_TRUNC:
        assert client.open(folder / "t_001.datafile", flags) == -1
    assert client.open_one("t", new=1) == -1
    handle = client.open(folder / "t_001.datafile")
    assert framing.to_value(client.io(Io.LOCK, handle, 0, 0, 1, 2)) != TREE_SUCCESS
    assert "writes" in framing.to_value(client.io(Io.WRITE, handle, text="x"))
    for opcode in 8, 9, 11:
        reply = client.io(opcode, text=f"{folder}/t_001.tree\0{folder}/u_001.tree\0")
        assert f"opcode {opcode}" in framing.to_value(reply)
    assert client.reply(f'spawn("touch {folder}/made")').status == Status.TdiUNKNOWN_VAR
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_open_files_are_limited_and_closed_at_the_end(server, client, folder):
    handles = [client.open(folder / "t_001.tree") for _ in range(limits.OPEN_FILES + 1)]
    assert handles == [*range(1, limits.OPEN_FILES + 1), -1]
    for shot in range(1, 12):
        client.get(f'TreeOpen("t", {shot}); RAW')
    assert len(open_files(folder)) == limits.OPEN_FILES + 3 * limits.OPEN_TREES
    client.socket.close()
    server.wait()
    assert not open_files(folder)


def test_reads_stay_within_the_file(client, folder):
    path = folder / "t_001.tree"
    handle = client.open(path)
    assert client.io(Io.READ_X, handle, 0, 0, 2**31 - 1).payload == path.read_bytes()
    for words in (0, 0, -1), (-1, -1, 10), (-1, 2**31 - 1, 10):
        assert not client.io(Io.READ_X, handle, *words).payload
    assert framing.to_value(client.io(Io.LSEEK, handle, -1, -1, os.SEEK_SET)) == -1
    client.io(Io.LSEEK, handle, -6, -1, os.SEEK_END)
    assert [len(client.io(Io.READ, handle, 4).payload) for _ in range(3)] == [4, 2, 0]


def test_a_request_is_limited_with_its_arguments(client, monkeypatch):
    monkeypatch.setattr(limits, "REQUEST_BYTES", 1000)
    client.get("1")  # the server may have begun to wait under the old limit
    part = np.zeros(600, np.uint8)
    assert client.get("$", part).size == 600
    with pytest.raises(ConnectionError):
        client.get("$ + $", part, part)


def test_get_many_is_limited(client, monkeypatch):
    def request(*expressions):
        queries = [{"name": str(i), "exp": text} for i, text in enumerate(expressions)]
        return "GetManyExecute($)", np.frombuffer(serial.pack(queries), np.uint8)

    client.get('TreeOpen("t", 1)')
    nested = serial.unpack(client.get(*request("GetManyExecute(RAW)")).tobytes())
    assert "within" in nested["0"]["error"]
    assert client.reply("GetManyExecute(1)").status == Status.TdiINVCLADSC
    monkeypatch.setattr(limits, "ARRAY_BYTES", 1000)
    assert client.reply(*request("RAW", "RAW", "RAW")).status == Status.TdiTOO_BIG


def test_the_deepest_request_fits_pythons_stack(client):
    def nest(text):
        return "val(" * (limits.DEPTH - 2) + text + ")" * (limits.DEPTH - 2)

    request = np.frombuffer(serial.pack([{"name": "a", "exp": nest("1")}]), np.uint8)
    answer = serial.unpack(client.get(nest("GetManyExecute($)"), request).tobytes())
    assert "RECURSIVE" in answer["a"]["error"]


@pytest.mark.parametrize("name", ["thin", "getmany", "thick"])
@seeded
@given(edits=st.lists(st.tuples(st.integers(0, 2500), st.integers(0, 255)), max_size=8))
def test_no_damage_to_a_conversation_makes_the_server_raise_or_leak(name, edits):
    requests = b"".join(message for sender, message in small.load(name) if sender == b">")[:2500]
    ours, theirs = socket.socketpair()
    with ours, theirs, ThreadPoolExecutor(1) as pool:
        theirs.sendall(damaged(requests, edits))
        theirs.shutdown(socket.SHUT_WR)
        drained = pool.submit(lambda: b"".join(iter(lambda: theirs.recv(2**20), b"")))
        try:
            serve_connection(ours, small.GOLDEN)
        finally:
            ours.shutdown(socket.SHUT_WR)
        assert drained.result() or edits
    assert not open_files(small.GOLDEN)
