"""`mdsbench survey`, from end to end."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from mdsbench.cli import main
from mdsbench.inputs.signals import read_signals
from mdsbench.tdi.loops import NAMES_AT_ONCE
from tests.engines.test_interoperability import listen
from tests.support import cli, words
from tests.survey.support import TRAPS, blamed, counts, digests, last_name, walked, write
from tests.testbeds.old_server import OldServer

NODES = {"PLAIN": counts(100_000), "A": counts(10), "B": "A * 2", "RUNS": 'spawn("touch ran.txt")'}
NODES |= {"OWN": "calibrate(A)", "WRONG": 'A + "text"'}


def survey(*arguments, engine="builtin"):
    return cli("survey", f"--engine={engine}", "--connect-rate=1000", "--output=s.json", *arguments)


@pytest.fixture
def trees():
    for shot in range(1, 6):
        folder = write("trees", NODES, shot=shot, compress=False)
    return folder


def test_a_server_and_a_tree_are_enough(serve, trees):
    for file in list(trees.glob("own_001.*")):
        for shot in range(1000, 1100 + NAMES_AT_ONCE):  # Their listing takes several requests.
            os.link(file, trees / file.name.replace("001", str(shot)))
    done = survey("--server", serve(trees), "--tree=own")
    assert done.returncode == 0, done.stderr + done.stdout
    assert len(done.stdout.splitlines()) <= 24, done.stdout
    said = words(done.stdout)
    assert "6 nodes, shots 3097-3099" in said and "a sample of 4 nodes takes" in said
    assert "[uncompressed] PLAIN has 200 KB that is not compressed" in said
    assert "not proved, since that takes real MDSplus" in said
    assert "Not read: RUNS, since it calls spawn." in said
    assert "add --allow-functions calibrate" in said and "No value from WRONG" in said

    document = json.loads(cli("show", "s.json", "--format=json").stdout)
    assert document["shots"] == [3097, 3098, 3099]
    assert {(n["bytes"], n["segments"]) for n in document["nodes"] if "PLAIN" in n["path"]} == {
        (200_032, 0)
    }
    [finding] = document["findings"]
    assert (finding["code"], finding["nodes"]) == ("uncompressed", [r"\OWN::TOP:PLAIN"])
    assert finding["gain"] is None
    assert finding["example"] in cli("show", "s.json", "--details").stdout

    Path("list.csv").write_text(cli("show", "s.json", "--format=csv").stdout)
    listed = read_signals("list.csv")
    assert {last_name(each.expression) for each in listed.signals} == {"PLAIN", "A", "B", "WRONG"}
    assert not listed.notes
    assert cli("report", "s.json").returncode == 0
    assert "compressDatafile" in Path("s.html").read_text()


def test_an_archive_needs_no_tree_and_its_subtrees_are_not_taken_for_trees(lab, trees):
    shutil.copytree(TRAPS, trees / "more")
    before = digests(trees)
    done = survey("--archive", trees, "--format=json")
    assert done.returncode == 0, done.stderr + done.stdout
    found = json.loads(done.stdout)
    assert {each["path"].partition(":")[0] for each in found["nodes"]} == {r"\OWN", r"\TRAPS"}
    assert {each["code"] for each in found["findings"]} == {"uncompressed", "small-segments"}
    assert digests(trees) == before


def test_a_tree_with_nothing_safe_to_read_is_still_surveyed(serve):
    server = serve(write("a", {"RUNS": NODES["RUNS"]}))
    done = survey("--server", server, "--tree=own")
    assert done.returncode == 0, done.stderr
    assert "No client can be named, since no node is safe to read" in words(done.stdout)
    assert cli("show", "s.json").stdout == done.stdout
    assert cli("report", "s.json").returncode == 0


def test_an_old_server_is_surveyed_through_its_own_folders(serve):
    folder = write("a", {"PLAIN": NODES["PLAIN"]}, tree="mdsbench", compress=False)
    old = OldServer(serve(folder), protocol=0)
    with old.running() as address:
        done = survey("--server", address, "--tree=mdsbench")
    assert (done.returncode, old.crashes) == (0, 0), done.stderr
    assert "[uncompressed] PLAIN" in done.stdout and "older than MDSplus 7.79" in words(done.stdout)


def test_a_tree_that_is_not_there_keeps_an_earlier_survey(serve, trees):
    server = serve(trees)
    Path("s.json").write_text('{"format": 3, "mdsbench": "0.3.0"}')
    for flags, told in [("--tree=nope", "Check the tree's name"), ("--tree=own --shots=77", "77")]:
        done = survey("--server", server, *flags.split())
        assert done.returncode == 2 and told in done.stderr
    assert Path("s.json").read_text().endswith('"0.3.0"}')


@pytest.mark.no_server
@pytest.mark.parametrize(
    ("flags", "told"),
    [
        ("", "give either --server"),
        ("--server=127.0.0.1:1", "Name the main one in --tree"),
        ("--server=127.0.0.1:1,127.0.0.1:2 --tree=t", "two surveys"),
        ("--server=127.0.0.1:1 --tree=t --link=1gbit", "cannot be shaped"),
        ("--server=127.0.0.1:1 --tree=a/b", "not a tree's name"),
        ("--archive=nowhere", "no folder that you can read"),
    ],
)
def test_bad_flags_are_refused_at_once(flags, told, capsys):
    assert main(["survey", *flags.split()]) == 2
    assert told in capsys.readouterr().err


def with_mdsplus(engine, *arguments, **variables):
    environment = os.environ | engine.environment() | variables
    environment["PYTHONPATH"] = str(engine.installation.root / "python")
    subprocess.run([sys.executable, *map(str, arguments)], env=environment, check=True, timeout=100)


def test_real_mdsplus_runs_no_hidden_code(mdsplus, host):
    shutil.copytree(TRAPS, "traps")
    server = listen(
        host, mdsplus, Path("traps"), {"default_tree_path": str(Path("traps").absolute())}
    )
    done = survey("--server", server, "--tree=traps", "--budget=60s", engine="mdsplus")
    assert done.returncode == 0, done.stderr + done.stdout
    assert "a sample of 4 nodes" in words(done.stdout) and "times as fast" in words(done.stdout)
    assert not list(Path().rglob("ran.txt"))


def test_every_cure_is_proved_and_cures_a_copy_as_printed(mdsplus, lab):
    folder = Path("faults").absolute()
    folder.mkdir()
    with_mdsplus(mdsplus, Path(__file__).with_name("write_trees.py"), "faults", folder)
    assert blamed(walked(folder, "faults")) == {
        "small-segments": {"TINY", "LOCKED"},
        "uncompressed": {"PLAIN", "PLAIN_SEG"},
        "dead-space": {"REWRITTEN"},
        "unsegmented": {"LONG"},
        "long-chain": {"HEAD", "RESULT"},
        "wide-type": {"WIDE", "WIDE32", "WIDE_SEG"},
    }
    before = digests(folder)
    done = survey("--archive", folder, "--budget=180s", "--format=json", engine="mdsplus")
    assert done.returncode == 0, done.stderr + done.stdout
    assert digests(folder) == before
    findings = json.loads(done.stdout)["findings"]
    assert [each["remedy"] for each in findings if not each["gain"]] == []
    for each in filter(lambda each: each["example"], findings):
        with_mdsplus(mdsplus, "-c", each["example"], default_tree_path=str(folder))
    left = set().union(*blamed(walked(folder, "faults")).values())
    assert left - {"LINK6", "STEP6"} <= {
        last_name(n) for f in findings if not f["example"] for n in f["nodes"]
    }
    assert not list(Path().rglob("ran.txt"))
