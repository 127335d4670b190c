"""What cannot be counted over UDT, and whether UDT was what carried a case's reads."""

from collections.abc import Iterator

from mdsbench.analysis.figures.group import Figures
from mdsbench.analysis.figures.remarks.remark import Remark
from mdsbench.model.axes import AXES
from mdsbench.model.result import CaseResult, Result

NOT_COUNTED = (
    "UDT is a library on top of UDP, so the kernel keeps no TCP counters for it. Wire bytes, round "
    "trips, connections, buffers and retransmissions are blank"
)
_SETTINGS_OF_TCP = ("profile", "tcp_window", "congestion")


def remarks(result: Result, record: CaseResult, figures: Figures) -> Iterator[Remark]:
    case = record.case
    if figures.wire_mb_per_read is None:
        yield Remark("", NOT_COUNTED)
    else:
        detail = (
            f"UDT is not tested by itself: the {record.nouns.client}s also used TCP, through a "
            "tree path or a function, and the wire's figures count only that"
        )
        yield Remark("also TCP", detail, untested="transport")
    if result.testbed == "lab" and case.server_model == "process":
        yield Remark("", "only mdsip -m speaks UDT, so this server has a thread for each client")
    for axis in _SETTINGS_OF_TCP:
        if getattr(case, axis) != AXES[axis].default:
            detail = f"{case.label(axis)} is not tested, since only TCP shows it in effect"
            yield Remark("", detail, untested=axis)
