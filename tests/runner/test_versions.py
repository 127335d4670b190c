"""Installations take turns in one run. Stand-ins play them, so that no MDSplus is needed."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

import mdsbench
from mdsbench.engines.builtin import BuiltinEngine
from mdsbench.engines.installation import installation_at
from mdsbench.errors import MdsbenchError
from mdsbench.model.fixtures import Recipe
from mdsbench.runner.resuming import plan_to_resume, remember_flags
from mdsbench.workloads.fixtures import store
from tests.answers import findings_of
from tests.installations import install
from tests.support import SAMPLES, background, measure
from tests.synthetic import run_at


@pytest.fixture(scope="module")
def trees(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trees")
    return store.build(folder, Recipe("digitizer", SAMPLES), BuiltinEngine()).folder


@pytest.fixture(scope="module")
def site(trees):
    options = ("--listen=127.0.0.1:0", "--engine=builtin", f"--trees={trees}")
    with background("serve", *options) as running:
        yield running.process.stdout.readline().split(" on ")[1].split()[0]


@pytest.fixture(autouse=True)
def no_real_mdsplus(monkeypatch):
    monkeypatch.delenv("MDSPLUS_DIR", raising=False)


def on_loopback(trees, **options):
    usual = {"engine": "auto", "testbed": "loopback", "workload": "small", "mode": "thin"}
    return measure(trees=trees, **usual | options)


def test_each_end_reports_its_own_version_and_a_pair_that_fails_comes_first(trees):
    both = [install("old", "7.96.17", refuses="7.145"), install("new", "7.145.6")]
    summary = on_loopback(trees, client_mdsplus=both, server_mdsplus=both)
    columns = ("client_version", "server_version", "engine_version", "status")
    assert [tuple(map(row.columns.get, columns)) for row in summary.rows] == [
        ("7.96.17", "7.96.17", "7.96.17", "ok"),
        ("7.96.17", "7.145.6", "7.96.17", "failed"),
        ("7.145.6", "7.96.17", "7.145.6", "ok"),
        ("7.145.6", "7.145.6", "7.145.6", "ok"),
    ]
    assert "client 7.96.17 and server 7.145.6 does not work" in findings_of(summary)[0].claim


@pytest.mark.parametrize(
    ("habit", "code", "evidence"),
    [
        ({"misreads": {"SHOTS001": "SHOTS002"}}, "other-values", "reads SHOTS001 otherwise"),
        ({"dies_on": "103"}, "incompatible", "cannot read shot 103"),
    ],
)
def test_own_data_that_one_version_gets_wrong_is_that_versions_fault(site, habit, code, evidence):
    clients = [install("old", "7.96.17"), install("new", "7.145.6", **habit)]
    own = {"signals": "SHOTS000,SHOTS001", "tree": "mdsbench", "shots": "101-103", "mode": "thin"}
    brief = {"engine": "auto", "samples": None, "duration": 0.01, "connect_rate": 500}
    summary = measure("upgrade", server=site, client_mdsplus=clients, **own, **brief)
    first = findings_of(summary)[0]
    assert (first.code, first.rows, summary.result.bad_shots) == (code, summary.rows[1:], {})
    assert evidence in first.evidence[0]
    assert [row.columns["server_version"] for row in summary.rows] == ["mdsbench builtin"] * 2


@pytest.mark.parametrize(
    ("axis", "folder", "message"),
    [
        ("client_mdsplus", "absent", "--client-mdsplus .*absent: there is no such folder"),
        ("server_mdsplus", ".", "--server-mdsplus .*: it has no bin/mdsip"),
    ],
)
def test_a_broken_installation_stops_the_run_before_it_starts(trees, axis, folder, message):
    with pytest.raises(MdsbenchError, match=message):
        on_loopback(trees, **{axis: folder})


@pytest.mark.no_server
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"client_mdsplus": "/a:/b"}, "no : or ;"),
        ({"client_mdsplus": "/a", "engine": "builtin"}, "Drop --engine builtin"),
        ({"server_mdsplus": "/a,/b", "server": "mds1"}, "HOST:OLD_PORT,HOST:NEW_PORT"),
        ({"server_mdsplus": "/a,/b", "hosts": "node1"}, "give both --server-host and"),
    ],
)
def test_flags_that_cannot_work_are_refused(options, message):
    with pytest.raises(MdsbenchError, match=message):
        mdsbench.load_plan("upgrade", **options)


@pytest.mark.no_server
@pytest.mark.parametrize("table", ["", "[[experiment]]", "[own_work]"])
def test_no_plan_file_may_name_an_installation(table):
    Path("plan.toml").write_text(f'{table}\nserver_mdsplus = "/tmp/theirs"')
    with pytest.raises(MdsbenchError, match="Give --server-mdsplus on the command line"):
        mdsbench.load_plan("plan.toml")


@pytest.mark.no_server
def test_a_strangers_result_cannot_choose_the_installations_of_a_resumed_run():
    earlier = run_at(1, client_mdsplus="/tmp/a,/tmp/b")
    earlier.finished = False
    remember_flags(run_at(1, client_mdsplus="/tmp/mine").plan)
    with pytest.raises(MdsbenchError, match="add --client-mdsplus /tmp/a,/tmp/b"):
        plan_to_resume(earlier, None, {})
    assert plan_to_resume(earlier, None, {"client_mdsplus": "/tmp/a,/tmp/b"}) == earlier.plan
    remember_flags(earlier.plan)
    assert plan_to_resume(earlier, None, {}) == earlier.plan


@contextmanager
def library_of(root):
    """A process that has loaded a library of MDSplus's name from that installation."""
    library = Path(root, "lib/libMdsShr.so").absolute()
    library.parent.mkdir(parents=True)
    subprocess.run(["cc", "-shared", "-x", "c", os.devnull, "-o", library], check=True)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen("cat", env=os.environ | {"LD_PRELOAD": str(library)}, **pipes) as cat:
        cat.stdin.write(b"loaded\n")
        cat.stdin.flush()
        cat.stdout.readline()
        yield cat.pid


@pytest.mark.no_server
def test_an_installation_borrows_no_library_or_function_of_another(monkeypatch, tmp_path):
    monkeypatch.setenv("MDS_PATH", f"{tmp_path}/old/tdi;/site/tdi")
    with library_of("old") as pid:
        installation_at("old").check_loaded_by(pid)
        with pytest.raises(MdsbenchError, match="two installations would be mixed"):
            installation_at("new").check_loaded_by(pid)
    assert installation_at("new").environment()["MDS_PATH"] == f"/site/tdi;{tmp_path}/new/tdi"
