"""Whether an interrupted run can go on, and with which plan."""

import hashlib
import json
import secrets
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from mdsbench.errors import MdsbenchError, printable
from mdsbench.files import cache_folder
from mdsbench.inputs.plans import ONLY_AS_FLAGS, parse_options
from mdsbench.inputs.secrets.commands import commands_in, with_commands, without_commands
from mdsbench.inputs.signal_entries import why_not_listed
from mdsbench.model import __version__
from mdsbench.model.axes import AXES
from mdsbench.model.plan import Plan
from mdsbench.model.profile import DEFAULT
from mdsbench.model.questions import ADVICE, PROOF
from mdsbench.model.result import Result
from mdsbench.model.settings import COMMANDS, SETTINGS
from mdsbench.runner.planning import MAX_CASES, check_option
from mdsbench.workloads.replay.workload import Replay

_MAY_CHANGE = (
    *("timeout", "yes", "mdsplus_dir", "launcher", "interface", "control_port"),
    *("remote_python", "remote_setup", "budget"),
)
"""These say how to reach the hosts and how long to wait, and not what is measured."""


def plan_to_resume(earlier: Result, name: str | None, options: Mapping[str, object]) -> Plan:
    """The result's own plan. A plan's name and options may repeat it, but not change it."""
    plan = without_commands(earlier.plan)
    if earlier.finished:
        raise MdsbenchError("that run has finished, so nothing is left. `mdsbench show` prints it")
    if earlier.mdsbench != __version__:
        raise MdsbenchError(
            f"mdsbench {printable(earlier.mdsbench)} began that run, and this is {__version__}, "
            "which may measure differently. Start a new run"
        )
    if plan.question in (ADVICE, PROOF):
        raise MdsbenchError("a search by `advise` cannot go on. Start it again")
    _check_stored(plan)
    axes, given = parse_options(options)
    noted = _notes_on(plan).get(plan.commands_key)
    again = {key: given[key] for key in commands_in(plan.settings) if key in given}
    plan = with_commands(plan, noted or again)
    if conflict := next(_conflicts(replace(earlier, plan=plan), name, axes, given), None):
        raise MdsbenchError(
            f"{conflict} differs from the run that is to go on. Drop it, or start a new run"
        )
    if noted is None:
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


def remember_flags(plan: Plan) -> Plan:
    """Notes that this user gave these flags, so that `--resume` may take them from a result.

    A result holds no command, so the note does. The plan that is returned has the note's key.
    """
    if not _only_as_flags(plan):
        return plan
    commands = commands_in(plan.settings)
    with suppress(OSError, MdsbenchError):  # The user can still give the flags again.
        for key, noted in _notes_on(plan).items():
            if noted == commands:
                return replace(plan, commands_key=key)
        # A digest of the commands would let anyone who has the result test guesses at them.
        key, stem = secrets.token_hex(8) if commands else "", _stem_of(plan)
        stem.parent.mkdir(parents=True, exist_ok=True)
        note = stem.with_name(stem.name + key)
        note.touch(0o600)
        note.write_text(json.dumps(commands))
        return replace(plan, commands_key=key)
    return replace(plan, commands_key="")


def _notes_on(plan: Plan) -> dict[str, dict[str, str]]:
    """The commands of each run that this user began with the plan's other flags, by their key."""
    stem, notes = _stem_of(plan), {}
    for note in stem.parent.glob(f"{stem.name}*"):
        with suppress(OSError, ValueError):
            commands = json.loads(note.read_text() or "{}")
            if commands.keys() == commands_in(plan.settings).keys():
                notes[note.name.removeprefix(stem.name)] = commands
    return notes


def _stem_of(plan: Plan) -> Path:
    saved = without_commands(plan)
    flags = msgspec.json.encode([saved.settings, _only_as_flags(saved)])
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
        if (value := getattr(plan.settings, name)) is not None and name not in COMMANDS:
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
    if plan.picks.is_due:
        raise MdsbenchError("the result's plan has not picked its signals. Start a new run")
    # A replay sends what its recording holds, and its signals are only names.
    if plan.values("workload") != Replay.names() and (why := why_not_listed(plan.signals)):
        raise MdsbenchError(f"a signal in the result's plan {printable(why)}. Start a new run")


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
        "the links": ", ".join(dict.fromkeys(each.case.link for each in result.cases)),
        "the hosts": ", ".join(hosts),
        **{f"the MDSplus of {server}": found for server, found in result.server_versions.items()},
    }
