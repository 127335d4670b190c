"""Writing trees and reading them back, sound or damaged, here or through a server."""

import shutil
import socket
from contextlib import closing, suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdsbench.builtin import BuiltinError, Status, Tree, framing, limits, write_tree

from . import small
from .support import assert_same, damaged, fails, open_files, seeded


def written(folder, nodes, *, compress=True, **options):
    write_tree(folder, "t", 1, nodes, compress=compress)
    return closing(Tree("t", 1, str(folder), **options))


@pytest.mark.parametrize("size", [0, 32738, 32739, 32740, 65494, 65495])
def test_records_on_both_sides_of_a_piece(tmp_path, size):
    array = np.random.default_rng(1).integers(0, 256, size, np.uint8)
    with written(tmp_path, {"A": ("$", [array])}) as tree:
        assert_same(tree.evaluate("A"), array)
        assert tree.stored_size("A") == 16 + size  # too random to compress


def test_strided_and_big_endian_arrays(tmp_path):
    array = np.arange(6000, dtype=">i4").reshape(60, 100).T[::2]
    with written(tmp_path, {"A": ("$", [array])}) as tree:
        assert_same(tree.evaluate("A"), array.astype("<i4"))


def test_hundreds_of_nodes(tmp_path):
    with written(tmp_path, {f"n{i}": (str(i), []) for i in range(600)}) as tree:
        assert [tree.evaluate(f"N{i}") for i in range(600)] == list(range(600))


def test_a_node_calls_our_function_at_every_read(tmp_path):
    calls = []
    functions = {"some_fun": lambda *arguments: calls.append(arguments) or np.int32(len(calls))}
    with written(tmp_path, small.NODES, functions=functions) as tree:
        assert [tree.evaluate("CALL"), tree.evaluate("CALL")] == [1, 2]
    assert calls == [("COUNTS", 1)] * 2


def test_a_nodes_variables_do_not_outlive_the_read(tmp_path):
    with written(tmp_path, small.NODES) as tree:
        assert_same(tree.evaluate("MATH; _data"), small.wave(500))
        with fails(Status.TdiUNKNOWN_VAR):
            tree.evaluate("_data")


@pytest.mark.parametrize(
    ("name", "shot", "nodes", "status"),
    [
        ("../t", 1, {}, Status.TreeFOPENR),
        ("t", 0, {}, Status.TreeINVSHOT),
        ("t", 2**31, {}, Status.TreeINVSHOT),
        ("t", 1, {"THIRTEEN_LONG": ("1", [])}, Status.TreeINVPATH),
        ("t", 1, {"a": ("1", []), "A": ("1", [])}, Status.TreeINVPATH),
        ("t", 1, {"A": ("2", []), "B": ("1 +", [])}, Status.TdiSYNTAX),
        ("t", 1, {"A": ("$", [np.zeros(2, complex)])}, Status.TdiNO_OPC),
        ("t", 1, {"A": ("lib->routine()", [])}, Status.TdiNO_OPC),
        ("t", 1, {"A": ("$", [np.broadcast_to(np.int8(0), 2**30 + 1)])}, Status.TdiTOO_BIG),
    ],
)
def test_a_refused_write_leaves_the_old_shot(tmp_path, name, shot, nodes, status):
    write_tree(tmp_path, "t", 1, {"A": ("1", [])}, compress=True)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with fails(status):
        write_tree(tmp_path, name, shot, nodes, compress=True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_reference_loops_end(tmp_path):
    nodes = {"A": ("B", []), "B": ("A", []), "C": ("C + 1", []), "D": ("1", [])}
    with written(tmp_path, nodes) as tree:
        for node in "AC":
            with fails(Status.TdiRECURSIVE):
                tree.evaluate(node)
        assert tree.evaluate("D") == 1


def test_references_that_double_end(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ITEMS", 2000)
    nodes = {f"N{i}": (f"N{i + 1}, N{i + 1}", []) for i in range(40)} | {"N40": ("1", [])}
    with written(tmp_path, nodes) as tree, fails(Status.TdiTOO_BIG, "steps"):
        tree.evaluate("N0")


@pytest.mark.parametrize("suffix", ["tree", "characteristics", "datafile"])
@seeded
@given(
    edits=st.lists(st.tuples(st.integers(0, 1300), st.integers(0, 255)), max_size=40),
    keep=st.none() | st.integers(0, 1500),
)
def test_damaged_files_give_values_or_errors(tmp_path, suffix, edits, keep):
    for path in small.GOLDEN.glob("small_001.*"):
        shutil.copy(path, tmp_path)
    path = tmp_path / f"small_001.{suffix}"
    path.write_bytes(damaged(path.read_bytes(), edits)[:keep])
    with suppress(BuiltinError), closing(Tree("small", 1, str(tmp_path))) as tree:
        for node in "RAW", "GRID", "MATH", "SUMS", "WORD", "REF7", "\\TAG":
            with suppress(BuiltinError):
                assert isinstance(tree.evaluate(node), np.ndarray | np.generic | str)
    assert not open_files(tmp_path)


def test_a_truncated_datafile_is_noticed(tmp_path):
    with written(tmp_path, {"A": ("$", [small.wave(9000)])}, compress=False) as tree:
        path = tmp_path / "t_001.datafile"
        path.write_bytes(path.read_bytes()[:-1])
        with fails(Status.TreeBADRECORD, "cut short"):
            tree.evaluate("A")


@pytest.fixture
def dead_address():
    with socket.socket() as sock:  # bound but not listening, so it is ours and refuses
        sock.bind(("127.0.0.1", 0))
        yield "{}:{}".format(*sock.getsockname())


def test_the_places_in_a_path_are_tried_in_turn(tmp_path, serve, dead_address):
    write_tree(tmp_path / "t/4/2", "t", 42, {"A": ("$SHOT", [])}, compress=True)
    address = serve(tmp_path / "t/4/2").address
    for last in f"{tmp_path}/~t/~b/~a", f"tcp://{address}::":
        path = f"{tmp_path}; {dead_address}::;{address}::/elsewhere;{last}"
        with closing(Tree("T", 42, path)) as tree:
            assert tree.evaluate("A") == 42


def test_failures_to_open(serve, dead_address):
    with fails(Status.TreeFOPENR, "shot 9"):
        Tree("small", 9, f"{small.GOLDEN};{serve(small.GOLDEN).address}::")
    with fails(Status.TdiNO_OPC, "ssh://"):
        Tree("small", 1, "ssh://me@example.invalid::/trees")
    with pytest.raises(ConnectionRefusedError):
        Tree("small", 1, f"{dead_address}::")


def test_a_closed_tree_stays_closed():
    tree = Tree("small", 1, str(small.GOLDEN))
    tree.close()
    tree.close()
    with fails(Status.TreeNOT_OPEN):
        tree.evaluate("RAW")


def test_a_refused_login(listen):
    def refuse(sock):
        small.receive(sock)
        sock.sendmsg(framing.encode(framing.Message(status=0)))

    with pytest.raises(ConnectionRefusedError, match="login"):
        Tree("small", 1, listen(refuse).address + "::")


def test_a_server_that_goes_away_in_mid_answer(listen):
    def play_until_the_first_record(sock):
        for sender, message in small.load("distributed")[:23]:
            if sender == b">":
                small.receive(sock)
            else:
                sock.sendall(message)
        sock.sendall(small.load("distributed")[23][1][:100])

    tree = Tree("small", 1, listen(play_until_the_first_record).address + "::golden")
    for words in "closed", "earlier":
        with pytest.raises(ConnectionError, match=words):
            tree.evaluate("RAW")
    tree.close()
