"""From a plan's name and the user's options to a plan that can run."""

import os
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mdsbench.analysis.questions.question import question_named
from mdsbench.errors import MdsbenchError
from mdsbench.inputs.hosts import checked_host, expand_hosts, read_hosts
from mdsbench.inputs.plans import parse_options, read_plan
from mdsbench.inputs.profiles import load_profile
from mdsbench.model.address import TCP, over
from mdsbench.model.archive import root_of
from mdsbench.model.axes import AXES
from mdsbench.model.modes import DEFAULT_MODES, MODES
from mdsbench.model.plan import BRISK, Experiment, Plan
from mdsbench.model.profile import DEFAULT
from mdsbench.model.questions import STUDY, question_of
from mdsbench.model.settings import SETTINGS, Settings
from mdsbench.runner.installations import on_a_cluster, with_installations
from mdsbench.runner.write_planning import with_writers
from mdsbench.workloads.base import Workload
from mdsbench.workloads.registry import kind_of, kinds, workloads_of

MAX_CASES = 10_000
_QUICK_SECONDS = 0.5
_FOR_A_SITE = ("signals", "hosts", "server_host", "tree_path", "local_path")
_FOR_WORKERS = ("launcher", "interface", "control_port", "remote_python", "remote_setup")
_FOR_OTHER_PLACES = ("hosts", "server_host", "tree_path", "local_path", "trees")


def load_plan(source: str | os.PathLike[str] | None = None, /, **options: object) -> Plan:
    """Load a shipped plan by name, or a TOML file.

    `options` are the flags of `mdsbench run`, with underscores; they override the plan.
    With no source it is the study, unless an option names the work, as `workload` does.
    """
    axes, given = parse_options(options)
    is_own_work = names_own_work(options)
    names_its_work = "workload" in axes or is_own_work
    names_its_work |= any(axes.get("writers", []))
    is_custom = source is None and names_its_work
    if is_custom:
        plan = Plan("custom", [Experiment("custom", {"mode": list(DEFAULT_MODES)})], settles=True)
    else:
        plan = read_plan(os.fspath(source or "study"), is_own_work)
        plan = plan.without_extras() if names_its_work else plan
    experiments = [replace(each, axes=each.axes | axes) for each in plan.experiments]
    if (size := sum(each.size for each in experiments)) > MAX_CASES:
        raise MdsbenchError(f"{size:,} cases are over the limit of {MAX_CASES:,}. Split the plan")
    for each in experiments:
        check_option("workload", each.axes.get("workload", []))

    experiments = list(map(_with_plain_addresses, experiments))
    settings = _settings(plan.settings, given)
    if settings.archive:
        check_archive(settings, experiments)
    chosen = _chosen_kind(settings)
    chosen_by = SETTINGS[str(chosen.chosen_through(settings))].flag if chosen else None
    if chosen:
        is_implied = chosen.chosen_through(settings) != chosen.chosen_by
        if is_implied and set(axes.get("workload", ())) - set(chosen.names()):
            raise MdsbenchError(f"{chosen_by} and --workload each say what is read. Give only one")
        workload = {"workload": list(chosen.names())}
        servers = [server for each in experiments for server in each.axes.get("server", [])]
        usual = chosen.usual_axes(settings, servers)
        # Nobody asked for the two modes of a custom plan, so they give way too.
        experiments = [
            replace(
                each, axes=(each.axes | usual | axes if is_custom else usual | each.axes) | workload
            )
            for each in experiments
        ]
    settings = replace(settings, testbed=_testbed(settings, experiments, chosen))
    tunes_server = settings.tune_hosts in ("server", "all")
    if tunes_server and settings.testbed == "site" and not settings.server_host:
        raise MdsbenchError(
            "tuning the server needs a worker there. Add --server-host, or use --tune-hosts clients"
        )
    experiments = [with_writers(each, settings, axes, chosen_by) for each in experiments]
    if settings.hosts:  # Otherwise the hosts after the first would stand idle.
        spread = {"clients": [len(expand_hosts(settings.hosts))]}
        experiments = [replace(each, axes=spread | each.axes) for each in experiments]
    names = dict.fromkeys(n for each in experiments for n in each.axes.get("profile", [DEFAULT]))
    profiles = {name: load_profile(name) for name in names}
    # Only a duration that the user asked for repeats a pass. --quick overrides a plan file's.
    least_pass_s = given.get("duration", 0 if settings.quick else plan.least_pass_s)
    if chosen and any(any(each.axes.get("writers", [])) for each in experiments):
        least_pass_s = settings.duration  # Writers need readers that last.
    compares = any(each.against or each.size > 1 for each in experiments)
    settles = plan.settles and compares and not (settings.quick or "rounds" in given)
    plan = replace(
        plan,
        experiments=experiments,
        settings=settings,
        profiles=profiles,
        least_pass_s=least_pass_s,
        settles=settles,
    )
    _check_everything_applies(plan)
    plan = with_installations(plan)
    for kind in dict.fromkeys(map(type, workloads_of(plan).values())):
        plan = kind(plan).with_inputs()
    if settings.hosts:
        plan = replace(plan, notes=[*plan.notes, *read_hosts(settings.hosts).notes])
    question = question_named(question_of(plan, {})).name
    return replace(plan, question=question, settling=BRISK if question == STUDY else plan.settling)


