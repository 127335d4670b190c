"""The commands that may follow a run, as lines for a shell."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mdsbench.analysis.answers.findings import NextStep
from mdsbench.analysis.answers.scope import values_of
from mdsbench.analysis.figures.budget import ample_budget
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.judge.verdicts import Comparison, Outcome
from mdsbench.analysis.shipped import as_shipped_plan
from mdsbench.analysis.summary import Summary
from mdsbench.analysis.words import ranges
from mdsbench.model import __version__
from mdsbench.model.axes import AXES
from mdsbench.model.link import UNSHAPED
from mdsbench.model.modes import DEFAULT_MODES
from mdsbench.model.questions import STUDY
from mdsbench.model.settings import COMMANDS, HIDDEN_COMMAND, SETTINGS

_OWN_DATA_FLAGS = {"tree": "TREE", "signals": "FILE", "shots": "FIRST-LAST"}
_NOT_REPEATED = ("rounds", "duration", "quick", "seed", "budget", "yes", "allow_writes")
"""The next run chooses its own length, and asks again before it loads or writes to a server."""
_FOR_DOCTOR = (
    *("engine", "mdsplus_dir", "signals", "shots", "tree", "tree_path", "local_path"),
    *("hosts", "server_host", "launcher", "remote_python", "remote_setup"),
)
_ENOUGH_ROUNDS, _MOST_ROUNDS = 12, 100


class Commands:
    def __init__(self, summary: Summary, saved: Path | None) -> None:
        self._summary, self._plan = summary, summary.result.plan
        self.file = str(saved or "RESULT")

    def after_trouble(self) -> NextStep | None:
        """For a run that was cut short, had a fault, met other users, or was only a quick look."""
        result, rows = self._summary.result, self._summary.rows
        if not result.finished and result.mdsbench != __version__:  # It cannot be resumed.
            return NextStep("start-again", "To start again", self.in_full())
        if not result.finished:
            return NextStep("resume", "To go on", self.resume())
        faulty = [row for row in rows if row.fault] or ([] if self._summary.measured else rows)
        if faulty:
            return self._about_a_fault(faulty[0])
        if any(row.diagnosis.by_other_users for row in rows):
            flags = {name: self.settings.get(name, "") for name in ("server_host", "launcher")}
            return NextStep("watch", "To see who they are", self.line("watch", flags))
        lacks_the_lab = (self._plan.settings.testbed, result.testbed) == ("auto", "loopback")
        if lacks_the_lab and not self._summary.comparisons and any(r.record.skipped for r in rows):
            return NextStep("doctor", "To see how to get the lab", self.line("doctor", {}))
        if self._plan.settings.quick:
            return NextStep("full-run", "For a full run", self.in_full())
        return None

    def resume(self) -> str:
        needed_s = self._summary.result.needed_s
        budget = ample_budget(needed_s) if needed_s else ""
        return self.line("run", {"resume": self.file, "budget": budget})

    def settle(self, unsettled: Sequence[Comparison]) -> NextStep | None:
        """More rounds are proposed only if a reasonable number could give a winner or a tie."""
        for each in unsettled:
            needed = 1 if each.outcome is Outcome.ONE_ROUND else each.rounds_to_settle
            if needed and needed > _MOST_ROUNDS and each.rounds < _ENOUGH_ROUNDS:
                needed = _ENOUGH_ROUNDS  # So few rounds may hide a large difference.
            if needed and (rounds := max(_ENOUGH_ROUNDS, 2 * each.rounds, needed)) <= _MOST_ROUNDS:
                command = self.again([each.base, each.other], rounds=rounds)
                return NextStep("settle", "To settle it", command)
        return None

    def own_data(self, *plan: str, **flags: Any) -> NextStep:
        servers = list(filter(None, values_of("server", self._summary.measured)))
        flags = flags or {"server": servers or "HOST:PORT"}
        command = self.line("run", flags | _OWN_DATA_FLAGS, *plan)
        return NextStep("own-data", "To ask about your own data", command)

    def survey(self) -> NextStep:
        server = next(filter(None, values_of("server", self._summary.measured)), "HOST")
        command = self.line("survey", {"server": server, "tree": "TREE"})
        return NextStep("own-data", "To ask about your own data", command)

    def report(self) -> NextStep:
        return NextStep("report", "For a page to pass on", self.line("report", {}, self.file))

    def details(self, purpose: str) -> NextStep:
        return NextStep("details", purpose, self.line("show", {"details": True}, self.file))

    def in_full(self) -> str:
        """The same run without --quick. A result does not say where a user's own plan file is."""
        if shipped := as_shipped_plan(self._plan):
            name, flags = shipped
            is_default = name == STUDY and "workload" not in flags
            if self._plan.signals:  # They set the workload.
                del flags["workload"]
            return self.line("run", flags | self.settings, *([] if is_default else [name]))
        rows = self._summary.rows
        compared = [row for each in self._summary.comparisons[:1] for row in each.sides]
        names = {row.case.experiment for row in compared or rows[:1]}
        return self.again([row for row in rows if row.case.experiment in names])

    def again(self, rows: Sequence[Row], **changes: Any) -> str:
        """A run of these cases with the same settings, but for `changes`."""
        plan, settings = self._plan, self.settings
        axes = {axis: values_of(axis, rows) for axis in AXES}
        usual = {axis: [each.default] for axis, each in AXES.items()}
        usual["mode"] = list(DEFAULT_MODES)
        usual["workload"] = axes["workload"] if plan.signals else []
        if not self._summary.result.has_links:
            usual["link"] = axes["link"]
        elif plan.settings.testbed == "loopback":
            usual["link"] = [UNSHAPED]
        if plan.replay:  # Its defaults are the recording's.
            usual["mode"] = usual["clients"] = []
            loads = (row.case.clients // plan.replay.clients_of_a_load for row in rows)
            axes["clients"] = list(dict.fromkeys(loads))
        if plan.settings.hosts:  # With hosts, the default is a client for each.
            usual["clients"] = []
        if all(axes[axis] == usual[axis] for axis in ("profile", "congestion")):
            settings.pop("tune_hosts", None)
        if plan.least_pass_s:
            settings["duration"] = plan.least_pass_s
        flags = {axis: values for axis, values in axes.items() if values != usual[axis]}
        return self.line("run", flags | settings | changes)

    @property
    def settings(self) -> dict[str, Any]:
        """The run's settings that differ from their defaults."""
        plan, settings = self._plan, self._plan.settings
        if plan.picks.takes_newest:  # Other shots may be the newest by then.
            settings = replace(settings, shots=ranges(plan.shots, most=len(plan.shots)))
        return {
            name: HIDDEN_COMMAND if name in COMMANDS else value
            for name, option in SETTINGS.items()
            if (value := getattr(settings, name)) != option.default
            if name not in _NOT_REPEATED
            if (name, value) != ("testbed", "site")  # The server or the signals say so already.
        }

    @staticmethod
    def line(command: str, flags: Mapping[str, Any], *operands: str) -> str:
        words = ["mdsbench", *command.split()]
        words += [f"./{each}" if each.startswith("-") else each for each in operands]
        for name, value in flags.items():
            flag = "--" + name.replace("_", "-")
            text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
            if value is True:
                words.append(flag)
            elif text:
                words += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
        return shlex.join(words)

    def _about_a_fault(self, row: Row) -> NextStep:
        plan = self._plan
        if plan.replay or plan.settings.archive or plan.reads_parts(row.case):  # The doctor can't.
            return self.details("To look for the cause")
        if self._summary.measured and row.record.failure and self._summary.result.testbed != "site":
            return NextStep("try-alone", "To try a failed case alone", self.again([row]))
        flags = {name: value for name, value in self.settings.items() if name in _FOR_DOCTOR}
        if installation := row.case.client_mdsplus:
            flags["mdsplus_dir"] = installation
        command = self.line("doctor", {"server": row.case.address, **flags})
        return NextStep("doctor", "To look for the cause", command)
