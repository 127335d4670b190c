"""What this machine can do by itself."""

import os
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from mdsbench.clients.pool import ClientPool
from mdsbench.engines.base import Engine
from mdsbench.engines.builtin import BuiltinEngine
from mdsbench.engines.installation import HOW_TO_GET_IT
from mdsbench.engines.mdsplus import find_mdsplus
from mdsbench.errors import MdsbenchError
from mdsbench.hosts.host import Host, local_host
from mdsbench.model.modes import MODES
from mdsbench.model.sysctls import RECEIVE_BUFFERS, SEND_BUFFERS
from mdsbench.runner.doctor.check import Check, State
from mdsbench.runner.planning import load_plan
from mdsbench.runner.run import run
from mdsbench.testbeds.base import Context
from mdsbench.testbeds.lab.lab import Lab, NoLabError
from mdsbench.testbeds.loopback.read_only import has_landlock
from mdsbench.testbeds.loopback.shaper import why_no_shaper
from mdsbench.testbeds.servers.admission import SameUser
from mdsbench.testbeds.servers.server import Server, ServerSpec
from mdsbench.tuning.sysctl import PROC_SYS
from mdsbench.workloads.fixtures.store import cache_folder

# Switches that forbid user namespaces: the value that does so, and one that does not.
_NAMESPACE_SWITCHES = {
    "user.max_user_namespaces": ("0", "10000"),
    "user.max_net_namespaces": ("0", "10000"),
    "kernel.unprivileged_userns_clone": ("0", "1"),
}
_UBUNTU_SWITCH = "kernel.apparmor_restrict_unprivileged_userns"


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
        detail = f"{cause}, so runs use loopback, with no profiles or loss. {_lab_remedy()}"
        yield Check("lab", State.MISSING, detail)
        yield from _loopback()
        return
    yield Check("lab", State.OK, "namespaces, shaped links and profiles, with no need for root")
    if no_delay and not why_no_shaper():
        no_delay += ". Until then, runs with a delay use loopback, with no profiles or loss"
    state = State.MISSING if no_delay else State.OK
    yield Check("latency", state, no_delay or "links such as 1gbit@20ms")


def _loopback() -> Iterator[Check]:
    """What works without the lab."""
    reason = why_no_shaper()
    state = State.MISSING if reason else State.OK
    yield Check("links", state, reason or "such as 1gbit@20ms, shaped in user space")
    if has_landlock():
        yield Check("--archive", State.OK, "kept read-only by Landlock")
    else:
        detail = "without Landlock of Linux 6.2, only an archive that you cannot write is served"
        yield Check("--archive", State.MISSING, detail)


def _lab_remedy() -> str:
    for key, (forbids, allows) in _NAMESPACE_SWITCHES.items():
        if _switch(key) == forbids:
            return f"Allow it with `sudo sysctl {key}={allows}`"
    if _switch(_UBUNTU_SWITCH) == "1":
        return _ubuntu_remedy()
    return (
        "In a container, allow user namespaces and mounting /proc; "
        "on a host, `sudo modprobe -a veth bridge sch_tbf`"
    )


def _ubuntu_remedy() -> str:
    """AppArmor knows a program by its real file, which a venv usually shares with all others."""
    return (
        f"Ubuntu's AppArmor restricts user namespaces ({_UBUNTU_SWITCH}). To lift that for one "
        "copy of Python only, install mdsbench as root into a venv made by `python3 -m venv "
        "--copies /opt/mdsbench`, put `abi <abi/4.0>, profile mdsbench /opt/mdsbench/bin/python* "
        "flags=(unconfined) { userns, }` in /etc/apparmor.d/mdsbench, and load that with `sudo "
        "apparmor_parser -r /etc/apparmor.d/mdsbench`. Whoever can enter /opt/mdsbench is then "
        "exempt, so open it only to your group"
    )


def _switch(key: str) -> str | None:
    with suppress(OSError):
        return PROC_SYS.joinpath(*key.split(".")).read_text().strip()
    return None


def _cache() -> Check:
    try:
        folder = cache_folder()
    except MdsbenchError as error:
        return Check("fixture cache", State.BROKEN, str(error))
    existing = next(each for each in (folder, *folder.parents) if os.access(each, os.F_OK))
    if os.access(existing, os.W_OK):
        return Check("fixture cache", State.OK, str(folder))
    return Check("fixture cache", State.BROKEN, f"cannot write {existing}. Set XDG_CACHE_HOME")
