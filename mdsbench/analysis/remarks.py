"""What a reader must know about a case before trusting its figures."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass

from mdsbench.analysis.figures import MB, Figures, total_tally
from mdsbench.engines.modes import MODES
from mdsbench.result.model import CaseResult, Result
from mdsbench.tuning.profile import DEFAULT
from mdsbench.tuning.sysctl import RECEIVE_BUFFERS, SEND_BUFFERS

SATURATED = 0.88
LIMITED_BY_MACHINE = "limited by this machine"
_LEAST_REAL_SAVING = 0.99
_AMPLE_WINDOW = 4
"""Buffers are no limit when they allow this many times the rate that was reached."""


@dataclass(frozen=True)
class Remark:
    short: str
    """For the table's row. It may be empty."""
    detail: str
    untested: str | None = None
    """An axis whose setting never took effect in this case."""


def remarks_on(result: Result, record: CaseResult, figures: Figures) -> list[Remark]:
    if figures.status != "ok":
        return [Remark("", f"{figures.status}: {figures.reason}")]
    checks = (_stand_in, _errors, _machine, _stored_compression, _wire_compression, _profile)
    return [remark for check in checks for remark in check(result, record, figures)]


def _stand_in(result: Result, record: CaseResult, figures: Figures) -> Iterator[Remark]:
    if record.case.workload == "ptdata":
        yield Remark(
            "stand-in",
            "a stand-in for ptdata2(): it fetches uncompressed int16 counts from a separate "
            "server and calibrates them",
            untested="compression",
        )


def _errors(result: Result, record: CaseResult, figures: Figures) -> Iterator[Remark]:
    for kind, errors in total_tally(record).errors.items():
        yield Remark("with errors", f"{errors.count} reads failed ({kind}), as in {errors.example}")


def _machine(result: Result, record: CaseResult, figures: Figures) -> Iterator[Remark]:
    if result.server_host is None:
        return
    machine = result.hosts[result.server_host].machine
    shared = any(result.hosts[each.host].machine == machine for each in record.rounds[0].hosts)
    if shared and statistics.fmean(each.cpu_busy[machine] for each in record.rounds) >= SATURATED:
        yield Remark(
            LIMITED_BY_MACHINE,
            "server and clients used up this machine's CPUs between them; "
            "CPU per read shows what separate hosts would gain",
        )


def _stored_compression(result: Result, record: CaseResult, figures: Figures) -> Iterator[Remark]:
    ratio = figures.stored_ratio
    if record.case.compression == "on" and ratio and 1 / ratio > _LEAST_REAL_SAVING:
        detail = "stored compression is not tested: this data did not shrink"
        yield Remark("not compressed", detail, untested="compression")


def _wire_compression(result: Result, record: CaseResult, figures: Figures) -> Iterator[Remark]:
    plain = record.stored_bytes if MODES[record.case.mode].reads_files else record.data_bytes
    if figures.wire_mb_per_read is None or plain is None:
        return
    shrank = figures.wire_mb_per_read * MB < plain * _LEAST_REAL_SAVING
    if record.case.wire_compression and not shrank:
        detail = "wire compression is not tested: the bytes on the wire did not shrink"
        yield Remark("wire compression not tested", detail, untested="wire_compression")


def _profile(result: Result, record: CaseResult, figures: Figures) -> Iterator[Remark]:
    name = record.case.profile
    if name == DEFAULT:
        return
    if record.not_applied:
        yield Remark("", f"not applied, being host-wide or absent: {', '.join(record.not_applied)}")
    if reason := _not_in_effect(result, record):
        yield Remark("profile not tested", f"{name} is not tested: {reason}", untested="profile")
    elif evidence := _ample_buffers(result, record, figures):
        yield Remark("buffers were not the limit", f"buffers were not the limit: {evidence}")


def _not_in_effect(result: Result, record: CaseResult) -> str | None:
    for each in record.rounds:
        for host, values in record.sysctls.items():
            for key, value in values.items():
                if (seen := each.sysctls[host].get(key)) != value:
                    return f"{key} on {host} read back as {seen}, not {value}"
    if all(
        values.items() <= result.hosts[h].sysctls.items() for h, values in record.sysctls.items()
    ):
        return "it changed nothing on these hosts"
    return None


def _ample_buffers(result: Result, record: CaseResult, figures: Figures) -> str | None:
    """Evidence that neither the profile's buffers nor those as found could have held reads back."""
    traffic = total_tally(record).traffic
    if not (traffic and traffic.min_rtt_s and figures.wire_mb_per_read and figures.reads_per_s):
        return None
    settings = [*record.rounds[0].sysctls.values(), *(f.sysctls for f in result.hosts.values())]
    maxima = [int(s[key].split()[2]) for s in settings for key in (RECEIVE_BUFFERS, SEND_BUFFERS)]
    window_mb = min(maxima) / 2 / MB  # the kernel keeps about half of a buffer for itself
    needed_mb = (
        figures.wire_mb_per_read * figures.reads_per_s / record.case.clients * traffic.min_rtt_s
    )
    if window_mb < _AMPLE_WINDOW * needed_mb:
        return None
    return f"with or without the profile they hold {window_mb:.1f} MB, far more than was in flight"
