"""The DIII-D study's own figures, and whether a plan is the study or another shipped one."""

import functools
import tomllib
from typing import Any

from mdsbench.files import shipped
from mdsbench.model.axes import AXES, Case
from mdsbench.model.link import Link
from mdsbench.model.plan import Plan

_OPEN = ("mode", "server", "link")


def study_figure(case: Case) -> str | None:
    """What the study reported for a case like this one, in MB/s per client or in words."""
    if Link.parse(case.link).round_trip_s:
        return None
    for stated, by_mode in _figures():
        # The study names no server and no rate of link. Every other axis must have its default.
        if case.key(_OPEN) == Case(**stated).key(_OPEN):
            return by_mode.get(case.mode)
    return None


def is_the_study(plan: Plan) -> bool:
    return plan.name == "study" and not plan.signals and flags_over_shipped_plan(plan) is not None


def flags_over_shipped_plan(plan: Plan) -> dict[str, list[Any]] | None:
    """The axes that flags set on top of a shipped plan, or None if the plan is a user's own."""
    document = _shipped_plans().get(plan.name, {})
    tables = document.get("experiment", [])
    if [table["name"] for table in tables] != [each.name for each in plan.experiments]:
        return None
    return {
        axis: values
        for table, experiment in zip(tables, plan.experiments, strict=True)
        for axis, values in experiment.axes.items()
        if (stated := (document | table).get(axis)) is None
        or AXES[axis].parse_list(stated) != values
    }


@functools.cache
def _shipped_plans() -> dict[str, dict[str, Any]]:
    return {path.stem: tomllib.loads(path.read_text()) for path in shipped("plans").glob("*.toml")}


@functools.cache
def _figures() -> list[tuple[dict[str, Any], dict[str, str]]]:
    document = tomllib.loads((shipped("results") / "study.toml").read_text())
    return [(figure.pop("case"), figure) for figure in document["figure"]]
