"""What must be equal in two measurements for their rates to say anything of each other."""

from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import Any

from mdsbench.model.axes import AXES

Columns = Mapping[str, Any]
OWN_DATA = "own_data"


@dataclass(frozen=True)
class Mismatch:
    """A column on which two measurements differ, so that their rates say nothing of each other."""

    column: str
    then: object
    now: object

    @property
    def short(self) -> str:
        return _CONDITIONS.get(self.column, f"other {self.column.replace('_', ' ')}")

    def __str__(self) -> str:
        now, then = self.now or "none", self.then or "none"
        if self.column == OWN_DATA:
            return f"the data differ: this run read other signals or shots ({now}, against {then})"
        return f"this run has {self.column} {now} and the baseline has {then}"


_CONDITIONS = {
    "own_data": "other signals or shots",
    "bad_shots": "other shots were bad",
    "missing_shots": "other data was missing",
    "missing_reads": "other data was missing",
    "ranged_reads": "other reads were ranged",
    "resampled_reads": "other reads were resampled",
    "engine": "other engine",
    "testbed": "other testbed",
}
"""The columns besides the axes that must be equal, each with the verdict if it is not."""
PARTS_READ = ("ranged_reads", "resampled_reads")
"""These two follow from the time range and the step, so they differ where those are under test."""


def terms_of(columns: Columns) -> dict[str, object]:
    """All that must be equal in two measurements for them to be comparable."""
    axes = {name: axis.default for name, axis in AXES.items() if not axis.may_differ_between_runs}
    defaults = dict.fromkeys(_CONDITIONS) | axes
    return {name: columns.get(name, default) or None for name, default in defaults.items()}


def mismatches(then: Columns, now: Columns, under_test: Container[str] = ()) -> list[Mismatch]:
    """Two measurements are comparable if this finds nothing.

    It takes CSV columns, since a pytest baseline keeps no more. An earlier release's may lack some.
    """
    before, after = terms_of(then), terms_of(now)
    differing = [name for name in before if name not in under_test and before[name] != after[name]]
    return [Mismatch(name, before[name], after[name]) for name in differing]
