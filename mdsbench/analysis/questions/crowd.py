"""Would the server keep up with a capture's users, and with several times as many?"""

from collections.abc import Iterator
from dataclasses import asdict
from functools import cached_property
from typing import Any

from mdsbench.analysis.answers.findings import Finding, Topic
from mdsbench.analysis.answers.table import Table, no_rate
from mdsbench.analysis.figures.group import total_tally
from mdsbench.analysis.figures.limits.bottleneck import LIMITS
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.judge.verdicts import Comparison, obstacle_in
from mdsbench.analysis.questions.question import Question
from mdsbench.analysis.words import Labels, a_few, counted, duration, number
from mdsbench.errors import shortened
from mdsbench.model.questions import CROWD
from mdsbench.model.replay import Replayed
from mdsbench.model.tally import UserTotal

_LEAST_LATE_S, _LATE_SHARE = 0.5, 0.1
_MOST_LISTED, _MOST_NAMED, _LONGEST_NAME = 20, 3, 40


class DoTheyKeepUp(Question):
    name = CROWD

    @cached_property
    def _facts(self) -> Replayed:
        assert self.summary.result.plan.replay
        return self.summary.result.plan.replay

    @cached_property
    def _totals(self) -> dict[Row, dict[str, UserTotal]]:
        return {row: total_tally(row.record).users for row in self.summary.measured}

    def title(self) -> str:
        return "Does the server keep up with the captured users?"

    def findings(self) -> Iterator[Finding]:
        for row, users in self._totals.items():
            late = {name: each for name, each in users.items() if self._is_late(each)}
            load = f"At {self._label(row)}"
            if held := [name for name, each in late.items() if each.is_held_back]:
                claim = f"{load}, there is no verdict: our safeguards held {_named(held)} back."
                remedy = "If the server may take more logins a second, raise --connect-rate."
                yield Finding(Topic.PROBLEM, "held-back", claim, remedy=remedy, rows=[row])
                continue
            ratio = sum(e.waiting_s for e in users.values()) / (
                sum(e.captured_s for e in users.values()) or 1
            )
            waits = f"In all they wait {number(ratio)} times as long as in the capture."
            if not late:
                claim = f"{load}, every user keeps up. {waits}"
                yield Finding(Topic.ACROSS, "keeps-up", claim, rows=[row])
                continue
            names = sorted(late, key=lambda name: -late[name].behind_s)
            claim = (
                f"{load}, {len(late):,} of {counted(len(users), 'user')} fell behind, by up to "
                f"{duration(late[names[0]].behind_s)}: {_named(names)}{_cause(row)}. {waits}"
            )
            yield Finding(Topic.ACROSS, "falls-behind", claim, rows=[row])

    def table(self) -> Table:
        rows, waits = self.summary.rows, self._facts.users
        names = sorted(waits, key=lambda name: -waits[name])[:_MOST_LISTED]
        title = "Each user's wait, as a multiple of the captured one"
        if len(waits) > len(names):
            title += f": {len(names)} of {len(waits):,} users"
        cells = [
            [shortened(name, _LONGEST_NAME), duration(waits[name])]
            + [self._cell(row, name) for row in rows]
            for name in names
        ]
        headers = ["User", "Captured", *map(self._label, rows)]
        return Table(title, headers, "lr" + "l" * len(rows), cells)

    def scope(self) -> str:
        return (
            "All ran from these client hosts, and not over each user's own path. Copies of a user "
            "read the same shots, so the server's cache helps them."
        )

    def document(self) -> dict[str, Any]:
        return {
            "users": [
                {"user": name, "load": self._label(row), "keeps_up": not self._is_late(each)}
                | asdict(each)
                for row, users in self._totals.items()
                for name, each in users.items()
            ]
        }

    @cached_property
    def contests(self) -> list[Any]:
        """A timetable sets every case's time, so no case is faster than another."""
        return []

    @property
    def deciding(self) -> list[Comparison]:
        return []

    def _is_late(self, user: UserTotal) -> bool:
        return user.behind_s > max(_LEAST_LATE_S, _LATE_SHARE * self._facts.timetable_s)

    def _label(self, row: Row) -> str:
        load = self._facts.load_of(row.case.clients)
        rows = self.summary.rows
        if len({each.case.key({"clients"}) for each in rows}) == 1:
            return load
        return f"{load} ({Labels(rows, 'clients', self._facts).of(row.case)})"

    def _cell(self, row: Row, name: str) -> str:
        if not (user := self._totals.get(row, {}).get(name)) or not user.captured_s:
            return "-" if row in self._totals else no_rate(row)
        late = "held back" if user.is_held_back else f"{duration(user.behind_s)} behind"
        return f"{number(user.waiting_s / user.captured_s)}x" + f", {late}" * self._is_late(user)


def _named(users: list[str]) -> str:
    return a_few([shortened(each, _LONGEST_NAME) for each in users], _MOST_NAMED)


def _cause(row: Row) -> str:
    if obstacle := obstacle_in(row):
        return f" ({obstacle.short}, so the server may take more)"
    limit = row.diagnosis.limit
    return f" (limited by {LIMITS[limit]})" if limit in LIMITS else ""
