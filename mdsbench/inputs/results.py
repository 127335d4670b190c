"""Reading a result that this or any earlier mdsbench saved."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, is_dataclass
from pathlib import Path

import msgspec

from mdsbench.errors import MdsbenchError, printable
from mdsbench.files import read_bytes
from mdsbench.inputs.older_results import fill_in, in_current_layout
from mdsbench.inputs.secrets.commands import without_commands
from mdsbench.inputs.secrets.results import StoredSecrets
from mdsbench.inputs.watches import refuse_a_watch
from mdsbench.model.axes import AXES
from mdsbench.model.questions import PROOF
from mdsbench.model.result import FORMAT, CaseResult, Result, Round
from mdsbench.model.roles import Role
from mdsbench.model.sysctls import RECEIVE_BUFFERS, SEND_BUFFERS

LARGEST_BYTES = 1_000_000_000
_LARGEST_NUMBER = 1e60
_MOST_BUCKETS = 2000
"""A latency in a later bucket of the histogram would be thousands of years."""


@dataclass
class ResultHeading:
    """The part of a result that every format has."""

    format: int
    mdsbench: str


def load_result(path: str | os.PathLike[str]) -> Result:
    """Open a result that this or any earlier mdsbench saved."""
    content = read_bytes(Path(path), LARGEST_BYTES)
    refuse_a_watch(Path(path))
    try:
        heading = msgspec.json.decode(content, type=ResultHeading)
        if heading.format > FORMAT:
            raise MdsbenchError(
                f"{path} is in format {heading.format}, from mdsbench {heading.mdsbench}; "
                f"this one reads up to format {FORMAT}. Upgrade mdsbench"
            )
        result = msgspec.json.decode(in_current_layout(content, heading.format), type=Result)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise MdsbenchError(
            f"{path} is not a whole mdsbench result ({error}). "
            "Give the file that `mdsbench run` saved, or copy it again"
        ) from None
    for experiment in result.plan.experiments:
        if unknown_axes := sorted(experiment.axes.keys() - AXES.keys()):
            raise MdsbenchError(
                f"{path} varies {unknown_axes[0]!r}, an axis that this mdsbench lacks. "
                f"Upgrade it: the result is from mdsbench {printable(result.mdsbench)}"
            )
    if fault := next(_faults(result), None):
        raise MdsbenchError(
            f"{path} holds figures that do not add up: {printable(fault)}. "
            "If it was edited, use the original; if not, please report this"
        )
    fill_in(result)
    StoredSecrets(result.plan).remove_from(result)
    result.plan = without_commands(result.plan)
    return result


def _faults(result: Result) -> Iterator[str]:
    """Yields what no run could have saved and analysis could not use, though its type is right."""
    yield from _impossible_numbers(result, "result")
    if not result.cases:
        yield "it has no case"
    if result.plan.signals and not (result.plan.shots or result.plan.replay):
        yield "its plan has signals but no shots"
    if result.plan.question == PROOF and not result.plan.replay:
        yield "it proves the fixes of no recording"
    for name, facts in result.hosts.items():
        if facts.cpus <= 0:
            yield f"the host {name!r} has no CPU"
    for link, ceiling in result.ceilings.items():
        if ceiling.bytes_per_s <= 0:
            yield f"the link {link!r} carried nothing"
    for experiment in result.plan.experiments:
        if "mode" not in experiment.axes:
            yield f"the experiment {experiment.name!r} has no mode"
    for number, record in enumerate(result.cases, 1):
        yield from (f"in case {number}, {fault}" for fault in _faults_of_case(record, result))


def _impossible_numbers(value: object, name: str) -> Iterator[str]:
    """Finds numbers so large or so small that arithmetic on them would overflow."""
    if isinstance(value, int | float):
        if value and not 1 / _LARGEST_NUMBER < abs(value) < _LARGEST_NUMBER:
            yield f"{name} is out of all range"
    elif is_dataclass(value):
        for field, each in vars(value).items():
            yield from _impossible_numbers(each, field)
    elif isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _impossible_numbers(each, name)


def _faults_of_case(record: CaseResult, result: Result) -> Iterator[str]:
    for axis in record.case.changed_axes():
        try:
            axis.parse(getattr(record.case, axis.name))
        except MdsbenchError as error:
            yield str(error).partition(". ")[0]
    if record.server_host not in (None, *result.hosts):
        yield f"the server's host {record.server_host!r} is not among the hosts"
    if record.work.batch_size < 1:
        yield "a request holds no read"
    if not (record.case.clients or record.case.writers):
        yield "0 clients with no writer is out of range"
    for each in filter(None, [record.first_pass, record.making, *record.rounds]):
        yield from _faults_of_round(each, result)
    for each in record.rounds:
        if Role.READERS in each.groups and not record.case.clients:
            yield "a round has readers, and its case has none"
        if record.case.clients and not each.failure:
            yield from _gaps_in_good_round(each.of_group(Role.READERS), record)
        if (each.writers or not record.case.clients) and not each.failure:
            yield from _gaps_in_good_round(each.of_group(Role.WRITERS), record)
            if not all(0 <= h.tally.late <= h.tally.latency.count for h in each.writers):
                yield "more writes were late than were made"


def _faults_of_round(measured: Round, result: Result) -> Iterator[str]:
    hosts = measured.hosts_of_all_groups
    if not (hosts or measured.failure):
        yield "a round has neither hosts nor a failure"
    for name in [*measured.load, *(each.host for each in hosts)]:
        if name not in result.hosts:
            yield f"a round names the host {name!r}, which is not among the hosts"
    for host in hosts:
        tally = host.tally
        if host.window_s <= 0 and not measured.failure:
            yield "a round's window has no length"
        if host.clients < 1:
            yield "a round has a host with no client"
        if tally.timeline.width_s <= 0:
            yield "a timeline's buckets have no width"
        if any(abs(bucket) > _MOST_BUCKETS for bucket in tally.latency.counts):
            yield "a latency is out of all range"
        if any(step.count < 1 for step in tally.steps.values()):
            yield "a step was never taken"
        if any(bucket.reads < 1 for bucket in tally.timeline.buckets.values()):
            yield "a timeline has a bucket with no read"
        if not all(0 <= signal < len(result.plan.signals) for signal in tally.ledger.signals):
            yield "a round read a signal that is not in the plan"
    for values in measured.sysctls.values():
        for key in values.keys() & {RECEIVE_BUFFERS, SEND_BUFFERS}:
            if not re.fullmatch(r"[0-9]{1,20}(\s+[0-9]{1,20})*", values[key]):
                yield f"{key} is not a list of numbers"


def _gaps_in_good_round(measured: Round, record: CaseResult) -> Iterator[str]:
    all_reads = sum(each.tally.all_reads for each in measured.hosts)
    if min(measured.bytes_per_s, measured.reads_per_s, all_reads) <= 0:
        yield "a round read nothing, but did not fail"
    client_hosts = {each.host for each in measured.hosts}
    if not client_hosts <= record.software.keys():
        yield "the software of a client host is missing"
    if any(host not in measured.load for host in [*record.software, record.server_host] if host):
        yield "a round lacks the load of a host"
    if any(each.tally.wall_s <= 0 for each in measured.hosts):
        yield "a host's clients took no time"
