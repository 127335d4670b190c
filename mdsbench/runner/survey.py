"""`survey`: walk a site's newest shots, read a fair sample of their nodes, and prove the cures."""

from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from mdsbench.analysis.storage import sample
from mdsbench.analysis.words import counted, two_digits
from mdsbench.clients.login import Login
from mdsbench.clients.path_probe import measure_path
from mdsbench.clients.pool import ClientPool
from mdsbench.engines.base import Engine
from mdsbench.engines.choice import engine_for
from mdsbench.errors import MdsbenchError
from mdsbench.inputs.plans import parse_options
from mdsbench.inputs.shots import read_shots
from mdsbench.inputs.signals import tree_name
from mdsbench.model import __version__
from mdsbench.model.address import parse_address
from mdsbench.model.budget import Budget
from mdsbench.model.link import PAYLOAD_SHARE, Link
from mdsbench.model.path import PATH_SECONDS, SitePath
from mdsbench.model.plan import Plan
from mdsbench.model.questions import SURVEY
from mdsbench.model.result import FORMAT, Result
from mdsbench.model.settings import Settings
from mdsbench.model.survey import Node, Survey
from mdsbench.runner.curing import prove
from mdsbench.runner.exploring import Explorer, exploring
from mdsbench.runner.planning import check_archive_folders, load_plan
from mdsbench.runner.run import Observer, run
from mdsbench.runner.saving import saving_to
from mdsbench.workloads.registry import planned

DEFAULT_BUDGET_S = 120
_MODES = ("thin", "getmany", "distributed")
_ROUNDS = 4
_SHARE_TO_WALK, _SHARE_TO_SAMPLE = 0.55, 0.45
"""Each is the most of the time that is then left. The proofs get the rest."""
_SHARE_TO_READ, _MOST_PASS_SECONDS = 0.45, 4
"""The rest of the sample's time goes in measuring the path, and in starting each pass."""
_TRIPS_TO_OPEN_A_TREE = 8
_ASSUMED_BITS_PER_S, _SLOWEST_BITS_PER_S, _FASTEST_BITS_PER_S = 1e8, 1e6, 1e10
_LEAST_DELAY_S = 0.0005
"""The lab's link adds about this much by itself."""


def survey(
    options: Mapping[str, object], output: Path, observer: Observer, began: float | None = None
) -> Result:
    """`options` are the flags of `mdsbench survey`. The result is saved after each stage."""
    axes, given = parse_options(options)
    settings = replace(Settings(budget=DEFAULT_BUDGET_S), **given)
    server, link = _server_and_link(axes, settings)
    tree = tree_name(settings.tree)
    shots = read_shots(settings.shots).shots if settings.shots else []
    budget = Budget(settings.budget, began)
    with saving_to(output, None, observer.notice) as save, exploring(settings, server) as explorer:
        observer.notice(f"Looking through the trees. The survey ends within {budget.seconds:g} s")
        found = explorer.walk(tree, shots, _SHARE_TO_WALK * budget.left_s)
        if server:
            link = Link(_ASSUMED_BITS_PER_S, explorer.probe(partial(_round_trip_s, server), 10))
        found.link = str(link)
        result = _read_a_sample(
            found, options, explorer, _SHARE_TO_SAMPLE * budget.left_s, observer
        )
        if server:
            _note_the_path(found, result, explorer, budget)
        result.plan = replace(result.plan, name=SURVEY, question=SURVEY)
        result.survey, result.finished = found, True
        try:
            prove(found, explorer, result.plan, budget, observer.notice)
        finally:
            result.elapsed_s = budget.spent_s
            save(result)
    return result


def _server_and_link(axes: Mapping[str, list[str]], settings: Settings) -> tuple[str, Link]:
    [server, *others], [link, *more] = axes.get("server", [""]), axes.get("link", ["1gbit"])
    if others or more:
        raise MdsbenchError("a survey is of one server, over one link. Make it two surveys")
    if bool(server) == bool(settings.archive):
        raise MdsbenchError("give either --server HOST with --tree TREE, or --archive DIR")
    if server and not settings.tree:
        raise MdsbenchError("a server does not list its trees. Name the main one in --tree")
    if server and "link" in axes:
        raise MdsbenchError("a site's link cannot be shaped. Drop --link, or use --archive")
    if settings.archive:
        check_archive_folders(settings)
    return server, Link.parse(link)


