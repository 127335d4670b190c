"""What a site's server and hosts can do."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from typing import Any

from mdsbench.clients.pool import ClientPool
from mdsbench.clients.probes import open_some_shot
from mdsbench.clients.starting import start_pool
from mdsbench.cluster.hostlist import expand_hosts
from mdsbench.cluster.launch import client_launcher
from mdsbench.cluster.places import open_places
from mdsbench.doctor.finding import Finding, State
from mdsbench.engines.base import Engine
from mdsbench.engines.choice import choose_engine
from mdsbench.errors import MdsbenchError
from mdsbench.hosts.host import Host, Service, local_host
from mdsbench.plan.loading import load_plan
from mdsbench.plan.model import Plan
from mdsbench.plan.settings import SETTINGS, Settings
from mdsbench.testbeds.survey import PROBE_SECONDS, probe, survey

_MOST_SHOTS_TRIED = 10


def load_site_plan(options: dict[str, Any]) -> Plan:
    """The plan that `run` would make of these options, except that hosts need no server."""
    if "tree" in options:  # opening it is the whole check, so any signal will do
        options = {"signals": "\\TOP"} | options
    if "server" in options:
        return load_plan(**options)
    settings = {
        name: SETTINGS[name].parse(value) for name, value in options.items() if name in SETTINGS
    }
    return Plan("doctor", [], Settings(**settings))


def examine_site(plan: Plan) -> Iterator[Finding]:
    """Each host is tried by itself, so that one fault hides no other."""
    settings = plan.settings
    if settings.server_host:
        yield from _remote(plan, settings.server_host, settings.launcher, is_client=False)
    if not settings.hosts:
        with closing(local_host()) as host:
            yield from _client(plan, host)
        return
    for name in expand_hosts(settings.hosts):
        yield from _remote(plan, name, client_launcher(settings), is_client=True)


def _remote(plan: Plan, name: str, launcher: str | None, is_client: bool) -> Iterator[Finding]:
    alone = replace(plan.settings, hosts=name, launcher=launcher, server_host=None)
    try:
        with ExitStack() as cleanup:
            [host] = open_places(alone, cleanup).clients
            if is_client:
                yield from _client(plan, host)
            else:
                yield Finding(name, State.OK, f"mdsbench {host.facts.mdsbench}")
    except MdsbenchError as error:
        yield Finding(name, State.BROKEN, str(error))


def _client(plan: Plan, host: Host) -> Iterator[Finding]:
    engine = choose_engine(plan.settings.engine, plan.settings.mdsplus_dir)
    pool = start_pool(host, engine.name, plan.settings, {})
    version, facts = pool.call(ClientPool.software).engine_version, host.facts
    detail = f"mdsbench {facts.mdsbench}, engine {engine.name} {version}, {facts.cpus:g} CPUs"
    yield Finding(host.name, State.OK, detail)
    for server in filter(None, dict.fromkeys(case.server for case in plan.cases())):
        yield from _server(plan, pool, engine, server)


def _server(
    plan: Plan, pool: Service[ClientPool], engine: Engine, server: str
) -> Iterator[Finding]:
    try:
        found = survey(pool, plan, engine, server)
    except MdsbenchError as error:
        yield Finding("  login", State.BROKEN, str(error))
        return
    yield Finding("  login", State.OK, f"{server} runs {found.version}")
    for mode, target in found.targets.items():
        if not plan.signals:
            yield Finding(f"  {mode}", State.OK, "reads the fixtures")
        for tree in dict.fromkeys(signal.tree for signal in plan.signals if signal.tree):
            opening = partial(open_some_shot, mode, target, tree, plan.shots[:_MOST_SHOTS_TRIED])
            try:
                shot = probe(pool, plan, opening, PROBE_SECONDS)
                yield Finding(f"  {mode}", State.OK, f"opens shot {shot} of tree {tree}")
            except MdsbenchError as error:
                yield Finding(f"  {mode}", State.BROKEN, str(error))
    for mode, reason in found.unusable.items():
        yield Finding(f"  {mode}", State.MISSING if plan.signals else State.BROKEN, reason)
    if not plan.signals:
        state = State.MISSING if found.no_ptdata else State.OK
        yield Finding("  ptdata", state, found.no_ptdata or "the stand-in's server answers")
