"""What a run picks for itself, wildcards, and the reasons beside slow signals."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import mdsbench
from mdsbench import MdsbenchError, builtin
from mdsbench.analysis.storage.reasons import why_slow
from mdsbench.inputs.signals import read_signals
from mdsbench.model.budget import Budget
from mdsbench.runner.picking import picked
from tests.support import cli, flags, measure, python_m, words

WAVE = ("$", [np.arange(1000, dtype=np.float32)])
NODES = {"BP01": WAVE, "BP02": WAVE, "BP10": WAVE, "BP": WAVE, "IP_2": WAVE, "FICKLE": WAVE}
SITE = {"samples": None, "duration": None, "connect_rate": 10_000, "mode": "thin"}


def write(folder, shot, tree="own", **others):
    builtin.write_tree(folder, tree, shot, NODES | others, compress=False)


@pytest.fixture
def folder(tmp_path):
    """Shots 100 to 105. The newest is cut short, and FICKLE is not safe in the oldest."""
    folder = tmp_path / "trees"
    for shot in range(100, 106):
        fickle = {"FICKLE": ("mine(1)", [])} if shot == 100 else {}
        write(folder, shot, CALLS=("mine(BP01)", []), **fickle)
    (folder / "own_105.tree").write_bytes(b"")
    return folder


@pytest.fixture
def site(serve, folder):
    return {"server": serve(folder), "tree": "own", **SITE}


def pick(**options):
    plan = mdsbench.load_plan(**{"engine": "builtin", **options})
    return picked(plan, Budget(plan.settings.budget), lambda text: None)


def names(plan):
    return {each.name for each in plan.signals}


@pytest.mark.no_server
@pytest.mark.parametrize(
    ("text", "is_sure"),
    [
        *((each, True) for each in ("***", "*", r"\MAG::TOP***", ".DTACQ:INPUT_*", r"\BP*")),
        *((each, True) for each in (r"\TOP.PROBES:BP0%", "BP0?", r"\*::IP", ".*:RAW", "B*_RAW")),
        *((each, False) for each in (r"\ip*2", "A*B", r"\ip**2", ".INPUT_*:RAW", r"\ip*1.5")),
        *((each, None) for each in ("x[*]", r"\a*\b", r"2*\ip", "(A*B)", "A * B", r"\ip*$PI")),
    ],
)
def test_a_wildcard_is_told_from_arithmetic(text, is_sure):
    found = read_signals(text, "own")
    assert [each.expression for each in found.signals] == [text]
    assert found.picks.wildcards == [text] * (is_sure is not None)
    assert found.picks.sure_wildcards == [text] * bool(is_sure)


@pytest.mark.no_server
def test_wildcards_are_read_from_files():
    Path("a.txt").write_text("one ***\ntwo .A:*\nthree,\\\\BP*\n")
    Path("a.yaml").write_text("trees:\n  one: [bp*]\n")
    found = [*read_signals("a.txt").signals, *read_signals("a.yaml").signals]
    assert [(each.tree, each.expression) for each in found] == [
        ("one", "***"),
        ("two", ".A:*"),
        ("three", r"\BP*"),
        ("one", r"\bp*"),
    ]


def test_a_tree_alone_gives_a_sample_of_the_newest_shots_which_can_be_repeated(site, folder):
    done = cli("run", *flags(**site, rounds=None), "--quick", "--output=first.json")
    said = words(done.stdout)
    assert done.returncode == 0
    assert "Picked a sample of 6 nodes and the newest shots, 102-104" in said
    assert "--shots 102-104" in said and "--allow-functions mine" in done.stderr
    first = mdsbench.load_result("first.json").plan
    assert names(first) == set(NODES)

    write(folder, 106)
    cli("run", *flags(**site), "--output=second.json")
    done = cli("compare", "first.json", "second.json")
    assert done.returncode == 2
    assert "the data differ" in words(done.stderr) and "--signals first.json" in words(done.stderr)
    again = mdsbench.load_plan(**site, signals="first.json")
    assert again.own_data() == first.own_data() and not again.picks.is_due
    assert mdsbench.load_plan(**site, signals="first.json", shots="101").shots == [101]


def test_a_node_must_be_safe_in_every_shot(site):
    assert names(pick(**site, shots="100-104")) == set(NODES) - {"FICKLE"}
    assert names(pick(**site, shots="100-104", allow_functions="mine")) == {*NODES, "CALLS"}
    plan = pick(**site, shots="100-105", signals="***")
    assert "FICKLE" not in names(plan)
    assert plan.shots == [100, 101, 102, 103, 104] and "Not read: 1 shot (105)" in plan.notes[1]


def test_shots_that_there_is_no_time_to_check_are_not_read(site, folder):
    for shot in range(200, 400):
        write(folder, shot)
    plan = pick(**site, shots="200-399", signals="BP0*", budget=10, max_mb_s=0.05)
    assert 0 < len(plan.shots) < 200 and plan.shots[-1] == 399
    assert "A larger --budget would help" in plan.picks.left_out[0]


def test_the_tree_decides_what_may_be_arithmetic(site):
    plan = pick(**site, signals="BP*2,IP*2,NO*2,BP0%,bp?0")
    assert [each.name for each in plan.signals] == ["BP*2", "IP_2", "NO*2", "BP01", "BP02", "BP10"]
    with pytest.raises(MdsbenchError, match="matches no node of tree own"):
        pick(**site, signals="NONE*")
    with pytest.raises(MdsbenchError, match=r"nothing to read.*--allow-functions mine"):
        pick(**site, signals="CALL*")


def test_the_newest_shots_are_those_that_every_tree_has(site, folder):
    for shot in (99, 100, 101, 103):
        write(folder, shot, "other")
    assert pick(**site, signals="own BP,other BP").shots == [100, 101, 103]


def test_an_archive_or_a_tree_path_needs_no_server(folder, monkeypatch):
    assert pick(archive=str(folder), signals="own BP").shots == [102, 103, 104]
    assert names(pick(archive=str(folder))) == set(NODES)
    assert names(pick(tree="own", mode="local", local_path=str(folder))) == set(NODES)
    monkeypatch.setenv("own_path", "127.0.0.1:1::/trees")
    with pytest.raises(MdsbenchError, match="Give --shots"):
        pick(tree="own", mode="distributed")


def test_a_dry_run_says_what_it_cannot_know():
    done = cli("run", "--server=127.0.0.1:1", "--tree=own", "--dry-run")
    assert done.returncode == 0 and "cannot know which shots are the newest" in words(done.stdout)


def test_a_resumed_run_does_not_pick_again(site, folder):
    result = measure(**site).result
    write(folder, 106)
    longer = replace(result.plan, settings=replace(result.plan.settings, rounds=2))
    assert mdsbench.run(longer, earlier=result).plan.shots == [102, 103, 104]


def test_a_slow_signal_comes_with_its_reason(site, folder):
    write(folder, 106, BIG=("$", [np.arange(5_000_000, dtype=np.float32)]))
    options = flags(**site, signals="BIG,BP,BP01,BP02 + 1", shots=106, output="out.json")
    document = json.loads(cli("run", *options, "--format=json").stdout)
    reasons = [each["why"] for each in document["cases"][0]["signals"]]
    assert (reasons[0], reasons[3]) == ("20 MB in one record", "BP02: 4 KB in one record")
    assert "20 MB in one record" in words(cli("show", "out.json", "--details").stdout)
    assert why_slow(replace(mdsbench.load_result("out.json"), nodes={}), 0) == ""


def test_advice_and_the_suite_take_a_sample(site):
    done = cli("advise", *flags(**site | {"mode": "thin,getmany"}), "--budget=8", "--format=json")
    assert json.loads(done.stdout)["picked"]["shots"]
    options = [each.replace("--", "--mdsbench-", 1) for each in flags(**site)]
    done = python_m("pytest", "--pyargs", "mdsbench.suite", "-v", *options)
    assert "test_own_data" in done.stdout and " 1 passed" in done.stdout, done.stdout


PATTERNS = ("***", r"\DIAG::TOP***", ".DIAG:SIG*", r"\TOP:SEG%", ".*:SIG1?", "***:SIG1", "IMG*")
ASK_MDSPLUS = """
import json, sys, MDSplus
tree = MDSplus.Tree("plasma", 1000)
found = {p: [str(n.fullpath) for n in tree.getNodeWild(p) if n.length] for p in sys.argv[1:]}
print(json.dumps(found))
"""


def test_wildcards_match_what_mdsplus_finds(mdsplus, tmp_path):
    variables = os.environ | mdsplus.environment() | {"default_tree_path": str(tmp_path)}

    def python(*arguments):
        return subprocess.check_output([sys.executable, *map(str, arguments)], env=variables)

    python(Path(__file__).parents[1] / "write_archive.py", tmp_path, 1)
    for pattern, paths in json.loads(python("-c", ASK_MDSPLUS, *PATTERNS)).items():
        plan = pick(archive=str(tmp_path), signals=f"plasma {pattern}")
        assert paths and [each.expression for each in plan.signals] == sorted(paths), pattern
