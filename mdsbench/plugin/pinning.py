"""The newest shots change every night, so a test reads again what its first night picked."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mdsbench.analysis.words import counted, ranges
from mdsbench.errors import MdsbenchError
from mdsbench.inputs.signal_result import saved_plan
from mdsbench.model.plan import Plan


def pinned(plan: Plan, results: Iterable[Path], notice: Callable[[str], None]) -> Plan:
    """The plan with what it leaves open taken from the first of `results` that can supply it."""
    if not (plan.picks.takes_newest or plan.picks.is_sample):
        return plan
    for file in results:
        with suppress(MdsbenchError):  # That night read no signals, or is damaged.
            if (earlier := saved_plan(file)) and (same := _reading_as(earlier, plan)):
                sample = f"sample of {counted(len(same.signals), 'node')} and the "
                notice(
                    f"Reading the {sample * same.picks.is_sample}shots of {file.resolve()}: "
                    f"{ranges(same.shots)}. For others, give --mdsbench-shots"
                )
                return same
    return plan


def _reading_as(earlier: Plan, plan: Plan) -> Plan | None:
    """A list stays tonight's own, since the user may have edited it."""
    picks = replace(plan.picks, takes_newest=False)
    if plan.picks.is_sample:
        has_its_shots = plan.picks.takes_newest or plan.shots == earlier.shots
        if not (earlier.picks.is_sample and has_its_shots and _source(earlier) == _source(plan)):
            return None
        picks = replace(earlier.picks, is_due=False, takes_newest=False)
        return replace(plan, signals=earlier.signals, shots=earlier.shots, picks=picks)
    if not _trees(plan) & _trees(earlier):
        return None
    return replace(plan, shots=earlier.shots, picks=replace(picks, is_due=bool(picks.wildcards)))


def _source(plan: Plan) -> tuple[str | None, ...]:
    """All that decides which nodes a sample is drawn from."""
    return plan.settings.tree or plan.settings.archive, plan.settings.allow_functions


def _trees(plan: Plan) -> set[str | None]:
    return {each.tree or plan.settings.tree for each in plan.signals} - {None}
