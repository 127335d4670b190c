"""Whether a profile or a TCP window reached the sockets, and whether it could have mattered."""

from collections.abc import Iterator

from mdsbench.analysis.figures.group import MB, Figures
from mdsbench.analysis.figures.limits.time_spent import NOMINAL_SHARE_OF_A_BUFFER
from mdsbench.analysis.figures.remarks.remark import Kind, Remark
from mdsbench.model.axes import WINDOW_VARIABLE
from mdsbench.model.profile import DEFAULT
from mdsbench.model.result import CaseResult, Result
from mdsbench.model.sysctls import RECEIVE_BUFFERS, SEND_BUFFERS

_CAPS = ("net.core.rmem_max", "net.core.wmem_max")
_AMPLE_WINDOW = 4
"""Buffers are no limit when they allow this many times the rate that was reached."""


def remarks(result: Result, record: CaseResult, figures: Figures) -> Iterator[Remark]:
    yield from _profile(result, record, figures)
    yield from _window(result, record, figures)


def _profile(result: Result, record: CaseResult, figures: Figures) -> Iterator[Remark]:
    name, tuning = record.case.profile, record.tuning
    if name == DEFAULT:
        return
    if tuning.not_applied:
        keys = ", ".join(tuning.not_applied)
        yield Remark("", f"not set, since they hold for the whole host or it lacks them: {keys}")
    if tuning.untuned:
        yield Remark("partly tuned", f"left untuned: {', '.join(tuning.untuned)}")
    if reason := _not_in_effect(result, record):
        yield Remark("profile not tested", f"{name} is not tested: {reason}", untested="profile")
    elif _window_variable(record):
        return  # The sysctls then say nothing about the clients' buffers.
    elif evidence := _ample_buffers(result, record, figures):
        short = "buffers were not the limit"
        yield Remark(short, f"{short}: {evidence}", Kind.AMPLE_BUFFERS)


def _window(result: Result, record: CaseResult, figures: Figures) -> Iterator[Remark]:
    asked, seen = record.case.tcp_window, figures.client_receive_buffer
    if not asked:
        if inherited := _window_variable(record):
            whose = f"the {record.nouns.client}s'"
            detail = f"the environment's {WINDOW_VARIABLE}={inherited} fixed {whose} buffers"
            yield Remark("", detail, untested="tcp_window")
        return
    # The kernel caps the request at rmem_max, and then doubles it.
    caps = [int(result.hosts[h].sysctls.get(_CAPS[0], asked)) for h in record.software]
    if seen == 2 * asked:
        return
    if seen and seen in [2 * cap for cap in caps]:
        yield Remark("window capped", f"net.core.rmem_max capped the TCP window at {seen // 2:,}")
    else:
        whose = f"the {record.nouns.client}s'"
        detail = f"{WINDOW_VARIABLE} is not tested: it was not seen on {whose} sockets"
        yield Remark("window not tested", detail, untested="tcp_window")


def _window_variable(record: CaseResult) -> str | None:
    values = (software.variables.get(WINDOW_VARIABLE) for software in record.software.values())
    return next((value for value in values if value and value != "0"), None)


def _not_in_effect(result: Result, record: CaseResult) -> str | None:
    asked = record.tuning.sysctls
    for each in record.rounds:
        for host, seen in each.sysctls.items():
            for key, value in asked.get(host, {}).items():
                if seen.get(key) != value:
                    return f"{key} on {host} read back as {seen.get(key)}, not {value}"
    changed = {
        key
        for host, values in asked.items()
        for key, value in values.items()
        if result.hosts[host].sysctls.get(key) != value and key not in record.case.sysctls
    }
    if not changed:
        return "it changed nothing on these hosts"
    is_capped = record.case.tcp_window > min(
        int(result.hosts[host].sysctls.get(_CAPS[0], 0)) for host in record.software
    )
    overridden = {RECEIVE_BUFFERS, SEND_BUFFERS}
    if not is_capped:
        overridden.update(_CAPS)
    if _window_variable(record) and changed <= overridden:
        whose = f"the {record.nouns.client}s'"
        return f"{WINDOW_VARIABLE} fixes {whose} buffers, whatever the sysctls say"
    return None


def _ample_buffers(result: Result, record: CaseResult, figures: Figures) -> str | None:
    """Evidence that neither the profile's buffers nor those as found could have held reads back."""
    if record.tuning.untuned or not (
        figures.rtt_ms and figures.wire_mb_per_read and figures.reads_per_s
    ):
        return None
    settings = [*record.rounds[0].sysctls.values(), *(f.sysctls for f in result.hosts.values())]
    maxima = [
        int(s[k].split()[2]) for s in settings for k in (RECEIVE_BUFFERS, SEND_BUFFERS) if k in s
    ]
    window_mb = NOMINAL_SHARE_OF_A_BUFFER * min(maxima, default=0) / MB
    wire_mb_s = figures.wire_mb_per_read * figures.reads_per_s / record.case.clients
    if window_mb < _AMPLE_WINDOW * wire_mb_s * figures.rtt_ms / 1000:
        return None
    return f"with or without the profile they hold {window_mb:.2g} MB, far more than was in flight"
