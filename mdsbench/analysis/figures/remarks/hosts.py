"""Remarks on how the hosts, our own limits or other people's work shaped a case's figures."""

import math
import statistics
from collections.abc import Iterator, Mapping, Sequence

from mdsbench.analysis.figures.group import MB, Figures, server_traffic, total_tally
from mdsbench.analysis.figures.hosts import figures_by_host
from mdsbench.analysis.figures.limits.bottleneck import Diagnosis, is_noticeable
from mdsbench.analysis.figures.limits.cpus import BusyCpus, Side, is_pinned
from mdsbench.analysis.figures.remarks.remark import Kind, Remark
from mdsbench.analysis.figures.steps import length_s
from mdsbench.analysis.words import counted, number
from mdsbench.model.result import CaseResult, Result, Round
from mdsbench.model.roles import Nouns, Role
from mdsbench.model.settings import ON_REAL_HOSTS
from mdsbench.model.tally import NO_DESCRIPTORS

_KEPT_UP = 0.95
_OTHERS_SHARE = 0.02
"""Other users' traffic is worth a remark above this share of ours."""
_STARVED = 0.25
"""A client is starved if it goes at less than this share of the other clients' pace."""
_LEAST_PASS_S = 0.5
_FOR_A_STARVED_CLIENT = (
    "The rate per client is a mean, which hides that. Look on the server for one mdsip process "
    "that is stuck, or waits for a lock or for slow storage"
)
_FOR_CLIENTS_THAT_COMPETE = "The clients competed for CPU, so this may be no fault of the server"

# Each table gives, for a count that may be None, what the reader loses with it.
_CLIENT_SOCKETS = {
    "bytes_received": "wire bytes (Linux 4.1)",
    "segments_sent": "round trips and their time (Linux 4.6)",
}
_SERVER_SOCKETS = {
    "bytes_sent": "other users' traffic (Linux 4.1)",
    "window_limited_s": "waits on TCP buffers (Linux 4.10)",
}
_PROCESSES = {"memory_bytes": "memory", "descriptors": "descriptors", "disk_bytes": "disk reads"}


def remarks(
    result: Result, record: CaseResult, figures: Figures, diagnosis: Diagnosis
) -> Iterator[Remark]:
    for flag in diagnosis.held_back_by:
        detail = f"{flag} held the {record.nouns.client}s back"
        yield Remark(f"held back by {flag}", detail, Kind.PACED)
    if diagnosis.held_by_the_gil:
        detail = "the threads of one client process took all the CPU that Python's lock allows"
        yield Remark("limited by the clients' GIL", detail, Kind.GENERATOR)
    yield from _clients(record, figures)
    # The readers of a copy have nothing but their own CPUs to wait for.
    if (cpus := diagnosis.busy_cpus) and not record.case.traits.reads_a_copy:
        yield from _busy_cpus(cpus, record.nouns, result.testbed == "lab")
    if record.case.server_cpus and not (is_pinned(record) or record.case.traits.reads_a_copy):
        detail = "--server-cpus is not tested: the server was not seen on CPUs of its own"
        yield Remark("not pinned", detail, untested="server_cpus")
    yield from _starved_client(record, diagnosis)
    if result.testbed in ON_REAL_HOSTS:
        yield from _client_hosts(record)
    if result.testbed == "site":
        yield from _server(result, record)
    yield from _blanks(record)


def _busy_cpus(cpus: BusyCpus, nouns: Nouns, in_the_lab: bool) -> Iterator[Remark]:
    clients = f"{nouns.client}s"
    other_work = "other work kept this machine's CPUs busy. Run it again when they are idle"
    if cpus.side is Side.SERVER and not (cpus.are_pinned and cpus.by_other_work):
        return  # The server's limit is what a run looks for.
    if not cpus.slowed_the_case:
        yield Remark("machine busy", other_work, Kind.BUSY_MACHINE)
    elif cpus.are_pinned and cpus.by_other_work:
        yield Remark("limited by this machine", other_work, Kind.OTHER_WORK)
    elif cpus.are_pinned:
        detail = (
            f"the {clients} used up the {counted(int(cpus.count), 'CPU')} that --server-cpus left "
            "them, so the server may do more"
        )
        yield Remark(f"{clients} out of CPU", detail)
    elif cpus.side is Side.CLIENTS:
        cause = "other work" if cpus.by_other_work else f"these {nouns.request}s"
        detail = f"{cause} used up the CPUs of {', '.join(cpus.hosts)}, so the server may do more"
        kind = Kind.BUSY_CLIENTS if cpus.by_other_work else Kind.NOTE
        yield Remark(f"{clients} out of CPU", detail, kind)
    elif cpus.by_other_work:
        yield Remark("limited by this machine", other_work, Kind.OTHER_WORK)
    else:
        detail = f"this machine's CPUs, which server and {clients} share, were used up"
        if in_the_lab:
            detail += "; --server-cpus gives the server its own"
        yield Remark("limited by this machine", detail, Kind.MACHINE)


