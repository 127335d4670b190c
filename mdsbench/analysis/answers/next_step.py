"""The command that is most worth running after a result."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mdsbench.analysis.answers.question import values_of
from mdsbench.analysis.figures.budget import ample_budget
from mdsbench.analysis.figures.limits.bottleneck import Limit
from mdsbench.analysis.figures.remarks.remark import Kind
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.judge.contest import Contest, sides
from mdsbench.analysis.judge.verdicts import Outcome
from mdsbench.analysis.questions.distance import is_about_distance
from mdsbench.analysis.questions.scaling import curves
from mdsbench.analysis.questions.study import flags_over_shipped_plan, is_the_study
from mdsbench.analysis.questions.upgrade import Grade, standings
from mdsbench.analysis.summary import Summary
from mdsbench.model import __version__
from mdsbench.model.axes import AXES
from mdsbench.model.loss import BBR
from mdsbench.model.modes import DEFAULT_MODES
from mdsbench.model.profile import DEFAULT
from mdsbench.model.questions import UPGRADE
from mdsbench.model.settings import COMMANDS, HIDDEN_COMMAND, SETTINGS

OWN_DATA = "To ask about your own data"
_OWN_DATA_FLAGS = {"tree": "TREE", "signals": "FILE", "shots": "FIRST-LAST"}
_NOT_REPEATED = ("rounds", "duration", "quick", "seed", "budget", "yes", "allow_writes")
"""The next run chooses its own length, and asks again before it loads or writes to a server."""
_FOR_DOCTOR = (
    *("engine", "mdsplus_dir", "signals", "shots", "tree", "tree_path", "local_path"),
    *("hosts", "server_host", "launcher", "remote_python", "remote_setup"),
)
_ENOUGH_ROUNDS, _MOST_ROUNDS = 12, 100
_MOST_CLIENTS_UNASKED = 32


@dataclass(frozen=True)
class NextStep:
    purpose: str
    """What the command is for, as in "To settle it"."""
    command: str
    """One line for a shell. Words in capitals stand for what only the reader knows."""


def next_step(
    summary: Summary, axis: str | None, lead: Contest | None, saved: Path | None
) -> NextStep:
    result, rows = summary.result, summary.rows
    measured = [row for row in rows if row.is_ok]
    if not result.finished and result.plan.name != "advice":
        if result.mdsbench == __version__:  # Only the release that began a run can go on with it.
            budget = ample_budget(result.needed_s) if result.needed_s else ""
            return NextStep(
                "To go on", _line("run", {"resume": saved or "RESULT", "budget": budget})
            )
        return NextStep("To start again", _in_full(summary, lead))
    blamed = [pair.rows[fault.task] for pair in summary.pairs for fault in pair.faults]
    if blamed and not blamed[0].record.failure:
        return NextStep("For every case", _line("show", {"details": True}, str(saved or "RESULT")))
    if faulty := blamed or [row for row in rows if row.fault] or ([] if measured else rows):
        if result.plan.replay or result.plan.settings.archive:  # The doctor takes neither.
            return NextStep(
                "To look for the cause", _line("show", {"details": True}, str(saved or "RESULT"))
            )
        if measured and faulty[0].record.failure and result.testbed != "site":
            return NextStep("To try a failed case alone", _again(summary, faulty[:1]))
        return NextStep("To look for the cause", _doctor(summary, faulty))
    if result.plan.settings.quick:
        return NextStep("For a full run", _in_full(summary, lead))
    if summary.has_writers:
        return _after_writers(summary, saved)
    if summary.pairs:
        return _settle(summary, lead) or _after_an_upgrade(summary, saved)
    if is_about_distance(summary):
        return _after_distance(summary, saved)
    if is_the_study(result.plan):
        return _own_data(rows)
    return (
        _adopt(lead)
        or _own_cpus(summary, lead)
        or _settle(summary, lead)
        or _more_clients(summary, axis)
        or _against_loss(summary, measured)
        or _look_further(summary, measured, saved)
    )


def _after_distance(summary: Summary, saved: Path | None) -> NextStep:
    if summary.result.plan.signals:
        return NextStep("For a page to pass on", _line("report", {}, str(saved or "RESULT")))
    flags = {"archive": "DIR", "tree": "TREE", "signals": "FILE", "shots": "SHOTS"}
    return NextStep(OWN_DATA, _line("run", flags, "distance"))


def _after_writers(summary: Summary, saved: Path | None) -> NextStep:
    if not any(row.case.clients and row.case.deadline_s for row in summary.rows):
        server = summary.rows[0].case.server
        command = _line("run", {"server": server, "deadline": "50ms"}, "operations")
        return NextStep("To see how many readers a writer can bear", command)
    if summary.result.testbed == "site":
        return NextStep("For a page to pass on", _line("report", {}, str(saved or "RESULT")))
    flags = {"server": "HOST:PORT", "allow_writes": True}
    return NextStep("To ask your own server", _line("run", flags, "operations"))


def _adopt(lead: Contest | None) -> NextStep | None:
    if not (lead and lead.wins and not lead.losses and lead.wins[0].axis == "profile"):
        return None
    if (profile := lead.wins[0].other.case.profile) == DEFAULT:
        return None
    command = _line("tuning show", {"format": "sysctl"}, profile)
    return NextStep("For the profile as a file for /etc/sysctl.d", command)


def _own_cpus(summary: Summary, lead: Contest | None) -> NextStep | None:
    if lead is None or lead.wins or lead.losses or summary.result.testbed != "lab":
        return None
    if any(row.case.server_cpus for row in summary.rows):
        return None
    for each in lead.unsettled:
        for row in (each.base, each.other):
            cpus = row.diagnosis.busy_cpus
            if row.remarks_of(Kind.MACHINE) and cpus and cpus.count >= 2:
                command = _again(summary, [each.base, each.other], server_cpus=int(cpus.count) // 2)
                return NextStep("For a verdict, give the server CPUs of its own", command)
    return None


def _settle(summary: Summary, lead: Contest | None) -> NextStep | None:
    if lead is None or lead.wins or lead.losses:
        return None
    for each in lead.unsettled:
        rounds = max(_ENOUGH_ROUNDS, 2 * each.other.figures.rounds)
        is_noisy = each.outcome in (Outcome.NO_DIFFERENCE, Outcome.ONE_ROUND)
        if is_noisy and rounds <= _MOST_ROUNDS:
            return NextStep("To settle it", _again(summary, [each.base, each.other], rounds=rounds))
    return None


def _more_clients(summary: Summary, axis: str | None) -> NextStep | None:
    for curve in curves(summary) if axis == "clients" else ():
        last = curve.rows[-1]
        most = last.case.clients
        if curve.knee is last and not curve.first_failure and 2 * most <= _MOST_CLIENTS_UNASKED:
            levels = [n for n in (most, 2 * most, 4 * most) if n <= _MOST_CLIENTS_UNASKED]
            levels = levels if len(levels) == 3 else [most // 2, *levels]
            return NextStep("To find where it stops", _again(summary, [last], clients=levels))
    return None


def _against_loss(summary: Summary, rows: list[Row]) -> NextStep | None:
    best = max(rows, key=lambda row: row.figures.mb_s_total or 0)
    is_tried = values_of("congestion", summary.rows)[1:] or best.figures.congestion_in_effect == BBR
    if best.diagnosis.limit is not Limit.LOSS or is_tried:
        return None
    flags: dict[str, Any] = {"congestion": [best.case.congestion, BBR]}
    if summary.result.testbed == "site":
        host = summary.result.plan.settings.server_host or "HOST"
        flags |= {"server_host": host, "tune_hosts": "server"}
    return NextStep("To try BBR, which loss slows less", _again(summary, [best], **flags))


def _look_further(summary: Summary, rows: list[Row], saved: Path | None) -> NextStep:
    best = max(rows, key=lambda row: row.figures.mb_s_total or 0)
    if not summary.result.plan.signals:
        return _own_data(rows)
    if summary.result.plan.replay and summary.result.plan.name != "advice":
        flags = {"server": best.case.server, **_settings(summary)}
        return NextStep("To measure what each fix would save", _line("advise", flags))
    if values_of("mode", summary.rows) == ["thin"] or (
        "getmany" not in values_of("mode", summary.rows)
        and best.diagnosis.limit is Limit.ROUND_TRIPS
        and (best.case.server or summary.result.plan.settings.archive)
    ):
        modes = [best.case.mode, "getmany"]
        return NextStep("To try batched reads", _again(summary, [best], mode=modes))
    return NextStep("For a page to pass on", _line("report", {}, str(saved or "RESULT")))


def _after_an_upgrade(summary: Summary, saved: Path | None) -> NextStep:
    if any(each.grade is Grade.NO_VERDICT for each in standings(summary)):
        return NextStep("To try again, once the cause is gone", _in_full(summary, None))
    if summary.result.plan.signals:
        return NextStep("For a page to pass on", _line("report", {}, str(saved or "RESULT")))
    plan = summary.result.plan
    ports = ["HOST:OLD", "HOST:NEW"] if plan.values("server_mdsplus")[1:] else ["HOST:PORT"]
    flags = {
        "client_mdsplus": plan.values("client_mdsplus"),
        "server": plan.values("server") or ports,
    }
    return NextStep(OWN_DATA, _line("run", flags | _OWN_DATA_FLAGS, UPGRADE))


def _own_data(rows: list[Row]) -> NextStep:
    server = ",".join(map(str, filter(None, values_of("server", rows)))) or "HOST:PORT"
    return NextStep(OWN_DATA, _line("run", {"server": server} | _OWN_DATA_FLAGS))


def _doctor(summary: Summary, rows: list[Row]) -> str:
    flags = {name: value for name, value in _settings(summary).items() if name in _FOR_DOCTOR}
    if installation := rows[0].case.client_mdsplus:
        flags["mdsplus_dir"] = installation
    return _line("doctor", {"server": rows[0].case.address, **flags})


def _in_full(summary: Summary, lead: Contest | None) -> str:
    """The same run without --quick. A result does not say where a user's own plan file is."""
    plan = summary.result.plan
    if (overrides := flags_over_shipped_plan(plan)) is not None:
        name = [] if is_the_study(plan) and "workload" not in overrides else [plan.name]
        if plan.signals:  # They set the workload.
            del overrides["workload"]
        return _line("run", overrides | _settings(summary), *name)
    chosen = sides(lead.comparisons[0]) if lead else summary.rows[:1]
    names = {row.case.experiment for row in chosen}
    return _again(summary, [row for row in summary.rows if row.case.experiment in names])