def names_own_work(options: Mapping[str, object]) -> bool:
    """Whether the options have a site's own data or a recording read, and not the test trees."""
    settings = Settings(**parse_options(options)[1])
    return any(kind.chosen_through(settings) for kind in kinds())


def check_option(name: str, value: Any) -> None:
    """The checks of a parsed option that depend on what is installed, or on files."""
    if name == "workload":
        for each in value:
            kind_of(each)
    elif name == "hosts" and value is not None:
        expand_hosts(value)
    elif name == "server_host" and value is not None:
        checked_host(value)


def idle_flags(plan: Plan, given: Container[str]) -> list[str]:
    """A notice for each of the given options that the rest of the plan leaves with no effect."""
    settings, cases = plan.settings, plan.cases()
    modes = [case.traits for case in cases]
    is_site, has_workers = settings.testbed == "site", settings.hosts or settings.server_host
    needs = {
        **dict.fromkeys(_FOR_WORKERS, (has_workers, "without --hosts or --server-host")),
        "trees": (not is_site, "with --server, which has trees of its own"),
        "connect_rate": (is_site, "without --server"),
        "mdsplus_dir": (settings.engine != "builtin", "with --engine builtin"),
        "duration": (not all(case.requests for case in cases), "with --requests"),
        "batch": (any(mode.batches for mode in modes), "without --mode getmany"),
        "local_path": (any(case.mode == "local" for case in cases), "without --mode local"),
        "allow_writes": (is_site and plan.has_writers, "without --server and --writers"),
        "scratch": (plan.has_writers and not is_site, "without --writers, or with --server"),
        "scratch_mb": (plan.has_writers, "without --writers"),
        "until_late": (any(case.deadline_s for case in cases), "without writers and a deadline"),
        "tree_path": (any(mode.reads_files for mode in modes), "on a thin client"),
    }
    return [
        f"{(AXES | SETTINGS)[name].flag} has no effect {condition}"
        for name, (is_met, condition) in needs.items()
        if name in given and not is_met
    ]


def _with_plain_addresses(experiment: Experiment) -> Experiment:
    """Where the transport is given, it overrides the udt:// of a server's address."""
    axes = experiment.axes
    if not {"server", "transport"} <= axes.keys():
        return experiment
    servers = list(dict.fromkeys(over(TCP, each) for each in axes["server"]))
    return replace(experiment, axes=axes | {"server": servers})


def _settings(planned: Settings, given: dict[str, Any]) -> Settings:
    settings = replace(planned, **given)
    for name in SETTINGS:
        check_option(name, getattr(settings, name))
    if not settings.quick:
        return settings
    if given.get("rounds", 1) != 1:
        raise MdsbenchError("--quick means one round. Drop either it or --rounds")
    return replace(settings, rounds=1, duration=given.get("duration", _QUICK_SECONDS))


def _chosen_kind(settings: Settings) -> type[Workload] | None:
    chosen = [kind for kind in kinds() if kind.chosen_through(settings)]
    if len(chosen) > 1:
        flags = " and ".join(SETTINGS[str(kind.chosen_by)].flag for kind in chosen)
        raise MdsbenchError(f"{flags} each say what is read. Give only one")
    return next(iter(chosen), None)


