"""Each question, on each source of work that it accepts. Steady data must raise no alarm."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

import mdsbench
from mdsbench import builtin
from mdsbench.engines.builtin import BuiltinEngine
from mdsbench.model.axes import AXES
from mdsbench.model.fixtures import Recipe
from mdsbench.model.writes import SCRATCH_VARIABLE
from mdsbench.workloads.fixtures import store
from mdsbench.workloads.writes import folders
from tests.answers import question_of, rendered
from tests.installations import install
from tests.support import SAMPLES, cli, flags
from tests.writes.conftest import stand_in  # noqa: F401

PROGRAM = """
import sys, mdsthin
for shot in range(1, 7):
    connection = mdsthin.Connection(sys.argv[1])
    connection.openTree("own", shot)
    for name in ("SMALL", "OTHER", "LARGE"):
        connection.get(name)
    connection.disconnect()
"""
NEAR_AND_FAR = """
question = "distance"
mode = ["thin", "getmany"]
[[experiment]]
name = "near"
link = "1gbit"
[[experiment]]
name = "far"
link = "1gbit@5ms"
"""
WRITERS = {"writers": 1, "clients": "0,1", "write_samples": 500, "duration": 1}
LEFT_ALONE = ("compression", "wire_compression", "malloc", "profile", "congestion")
QUESTIONS = {
    "contest": {"mode": "thin,getmany"},
    "scaling": {"clients": "1,2,3", "duration": 0.2},  # In less, one late client seems starved.
    "distance": {"mode": None},
    "upgrade": {},
    "writing": WRITERS,
    "deadline": WRITERS | {"write_every": "20ms", "deadline": "30s", "rounds": 1},
    "advice": {"mode": "thin,getmany", "rounds": 3}
    | {axis: f"{AXES[axis].default}," for axis in LEFT_ALONE},
    "proof": {"mode": "thin,", "fix": "reconnects", "rounds": 3},
}
SOURCES = ("fixtures", "signals", "archive", "replay")
NOT_ACCEPTED = {
    "distance": ["signals"],  # Only the lab has paths to choose from.
    "advice": ["replay"],
    "proof": ["fixtures", "signals", "archive"],
}
CASES = [
    (q, source) for q in QUESTIONS for source in SOURCES if source not in NOT_ACCEPTED.get(q, ())
]


@pytest.fixture
def trees():
    """The signals differ in size, as a site's do, and the largest comes last."""
    folder = Path("trees/own").absolute()
    folder.mkdir(parents=True)
    for shot in range(1, 7):
        sizes = {"SMALL": 10, "OTHER": 100, "LARGE": 50_000}
        nodes = {name: ("$", [np.arange(n, dtype="f4") + shot]) for name, n in sizes.items()}
        builtin.write_tree(folder, "own", shot, nodes, compress=True)
    return folder


def work_from(source, is_in_the_lab, serve, trees):
    if source == "fixtures":
        return {"workload": "nodes"}
    scratch = {SCRATCH_VARIABLE: str(folders.prepare(Path("scratch")))}
    server = serve(trees, **scratch)
    work = {"tree": "own", "signals": "SMALL,OTHER,LARGE", "shots": "1-6"}
    if source == "replay":
        cli("record", "--output=p.mdsrec", "--", sys.executable, "-c", PROGRAM, server)
        work = {"replay": "p.mdsrec"}
    site = {"server": server, "connect_rate": 10_000, "allow_writes": True}
    return work | {"samples": None} | ({"archive": trees.parent} if is_in_the_lab else site)


@pytest.mark.parametrize(("question", "source"), CASES)
def test_steady_data_gets_an_answer_and_no_alarm(question, source, trees, serve, request):
    options = {"mode": "thin", "rounds": 2} | QUESTIONS[question]
    is_in_the_lab = source in ("fixtures", "archive") or question == "distance"
    if is_in_the_lab:
        request.getfixturevalue("long_wire")
    if "writers" in options:
        request.getfixturevalue("stand_in")
    if question == "distance":
        Path("distance.toml").write_text(NEAR_AND_FAR)
    if question == "upgrade":
        clients = [install("old", "7.96.17"), install("new", "7.145.6")]
        options |= {"client_mdsplus": ",".join(clients), "engine": None}
        if source == "fixtures":  # Those stand-ins cannot write them.
            recipe = Recipe("digitizer", SAMPLES)
            options["trees"] = store.build(Path("fixtures"), recipe, BuiltinEngine()).folder
    options |= work_from(source, is_in_the_lab, serve, trees)
    verb = "advise" if question in ("advice", "proof") else "run"
    plan = ["distance.toml"] if question == "distance" else []
    words = [each.removesuffix("=True") for each in flags(**options)]
    done = cli(verb, *plan, *words, "--output=result.json", "--format=json")
    assert done.returncode == 0, done.stderr + done.stdout

    said, result = json.loads(done.stdout), mdsbench.load_result("result.json")
    assert said["question"] == question
    assert [each["claim"] for each in said["findings"] if each["topic"] == "problem"] == []
    assert {each["status"] for each in said["cases"]} == {"ok"}
    assert (
        json.loads(rendered(result, "json"))["answer"]["sentences"] == said["answer"]["sentences"]
    )
    assert question_of(result).chart() and question_of(result).table().rows
