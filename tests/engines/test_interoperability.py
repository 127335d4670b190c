"""Every client against every server, on trees that each engine wrote."""

import os
from contextlib import closing
from functools import partial

import pytest

from mdsbench.clients.checks import as_array, digest
from mdsbench.clients.pool import ClientPool
from mdsbench.engines.base import Target
from mdsbench.engines.choice import choose_engine
from mdsbench.model.fixtures import PTDATA_SERVER_VARIABLE, SHOTS, TREE, Recipe
from mdsbench.testbeds.pools import run_probe
from mdsbench.testbeds.servers.admission import SameUser
from mdsbench.testbeds.servers.server import Server, ServerSpec
from mdsbench.workloads.fixtures import store
from mdsbench.workloads.fixtures.definition import nodes
from tests.conftest import ENGINES
from tests.support import SAMPLES, measure

COMMON = {name: node for name, node in nodes().items() if not (node.needs or node.members)}


def read_everything(mode, target, shot, engine):
    with closing(engine.connect(mode, target)) as session:
        session.open(TREE, shot)
        return {name: digest(as_array(session.read(node.name))) for name, node in COMMON.items()}


def listen(host, engine, folder, variables, wire_level=0):
    spec = ServerSpec(folder, "127.0.0.1", SameUser(), wire_level=wire_level)
    service = host.start(engine.environment() | variables, Server, engine, spec)
    return f"127.0.0.1:{service.call(Server.port)}"


@pytest.mark.parametrize("writer", ENGINES)
@pytest.mark.parametrize("server", ENGINES)
@pytest.mark.parametrize("client", ENGINES)
def test_every_node_reads_right(host, writer, server, client, request):
    fixture = store.cached(Recipe(samples=SAMPLES), choose_engine(writer), print)
    expected = {name: fixture.manifest.workloads[name].digest for name in COMMON}
    serving, reading = choose_engine(server), choose_engine(client)
    ptdata = {PTDATA_SERVER_VARIABLE: listen(host, serving, fixture.folder, {})}
    plain = listen(host, serving, fixture.folder, ptdata)
    zipped = listen(host, serving, fixture.folder, ptdata, wire_level=5)

    variables = reading.environment() | ptdata
    usual = (os.environ | variables).get("PYTHONPATH", "")  # It may be what leads to MDSplus.
    tests = f"{usual}:{request.config.rootpath}".lstrip(":")
    pool = host.start(variables | {"PYTHONPATH": tests}, ClientPool, reading)
    ways = [
        ("thin", Target(server=plain)),
        ("distributed", Target(tree_path=f"{plain}::{fixture.folder}")),
        ("distributed", Target(tree_path=f"{plain}::")),
        ("distributed", Target(tree_path=str(fixture.folder))),
    ]
    release = pool.call(ClientPool.software).engine_version
    if not reading.why_not_compressed(release, of_files=False):
        ways.append(("thin", Target(server=zipped)))
    for mode, target in ways:
        for shot in SHOTS.values():
            assert run_probe(pool, partial(read_everything, mode, target, shot), 60) == expected


def test_both_engines_send_the_same_bytes_in_the_same_round_trips(mdsplus):
    real, ours = (
        measure(workload=list(COMMON), compression="on,off", engine=name, testbed="loopback").rows
        for name in ("mdsplus", "builtin")
    )
    for theirs, mine in zip(real, ours, strict=True):
        assert mine.figures.round_trips_per_read == theirs.figures.round_trips_per_read
        assert mine.figures.wire_mb_per_read == pytest.approx(
            theirs.figures.wire_mb_per_read, rel=0.01
        )
