"""Checks that try things for real, and say how to mend what fails."""

import enum
import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mdsbench.clients.pool import ClientPool
from mdsbench.engines.base import Engine
from mdsbench.engines.builtin import BuiltinEngine
from mdsbench.engines.choice import choose_engine
from mdsbench.engines.installation import HOW_TO_GET_IT
from mdsbench.engines.mdsplus import find_mdsplus
from mdsbench.errors import MdsbenchError
from mdsbench.hosts.cluster.launch import client_launcher
from mdsbench.hosts.cluster.places import open_places
from mdsbench.hosts.host import Host, local_host
from mdsbench.inputs.hosts import expand_hosts
from mdsbench.model.budget import Budget
from mdsbench.model.modes import DEFAULT_MODES, MODES
from mdsbench.model.plan import Plan
from mdsbench.model.settings import SETTINGS, Settings
from mdsbench.model.sysctls import RECEIVE_BUFFERS, SEND_BUFFERS
from mdsbench.runner.picking import picked
from mdsbench.runner.planning import check_option, load_plan
from mdsbench.runner.read_only import TreeHeaders, unreadable_shots
from mdsbench.runner.run import run
from mdsbench.testbeds.base import Context
from mdsbench.testbeds.lab.lab import Lab, NoLabError
from mdsbench.testbeds.pools import start_pool
from mdsbench.testbeds.servers.admission import SameUser
from mdsbench.testbeds.servers.server import Server, ServerSpec
from mdsbench.testbeds.site.first_look import Scout
from mdsbench.workloads.fixtures.store import cache_folder
from mdsbench.workloads.own_data import ANY_SIGNAL, MOST_SHOTS_CHECKED, about_bad_shots


class State(enum.Enum):
    OK = "ok"
    MISSING = "missing"
    """Runs work without it, and do less."""
    BROKEN = "broken"

    @property
    def blocks_runs(self) -> bool:
        return self is State.BROKEN


@dataclass(frozen=True)
class Check:
    subject: str
    state: State
    detail: str


# Switches that forbid user namespaces: the value that does so, and one that does not.
_NAMESPACE_SWITCHES = {
    "user.max_user_namespaces": ("0", "10000"),
    "user.max_net_namespaces": ("0", "10000"),
    "kernel.unprivileged_userns_clone": ("0", "1"),
    "kernel.apparmor_restrict_unprivileged_userns": ("1", "0"),
}


def examine_machine(engine_name: str, mdsplus_dir: str | None) -> Iterator[Check]:
    with closing(local_host()) as host:
        facts = host.facts
        summary = f"{facts.cpus:g} CPUs ({facts.cpu}), {facts.memory_bytes / 1e9:.0f} GB"
        yield Check("machine", State.OK, f"{summary}, Linux {facts.kernel}, Python {facts.python}")
        receive, send = (
            facts.sysctls.get(key, "unknown") for key in (RECEIVE_BUFFERS, SEND_BUFFERS)
        )
        yield Check("TCP buffers", State.OK, f"receive {receive}; send {send}")
        real = _real_mdsplus(host, engine_name, mdsplus_dir)
        yield real
        needed = engine_name == "builtin" or real.state is State.MISSING
        builtin = _engine(host, BuiltinEngine(), State.BROKEN if needed else State.MISSING)
        yield builtin
    yield from _lab()
    yield (cache := _cache())
    if cache.state is State.OK and (builtin if needed else real).state is State.OK:
        yield from _reads(engine_name, mdsplus_dir)


def _reads(engine_name: str, mdsplus_dir: str | None) -> Iterator[Check]:
    """A real run, of a small array in every mode that reads trees."""
    modes = [name for name, mode in MODES.items() if not mode.reads_a_copy]
    options = {"workload": "raw", "mode": modes, "samples": 1000, "requests": 2, "rounds": 1}
    try:
        result = run(load_plan(engine=engine_name, mdsplus_dir=mdsplus_dir, **options))
    except MdsbenchError as error:
        yield Check("a run", State.BROKEN, str(error))
        return
    for each in result.cases:
        subject = f"mode {each.case.mode}"
        if each.failure:
            yield Check(subject, State.BROKEN, each.failure)
        elif each.skipped:
            yield Check(subject, State.MISSING, each.skipped)
        else:
            yield Check(subject, State.OK, f"reads an array right, with engine {result.engine}")


def _real_mdsplus(host: Host, engine_name: str, directory: str | None) -> Check:
    if_faulty = State.MISSING if engine_name == "builtin" else State.BROKEN
    try:
        engine = find_mdsplus(directory)
    except MdsbenchError as error:
        return Check("engine mdsplus", if_faulty, str(error))
    if engine is None:
        state = State.BROKEN if engine_name == "mdsplus" else State.MISSING
        return Check("engine mdsplus", state, f"not installed. {HOW_TO_GET_IT}")
    return _engine(host, engine, if_faulty)


