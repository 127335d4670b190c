"""A result in outline: the few fields that a history needs.

Opening and summarizing a whole result of the study takes a hundred times as long. The structs here
mirror parts of `model/result.py`, and a test holds their figures equal to the summary's.
"""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from mdsbench.errors import MdsbenchError
from mdsbench.inputs.nights.fields import Amount
from mdsbench.inputs.older_results import with_groups
from mdsbench.inputs.results import ResultHeading
from mdsbench.inputs.secrets.results import StoredSecrets
from mdsbench.model.axes import AXES, Case
from mdsbench.model.night import Measurement, Night, Rate, WritesMade, speed_from
from mdsbench.model.options import moment
from mdsbench.model.plan import Plan
from mdsbench.model.result import FORMAT, Yardsticks
from mdsbench.model.roles import Role

_TOO_NEW = "it is from a later mdsbench. Upgrade this one"


class _Shots(Struct):
    count: int = 0


class _Entry(Struct):
    ranged: int = 0
    resampled: int = 0
    gaps: dict[str, _Shots] = {}


class _Ledger(Struct):
    signals: dict[int, _Entry] = {}
    missing_shots: dict[str, _Shots] = {}


class _Latency(Struct):
    counts: dict[int, int] = {}


class _Tally(Struct):
    window_bytes: Amount = 0
    late: Amount = 0
    latency: _Latency | None = None
    ledger: _Ledger | None = None


class _HostRound(Struct):
    window_s: Amount
    tally: _Tally


class _Round(Struct):
    groups: dict[Role, list[_HostRound]] = {}
    failure: str | None = None

    @property
    def hosts(self) -> list[_HostRound]:
        return self.groups.get(Role.READERS) or self.groups.get(Role.WRITERS, [])


class _CaseResult(Struct):
    case: Case
    rounds: list[_Round] = []
    skipped: str | None = None
    failed_gate: bool = False


class _Result(Struct):
    started: str
    plan: Plan
    engine: str
    testbed: str
    cases: list[_CaseResult]
    bad_shots: dict[int, str] = {}
    yardsticks: Yardsticks = msgspec.field(default_factory=Yardsticks)
    finished: bool = False


def night_of_result(file: Path, content: bytes) -> Night:
    stored_format = msgspec.json.decode(content, type=ResultHeading).format
    if stored_format > FORMAT:
        raise MdsbenchError(_TOO_NEW)
    result = msgspec.json.decode(with_groups(content, stored_format), type=_Result)
    plan = result.plan
    if any(each.axes.keys() - AXES.keys() for each in plan.experiments):
        raise MdsbenchError(_TOO_NEW)
    shared = {
        "engine": result.engine,
        "testbed": result.testbed,
        "own_data": plan.own_data(),
        "bad_shots": " ".join(map(str, sorted(result.bad_shots))),
    }
    measurements = [_measurement(plan, record, shared) for record in result.cases]
    started, speed = moment(result.started), speed_from(result.yardsticks.clients)
    return Night(file, started, measurements, True, plan.name, result.finished, speed=speed)


def _measurement(plan: Plan, record: _CaseResult, shared: dict[str, Any]) -> Measurement:
    test = plan.test
    columns = vars(record.case) | record.case.implied_values() | shared
    if failure := next((each.failure for each in record.rounds if each.failure), None):
        failure = StoredSecrets(plan).masked(failure)
        return Measurement(test, record.case, None, columns, f"failed: {failure}")
    if not record.rounds:
        reason = record.skipped or "the run ended before its first round was done"
        reason = StoredSecrets(plan).masked(reason)
        return Measurement(test, record.case, None, columns, f"skipped: {reason}")
    ledgers = [host.tally.ledger for host in record.rounds[0].hosts if host.tally.ledger]
    entries = [each for ledger in ledgers for each in ledger.signals.values()]
    columns["missing_shots"] = _total([each.missing_shots for each in ledgers])
    columns["missing_reads"] = _total([each.gaps for each in entries])
    columns["ranged_reads"] = sum(each.ranged for each in entries)
    columns["resampled_reads"] = sum(each.resampled for each in entries)
    rate = Rate.of([_mb_s(each.hosts) for each in record.rounds])
    return Measurement(test, record.case, rate, columns, "", record.failed_gate, _writes(record))


def _writes(record: _CaseResult) -> WritesMade | None:
    if not (
        rounds := [hosts for each in record.rounds if (hosts := each.groups.get(Role.WRITERS))]
    ):
        return None
    tallies = [host.tally for hosts in rounds for host in hosts]
    count = sum(sum(each.latency.counts.values()) for each in tallies if each.latency)
    late_share = sum(each.late for each in tallies) / count if count else None
    return WritesMade(
        Rate.of(list(map(_mb_s, rounds))), late_share if record.case.deadline_s else None
    )


def _total(lists: list[dict[str, _Shots]]) -> int:
    return sum(shots.count for each in lists for shots in each.values())


def _mb_s(hosts: list[_HostRound]) -> float:
    if all(host.window_s for host in hosts):
        mb_s = sum(host.tally.window_bytes / host.window_s for host in hosts) / 1e6
        if 1e-30 < mb_s < 1e30:
            return mb_s
    raise MdsbenchError("it is damaged (a round that did not fail has no rate)")
