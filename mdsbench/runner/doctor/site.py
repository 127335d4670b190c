"""Whether each host can be reached, and can read from each server."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import Any

from mdsbench.clients.pool import ClientPool
from mdsbench.engines.choice import choose_engine
from mdsbench.errors import MdsbenchError
from mdsbench.hosts.cluster.launch import client_launcher
from mdsbench.hosts.cluster.places import open_places
from mdsbench.hosts.host import Host, local_host
from mdsbench.inputs.hosts import expand_hosts
from mdsbench.model.budget import Budget
from mdsbench.model.modes import DEFAULT_MODES, MODES
from mdsbench.model.plan import Plan
from mdsbench.model.settings import SETTINGS, Settings
from mdsbench.runner.doctor.check import Check, State
from mdsbench.runner.doctor.from_a_client import audit_locks, audit_logins
from mdsbench.runner.doctor.set_up import audit_set_up
from mdsbench.runner.picking import picked
from mdsbench.runner.planning import check_option, load_plan
from mdsbench.runner.read_only import TreeHeaders, unreadable_shots
from mdsbench.testbeds.base import Context
from mdsbench.testbeds.pools import start_pool
from mdsbench.testbeds.site.first_look import FirstLook, Scout
from mdsbench.workloads.own_data import ANY_SIGNAL, MOST_SHOTS_CHECKED, about_bad_shots

_MODES = [name for name, mode in MODES.items() if mode.uses_server]
_NO_FIXTURES = (
    "none are installed, so no read was tried. To check a tree of your own, add --tree TREE "
    "--shots SHOTS. Only the study needs fixtures: see `mdsbench trees build`"
)


def load_site_plan(options: dict[str, Any]) -> Plan:
    """The plan that `run` would make of these options, except that hosts need no server."""
    if "tree" in options:  # opening it is the whole check, so any signal will do
        options = {"signals": ANY_SIGNAL} | options
    if "server" in options:
        return picked(load_plan(**{"mode": _MODES} | options), Budget(), lambda text: None)
    settings = {
        name: SETTINGS[name].parse(value) for name, value in options.items() if name in SETTINGS
    }
    for name, value in settings.items():
        check_option(name, value)
    return Plan("doctor", [], Settings(**settings))


def examine_site(plan: Plan) -> Iterator[Check]:
    """Each host is tried by itself, so that one fault hides no other."""
    settings = plan.settings
    if settings.server_host:
        yield from _server_host(plan, settings.server_host)
    if not settings.hosts:
        with closing(local_host()) as host:
            yield from _client(plan, host)
        return
    for name in expand_hosts(settings.hosts):
        try:
            with _worker(plan, name, client_launcher(settings)) as host:
                yield from _client(plan, host)
        except MdsbenchError as error:
            yield Check(name, State.BROKEN, str(error))


def _server_host(plan: Plan, name: str) -> Iterator[Check]:
    settings = plan.settings
    try:
        yield from audit_set_up(name, settings.launcher)
    except MdsbenchError as error:
        yield Check(name, State.BROKEN, str(error))
        return
    try:
        with _worker(plan, name, settings.launcher) as host:
            yield Check(name, State.OK, f"mdsbench {host.facts.mdsbench}")
    except MdsbenchError as error:
        is_needed = settings.remote_python or settings.remote_setup
        detail = f"`run --server-host` needs mdsbench there, and `watch` does not: {error}"
        yield Check(name, State.BROKEN if is_needed else State.MISSING, detail)


@contextmanager
def _worker(plan: Plan, name: str, launcher: str | None) -> Iterator[Host]:
    alone = replace(plan.settings, hosts=name, launcher=launcher, server_host=None)
    with ExitStack() as cleanup:
        [host] = open_places(alone, cleanup).clients
        yield host


def _client(plan: Plan, host: Host) -> Iterator[Check]:
    engine = choose_engine(plan.settings.engine, plan.settings.mdsplus_dir)
    pool = start_pool(host, engine.name, plan.settings, {})
    version, facts = pool.call(ClientPool.software).engine_version, host.facts
    detail = f"mdsbench {facts.mdsbench}, engine {engine.name} {version}, {facts.cpus:g} CPUs"
    yield Check(host.name, State.OK, detail)
    for server in filter(None, dict.fromkeys(case.server for case in plan.cases())):
        context = Context(plan, engine, print)
        yield from _server(context, Scout(pool, context, server), server, version)


def _server(context: Context, scout: Scout, server: str, client: str) -> Iterator[Check]:
    try:
        found = scout.look()
    except MdsbenchError as error:
        yield Check("  login", State.BROKEN, str(error))
        return
    yield from audit_logins(scout, server, found.version, context.plan.settings)
    yield Check("  path", State.OK, str(found.path))
    headers, [workload, *_] = TreeHeaders(), context.workloads.values()
    shots = workload.shots_to_open(context.plan.cases()[0], context.plan.shots[:MOST_SHOTS_CHECKED])
    yield from audit_locks(scout, found, shots)
    for mode, target in found.targets.items():
        try:
            seen = headers.of(shots, mode, target, scout.probe)
        except MdsbenchError as error:
            yield Check(f"  {mode}", State.BROKEN, str(error))
            continue
        unread = unreadable_shots(seen, mode, context.engine, client, found.versions[mode])
        faults, reads = [about_bad_shots(unread)] if unread else [], []
        for read in found.datasets[mode].samples(mode, target, scout.probe, unread):
            try:
                reads.append(read())
            except MdsbenchError as error:
                faults.append(str(error))
        if faults:
            rest = [f"Otherwise it {'; '.join(reads)}"] if reads else []
            yield Check(f"  {mode}", State.BROKEN, ". ".join(faults + rest))
        elif reads:
            yield Check(f"  {mode}", State.OK, "; ".join(reads + found.notes[mode]))
    yield from _unusable(context.plan, found, any(map(context.needs_ptdata, context.plan.cases())))


def _unusable(plan: Plan, found: FirstLook, is_the_study: bool) -> Iterator[Check]:
    # Fixtures that one mode reads, or that --tree-path points to, are meant to be there.
    has_none = found.without_fixtures and not (found.targets or plan.settings.tree_path)
    for mode, reason in found.unusable.items():
        if has_none and mode in found.without_fixtures:
            continue
        # A run skips a mode that it cannot use, but the study is nothing without its two.
        is_needed = not (found.targets or has_none) or (is_the_study and mode in DEFAULT_MODES)
        yield Check(f"  {mode}", State.BROKEN if is_needed else State.MISSING, reason)
    if has_none:
        yield Check("  fixtures", State.MISSING, _NO_FIXTURES)
    elif is_the_study:
        state = State.MISSING if found.no_ptdata else State.OK
        yield Check("  ptdata", state, found.no_ptdata or "the stand-in's server answers")