def _engine(host: Host, engine: Engine, if_faulty: State) -> Check:
    subject = f"engine {engine.name}"
    try:
        software = host.start(engine.environment(), ClientPool, engine).call(ClientPool.software)
        spec = ServerSpec(Path(os.devnull), "127.0.0.1", SameUser())
        host.start(engine.environment(), Server, engine, spec).stop()
    except MdsbenchError as error:
        return Check(subject, if_faulty, str(error))
    return Check(subject, State.OK, f"{software.engine_version}: clients and server")


def _lab() -> Iterator[Check]:
    try:
        with closing(Lab(Context(load_plan(workload="raw"), BuiltinEngine(), print))) as lab:
            no_delay = lab.why_no_delay
    except NoLabError as error:
        cause = str(error).partition(". ")[0]
        yield Check("lab", State.MISSING, f"{cause}, so runs use loopback. {_lab_remedy()}")
        return
    yield Check("lab", State.OK, "namespaces, shaped links and profiles, with no need for root")
    state = State.MISSING if no_delay else State.OK
    yield Check("latency", state, no_delay or "links such as 1gbit@20ms")


def _lab_remedy() -> str:
    for key, (forbids, allows) in _NAMESPACE_SWITCHES.items():
        with suppress(OSError):
            if Path("/proc/sys", *key.split(".")).read_text().strip() == forbids:
                return f"Allow it with `sudo sysctl {key}={allows}`"
    return (
        "In a container, allow user namespaces and mounting /proc; "
        "on a host, `sudo modprobe -a veth bridge sch_tbf`"
    )


def _cache() -> Check:
    try:
        folder = cache_folder()
    except MdsbenchError as error:
        return Check("fixture cache", State.BROKEN, str(error))
    existing = next(each for each in (folder, *folder.parents) if os.access(each, os.F_OK))
    if os.access(existing, os.W_OK):
        return Check("fixture cache", State.OK, str(folder))
    return Check("fixture cache", State.BROKEN, f"cannot write {existing}. Set XDG_CACHE_HOME")


_MODES = [name for name, mode in MODES.items() if mode.uses_server]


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
        yield from _remote(plan, settings.server_host, settings.launcher, is_client=False)
    if not settings.hosts:
        with closing(local_host()) as host:
            yield from _client(plan, host)
        return
    for name in expand_hosts(settings.hosts):
        yield from _remote(plan, name, client_launcher(settings), is_client=True)


def _remote(plan: Plan, name: str, launcher: str | None, is_client: bool) -> Iterator[Check]:
    alone = replace(plan.settings, hosts=name, launcher=launcher, server_host=None)
    try:
        with ExitStack() as cleanup:
            [host] = open_places(alone, cleanup).clients
            if is_client:
                yield from _client(plan, host)
            else:
                yield Check(name, State.OK, f"mdsbench {host.facts.mdsbench}")
    except MdsbenchError as error:
        yield Check(name, State.BROKEN, str(error))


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
    yield Check("  login", State.OK, f"{server} runs {found.version}")
    yield Check("  path", State.OK, str(found.path))
    headers, [workload, *_] = TreeHeaders(), context.workloads.values()
    shots = workload.shots_to_open(context.plan.cases()[0], context.plan.shots[:MOST_SHOTS_CHECKED])
    for mode, target in found.targets.items():
        try:
            seen = headers.of(shots, mode, target, scout.probe)
        except MdsbenchError as error:
            yield Check(f"  {mode}", State.BROKEN, str(error))
            continue
        unread = unreadable_shots(seen, mode, context.engine, client, found.versions[mode])
        if unread:
            yield Check(f"  {mode}", State.BROKEN, about_bad_shots(unread))
        for read in found.datasets[mode].samples(mode, target, scout.probe, unread):
            try:
                yield Check(f"  {mode}", State.OK, "; ".join([read(), *found.notes[mode]]))
            except MdsbenchError as error:
                yield Check(f"  {mode}", State.BROKEN, str(error))
    is_the_study = any(map(context.needs_ptdata, context.plan.cases()))
    for mode, reason in found.unusable.items():
        # A run skips a mode that it cannot use, but the study is nothing without its two.
        is_needed = not found.targets or (is_the_study and mode in DEFAULT_MODES)
        yield Check(f"  {mode}", State.BROKEN if is_needed else State.MISSING, reason)
    if is_the_study:
        state = State.MISSING if found.no_ptdata else State.OK
        yield Check("  ptdata", state, found.no_ptdata or "the stand-in's server answers")
