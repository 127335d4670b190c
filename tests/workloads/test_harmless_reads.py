"""A site's own signals are read in no way that crashes mdsip, spins it, or spoils another read."""

import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import mdsbench
from mdsbench import builtin
from mdsbench.analysis.figures.group import total_tally
from mdsbench.builtin import layout
from mdsbench.model.tally import NO_SUCH_NODE, PTDATA_FAILED, SignalTotal
from tests.answers import answer_to, findings_of
from tests.engines.test_interoperability import listen
from tests.fragile_server import FragileServer
from tests.support import cli, flags, measure, words
from tests.synthetic import passes, tallies
from tests.workloads.test_own_data import SITE

OWN = {"tree": "own", "signals": "A", "shots": "1-3", **SITE}


@pytest.fixture
def folder(tmp_path):
    nodes = {name: ("$", [np.arange(100, dtype=np.float32)]) for name in ("A", "NOTHING", "PART")}
    for shot in (1, 2, 3):
        builtin.write_tree(tmp_path, "own", shot, nodes, compress=False)
    return tmp_path


@pytest.fixture
def server(serve, folder):
    return serve(folder)


def mark_read_only(file):
    content = bytearray(file.read_bytes())
    content[1] |= 0x10
    file.write_bytes(content)


def mount_part(file):
    """Makes the node PART a subtree."""
    content = bytearray(file.read_bytes())
    version, marks, spare, tags, _, nodes = layout.HEADER.unpack_from(content)
    layout.HEADER.pack_into(content, 0, version, marks, spare, tags, 1, nodes)
    content[layout.PAGE + 3 * layout.NODE.size + 28] = layout.USAGE_SUBTREE
    file.write_bytes(content + (3).to_bytes(layout.PAGE, "little"))


def test_a_node_with_no_value_in_a_later_shot_is_kept_out_of_that_getmany(server):
    fragile = FragileServer(server, empty_from=3)
    with fragile.running() as address:
        options = OWN | {"signals": "NOTHING,A", "mode": "thin,getmany"}
        summary = measure(**options, server=address)
    assert (fragile.crashes, summary.failed) == (0, False)
    assert [(row.figures.reads, row.figures.missing_reads) for row in summary.rows] == [(5, 1)] * 2


@pytest.mark.parametrize("tree", ["own", "part"])
def test_a_shot_with_a_read_only_tree_is_named_and_never_opened(server, folder, tree):
    builtin.write_tree(folder, "part", 2, {"X": ("1", [])}, compress=False)
    mount_part(folder / "own_002.tree")
    mark_read_only(folder / f"{tree}_002.tree")
    fragile = FragileServer(server)
    with fragile.running() as address:
        summary = measure(**OWN, server=address, mode="thin,getmany")
        told = cli("doctor", "--engine=builtin", "--tree=own", "--shots=1-3", "--server", address)
    assert f"tree {tree} is marked read-only" in summary.result.bad_shots[2]
    assert [row.figures.reads for row in summary.rows] == [2, 2]
    assert told.returncode == 1 and f"shot 2 (tree {tree} is marked read-only" in words(told.stdout)
    assert set(fragile.opened) == {1, 3}


def test_the_looks_before_a_copy_open_no_read_only_tree(server, folder):
    pytest.importorskip("h5py")
    mark_read_only(folder / "own_002.tree")
    fragile = FragileServer(server)
    with fragile.running() as address:
        summary = measure(**OWN, server=address, mode="hdf5", time_range="0:1")
    assert list(summary.result.bad_shots) == [2]
    assert set(fragile.opened) == {1, 3}


def test_a_release_that_can_read_a_read_only_tree_does(server, folder):
    mark_read_only(folder / "own_002.tree")
    with FragileServer(server, release="7-96-17").running() as address:
        [row] = measure(**OWN, server=address, mode="thin").rows
    assert row.figures.reads == 3


def test_a_replay_opens_no_shot_that_has_been_marked_since(server, folder):
    program = (
        "import sys, mdsthin as m; c = m.Connection(sys.argv[1]); c.openTree('own', 2); c.get('A')"
    )
    cli("record", "--output=it.rec", "--", sys.executable, "-c", program, server)
    mark_read_only(folder / "own_002.tree")
    fragile = FragileServer(server)
    with fragile.running() as address:
        [row] = measure(replay="it.rec", server=address, **SITE).rows
    assert "is marked read-only" in row.figures.reason and not fragile.opened


def test_real_mdsplus_reads_no_read_only_tree_in_any_mode(mdsplus, host, folder):
    mark_read_only(folder / "own_002.tree")
    server = listen(host, mdsplus, folder, {"default_tree_path": str(folder)})
    for mode in ("thin", "distributed", "local"):
        options = OWN | {"mode": mode, "local_path": str(folder), "timeout": 5}
        summary = measure(**options, server=server, engine="mdsplus")
        assert "is marked read-only" in summary.result.bad_shots[2]
        assert summary.rows[0].figures.reads == 2


