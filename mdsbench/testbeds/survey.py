"""A first look at a site's server: whether it answers, and what can be read from it and how."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

from mdsbench.clients import probes
from mdsbench.clients.pool import ClientPool
from mdsbench.clients.requests import EveryShot, Seat
from mdsbench.clients.starting import aside
from mdsbench.engines.address import parse_address
from mdsbench.engines.base import Engine, Target
from mdsbench.engines.modes import MODES
from mdsbench.engines.tree_paths import is_remote, path_of, servers_of
from mdsbench.errors import MdsbenchError
from mdsbench.fixtures.definition import PTDATA_SERVER_VARIABLE, TREE
from mdsbench.fixtures.manifest import Manifest
from mdsbench.hosts.host import Service
from mdsbench.plan.axes import Case
from mdsbench.plan.model import Plan
from mdsbench.testbeds.courtesy import wait_to_connect

R = TypeVar("R")

PROBE_SECONDS = 30


@dataclass
class Survey:
    version: str = "unknown"
    targets: dict[str, Target] = field(default_factory=dict)
    unusable: dict[str, str] = field(default_factory=dict)
    """The reason, by mode."""
    manifest: Manifest | None = None
    no_ptdata: str | None = None


def probe(pool: Service[ClientPool], plan: Plan, work: Callable[[Engine], R], timeout: float) -> R:
    """One look at a server, within the limit on new connections."""
    wait_to_connect(plan.settings)
    return aside(pool, work, timeout)


def survey(pool: Service[ClientPool], plan: Plan, engine: Engine, server: str) -> Survey:
    """Raises if the server does not let us in."""
    timeout, cases = plan.settings.timeout or PROBE_SECONDS, plan.cases()
    found, target = Survey(), Target(server, shared_server=True)
    if server:
        probe(pool, plan, partial(probes.log_in, server), PROBE_SECONDS)
        try:
            found.version, ptdata = probe(
                pool, plan, partial(probes.ask_about_server, target), timeout
            )
        except MdsbenchError as error:
            raise MdsbenchError(f"cannot use {server}: {error}. Check the address") from None
        target = replace(target, ptdata_server=_seen_from_here(ptdata, server) if ptdata else None)
    for mode in dict.fromkeys(case.mode for case in cases):
        try:
            if plan.signals and (
                reason := engine.unsupported(Case(workload=cases[0].workload, mode=mode))
            ):
                raise MdsbenchError(reason)
            aimed = _with_paths(target, plan, mode)
            if not plan.signals:
                found.manifest = _manifest(pool, plan, mode, aimed, timeout)
            elif MODES[mode].reads_files and MODES[mode].uses_server:
                _log_in_to_file_servers(pool, plan, aimed)
            elif MODES[mode].batches:
                _vet_for_batches(pool, plan, aimed)
            found.targets[mode] = aimed
        except MdsbenchError as error:
            found.unusable[mode] = str(error)
    if any(case.node and case.node.needs_ptdata for case in cases):
        found.no_ptdata = _why_no_ptdata(pool, plan, target, timeout)
    return found


def _with_paths(target: Target, plan: Plan, mode: str) -> Target:
    """A path is used only in the mode that it really gives, so that no row is mislabelled."""
    if not MODES[mode].reads_files:
        return target
    settings = plan.settings
    trees = {signal.tree for signal in plan.signals if signal.tree} if plan.signals else {TREE}
    paths = [settings.tree_path] if settings.tree_path else [path_of(tree) for tree in trees]
    places = [place for path in paths for place in path.split(";") if place] if all(paths) else [""]
    if not MODES[mode].uses_server:
        if settings.local_path or all(place and not is_remote(place) for place in places):
            return replace(target, local_path=settings.local_path or settings.tree_path or "")
        raise MdsbenchError(
            "mode local needs the trees' folder: give --local-path or set <tree>_path"
        )
    # Your own paths may lead to another server, which matters when servers are being compared.
    is_ours = plan.signals and len({case.server for case in plan.cases()}) == 1
    if all(map(is_remote, places)) and (settings.tree_path or is_ours):
        return replace(target, tree_path=settings.tree_path or "")
    if settings.tree_path:
        raise MdsbenchError(
            "--tree-path has a local folder in it, so this would not be a distributed client. "
            "Write it as HOST::/dir, and give a folder for mode local as --local-path"
        )
    if not target.server:
        raise MdsbenchError(
            "a distributed client needs --server, or a --tree-path such as HOST::/dir"
        )
    return replace(target, tree_path=f"{target.server}::")


def _log_in_to_file_servers(pool: Service[ClientPool], plan: Plan, target: Target) -> None:
    """Or the shots on one that is down would be counted as missing."""
    trees = {signal.tree for signal in plan.signals if signal.tree}
    servers = {each for tree in trees for each in servers_of(tree, target.tree_path)}
    for server in sorted(servers - {target.server}):
        probe(pool, plan, partial(probes.log_in, server), PROBE_SECONDS)


def _vet_for_batches(pool: Service[ClientPool], plan: Plan, target: Target) -> None:
    one_shot = EveryShot(plan.signals, plan.shots[:1], len(plan.signals)).dealt_to(Seat(0, 1))
    if expression := probe(
        pool, plan, partial(probes.valueless, target, list(one_shot)), 4 * PROBE_SECONDS
    ):
        raise MdsbenchError(
            f"{expression} gives no value, which crashes mdsip in a getMany. Drop it"
        )


def _manifest(
    pool: Service[ClientPool], plan: Plan, mode: str, target: Target, timeout: float
) -> Manifest:
    try:
        return probe(pool, plan, partial(probes.read_manifest, mode, target), timeout)
    except MdsbenchError as error:
        raise MdsbenchError(
            f"a {mode} client finds no fixtures on {target.server} ({error}). Run `mdsbench trees "
            f"build DIR` there and set {TREE}_path as it says, or give --tree-path, "
            "or read your own data with --signals"
        ) from None


def _why_no_ptdata(
    pool: Service[ClientPool], plan: Plan, target: Target, timeout: float
) -> str | None:
    remedy = "`mdsbench serve` runs one"
    if target.ptdata_server is None:
        return f"the server's {PTDATA_SERVER_VARIABLE} names no stand-in PTDATA server; {remedy}"
    try:
        probe(pool, plan, partial(probes.log_in, target.ptdata_server), timeout)
    except MdsbenchError as error:
        return f"the stand-in PTDATA server is absent; {remedy} ({error})"
    return None


def _seen_from_here(ptdata: str, server: str) -> str:
    """A server that names its own loopback means itself."""
    address = parse_address(ptdata)
    return f"{parse_address(server).host}:{address.port}" if address.is_loopback else ptdata
