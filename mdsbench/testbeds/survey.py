"""A first look at a site's server: whether it answers, and what can be read from it and how."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial

from mdsbench.clients import probes
from mdsbench.clients.pool import ClientPool
from mdsbench.clients.starting import aside
from mdsbench.engines.address import parse_address
from mdsbench.engines.base import Target
from mdsbench.engines.modes import MODES
from mdsbench.errors import MdsbenchError
from mdsbench.fixtures.definition import PTDATA_SERVER_VARIABLE, TREE, workloads
from mdsbench.fixtures.manifest import Manifest
from mdsbench.hosts.host import Service
from mdsbench.plan.model import Plan

PROBE_SECONDS = 30


@dataclass
class Survey:
    version: str
    targets: dict[str, Target] = field(default_factory=dict)
    unusable: dict[str, str] = field(default_factory=dict)
    """The reason, by mode."""
    manifest: Manifest | None = None
    no_ptdata: str | None = None


def survey(pool: Service[ClientPool], plan: Plan, server: str, modes: Iterable[str]) -> Survey:
    """Raises if the server does not let us in."""
    timeout = plan.settings.timeout or PROBE_SECONDS
    target = Target(server, plan.settings.tree_path or f"{server}::", shared_server=True)
    aside(pool, partial(probes.log_in, server), PROBE_SECONDS)
    try:
        version, ptdata = aside(pool, partial(probes.ask_about_server, target), timeout)
    except MdsbenchError as error:
        raise MdsbenchError(f"cannot use {server}: {error}. Check the address") from None
    found = Survey(version)
    target = replace(target, ptdata_server=_seen_from_here(ptdata, server) if ptdata else None)
    for mode in (mode for mode in MODES if mode in modes):
        try:
            found.manifest = aside(pool, partial(probes.read_manifest, mode, target), timeout)
            found.targets[mode] = target
        except MdsbenchError as error:
            found.unusable[mode] = (
                f"a {mode} client finds no fixtures on {server} ({error}). Run `mdsbench trees "
                f"build DIR` there and set {TREE}_path as it says, or give --tree-path"
            )
    if any(workloads()[case.workload].needs_ptdata for case in plan.cases()):
        found.no_ptdata = _why_no_ptdata(pool, target, timeout)
    return found


def _why_no_ptdata(pool: Service[ClientPool], target: Target, timeout: float) -> str | None:
    remedy = "`mdsbench serve` runs one"
    if target.ptdata_server is None:
        return (
            f"no stand-in PTDATA server is named in the server's {PTDATA_SERVER_VARIABLE}; {remedy}"
        )
    try:
        aside(pool, partial(probes.log_in, target.ptdata_server), timeout)
    except MdsbenchError as error:
        return f"the stand-in PTDATA server is absent; {remedy} ({error})"
    return None


def _seen_from_here(ptdata: str, server: str) -> str:
    """A server that names its own loopback means itself."""
    address = parse_address(ptdata)
    return f"{parse_address(server).host}:{address.port}" if address.is_loopback else ptdata