def _read_a_sample(
    found: Survey,
    options: Mapping[str, object],
    explorer: Explorer,
    seconds: float,
    observer: Observer,
) -> Result:
    link = Link.parse(found.link)
    # A marked shot would be left out as a bad one, so it is read only if there is no other.
    shots = [each for each in found.shots if each not in found.read_only] or found.shots
    opening_s = (
        _TRIPS_TO_OPEN_A_TREE * len({each.tree for each in found.datafiles}) * link.round_trip_s
    )
    pass_s = min(_MOST_PASS_SECONDS, _SHARE_TO_READ * seconds / (_ROUNDS + 1))
    pass_s = max(pass_s / 2, pass_s - opening_s)
    nodes = sample.sample_of(found.nodes, link, pass_s)
    found.most_node_s = sample.LARGEST_SHARE * pass_s
    shot_s = opening_s + sum(sample.cost_s(each, link) for each in nodes)
    shots = shots[: max(1, int(pass_s / shot_s))] if nodes else shots
    plan = _plan(nodes or found.nodes[:1], shots, options, explorer, seconds, found)
    if not nodes:
        readable = any(each.is_readable for each in found.nodes)
        why = "every node is too costly for the budget" if readable else "no node is safe to read"
        return _with_no_rounds(plan, explorer, why)
    observer.notice(f"Reading a sample of {counted(len(nodes), 'node')} in each mode")
    try:
        return run(plan, None, observer)
    except MdsbenchError as error:
        return _with_no_rounds(plan, explorer, str(error))


def _plan(
    nodes: list[Node],
    shots: list[int],
    options: Mapping[str, object],
    explorer: Explorer,
    seconds: float,
    found: Survey,
) -> Plan:
    signals = ",".join(f"{each.tree} {each.path}" for each in nodes if each.is_readable)
    own = {
        "signals": signals or f"{found.datafiles[0].tree} \\TOP",
        "shots": ",".join(map(str, shots)),
    }
    if server := explorer.source.target.server:
        # The user's own tree path may lead to other files than those that were looked through.
        folders = (term for path in explorer.source.old_paths.values() for term in path.split(";"))
        own["tree_path"] = ";".join(dict.fromkeys(filter(None, folders))) or f"{server}::"
    flags = {**options, **own, "allow_functions": None}
    return load_plan(**flags | {"mode": _MODES, "rounds": _ROUNDS, "budget": max(1, seconds)})


def _with_no_rounds(plan: Plan, explorer: Explorer, why: str) -> Result:
    cases = [replace(each, skipped=why) for each in planned(plan)]
    started = datetime.now(UTC).isoformat(timespec="seconds")
    engine = engine_for(plan).name, explorer.pool.call(ClientPool.software).engine_version
    testbed = "lab" if plan.settings.archive else "site"
    return Result(FORMAT, __version__, started, plan, *engine, testbed, {}, None, cases)


def _round_trip_s(server: str, engine: Engine) -> float:
    """It is 0 for a transport such as ssh://, whose round trips only a run can count."""
    if parse_address(server).is_tcp:
        with closing(Login(server)) as login:
            return round(min(1, login.round_trip_s()), 4)
    return 0


def _note_the_path(found: Survey, result: Result, explorer: Explorer, budget: Budget) -> None:
    """Gives the survey a link like the path. A sample with little time leaves that unmeasured."""
    server, settings = explorer.source.target.server, result.plan.settings
    path = result.paths.get(server, SitePath())
    if not path.bytes_per_s and parse_address(server).is_tcp and budget.left_s > 1.5 * PATH_SECONDS:
        cap = settings.max_mb_s and 1e6 * settings.max_mb_s
        with suppress(MdsbenchError):
            work = partial(measure_path, server, cap, 1 / settings.connect_rate)
            path = explorer.probe(work, PATH_SECONDS)
    if not path.bytes_per_s:
        found.gaps.append("The path's rate was not measured, so 100 Mbit/s is assumed")
    rate = 8 * path.bytes_per_s / PAYLOAD_SHARE if path.bytes_per_s else _ASSUMED_BITS_PER_S
    rate = two_digits(max(rate, _SLOWEST_BITS_PER_S))
    delay_s = two_digits(path.round_trip_s or Link.parse(found.link).round_trip_s)
    found.link = str(
        Link(rate if rate <= _FASTEST_BITS_PER_S else None, delay_s * (delay_s >= _LEAST_DELAY_S))
    )
