"""Whether an interrupted run can go on, and with which plan."""

import hashlib
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from mdsbench.errors import MdsbenchError, printable
from mdsbench.files import cache_folder
from mdsbench.inputs import tdi
from mdsbench.inputs.plans import ONLY_AS_FLAGS, parse_options
from mdsbench.model import __version__
from mdsbench.model.axes import AXES
from mdsbench.model.plan import Plan
from mdsbench.model.profile import DEFAULT
from mdsbench.model.result import Result
from mdsbench.model.settings import SETTINGS
from mdsbench.runner.planning import MAX_CASES, check_option

_MAY_CHANGE = (
    *("timeout", "yes", "mdsplus_dir", "launcher", "interface", "control_port"),
    *("remote_python", "remote_setup", "budget"),
)
"""These say how to reach the hosts and how long to wait, and not what is measured."""


def plan_to_resume(earlier: Result, name: str | None, options: Mapping[str, object]) -> Plan:
    """The result's own plan. A plan's name and options may repeat it, but not change it."""
    plan = earlier.plan
    if earlier.finished:
        raise MdsbenchError("that run has finished, so nothing is left. `mdsbench show` prints it")
    if earlier.mdsbench != __version__:
        raise MdsbenchError(
            f"mdsbench {printable(earlier.mdsbench)} began that run, and this is {__version__}, "
            "which may measure differently. Start a new run"
        )
    if plan.name == "advice":
        raise MdsbenchError("a search by `advise` cannot go on. Start it again")
    _check_stored(plan)
    axes, given = parse_options(options)
    if conflict := next(_conflicts(earlier, name, axes, given), None):
        raise MdsbenchError(
            f"{conflict} differs from the run that is to go on. Drop it, or start a new run"
        )
    if not _marker_of(plan).exists():
        _refuse_unconfirmed(plan, axes | given)
    changed = {key: value for key, value in given.items() if key in _MAY_CHANGE}
    return replace(plan, settings=replace(plan.settings, **changed))


def check_same_conditions(earlier: Result, now: Result) -> None:
    """Rounds may be pooled only if the same software on the same hosts measured them."""
    before, after = _conditions(earlier), _conditions(now)
    for subject, value in before.items():
        if after.get(subject, value) != value:
            raise MdsbenchError(
                f"the run cannot go on, since {subject} changed from {printable(value)} to "
                f"{after[subject]}. Put that back, or start a new run"
            )
    if [each.case for each in earlier.cases] != [each.case for each in now.cases]:
        raise MdsbenchError(
            "the run cannot go on, since its cases have changed, as they do when the server's "
            "fixtures are built anew. Put those back, or start a new run"
        )


def rounds_kept(result: Result) -> int:
    """The finished rounds of all cases, with their first passes."""
    first_passes = [each for each in result.cases if each.first_pass_shots]
    return len(first_passes) + sum(len(each.rounds) for each in result.cases)


def remember_flags(plan: Plan) -> None:
    """Notes that this user gave these flags, so that `--resume` may take them from a result."""
    if _only_as_flags(plan):
        with suppress(OSError, MdsbenchError):  # The user can still give the flags again.
            marker = _marker_of(plan)
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.touch()


def _marker_of(plan: Plan) -> Path:
    flags = msgspec.json.encode([plan.settings, _only_as_flags(plan)])
    return cache_folder() / "runs" / hashlib.sha256(flags).hexdigest()


def _only_as_flags(plan: Plan) -> dict[str, Any]:
    """The plan's values for those of these options that it sets."""
    values = vars(plan.settings) | {name: ",".join(map(str, plan.values(name))) for name in AXES}
    options = AXES | SETTINGS
    return {name: values[name] for name in ONLY_AS_FLAGS if values[name] != options[name].default}


def _refuse_unconfirmed(plan: Plan, given: Mapping[str, Any]) -> None:
    words: list[str] = []
    for name, value in _only_as_flags(plan).items():
        if name not in given:
            option = (AXES | SETTINGS)[name]
            words.append(option.flag)
            if not option.is_switch:
                words.append(str(value))
    if words:
        raise MdsbenchError(
            "a result may come from anyone, so what runs commands, changes hosts or waives a "
            f"safeguard is not taken from it. To agree, add {printable(shlex.join(words))}"
        )


def _check_stored(plan: Plan) -> None:
    """A stored plan gets the checks that a new one had, since the file may have been edited."""
    for name, option in SETTINGS.items():
        if (value := getattr(plan.settings, name)) is not None:
            check_option(name, option.parse(value))
    for experiment in plan.experiments:
        for name, values in experiment.axes.items():
            if AXES[name].parse_list(values) != values:
                raise MdsbenchError(f"the result's plan has a damaged {name}. Start a new run")
            check_option(name, values)
        if not plan.profiles.keys() >= set(experiment.axes.get("profile", [DEFAULT])):
            raise MdsbenchError("the result's plan lacks one of its profiles. Start a new run")
    if not 0 < sum(each.size for each in plan.experiments) <= MAX_CASES:
        raise MdsbenchError("the result's plan has no cases, or too many. Start a new run")
    for signal in plan.signals:
        if why := tdi.harm(signal.expression):
            raise MdsbenchError(f"a signal in the result's plan {why}. Start a new run")


def _conflicts(
    earlier: Result, name: str | None, axes: Mapping[str, Any], given: Mapping[str, Any]
) -> Iterator[str]:
    plan = earlier.plan
    if name and Path(name).stem != plan.name:
        yield f"the plan {name}"
    for axis, values in axes.items():
        if any(each.axes.get(axis, [AXES[axis].default]) != values for each in plan.experiments):
            yield AXES[axis].flag
    also_right = {"engine": ("auto", earlier.engine), "testbed": ("auto", earlier.testbed)}
    for key, value in given.items():
        accepted = (getattr(plan.settings, key), *also_right.get(key, ()))
        if key not in _MAY_CHANGE and value not in accepted:
            yield SETTINGS[key].flag


def _conditions(result: Result) -> dict[str, str]:
    hosts = [
        name if name == facts.hostname else f"{name} on {facts.hostname}"
        for name, facts in result.hosts.items()
    ]
    return {
        "the engine": f"{result.engine} {result.engine_version}",
        "the testbed": result.testbed,
        "the hosts": ", ".join(hosts),
        **{f"the MDSplus of {server}": found for server, found in result.server_versions.items()},
    }