def _again(summary: Summary, rows: Sequence[Row], **changes: Any) -> str:
    """A run of these cases with the same settings, but for `changes`."""
    plan, settings = summary.result.plan, _settings(summary)
    axes = {axis: values_of(axis, rows) for axis in AXES}
    usual = {axis: [each.default] for axis, each in AXES.items()} | {"mode": list(DEFAULT_MODES)}
    usual["workload"] = axes["workload"] if plan.signals else []
    if summary.result.testbed != "lab":  # Only the lab has links to choose from.
        usual["link"] = axes["link"]
    if plan.replay:  # Its defaults are the recording's.
        usual["mode"] = usual["clients"] = []
    if plan.settings.hosts:  # With hosts, the default is a client for each.
        usual["clients"] = []
    if all(axes[axis] == usual[axis] for axis in ("profile", "congestion")):
        settings.pop("tune_hosts", None)
    if plan.least_pass_s:
        settings["duration"] = plan.least_pass_s
    flags = {axis: values for axis, values in axes.items() if values != usual[axis]}
    return _line("run", flags | settings | changes)


def _settings(summary: Summary) -> dict[str, Any]:
    """The settings that differ from their defaults."""
    settings = summary.result.plan.settings
    return {
        name: HIDDEN_COMMAND if name in COMMANDS else value
        for name, option in SETTINGS.items()
        if (value := getattr(settings, name)) != option.default and name not in _NOT_REPEATED
        if (name, value) != ("testbed", "site")  # The server or the signals say so already.
    }


def _line(command: str, flags: Mapping[str, Any], *operands: str) -> str:
    words = [
        "mdsbench",
        *command.split(),
        *(f"./{w}" if w.startswith("-") else w for w in operands),
    ]
    for name, value in flags.items():
        flag = "--" + name.replace("_", "-")
        text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
        if value is True:
            words.append(flag)
        elif text:
            words += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
    return shlex.join(words)
