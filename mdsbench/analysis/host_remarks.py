"""Whether the hosts, our own limits or other people's work shaped a case's figures."""

from collections.abc import Iterator
from statistics import fmean

from mdsbench.analysis.figures import MB, Figures, total_tally
from mdsbench.analysis.hosts import figures_by_host
from mdsbench.analysis.remark import Remark
from mdsbench.clients import failures
from mdsbench.engines.address import parse_address
from mdsbench.result.model import CaseResult, Result

SATURATED = 0.88
_NOTICEABLE = 0.02
_KEPT_UP = 0.95


def cpu_busy(record: CaseResult, host: str) -> float:
    return fmean(each.load[host].cpu_busy for each in record.rounds)


def shares_cpus_with_server(result: Result, record: CaseResult, host: str) -> bool:
    if record.server_host:
        return result.hosts[host].machine == result.hosts[record.server_host].machine
    return bool(record.case.server) and parse_address(record.case.server).is_loopback


def _cpus(result: Result, record: CaseResult, figures: Figures) -> Iterator[Remark]:
    saturated = [host for host in record.software if cpu_busy(record, host) >= SATURATED]
    if any(shares_cpus_with_server(result, record, host) for host in saturated):
        yield Remark(
            "limited by this machine",
            "this machine's CPUs, which server and clients share, were used up; "
            "CPU per read shows what separate hosts would gain",
            blocks_verdict=True,
        )
    elif saturated:
        detail = f"the CPUs of {', '.join(saturated)} were used up, so the server may do more"
        yield Remark("clients out of CPU", detail)


def _own_limits(result: Result, record: CaseResult, figures: Figures) -> Iterator[Remark]:
    client_seconds = sum(h.window_s * h.clients for each in record.rounds for h in each.hosts)
    tally, cap = total_tally(record), result.plan.settings.max_mb_s
    capped = cap and (not record.case.rate or (figures.mb_s_total or 0) > 0.9 * cap)
    for flag, waited_s in (
        ("--max-mb-s", tally.paced_s if capped else 0),
        ("--connect-rate", tally.held_s),
    ):
        if waited_s > _NOTICEABLE * client_seconds:
            yield Remark(
                f"held back by {flag}", f"{flag} held the clients back", blocks_verdict=True
            )


def _generator(result: Result, record: CaseResult, figures: Figures) -> Iterator[Remark]:
    tally, case = total_tally(record), record.case
    if case.workers == "thread" and case.clients > 1 and tally.busiest_process >= SATURATED:
        detail = "the threads of one client process took all the CPU that Python's lock allows"
        yield Remark("limited by the clients' GIL", detail, blocks_verdict=True)
    if failures.NO_DESCRIPTORS in tally.errors:
        detail = (
            "the clients ran out of descriptors, which is no fault of the server. See ulimit -n"
        )
        yield Remark("clients out of descriptors", detail, blocks_verdict=True)
    requests_per_s = (figures.reads_per_s or 0) / case.batch_size
    if case.rate and case.node and requests_per_s < _KEPT_UP * case.rate:
        yield Remark(
            "fell behind",
            f"only {requests_per_s:.4g} of {case.rate:g} requests a second were made. Each client "
            "waits for its answer, so try more clients before blaming the server",
        )


def _client_hosts(result: Result, record: CaseResult, figures: Figures) -> Iterator[Remark]:
    if result.testbed != "site":
        return
    for each in figures_by_host(record):
        if each.slow:
            yield Remark(
                f"{each.host} is slow", f"{each.host} read far slower than the other hosts"
            )
    versions = {host: software.engine_version for host, software in record.software.items()}
    if len(set(versions.values())) > 1:
        listed = ", ".join(f"{host} has {version}" for host, version in versions.items())
        yield Remark("", f"the hosts' engine versions differ: {listed}")


def _server(result: Result, record: CaseResult, figures: Figures) -> Iterator[Remark]:
    if result.testbed != "site":
        return
    if record.case.malloc != "default":
        yield Remark("", "malloc was set for the clients only")
    if elsewhere := [
        path for path in record.tree_paths if "::" in path and f"{record.case.server}::" not in path
    ]:
        yield Remark("other tree path", f"the trees were read through {', '.join(elsewhere)}")
    seen = [each.server for each in record.rounds if each.server]
    if not seen:
        hint = "" if result.server_host is not None else "; --server-host would show it"
        yield Remark("", f"the server's side is unknown and untuned{hint}")
    elif (others := sum(each.other_bytes or 0 for each in seen)) > _NOTICEABLE * total_tally(
        record
    ).all_bytes:
        yield Remark("server in use", f"other users moved {others / MB:.3g} MB meanwhile")


CHECKS = (_own_limits, _generator, _cpus, _client_hosts, _server)