def _testbed(
    settings: Settings, experiments: list[Experiment], chosen: type[Workload] | None
) -> str:
    named = ["server" in each.axes for each in experiments]
    if any(named) and settings.testbed not in ("auto", "site"):
        raise MdsbenchError(f"testbed {settings.testbed} has a server of its own. Drop --server")
    if not (any(named) or chosen) and on_a_cluster(settings, experiments):
        return "cluster"
    if settings.archive:
        return settings.testbed
    uses_own_paths = chosen is not None and chosen.uses_own_paths
    reads_files = all(MODES[mode].reads_files for each in experiments for mode in each.axes["mode"])
    if uses_own_paths and reads_files and settings.testbed in ("auto", "site"):
        return "site"  # The tree paths name the servers.
    needy = [name for name in (*_FOR_A_SITE, "tree") if getattr(settings, name)]
    if not all(named) and (needy or any(named) or settings.testbed == "site"):
        flag = SETTINGS[needy[0]].flag if needy else "testbed site"
        hint = "`mdsbench serve` starts a server for the fixtures"
        if uses_own_paths:
            hint = (
                "Or give your trees' folder as --archive DIR. "
                "Only modes local and distributed can do with your tree paths alone"
            )
        raise MdsbenchError(f"{flag} needs --server HOST:PORT. {hint}")
    return "site" if all(named) else settings.testbed


def _check_everything_applies(plan: Plan) -> None:
    """Refuses an axis or a setting that would silently do nothing for the plan's workloads."""
    cases, chosen = plan.cases(), _chosen_kind(plan.settings)
    for kind in kinds():
        if not kind.chosen_by or kind is chosen:
            continue
        idle = [name for name in kind.settings if not (chosen and name in chosen.settings)]
        stray = [SETTINGS[name].flag for name in idle if getattr(plan.settings, name)]
        for case in cases:
            axes = (
                e for e in case.changed_axes() if e.name not in kind_of(case.workload).borrowed_axes
            )
            stray += [each.flag for each in axes if each.only_for == kind.kind]
            if kind_of(case.workload) is kind:
                stray.append(f"{AXES['workload'].flag} {case.workload}")
        if stray and plan.settings.replay:
            raise MdsbenchError(f"{stray[0]} does not go with --replay. Drop one of them")
        if stray:
            raise MdsbenchError(
                f"{stray[0]} describes your {kind.kind}. Give {SETTINGS[kind.chosen_by].flag}"
            )
    for case in cases:
        for axis in case.changed_axes():
            kind = kind_of(case.workload)
            if case.writers and axis.shapes_writes:
                continue
            if axis.only_for not in (None, kind.kind) and axis.name not in kind.borrowed_axes:
                through = kind.chosen_through(plan.settings)
                given = SETTINGS[through].flag if through else case.workload
                raise MdsbenchError(
                    f"{axis.flag} applies to {axis.only_for}, not to {given}. Drop it"
                )


def check_archive(settings: Settings, experiments: Sequence[Experiment]) -> None:
    """What `--archive` asks of a plan is all checked before anything starts."""
    stray = ["--server" for each in experiments if "server" in each.axes]
    stray += [SETTINGS[name].flag for name in _FOR_OTHER_PLACES if getattr(settings, name)]
    if stray:
        raise MdsbenchError(
            f"--archive has the lab serve your trees, so it cannot go with {stray[0]}. Drop one"
        )
    if settings.testbed not in ("auto", "lab", "loopback"):
        raise MdsbenchError(
            f"only the lab and loopback serve an archive. Drop --testbed {settings.testbed}"
        )
    check_archive_folders(settings)


def check_archive_folders(settings: Settings) -> None:
    for root in map(root_of, str(settings.archive).split(";")):
        if not os.access(f"{root}/.", os.R_OK):
            raise MdsbenchError(
                f"--archive: {root} is no folder that you can read. Give the one with your trees"
            )
        if os.path.realpath(root) == "/":
            raise MdsbenchError("--archive: the lab cannot run with all of / read-only. Name less")
        if settings.scratch and Path(settings.scratch).resolve().is_relative_to(root.resolve()):
            raise MdsbenchError("--scratch lies in the archive, which is read-only. Choose another")
