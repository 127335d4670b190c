"""A site's own trees, served in the lab."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import mdsbench
from mdsbench import builtin
from mdsbench.analysis.figures.group import total_tally
from mdsbench.engines.builtin import BuiltinEngine
from mdsbench.errors import MdsbenchError
from mdsbench.testbeds.base import Context
from mdsbench.testbeds.lab.lab import Lab
from mdsbench.testbeds.loopback import read_only
from mdsbench.testbeds.loopback.loopback import Loopback
from tests.engines.test_interoperability import listen
from tests.support import cli, flags, measure, rows_of

OWN = {"tree": "own", "shots": "98-101", "samples": None, "duration": None}
UNSHARE = ["unshare", "--user", "--map-root-user", "--mount"]


@pytest.fixture
def archive(tmp_path, lab):
    """Shots 98 to 100, in a folder for each hundred."""
    for shot in (98, 99, 100):
        folder = tmp_path / "my trees" / "own" / f"{shot // 100:02}"
        folder.mkdir(parents=True, exist_ok=True)
        nodes = {"WAVE": ("$", [np.arange(1000, dtype=np.float32) + shot]), "REF": ("WAVE * 2", [])}
        builtin.write_tree(folder, "own", shot, nodes, compress=True)
    return tmp_path / "my trees"


def contents(folder):
    files = (each for each in folder.rglob("*") if each.is_file())
    return {each: (each.read_bytes(), each.stat().st_ctime_ns) for each in files}


def test_every_mode_reads_the_archive_and_what_needs_mdsplus_is_listed(archive, monkeypatch):
    monkeypatch.setenv("own_path", "/somewhere/else")
    before = contents(archive)
    signals = "WAVE,REF,mine(WAVE)"
    modes = "thin,distributed,getmany,local"
    rows = measure(**OWN, archive=archive, signals=signals, mode=modes, link="100mbit").rows
    assert contents(archive) == before
    assert len(rows) == 4
    for row in rows:
        assert (row.figures.reads, row.figures.errors, row.figures.missing_shots) == (6, 0, 1)
        assert total_tally(row.record).all_bytes == 6 * 4000
        assert not row.fault
        listed = "cannot read the function mine (mine(WAVE))"
        assert listed in row.columns["remarks"]


def test_a_recording_is_replayed_without_its_server(archive, host):
    server = listen(host, BuiltinEngine(), archive / "own/00", {})
    program = (
        f"import mdsthin; c = mdsthin.Connection('{server}')\n"
        "for shot in 98, 99: c.openTree('own', shot); c.get('REF')"
    )
    assert (
        cli("record", "--output", "p.mdsrec", "--", sys.executable, "-c", program).returncode == 0
    )
    host.close()
    [row] = measure(replay="p.mdsrec", archive=archive, samples=None, duration=None).rows
    assert (row.columns["testbed"], row.figures.reads, row.figures.errors) == ("lab", 2, 0)


def try_to_write(archive, *targets):
    """What a program on each host of the lab is told when it writes, and when it remounts."""
    plan = mdsbench.load_plan(**OWN, archive=archive, signals="WAVE")
    script = 'mount -o remount,bind,rw "$0"; for each; do echo changed >> "$each"; done'
    command = ["env", "LC_ALL=C", "sh", "-c", f"exec 2>&1; {script}; true", archive, *targets]
    with closing(Lab(Context(plan, BuiltinEngine(), lambda text: None))) as lab:
        for each in lab.server, *lab.clients:
            output = each.start({}, subprocess.check_output, command, text=True).call(str)
            print(output.count("Read-only file system"))


def test_the_kernel_refuses_every_write_of_servers_and_clients(archive, tmp_path):
    for name in ("my trees/sub mount", "linked"):
        (tmp_path / name).mkdir()
    (archive / "link").symlink_to(tmp_path / "linked")
    targets = ["own/00/own_098.datafile", archive / "new", archive / "sub mount/new", "link/new"]
    code = f"import sys, {__name__} as test; test.try_to_write(*sys.argv[1:])"
    staging = 'mount -t tmpfs -o nosuid,noexec,noatime none "sub mount" && "$@"'
    before = contents(tmp_path / "my trees")
    done = subprocess.run(
        [*UNSHARE, "sh", "-c", staging, "-", sys.executable, "-c", code, archive, *targets],
        cwd=archive,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])},
        capture_output=True,
        text=True,
        timeout=100,
        check=False,
    )
    assert done.stdout.split() == ["4", "4"], done.stderr
    assert contents(archive) == before and not any((tmp_path / "linked").iterdir())


def test_on_loopback_landlock_refuses_every_write(archive):
    if not read_only.has_landlock():
        pytest.skip("needs Landlock of Linux 6.2")
    file, before = "own/00/own_098.datafile", contents(archive)
    attempts = [f"open('{file}', 'a')", f"os.truncate('{file}', 0)", f"os.remove('{file}')"]
    attempts += ["os.rename('own', 'other')", "open('new', 'w')"]
    plan = mdsbench.load_plan(**OWN, archive=archive, signals="WAVE", testbed="loopback")
    with closing(Loopback(Context(plan, BuiltinEngine(), print))) as loopback:
        for host in loopback.hosts:
            script = "; ".join(f'"{sys.executable}" -Sc "import os; {each}"' for each in attempts)
            told = host.start({}, subprocess.getoutput, f'cd "{archive}"; {script}').call(str)
            assert told.count("PermissionError") == len(attempts)
    assert contents(archive) == before


def test_without_the_lab_or_landlock_a_writable_archive_is_refused(archive, monkeypatch):
    monkeypatch.setattr(read_only, "has_landlock", lambda: False)
    with pytest.raises(MdsbenchError, match=r"not served.*you can write to"):
        measure(**OWN, archive=archive, signals="WAVE", testbed="loopback")


def test_without_user_namespaces_an_archive_is_read_over_a_link(archive):
    if not read_only.has_landlock():
        pytest.skip("needs Landlock of Linux 6.2")
    no_more = 'echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"'
    options = flags(**OWN, archive=archive, signals="WAVE", format="csv")
    done = cli("run", *options, prefix=[*UNSHARE, "sh", "-c", no_more, "-"])
    rows = [(row["testbed"], row["link"], row["reads"]) for row in rows_of(done.stdout)]
    assert rows == [("loopback", "1gbit", "3")] * 2


def test_subtrees_segments_and_functions_are_read_by_real_mdsplus(mdsplus, lab, tmp_path):
    flat, root = tmp_path / "flat", tmp_path / "archive"
    flat.mkdir()
    writer = Path(__file__).parents[1] / "write_archive.py"
    subprocess.run(
        [sys.executable, writer, flat, "4"], env=os.environ | mdsplus.environment(), check=True
    )
    for file in flat.glob("*_1*"):
        tree, shot = file.stem.split("_")
        (root / tree / shot[:2] / shot[2:]).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, root / tree / shot[:2] / shot[2:])
    (root / "tdi").mkdir()
    (root / "tdi/spoil.fun").write_text(
        f'public fun spoil() {{ spawn("touch {root}/spoilt"); return (1.0); }}\n'
    )
    with (flat / "signals.csv").open("a") as signals:
        signals.write("plasma,spoil()\n")
    before, expected = contents(root), json.loads((flat / "expected.json").read_text())
    own = OWN | {"tree": None, "shots": "1000-1003", "signals": flat / "signals.csv"}
    rows = measure(**own, archive=root, engine="mdsplus", mode="thin,distributed,local").rows
    assert contents(root) == before
    for row in rows:
        assert (row.figures.reads, row.figures.errors) == (expected["reads"] + 3, 0)
        assert total_tally(row.record).all_bytes == expected["bytes"] + 3 * 4
        assert not row.fault