def test_a_time_context_is_cleared_before_the_next_signal(server):
    window = "SetTimeContext(1,2,*); A"
    fragile = FragileServer(server, answers={window: np.float32([1, 2])})
    Path("list.txt").write_text(f"own {window}\nown A\n")
    with fragile.running() as address:
        measure(**OWN | {"signals": "list.txt"}, server=address, mode="thin,getmany")
    after = [b for a, b in itertools.pairwise(fragile.expressions) if a == window]
    assert len(after) >= 6 and set(after) == {"SetTimeContext(*,*,*)"}


SEGMENTED = """
import os, sys, numpy as np, MDSplus as mds
os.environ["seg_path"] = sys.argv[1]
for shot in (1, 2):
    with mds.Tree("seg", shot, "NEW") as tree:
        tree.addNode("S", "SIGNAL")
        tree.write()
        ends = mds.Float64(0), mds.Float64(999)
        tree.getNode("S").makeSegment(*ends, mds.Range(*ends, mds.Float64(1)), np.ones(1000, "f4"))
"""


def test_with_real_mdsplus_a_window_leaves_the_next_signal_whole(mdsplus, host, tmp_path):
    subprocess.run(
        [sys.executable, "-c", SEGMENTED, tmp_path],
        env=os.environ | mdsplus.environment(),
        check=True,
    )
    server = listen(host, mdsplus, tmp_path, {"default_tree_path": str(tmp_path)})
    Path("list.txt").write_text("seg SetTimeContext(0D0, 9D0, *); S\nseg S\n")
    options = {"signals": "list.txt", "shots": "1,2", "mode": "thin,getmany,distributed", **SITE}
    summary = measure(**options, server=server, engine="mdsplus")
    for row in summary.rows:
        entries = total_tally(row.record).ledger.signals
        assert (entries[0].data_bytes, entries[1].data_bytes) == (2 * 40, 2 * 4000)


@pytest.mark.no_server
@pytest.mark.parametrize(
    "text",
    [
        "while(1){_a=1;}",
        'SetTimeContext(0,1,.1,"MinMax"); A',
        '"f"="system"',
        "fun f(){return(1);}",
        "dim_of(_first)",
        "mine(_first)",
        "public _x",
    ],
)
def test_a_list_is_held_to_the_rules_of_a_replay(text):
    Path("list.yaml").write_text(json.dumps({"trees": {"own": ["_first = A", text, "mine(B)"]}}))
    plan = mdsbench.load_plan(server="mds1", signals="list.yaml", shots="1")
    assert len(plan.signals) == 2 and any("left out" in note for note in plan.notes)


def leads(summary):
    [finding] = [each for each in findings_of(summary) if each.code == "missing-everywhere"]
    assert answer_to(summary).sentences[0] == finding.claim
    return finding.claim


def test_a_subtree_that_is_missing_in_every_shot_leads_the_answer(server, folder):
    for file in folder.glob("own_*.tree"):
        mount_part(file)
    options = OWN | {"signals": "A,GONE", "server": server, "mode": "thin,getmany"}
    assert leads(measure(**options)).startswith("Subtree part is missing in every shot")
    advice = cli("advise", *flags(**options | {"rounds": 3}), "--format=json")
    assert json.loads(advice.stdout)["recommendation"].startswith("Subtree part is missing")


def test_a_missing_subtree_is_not_blamed_for_another_error():
    result = passes(signals="X,Y,Z")
    result.absent_subtrees = {"part": result.plan.shots}
    for tally in tallies(result.cases[0]):
        for position, reason in ((1, NO_SUCH_NODE), (2, "%TDI-E-SYNTAX")):
            tally.ledger.signals[position] = entry = SignalTotal()
            entry.add_gap(reason, 1)
    subtree, _, other = leads(result).partition("is up. ")
    assert "signals: Y." in subtree and "SYNTAX" in other and "signals: Z." in other


def test_a_tree_that_is_missing_in_every_shot_leads_the_answer(server):
    options = OWN | {"signals": r"A,\efit::ip", "server": server, "mode": "thin"}
    assert leads(measure(**options)).startswith("Tree efit is missing in every shot")


@pytest.mark.no_server
def test_ptdata_that_fails_in_every_shot_leads_the_answer_and_a_gap_in_some_does_not():
    for reads, is_led in ((0, True), (1, False)):
        result = passes(signals='X,ptdata2("ip")')
        for tally in tallies(result.cases[0]):
            tally.ledger.signals[1] = entry = SignalTotal(reads)
            entry.add_gap(PTDATA_FAILED, 1)
        first = answer_to(mdsbench.summarize(result)).sentences[0]
        assert first.startswith("PTDATA failed in every shot") == is_led
