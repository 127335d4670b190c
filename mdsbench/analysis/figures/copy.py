"""What a case's local copy cost, and what that case's rates leave out."""

from collections.abc import Iterator
from dataclasses import dataclass

from mdsbench.analysis.figures.group import MB, total_tally
from mdsbench.analysis.figures.remarks.remark import Remark
from mdsbench.analysis.figures.steps import job_s_in
from mdsbench.analysis.words import duration, number
from mdsbench.model.axes import AXES
from mdsbench.model.result import CaseResult

_FELT_BY_ITS_READERS = ("mode", "clients", "workers", "habit", "include", "malloc", "rate")


@dataclass
class CopyFigures:
    """Each field is a CSV column, which is blank for a case that reads no copy."""

    copy_s: float | None = None
    copy_mb: float | None = None
    copy_in_page_cache: bool | None = None
    """Whether most of what was read of the copy came from memory."""


def copy_figures(record: CaseResult) -> CopyFigures:
    if not (record.copy and record.copy.making):
        return CopyFigures()
    found = CopyFigures(job_s_in(record.copy.making), record.copy.size_bytes / MB)
    if record.rounds and not record.failure:
        tally = total_tally(record)
        found.copy_in_page_cache = tally.disk_bytes < tally.all_bytes / 2
    return found


def remarks(record: CaseResult) -> Iterator[Remark]:
    """These take the place of all that is said of another case's network and server."""
    cost = copy_figures(record)
    if cost.copy_s is not None:
        making = f"the {duration(cost.copy_s)} that it took to copy {number(cost.copy_mb)} MB"
        cache = ", which it then read from the page cache" if cost.copy_in_page_cache else ""
        yield Remark("", f"its rate leaves out {making}{cache}")
    for name, axis in AXES.items():
        if name not in _FELT_BY_ITS_READERS and not axis.changes_values:
            yield Remark("", "", untested=name)
