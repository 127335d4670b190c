"""Where versions take turns: each pair of a client and a server, and what it could not do."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from mdsbench.analysis.figures.group import total_tally
from mdsbench.analysis.figures.remarks.passes import read_otherwise
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.words import Labels
from mdsbench.model.axes import Case
from mdsbench.model.releases import release_in
from mdsbench.model.result import Result
from mdsbench.model.tally import WRONG


class UpgradeTask(NamedTuple):
    """All that a case is apart from its versions."""

    name: str
    mode: str

    def __str__(self) -> str:
        return f"{self.name} ({self.mode})"


@dataclass(frozen=True)
class PairFault:
    """A case that went wrong for one pair, though another pair managed it."""

    task: UpgradeTask
    what: str
    is_about_values: bool


@dataclass(eq=False)
class Pair:
    client: str
    server: str
    """Each end is named by its release, or by its folder or address where that is not enough."""
    name: str
    """The pair is named only by the ends that vary, as in "client 7.145.6"."""
    rows: dict[UpgradeTask, Row] = field(default_factory=dict)
    faults: list[PairFault] = field(default_factory=list)

    @property
    def both_ends(self) -> str:
        return _both_ends(self.client, self.server)


def with_releases(rows: Sequence[Row]) -> list[Row]:
    """The rows, with each installation named by its release in place of its folder."""
    clients = _names(_told(rows, _client, "client_version"))
    servers = _names(_told(rows, _server, "server_version"))

    def releases(case: Case) -> dict[str, str]:
        client, server = case.client_mdsplus, case.server_mdsplus
        # A server that names no release is known by that of a client from the same folder.
        named = servers[server] if server and servers[server] != server else clients.get(server)
        return {
            "client_mdsplus": client and clients[client],
            "server_mdsplus": server and (named or ""),
        }

    return [replace(row, releases=releases(row.case)) for row in rows]


def pairs_of(result: Result, rows: Sequence[Row], axes: list[str]) -> list[Pair]:
    """The pairs, with that of the present versions first. `axes` are those of the versions."""
    if not axes:
        return []
    clients = _names(_told(rows, _client, "client_version"))
    at_a_site = {server: {told} for server, told in result.server_versions.items()}
    servers = _names(at_a_site or _told(rows, _server, "server_version"))
    served = [
        row.releases.get("server_mdsplus") or servers.get(_server(row), _server(row))
        for row in rows
    ]
    are_alike = list(clients.values()) == list(dict.fromkeys(served))
    pairs: dict[tuple[str, str], Pair] = {}
    for (row, task), server in zip(_tasks(rows, axes).items(), served, strict=True):
        ends = clients[_client(row)], server
        pairs.setdefault(ends, Pair(*ends, _name(*ends, axes, are_alike))).rows[task] = row
    found = list(pairs.values())
    for pair in found:
        pair.faults = list(_faults(result, pair, found))
    return found


def both_ends_changed(pairs: Sequence[Pair]) -> Iterator[tuple[Row, Row]]:
    """Each case of the first pair, with each like it that has another client and another server."""
    for pair in pairs[1:]:
        if pair.client != pairs[0].client and pair.server != pairs[0].server:
            for task, base in pairs[0].rows.items():
                if (other := pair.rows.get(task)) and base.is_ok and other.is_ok:
                    yield base, other


def _client(row: Row) -> str:
    return row.case.client_mdsplus


def _server(row: Row) -> str:
    return row.case.server_mdsplus or row.case.server


def _told(rows: Sequence[Row], place: Callable[[Row], str], column: str) -> dict[str, set[str]]:
    """The versions that were reported from each folder or address."""
    told: dict[str, set[str]] = defaultdict(set)
    for row in rows:
        told[place(row)].update(filter(None, [row.columns[column]]))
    return told


def _names(told: Mapping[str, set[str]]) -> dict[str, str]:
    """A place goes by its release if it reported just one, and no other place reported that."""
    releases = {
        place: {release_in(each) for text in said for each in text.split(", ")}
        for place, said in told.items()
    }
    names = {}
    for place, own in releases.items():
        others = [each for each in releases.values() if each is not own]
        telling = own.difference([None], *others)
        names[place] = str(*own) if len(own) == 1 and telling else place
    return names


def _name(client: str, server: str, axes: list[str], are_alike: bool) -> str:
    """Where both ends go through the same versions, one of those can name a pair."""
    if len(axes) > 1:
        return client if are_alike and client == server else _both_ends(client, server)
    return f"client {client}" if axes == ["client_mdsplus"] else f"server {server}"


def _both_ends(client: str, server: str) -> str:
    ends = {"client": client, "server": server}
    return " and ".join(f"{end} {name}" if name else f"the {end}" for end, name in ends.items())


def _tasks(rows: Sequence[Row], axes: list[str]) -> dict[Row, UpgradeTask]:
    unnamed = {axis: getattr(Case(), axis) for axis in axes}
    bare = {row: replace(row.record, case=replace(row.case, **unnamed)) for row in rows}
    labels = Labels(list(bare.values()))
    return {
        row: UpgradeTask(labels.without_mode(each.case), each.case.mode)
        for row, each in bare.items()
    }


def _faults(result: Result, pair: Pair, pairs: list[Pair]) -> Iterator[PairFault]:
    # A run that stops early gives its reason to the cases that it never reached.
    stops = {notice.lower() for notice in result.notices}
    for task, row in pair.rows.items():
        good = next((each for each in pairs if task in each.rows and each.rows[task].is_ok), None)
        record = row.record
        if good is None or good is pair:
            continue
        if record.failure:
            yield PairFault(task, record.failure, WRONG in total_tally(record).errors)
        elif record.skipped and record.skipped.lower() not in stops:
            yield PairFault(task, record.skipped, is_about_values=False)
        elif names := read_otherwise(result, good.rows[task].record, record):
            yield PairFault(task, f"{good.both_ends} reads {names} otherwise", is_about_values=True)
