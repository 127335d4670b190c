"""Replaying a distributed program: as its file operations, and as signals in other modes."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from mdsbench import builtin
from mdsbench.analysis.figures.group import total_tally
from mdsbench.builtin.framing import Io
from mdsbench.model.recording import FileOperation, Request, RequestKind, Shot, TreeFile
from mdsbench.recording.loading import load_recording
from mdsbench.tdi.reads import NotAReadError
from mdsbench.workloads.replay.file_work import work_of
from tests.engines.test_interoperability import listen
from tests.fragile_server import FragileServer
from tests.recording.support import totals
from tests.support import cli, flags, measure
from tests.workloads.test_own_data import SITE

REPLAY = {"replay": "it.rec", **SITE}
WAVE = np.random.default_rng(0).standard_normal(1000, dtype=np.float32)
READS = """
import sys
from mdsbench.builtin import Tree
for shot in map(int, sys.argv[2].split()):
    tree = Tree("odd", shot, sys.argv[1] + "::")
    for name in sys.argv[3].split():
        tree.stored_size(name[1:]) if name[0] == "?" else tree.evaluate(name)
    tree.close()
"""


def write_shots(folder):
    folder.mkdir()
    nodes = {name: ("$", [WAVE + n]) for n, name in enumerate(["A", "B", "NOTHING", "RUNME"])}
    for shot in (1, 2):
        builtin.write_tree(folder, "odd", shot, nodes | {"SUM": ("A + B", [])}, compress=False)
    return folder


@pytest.fixture
def server(serve, tmp_path):
    return serve(write_shots(tmp_path / "odd"))


def record(source, *arguments, **environment):
    command = [sys.executable, "-c", source, *arguments]
    done = cli("record", "--output=it.rec", "--", *command, **environment)
    assert done.returncode == 0, done.stderr
    return totals(load_recording("it.rec"))


def counts(row):
    tally = total_tally(row.record)
    return {
        "connections": tally.connections,
        "round_trips": tally.round_trips,
        # The sockets' count lacks the first login, and may lack the last closes.
        "bytes_received": pytest.approx(tally.traffic.bytes_received, abs=400),
    }


def test_the_replay_makes_the_programs_own_round_trips_and_evaluates_nothing(server):
    fragile = FragileServer(server)
    with fragile.running() as address:
        recorded = record(READS, address, "1 2", "A ?RUNME SUM")
        [row] = measure(**REPLAY).rows
    assert counts(row) == recorded
    assert not fragile.opened and not any("RUNME" in each for each in fragile.expressions)


def test_on_another_server_the_trees_are_found_by_its_own_path(server, serve, tmp_path):
    recorded = record(READS.replace('+ "::"', ""), f"{server}::{tmp_path}/odd", "1 2", "A B")
    (tmp_path / "odd").rename(tmp_path / "new")
    [row] = measure(**REPLAY, server=serve(tmp_path / "new")).rows
    assert counts(row) == recorded
    [row] = measure(**REPLAY).rows
    assert "Check that the server holds the program's trees" in row.figures.reason


def test_each_fix_spares_the_file_operations_that_a_rewrite_would(server):
    rewritten = {
        "none": ("1 2 1 2", "A B A"),
        "repeats+reopens": ("1 2", "A B"),
        "reopens": ("1 2", "A B A A B A"),
    }
    wanted = {fix: record(READS, server, *rewritten[fix]) for fix in reversed(rewritten)}
    summary = measure(**REPLAY, fix=",".join([*rewritten, "reconnects"]))
    *rows, kept = summary.rows
    assert [counts(row) for row in rows] == [wanted[fix] for fix in rewritten]
    assert (counts(kept)["connections"], summary.failed) == (1, False)


def test_no_other_mode_reads_a_node_whose_data_the_program_did_not_fetch(server):
    record(READS, server, "1 2", "?A ?RUNME")
    files, thin, batched = measure(**REPLAY, mode="distributed,thin,getmany").rows
    assert files.is_ok
    for row in (thin, batched):
        assert row.figures.status == "skipped" and "only asked for its facts" in row.figures.reason


def facts(name, nid, kind=4, dtype=52):
    path = rf"\ODD::TOP:{name}"
    asked = "".join(
        f'getnci({path},"{each}"),' for each in ("NID_NUMBER", "CLASS", "DTYPE", "LENGTH")
    )
    return {f"[{asked}GetNumSegments({path})]": np.int32([nid, kind, dtype, 4032, 0])}


def holding(name, nid, text):
    return facts(name, nid, 194, 199) | {rf'decompile(`getnci(\ODD::TOP:{name},"RECORD"))': text}


PLAIN = facts("A", 1) | facts("B", 2) | facts("NOTHING", 3)
SUM = holding("SUM", 5, r"\ODD::TOP:A + \ODD::TOP:B")


def test_a_node_is_read_once_with_the_nodes_that_it_refers_to(server):
    fragile = FragileServer(server, answers=PLAIN | SUM)
    with fragile.running() as address:
        record(READS, address, "1", "SUM B")
        [row] = measure(**REPLAY, mode="thin").rows
    read = [each for each in fragile.expressions if each.startswith("\\")]
    assert (row.is_ok, read) == (True, [r"\ODD::TOP:SUM", r"\ODD::TOP:B"])


@pytest.mark.parametrize(
    ("held", "said"),
    [
        (holding("RUNME", 4, 'SPAWN("x")'), "calls SPAWN"),
        (holding("RUNME", 4, "mine(1)"), "--allow-functions mine"),
        (holding("RUNME", 4, 'BUILD_PATH("X")'), "finds other nodes only as it runs"),
        (holding("RUNME", 4, r"\ODD::TOP:X") | holding("X", 6, "a->b()"), "refers to a node that"),
        (holding("RUNME", 4, r"\ODD::TOP:B"), "but not evaluated"),
        (holding("RUNME", 4, r"\ODD::TOP:RUNME"), "refers to itself"),
    ],
)
def test_a_fetched_node_that_would_run_more_than_the_program_did_is_not_read(server, held, said):
    fragile = FragileServer(server, answers=PLAIN | held)
    with fragile.running() as address:
        record(READS, address, "1", "A RUNME")
        [row] = measure(**REPLAY, mode="thin").rows
    assert row.figures.mb_s_total is None and said in row.figures.reason
    assert not any(each.startswith("\\") for each in fragile.expressions)


def test_a_node_with_no_value_is_left_out_of_the_getmany(server):
    fragile = FragileServer(server, answers=PLAIN, empty_from=2)
    with fragile.running() as address:
        record(READS, address, "1 2", "A B NOTHING A B")
        [row] = measure(**REPLAY, mode="getmany").rows
    assert (fragile.crashes, row.figures.reads, total_tally(row.record).batches) == (0, 9, 3)


@pytest.mark.parametrize(
    "operation",
    [
        FileOperation(Io.OPEN_ONE, TreeFile(Shot("../etc", 1), ".tree"), (), "", 8),
        FileOperation(Io.READ_X, TreeFile(Shot("odd", 1), ".datafile"), (0, 0, -1), "", 8),
    ],
)
def test_a_forged_file_operation_is_not_sent(operation):
    with pytest.raises(NotAReadError):
        work_of(Request(RequestKind.NODE, 0, 0, operations=[operation]))


TRAPS = """
import os, sys, numpy as np, MDSplus as mds
os.environ["default_tree_path"] = sys.argv[1]
with mds.Tree("part", 1, "NEW") as tree:
    tree.addNode("DEEP", "SIGNAL")
    tree.write()
    tree.getNode("DEEP").putData(np.arange(500, dtype="f4"))
