"""What else differs between two nights of a case."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from mdsbench.analysis.figures.row import Row, row_of
from mdsbench.analysis.history.series import FREE_AXES, Point
from mdsbench.analysis.judge.differences import Difference, around_the_runs, what_grew
from mdsbench.analysis.words import BLANK, count
from mdsbench.errors import MdsbenchError
from mdsbench.model.result import Result

Opener = Callable[[Path], Result]

_COUNTS = {
    "round_trips_per_read": "round trips a read",
    "open_round_trips": "round trips an open",
    "wire_mb_per_read": "wire MB a read",
}
_LEAST_CHANGE = 1.05
_SETTINGS = ("engine_version", "client_version", "server_version", *FREE_AXES)


@dataclass(frozen=True)
class SavedCase:
    """One case on one night, as fully as its file tells it. Only a result has a row."""

    columns: Mapping[str, Any]
    result: Result | None = None
    row: Row | None = None
    surroundings: Mapping[str, str] = field(default_factory=dict)


class SavedCases:
    """Opens whole results for the few nights that need explaining."""

    def __init__(self, open_result: Opener) -> None:
        self._open = lru_cache(maxsize=8)(open_result)

    def of(self, point: Point) -> SavedCase:
        night, measurement = point
        outline = SavedCase(measurement.columns, surroundings=night.surroundings)
        if not night.is_result:
            return outline
        try:
            result = self._open(night.file)
        except MdsbenchError:
            return outline  # The damage is in a part of the file that its rates do not rest on.
        for record in result.cases:
            if record.case == measurement.case:
                row = row_of(result, record, result.plan.own_data())
                return SavedCase(row.columns, result, row)
        return outline


def what_differs(cases: Sequence[tuple[SavedCase, SavedCase]]) -> list[Difference]:
    """The differences in software, hosts, settings and the path, from each old case to its new."""
    found: list[Difference] = []
    runs: dict[int, tuple[Result, Result, list[tuple[Row, Row]]]] = {}
    for old, new in cases:
        if old.result and old.row and new.result and new.row:
            runs.setdefault(id(old.result), (old.result, new.result, []))[2].append(
                (old.row, new.row)
            )
        else:
            found += _differing_columns(old, new)
    found += [difference for each in runs.values() for difference in around_the_runs(*each)]
    return list(dict.fromkeys(found))


def _differing_columns(old: SavedCase, new: SavedCase) -> list[Difference]:
    before, after = (
        {name.replace("_", " "): each.columns[name] for name in _SETTINGS if name in each.columns}
        | dict(each.surroundings)
        for each in (old, new)
    )
    return [
        Difference(name, str(then or BLANK), str(after[name] or BLANK))
        for name, then in before.items()
        if after.get(name, then) != then
    ]


def what_else_changed(old: SavedCase, new: SavedCase, got_slower: bool) -> list[Difference]:
    """What differs around the runs, and then in the cost of a read."""
    found = what_differs([(old, new)])
    for column, name in _COUNTS.items():
        then, now = (each.columns.get(column) for each in (old, new))
        are_counted = isinstance(then, int | float) and isinstance(now, int | float)
        if then and now and are_counted and max(then, now) > _LEAST_CHANGE * min(then, now):
            found.append(Difference(name, count(then), count(now)))
    if got_slower and old.row and new.row:
        found += what_grew(old.row, new.row)
    return list(dict.fromkeys(found))
