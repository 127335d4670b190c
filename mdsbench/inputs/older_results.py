"""Converts the results of earlier releases as they are loaded, so that no other code knows them.

Formats 1 and 2 kept a round's readers in `hosts` and its writers in `writers`, and called round
trips `segments`. Their layout is converted before decoding, and what they lack is filled in after.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from msgspec import Raw, ValidationError
from msgspec.json import decode, encode

from mdsbench.model.plan import Plan
from mdsbench.model.questions import ADVICE, DISTANCE, PROOF, STUDY, UPGRADE, question_of
from mdsbench.model.result import FORMAT, PTDATA_STAND_IN, CaseResult, Result, Work
from mdsbench.model.roles import Role

_GROUPS = {"hosts": Role.READERS, "writers": Role.WRITERS}
_IDLE_CLIENTS = "idle clients: there are more clients than shots, so some read nothing"


def in_current_layout(content: bytes, stored_format: int) -> bytes:
    """The JSON of a result, with every key where the current format has it."""
    return _with_rounds_converted(content, stored_format, _with_round_trips)


def with_groups(content: bytes, stored_format: int) -> bytes:
    """The same for a history, which reads no round trips and has no time to decode each tally."""
    return _with_rounds_converted(content, stored_format, lambda hosts: hosts)


def _with_rounds_converted(
    content: bytes, stored_format: int, convert_hosts: Callable[[Raw], object]
) -> bytes:
    if stored_format >= FORMAT:
        return content

    def converted(one: dict[str, Any]) -> dict[str, Any]:
        stored = {role.value: one.pop(key, b"[]") for key, role in _GROUPS.items()}
        has_hosts = {role: hosts for role, hosts in stored.items() if decode(hosts, type=list[Raw])}
        return one | {"groups": {role: convert_hosts(hosts) for role, hosts in has_hosts.items()}}

    result: dict[str, Any] = decode(content, type=dict[str, Raw])
    cases: list[dict[str, Any]] = decode(result.get("cases", b"null"), type=list[dict[str, Raw]])
    for case in cases:
        rounds = decode(case.get("rounds", b"[]"), type=list[dict[str, Raw]])
        case["rounds"] = list(map(converted, rounds))
        for key in ("first_pass", "unfinished"):
            one = decode(case.get(key, b"null"), type=dict[str, Raw] | None)
            case[key] = one and converted(one)
    return encode(result | {"cases": cases})


def _with_round_trips(stored: Raw) -> object:
    hosts = decode(stored)
    try:
        for tally in (host["tally"] for host in hosts):
            signals = tally.get("ledger", {}).get("signals", {})
            for counted in (*tally.get("steps", {}).values(), *signals.values()):
                # 0.1.0 counted the TCP segments that it sent, which is the nearest that it has.
                counted["round_trips"] = counted.pop("segments", 0)
    except (AttributeError, KeyError, TypeError):
        raise ValidationError("a host of a round has no whole tally") from None
    return hosts


def fill_in(result: Result) -> None:
    """Adds what an earlier release did not store, which makes the result one of this format."""
    for record in result.cases:
        if not record.work.kind:
            record.work = _work_in_0_1(record)
        if result.format < FORMAT and record.server_versions is None:
            record.server_versions = _server_versions(result, record)
        if result.mdsbench == "0.1.0" and record.work.is_pass:
            _fill_in_passes_of_0_1(result, record)
    if not result.plan.question:
        stated = replace(result.plan, question=_question_by_name(result.plan))
        result.plan = replace(stated, question=question_of(stated, result.server_versions))
    result.format = FORMAT


def _server_versions(result: Result, record: CaseResult) -> list[str]:
    """The result knows only about --server, which a tree path need not lead to."""
    server, paths = record.case.server, record.tree_paths
    was_read = record.case.traits.uses_server and all(f"{server}::" in each for each in paths)
    return [result.server_versions.get(server, "")] if server and was_read else []


def _fill_in_passes_of_0_1(result: Result, record: CaseResult) -> None:
    """0.1.0 timed its reads only in the ledger, and its clients never shared a shot."""
    for tally in (host.tally for each in record.rounds for host in each.hosts):
        entries = tally.ledger.signals.values()
        if "read" not in tally.steps and (reads := sum(each.reads for each in entries)):
            tally.add_step("read", sum(each.seconds for each in entries), reads)
    if record.case.clients > len(result.plan.shots) and _IDLE_CLIENTS not in record.notes:
        record.notes.append(_IDLE_CLIENTS)


def _question_by_name(plan: Plan) -> str:
    """Earlier results tell their question only by the name of their plan or command."""
    first = plan.experiments[0].name if plan.experiments else ""
    questions = {
        ("study", "baseline"): STUDY,
        ("distance", "campus"): DISTANCE,
        ("upgrade", "large reads"): UPGRADE,
        ("upgrade", "your work"): UPGRADE,
        ("advice", "custom"): ADVICE,
        ("advice", "as recorded"): PROOF,
    }
    return questions.get((plan.name, first), "")


def _work_in_0_1(record: CaseResult) -> Work:
    """0.1.0 stored no facts of its workloads. These are the ones that it shipped."""
    case = record.case
    if case.workload == "signals":
        return Work("own data", is_pass=True, may_fetch_more=True)
    work = Work("fixtures", read_bytes=record.data_bytes or 4 * case.samples)
    is_batched = case.mode == "getmany"
    if is_batched:
        work = replace(work, batch_size=case.batch or 1)
    if is_batched and case.workload in ("nodes", "shots"):
        work = replace(work, batch_size=min(case.batch or 100, 100))
    if case.workload in ("small", "nodes", "shots"):
        return replace(work, read_bytes=400, unaffected_by=("samples", "compression"))
    if case.workload == "ptdata":
        return replace(work, unaffected_by=("compression",), stand_in=PTDATA_STAND_IN)
    return replace(work, may_fetch_more=case.workload == "math")