with mds.Tree("odd", 1, "NEW") as tree:
    for name in ("A", "SEG", "NOTHING", "RUNME", "SUM"):
        tree.addNode(name, "SIGNAL")
    tree.addNode(".PART", "SUBTREE")
    tree.write()
with mds.Tree("odd", 1) as tree:
    tree.getNode("A").putData(np.arange(500, dtype="f4"))
    tree.getNode("SUM").putData(tree.tdiCompile("A + .PART:DEEP"))
    tree.getNode("NOTHING").putData(tree.tdiCompile('if_error(1 / "x", *)'))
    tree.getNode("RUNME").putData(tree.tdiCompile('spawn("touch %s/ran")' % sys.argv[1]))
    for first in range(0, 20_000, 1000):
        ends = mds.Float64(first), mds.Float64(first + 999)
        values = np.random.default_rng(first).standard_normal(1000, dtype="f4")
        tree.getNode("SEG").makeSegment(*ends, mds.Range(*ends, mds.Float64(1)), values)
"""
OPENS = """
import contextlib, os, sys, MDSplus as mds
os.environ["default_tree_path"] = sys.argv[1] + "::"
tree = mds.Tree("odd", 1, "READONLY")
def data(*names):
    for name in names:
        with contextlib.suppress(Exception):
            tree.getNode(name).data()
{}
tree.close()
"""


@pytest.mark.parametrize(
    ("program", "reads_in_other_modes"),
    [
        ("[node.length for node in tree.getNodeWild('***')]", None),
        ("tree.getNode('RUNME').record", None),
        ("tree.getNode('SEG').getSegment(3).data()", None),
        ("data('A', 'SUM', 'NOTHING', 'SEG', '.PART:DEEP')", 4),
    ],
)
def test_real_programs_are_replayed_and_run_no_code(
    mdsplus, host, tmp_path, program, reads_in_other_modes
):
    variables = mdsplus.environment()
    subprocess.run([sys.executable, "-c", TRAPS, tmp_path], env=os.environ | variables, check=True)
    server = listen(host, mdsplus, tmp_path, {"default_tree_path": str(tmp_path)})
    recorded = record(OPENS.format(program), server, **variables)
    summary = measure(**REPLAY, engine="mdsplus", mode="distributed,thin,getmany")
    files, *others = summary.rows
    assert counts(files) == recorded
    assert [row.figures.reads if row.is_ok else None for row in others] == [
        reads_in_other_modes
    ] * 2
    advice = cli("advise", *flags(**REPLAY | {"rounds": 3}, engine="mdsplus"), "--format=json")
    modes = {each["mode"] for each in json.loads(advice.stdout)["fixes"]}
    assert ("thin" in modes) == bool(reads_in_other_modes)
    assert not Path("ran").exists()
