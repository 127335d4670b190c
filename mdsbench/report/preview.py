"""What a plan would do, for `--dry-run`."""

from collections.abc import Sequence
from dataclasses import asdict

from mdsbench.analysis.answers.table import Table
from mdsbench.analysis.words import counted, rounds_in
from mdsbench.model.axes import AXES, Case
from mdsbench.model.plan import Plan
from mdsbench.report.report import Report

_ALWAYS_SHOWN = ("workload", "mode", "clients", "link")


def plan_report(
    plan: Plan, cases: list[Case], forecast: Sequence[str] = (), hosts: Sequence[str] = ()
) -> Report:
    """`forecast` says what the plan would cost, and `hosts` are those that would run clients."""
    has_links = plan.settings.testbed in ("auto", "lab") or bool(plan.values("link"))
    shown = [axis for axis in _ALWAYS_SHOWN if has_links or axis != "link"]
    rows = [
        [
            case.experiment if len(plan.experiments) > 1 else "",
            *(_cell(plan, case, axis) for axis in shown),
            ", ".join(
                case.label(axis)
                for axis, option in AXES.items()
                if axis not in _ALWAYS_SHOWN and getattr(case, axis) != option.default
            ),
        ]
        for case in cases
    ]
    rounds = rounds_in([plan.first_rounds, plan.most_rounds])
    name = "" if plan.name == "custom" else f"{plan.name}: "
    heading = [f"{name}{counted(len(cases), 'case')} of {rounds}", *forecast]
    if hosts:
        heading.append(f"Clients run on {counted(len(hosts), 'host')}: {', '.join(hosts)}")
    headers = ["Experiment", *(axis.title() for axis in shown), "Also"]
    signals = [{"tree": each.tree, "expression": each.expression} for each in plan.signals]
    listed = list(map(asdict, cases))
    return Report(
        heading,
        [Table("Cases", headers, "lllr" + "l" * (len(headers) - 4), rows).trimmed()],
        document=lambda: {"cases": listed, "shots": plan.shots, "signals": signals, "hosts": hosts},
        rows=lambda: listed,
    )


def _cell(plan: Plan, case: Case, axis: str) -> str:
    """A capture's users are played as they were, whatever their case's mode."""
    return "each user's own" if axis == "mode" and plan.timetable_s else str(getattr(case, axis))
