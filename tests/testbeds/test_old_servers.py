"""Servers from 6.1 on, played by a stand-in."""

import pytest

from mdsbench import MdsbenchError, load_plan
from mdsbench.builtin.expression_service import RELEASE
from mdsbench.clients.checks import gap_in
from mdsbench.clients.login import Greeting, greet
from mdsbench.engines.builtin import BuiltinEngine
from mdsbench.engines.choice import choose_engine
from mdsbench.engines.thin import AnswerError
from mdsbench.engines.tree_paths import servers_of
from mdsbench.model.address import parse_address
from mdsbench.model.fixtures import Recipe
from mdsbench.testbeds.site.paths import choose_tree_path
from mdsbench.workloads.fixtures import store
from mdsbench.workloads.own_data import OwnData
from tests.engines.test_interoperability import listen
from tests.support import SAMPLES, cli, measure, words
from tests.testbeds.old_server import OldServer

FAST = {"workload": "raw", "connect_rate": 10_000}


@pytest.fixture
def fixture():
    return store.cached(Recipe(samples=SAMPLES), choose_engine("builtin"), print)


@pytest.fixture
def modern(serve, fixture):
    return serve(fixture.folder)


def test_a_6_1_server_is_measured_and_never_crashed(modern, engine):
    old = OldServer(modern, protocol=0)
    with old.running() as address:
        summary = measure(server=address, mode="thin", engine=engine, **FAST)
    assert [row.figures.status for row in summary.rows] == ["ok"]
    assert summary.result.server_versions == {address: "unknown"}
    assert old.crashes == 0
    assert not any("PrivateCtx" in text or "TreeClose" in text for text in old.expressions)


def test_what_a_6_1_server_cannot_do_is_skipped_with_the_true_reason(modern, fixture):
    old = OldServer(modern, protocol=0)
    with old.running() as address:
        _, distributed, getmany = measure(
            server=address, mode="thin,distributed,getmany", **FAST
        ).rows
    assert (distributed.figures.status, getmany.figures.status) == ("skipped", "skipped")
    assert "gives a thick client" in distributed.figures.reason
    assert f"--tree-path '{address}::{fixture.folder}'" in distributed.figures.reason
    assert "can crash a 6.1 server" in getmany.figures.reason
    assert old.crashes == 0


def test_no_tree_is_opened_where_all_users_share_one(modern):
    old = OldServer(modern, protocol=2, one_context=True)
    with old.running() as address:
        thin, getmany, distributed = measure(
            server=address, mode="thin,getmany,distributed", **FAST
        ).rows
    assert distributed.figures.status == "ok"
    for row in (thin, getmany):
        assert (row.figures.status, "mdsip -s" in row.figures.reason) == ("skipped", True)
    assert not any("Tree" in text for text in old.expressions)
    assert not old.variables


def test_a_7_96_server_that_keeps_its_users_apart_serves_every_mode(modern):
    with OldServer(modern, protocol=2).running() as address:
        rows = measure(server=address, mode="thin,getmany,distributed,thick", **FAST).rows
    assert [row.figures.status for row in rows] == ["ok"] * 4


def test_a_greeting_tells_the_protocol_and_what_is_compressed(modern, host, fixture):
    with OldServer(modern, protocol=2, level=9).running() as address:
        assert greet(address) == Greeting(2, True, compresses_answers=True, version=RELEASE)
    assert greet(modern) == Greeting(3, False, compresses_answers=False, version=RELEASE)
    zipped = listen(host, BuiltinEngine(), fixture.folder, {}, wire_level=5)
    assert greet(zipped) == Greeting(3, False, compresses_answers=True, version=RELEASE)


def test_compression_that_a_real_client_cannot_take_is_named(modern, mdsplus):
    with OldServer(modern, protocol=2, level=9).running() as address:
        done = cli("doctor", "--server", address, "--engine=mdsplus")
    assert done.returncode == 1
    assert f"distributed broken {address} compresses what it sends" in words(done.stdout)


def test_thick_is_the_path_with_no_folder_and_says_what_that_came_to(engine):
    [row] = measure(workload="raw", mode="thick", engine=engine, testbed="loopback").rows
    assert (row.figures.status, row.figures.round_trips_per_read) == ("ok", 5)
    assert "the same work as a distributed one" in row.columns["remarks"]


def test_an_old_servers_spelling_of_missing_data_is_understood():
    assert gap_in("X", [AnswerError("%TREE-W-TreeNNF, Node Not Found")]) == "no such node"
    assert gap_in("X", [AnswerError("%TREE-E-TreeNODATA, No data available")]) == "empty"


def test_a_port_may_be_a_services_name():
    assert parse_address("mds.example.org:mdsip").port == parse_address("mds.example.org").port
    with pytest.raises(MdsbenchError, match="no service 'nonesuch'"):
        parse_address("mds.example.org:nonesuch")


def test_a_chained_path_leads_first_to_its_first_server():
    assert servers_of("lab", "gateway:8000::inner::/data; /local;other::") == [
        "gateway:8000",
        "other",
    ]


@pytest.mark.parametrize(
    ("own", "servers", "path", "why"),
    [
        ("far::/data", "mds", "", None),
        ("", "mds", "mds::", None),
        ("/cache;far::/data", "mds", "far::/data", "a local folder"),
        ("/cache", "mds", "mds::", "a local folder"),
        ("far::/data", "mds,other", "mds::", "several servers"),
    ],
)
def test_your_tree_path_is_used_or_its_replacement_is_stated(monkeypatch, own, servers, path, why):
    monkeypatch.setenv("lab_path", own)
    monkeypatch.delenv("default_tree_path", raising=False)
    plan = load_plan(server=servers, tree="lab", signals="S1", shots="1")
    chosen, note = choose_tree_path(OwnData(plan), "mds")
    assert chosen == path
    assert note is None if why is None else f"{own} was replaced by {path}, because {why}" in note
