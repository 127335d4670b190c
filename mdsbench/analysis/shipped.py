"""The DIII-D study's own figures, and whether a plan is one that we ship."""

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


def as_shipped_plan(plan: Plan) -> tuple[str, dict[str, list[Any]]] | None:
    """The shipped plan that has these experiments, and the axes that flags set on top of it."""
    names = [each.name for each in plan.experiments]
    for name, document in _shipped_plans().items():
        own = document.get("own_work") if plan.signals else None
        tables = [own] if isinstance(own, dict) else own or document["experiment"]
        tables = [each for each in tables if each["name"] in names or not each.get("extra")]
        if [table["name"] for table in tables] != names:
            continue
        stated = [{k: v for k, v in (document | each).items() if k in AXES} for each in tables]
        pairs = list(zip(stated, plan.experiments, strict=True))
        if all(table.keys() <= experiment.axes.keys() for table, experiment in pairs):
            return name, {
                axis: values
                for table, experiment in pairs
                for axis, values in experiment.axes.items()
                if axis not in table or AXES[axis].parse_list(table[axis]) != values
            }
    return None


@functools.cache
def _shipped_plans() -> dict[str, dict[str, Any]]:
    return {path.stem: tomllib.loads(path.read_text()) for path in shipped("plans").glob("*.toml")}


@functools.cache
def _figures() -> list[tuple[dict[str, Any], dict[str, str]]]:
    document = tomllib.loads((shipped("results") / "study.toml").read_text())
    return [(figure.pop("case"), figure) for figure in document["figure"]]