def _clients(record: CaseResult, figures: Figures) -> Iterator[Remark]:
    tally, case = total_tally(record), record.case
    if NO_DESCRIPTORS in tally.errors:
        who = f"{record.nouns.client}s"
        detail = f"the {who} ran out of descriptors, which is no fault of the server. See ulimit -n"
        yield Remark(f"{who} out of descriptors", detail, Kind.GENERATOR)
    if record.lead is Role.WRITERS:  # Writers that fall behind show it in their late writes.
        return
    if record.work.is_pass:  # A request that finds nothing is no read, so only idle time can tell.
        kept_up = is_noticeable(tally.paced_s, record)
    else:
        kept_up = (figures.reads_per_s or 0) / record.work.batch_size >= _KEPT_UP * case.rate
    if case.rate and not kept_up:
        yield Remark(
            "fell behind",
            f"the clients could not make {case.rate:g} requests a second",
            Kind.FELL_BEHIND,
            remedy="Each client waits for its answer, so try more before blaming the server",
        )


def _starved_client(record: CaseResult, diagnosis: Diagnosis) -> Iterator[Remark]:
    if record.work.is_recorded:  # Its clients are dealt unlike work.
        return
    # In a brief pass, one slow login is enough to halve a client's pace.
    rounds = [r for r in record.rounds if not record.work.is_pass or length_s(r) >= _LEAST_PASS_S]
    if found := list(filter(None, map(_starvation, rounds))):
        who = f"a {record.nouns.client}"
        detail = f"in {len(found)} of {len(record.rounds)} rounds {who} was starved: {found[0]}"
        cpus = diagnosis.busy_cpus
        lack_cpu = cpus and cpus.slowed_the_case and cpus.side is not Side.SERVER
        compete = lack_cpu or diagnosis.held_by_the_gil
        remedy = _FOR_CLIENTS_THAT_COMPETE if compete else _FOR_A_STARVED_CLIENT
        yield Remark(f"{who} starved", detail, Kind.STARVED, remedy=remedy)


def _starvation(one: Round) -> str | None:
    if len(reads := sorted(one.tally.reads_by_client)) < 2:
        return None
    least, usual = reads[0], statistics.median(reads[1:])
    # Small counts differ by chance, by about their square root.
    if least < _STARVED * usual and usual - least > 4 * math.sqrt(usual):
        slow, fast = (number(each / length_s(one)) for each in (least, usual))
        return f"it made {slow} {one.lead.nouns.request}s/s, and the others {fast}"
    return None


def _client_hosts(record: CaseResult) -> Iterator[Remark]:
    for each in figures_by_host(record):
        if each.slow:
            detail = f"{each.host} {record.nouns.did} far slower than the other hosts"
            yield Remark(f"{each.host} is slow", detail, Kind.SLOW_HOST)
    versions = {host: software.engine_version for host, software in record.software.items()}
    if len(set(versions.values())) > 1:
        listed = ", ".join(f"{host} has {version}" for host, version in versions.items())
        yield Remark("", f"the hosts' engine versions differ: {listed}")


def _server(result: Result, record: CaseResult) -> Iterator[Remark]:
    if not record.case.traits.uses_server:
        return
    if record.case.malloc != "default":
        yield Remark("", f"malloc was set for the {record.nouns.client}s only")
    if elsewhere := [
        path for path in record.tree_paths if "::" in path and f"{record.case.server}::" not in path
    ]:
        detail = f"the trees were read through {', '.join(elsewhere)}"
        yield Remark("other tree path", detail, untested="server")
    seen = [each.server for each in record.rounds if each.server]
    others = sum(each.other_bytes or 0 for each in seen)
    if not seen:
        hint = "" if result.server_host is not None else "; --server-host would show it"
        yield Remark("", f"the server's side is unknown and untuned{hint}")
    elif others > _OTHERS_SHARE * total_tally(record).all_bytes:
        yield Remark("server in use", f"other users moved {others / MB:.3g} MB meanwhile")


def _blanks(record: CaseResult) -> Iterator[Remark]:
    """Says which figures a host could not give, and why."""
    tally = total_tally(record)
    of_clients = dict(_CLIENT_SOCKETS)
    if tally.round_trips:  # The clients counted them without the kernel.
        of_clients["segments_sent"] = "the time of a round trip (Linux 4.6)"
    for whose, traffic, names in (
        ("a client host's", tally.traffic, of_clients),
        ("the server's", server_traffic(record), _SERVER_SOCKETS),
    ):
        if traffic and (lost := _unknown([traffic], names)):
            yield Remark("", f"not measured, as {whose} kernel is too old to count them: {lost}")
    samples = [sample for each in record.rounds for sample in each.samples]
    for whose, usages in (
        (f"the {record.nouns.client}s'", [each.clients for each in samples]),
        ("the server's", [each.server for each in samples if each.server]),
    ):
        if usages and (lost := _unknown(usages, _PROCESSES)):
            yield Remark(
                "", f"not measured, as /proc does not show them for {whose} processes: {lost}"
            )


def _unknown(records: Sequence[object], names: Mapping[str, str]) -> str:
    return ", ".join(
        words
        for field, words in names.items()
        if all(getattr(each, field) is None for each in records)
    )
